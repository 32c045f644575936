"""Recommending for a DataFrame of carts."""

from typing import TYPE_CHECKING

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mba_spark.engine import schemas
from mba_spark.engine.blocks import in_few_partitions
from mba_spark.errors import InputError
from mba_spark.reading.binary import spell_column
from mba_spark.reading.column_names import require_column
from mba_spark.recommendations.scoring import Recommender
from mba_spark.settings import defaults
from mba_spark.settings.checks import check_count

if TYPE_CHECKING:
    from mba_spark.stored import Run

_ANSWER = schemas.of(
    recommendations=T.ArrayType(schemas.of("item", "name", "score", reason=T.StringType())),
    unknown=T.ArrayType(T.StringType()),
)
_Labels = list[str | None] | None


def recommend_carts(
    carts: DataFrame,
    run: "Run | Recommender",
    top_k: int = defaults.RECOMMENDED,
    *,
    items_col: str = "items",
    exclude_col: str | None = None,
    history_col: str | None = None,
) -> DataFrame:
    """The carts with `recommendations`, an array of `item, name, score, reason`, and `unknown` items.

    Args:
        carts: A Spark DataFrame with a row for each cart. A null array counts as empty.
        run: A run from `load` or `run`.
        top_k: How many items for each cart.
        items_col: The array column that holds the cart.
        exclude_col: An array column of items not to recommend.
        history_col: An array column of the shopper's earlier purchases.

    Example:
        >>> recommend_carts(carts, load("out"), top_k=3).show()
    """
    check_count("top_k", top_k)
    if taken := [name for name in carts.columns if name.lower() in _ANSWER.names]:
        raise InputError(f'The carts already have a column "{taken[0]}". Rename or drop it.')
    recommender = run if isinstance(run, Recommender) else run.recommender

    def answer(cart: _Labels, exclude: _Labels, history: _Labels) -> tuple[list[object], list[str]]:
        ranked = recommender.recommend(cart or (), top_k, exclude=exclude or (), history=history or ())
        return list(map(tuple, ranked)), ranked.unknown

    given = {"items_col=": items_col, "exclude_col=": exclude_col, "history_col=": history_col}
    # A plain function, so that the caller's other columns stay in the JVM, whatever their types.
    answers = F.udf(answer, _ANSWER, useArrow=False)(*(_labels(carts, *named) for named in given.items()))
    return in_few_partitions(carts).select("*", *(answers[name].alias(name) for name in _ANSWER.names))


def _labels(carts: DataFrame, option: str, name: str | None) -> Column:
    if name is None:
        return F.lit(None).cast("array<string>")
    name = require_column(carts.columns, name, place="The DataFrame of carts", option=option)
    if not isinstance(kind := carts.schema[name].dataType, T.ArrayType):
        raise InputError(
            f'The column "{name}" holds {kind.simpleString()}, but {option[:-1]} must name an array of items.\n'
            "Make carts from lines with to_baskets."
        )
    return spell_column(carts.schema[name]).cast("array<string>")
