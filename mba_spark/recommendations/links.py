"""Weighted links from item to item: the whole model, as plain arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]

# Weights keep four digits, so that rounding noise cannot decide a tie that should go by label.
_DROPPED_BITS = 10
_SIZE_BITS = 31 - _DROPPED_BITS


class Links(NamedTuple):
    """Having `code` in the cart adds `weight` to the score of `other_code`. They share `freq` baskets."""

    code: Array
    other_code: Array
    weight: Array
    freq: Array

    @staticmethod
    def of(code: Array, other_code: Array, weight: Array, freq: Array) -> "Links":
        bits = weight.astype(np.float32).view(np.uint32) >> _DROPPED_BITS << _DROPPED_BITS
        return Links(code.astype(np.int32), other_code.astype(np.int32), bits.view(np.float32), freq)

    @staticmethod
    def joined(parts: "Sequence[Links]") -> "Links":
        nothing = Links.of(*[np.zeros(0, np.int64)] * 4)
        return Links(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    @staticmethod
    def from_table(table: pa.Table) -> "Links":
        kinds = (np.int32, np.int32, np.float32, np.int64)
        return Links(*(array_of(table[name], kind) for name, kind in zip(Links._fields, kinds, strict=True)))

    def to_table(self) -> pa.Table:
        return pa.table(self._asdict())

    def take(self, chosen: Array) -> "Links":
        return Links(*(column[chosen] for column in self))

    def strongest(self, most: int) -> "Links":
        """Each item's `most` links of greatest absolute weight: by item, strongest first, then by label."""
        n_items = int(max(self.code.max(initial=0), self.other_code.max(initial=0))) + 1
        weakness = ~np.abs(self.weight).view(np.int32) >> _DROPPED_BITS & (1 << _SIZE_BITS) - 1
        key = self.code.astype(np.int64) << _SIZE_BITS | weakness
        # Sorting by one key is several times faster, and it has room for two million items.
        fits = n_items**2 << _SIZE_BITS < 2**63
        order = np.argsort(key * n_items + self.other_code) if fits else np.lexsort((self.other_code, key))
        return self.take(order[ranks(self.code[order]) <= most])

    def offsets(self, n_items: int) -> list[int]:
        """Where each item's links start, once they are in order of item."""
        return np.searchsorted(self.code, np.arange(n_items + 1, dtype=np.int32)).tolist()


def ranks(codes: Array) -> Array:
    """1, 2, 3... along each run of sorted codes."""
    counts = np.bincount(codes)
    return np.arange(1, len(codes) + 1) - np.repeat(np.cumsum(counts) - counts, counts)


def array_of(column: pa.ChunkedArray, dtype: Any) -> Array:
    """A column of numbers with no nulls. Arrow's own `to_numpy` would import pandas."""
    return np.concatenate([np.zeros(0, dtype), *map(np.from_dlpack, column.chunks)], dtype=dtype)
