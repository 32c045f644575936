"""Baskets as rows: the layout that is shuffled and mined.

A row is a basket's item ranks in rising order (rarest first), closed by END. Rows lie end to end in
one uint32 array, so blocks of rows join by concatenation, and a position in the array stands both for
a basket and for the rest of that basket.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mba_spark.kernels.jit import kernel, step

Array = NDArray[Any]
END = np.uint32(0xFFFFFFFF)


class Lists(NamedTuple):
    """List i is `values[offsets[i]:offsets[i + 1]]`. Offsets are int64."""

    offsets: Array
    values: Array


@kernel
def ranked_rows(baskets: Lists, rank_of: Array) -> Array:
    """One row for each basket. An item whose rank is negative is left out."""
    n_baskets = len(baskets.offsets) - 1
    # Dealing the items out in order of rank sorts every row at once, with no comparison.
    starts = np.zeros(rank_of.max() + 3 if len(rank_of) else 2, np.int64)
    write_at = np.empty(n_baskets + 1, np.int64)
    write_at[0] = 0
    for basket in range(n_baskets):
        kept = 0
        for at in range(baskets.offsets[basket], baskets.offsets[basket + 1]):
            rank = rank_of[baskets.values[at]]
            if rank >= 0:
                starts[rank + 2] += 1
                kept += 1
        write_at[basket + 1] = write_at[basket] + kept + 1
    accumulate(starts)
    holders = np.empty(starts[-1], np.uint32)
    for basket in range(n_baskets):
        for at in range(baskets.offsets[basket], baskets.offsets[basket + 1]):
            rank = rank_of[baskets.values[at]]
            if rank >= 0:
                holders[starts[rank + 1]] = basket
                starts[rank + 1] += 1
    rows = np.full(write_at[n_baskets], END, np.uint32)
    for rank in range(len(starts) - 2):
        for at in range(starts[rank], starts[rank + 1]):
            rows[write_at[holders[at]]] = rank
            write_at[holders[at]] += 1
    return rows


@kernel
def project(rows: Array, groups_of: Lists, n_groups: int) -> Lists:
    """For each group, its rows: each cut to start at the group's first prefix, if anything follows that."""
    cursors = np.zeros(n_groups + 2, np.int64)
    _deal(rows, groups_of, cursors[2:], np.full(n_groups, -1, np.int64), rows[:0])
    accumulate(cursors)
    dealt = np.empty(cursors[-1], np.uint32)
    _deal(rows, groups_of, cursors[1:], np.full(n_groups, -1, np.int64), dealt)
    return Lists(cursors[:-1], dealt)


@step
def _deal(rows: Array, groups_of: Lists, cursors: Array, last_row: Array, dealt: Array) -> None:
    """Advance each group's cursor over its share of the rows, and copy them if `dealt` has room."""
    start = 0
    while start < len(rows):
        end = start
        while rows[end] != END:
            end += 1
        for at in range(start, end - 1):
            for link in range(groups_of.offsets[rows[at]], groups_of.offsets[rows[at] + 1]):
                group = groups_of.values[link]
                if last_row[group] == start:
                    continue
                last_row[group] = start
                if len(dealt):
                    shift = cursors[group] - at
                    for source in range(at, end + 1):
                        dealt[source + shift] = rows[source]
                cursors[group] += end + 1 - at
        start = end + 1


@kernel
def tid_lists(rows: Array, wanted: Array) -> Lists:
    """For each wanted item, the position just after it in every row that holds it."""
    offsets = np.zeros(len(wanted) + 2, np.int64)
    for item in rows:
        if item != END and wanted[item]:
            offsets[item + 2] += 1
    accumulate(offsets)
    positions = np.empty(offsets[-1], np.uint32)
    for at in range(len(rows)):
        item = rows[at]
        if item != END and wanted[item]:
            positions[offsets[item + 1]] = at + 1
            offsets[item + 1] += 1
    return Lists(offsets[:-1], positions)


@step
def accumulate(values: Array) -> None:
    for at in range(1, len(values)):
        values[at] += values[at - 1]
