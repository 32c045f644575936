"""The tables that people read, with the heading and the kind of each column, for the page and the workbook."""

from typing import Literal, NamedTuple

from mba_spark.sentences import Row

Kind = Literal["text", "items", "flag", "count", "share", "ratio", "fine", "money", "chance"]


class Column(NamedTuple):
    name: str
    heading: str
    kind: Kind


class Sheet(NamedTuple):
    """`chosen` says which rows are held when not all of them are."""

    title: str
    chosen: str
    columns: tuple[Column, ...]

    def filled(self, rows: list[Row]) -> list[Column]:
        """The columns that have a value in some row."""
        return [
            column for column in self.columns if any(row.get(column.name) not in (None, []) for row in rows)
        ]


_RANK = Column("rank", "Rank", "count")
_ITEM = Column("item", "Item", "text")
_OTHER = Column("other", "Other item", "text")
_RULE = Column("antecedent", "Baskets with", "items"), Column("consequent", "Also have", "items")
_SEGMENT = (
    Column("segment_by", "Segment by", "text"),
    Column("segment", "Segment", "text"),
    Column("n_baskets", "Baskets in segment", "count"),
)
_CATEGORY = Column("category", "Category", "text")
_CATEGORIES = Column("categories", "Categories", "items")
_FREQ = Column("freq", "Baskets", "count")
_EXPECTED = Column("expected_freq", "Expected", "count")
_EXCESS = Column("excess_freq", "Extra baskets", "count")
_SUPPORT = Column("support", "Support", "share")
_CONFIDENCE = Column("confidence", "Confidence", "share")
_LIFT = Column("lift", "Lift", "ratio")
_ADJUSTED = Column("adjusted_lift", "Adjusted lift", "ratio")
_Q_VALUE = Column("q_value", "q-value", "chance")
_SIMILARITY = _FREQ, Column("jaccard", "Jaccard", "fine"), Column("affinity", "Affinity", "fine")
_FINDING = (
    *(_RANK, *_RULE, _FREQ, _EXPECTED, _EXCESS, _CONFIDENCE, _ADJUSTED),
    Column("adjusted_lift_low", "95% interval from", "ratio"),
    Column("adjusted_lift_high", "95% interval to", "ratio"),
    *(_LIFT, _Q_VALUE, Column("customers", "Customers", "count"), _CATEGORIES),
)
_FIRST, _FIRST_AND_PICKABLE = (
    "the first by rank",
    "the first by rank, and those of the items that can be picked",
)
_OF_PICKABLE = "the first few of each item that can be picked"

SHEETS = {
    "findings": Sheet("Findings", _FIRST_AND_PICKABLE, _FINDING),
    "changes": Sheet(
        "Changes",
        _FIRST,
        (
            *(_RANK, Column("change", "Change", "text"), *_RULE),
            Column("earlier_freq", "Baskets before", "count"),
            Column("freq", "Baskets now", "count"),
            Column("earlier_adjusted_lift", "Adjusted lift before", "ratio"),
            Column("adjusted_lift", "Adjusted lift now", "ratio"),
            *(_Q_VALUE, _CATEGORIES),
        ),
    ),
    "bundles": Sheet(
        "Bundles",
        _FIRST,
        (
            *(_RANK, Column("items", "Bundle", "items"), Column("driver", "Driver", "text"), _FREQ, _EXCESS),
            Column("basket_revenue", "Revenue a basket", "money"),
            Column("excess_revenue", "Extra revenue", "money"),
            Column("excess_margin", "Extra margin", "money"),
            Column("promo_share", "On promotion", "share"),
            _CATEGORIES,
        ),
    ),
    "category_findings": Sheet("Findings by category", "the first of each category", (_CATEGORY, *_FINDING)),
    "rules": Sheet(
        "Rules",
        "the highest by leverage, support, confidence and lift, and the best of each item that can be picked",
        (
            *(*_RULE, _FREQ, _SUPPORT, _CONFIDENCE, _LIFT),
            Column("leverage", "Leverage", "fine"),
            Column("conviction", "Conviction", "ratio"),
        ),
    ),
    "items": Sheet(
        "Items",
        "the best sellers, and every item that another table names",
        (_ITEM, Column("code", "Code", "text"), _CATEGORY, _FREQ, _SUPPORT),
    ),
    "similar_items": Sheet("Similar items", _OF_PICKABLE, (_ITEM, _RANK, _OTHER, *_SIMILARITY)),
    "pairs": Sheet("Pairs", "those among the clustered best sellers", (_ITEM, _OTHER, *_SIMILARITY)),
    "clusters": Sheet("Clusters", "", (Column("cluster", "Cluster", "count"), _ITEM)),
    "also_bought": Sheet(
        "Also bought", _OF_PICKABLE, (_ITEM, _RANK, _OTHER, Column("score", "Score", "fine"))
    ),
    "substitutes": Sheet(
        "Substitutes",
        _FIRST_AND_PICKABLE,
        (
            *(_RANK, _ITEM, _OTHER, _FREQ, _EXPECTED, _ADJUSTED, _Q_VALUE),
            Column("same_category", "Same category", "flag"),
        ),
    ),
    "next_visit": Sheet(
        "Next visit",
        _FIRST,
        (
            *(_RANK, Column("item", "After buying", "text"), Column("other", "Customers buy", "text")),
            *(Column("is_repeat", "Repeat", "flag"), Column("freq", "Visits", "count"), _CONFIDENCE),
            *(Column("base_rate", "After any visit", "share"), _LIFT),
            *(Column("reverse_freq", "Visits the other way", "count"), _Q_VALUE),
        ),
    ),
    "segment_rules": Sheet(
        "Segment rules",
        "for the largest segments, the rules particular to each and then the pairs of highest leverage",
        (
            *(*_SEGMENT, *_RULE, _FREQ, _CONFIDENCE),
            *(Column("confidence_elsewhere", "Confidence elsewhere", "share"), _LIFT),
            Column("is_particular", "Particular", "flag"),
        ),
    ),
    "segment_items": Sheet(
        "Segment items",
        "the best sellers of the largest segments",
        (*_SEGMENT, _RANK, _ITEM, _FREQ, _SUPPORT, Column("lift", "Against all baskets", "ratio")),
    ),
    "trade_hours": Sheet(
        "Trade by hour", "", (Column("weekday", "Weekday", "text"), Column("hour", "Hour", "count"), _FREQ)
    ),
    "evaluation": Sheet(
        "Evaluation",
        "",
        (
            Column("method", "Method", "text"),
            Column("hit_rate", "Hit rate", "share"),
            Column("reciprocal_rank", "Reciprocal rank", "fine"),
            Column("coverage", "Coverage", "share"),
            Column("baskets_tested", "Baskets tested", "count"),
        ),
    ),
}
