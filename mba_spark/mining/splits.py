"""The rules that itemsets could form."""

from collections.abc import Iterator
from itertools import combinations, islice
from typing import Any

import numpy as np
import pyarrow as pa

from mba_spark.columns import as_lists, list_column, numbers
from mba_spark.kernels.rows import Array

CODES = ("antecedent_codes", "consequent_codes")
COUNTS = ("antecedent", "consequent", "freq", "antecedent_freq", "consequent_freq")
RULES_IN_BATCH = 1 << 18


def splits(itemsets: pa.Table, max_consequent: int = 1) -> Iterator[pa.Table]:
    """`CODES` and `freq` of every way to move up to `max_consequent` items to the right, in bounded batches."""
    lists, freq = as_lists(itemsets["codes"]), numbers(itemsets["freq"], np.int64)
    sizes = np.diff(lists.offsets)
    for size in np.flatnonzero(np.bincount(sizes)).tolist():
        rows = np.flatnonzero(sizes == size)
        codes = lists.values[lists.offsets[rows, None] + np.arange(size)]
        for n_moved in range(1, min(max_consequent, size - 1) + 1):
            ways = combinations(range(size), n_moved)
            while moved := list(islice(ways, max(RULES_IN_BATCH // len(rows), 1))):
                left = [[place for place in range(size) if place not in way] for way in moved]
                sides = [_as_column(codes[:, places]) for places in (left, moved)]
                yield pa.table([*sides, np.repeat(freq[rows], len(moved))], [*CODES, "freq"])


def _as_column(codes: Array) -> Any:
    """The last axis as lists."""
    return list_column(np.arange(0, codes.size + 1, codes.shape[-1]), pa.array(codes.ravel()))
