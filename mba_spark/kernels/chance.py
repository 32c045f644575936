"""How often chosen pairs would share a basket by chance, summed over many small strata."""

import numpy as np

from mba_spark.kernels.jit import kernel, prefetch
from mba_spark.kernels.rows import Array, Lists, accumulate


@kernel
def add_chances(strata: Lists, counts: Array, n_baskets: Array, lower: Lists, sums: Array) -> None:
    """Add each pair's expected count and Mantel and Haenszel's variance to its row of `sums`.

    `strata` lists the items of each, `counts` their baskets there, and `n_baskets` all of its baskets. `lower`
    lists, for each item, the lower items that it is paired with; a pair's row is its place in those lists.
    Items are taken in rising order, and each stratum keeps those met so far with their counts, so a pair is met once.
    """
    n_items = len(lower.offsets) - 1
    starts = np.zeros(n_items + 2, np.int64)
    for item in strata.values:
        starts[item + 2] += 1
    accumulate(starts)
    stratum_of, count_of = np.empty(len(counts), np.uint32), np.empty(len(counts), np.float32)
    for stratum in range(len(n_baskets)):
        for at in range(strata.offsets[stratum], strata.offsets[stratum + 1]):
            place = starts[strata.values[at] + 1]
            stratum_of[place], count_of[place] = stratum, counts[at]
            starts[strata.values[at] + 1] += 1
    ends, met = strata.offsets.copy(), np.empty(2 * len(counts), np.uint32)
    # All that are met are added up, which saves a branch. Only an item's own pairs are cleared and read.
    own = np.zeros((n_items, 2))
    for item in range(n_items):
        first, last = lower.offsets[item], lower.offsets[item + 1]
        for pair in range(first, last):
            own[lower.values[pair], 0] = own[lower.values[pair], 1] = 0.0
        for entry in range(starts[item], starts[item + 1]):
            if entry + 8 < len(stratum_of):
                prefetch(met, 2 * strata.offsets[stratum_of[entry + 8]])
            stratum, n = stratum_of[entry], np.float64(count_of[entry])
            total, end = np.float64(n_baskets[stratum]), ends[stratum]
            mean, spread = n / total, n * (total - n) / (total * total * max(total - 1, 1.0))
            for at in range(np.uint64(strata.offsets[stratum] if last > first else end), np.uint64(end)):
                other, m = met[at + at], np.float64(met[np.uint64(at + at) + np.uint64(1)])
                own[other, 0] += mean * m
                own[other, 1] += spread * m * (total - m)
            met[2 * end], met[2 * end + 1] = item, n
            ends[stratum] += 1
        for pair in range(first, last):
            for k in range(2):
                sums[pair, k] += own[lower.values[pair], k]
