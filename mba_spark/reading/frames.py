"""Inputs that Spark reads: DataFrames, JSON and ORC."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from itertools import compress

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mba_spark.engine.application import is_local
from mba_spark.engine.blocks import Blocks, arrow_schema, is_shuffled
from mba_spark.engine.failures import without_data
from mba_spark.engine.hadoop import read_decompressed
from mba_spark.errors import InputError
from mba_spark.reading.binary import spell_frame
from mba_spark.reading.carrying import load, places_among
from mba_spark.reading.column_names import quoted
from mba_spark.reading.files import FileInput, each
from mba_spark.reading.listing import File, Listing
from mba_spark.reading.raw import FILE, USUAL_ROW_BYTES, Raw, Record, Span, Wanted, gathered, sample_size

# Below this size, counting rows would take longer than a wrong estimate could cost.
_COUNTED_FROM_BYTES = 64 << 20
_BYTES_PER_ROW = {"orc": USUAL_ROW_BYTES, "json": 80}
TIME_LITERALS = {
    "date": "DATE'{}'",
    "timestamp": "TIMESTAMP_NTZ'{}'",
    "instant": "TIMESTAMP_LTZ'{} 00:00:00Z'",
}
_JSON_CURE = "It must be UTF-8, with one whole object on each line or one array of objects."


class FrameInput(Raw):
    def __init__(self, frame: DataFrame, place: str, form: str, partitions: Sequence[str] = ()) -> None:
        self.frame = spell_frame(frame)
        super().__init__(place, form, pa.schema(map(_arrow_field, self.frame.schema)), partitions)

    def first_rows(self, names: list[str]) -> list[Record]:
        # As text, an instant would depend on the session's zone.
        casts = ("cast({} AS LONG)" if self.kinds[name] == "instant" else "{}" for name in names)
        texts = (f"string({cast.format(quoted(name))})" for cast, name in zip(casts, names, strict=True))
        rows = self.frame.selectExpr(*texts).take(sample_size(len(names)))
        return [dict(zip(names, row, strict=True)) for row in rows]

    def narrow(self, span: Span) -> None:
        self.frame = self.frame.where(self._within(*span))

    def tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        names = list(wanted.names)
        # The columns travel under plain names, as `mapInArrow` trips over odd ones.
        selected = self.frame.selectExpr(*(f"{quoted(name)} AS c{at}" for at, name in enumerate(names)))
        if not (wanted.in_order or is_local(selected.sparkSession)) and is_shuffled(selected):
            # A join's rows come in any order, and a task that is tried again must give the same blocks.
            selected = selected.sortWithinPartitions(*selected.columns)
        return Blocks.of(selected).pipe(gathered).map(lambda table: table.rename_columns(names))

    def _within(self, name: str, first: date, last: date) -> Column:
        if self.kinds[name] not in TIME_LITERALS:
            return F.lit(True)
        start, stop = (
            F.expr(TIME_LITERALS[self.kinds[name]].format(day)) for day in (first, last + timedelta(1))
        )
        time = F.col(quoted(name))
        return (time >= start) & (time < stop) | time.isNull()


class SparkFileInput(FileInput):
    """Spark reads the listed files as one DataFrame, which says what file each row is from."""

    def __init__(self, spark: SparkSession, listing: Listing) -> None:
        form = listing.format.upper()
        self._are_arrays = form == "JSON" and _hold_arrays(spark, listing.files)
        cure = _JSON_CURE if form == "JSON" else "Check that every file is whole and in that format."
        with refusing(f"{listing.place} cannot be read as {form}", cure):
            frame = load(spark, listing.files, listing.format, multiLine=self._are_arrays)
        columns = [wall_clock(spark, f) if form == "ORC" else quoted(f.name) for f in frame.schema]
        frame = frame.selectExpr(*columns, f"_metadata.file_path AS {FILE}")
        self._rows = FrameInput(frame, listing.place, form)
        super().__init__(spark, listing, form, pa.schema(list(self._rows.schema)[:-1]), [])

    def narrow(self, span: Span) -> None:
        if self.stored([span.column]):
            self._rows.narrow(span)

    def stored_tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        places = places_among(self.chosen)
        tables = self._rows.tables(Wanted((*wanted.names, FILE)))
        return tables.map(lambda table: table.drop_columns(FILE).append_column(FILE, places(table[FILE])))

    def first_rows(self, names: list[str]) -> list[Record]:
        rows = self._rows.first_rows([*self.stored(names), FILE])
        places = places_among(self.chosen)(pa.array([row[FILE] for row in rows], pa.string()))
        return [row | self.folder_values(at) for row, at in zip(rows, places.to_pylist(), strict=True)]

    def head(self, at: int, names: list[str]) -> list[Record]:
        frame = load(self.spark, [self.files[at]], self.listing.format, multiLine=self._are_arrays)
        rows = FrameInput(frame, self.place, self.form)
        return rows.first_rows([name for name in names if name in rows.kinds])

    def estimate_rows(self) -> int:
        size = sum(file.size for file in self.files)
        if size < _COUNTED_FROM_BYTES or self.listing.format == "json":
            return size // _BYTES_PER_ROW[self.listing.format]
        return self._rows.frame.count()


@contextmanager
def refusing(problem: str, cure: str) -> Iterator[None]:
    """Tell a failure of Spark, Hadoop or the system to open the input by its root cause."""
    try:
        yield
    except (PySparkException, Py4JJavaError, OSError) as error:
        # PySpark words some of Java's errors anew, without their causes.
        is_hidden = isinstance(error.__context__, Py4JJavaError) and "\nCaused by: " in str(error.__context__)
        lines = str(error.__context__ if is_hidden else error).strip().splitlines()
        causes = [line.split(": ", 2)[-1] for line in lines if line.startswith((": ", "Caused by: "))]
        cause = without_data((causes or lines[:1])[-1])[:300]
        if "Relative path in absolute URI" in cause:
            cure = "Take the colon out of the file's name."
        raise InputError(f"{problem}: {cause}\n{cure}") from None


def _arrow_field(field: T.StructField) -> pa.Field:
    with suppress(PySparkException, TypeError):
        return arrow_schema(T.StructType([field]))[0]
    return pa.field(field.name, pa.struct([]))


def _hold_arrays(spark: SparkSession, files: list[File]) -> bool:
    """Whether JSON files hold one array each. Told so, Spark would read only the first line of any other."""

    def is_array(file: File) -> bool:
        return read_decompressed(spark, file.uri, 100).lstrip(b"\xef\xbb\xbf \t\r\n")[:1] == b"["

    if not is_array(files[0]):
        return False
    for other in compress(files, each(lambda file: not is_array(file), files)):
        raise InputError(
            f"{files[0].name} holds an array of objects, and {other.name} does not.\n"
            "Write them in one way, or choose some with a glob."
        )
    return True


def wall_clock(spark: SparkSession, field: T.StructField) -> str:
    """ORC and databases store a wall clock, which Spark takes for a time in its JVM's zone."""
    if field.dataType != T.TimestampType():
        return quoted(field.name)
    [(zone,)] = spark.sql("SELECT java_method('java.time.ZoneId', 'systemDefault')").collect()
    # Spark 3.5's `timestampadd` would cut the microseconds to 32 bits.
    in_utc = f"TIMESTAMP_NTZ'1970-01-01' + INTERVAL '0.000001' SECOND * unix_micros({quoted(field.name)})"
    return f"convert_timezone('UTC', '{zone}', {in_utc}) AS {quoted(field.name)}"
