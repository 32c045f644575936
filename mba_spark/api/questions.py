"""The retailer's questions, asked of baskets from `to_baskets`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date

from pyspark.sql import DataFrame

from mba_spark import defaults
from mba_spark.api.baskets import products_of
from mba_spark.api.mining import STRATA_COLUMNS
from mba_spark.arguments import check_confidence, check_count, check_threshold, listed
from mba_spark.baskets.frames import pack_frame
from mba_spark.blocks import computed, frame_of
from mba_spark.errors import ConfigError, InputError
from mba_spark.questions import bundles as bundling
from mba_spark.questions import changes as changing
from mba_spark.questions import clusters as clustering
from mba_spark.questions import next_visit as visiting
from mba_spark.questions import overview, segments
from mba_spark.questions import substitutes as substituting
from mba_spark.questions.segmenting import segmenter
from mba_spark.reading import find_column

_OPTION_FOR = {"amounts": "amount_col or unit_price_col", "time": "time_col", "customer": "customer_col"}


def segment_rules(
    baskets: DataFrame,
    by: str | Sequence[str],
    min_support: float,
    min_confidence: float = defaults.MIN_CONFIDENCE,
    *,
    max_len: int | None = None,
) -> DataFrame:
    """The rules within each segment, cached. `by` names columns, or hour, daypart, weekday, month or season."""
    check_threshold(min_support, None)
    check_confidence(min_confidence)
    check_count("max_len", max_len)
    with _segmented(baskets, listed(by)) as split:
        rules = segments.segment_rules(
            split,
            min_support=min_support,
            min_confidence=min_confidence,
            max_len=max_len,
            not_goods=products_of(None).not_goods(split.baskets.census.labels.to_pylist()),
        )
        return computed(rules)


def segment_items(baskets: DataFrame, by: str | Sequence[str], top_k: int = 20) -> DataFrame:
    """Each segment's best sellers."""
    with _segmented(baskets, listed(by)) as split:
        return frame_of(baskets.sparkSession, segments.segment_items(split, top_k=top_k))


def trade_hours(baskets: DataFrame) -> DataFrame:
    """Baskets by weekday and hour."""
    with pack_frame(_having(baskets, "time"), use=("time", "day")) as packed:
        return frame_of(baskets.sparkSession, overview.trade_hours(packed))


def bundles(baskets: DataFrame, findings: DataFrame, *, products: DataFrame | None = None) -> DataFrame:
    """What each of `find_associations(baskets)` is worth, cached. `products` may give margins."""
    with pack_frame(_having(baskets, "amounts"), use=("amounts", "discounted")) as packed:
        known = products_of(products)
        not_goods = known.not_goods(packed.census.labels.to_pylist())
        return computed(bundling.bundles(packed, findings, margins=known.margins, not_goods=not_goods))


def substitutes(
    baskets: DataFrame,
    *,
    commonest: int = defaults.SUBSTITUTE_ITEMS,
    max_lift: float = defaults.SUBSTITUTE_MAX_LIFT,
    strata: str | Sequence[str] = (),
    products: DataFrame | None = None,
) -> DataFrame:
    """Pairs of the commonest items that avoid each other, cached."""
    check_count("commonest", commonest)
    known = products_of(products)
    with pack_frame(baskets, use=STRATA_COLUMNS if strata else ()) as packed:
        return computed(
            substituting.substitutes(
                packed,
                commonest=commonest,
                max_lift=max_lift,
                strata=listed(strata),
                categories=known.categories,
                not_goods=known.not_goods(packed.census.labels.to_pylist()),
            )
        )


def next_visit(baskets: DataFrame, min_count: int, *, within_days: int | None = None) -> DataFrame:
    """What follows an item in the customer's next basket, or within some days, cached."""
    check_count("within_days", within_days)
    with pack_frame(_having(baskets, "customer", "time"), use=("customer", "time", "day")) as packed:
        return computed(visiting.next_visit(packed, min_count=min_count, within_days=within_days))


def changes(
    baskets: DataFrame,
    findings: DataFrame,
    *,
    earlier: tuple[date, date] | None = None,
    later: tuple[date, date] | None = None,
) -> DataFrame:
    """Which of `find_associations(baskets)` differ between two windows, by default the data's halves. Cached."""
    if (earlier is None) != (later is None) or (earlier and later and earlier[0] >= later[0]):
        raise ConfigError(
            "Give both windows as (first day, last day), with earlier starting first, or neither."
        )
    with pack_frame(_having(baskets, "time"), use=("time", "day")) as packed:
        days = packed.ledger.of("day")
        windows = (
            changing.Windows.apart(earlier, later) if earlier and later else changing.Windows.halves(days)
        )
        return computed(changing.changes(packed, findings, windows))


def clusters(
    baskets: DataFrame,
    *,
    commonest: int = defaults.CLUSTER_ITEMS,
    method: str = defaults.CLUSTER_METHOD,
    n_clusters: int = defaults.N_CLUSTERS,
) -> tuple[DataFrame, DataFrame]:
    """Each common item's cluster, and the merge steps."""
    with pack_frame(baskets) as packed:
        found = clustering.clusters(packed, commonest=commonest, method=method, n_clusters=n_clusters)
    return frame_of(baskets.sparkSession, found.items), frame_of(baskets.sparkSession, found.merges)


@contextmanager
def _segmented(baskets: DataFrame, by: list[str]) -> Iterator[segments.Segments]:
    kept = [name for name in by if find_column(baskets.columns, name)]
    no_time = None if "time" in baskets.columns else "The baskets have no time: name it with time_col."
    segmenters = {
        name: segmenter(
            name, kept=kept, joined={}, no_time=no_time, columns=baskets.columns, personal=["customer"]
        )
        for name in by
    }
    with pack_frame(baskets, use=("time", "day", "customer"), keep=kept) as packed:
        yield segments.split(packed, segmenters)


def _having(baskets: DataFrame, *columns: str) -> DataFrame:
    for name in columns:
        if name not in baskets.columns:
            raise InputError(
                f"The baskets have no column {name}. Give to_baskets the argument {_OPTION_FOR[name]}."
            )
    return baskets
