"""Counting given itemsets by a label of the baskets."""

from typing import NamedTuple

import numpy as np

from mba_spark.kernels.jit import kernel, lowest_bit, popcount, step
from mba_spark.kernels.rows import Array, Lists

_ARENA_WORDS = 1 << 22


class Tallies(NamedTuple):
    """Itemset i is in `counts[e]` baskets with `labels[e]`, for e in `starts[i]:ends[i]`; labels rise.

    `sums[e]` adds up the weights of the itemset's items in those baskets. It is empty without weights.
    """

    starts: Array
    ends: Array
    labels: Array
    counts: Array
    sums: Array


class Shelf(NamedTuple):
    """One task's baskets. `holders` lists each prefix's baskets in order of `label`.

    `weights` parallels the baskets' items, or is empty.
    """

    baskets: Lists
    weights: Array
    label: Array
    holders: Lists


@kernel
def tally(shelf: Shelf, prefixes: Array, itemsets: Lists, n_items: int) -> Tallies:
    """Count each itemset among the baskets of its prefix. Equal prefixes should lie together."""
    n = len(prefixes)
    out = Tallies(
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        np.empty(0, np.int64),
        np.empty(0, np.int64),
        np.empty(0),
    )
    slot_of = np.full(n_items, -1, np.int32)
    first = filled = 0
    while first < n:
        holders = shelf.holders.values[
            shelf.holders.offsets[prefixes[first]] : shelf.holders.offsets[prefixes[first] + 1]
        ]
        words = (len(holders) + 63) // 64
        last, n_slots = _assign_slots(prefixes, itemsets, first, words, slot_of)
        bitmaps = np.zeros((n_slots, words), np.uint64)
        labels = np.empty(len(holders), np.int64)
        _fill(shelf, holders, slot_of, bitmaps, labels)
        for itemset in range(first, last):
            if filled + len(holders) > len(out.labels):
                out = _grown(out, filled, 2 * (filled + len(holders)), len(shelf.weights) > 0)
            items = itemsets.values[itemsets.offsets[itemset] : itemsets.offsets[itemset + 1]]
            out.starts[itemset] = filled
            out.ends[itemset] = filled = _count(shelf, holders, items, slot_of, bitmaps, labels, out, filled)
        for at in range(itemsets.offsets[first], itemsets.offsets[last]):
            slot_of[itemsets.values[at]] = -1
        first = last
    return Tallies(out.starts, out.ends, out.labels[:filled], out.counts[:filled], out.sums[:filled])


@step
def _assign_slots(
    prefixes: Array, itemsets: Lists, first: int, words: int, slot_of: Array
) -> tuple[int, int]:
    """Give bitmaps to the items of as many itemsets of one prefix as fit; return their end and the slots."""
    last, n_slots = first, 0
    while last < len(prefixes) and prefixes[last] == prefixes[first] and n_slots * words <= _ARENA_WORDS:
        for at in range(itemsets.offsets[last], itemsets.offsets[last + 1]):
            if slot_of[itemsets.values[at]] < 0:
                slot_of[itemsets.values[at]] = n_slots
                n_slots += 1
        last += 1
    return last, n_slots


@step
def _fill(shelf: Shelf, holders: Array, slot_of: Array, bitmaps: Array, labels: Array) -> None:
    for row in range(len(holders)):
        basket = holders[row]
        labels[row] = shelf.label[basket]
        for at in range(shelf.baskets.offsets[basket], shelf.baskets.offsets[basket + 1]):
            slot = slot_of[shelf.baskets.values[at]]
            if slot >= 0:
                bitmaps[slot, row >> 6] |= np.uint64(1) << np.uint64(row & 63)


@step
def _count(
    shelf: Shelf,
    holders: Array,
    items: Array,
    slot_of: Array,
    bitmaps: Array,
    labels: Array,
    out: Tallies,
    end: int,
) -> int:
    """Append one itemset's entries at `end`, and return the new end."""
    start, weighted = end, len(shelf.weights) > 0
    for word in range(bitmaps.shape[1]):
        bits = bitmaps[slot_of[items[0]], word]
        for at in range(1, len(items)):
            bits &= bitmaps[slot_of[items[at]], word]
        one_label = not weighted and labels[word << 6] == labels[min((word << 6) + 63, len(labels) - 1)]
        while bits:
            row = (word << 6) + lowest_bit(bits)
            if end == start or out.labels[end - 1] != labels[row]:
                out.labels[end], out.counts[end] = labels[row], 0
                end += 1
            if one_label:
                out.counts[end - 1] += popcount(bits)
                break
            out.counts[end - 1] += 1
            if weighted:
                out.sums[end - 1] += _weight(shelf, holders[row], items)
            bits &= bits - np.uint64(1)
    return end


@step
def _weight(shelf: Shelf, basket: int, items: Array) -> float:
    total = 0.0
    for at in range(shelf.baskets.offsets[basket], shelf.baskets.offsets[basket + 1]):
        for item in items:
            if shelf.baskets.values[at] == item:
                total += shelf.weights[at]
    return total


@kernel
def _grown(out: Tallies, filled: int, room: int, weighted: bool) -> Tallies:
    labels, counts, sums = np.empty(room, np.int64), np.empty(room, np.int64), np.zeros(room * weighted)
    for at in range(filled):
        labels[at], counts[at] = out.labels[at], out.counts[at]
        if weighted:
            sums[at] = out.sums[at]
    return Tallies(out.starts, out.ends, labels, counts, sums)
