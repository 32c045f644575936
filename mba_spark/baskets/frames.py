"""Baskets as an ordinary DataFrame, which is how Python callers hold them."""

import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mba_spark.baskets.assembly import assemble
from mba_spark.baskets.cleaning import Cleaning, clean
from mba_spark.baskets.ledger import Ledger
from mba_spark.baskets.packed import Baskets, pack
from mba_spark.engine.application import is_local
from mba_spark.engine.arrays import batched, combine_chunks, list_indices, offsets_of, to_numpy, with_columns
from mba_spark.engine.blocks import Blocks, cores, in_few_partitions, is_shuffled
from mba_spark.engine.tuning import shuffle_partitions
from mba_spark.errors import InputError
from mba_spark.reading.binary import spell_frame
from mba_spark.reading.column_names import quoted, require_column
from mba_spark.reading.description import Reading
from mba_spark.settings import defaults

# The columns that mean something to later stages, by the role that gives them.
ROLE_COLUMNS: dict[str, dict[str, T.DataType]] = {
    "amount": {"amounts": T.ArrayType(T.DoubleType())},
    "discount": {"discounted": T.ArrayType(T.BooleanType())},
    "time": {"time": T.TimestampNTZType(), "day": T.DateType()},
    "customer": {"customer": T.StringType()},
    "store": {"store": T.StringType()},
}
_TYPES = {name: kind for columns in ROLE_COLUMNS.values() for name, kind in columns.items()}
_BASKETS_IN_BLOCK = 250_000
_NAMES = "mba_spark.names"


def to_frame(blocks: Blocks[pa.Table], columns: Mapping[str, tuple[str, T.DataType]]) -> DataFrame:
    """Rows from blocks. `columns` maps a block's column to the name and type that it gets.

    Like any DataFrame, it reads its input as that is when the rows are asked for.
    """

    def plain(block: pa.Table) -> Iterator[pa.Table]:
        return (block.slice(at, _BASKETS_IN_BLOCK) for at in range(0, len(block), _BASKETS_IN_BLOCK))

    schema = T.StructType([T.StructField(column, kind) for column, (_, kind) in columns.items()])
    return blocks.unchecked().flat_map(plain).to_frame(schema).toDF(*(name for name, _ in columns.values()))


def carrying_names(baskets: DataFrame, names: Mapping[str, str]) -> DataFrame:
    """Baskets hold codes. A few names can ride along in their schema, such as those that show what is not goods."""
    return baskets.withMetadata("items", {_NAMES: json.dumps(names)}) if names else baskets


def names_carried_by(baskets: DataFrame) -> dict[str, str]:
    return json.loads(baskets.schema["items"].metadata.get(_NAMES, "{}"))


def reading_of(frame: DataFrame, baskets: Baskets, kept: list[str]) -> Reading:
    """What `pack_frame` took a DataFrame to be. Times that are all at midnight are bare dates."""
    return Reading(
        description="a DataFrame of baskets",
        roles={
            "item": ["item"],
            **{role: [role] for role in ("customer", "store") if role in baskets.columns},
        },
        columns=frame.columns,
        kept=kept,
        has_clock=any(hour % 24 for hour in baskets.ledger.of("hour of week")),
    )


def pack_frame(
    frame: DataFrame,
    *,
    use: Sequence[str] = (),
    keep: Sequence[str] = (),
    max_basket_items: int = defaults.BASKET_ITEMS,
) -> Baskets:
    """Pack a DataFrame's `items`, those of `use` that it has, and `keep` as `kept_0`, `kept_1`...

    Labels are normalised as in the job. A null array is no basket.
    """
    if "items" not in frame.columns or not isinstance(frame.schema["items"].dataType, T.ArrayType):
        raise InputError(
            f"Baskets need an array column named items. These have: {', '.join(frame.columns)}.\n"
            "Make them from lines with to_baskets, or rename the column."
        )
    used = {name: F.col(name).cast(_TYPES[name]) for name in use if name in frame.columns}
    if "time" in used and "day" not in frame.columns:
        used["day"] = used["time"].cast("date")
    for at, name in enumerate(keep):
        column = require_column(frame.columns, name, place="The DataFrame", option="the segment column ")
        used[f"kept_{at}"] = F.trim(F.col(quoted(column)).cast("string"))
    used["items"] = F.col("items").cast("array<string>")
    frame = spell_frame(frame.where("items is not null"))
    rows = frame.select(*(column.alias(name) for name, column in used.items()))
    rows = _in_fixed_order(rows) if is_shuffled(rows) else rows
    numbered = in_few_partitions(rows.withColumn("basket_0", F.monotonically_increasing_id()))
    cleaning = Cleaning(max_basket_items=max_basket_items)
    return pack(Blocks.of(numbered).pipe(lambda batches: _assembled(batches, cleaning)), is_input=True)


def _in_fixed_order(rows: DataFrame) -> DataFrame:
    """Baskets placed and sorted by their content, so that a block that is made again holds the same ones."""
    spark = rows.sparkSession
    lists = [field.name for field in rows.schema if isinstance(field.dataType, T.ArrayType)]
    # `collect_list` gives a basket's items in any order.
    content = F.xxhash64(*(F.sort_array(name) if name in lists else name for name in rows.columns))
    partitions = cores(spark) if is_local(spark) else shuffle_partitions(spark)
    return (
        rows.withColumn("content", content)
        .repartition(partitions, "content")
        .sortWithinPartitions("content")
        .drop("content")
    )


def _assembled(batches: Iterator[pa.RecordBatch], cleaning: Cleaning) -> Iterator[pa.Table]:
    for rows in _in_blocks(batches):
        runs = clean(_as_lines(rows), cleaning, Ledger())
        if len(runs):
            yield assemble(runs, cleaning, Ledger())


def _in_blocks(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Cut at the same rows whatever the size of Spark's batches, since each block has a fingerprint."""

    def pieces() -> Iterator[pa.RecordBatch]:
        room = _BASKETS_IN_BLOCK
        for batch in batches:
            while len(batch) >= room:
                yield batch[:room]
                batch, room = batch[room:], _BASKETS_IN_BLOCK
            yield batch
            room -= len(batch)

    return batched(pieces(), _BASKETS_IN_BLOCK)


def _as_lines(rows: pa.Table) -> pa.Table:
    """A line for each item, and one for each basket that is stated to be empty."""
    sizes = to_numpy(pc.list_value_length(rows["items"]), np.int64)
    n_items, empty = int(sizes.sum()), np.flatnonzero(sizes == 0)
    by_line = {"items": "item", "amounts": "amount", "discounted": "discount"}
    columns = {"empty": np.arange(n_items + len(empty)) >= n_items}
    for name in (name for name in by_line if name in rows.column_names):
        values = combine_chunks(rows[name]).flatten()
        if len(values) != n_items:
            raise InputError(f"The column {name} must have one value for each of a basket's items.")
        columns[by_line[name]] = pa.chunked_array([values, pa.nulls(len(empty), values.type)])
    if "time" in rows.column_names:
        rows = with_columns(rows, time=rows["time"].cast(pa.timestamp("s"), safe=False))
    about = rows.select([name for name in rows.column_names if name not in by_line])
    return with_columns(about.take(np.append(list_indices(offsets_of(sizes)), empty)), **columns)
