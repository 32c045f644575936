"""Lines as they travel through Spark: what neighbouring lines share is held once.

A receipt's lines nearly always stand together, and repeat its key, time, customer and store. Holding
those once a run leaves a quarter of the bytes to shuffle, and a tenth of the values to hash.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.engine.arrays import (
    combine_chunks,
    concat,
    copied,
    dictionary_encode,
    filled_lists,
    rows_by_hash,
    run_starts,
    to_numpy,
    with_columns,
)
from mba_spark.kernels.rows import Array
from mba_spark.reading.lines import WRITTEN_DATE
from mba_spark.reading.statuses import NO_SALE

_OF_A_LINE = ("item", "name", "quantity", "amount", "discount", "empty", NO_SALE)
_NO_DISCOUNT = 1e-9


def receipt_columns(table: pa.Table) -> list[str]:
    """Those that describe a receipt as a whole, other than its key."""
    known = ("time", "day", "customer", "store", WRITTEN_DATE)
    return [name for name in table.column_names if name in known or name.startswith("kept_")]


@dataclass(frozen=True)
class Runs:
    """Row i of `heads` holds for the next `sizes[i]` rows of `lines`. A receipt may have many runs."""

    heads: pa.Table
    sizes: Array
    lines: pa.Table

    @staticmethod
    def of(table: pa.Table) -> "Runs":
        of_line = [name for name in table.column_names if name in _OF_A_LINE]
        shared = table.drop_columns(of_line)
        starts = np.flatnonzero(changes(shared))
        sizes = np.diff(starts, append=len(table)).astype(np.int32)
        return Runs(_compact(shared.take(starts)), sizes, _compact(table.select(of_line)))

    @staticmethod
    def concat(parts: "Sequence[Runs]") -> "Runs":
        return Runs(
            concat([part.heads for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            concat([part.lines for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.lines)

    def spread(self, values: Array) -> Array:
        """For each line, the value of its run."""
        return np.repeat(values, self.sizes)

    def with_heads(self, **columns: Any) -> "Runs":
        return replace(self, heads=with_columns(self.heads, **columns))

    def where(self, kept: Array) -> "Runs":
        """The flagged runs."""
        if kept.all():
            return self
        return Runs(self.heads.filter(kept), self.sizes[kept], self.lines.filter(self.spread(kept)))

    def with_lines(self, kept: Array) -> "Runs":
        """The flagged lines, in the runs that have any."""
        sizes = np.bincount(self._run_of_line()[kept], minlength=len(self.heads)).astype(np.int32)
        return Runs(self.heads.filter(sizes > 0), sizes[sizes > 0], self.lines.filter(kept))

    def flat(self, rows: Array) -> pa.Table:
        """Some lines, with all their columns."""
        heads = self.heads.take(self._run_of_line()[rows])
        return with_columns(self.lines.take(rows), **{name: heads[name] for name in heads.column_names})

    def scatter(self, hashes: Array, partitions: int) -> "Iterator[tuple[int, Runs]]":
        """Split for an exchange, so that lines with equal hashes meet."""
        run_of_line = self._run_of_line()
        for target, rows in filled_lists(rows_by_hash(hashes, partitions)):
            run = run_of_line.take(rows)
            starts = run_starts(run)
            sizes = np.diff(starts, append=len(rows)).astype(np.int32)
            yield target, Runs(copied(self.heads, run[starts]), sizes, copied(self.lines, rows))

    def _run_of_line(self) -> Array:
        return self.spread(np.arange(len(self.heads), dtype=np.int32))


def changes(table: pa.Table) -> Array:
    """Whether each row differs from the one before. The first does."""
    changed = np.zeros(len(table), np.bool_)
    changed[:1] = True
    for column in map(combine_chunks, table.columns if len(table) > 1 else ()):
        values = column.indices if pa.types.is_dictionary(column.type) else column
        now, before = values[1:], values[:-1]
        differs = pc.not_equal(now, before)
        if values.null_count:
            differs = pc.coalesce(differs, pc.xor(now.is_null(), before.is_null()))
        changed[1:] |= to_numpy(differs, np.bool_)
    return changed


def _compact(table: pa.Table) -> pa.Table:
    """Text is dictionary-encoded, with one code for one value, and numbers take no more bytes than they need."""

    def compact(name: str, column: Any) -> Any:
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            return dictionary_encode(column.cast(pa.string()))
        if pa.types.is_dictionary(column.type):
            distinct = pc.dictionary_encode(column.dictionary.cast(pa.string()))
            return distinct.take(column.indices)
        if name == "discount":
            return pc.greater(pc.abs(column.cast(pa.float64())), _NO_DISCOUNT)
        if name == "quantity":
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.int16())
        return column

    return pa.table({name: compact(name, combine_chunks(table[name])) for name in table.column_names})
