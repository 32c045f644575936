"""Fisher's exact test, and corrections for testing many rules."""

import numpy as np
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from mba_spark.columns import numbers, with_columns
from mba_spark.kernels.tails import fisher_tails

ALPHA = 0.05
# A window key that all rows share. Given a constant, Spark logs a warning each time that it plans.
ALL_ROWS = "freq >= 0"


def rank_by(*order: str, within: str = ALL_ROWS) -> str:
    """The column `rank`, for `selectExpr`."""
    return f"row_number() over (partition by {within} order by {', '.join(order)}) as rank"


def with_fisher(rules: pa.Table, n_baskets: int) -> pa.Table:
    """Add `fisher_p`: the chance of so many baskets with both sides, were the sides independent."""
    both, x, y = (numbers(rules[name], np.int64) for name in ("freq", "antecedent_freq", "consequent_freq"))
    return with_columns(rules, fisher_p=fisher_tails(both, x, y, np.full(len(rules), n_baskets, np.int64)))


def with_benjamini_hochberg(
    tests: DataFrame,
    n_tests: Column,
    *,
    p: str = "p_value",
    q: str = "q_value",
    family: str = ALL_ROWS,
) -> DataFrame:
    """Add the q-value of each test among `n_tests`. Tests that are absent count as having p = 1."""
    # One pass from the largest p down gives both the rank and the running minimum.
    falling = Window.partitionBy(F.expr(family)).orderBy(F.desc(p))
    present = F.count("*").over(falling.rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing))
    scaled = tests.withColumn(q, F.col(p) * n_tests / (present - F.rank().over(falling) + 1))
    return scaled.withColumn(q, F.least(F.min(q).over(falling), F.lit(1.0)))
