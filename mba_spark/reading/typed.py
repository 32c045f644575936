"""Inputs whose columns have types: DataFrames, catalog tables, Parquet, ORC and JSON lines."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mba_spark.blocks import Blocks
from mba_spark.reading.columns import quoted
from mba_spark.reading.condition import exclusion
from mba_spark.reading.files import Files, refusing
from mba_spark.reading.raw import CELLS, DROPPED, ROW, Kind, Wanted, gathered, sample_rows
from mba_spark.reading.window import Span, dated_partitions, with_folder_date

# Below this size, counting rows would take longer than a wrong estimate could cost.
_COUNTED_FROM_BYTES = 64 << 20
_BYTES_PER_ROW = {"parquet": 5, "orc": 5, "json": 80}
_FORMS = {"parquet": "Parquet", "orc": "ORC", "json": "JSON"}


class TypedInput:
    def __init__(self, frame: DataFrame, place: str, form: str, partitions: Sequence[str] = ()) -> None:
        self.frame = with_folder_date(frame, partitions)
        self.place, self.form = place, form
        self.partitions = dated_partitions(partitions)
        self.kinds = {field.name: _kind(field.dataType) for field in self.frame.schema}
        self.span: Span | None = None
        self._samples: dict[str, list[str]] = {}

    def sample(self, names: Sequence[str]) -> dict[str, list[str]]:
        if any(name not in self._samples for name in names):
            rows = self.frame.select(*map(self._as_text, names)).take(sample_rows(len(names)))
            self._samples |= {
                name: [(row[at] or "").strip() for row in rows] for at, name in enumerate(names)
            }
        return {name: self._samples[name] for name in names}

    def tables(
        self, wanted: Wanted, only: Column | None = None, where: str | None = None
    ) -> Blocks[pa.Table]:
        frame = self._pruned(only)
        columns = {name: F.col(quoted(name)) for name in wanted.names}
        if wanted.numbered:
            columns[ROW] = F.monotonically_increasing_id()
        if wanted.cells_outside is not None:
            cells = [name for name in self.kinds if name not in wanted.cells_outside]
            columns[CELLS] = F.array(*(F.col(quoted(name)).cast("string") for name in cells))
        if where:
            columns[DROPPED] = exclusion(frame, where, list(self.kinds))
        return as_tables(frame, columns)

    def estimate_rows(self, only: Column | None) -> int:
        return 0

    def _pruned(self, only: Column | None) -> DataFrame:
        frame = self.frame if only is None else self.frame.where(only)
        return frame.where(self.span.condition(self)) if self.span else frame

    def _as_text(self, name: str) -> Column:
        column = F.col(quoted(name))
        # As text, an instant would depend on the session's zone.
        return (column.cast("long") if self.kinds[name] == "instant" else column).cast("string")


class StoredInput(TypedInput):
    """Files or a catalog table, whose rows are cheap to count."""

    def estimate_rows(self, only: Column | None) -> int:
        return self._pruned(only).count()


class FileInput(StoredInput):
    def __init__(self, spark: SparkSession, files: Files) -> None:
        self.files, form = files, _FORMS[files.format]
        # Spark would go by one file, and so miss a quantity column that an export gained later.
        reader = spark.read.format(files.format).option("mergeSchema", "true")
        cure = "Check that every file is whole and in that format."
        if files.format == "json":
            start = files.storage.read(files.first.uri, 100).lstrip(b"\xef\xbb\xbf \t\r\n")
            reader = reader.options(mode="FAILFAST", multiLine=start.startswith(b"["))
            cure = "It must be UTF-8, with one whole object on each line or one array of objects."
        with refusing(f"{files.place} cannot be read as {form}", cure):
            super().__init__(files.load(reader), files.place, form, list(files.folders))

    def estimate_rows(self, only: Column | None) -> int:
        size = self.files.size()
        if size < _COUNTED_FROM_BYTES or self.files.format == "json":
            return size // _BYTES_PER_ROW[self.files.format]
        return super().estimate_rows(only)

    def stored_type(self, name: str) -> pa.DataType | None:
        """As the first Parquet file has it. Spark passes on a nanosecond time as a bare number."""
        if self.files.format != "parquet":
            return None
        storage, uri = self.files.storage, self.files.first.uri
        footer = storage.tail(uri, 8 + int.from_bytes(storage.tail(uri, 8)[:4], "little"))
        schema = pq.read_schema(pa.BufferReader(b"PAR1" + footer))
        return schema.field(name).type if name in schema.names else None


def as_tables(frame: DataFrame, columns: dict[str, Column]) -> Blocks[pa.Table]:
    """These columns in large chunks. They travel under plain names, as `mapInArrow` trips over odd ones."""
    names = list(columns)
    selected = frame.select(*(column.alias(f"c{at}") for at, column in enumerate(columns.values())))
    return (
        Blocks.of(selected).pipe(gathered).map(lambda run: pa.Table.from_batches(run).rename_columns(names))
    )


def open_table(spark: SparkSession, name: str) -> StoredInput:
    with refusing(f"The catalog table {name} cannot be read", "Check its name and the catalog's settings."):
        frame = spark.table(name)
        partitions = [column.name for column in spark.catalog.listColumns(name) if column.isPartition]
        return StoredInput(frame, name, "catalog table", partitions)


def _kind(type: T.DataType) -> Kind:
    if isinstance(type, T.ArrayType):
        return "nested" if _kind(type.elementType) in ("list", "nested") else "list"
    if isinstance(type, T.StructType | T.MapType):
        return "nested"
    if isinstance(type, T.IntegralType) or (
        isinstance(type, T.DecimalType) and type.scale == 0 and type.precision < 19
    ):
        return "integer"
    if isinstance(type, T.NumericType):
        return "number"
    name = type.simpleString()
    if name.startswith("timestamp"):
        return "timestamp" if "ntz" in name else "instant"
    return "date" if name == "date" else "boolean" if name == "boolean" else "text"
