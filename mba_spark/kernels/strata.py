"""The stratified test of a rule X -> c, from counts by basket label.

The label is an outer stratum times a stride, plus the basket's size. A stratum r holds the baskets
with r items other than c: those of size r without c, and those of size r + 1 with it. So counts by
size are enough. Where labels carry no size, `shift` is 0 and a stratum is simply a label.
"""

from typing import NamedTuple

import numpy as np

from mba_spark.kernels.jit import kernel, step
from mba_spark.kernels.rows import Array
from mba_spark.kernels.tails import binomial_at_least, hypergeometric_sum_at_least
from mba_spark.kernels.tally import Tallies

_SCREEN = 1e-4
_LOG_OF_ZERO = -750.0


class RuleTallies(NamedTuple):
    """For each rule, the baskets compared (`all`), and those of them with X, with c, and with both."""

    all: Tallies
    x: Tallies
    c: Tallies
    xc: Tallies


class Tested(NamedTuple):
    """`p_value` is the chance of at least the seen count, and `p_fewer` that of at most."""

    freq: Array
    expected: Array
    p_value: Array
    p_fewer: Array


@kernel
def judge_rules(tallies: RuleTallies, shift: int, first: int, last: int) -> Tested:
    """Test each rule within the strata from `first` to `last`."""
    n_rules = len(tallies.xc.starts)
    out = Tested(np.empty(n_rules, np.int64), np.empty(n_rules), np.ones(n_rules), np.ones(n_rules))
    strata = np.empty((0, 3), np.int64)
    for rule in range(n_rules):
        room = 2 * (tallies.x.ends[rule] - tallies.x.starts[rule])
        if room > len(strata):
            strata = np.empty((2 * room, 3), np.int64)
        n_strata, freq = _strata(tallies, rule, shift, first, last, strata)
        mean, variance = _moments(strata, n_strata)
        out.freq[rule], out.expected[rule] = freq, mean
        if variance <= 0:
            continue
        trials = mean * mean / (mean - variance)
        p_value = binomial_at_least(float(freq), trials, mean / trials)
        # The binomial ends too soon, so a count near its end needs the exact tail, unless Chernoff's
        # bound shows that to be below the smallest double.
        if (
            p_value < _SCREEN
            and freq > trials / 4
            and freq - mean - freq * np.log(freq / mean) > _LOG_OF_ZERO
        ):
            p_value = hypergeometric_sum_at_least(freq, strata[:n_strata])
        out.p_value[rule] = p_value
        if freq < mean:
            out.p_fewer[rule] = binomial_at_least(trials - freq, trials, 1 - mean / trials)
    return out


@step
def _strata(
    tallies: RuleTallies, rule: int, shift: int, first: int, last: int, strata: Array
) -> tuple[int, int]:
    """Write `(n_r, m_r, N_r)` of the strata that hold both X and c; return their number and the count."""
    every, x, c, xc = tallies
    at_all, at_c, at_xc = every.starts[rule], c.starts[rule], xc.starts[rule]
    n_strata = freq = 0
    done = first - 1
    for entry in range(x.starts[rule], x.ends[rule]):
        for r in range(max(x.labels[entry] - shift, done + 1), min(x.labels[entry], last) + 1):
            at_all, at_c, at_xc = (
                _seek(every, rule, at_all, r),
                _seek(c, rule, at_c, r),
                _seek(xc, rule, at_xc, r),
            )
            with_x = x.counts[entry] if x.labels[entry] == r else 0
            both, m = _near(xc, rule, at_xc, r + shift), _near(c, rule, at_c, r + shift)
            n = with_x - _near(xc, rule, at_xc, r) + both
            if n > 0 and m > 0:
                strata[n_strata, 0], strata[n_strata, 1] = n, m
                strata[n_strata, 2] = _near(every, rule, at_all, r) - _near(c, rule, at_c, r) + m
                n_strata += 1
                freq += both
        done = max(done, x.labels[entry])
    return n_strata, freq


@step
def _seek(tallies: Tallies, rule: int, at: int, label: int) -> int:
    """The first entry from `at` on whose label is not below `label`, found in doubling strides."""
    end = tallies.ends[rule]
    while at < end and tallies.labels[at] < label:
        stride = 1
        while at + 2 * stride < end and tallies.labels[at + 2 * stride] < label:
            stride *= 2
        at += stride
    return at


@step
def _near(tallies: Tallies, rule: int, at: int, label: int) -> int:
    """The count of a label that can only be in entry `at` or the next."""
    for entry in range(at, min(at + 2, tallies.ends[rule])):
        if tallies.labels[entry] == label:
            return tallies.counts[entry]
    return 0


@step
def _moments(strata: Array, n_strata: int) -> tuple[float, float]:
    """The expected count, and Mantel and Haenszel's variance."""
    mean = variance = 0.0
    for row in range(n_strata):
        n, m, total = float(strata[row, 0]), float(strata[row, 1]), float(strata[row, 2])
        mean += n * m / total
        if total > 1:
            variance += n * m * (total - n) * (total - m) / (total * total * (total - 1))
    return mean, variance
