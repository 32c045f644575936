"""The few findings and rules that the summary shows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pyspark.sql import functions as F

from mba_spark.job.publishing import RunFolder
from mba_spark.sentences import Row, varied

_SHOWN, _CONSIDERED = 5, 200


class Headlines(NamedTuple):
    findings: list[Row]
    rules: list[Row]
    names: Mapping[str, str]


def headlines(folder: RunFolder, manifest: dict[str, Any], names: Mapping[str, str]) -> Headlines:
    def top(table: str, *order: Any) -> list[Row]:
        if not manifest["tables"].get(table):
            return []
        return varied(
            [row.asDict() for row in folder.read_table(table).orderBy(*order).take(_CONSIDERED)], _SHOWN
        )

    by_leverage = top("rules", F.desc("leverage"), F.desc("confidence"), "antecedent", "consequent")
    return Headlines(top("findings", "rank"), by_leverage, names)
