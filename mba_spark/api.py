"""The Python functions: DataFrames in, DataFrames out, in the caller's SparkSession.

Where a result is cached, `unpersist()` on it releases everything that the call left behind.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from mba_spark import similarity
from mba_spark.arguments import check_confidence, check_count, check_threshold, listed
from mba_spark.baskets.cleaning import Cleaning, normal_label
from mba_spark.baskets.frames import ROLE_COLUMNS, pack_frame, to_frame
from mba_spark.baskets.packed import group_lines, partitions_for
from mba_spark.errors import ConfigError, received_from_executors
from mba_spark.findings import adjusted, shortlist
from mba_spark.mining.eclat import Scope, deep_enough, frequent_itemsets, top_itemsets
from mba_spark.mining.itemsets import Itemsets
from mba_spark.mining.limits import DEFAULT_LIMIT
from mba_spark.reading import ReadOptions, read_frame
from mba_spark.reading.columns import require_column
from mba_spark.rules.table import association_rules

STRATA_COLUMNS = ("store", "time", "day")


def to_baskets(
    lines: DataFrame,
    basket_col: str | Sequence[str] = (),
    item_col: str | None = None,
    *,
    keep: str | Sequence[str] = (),
    exclude_items: str | Sequence[str] = (),
    exclude_pattern: str | None = None,
    remove_returned: bool = False,
    days: tuple[date, date] | None = None,
    partitions: int | None = None,
    **options: Any,
) -> DataFrame:
    """One row a basket: its key, `items`, the columns that its roles give, and those in `keep`.

    `options` are the keys of the settings' `input` section, such as `quantity_col` or `layout`.
    """
    check_count("partitions", partitions)
    kept = [
        require_column(lines.columns, name, place="The DataFrame", option="keep=") for name in listed(keep)
    ]
    source = read_frame(
        lines, ReadOptions(basket_col=tuple(listed(basket_col)), item_col=item_col, **options), keep=kept
    )
    cleaning = Cleaning(
        exclude_items=frozenset(map(normal_label, listed(exclude_items))),
        exclude_pattern=exclude_pattern,
        remove_returned=remove_returned,
        days=days,
    )
    roles = {"amount" if role == "unit_price" else role for role in source.reading.roles}
    roles -= {"time"} if source.reading.time_problem else set()
    if days and "time" not in roles:
        raise ConfigError(source.reading.time_problem or "days needs dates. Name them with time_col.")
    given = {"items": T.ArrayType(T.StringType())} | {
        name: kind
        for role, columns in ROLE_COLUMNS.items()
        if role in roles
        for name, kind in columns.items()
    }
    columns: dict[str, tuple[str, T.DataType]] = {}
    for at, name in enumerate(source.reading.roles.get("basket", ())):
        if name in lines.columns and name.lower() not in given:
            is_whole = isinstance(lines.schema[name].dataType, T.IntegralType)
            columns[f"basket_{at}"] = name, T.LongType() if is_whole else T.StringType()
    columns |= {name: (name, kind) for name, kind in given.items()}
    taken = {name.lower() for name, _ in columns.values()}
    columns |= {
        f"kept_{at}": (name, T.StringType()) for at, name in enumerate(kept) if name.lower() not in taken
    }
    partitions = partitions or partitions_for(source.lines, lines.count())
    return to_frame(group_lines(source, cleaning, partitions=partitions), columns)


def eclat(
    baskets: DataFrame,
    min_support: float | None = None,
    *,
    min_count: int | None = None,
    max_len: int | None = None,
    top_k: int | None = None,
    containing: str | Sequence[str] = (),
    partitions: int | None = None,
    limit: int = DEFAULT_LIMIT,
) -> Itemsets:
    """The frequent itemsets of the `items` column. With no threshold, one is chosen; `.why` says how.

    `top_k` gives the most frequent itemsets instead. With `containing`, only itemsets that hold one of
    those items are mined. `partitions` is the number of mining tasks.
    """
    check_threshold(min_support, min_count, top_k)
    scope = Scope(max_len=max_len, containing=listed(containing), limit=limit, groups=partitions)
    with pack_frame(baskets) as packed:
        if top_k:
            return top_itemsets(packed, scope, top_k)
        return frequent_itemsets(packed, scope, min_support=min_support, min_count=min_count)


def top_rules(
    baskets: DataFrame, top_k: int, min_confidence: float = 0.1, *, max_len: int | None = None, **options: Any
) -> DataFrame:
    """The `top_k` most frequent rules, cached. `options` are those of `association_rules`."""
    check_confidence(min_confidence)
    scope = Scope(
        max_len=max_len, containing=listed(options.get("consequent") or options.get("antecedent", ()))
    )

    def rules(itemsets: Itemsets) -> DataFrame:
        return association_rules(itemsets, min_confidence, top_k=top_k, **options)

    with pack_frame(baskets) as packed:
        return computed(rules(packed.hold(deep_enough(packed, scope, top_k, rules))))


def similar_items(baskets: DataFrame, top_k: int | None = 20, *, min_count: int | None = None) -> DataFrame:
    """Each item's nearest neighbours by Jaccard index, cached. With `top_k=None`: every pair, once."""
    check_count("top_k", top_k)
    with pack_frame(baskets) as packed:
        floor = similarity.default_floor(packed.census.n_baskets) if min_count is None else min_count
        pairs = similarity.pair_table(packed, similarity.count_pairs(packed, min_count=floor))
        return computed(similarity.top_neighbours(pairs, top_k=top_k) if top_k else pairs)


def adjust_lift(rules: DataFrame, baskets: DataFrame, *, strata: str | Sequence[str] = ()) -> DataFrame:
    """The rules with `expected_freq, adjusted_lift, p_value`, cached. `strata` may add "store" and "week"."""
    with pack_frame(baskets, use=STRATA_COLUMNS if strata else ()) as packed:
        return computed(adjusted.adjust_lift(rules, packed, strata=listed(strata)))


def find_associations(
    baskets: DataFrame,
    min_support: float | None = None,
    *,
    min_count: int | None = None,
    strata: str | Sequence[str] = (),
    min_customers: int = shortlist.MIN_CUSTOMERS,
) -> DataFrame:
    """The `findings` table, cached."""
    with pack_frame(baskets, use=("customer", *(STRATA_COLUMNS if strata else ()))) as packed:
        scope = Scope(max_len=shortlist.LONGEST_FINDING)
        itemsets = packed.hold(frequent_itemsets(packed, scope, min_support=min_support, min_count=min_count))
        return computed(
            shortlist.findings(packed, itemsets, strata=listed(strata), min_customers=min_customers)
        )


def computed(result: DataFrame) -> DataFrame:
    """Cache a result while the steps behind it are still cached, so that those can be released."""
    result = result.persist()
    try:
        with received_from_executors():
            result.count()
    except BaseException:
        result.unpersist()
        raise
    return result
