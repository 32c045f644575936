"""Lines into baskets."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import date
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from mba_spark.analysis.callers import Frame, as_spark_frame, find_session
from mba_spark.analysis.shop import Shop
from mba_spark.api.calling import ARGUMENTS, Names
from mba_spark.baskets.frames import ROLE_COLUMNS, carrying_names, to_frame
from mba_spark.engine.tuning import tuned
from mba_spark.errors import received_from_executors
from mba_spark.reading.column_names import require_column
from mba_spark.settings.checks import as_list, check_count
from mba_spark.settings.loading import load_settings
from mba_spark.settings.spelling import respelled, respelling


def to_baskets(
    lines: Frame,
    basket_col: Names = (),
    item_col: str | None = None,
    *,
    keep: Names = (),
    exclude_items: Names = (),
    exclude_pattern: str | None = None,
    remove_returned: bool = False,
    walk_in_ids: Names = (),
    days: tuple[date, date] | None = None,
    products: "Frame | None" = None,
    level: str | None = None,
    partitions: int | None = None,
    **options: Any,
) -> DataFrame:
    """One row a basket: its key, `items`, the columns that its roles give, and those in `keep`.

    The lines are read once to check them, and again whenever the result is used. Cache it to use it often.

    Args:
        lines: Till lines, as a Spark or pandas DataFrame.
        basket_col: The column or columns that tell receipts apart. By default, found by its header.
        item_col: The item's column, likewise.
        keep: Further columns to hand on, for segments.
        exclude_items: Labels or names to leave out.
        exclude_pattern: A regular expression for the same.
        remove_returned: Whether a purchase that comes back in full also leaves its basket.
        walk_in_ids: The customer ids that stand for nobody. By default they are recognised; "none" is no id.
        days: The first and the last trading day to keep.
        products: A product table, for names and for `level`.
        level: The column of the product table to roll items up to.
        partitions: The number of tasks. By default, the lines are counted to choose it.
        options: Any other key of the settings' `[input]`, such as `quantity_col` or `layout`.

    Example:
        >>> to_baskets(lines, ["store", "receipt"], "sku", exclude_items="Carrier bag").cache()
    """
    check_count("partitions", partitions)
    spark = find_session(lines)
    frame, known = as_spark_frame(spark, lines), None if products is None else as_spark_frame(spark, products)
    kept = [
        require_column(frame.columns, name, place="The DataFrame", option="keep=") for name in as_list(keep)
    ]
    settings = {
        "input": {"basket_col": as_list(basket_col), "item_col": item_col, **options},
        "cleaning": {
            "exclude_items": as_list(exclude_items),
            "exclude_pattern": exclude_pattern,
            "remove_returned": remove_returned,
            "walk_in_ids": list(map(str, as_list(walk_in_ids))),
        },
        # Categories on the lines cost a pass, and only a level needs them.
        "products": {"level": level, "category_col": None if level or products is not None else "none"},
        "segments": {"by": kept},
    }
    with respelling(ARGUMENTS), received_from_executors(), tuned(spark):
        with closing(Shop(spark, frame, load_settings(settings), known)) as shop:
            shop.days, shop.partitions = days, partitions
            baskets, products_known = shop.baskets, shop.products
            for note in shop.audit["notes"] if len(baskets.census.labels) else ():
                warnings.warn(respelled(note, ARGUMENTS), stacklevel=2)
        result = to_frame(baskets.blocks, _columns(frame, shop.reading.roles, kept))
        not_goods = products_known.not_goods(baskets.census.labels.to_pylist())
        return carrying_names(
            result, {label: name for label in not_goods if (name := products_known.names.get(label))}
        )


def _columns(
    lines: DataFrame, roles: Mapping[str, Sequence[str]], kept: list[str]
) -> dict[str, tuple[str, T.DataType]]:
    """The name and type that each column of a block gets. A key or kept column gives way to a role's name."""
    known = {"amount" if role == "unit_price" else role for role in roles}
    given = {"items": T.ArrayType(T.StringType())} | {
        name: kind
        for role, columns in ROLE_COLUMNS.items()
        if role in known
        for name, kind in columns.items()
    }
    columns: dict[str, tuple[str, T.DataType]] = {}
    for at, name in enumerate(roles.get("basket", [])):
        if name in lines.columns and name.lower() not in given:
            is_whole = isinstance(lines.schema[name].dataType, T.IntegralType)
            columns[f"basket_{at}"] = name, T.LongType() if is_whole else T.StringType()
    columns |= {name: (name, kind) for name, kind in given.items()}
    taken = {name.lower() for name, _ in columns.values()}
    columns |= {
        f"kept_{at}": (name, T.StringType()) for at, name in enumerate(kept) if name.lower() not in taken
    }
    return columns
