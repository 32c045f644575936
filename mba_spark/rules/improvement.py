"""How much more confident a rule is than the best of its sub-rules."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType

from mba_spark import schemas
from mba_spark.blocks import Blocks
from mba_spark.columns import with_columns
from mba_spark.mining.splits import CODES, COUNTS
from mba_spark.rules.induction import is_confident


def with_improvement(
    rules: Blocks[pa.Table], wanted: Column, min_confidence: float, partitions: int
) -> Blocks[pa.Table]:
    """The `wanted` confident rules, with `improvement` and `is_redundant`. As in R arules, only they are sub-rules.

    `rules` must hold the unconfident ones too, because those link a rule to its shorter sub-rules.
    """
    flagged = rules.map(lambda table: with_columns(table, confident=is_confident(table, min_confidence)))
    frame = flagged.to_frame(schemas.of(*COUNTS, *CODES, confident=BooleanType())).where(wanted)
    frame = frame.withColumn("own", F.expr("if(confident, freq / antecedent_freq, 0D)"))
    by_consequent = frame.repartition(partitions, "consequent_codes")
    shortest_first = by_consequent.sortWithinPartitions("consequent_codes", F.size("antecedent_codes"))
    return Blocks.of(shortest_first).pipe(_improvements)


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
        gains = np.array(improvements, np.float64)
        yield with_columns(pa.table(batch), improvement=gains, is_redundant=gains <= 0).filter(
            batch["confident"]
        )
