"""Inputs that Spark's catalogs give: a table, or a query over any of them."""

import logging
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import dropwhile, takewhile

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import TimestampNTZType, TimestampType

from mba_spark.engine.blocks import in_few_partitions
from mba_spark.errors import EmptyWindow, InputError
from mba_spark.reading.column_names import quoted
from mba_spark.reading.frames import TIME_LITERALS, FrameInput, refusing, wall_clock
from mba_spark.reading.raw import Span
from mba_spark.reading.window import CALENDAR_DATE, YEAR_FIRST, Window, calendar_units
from mba_spark.settings.input import QUERY

_TIMESTAMP_TYPE = "spark.sql.timestampType"
_STRING = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")


class SparkTable(FrameInput):
    """A DataFrame whose rows are cheap to count, and whose `partitions` Spark can skip."""

    def __init__(
        self, frame: DataFrame, place: str, partitions: Sequence[str], window: Window | None
    ) -> None:
        if len(units := calendar_units(partitions)) == 3:
            frame = frame.withColumn(CALENDAR_DATE, F.concat_ws("-", *map(quoted, units)))
            partitions = [*partitions, CALENDAR_DATE]
        super().__init__(frame, place, "catalog table", partitions)
        if window and (dating := window.dating(partitions)):
            self.frame = self.frame.where(self._partitions_within(dating, window))
            if self.frame.isEmpty():
                raise EmptyWindow(place, window.days, "No partition of those days has a row.")

    def estimate_rows(self) -> int:
        return self.frame.count()

    def _partitions_within(self, names: list[str], window: Window) -> Column:
        """`Window.folder_test`, for Spark to prune with."""
        if (kind := self.kinds[names[0]]) in TIME_LITERALS:
            return self._within(names[0], *window.partition_days(has_clock=kind != "date"))
        text = F.col(quoted(names[0])).cast("string")
        if calendar_units(names):
            widths = zip(names, (4, 2, 2), strict=False)
            texts = [F.lpad(F.col(quoted(name)).cast("string"), width, "0") for name, width in widths]
            digits, n_digits = F.concat(*texts), 2 + 2 * len(names)
            is_dated = digits.rlike(r"^(19|20)\d+$")
        else:
            digits, n_digits = F.regexp_replace(text, r"\D", "").substr(1, 8), 8
            is_dated = text.rlike(YEAR_FIRST)

        def is_within(*, has_clock: bool) -> Column:
            days = window.partition_days(has_clock=has_clock)
            return digits.between(*(f"{day:%Y%m%d}"[:n_digits] for day in days))

        is_read = is_within(has_clock=False) | (text.contains(":") & is_within(has_clock=True))
        return ~F.coalesce(is_dated, F.lit(False)) | is_read


class _DatabaseTable(SparkTable):
    """`clocks` are the columns of times with no zone, which Spark takes for instants in its JVM's zone."""

    def __init__(self, frame: DataFrame, place: str, clocks: Collection[str]) -> None:
        self._stored, self._clocks = FrameInput(frame, place, ""), clocks
        super().__init__(self._on_the_wall_clock(), place, [], None)
        # Spark 3.5 cannot tell PostgreSQL's timestamptz from its timestamp.
        if frame.sparkSession.version.startswith("3."):
            [(zone,)] = frame.sparkSession.sql(
                "SELECT java_method('java.time.ZoneId', 'systemDefault')"
            ).collect()
            self.possible_zones = dict.fromkeys(clocks, zone)

    def narrow(self, span: Span) -> None:
        # The database can filter only by the column as it has it, and the JVM's zone is within a day of UTC.
        margin = timedelta(span.column in self._clocks)
        self._stored.narrow(Span(span.column, span.first - margin, span.last + margin))
        self.frame = self._on_the_wall_clock()
        super().narrow(span)

    def _on_the_wall_clock(self) -> DataFrame:
        frame = self._stored.frame
        return frame.selectExpr(
            *(
                wall_clock(frame.sparkSession, f) if f.name in self._clocks else quoted(f.name)
                for f in frame.schema
            )
        )


def open_table(spark: SparkSession, name: str, window: Window | None) -> SparkTable:
    cure = "Check its name, and the catalog's settings and credentials."
    with refusing(f"The catalog table {name} cannot be read", cure):
        frame = spark.table(name)
        described = _described(spark, name, frame.columns)
        if live := _live_version(spark, name, dict(described)):
            # Each job would look for the newest version anew. An old version has its old columns, though.
            pinned = spark.read.option("versionAsOf", live[1]).table(name)
            frame, live = (pinned, live) if pinned.schema == frame.schema else (frame, None)
        elif clocks := _zoneless_times(frame, lambda: spark.table(name)):
            return _DatabaseTable(frame, name, clocks)
        table = SparkTable(frame, name, _partitions(described, frame.columns), window)
    if live:
        table.set_version(*live)
    return table


def open_query(spark: SparkSession, query: str) -> SparkTable:
    # As a subquery it can only read, where Spark would carry out a command at once.
    select = "SELECT * FROM (\n{}\n)".format(query.strip().rstrip(";"))
    cure = "Give one SELECT in Spark SQL, and check the catalog's settings."
    try:
        with refusing(f"{QUERY} cannot be run", cure), _plans_unlogged():
            frame = in_few_partitions(spark.sql(select))
            for name in (name for name in frame.columns if frame.columns.count(name) > 1):
                raise InputError(
                    f"{QUERY} gives two columns {name}. Select one, or join with USING ({name})."
                )
            clocks = _zoneless_times(frame, lambda: spark.sql(select))
    except InputError as error:
        raise InputError(_without_strings(str(error), query)) from None
    table = _DatabaseTable(frame, QUERY, clocks) if clocks else SparkTable(frame, QUERY, [], None)
    table.form = "Spark SQL"
    return table


@contextmanager
def _plans_unlogged() -> Iterator[None]:
    """PySpark logs a faulty query with its plan, options included."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(before)


def _without_strings(message: str, query: str) -> str:
    """A string in a query may be an option's password, and Spark quotes the place where it stumbled."""
    for text in sorted(map("".join, _STRING.findall(query)), key=len, reverse=True):
        message = re.sub(rf"(?<=['\"`]){re.escape(text)}(?=['\"`])", "***", message) if text else message
    return message


def _described(spark: SparkSession, name: str, columns: list[str]) -> list[tuple[str, str]]:
    """What Spark says of a table, below its columns. `listColumns` fails on a partition such as days(sold_at)."""
    rows = spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()
    return [(row[0], row[1] or "") for row in rows[len(columns) :]]


def _partitions(described: list[tuple[str, str]], columns: list[str]) -> list[str]:
    """Those that are plain columns. They are listed by name, or else as "Part 0" and so on."""
    section = dropwhile(lambda row: not row[0].startswith("# Partition"), described)
    rows = takewhile(lambda row: row[0], section)
    names = (value.strip("`") if re.fullmatch(r"Part \d+", key) else key.strip("`") for key, value in rows)
    return [name for name in names if name in columns]


def _live_version(spark: SparkSession, name: str, described: dict[str, str]) -> tuple[str, int] | None:
    """The format and the version of a lake table."""
    if snapshot := re.search(r"[\[,]current-snapshot-id=(\d+)", described.get("Table Properties", "")):
        return "Iceberg", int(snapshot[1])
    if described.get("Provider", "").lower() == "delta":
        # Not every user may see a table's history.
        with suppress(PySparkException, Py4JJavaError):
            return "Delta", spark.sql(f"DESCRIBE HISTORY {name} LIMIT 1").collect()[0]["version"]
    return None


def _zoneless_times(frame: DataFrame, again: Callable[[], DataFrame]) -> set[str]:
    """The instants that are a database's times with no zone, as they show when Spark is told to prefer those.

    It is not left so, since Spark 3.5 then sends the database faulty conditions.
    """
    spark = frame.sparkSession
    instants = {field.name for field in frame.schema if field.dataType == TimestampType()}
    # Managed platforms may hide their settings, and a query's casts may not hold for the other type.
    with suppress(PySparkException):
        stated = {key: value or "" for key, value in spark.sql("SET").collect()} if instants else {}
        if _TIMESTAMP_TYPE not in stated and any("JDBCTableCatalog" in value for value in stated.values()):
            spark.conf.set(_TIMESTAMP_TYPE, "TIMESTAMP_NTZ")
            try:
                return instants & {f.name for f in again().schema if f.dataType == TimestampNTZType()}
            finally:
                spark.conf.unset(_TIMESTAMP_TYPE)
    return set()
