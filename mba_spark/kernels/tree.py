"""The prefix tree of frequent itemsets, kept as records.

A record is three int32: its parent record (or ROOT), an item, and a count. An item that is in every
basket of its parent, a perfect extension, is stored as `~item`. It is optional to all records below
it, so one record stands for many itemsets: its own item and its plain ancestors, with any choice of
its optional ancestors. Every frequent itemset belongs to exactly one record. Parents come before
their children. A record whose count is 0 serves only as an ancestor.
"""

from typing import NamedTuple

import numpy as np

from mba_spark.kernels.jit import kernel, step
from mba_spark.kernels.rows import Array

PARENT, ITEM, FREQ = 0, 1, 2
ROOT = -1
# No itemset is longer: one of this length has more subsets than any limit allows.
LONGEST = 63
_FEW_OPTIONAL = 16


class Expansion(NamedTuple):
    """Itemsets written out in full, with each one's codes in rising order."""

    offsets: Array
    codes: Array
    freqs: Array


@step
def choices(optional: int, room: int) -> int:
    """How many ways there are to choose at most `room` of `optional` items."""
    if room >= optional:
        return 1 << optional
    total, ways = 0, 1
    for chosen in range(room + 1):
        total += ways
        ways = ways * (optional - chosen) // (chosen + 1)
    return total


@kernel
def count_by_size(records: Array, max_len: int, thresholds: Array) -> Array:
    """`[t, s]` is the number of itemsets of size s whose count reaches `thresholds[t]`, which must rise."""
    counts = np.zeros((len(thresholds) + 1, LONGEST + 1), np.int64)
    # Records of one shape are gathered first, because adding one up takes divisions.
    shapes = np.zeros((len(thresholds) + 1, LONGEST + 1, _FEW_OPTIONAL), np.int64)
    inherited = np.empty(len(records) + 1, np.uint32)
    inherited[0] = 0
    for record in range(len(records)):
        shape = inherited[np.uint32(records[record, PARENT] + 1)]
        plain, optional = shape & 0xFF, shape >> 8
        inherited[record + 1] = shape + (0x100 if records[record, ITEM] < 0 else 1)
        reached = 0
        for threshold in thresholds:
            reached += threshold <= records[record, FREQ]
        if optional < _FEW_OPTIONAL:
            shapes[reached, plain, optional] += 1
        else:
            _add_sizes(counts[reached], plain + 1, optional, max_len, 1)
    for reached in range(len(shapes)):
        for plain in range(LONGEST):
            for optional in range(_FEW_OPTIONAL):
                if shapes[reached, plain, optional]:
                    _add_sizes(
                        counts[reached], plain + 1, optional, max_len, shapes[reached, plain, optional]
                    )
    for level in range(len(thresholds) - 1, 0, -1):
        for size in range(LONGEST + 1):
            counts[level, size] += counts[level + 1, size]
    return counts[1:]


@step
def _add_sizes(counts: Array, size: int, optional: int, max_len: int, times: int) -> None:
    ways = 1
    for chosen in range(min(optional, max_len - size) + 1):
        counts[size + chosen] += times * ways
        ways = ways * (optional - chosen) // (chosen + 1)


@kernel
def expand(
    records: Array, code_of: Array, min_count: int, max_len: int, cursor: Array, out: Expansion
) -> int:
    """Fill `out` with the next itemsets and return how many; 0 when none is left.

    `cursor` starts as zeros of length LONGEST + 2. It holds the record, the number of optional items
    now chosen, and their places, so that one record can fill many batches.
    """
    plain, optional = np.empty(LONGEST + 1, np.int32), np.empty(len(code_of), np.int32)
    chosen = cursor[2:]
    written = 0
    for record in range(cursor[0], len(records)):
        if records[record, FREQ] < min_count:
            continue
        n_plain, n_optional = _ancestors(records, record, code_of, plain, optional)
        while cursor[1] >= 0 and n_plain <= max_len:
            start, size = out.offsets[written], n_plain + cursor[1]
            if written == len(out.freqs) or start + size > len(out.codes):
                cursor[0] = record
                return written
            for at in range(n_plain):
                out.codes[start + at] = plain[at]
            for at in range(cursor[1]):
                _insert(out.codes, start, start + n_plain + at, optional[chosen[at]])
            out.freqs[written] = records[record, FREQ]
            written += 1
            out.offsets[written] = start + size
            cursor[1] = _next_choice(chosen, cursor[1], n_optional, max_len - n_plain)
        cursor[1] = 0
    cursor[0] = len(records)
    return written


@step
def _ancestors(records: Array, record: int, code_of: Array, plain: Array, optional: Array) -> tuple[int, int]:
    item = records[record, ITEM]
    plain[0] = code_of[max(item, ~item)]
    n_plain, n_optional = 1, 0
    above = records[record, PARENT]
    while above != ROOT:
        item = records[above, ITEM]
        if item < 0:
            optional[n_optional] = code_of[~item]
            n_optional += 1
        else:
            _insert(plain, 0, n_plain, code_of[item])
            n_plain += 1
        above = records[above, PARENT]
    return n_plain, n_optional


@step
def _insert(values: Array, start: int, end: int, value: int) -> None:
    """Add a value to the sorted run `values[start:end]`."""
    while end > start and values[end - 1] > value:
        values[end] = values[end - 1]
        end -= 1
    values[end] = value


@step
def _next_choice(chosen: Array, n_chosen: int, n_optional: int, room: int) -> int:
    """Step to the next subset in lexical order and return its size, or -1 after the last."""
    following = chosen[n_chosen - 1] + 1 if n_chosen else 0
    if n_chosen < room and following < n_optional:
        chosen[n_chosen] = following
        return n_chosen + 1
    while n_chosen and chosen[n_chosen - 1] + 1 == n_optional:
        n_chosen -= 1
    if n_chosen == 0:
        return -1
    chosen[n_chosen - 1] += 1
    return n_chosen
