"""The tables, in the order in which a run starts them. A new table is its stage's module and one entry here.

An entry imports its stage only when it runs, so that reading a stored run needs no Spark.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from mba_spark.errors import ConfigError
from mba_spark.tables.entry import Result, Table
from mba_spark.tables.headings import columns
from mba_spark.text.sentences import raised_sentence

if TYPE_CHECKING:
    import pyarrow as pa

    from mba_spark.analysis.steps import Steps
    from mba_spark.engine.blocks import Rows

TABLES: dict[str, Table] = {}

_RAISED = "raised_thresholds"
_FINDING = (
    "rank antecedent consequent freq expected_freq excess_freq confidence adjusted_lift adjusted_lift_low "
    "adjusted_lift_high lift q_value customers categories"
)
_OF_BEST_SELLERS = "the first few of each of the best sellers"
_OF_EACH_LEVEL = "the first by rank at each level"

_Maker = Callable[["Steps"], "Rows | Result"]


def table_named(name: str) -> Table:
    """The entry that makes a table."""
    makers = {made: entry for first, entry in TABLES.items() for made in (first, *entry.companions)}
    if name not in makers:
        near = get_close_matches(str(name).lower(), makers, n=1)
        hint = f"Did you mean {near[0]}?" if near else f"The tables are: {', '.join(TABLES)}."
        raise ConfigError(f'There is no table "{name}". {hint}')
    return makers[name]


def _table(title: str, **description: Any) -> Callable[[_Maker], _Maker]:
    """Enter a function under its name. It gives the table's rows, or a `Result` where there is more."""

    def enter(make: _Maker) -> _Maker:
        def result(steps: "Steps") -> Result:
            made = make(steps)
            return made if isinstance(made, Result) else Result({make.__name__: made})

        TABLES[make.__name__] = Table(name=make.__name__, title=title, make=result, **description)
        return make

    return enter


def _sized(name: str, rows: "Rows", wanted: int, used: int, budget: int, counted: str = "pairs") -> Result:
    """A table that may have had to raise its threshold."""
    raised = {_RAISED: {name: raised_sentence(wanted, used, budget, counted)}} if used > wanted else {}
    return Result({name: rows}, manifest=raised)


def _noted(name: str, result: Result, note: str | None) -> Result:
    """With a sentence on what the table lacks, if there is one."""
    return replace(result, manifest={**result.manifest, "notes": {name: note}}) if note else result


def _of_driver(name: str, table: "pa.Table", note: str) -> Result:
    from mba_spark.engine.blocks import Rows

    return _noted(name, Result({name: Rows.of(table)}), note)


def _by_level(steps: "Steps", result: Result, **said: dict[str, Any]) -> Result:
    """With what a reader needs to know of the levels, and of the shop as a whole."""
    names, hierarchy = steps.levels.names, steps.products.hierarchy
    category = names[-1 - hierarchy.levels.index(hierarchy.category)] if hierarchy.category else None
    said["hierarchy"] = {"levels": names[:0:-1], "category": category, "leading": names[:2][-1]}
    revenue = sum(steps.baskets.ledger.of("revenue of size").values()) if steps.sales.money else None
    n_baskets = steps.baskets.census.n_baskets
    said["sales"] = {
        "revenue": revenue and round(revenue, 2),
        "basket_revenue": revenue and round(revenue / n_baskets, 2),
    }
    return replace(result, manifest={**result.manifest, **said})


@_table(
    "Items",
    columns=columns("item code category freq support"),
    reported_rows="the best sellers",
)
def items(steps: "Steps") -> "Rows":
    from mba_spark.questions import overview

    return overview.items(steps.baskets, steps.products)


@_table("Itemsets", order=["freq"])
def itemsets(steps: "Steps") -> "Rows":
    return steps.itemsets.table(steps.settings.mining.itemsets)


@_table(
    "Rules",
    after=["itemsets"],
    order=["leverage", "confidence"],
    columns=columns("antecedent consequent freq support confidence lift leverage conviction"),
    reported_rows="the highest by leverage",
)
def rules(steps: "Steps") -> "Rows":
    return steps.rules_of(steps.itemsets)


@_table(
    "Pairs",
    order=["jaccard"],
    columns=columns("item other freq jaccard affinity"),
    reported_rows="those among the clustered best sellers",
)
def pairs(steps: "Steps") -> Result:
    from mba_spark.rules.similarity import pair_table

    rows = pair_table(steps.baskets, steps.pairs.blocks)
    return _sized("pairs", rows, steps.pair_floor, steps.pairs.floor, steps.pair_limit(False))


@_table(
    "Similar items",
    after=["pairs"],
    order=["item", "rank"],
    columns=columns("item rank other freq jaccard affinity"),
    reported_rows=_OF_BEST_SELLERS,
)
def similar_items(steps: "Steps") -> Result:
    from mba_spark.rules.similarity import neighbours

    rows = neighbours(steps.baskets, steps.pairs.blocks, steps.settings.similarity.top_k)
    return _sized("similar_items", rows, steps.pair_floor, steps.pairs.floor, steps.pair_limit(False))


@_table(
    "Findings",
    after=["itemsets"],
    brief="rank antecedent consequent freq expected_freq adjusted_lift confidence customers",
    columns=columns(_FINDING),
)
def findings(steps: "Steps") -> "Rows":
    from mba_spark.engine.blocks import Rows

    return Rows.of(steps.findings)


@_table(
    "Findings by category",
    after=["findings"],
    needs=["categories"],
    order=["category", "rank"],
    brief="category rank antecedent consequent freq expected_freq adjusted_lift",
    columns=columns(f"category {_FINDING}"),
    reported_rows="the first of each category",
)
def category_findings(steps: "Steps") -> "Rows":
    from mba_spark.questions import overview

    return overview.category_findings(steps.findings)


@_table(
    "Bundles",
    after=["findings"],
    needs=["amounts"],
    brief="rank items driver excess_freq excess_revenue excess_margin promo_share",
    columns=columns(
        "rank items driver freq excess_freq basket_revenue excess_revenue excess_margin promo_share categories "
        "added_item",
        items="Bundle",
    ),
)
def bundles(steps: "Steps") -> "Rows":
    from mba_spark.questions.bundles import bundles

    return bundles(
        steps.goods,
        steps.findings,
        margins=steps.products.margins,
        cross_category_first=steps.settings.findings.cross_category_first,
        strata=steps.settings.findings.strata,
    )


@_table(
    "Changes",
    after=["findings"],
    needs=["days"],
    brief="rank change items earlier_freq freq earlier_adjusted_lift adjusted_lift",
    columns=columns(
        "rank change antecedent consequent earlier_freq freq earlier_adjusted_lift adjusted_lift q_value categories",
        freq="Baskets now",
        adjusted_lift="Adjusted lift now",
    ),
)
def changes(steps: "Steps") -> Result:
    from mba_spark.questions.changes import changes

    windows = steps.windows
    if (both := steps.over_both_windows) is None:
        reason = f"There is no basket from {windows.earlier[0]} to {windows.earlier[1]}."
        return Result(manifest={"not_made": {"changes": reason}})
    rows, note = changes(both.goods, both.findings, windows)
    result = _sized("changes", rows, steps.min_count, both.min_count, both.budget, "itemsets")
    spans = {name: [day.isoformat() for day in span] for name, span in windows._asdict().items()}
    return _noted("changes", replace(result, manifest={**result.manifest, "compared_days": spans}), note)


@_table(
    "Substitutes",
    brief="rank item other likeness freq expected_freq customers",
    columns=columns(
        "rank item other freq expected_freq adjusted_lift likeness customers q_value same_category"
    ),
)
def substitutes(steps: "Steps") -> Result:
    return _of_driver("substitutes", *steps.substitutes)


@_table(
    "Complements",
    after=["pairs", "similar_items"],
    brief="rank item_name other_name freq adjusted_lift confidence excess_revenue customers",
    order=["level", "rank"],
    columns=columns(
        "level rank item_name other_name item_category other_category freq expected_freq adjusted_lift confidence "
        "excess_revenue excess_margin q_value customers"
    ),
    reported_rows=_OF_EACH_LEVEL,
)
def complements(steps: "Steps") -> Result:
    from mba_spark.engine.blocks import Rows
    from mba_spark.questions.categories.complements import first_floor

    found, wanted = steps.complements, first_floor(steps.baskets.census.n_baskets)
    result = _sized("complements", Rows.of(found.table), wanted, found.floor, steps.budget)
    return _by_level(steps, _noted("complements", result, found.note))


@_table(
    "Occasions",
    after=["pairs", "complements"],
    brief="rank item_names freq revenue peak",
    order=["level", "rank"],
    columns=columns("level rank name item_names freq revenue peak"),
    reported_rows=_OF_EACH_LEVEL,
)
def occasions(steps: "Steps") -> Result:
    from mba_spark.questions.categories.occasions import occasions
    from mba_spark.questions.categories.peaks import Slots

    slots = Slots.of_shop(steps.baskets.ledger, has_clock=not steps.missing_reason("clock"))
    first = steps.settings.findings.cross_category_first
    found = occasions(steps.goods, steps.sales, steps.complements.pairs, slots, cross_category_first=first)
    return _by_level(steps, _of_driver("occasions", *found))


@_table(
    "Category review",
    after=["pairs", "complements", "substitutes"],
    brief="rank name revenue freq customer_share basket_revenue n_items n_tail_items "
    "tail_of substitute_names partner_names",
    order=["level", "rank"],
    columns=columns(
        "level rank name parent revenue margin freq customer_share basket_revenue rest_revenue "
        "expected_rest_revenue discount_share n_items n_tail_items partner_names"
    ),
    reported_rows=_OF_EACH_LEVEL,
)
def category_review(steps: "Steps") -> Result:
    from mba_spark.questions.categories.review import category_review, review_note

    compared = steps.goods.census.commonest(steps.settings.substitutes.commonest)
    table = category_review(
        steps.sales, steps.shoppers, steps.complements.pairs, steps.substitutes[0], compared
    )
    return _by_level(steps, _of_driver("category_review", table, review_note(steps.sales)))


@_table(
    "Movers",
    after=["complements"],
    needs=["weeks"],
    brief="rank name change revenue baseline_revenue from_baskets from_units from_price freq baseline_freq",
    order=["level", "rank"],
    columns=columns(
        "level rank name change revenue baseline_revenue from_baskets from_units from_price freq baseline_freq q_value"
    ),
    reported_rows=_OF_EACH_LEVEL,
)
def movers(steps: "Steps") -> Result:
    from mba_spark.questions.categories.movers import movers, whole_week

    weeks = steps.sales.weeks
    assert weeks is not None
    result = _of_driver("movers", *movers(steps.sales, weeks))
    return _by_level(steps, result, week=whole_week(steps.sales, weeks, steps.shop.audit["odd_days"]))


@_table(
    "Next visit",
    after=["itemsets"],
    needs=["customer", "time"],
    order=["is_repeat", "rank"],
    brief="rank item other buyers repeat_share horizon_days repeat_days freq lift",
    columns=columns(
        "rank item other is_repeat buyers repeat_share repeat_days horizon_days "
        "freq confidence base_rate lift reverse_freq q_value",
        item="After buying",
        other="Customers buy",
        confidence="Bought next time",
        freq="Visits",
    ),
)
def next_visit(steps: "Steps") -> Result:
    from mba_spark.questions.next_visit import next_visit

    limit, wanted = steps.pair_limit(steps.has_threshold), steps.min_count
    rows, used, note = next_visit(
        steps.goods,
        min_count=wanted,
        limit=limit,
        min_customers=steps.settings.findings.min_customers,
        **asdict(steps.settings.next_visit),
    )
    return _noted("next_visit", _sized("next_visit", rows, wanted, used, limit), note)


@_table(
    "Segment rules",
    after=["itemsets"],
    needs=["segments"],
    order=["is_particular", "p_value", "freq"],
    brief="segment_by segment antecedent consequent freq is_particular confidence confidence_elsewhere lift",
    columns=columns(
        "segment_by segment n_baskets antecedent consequent freq confidence confidence_elsewhere lift is_particular"
    ),
    reported_rows="for the largest segments, the rules particular to each and then the pairs of highest leverage",
)
def segment_rules(steps: "Steps") -> Result:
    from mba_spark.questions.segments.rules import segment_rules

    settings = steps.settings
    found = segment_rules(
        steps.segments,
        steps.goods,
        min_support=steps.min_support,
        min_confidence=settings.rules.min_confidence,
        max_len=settings.segments.max_len or settings.mining.max_len,
        min_customers=settings.findings.min_customers,
        limit=min(settings.limits.itemsets, settings.limits.rules),
        is_sized=steps.has_threshold or bool(settings.segments.max_len),
    )
    thresholds: dict[str, dict[str, int]] = {}
    for raised in found.raised:
        thresholds.setdefault(raised["segment_by"], {})[raised["segment"]] = raised["min_count"]
    said: dict[str, Any] = {_RAISED: {"segment_rules": found.sentence}, "segment_thresholds": thresholds}
    result = Result({"segment_rules": found.rows}, manifest=said if found.raised else {})
    return _noted("segment_rules", result, found.note)


@_table(
    "Segment items",
    needs=["segments"],
    order=["is_distinctive", "rank", "q_value", "segment_by", "segment"],
    brief="segment_by segment item is_distinctive index freq support q_value customers pooled_bands",
    columns=columns(
        "segment_by segment n_baskets rank item freq support lift is_distinctive index q_value customers pooled_bands",
        lift="Against all baskets",
    ),
    reported_rows="for the largest segments, the distinctive items and then the best sellers",
)
def segment_items(steps: "Steps") -> Result:
    from mba_spark.questions.segments.items import segment_items

    top_k, min_customers = steps.settings.segments.top_k, steps.settings.findings.min_customers
    rows, note = segment_items(steps.segments, steps.goods, top_k=top_k, min_customers=min_customers)
    return _noted("segment_items", Result({"segment_items": rows}), note)


@_table("Trade by hour", needs=["time", "clock"], columns=columns("weekday hour freq"))
def trade_hours(steps: "Steps") -> "Rows":
    from mba_spark.questions import overview

    return overview.trade_hours(steps.baskets)


@_table("Clusters", companions=["cluster_merges"], columns=columns("cluster item"))
def clusters(steps: "Steps") -> Result:
    from mba_spark.engine.blocks import Rows
    from mba_spark.questions.clusters import clusters

    found = clusters(steps.baskets, **asdict(steps.settings.clusters))
    return Result({"clusters": Rows.of(found.items), "cluster_merges": Rows.of(found.merges)})


@_table(
    "Also bought",
    companions=["recommender_items", "recommender_weights"],
    order=["item", "rank"],
    columns=columns("item rank other score"),
    reported_rows=_OF_BEST_SELLERS,
)
def also_bought(steps: "Steps") -> Result:
    from mba_spark.engine.blocks import Rows
    from mba_spark.recommendations.exports import exports
    from mba_spark.recommendations.fitting import fit

    products, wanted = steps.products, steps.settings.recommendations
    fitted = fit(
        steps.goods,
        never=wanted.never,
        sold_within_days=wanted.sold_within_days,
        categories=products.categories,
        names=products.names,
        variants=steps.variants,
    )
    tables = {name: Rows.of(table) for name, table in fitted.tables.items()}
    return Result(tables, exports(fitted.tables["also_bought"]))


@_table(
    "Evaluation",
    columns=columns("method hit_rate reciprocal_rank coverage baskets_tested"),
)
def evaluation(steps: "Steps") -> "Rows":
    from mba_spark.recommendations.evaluation import evaluate

    wanted = steps.settings.evaluation
    return evaluate(
        steps.goods,
        test_share=wanted.test_share,
        top_k=wanted.top_k,
        commonest=wanted.commonest,
        variants=steps.variants,
    )
