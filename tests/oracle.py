"""Brute force in plain Python. It shares no code with the package."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy import special, stats


def subsets(items, sizes):
    return (subset for size in sizes for subset in combinations(sorted(items), size))


def itemsets(baskets, min_count, max_len=None):
    counts = Counter()
    for basket in map(set, baskets):
        counts.update(subsets(basket, range(1, min(len(basket), max_len or len(basket)) + 1)))
    return {itemset: n for itemset, n in counts.items() if n >= min_count}


def count(baskets, items):
    return sum(set(items) <= set(basket) for basket in baskets)


def rules(baskets, min_count, min_confidence, max_len=None, max_consequent=1):
    """(antecedent, consequent) -> (freq, antecedent_freq, consequent_freq)"""
    frequent = itemsets(baskets, min_count, max_len)
    found = {}
    for itemset, freq in frequent.items():
        for right in subsets(itemset, range(1, min(max_consequent, len(itemset) - 1) + 1)):
            left = tuple(item for item in itemset if item not in right)
            if Fraction(freq, frequent[left]) >= Fraction(str(min_confidence)):
                found[left, right] = freq, frequent[left], frequent[right]
    return found


def improvement(baskets, left, right, min_confidence):
    def confidence(antecedent):
        return count(baskets, antecedent + right) / count(baskets, antecedent)

    sub_rules = map(confidence, subsets(left, range(1, len(left))))
    return confidence(left) - max((own for own in sub_rules if own >= min_confidence), default=0)


def strata(baskets, left, c, outer=None, by_size=True):
    """(n, m, N) of each stratum, by looking at every basket."""
    tallies = {}
    for basket, key in zip(map(set, baskets), outer or [0] * len(baskets), strict=True):
        tally = tallies.setdefault((key, len(basket - {c}) * by_size), [0, 0, 0])
        for at, holds in enumerate([set(left) <= basket, c in basket, True]):
            tally[at] += holds
    return list(tallies.values())


def expected(tallies):
    return sum(n * m / total for n, m, total in tallies)


def exact_tail(freq, tallies):
    mass = np.ones(1)
    for n, m, total in tallies:
        mass = np.convolve(mass, stats.hypergeom.pmf(np.arange(min(n, m) + 1), total, n, m))
    return mass[freq:].sum()


def p_value(freq, tallies):
    mean = expected(tallies)
    variance = sum(n * m * (t - n) * (t - m) / (t * t * (t - 1)) for n, m, t in tallies if t > 1)
    if variance == 0:
        return 1.0
    trials = mean**2 / (mean - variance)
    screen = (
        0 if freq >= trials + 1 else special.betainc(freq, trials - freq + 1, mean / trials) if freq else 1
    )
    return exact_tail(freq, tallies) if screen < 1e-4 and freq > trials / 4 else screen


def q_values(p_values, n_tests):
    """Benjamini-Hochberg, where tests that are not listed have p = 1."""
    adjusted = stats.false_discovery_control([*p_values.values(), *[1.0] * (n_tests - len(p_values))])
    return dict(zip(p_values, adjusted, strict=False))
