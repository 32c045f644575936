"""One Parquet file as a part of a table: where it has the table's columns, and which of its rows count."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mba_spark.reading.binary import spell, spell_array
from mba_spark.reading.raw import CHUNK_LINES, TIME_KINDS, Span, kind_of

# The first and last day in a column of times, where that is known and no time is missing.
Days = tuple[date, date] | None

AS_DICTIONARY = pa.dictionary(pa.int32(), pa.string())

_BATCH_ROWS = 1 << 16
_HEAD_BUFFER_BYTES = 64 << 10
_OPTIONS = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True, "pre_buffer": False}


@dataclass(frozen=True)
class Fragment:
    n_rows: int
    # The table's columns by their names in the file, and by their ids. Ids win in a file that has them.
    by_name: Mapping[str, str]
    by_id: Mapping[int, str] = field(default_factory=dict)
    # The values of columns that the file lacks. Any other such column is null.
    constants: Mapping[str, Any] = field(default_factory=dict)
    days: Callable[[str], Days] | None = None
    # The positions of deleted rows. The driver fetches them, and only for the files that it needs.
    deleted: Callable[[], np.ndarray] | None = None

    def may_hold(self, span: Span) -> bool:
        return not self.days or _overlap(self.days(span.column), span)

    def for_workers(self) -> "Fragment":
        """One that needs nothing of the driver's any more."""
        return replace(self, days=None, deleted=self.deleted().copy if self.deleted else None)

    def head(self, opened: pa.NativeFile, schema: pa.Schema, most: int) -> pa.Table:
        """Some of the first rows. Only their pages are fetched."""
        stored = pq.ParquetFile(opened, buffer_size=_HEAD_BUFFER_BYTES, **_OPTIONS)
        tables = self._read(stored, schema, np.ones(stored.num_row_groups, bool), most)
        return next(filter(len, tables), pa.table({}))

    def tables(
        self, opened: pa.NativeFile, schema: pa.Schema, span: Span | None, share: tuple[float, float] = (0, 1)
    ) -> Iterator[pa.Table]:
        """The row groups whose middles lie in a share of the file's rows."""
        stored = pq.ParquetFile(opened, **_OPTIONS)
        spelled, batch_rows = self._spelled(stored.schema_arrow, schema), _BATCH_ROWS
        labels = {spelled[name] for name in spelled if schema.field(name).type == AS_DICTIONARY}
        if labels and (labels := labels - _delta_encoded(stored)):
            # Each batch brings its own copy of the labels, so batches are long.
            stored = pq.ParquetFile(
                opened, metadata=stored.metadata, read_dictionary=sorted(labels), **_OPTIONS
            )
            batch_rows = CHUNK_LINES
        rows = _rows_by_group(stored)
        middles = (np.cumsum(rows) - rows / 2) / max(rows.sum(), 1)
        is_taken = (rows > 0) & (share[0] <= middles) & (middles < share[1])
        if span is None or kind_of(schema.field(span.column).type) not in TIME_KINDS:
            return self._read(stored, schema, is_taken, batch_rows)
        if name := spelled.get(span.column):
            is_taken &= np.array([_overlap(days, span) for days in days_by_group(stored, name)], bool)
        return (_within(table, span) for table in self._read(stored, schema, is_taken, batch_rows))

    def _read(
        self, stored: pq.ParquetFile, schema: pa.Schema, is_taken: np.ndarray, batch_rows: int
    ) -> Iterator[pa.Table]:
        """The live rows of some row groups."""
        spelled, live = self._spelled(stored.schema_arrow, schema), None
        if self.deleted:
            live = np.ones(stored.metadata.num_rows, bool)
            live[self.deleted()] = False
            live = live[np.repeat(is_taken, _rows_by_group(stored))]
        for group in np.flatnonzero(is_taken).tolist():
            for batch in stored.iter_batches(batch_rows, [group], list(spelled.values()), use_threads=False):
                table = self._conformed(batch, spelled, schema)
                if live is not None:
                    table, live = table.filter(live[: len(batch)]), live[len(batch) :]
                yield table

    def _spelled(self, stored: pa.Schema, schema: pa.Schema) -> dict[str, str]:
        """The file's names for those of the schema's columns that it has."""
        ids = {f.name: int(id) for f in stored if (id := (f.metadata or {}).get(b"PARQUET:field_id"))}
        if self.by_id and ids:
            found = {self.by_id.get(id): name for name, id in ids.items()}
        elif self.by_name:
            found = {self.by_name.get(name, self.by_name.get(name.lower())): name for name in stored.names}
        else:
            raise OSError("its columns have no ids, and the table has no schema.name-mapping.default")
        return {name: found[name] for name in schema.names if name in found}

    def _conformed(self, batch: pa.RecordBatch, spelled: dict[str, str], schema: pa.Schema) -> pa.Table:
        table = pa.Table.from_batches([batch.select([])])
        for name, type in zip(schema.names, schema.types, strict=True):
            if name in spelled:
                values = _as_type(batch[spelled[name]], type)
            else:
                value, is_text = self.constants.get(name), type in (pa.string(), AS_DICTIONARY)
                constant = pa.scalar(spell(value), pa.string()) if is_text else pa.scalar(value, type)
                values = _as_type(pa.repeat(constant, len(batch)), type)
            table = table.append_column(name, values)
        return table


def plain_type(type: pa.DataType) -> pa.DataType:
    """One type for all the ways to store a kind of value."""
    if pa.types.is_dictionary(type):
        return plain_type(type.value_type)
    if isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return pa.list_(plain_type(type.value_type))
    if pa.types.is_timestamp(type):
        return pa.timestamp(type.unit, type.tz and "UTC")
    if pa.types.is_integer(type):
        return pa.decimal128(20) if type == pa.uint64() else pa.int64()
    return pa.string() if kind_of(type) == "text" and not pa.types.is_null(type) else type


def day_of(time: Any) -> date:
    """Of a date, or of a time as it is stored: an instant's day is that of UTC."""
    return date(time.year, time.month, time.day)


def days_by_group(stored: pq.ParquetFile, name: str) -> list[Days]:
    """For each row group, by the statistics of a column of times."""
    at = [column.path for column in stored.schema].index(name)

    def days(group: int) -> Days:
        known = stored.metadata.row_group(group).column(at).statistics
        # Spark's old timestamps have no order, and Python has no dates beyond the year 9999.
        with suppress(OverflowError, ValueError):
            if known and known.has_min_max and known.null_count == 0 and isinstance(known.min, date):
                return day_of(known.min), day_of(known.max)
        return None

    return list(map(days, range(stored.num_row_groups)))


def _delta_encoded(stored: pq.ParquetFile) -> set[str]:
    """Arrow cannot read these columns as dictionaries."""
    groups = map(stored.metadata.row_group, range(stored.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    return {chunk.path_in_schema for chunk in chunks if any("DELTA" in name for name in chunk.encodings)}


def _overlap(days: Days, span: Span) -> bool:
    return not days or (days[0] <= span.last and span.first <= days[1])


def _rows_by_group(stored: pq.ParquetFile) -> np.ndarray:
    return np.array([stored.metadata.row_group(at).num_rows for at in range(stored.num_row_groups)], np.int64)


def _within(table: pa.Table, span: Span) -> pa.Table:
    times = table[span.column]
    start, stop = (pa.scalar(day).cast(times.type) for day in (span.first, span.last + timedelta(1)))
    is_within = pc.and_(pc.greater_equal(times, start), pc.less(times, stop)).fill_null(True)
    return table if pc.all(is_within).as_py() else table.filter(is_within)


def _as_type(values: pa.Array, type: pa.DataType) -> pa.Array:
    values = spell_array(values)
    if type == AS_DICTIONARY and values.type != AS_DICTIONARY:
        return values.cast(pa.string()).dictionary_encode()
    return values.cast(type)
