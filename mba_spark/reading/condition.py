"""The user's Spark SQL condition on the lines to keep."""

from collections.abc import Sequence

from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType

from mba_spark.errors import ConfigError
from mba_spark.reading.columns import listed

EXCLUDED = "excluded by condition"


def exclusion(frame: DataFrame, where: str, columns: Sequence[str]) -> Column:
    """The reason for each row that fails the condition, and null for the others."""
    try:
        kept = F.expr(where)
        is_condition = frame.select(kept).schema[0].dataType == BooleanType()
        cause = "It is not true or false."
    except PySparkException as error:
        is_condition, cause = False, str(error).strip().splitlines()[0].split(" Did you mean")[0]
    if not is_condition:
        raise ConfigError(
            f"cleaning.keep_where cannot be used: {where}\n{cause}\n"
            f"Write a Spark SQL condition over these columns, with odd names in backticks: {listed(columns)}."
        )
    return F.when(~F.coalesce(kept, F.lit(False)), EXCLUDED)
