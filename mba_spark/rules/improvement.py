"""How much more confident a rule is than the best of its sub-rules."""

from collections.abc import Iterator
from itertools import combinations

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DoubleType, StructField, StructType

from mba_spark.blocks import Blocks
from mba_spark.columns import with_columns


def with_improvement(rules: DataFrame, partitions: int) -> DataFrame:
    """Add `improvement` and `is_redundant`. `rules` must hold their sub-rules, however unconfident."""
    by_consequent = rules.repartition(partitions, "consequent_codes")
    shortest_first = by_consequent.sortWithinPartitions("consequent_codes", F.size("antecedent_codes"))
    schema = StructType([*rules.schema, StructField("improvement", DoubleType())])
    improved = Blocks.of(shortest_first).pipe(_improvements).to_frame(schema)
    return improved.withColumn("is_redundant", F.col("improvement") <= 0)


def _improvements(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    """The best confidence at or below an antecedent needs only those one item shorter."""
    shorter: dict[tuple[int, ...], float] = {}
    current: dict[tuple[int, ...], float] = {}
    level: tuple[list[int], int] = [], 0
    for batch in batches:
        improvements = []
        columns = (
            batch[name].to_pylist()
            for name in ("consequent_codes", "antecedent_codes", "freq", "antecedent_freq")
        )
        for consequent, antecedent, freq, antecedent_freq in zip(*columns, strict=True):
            if (consequent, len(antecedent)) != level:
                shorter, current = current if consequent == level[0] else {}, {}
                level = consequent, len(antecedent)
            best = max(shorter.get(subset, 0.0) for subset in combinations(antecedent, len(antecedent) - 1))
            confidence = freq / antecedent_freq
            current[tuple(antecedent)] = max(best, confidence)
            improvements.append(confidence - best)
        yield with_columns(pa.table(batch), improvement=pa.array(improvements, pa.float64()))
