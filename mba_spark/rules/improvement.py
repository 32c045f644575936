"""How much more confident a rule is than the best of its sub-rules."""

from collections.abc import Iterator
from itertools import combinations

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, StructField, StructType

from mba_spark.blocks import Blocks
from mba_spark.columns import with_columns


def with_improvement(rules: DataFrame, confident: Column, partitions: int) -> DataFrame:
    """The confident rules, with `improvement` and `is_redundant`. As in R arules, only they are sub-rules.

    `rules` must hold the unconfident ones too, because those link a rule to its shorter sub-rules.
    """
    rules = rules.withColumn("own", F.when(confident, F.expr("freq / antecedent_freq")).otherwise(0.0))
    by_consequent = rules.repartition(partitions, "consequent_codes")
    shortest_first = by_consequent.sortWithinPartitions("consequent_codes", F.size("antecedent_codes"))
    schema = StructType([*rules.schema, StructField("improvement", DoubleType())])
    improved = Blocks.of(shortest_first).pipe(_improvements).to_frame(schema)
    return improved.where("own > 0").withColumn("is_redundant", F.col("improvement") <= 0)


def _improvements(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """The best confidence at or below an antecedent needs only those one item shorter."""
    shorter: dict[tuple[int, ...], float] = {}
    current: dict[tuple[int, ...], float] = {}
    level: tuple[list[int], int] = [], 0
    for batch in batches:
        improvements = []
        columns = (batch[name].to_pylist() for name in ("consequent_codes", "antecedent_codes", "own"))
        for consequent, antecedent, confidence in zip(*columns, strict=True):
            if (consequent, len(antecedent)) != level:
                shorter, current = current if consequent == level[0] else {}, {}
                level = consequent, len(antecedent)
            best = max(shorter.get(subset, 0.0) for subset in combinations(antecedent, len(antecedent) - 1))
            current[tuple(antecedent)] = max(best, confidence)
            improvements.append(confidence - best)
        yield with_columns(pa.table(batch), improvement=pa.array(improvements, pa.float64()))
