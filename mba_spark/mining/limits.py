"""Refusals that name a support or a length that fits."""

from math import comb

import numpy as np

from mba_spark.baskets.census import Census
from mba_spark.baskets.packed import Baskets
from mba_spark.errors import LimitExceeded
from mba_spark.kernels.rows import Array
from mba_spark.mining.distributed import Tree, mine
from mba_spark.mining.thresholds import rising_counts
from mba_spark.mining.worker import Search

# Advice aims well below the limit: it is found sooner, and its rules fit too.
_COMFORTABLE = 1_000_000


def too_many_itemsets(baskets: Baskets, refused: Search, anchors: Array | None) -> LimitExceeded:
    census, min_count = baskets.census, refused.thresholds[-1]
    ladder = rising_counts(min_count + 1, int(census.freq.max()))
    tree = mine(baskets, Search(ladder, min(refused.budget, _COMFORTABLE), refused.max_len), anchors=anchors)
    tree.unpersist()
    cures = []
    if n_itemsets := tree.by_size().sum():
        cures.append(f"{_threshold(tree.min_count, census.n_baskets)}, which gives {n_itemsets:,} itemsets")
    if length := _length_that_fits(census, min_count, refused):
        cures.append(f"--max-len {length}")
    return LimitExceeded(
        f"A minimum count of {min_count:,} gives more than {refused.budget:,} itemsets.\n"
        f"Use {', or '.join(cures) or 'a higher limit'}. The limit is the setting limits.itemsets."
    )


def too_many_rules(tree: Tree, n_baskets: int, given: str, limit: int, max_consequent: int) -> LimitExceeded:
    ladder = rising_counts(tree.min_count, n_baskets)
    by_size = tree.by_size_from(ladder)
    fits = next(at for at, counts in enumerate(by_size) if most_rules(counts, max_consequent) <= limit)
    cures = [_threshold(ladder[fits], n_baskets)] if most_rules(by_size[fits], max_consequent) else []
    lengths = range(2, len(by_size[0]))
    if fitting := [n for n in lengths if most_rules(by_size[0][: n + 1], max_consequent) <= limit]:
        # With the count, since a support that the job chose would fall with the length.
        cures.append(f"--max-len {fitting[-1]} with --min-count {tree.min_count}")
    return LimitExceeded(
        f"These thresholds give {given}, and the limit is {limit:,}.\n"
        f"Use {', or '.join(cures) or 'a higher limit'}. The limit is the setting limits.rules."
    )


def most_rules(by_size: Array, max_consequent: int) -> int:
    """How many rules some itemsets could give at confidence 0."""
    return sum(
        int(n) * sum(comb(size, right) for right in range(1, min(max_consequent, size - 1) + 1))
        for size, n in enumerate(by_size)
    )


def _threshold(count: int, n_baskets: int) -> str:
    return f"--min-count {count} (a support of about {count / n_baskets:.2g})"


def _length_that_fits(census: Census, min_count: int, refused: Search) -> int:
    """Itemsets of a size are bounded by the frequent items, and by the subsets that the baskets hold."""
    n_items = int(np.count_nonzero(census.freq >= min_count))
    sizes = [(int(size), int(census.sizes[size])) for size in np.flatnonzero(census.sizes)]
    total = 0
    for length in range(1, refused.max_len + 1):
        subsets = sum(n * comb(min(size, n_items), length) for size, n in sizes)
        total += min(comb(n_items, length), subsets // min_count)
        if total > refused.budget:
            return length - 1
    return 0
