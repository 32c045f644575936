"""The ways in: a location, a query, a DataFrame, or a small side table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from mba_spark.engine.blocks import Blocks
from mba_spark.engine.hadoop import storage_at
from mba_spark.errors import ConfigError, InputError
from mba_spark.reading.catalog import open_query, open_table
from mba_spark.reading.condition import judged, mentioned
from mba_spark.reading.cures import with_tried_cures
from mba_spark.reading.description import Reading
from mba_spark.reading.files import FileInput
from mba_spark.reading.frames import FrameInput, SparkFileInput, refusing
from mba_spark.reading.headers import JoinedInput
from mba_spark.reading.labels import trimmed
from mba_spark.reading.lakes import LOGS, kind_of_log, open_lake
from mba_spark.reading.line_products import product_table
from mba_spark.reading.lines import Plan, one_batch
from mba_spark.reading.listing import LakeTable, list_files
from mba_spark.reading.parquet import ParquetInput
from mba_spark.reading.planning import make_plan
from mba_spark.reading.raw import DROPPED, Raw, Span, Wanted, numbered
from mba_spark.reading.text import TextInput
from mba_spark.reading.window import Window, calendar_units
from mba_spark.reading.workbook import WorkbookInput
from mba_spark.settings.input import ReadOptions

MOST_SIDE_ROWS = 20_000_000
_USUAL_BASKET = 10


class Query(NamedTuple):
    text: str


Location = str | Query | DataFrame


@dataclass(frozen=True)
class Source:
    lines: Blocks[pa.Table]
    reading: Reading


def read_input(
    spark: SparkSession,
    location: Location,
    options: ReadOptions,
    *,
    headers: str | None = None,
    keep: Sequence[str] = (),
    where: str | None = None,
    days: tuple[date, date] | None = None,
    product_columns: Mapping[str, str] | None = None,
) -> Source:
    """The lines at a location or of a DataFrame. `days` only prunes: lines of other days may still come.

    `product_columns` is as for `make_plan`.
    """
    window = Window(days, options) if days else None

    def planned(options: ReadOptions) -> tuple[Raw, Plan, Reading]:
        raw = _open(spark, location, options, window)
        if headers:
            raw = _with_headers(spark, raw, headers, options, window)
            # The headers may bring a receipt's printed number, which need not tell baskets apart.
            options = replace(options, basket_col=options.basket_col or tuple(raw.key))
        return raw, *make_plan(raw, options, keep, mentioned(raw, where) if where else [], product_columns)

    return _read(*with_tried_cures(planned, options), where, window)


def read_table(spark: SparkSession, location: str | DataFrame, options: ReadOptions) -> pa.Table:
    """A small table on the driver, as trimmed text with null for a blank."""
    raw = _open(spark, location, replace(options, layout="lines"), None)
    if (rows := raw.estimate_rows()) > MOST_SIDE_ROWS:
        raise InputError(
            f"{raw.place} has about {rows:,} rows, and a side table may have {MOST_SIDE_ROWS:,}.\n"
            "Give a table with one row for each product, store or customer."
        )
    names = [name for name, kind in raw.kinds.items() if kind not in ("list", "nested")]

    def as_text(table: pa.Table) -> pa.RecordBatch:
        batch = one_batch(table)
        if DROPPED in batch.schema.names:
            batch = batch.filter(batch[DROPPED].is_null())
        return pa.record_batch([trimmed(batch[name], as_typed=True) for name in names], names)

    batches = raw.tables(Wanted(tuple(names))).map(as_text).collect()
    return pa.Table.from_batches(batches, pa.schema([(name, pa.string()) for name in names]))


def _open(spark: SparkSession, location: Location, options: ReadOptions, window: Window | None) -> Raw:
    if isinstance(location, Query):
        return open_query(spark, location.text)
    if not isinstance(location, str):
        return FrameInput(location, "The DataFrame", "typed columns")
    if location.startswith("table:"):
        return open_table(spark, location.removeprefix("table:"), window)
    with refusing(
        f"{location} cannot be read", "Check the address, the permissions and that the file is whole."
    ):
        storage, uri = storage_at(spark, location)
        if kind := kind_of_log(uri):
            return open_lake(spark, kind, storage, uri, window)
        try:
            listing = list_files(storage, uri, window)
        except LakeTable as table:
            if table.folder != uri.rstrip("/") or table.kind not in LOGS:
                raise
            return open_lake(spark, table.kind, storage, uri, window)
        if listing.format == "text":
            return TextInput(spark, listing, options)
        if listing.format == "workbook":
            return WorkbookInput(spark, listing, options)
        return ParquetInput(spark, listing) if listing.format == "parquet" else SparkFileInput(spark, listing)


def _with_headers(
    spark: SparkSession, lines: Raw, location: str, options: ReadOptions, window: Window | None
) -> JoinedInput:
    """Receipts of other days are skipped only where their lines are, or those lines would seem to have none."""
    dating = window.dating(lines.partitions) if window else []
    if window and dating and (len(dating) == 3 or not calendar_units(dating)):
        # A receipt may be filed under the day beside that of its lines.
        days = window.days[0] - timedelta(1), window.days[1] + timedelta(1)
        window = Window(days, replace(options, partition_col=None))
    else:
        window = None
    theirs = ReadOptions(encoding=options.encoding, multiline=options.multiline)
    return JoinedInput(lines, _open(spark, location, theirs, window), options)


def _read(raw: Raw, plan: Plan, reading: Reading, where: str | None, window: Window | None) -> Source:
    wanted = plan.wanted
    if window:
        if reading.time_problem:
            raise InputError(reading.time_problem)
        if plan.time is None:
            raise ConfigError(
                f"A window needs dates, and none were taken from {raw.place}. Name them with --time-col."
            )
        if not (wanted.in_order or plan.options.swap_day_and_month):
            raw.narrow(Span(plan.time.column, *window.stored_days))
    if categories := reading.roles.get("category"):
        reading = replace(reading, products=product_table(raw, plan.roles["item"][0], categories))
    tables = raw.tables(wanted)
    tables = tables.pipe(plan.filled_down) if plan.filled else tables
    tables = tables if "basket" in plan.roles else tables.pipe(numbered)
    tables = judged(tables, raw, plan, where) if where else tables
    lines_per_row = 1 if plan.options.layout == "lines" else _USUAL_BASKET
    reading = replace(reading, estimated_lines=raw.estimate_rows() * lines_per_row, versions=raw.versions)
    return Source(tables.flat_map(plan.lines), _with_files(reading, raw, wanted.names))


def _with_files(reading: Reading, raw: Raw, used: Sequence[str]) -> Reading:
    """With the audit of the lines' files. A receipt that stands twice in the headers counts once."""
    lines = raw.lines if isinstance(raw, JoinedInput) else raw
    if not isinstance(lines, FileInput):
        return reading
    used = [name for name in used if name in lines.kinds]
    notes = [*reading.notes, *lines.notes(used)]
    return replace(reading, notes=notes, files=lines.counted().counts(), repeated_files=lines.repeated(used))
