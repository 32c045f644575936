"""Filters that let Spark skip the days outside a window. The exact cut is made later, on the trading day."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from itertools import takewhile
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mba_spark.input_options import ReadOptions
from mba_spark.reading.columns import find_column, name_key, quoted, require_column
from mba_spark.reading.known_names import DATE_PARTITIONS
from mba_spark.reading.raw import Raw
from mba_spark.reading.times import TimeReader

# The column that year, month and day partitions make together.
FOLDER_DATE = "year-month-day"

_YEAR_FIRST = r"^(\d{4})[-/_.]?(0[1-9]|1[0-2])[-/_.]?(\d\d)(\D|$)"


class Span(NamedTuple):
    """The days that a typed column of times may hold. Lines with no time pass, so that the audit counts them."""

    column: str
    first: date
    last: date

    def condition(self, raw: Raw) -> Column:
        return _dated_within(raw, *self) | F.col(quoted(self.column)).isNull()


def calendar_partitions(partitions: Iterable[str]) -> list[str]:
    """Year, month and day, for as far as the input is partitioned by them."""
    found = (find_column(partitions, unit) for unit in ("year", "month", "day"))
    return [name for name in takewhile(bool, found) if name]


def dated_partitions(partitions: Sequence[str]) -> list[str]:
    return [*partitions, FOLDER_DATE] if len(calendar_partitions(partitions)) == 3 else list(partitions)


def dated_folders(folders: Mapping[str, str]) -> dict[str, str]:
    units = calendar_partitions(folders)
    return (
        {**folders, FOLDER_DATE: "-".join(folders[unit] for unit in units)}
        if len(units) == 3
        else {**folders}
    )


def with_folder_date(frame: DataFrame, partitions: Sequence[str]) -> DataFrame:
    units = calendar_partitions(partitions)
    return frame.withColumn(FOLDER_DATE, F.concat_ws("-", *map(quoted, units))) if len(units) == 3 else frame


def date_partition(raw: Raw, options: ReadOptions) -> str | None:
    """The one column that says which day a partition holds."""
    if options.partition_col == "none":
        return None
    if options.partition_col:
        return require_column(
            raw.partitions,
            options.partition_col,
            place=f"The partitioning of {raw.place}",
            option="--set input.partition_col=",
        )
    if FOLDER_DATE in raw.partitions:
        return FOLDER_DATE
    named = [name for name in raw.partitions if name_key(name) in DATE_PARTITIONS]
    return named[0] if len(named) == 1 else None


def window_filters(
    raw: Raw, options: ReadOptions, reader: TimeReader, days: tuple[date, date]
) -> tuple[Column | None, Span | None]:
    """What every row of these trading days passes: a condition on its partition, and a span of its time."""
    partition, time = date_partition(raw, options), reader.column
    first, last = days
    if reader.has_clock:
        first -= timedelta(days=bool(options.shop_zone))
        last += timedelta(days=bool(options.shop_zone) + bool(options.day_starts_at))
    only = None
    if partition and partition != FOLDER_DATE:
        only = _dated_within(raw, partition, first, last)
    elif options.partition_col != "none" and (units := calendar_partitions(raw.partitions)):
        only = _calendar_within(units, first, last)
    is_typed = time != partition and raw.kinds[time] in ("date", "timestamp", "instant")
    return only, Span(time, first, last) if is_typed else None


def _dated_within(raw: Raw, name: str, first: date, last: date) -> Column:
    column, kind = F.col(quoted(name)), raw.kinds[name]
    if kind == "date":
        return column.between(F.expr(f"DATE'{first}'"), F.expr(f"DATE'{last}'"))
    if kind in ("timestamp", "instant"):
        literal = "TIMESTAMP_NTZ'{} 00:00:00'" if kind == "timestamp" else "TIMESTAMP_LTZ'{} 00:00:00Z'"
        return (column >= F.expr(literal.format(first))) & (
            column < F.expr(literal.format(last + timedelta(days=1)))
        )
    # A partition that is spelled in another way is read.
    text = column.cast("string")
    digits = F.regexp_replace(text, r"\D", "").substr(1, 8)
    return ~text.rlike(_YEAR_FIRST) | digits.between(f"{first:%Y%m%d}", f"{last:%Y%m%d}") | column.isNull()


def _calendar_within(units: list[str], first: date, last: date) -> Column:
    weights = (10_000, 100, 1)[: len(units)]
    stamp = " + ".join(
        f"try_cast({quoted(unit)} AS INT) * {weight}" for unit, weight in zip(units, weights, strict=True)
    )
    low, high = (int(f"{day:%Y%m%d}") // weights[-1] * weights[-1] for day in (first, last))
    return F.expr(f"coalesce({stamp} BETWEEN {low} AND {high} OR {stamp} < 19000000, true)")
