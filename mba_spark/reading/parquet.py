"""Parquet files, which the workers read with Arrow. Through Spark's rows it takes five times as long."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from mba_spark.engine.blocks import Blocks
from mba_spark.engine.storage import MountedStorage, Storage
from mba_spark.errors import InputError
from mba_spark.reading import carrying
from mba_spark.reading.column_names import in_one_spelling
from mba_spark.reading.files import FileInput, Part, each, from_file, opening
from mba_spark.reading.fragments import AS_DICTIONARY, Days, Fragment, days_by_group, plain_type
from mba_spark.reading.labels import as_text
from mba_spark.reading.listing import File, Listing
from mba_spark.reading.raw import TIME_KINDS, Record, Span, Wanted, kind_of, sample_size


class FragmentInput(FileInput):
    """Files whose schema is known already, with a `Fragment` for each."""

    def __init__(
        self,
        spark: SparkSession,
        listing: Listing,
        form: str,
        schema: pa.Schema,
        columns: Sequence[Sequence[str]],
        fragments: Sequence[Fragment],
    ) -> None:
        self._fragments = fragments
        self._span: Span | None = None
        super().__init__(spark, listing, form, schema, columns)

    def narrow(self, span: Span) -> None:
        # The listing has left out the folders of other days already.
        if self.stored([span.column]):
            self._span = span
            self.chosen = {at: file for at, file in self.chosen.items() if self._fragments[at].may_hold(span)}

    def stored_tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        files, schema, span = self.chosen, self._schema_of(wanted.names, wanted.labels), self._span
        fragments = dict(zip(files, each(self._for_workers, list(files)), strict=True))

        def read_part(part: Part) -> Iterator[pa.Table]:
            file = files[part.file]
            with opening(file), MountedStorage().open(file.uri) as opened:
                share = part.start / file.size, part.stop / file.size
                yield from fragments[part.file].tables(opened, schema, span, share)

        if isinstance(self.listing.storage, MountedStorage) or not files:
            return self.shared_out(read_part, [not wanted.in_order] * len(self.files))
        whole = {at for at, file in files.items() if file.size <= carrying.MOST_WHOLE_BYTES}

        def read_piece(piece: carrying.Piece) -> Iterator[pa.Table]:
            at, _, chunks = piece
            with opening(files[at]), _seekable(chunks, files[at], is_whole=at in whole) as opened:
                yield from (from_file(table, at) for table in fragments[at].tables(opened, schema, span))

        return carrying.carried(self.spark, files, whole, split=False, lineSep="\n").flat_map(read_piece)

    def head(self, at: int, names: list[str]) -> list[Record]:
        with opening(self.files[at]), self.listing.storage.open(self.files[at].uri) as opened:
            table = self._fragments[at].head(opened, self._schema_of(names), sample_size(len(self.kinds)))
        for position, column in enumerate(table.columns):
            values = column.combine_chunks()
            texts = (
                pa.array(map(str, values.to_pylist())) if pa.types.is_nested(values.type) else as_text(values)
            )
            table = table.set_column(position, names[position], texts)
        return table.to_pylist()

    def comparable(self) -> list[int]:
        # Rows that were deleted from one file may have been written again as its very copy.
        return [at for at in super().comparable() if not self._fragments[at].deleted]

    def partition_values(self, at: int) -> Mapping[str, object]:
        return {**super().partition_values(at), **self._fragments[at].constants}

    def estimate_rows(self) -> int:
        return sum(self._fragments[at].n_rows for at in self.chosen)

    def _for_workers(self, at: int) -> Fragment:
        with opening(self.files[at]):
            return self._fragments[at].for_workers()

    def _schema_of(self, names: Sequence[str], labels: Sequence[str] = ()) -> pa.Schema:
        return pa.schema(
            (name, AS_DICTIONARY if name in labels else self.schema.field(name).type) for name in names
        )


class ParquetInput(FragmentInput):
    """Plain files, whose schema is all that their footers say."""

    def __init__(self, spark: SparkSession, listing: Listing) -> None:
        footers = each(partial(_footer, listing.storage), listing.files)
        columns = in_one_spelling([tuple(footer.types) for footer in footers])
        fragments = []
        # For each column, a file with each of its types.
        found: dict[str, dict[pa.DataType, File]] = defaultdict(dict)
        for file, names, (types, n_rows, days) in zip(listing.files, columns, footers, strict=True):
            by_name = dict(zip(types, names, strict=True))
            fragments.append(Fragment(n_rows, by_name, days={by_name[name]: days[name] for name in days}.get))
            for name, type in zip(names, types.values(), strict=True):
                found[name].setdefault(type, file)
        # A column's types matter only if it is read.
        self._clashes: dict[str, InputError] = {}
        schema = pa.schema(self._unified(name, types) for name, types in found.items())
        super().__init__(spark, listing, "Parquet", schema, columns, fragments)

    def stored_tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        for name in self._clashes.keys() & wanted.names:
            raise self._clashes[name]
        return super().stored_tables(wanted)

    def _unified(self, name: str, types: dict[pa.DataType, File]) -> pa.Field:
        try:
            [field] = pa.unify_schemas(
                [pa.schema({name: type}) for type in types], promote_options="permissive"
            )
        except pa.ArrowException:
            where = ", ".join(f"{type} in {file.name}" for type, file in types.items())
            cure = "Give it one type in all files, or leave some out with a glob."
            self._clashes[name] = InputError(f'Column "{name}" is {where}.\n{cure}')
            return pa.field(name, pa.string())
        return field.with_type(pa.string()) if pa.types.is_null(field.type) else field


class _Footer(NamedTuple):
    types: dict[str, pa.DataType]
    n_rows: int
    days: dict[str, Days]


def _footer(storage: Storage, file: File) -> _Footer:
    with opening(file), storage.open(file.uri) as opened:
        stored = pq.ParquetFile(opened)
    # Spark's old timestamps are instants, which Arrow does not know.
    instants = {column.path for column in stored.schema if column.physical_type == "INT96"}
    types = {
        f.name: pa.timestamp("us", "UTC") if f.name in instants else plain_type(f.type)
        for f in stored.schema_arrow
    }
    # A worker skips the other days of a mounted file by itself, but Spark would carry all of it.
    times = [name for name in types if kind_of(types[name]) in TIME_KINDS]
    days = {} if isinstance(storage, MountedStorage) else {name: _days(stored, name) for name in times}
    return _Footer(types, stored.metadata.num_rows, days)


def _days(stored: pq.ParquetFile, name: str) -> Days:
    groups = days_by_group(stored, name)
    ends = [end for days in groups if days for end in days]
    return (min(ends), max(ends)) if ends and all(groups) else None


@contextmanager
def _seekable(chunks: Iterator[Any], file: File, *, is_whole: bool) -> Iterator[pa.NativeFile]:
    """A file that Spark carried. A large one waits on the worker's disk for its footer, which comes last."""
    if is_whole:
        yield pa.BufferReader(next(chunks))
        return
    scratch = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0]
    with NamedTemporaryFile(dir=scratch or None) as copy:
        copy.writelines(chunks)
        if copy.tell() != file.size + len(b"\n"):
            raise OSError(f"{copy.tell() - 1:,} of its {file.size:,} bytes arrived")
        copy.truncate(file.size)
        with pa.OSFile(copy.name) as opened:
            yield opened
