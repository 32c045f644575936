"""Turning supports into counts, and the ladders of thresholds that a search may climb."""

from fractions import Fraction
from math import ceil

from mba_spark.settings.checks import exact_threshold

# With no threshold given: the lowest round support that stays within this many itemsets.
AUTO_BUDGET = 100_000
_ROUND_SUPPORTS = [Fraction(step, 10**power) for power in range(5, 1, -1) for step in (1, 2, 5)] + [
    Fraction(percent, 100) for percent in (10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 100)
]


def count_for(support: float | Fraction, n_baskets: int) -> int:
    return max(1, ceil(exact_threshold(support) * n_baskets))


def least_evidence(n_baskets: int) -> int:
    """The fewest baskets on which a chosen threshold may rest."""
    return min(max(n_baskets // 100, 2), 10, max(n_baskets, 1))


def round_supports(n_baskets: int) -> dict[int, Fraction]:
    """Counts that the job may choose, with their supports. Few and round, so that nights agree."""
    supports = {count_for(support, n_baskets): support for support in _ROUND_SUPPORTS}
    return {count: support for count, support in supports.items() if count >= least_evidence(n_baskets)}


def rising_counts(first: int, past: int) -> list[int]:
    """Counts from `first` to beyond `past`, each about a quarter above the last."""
    counts = [first]
    while counts[-1] <= past:
        counts.append(min(ceil(counts[-1] * 1.25), past + 1))
    return counts
