"""The user's Spark SQL condition on the lines to keep.

Only the columns that it names visit the JVM as columns. The whole table rides along as a pickle, of which each
row carries an equal slice, so that no row is large however long the table is.
"""

import pickle
import re
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BooleanType

from mba_spark.engine.arrays import combine_chunks
from mba_spark.engine.blocks import Blocks
from mba_spark.errors import ConfigError
from mba_spark.reading.column_names import comma_separated, quoted
from mba_spark.reading.labels import MISSING, NO_TEXT, as_mask, trimmed
from mba_spark.reading.lines import Plan, one_batch
from mba_spark.reading.numbers import Marks, as_numbers, decimal_evidence, proven_mark, readings
from mba_spark.reading.raw import Raw, dropping
from mba_spark.reading.times import TimeReader

EXCLUDED = "excluded by condition"

# Each row's slice of its table's pickle, and how many of the table's rows come before it and after it.
_CARRIED = _SLICE, _BEFORE, _AFTER = "_mba_slice", "_mba_before", "_mba_after"
_REORDERED = "cleaning.keep_where must judge each line by itself, with no window or large subquery."


def mentioned(raw: Raw, where: str) -> list[str]:
    return [
        name for name in raw.kinds if re.search(rf"(?i)(?<!\w){re.escape(quoted(name)[1:-1])}(?!\w)", where)
    ]


def judged(tables: Blocks[pa.Table], raw: Raw, plan: Plan, where: str) -> Blocks[pa.Table]:
    """The tables, with the lines that fail the condition marked as dropped."""
    views = {name: _view(raw, plan, name) for name in mentioned(raw, where)}

    def sent(table: pa.Table) -> pa.Table:
        rows, places = one_batch(table), np.arange(len(table), dtype=np.int32)
        columns = [_in_slices(table), places, places[::-1].copy(), *(view(rows) for view in views.values())]
        return pa.table(columns, [f"c{at}" for at in range(len(columns))])

    schema = from_arrow_schema(sent(raw.schema.empty_table()).schema, prefer_timestamp_ntz=True)
    frame = tables.map(sent).to_frame(schema).toDF(*_CARRIED, *views)
    verdicts = frame.select(*_CARRIED, _is_kept(frame, where, list(raw.kinds)).alias("kept"))
    return Blocks.of(verdicts).pipe(_with_verdicts)


def _in_slices(table: pa.Table) -> pa.Array:
    """The table's pickle, cut into a slice for each of its rows."""
    content = pickle.dumps(table)
    offsets = np.linspace(0, len(content), len(table) + 1).round().astype(np.int32)
    return pa.Array.from_buffers(
        pa.binary(), len(table), [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    )


def _view(raw: Raw, plan: Plan, name: str) -> Callable[[pa.RecordBatch], pa.Array]:
    """A column as the condition sees it. As text, Spark would take "0.5" > 0 for false.

    A value that cannot be read is null here, and is refused later if its line is kept.
    """
    kind, time = raw.kinds[name], plan.time if plan.time and plan.time.column == name else None
    is_cells = raw.holds_cells(name)
    if kind == "instant" or (time and (is_cells or kind == "timestamp")):
        clock = time or TimeReader(name, None, None, True, plan.options)
        to = pa.timestamp("us") if clock.has_clock or not is_cells else pa.date32()
        return lambda rows: clock.read(rows, "", pa.repeat(True, len(rows)))[0].cast(to)
    if kind == "timestamp":
        return lambda rows: rows[name].cast(pa.timestamp("us"), safe=False)
    if not is_cells:
        return lambda rows: rows[name]
    # Whole numbers may be codes, and stay text.
    values = raw.sample([name])[name]
    are_numbers = all(readings(value) or value.lower() in MISSING for value in values)
    mark = are_numbers and proven_mark(decimal_evidence(values))
    if marks := plan.marks.get(name) or (mark and Marks(mark)):
        return lambda rows: as_numbers(
            rows[name], marks, where=name, cure="", excused=pa.repeat(True, len(rows))
        )
    return lambda rows: trimmed(rows[name])


def _is_kept(frame: DataFrame, where: str, columns: list[str]) -> Column:
    try:
        if frame.select(kept := F.expr(where)).schema[0].dataType == BooleanType():
            return kept
        cause = "It is not true or false."
    except PySparkException as error:
        cause = str(error).strip().splitlines()[0].split(" Did you mean")[0]
    raise ConfigError(
        f"cleaning.keep_where cannot be used: {_without_values(cause, where)}\n"
        f"Write a Spark SQL condition over these columns, with odd names in backticks: {comma_separated(columns)}."
    )


def _without_values(message: str, where: str) -> str:
    """A condition may name a customer, and Spark quotes the place where it stumbled."""
    for value in re.findall(r"""'([^']+)'|"([^"]+)"|(\w*\d{3}\w*)""", where):
        message = re.sub(rf"(?<!\w){re.escape(''.join(value))}(?!\w)", "***", message)
    return message


def _with_verdicts(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark cuts the rows into batches of its own, so each table waits for its last row."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        start = 0
        for last in np.flatnonzero(batch[_AFTER].to_numpy() == 0).tolist():
            yield _judged_table(pa.Table.from_batches([*waiting, batch[start : last + 1]]))
            waiting, start = [], last + 1
        waiting.append(batch[start:])
    if any(map(len, waiting)):
        raise ConfigError(_REORDERED)


def _judged_table(rows: pa.Table) -> pa.Table:
    """The table that these rows carry, with a reason to drop each line that the condition does not keep."""
    slices, places, _, kept = map(combine_chunks, rows.columns)
    if not np.array_equal(places, np.arange(len(rows))):
        raise ConfigError(_REORDERED)
    content = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], slices.cast(pa.binary())), b"")
    table = pickle.loads(content[0].as_buffer())
    return dropping(table, pc.if_else(as_mask(kept), NO_TEXT, EXCLUDED))
