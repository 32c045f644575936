"""What one mining task does: walk its prefixes, within a budget of itemsets."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np

from mba_spark.kernels import eclat, tree
from mba_spark.kernels.eclat import Prefixes
from mba_spark.kernels.rows import Array, tid_lists

_RECORDS_IN_BLOCK = 1 << 19
_ITEMSETS_IN_BATCH = 1 << 16


@dataclass(frozen=True)
class Search:
    """Mine at the lowest of the rising `thresholds` that gives at most `budget` itemsets."""

    thresholds: Sequence[int]
    budget: int
    max_len: int = tree.LONGEST


@dataclass(frozen=True)
class Mined:
    """Tree records that are complete from `thresholds[level]` up; `by_size[t, s]` counts their itemsets.

    `level` is `len(thresholds)` where even the highest threshold passes the budget.
    """

    records: list[Array]
    level: int
    by_size: Array


def mine_rows(rows: Array, prefixes: Prefixes, n_items: int, search: Search) -> Mined:
    """Walk the prefixes. Whenever they pass the budget, go on at the next threshold."""
    is_prefix = np.zeros(n_items, np.bool_)
    is_prefix[prefixes.item] = True
    tids = tid_lists(rows, is_prefix)
    thresholds = np.array(search.thresholds, np.int64)
    by_size = np.zeros((len(thresholds), tree.LONGEST + 1), np.int64)
    walk = eclat.new_walk(n_items, len(rows), _RECORDS_IN_BLOCK)
    fatal_len = _fatal_len(search.max_len, search.budget)
    blocks: list[Array] = []
    done = level = 0
    while done < len(prefixes.item):
        left = Prefixes(*(column[done:] for column in prefixes))
        left = left._replace(min_count=np.maximum(left.min_count, thresholds[level]))
        bounds = eclat.Bounds(search.max_len, search.budget - int(by_size[level].sum()), fatal_len)
        finished = eclat.walk_prefixes(rows, tids, left, bounds, walk)
        done += finished
        if n_records := walk.progress[eclat.N_RECORDS]:
            blocks.append(walk.records[:n_records].copy())
            by_size += tree.count_by_size(blocks[-1], search.max_len, thresholds)
        if walk.progress[eclat.STATUS] == eclat.OVER_BUDGET:
            level += 1
            if level == len(thresholds):
                return Mined([], level, by_size)
        elif not finished:
            room = min(8 * len(walk.records), search.budget + n_items + 1)
            walk = walk._replace(records=np.empty((room, 3), np.int32))
    return Mined(blocks, level, by_size)


def expanded(records: Array, code_of: Array, min_count: int, max_len: int) -> Iterator[tree.Expansion]:
    """The itemsets of some records, in batches of bounded size."""
    cursor = np.zeros(tree.LONGEST + 2, np.int64)
    while True:
        out = tree.Expansion(
            offsets=np.zeros(_ITEMSETS_IN_BATCH + 1, np.int32),
            codes=np.empty(8 * _ITEMSETS_IN_BATCH, np.int32),
            freqs=np.empty(_ITEMSETS_IN_BATCH, np.int64),
        )
        written = tree.expand(records, code_of, min_count, max_len, cursor, out)
        if not written:
            return
        yield tree.Expansion(
            out.offsets[: written + 1], out.codes[: out.offsets[written]], out.freqs[:written]
        )


@cache
def _fatal_len(max_len: int, budget: int) -> int:
    """The shortest itemset with more subsets than the budget, counting those that keep its prefix."""

    def passes(length: int) -> bool:
        return sum(comb(length - 1, others) for others in range(max_len)) > budget

    return 1 + bisect_left(range(1, 2**31), True, key=passes)
