"""A Spark SQL condition over text cells, which have to visit the JVM for it."""

import re
from dataclasses import replace

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mba_spark.blocks import Blocks
from mba_spark.reading.columns import quoted
from mba_spark.reading.condition import exclusion
from mba_spark.reading.labels import MISSING, trimmed
from mba_spark.reading.lines import Plan, one_batch
from mba_spark.reading.numbers import as_numbers, decimal_evidence, proven_mark, readings
from mba_spark.reading.raw import CELLS, DROPPED, ROW, Raw
from mba_spark.reading.typed import as_tables


def tables_where(raw: Raw, plan: Plan, only: Column | None, where: str) -> Blocks[pa.Table]:
    """The plan's raw tables, with the condition's verdict in DROPPED.

    The condition sees numbers and times as such: as text, Spark would take "0.5" > 0 for false.
    """
    named = [name for name in raw.kinds if _mentions(where, name)]
    marks = _number_marks(raw, plan, named)
    time = plan.time if plan.time and plan.time.column in named else None
    wanted = replace(plan.wanted, names=tuple(dict.fromkeys([*plan.wanted.names, *named])))
    carried: dict[str, T.DataType] = dict.fromkeys([*plan.wanted.names, DROPPED], T.StringType())
    if wanted.numbered:
        carried[ROW] = T.LongType()
    if wanted.cells_outside is not None:
        carried[CELLS] = T.ArrayType(T.StringType())
    seen: dict[str, T.DataType] = {
        name: T.DoubleType() if name in marks else T.StringType() for name in named
    }
    if time:
        seen[time.column] = T.TimestampNTZType() if time.has_clock else T.DateType()

    def with_typed_columns(table: pa.Table) -> pa.RecordBatch:
        rows = one_batch(table)
        # A value that cannot be read is null here, and is refused later if its line is kept.
        anything = pa.repeat(True, len(rows))
        typed = {name: trimmed(rows[name]) for name in named}
        for name, mark in marks.items():
            typed[name] = as_numbers(rows[name], mark, where=name, cure="", excused=anything)
        if time:
            clock = time.read(rows, plan.place, anything)[0]
            typed[time.column] = clock.cast(pa.timestamp("us") if time.has_clock else pa.date32())
        arrays = [*(rows[name] for name in carried), *typed.values()]
        return pa.record_batch(arrays, [f"c{at}" for at in range(len(arrays))])

    types = [*carried.values(), *seen.values()]
    schema = T.StructType([T.StructField(f"c{at}", type) for at, type in enumerate(types)])
    aliases = {name: f"_mba_{at}" for at, name in enumerate(carried)}
    frame = raw.tables(wanted, only).map(with_typed_columns).to_frame(schema).toDF(*aliases.values(), *seen)
    columns = {name: F.col(alias) for name, alias in aliases.items()}
    columns[DROPPED] = F.coalesce(columns[DROPPED], exclusion(frame, where, list(raw.kinds)))
    return as_tables(frame, columns)


def _mentions(where: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(quoted(name)[1:-1])}(?!\w)", where, re.IGNORECASE))


def _number_marks(raw: Raw, plan: Plan, names: list[str]) -> dict[str, str | None]:
    """The columns that hold measures, with their decimal marks. Whole numbers may be codes, and stay text."""
    marks = {name: plan.marks[name] for name in names if name in plan.marks}
    for name, values in raw.sample([name for name in names if name not in marks]).items():
        mark = proven_mark(decimal_evidence(values))
        if mark and all(readings(value) or value.lower() in MISSING for value in values):
            marks[name] = mark
    return marks
