"""Counting given itemsets by a label of the baskets."""

from typing import NamedTuple

import numpy as np

from mba_spark.kernels.jit import int64, kernel, lowest_bit, popcount, step
from mba_spark.kernels.rows import Array, Lists, read_ahead

_ARENA_WORDS = 1 << 22
_ONE, _ALL = np.uint64(1), np.uint64(2**64 - 1)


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


class _Holders(NamedTuple):
    """One prefix's baskets, as rows. `bitmaps[slot]` marks those with an item; slot 0 is the prefix's.

    A row's label is shared by all rows up to `run_end[row]`. `joint` is room for one bitmap.
    """

    baskets: Array
    labels: Array
    run_end: Array
    bitmaps: Array
    joint: Array


@kernel
def tally(shelf: Shelf, prefixes: Array, itemsets: Lists, n_items: int, share: bool) -> Tallies:
    """Count each itemset among the baskets of its prefix. Equal prefixes should lie together.

    With `share`, a pair that comes again may point at the same entries. Otherwise entries follow the itemsets.
    """
    n = len(prefixes)
    out = Tallies(
        np.empty(n, np.int64),
        np.empty(n, np.int64),
        np.empty(0, np.int64),
        np.empty(0, np.int64),
        np.empty(0),
    )
    slot_of = np.zeros(n_items, np.uint32)
    first = filled = 0
    while first < n:
        baskets = shelf.holders.values[
            shelf.holders.offsets[prefixes[first]] : shelf.holders.offsets[prefixes[first] + 1]
        ]
        words = (len(baskets) + 63) // 64
        last, n_slots = _assign_slots(prefixes, itemsets, first, words, slot_of)
        holders = _Holders(
            baskets,
            np.empty(len(baskets), np.int64),
            np.empty(len(baskets), np.int32),
            np.zeros((n_slots, words), np.uint64),
            np.empty(words, np.uint64),
        )
        _fill(shelf, slot_of, holders)
        pair_at = np.full(n_slots, -1, np.int64)
        for itemset in range(first, last):
            items = itemsets.values[itemsets.offsets[itemset] : itemsets.offsets[itemset + 1]]
            slot = _only_slot(items, slot_of) if share else -1
            if slot >= 0:
                if pair_at[slot] >= 0:
                    out.starts[itemset], out.ends[itemset] = (
                        out.starts[pair_at[slot]],
                        out.ends[pair_at[slot]],
                    )
                    continue
                pair_at[slot] = itemset
            if filled + len(baskets) > len(out.labels):
                out = _grown(out, filled, 2 * (filled + len(baskets)), len(shelf.weights) > 0)
            out.starts[itemset] = filled
            out.ends[itemset] = filled = _count(shelf, holders, items, slot_of, out, filled)
        for at in range(itemsets.offsets[first], itemsets.offsets[last]):
            slot_of[itemsets.values[at]] = 0
        first = last
    return Tallies(out.starts, out.ends, out.labels[:filled], out.counts[:filled], out.sums[:filled])


@step
def _assign_slots(
    prefixes: Array, itemsets: Lists, first: int, words: int, slot_of: Array
) -> tuple[int, int]:
    """Give bitmaps to the items of as many itemsets of one prefix as fit; return their end and the slots."""
    last, n_slots = first, 1
    while (
        last < len(prefixes) and prefixes[last] == prefixes[first] and (n_slots - 1) * words <= _ARENA_WORDS
    ):
        for item in itemsets.values[itemsets.offsets[last] : itemsets.offsets[last + 1]]:
            if slot_of[item] == 0 and item != prefixes[first]:
                slot_of[item] = n_slots
                n_slots += 1
        last += 1
    return last, n_slots


@step
def _fill(shelf: Shelf, slot_of: Array, holders: _Holders) -> None:
    """Items with no slot fall into the prefix's, which every row is in anyway. That saves a branch."""
    baskets, labels, run_end, bitmaps, _ = holders
    offsets, values = shelf.baskets
    for row, basket in enumerate(baskets):
        read_ahead(shelf.baskets, baskets, row)
        word, bit = np.uint64(row >> 6), _ONE << np.uint64(row & 63)
        for at in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            bitmaps[slot_of[np.uint32(values[at])], word] |= bit
    for row, basket in enumerate(baskets):
        labels[row] = shelf.label[basket]
    for row in range(len(baskets) - 1, -1, -1):
        goes_on = row + 1 < len(baskets) and labels[row + 1] == labels[row]
        run_end[row] = run_end[row + 1] if goes_on else row + 1


@step
def _only_slot(items: Array, slot_of: Array) -> int:
    """The slot of the one item beside the prefix, or -1 where there are several."""
    slot = 0
    for item in items:
        if slot_of[item] and slot:
            return -1
        slot += slot_of[item]
    return slot


@step
def _count(shelf: Shelf, holders: _Holders, items: Array, slot_of: Array, out: Tallies, end: int) -> int:
    """Append one itemset's entries at `end`, and return the new end."""
    joint = holders.joint
    for word in range(len(joint)):
        joint[word] = holders.bitmaps[0, word]
    for item in items:
        if slot_of[item]:
            own = holders.bitmaps[slot_of[item]]
            for word in range(len(joint)):
                joint[word] &= own[word]
    row = _next_bit(joint, int64(0))
    while row < len(holders.baskets):
        stop = int64(holders.run_end[row])
        out.labels[end], out.counts[end] = holders.labels[row], _bits_between(joint, row, stop)
        while len(shelf.weights) and row < stop:
            out.sums[end] += _weight(shelf, holders.baskets[row], items)
            row = _next_bit(joint, row + 1)
        row, end = _next_bit(joint, stop), end + 1
    return end


@step
def _next_bit(bitmap: Array, start: int) -> int:
    """The first set bit from `start` on, or the end of the bitmap."""
    mask = _ALL << np.uint64(start & 63)
    for word in range(start >> 6, len(bitmap)):
        bits = bitmap[np.uint64(word)] & mask
        if bits:
            return (word << 6) + lowest_bit(bits)
        mask = _ALL
    return len(bitmap) << 6


@step
def _bits_between(bitmap: Array, start: int, stop: int) -> int:
    first, last = np.uint64(start >> 6), np.uint64((stop - 1) >> 6)
    count = -popcount(bitmap[first] & ~(_ALL << np.uint64(start & 63)))
    for word in range(first, last):
        count += popcount(bitmap[word])
    return count + popcount(bitmap[last] & (_ALL >> np.uint64(-stop & 63)))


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
