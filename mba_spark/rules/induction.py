"""Rules as counts: each itemset is split in two, and each side finds its count by a join."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mba_spark.engine import schemas
from mba_spark.engine.arrays import with_columns
from mba_spark.engine.blocks import Blocks, Rows, frame_of
from mba_spark.kernels.rows import Array
from mba_spark.mining.itemsets import Itemsets, coded_frame, labelled
from mba_spark.mining.splits import COUNTS, SIDES, join_partitions, splits
from mba_spark.settings.checks import exact_threshold

_MOST_BROADCAST_ITEMS = 1_000_000


class ItemsetCounts(NamedTuple):
    """`frame` has sorted `items` and `freq`, once for each itemset and for each of its subsets.

    `by_size` is the number of itemsets of each size. `singles` has `item, consequent_freq`, where those are few.
    """

    frame: DataFrame
    n_baskets: int
    by_size: Array
    singles: DataFrame | None = None

    @classmethod
    def of(cls, mined: Itemsets) -> Self:
        """Our miner's itemsets, with codes as the items."""
        frame, singles = coded_frame(mined.blocks()), None
        if mined.subsets:
            frame = frame.union(coded_frame(mined.subsets.values).distinct())
        codes = np.flatnonzero(mined.item_freq >= mined.min_count).astype(np.int32)
        if len(codes) <= _MOST_BROADCAST_ITEMS:
            table = pa.table({"item": codes, "consequent_freq": mined.item_freq[codes]})
            singles = frame_of(frame.sparkSession, table)
        return cls(frame, mined.n_baskets, mined.tree.by_size(), singles)

    @property
    def partitions(self) -> int:
        return join_partitions(self.frame, self.by_size)


def induce(itemsets: ItemsetCounts, min_confidence: float, *, max_consequent: int = 1) -> DataFrame:
    """`COUNTS` of the rules that reach `min_confidence`."""
    longest, partitions = int(np.flatnonzero(itemsets.by_size).max(initial=0)), itemsets.partitions
    # Both sides of the join start from this shuffle, so the itemsets are read once.
    placed = itemsets.frame.repartition(partitions, "items")
    candidates = splits(placed, min(max_consequent, longest - 1))
    rules = _join_count(candidates, "antecedent", placed, partitions)
    rules = rules.where(is_confident(min_confidence, itemsets.n_baskets))
    if max_consequent > 1 or itemsets.singles is None:
        return _join_count(rules, "consequent", placed, partitions).select(*COUNTS)
    is_consequent = F.col("consequent")[0] == F.col("item")
    return rules.join(F.broadcast(itemsets.singles), is_consequent, "inner").select(*COUNTS)


def is_confident(min_confidence: float, n_baskets: int) -> Column:
    """Compared in whole numbers, so that a rule exactly on the threshold is kept."""
    wanted = exact_threshold(min_confidence)
    # No confidence lies between these two, and the terms of the nearest are small enough to multiply.
    nearest = wanted.limit_denominator(max(n_baskets, 1))
    kind = "long" if n_baskets * nearest.denominator < 2**63 else "decimal(19, 0)"
    reached = F.col("freq").cast(kind) * nearest.denominator
    needed = F.col("antecedent_freq").cast(kind) * nearest.numerator
    return reached >= needed if nearest >= wanted else reached > needed


def with_labels(rules: DataFrame, labels: pa.Array) -> Rows:
    """The rules, with labels in place of the codes of both sides."""

    def label(batch: pa.RecordBatch) -> pa.Table:
        return with_columns(pa.table(batch), **{side: labelled(batch[side], labels) for side in SIDES})

    others = {field.name: field.dataType for field in rules.schema if field.name not in SIDES}
    return Rows(Blocks.of(rules).map(label), schemas.of(*SIDES, **others))


def _join_count(rules: DataFrame, side: str, itemsets: DataFrame, partitions: int) -> DataFrame:
    """The rules with the count of the itemset that is their `side`, such as `antecedent_freq`."""
    # Spark cannot tell the size of what Python makes, and without the hint would broadcast the itemsets.
    counts = itemsets.selectExpr(f"items as {side}", f"freq as {side}_freq").hint("shuffle_hash")
    return rules.repartition(partitions, side).join(counts, side, "inner")
