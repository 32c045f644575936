"""The `segment_rules` table: the rules within each segment.

An item in a segment is treated as an item of its own, with that segment's threshold. So the miner
walks all segments in one pass, and the rule join keeps them apart with no further key.
"""

from fractions import Fraction
from math import comb
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mba_spark.baskets.packed import Baskets
from mba_spark.engine import schemas
from mba_spark.engine.arrays import (
    as_column,
    as_lists,
    with_columns,
)
from mba_spark.engine.blocks import Blocks, Rows
from mba_spark.findings.customers import with_customers
from mba_spark.kernels.rows import Array
from mba_spark.kernels.tree import LONGEST
from mba_spark.mining.distributed import Tree, mine
from mba_spark.mining.families import fitting_thresholds
from mba_spark.mining.itemsets import Itemsets, coded_frame
from mba_spark.mining.limits import most_rules
from mba_spark.mining.splits import COUNTS
from mba_spark.mining.thresholds import AUTO_BUDGET, count_for, rising_counts
from mba_spark.mining.worker import Search
from mba_spark.questions.segments.particular import with_particular
from mba_spark.questions.segments.split import Segments
from mba_spark.rules import measures
from mba_spark.rules.induction import ItemsetCounts, induce, with_labels
from mba_spark.rules.significance import ALPHA
from mba_spark.settings import defaults

LEAST_COUNT = 5
_MOST_RULES = 2 * defaults.BUDGET
_EXAMPLES = 3


class SegmentRules(NamedTuple):
    """`raised` has `segment_by, segment, wanted, min_count` for each segment whose threshold had to rise."""

    rows: Rows
    raised: list[dict[str, Any]]
    note: str | None

    @property
    def sentence(self) -> str:
        some = ", ".join(
            "{segment_by} {segment} from {wanted:,} to {min_count:,} baskets".format(**one)
            for one in self.raised[:_EXAMPLES]
        )
        more = f", and {len(self.raised) - _EXAMPLES:,} more" if len(self.raised) > _EXAMPLES else ""
        return f"Its threshold rose in segments that would give too many rules: {some}{more}."


def segment_rules(
    segments: Segments,
    goods: Baskets,
    *,
    min_support: float | Fraction,
    min_confidence: float,
    max_len: int | None = None,
    min_customers: int = defaults.MIN_CUSTOMERS,
    limit: int = defaults.LIMIT,
    is_sized: bool = True,
) -> SegmentRules:
    """Every segment's rules that `min_customers` share: fewer would show a household's list beside its traits.

    A rule of `goods` alone `is_particular` if it is stronger there than elsewhere.

    Where the user chose the support or the length, the table `is_sized`, and only `limit` raises a threshold.
    """
    (rows, codes), census = segments.rows_and_codes, segments.baskets.census
    sizes = segments.table["n_baskets"].to_pylist()
    wanted = floors = np.array([max(count_for(min_support, n), LEAST_COUNT) for n in sizes], np.int64)
    longest = min(max_len or LONGEST, LONGEST)

    def mined(floors: Array, budget: int) -> Tree:
        search = Search([LEAST_COUNT], budget, longest)
        return segments.baskets.hold(mine(segments.scoped, search, floors=floors[rows]))

    labels = census.labels.take(codes)

    def rules_of(tree: Tree) -> DataFrame:
        itemsets = Itemsets(tree, labels, segments.scoped.census.freq, census.n_baskets, LEAST_COUNT)
        counts = ItemsetCounts.of(itemsets)
        if segments.has_customers and min_customers > 1:
            # A subset has at least the customers of its itemset, so every rule still finds its counts.
            counted = with_customers(segments.scoped, itemsets.blocks(), min_customers)
            shared = counted.map(lambda table: table.filter(table["has_enough_customers"]))
            counts = counts._replace(frame=coded_frame(shared))
        return induce(counts, min_confidence)

    tree = mined(wanted, limit if is_sized else min(limit, AUTO_BUDGET))
    if tree.level is None or (most_rules(tree.by_size(), 1) > limit and rules_of(tree).count() > limit):
        tree.unpersist()
        ladders = [rising_counts(floor, n) for floor, n in zip(wanted.tolist(), sizes, strict=True)]
        floors = fitting_thresholds(
            segments.scoped, rows, ladders, max_len=longest, most_rules=min(limit, _MOST_RULES)
        )
        tree = mined(floors, defaults.HIGHEST_LIMIT)
    # A join gives its rows in any order, and the blocks must be the same each time. A hash sorts fastest.
    in_order = rules_of(tree).sortWithinPartitions(F.xxhash64("antecedent", "consequent"))
    coded = in_order.selectExpr("*", "antecedent as antecedent_codes", "consequent as consequent_codes")
    labelled = with_labels(coded, labels).content
    assert isinstance(labelled, Blocks)
    unscoped = _unscoped(segments, labelled, _max_p_values(segments, floors, tree))
    tested, n_particular = with_particular(segments, unscoped, goods.census.freq > 0, min_customers)
    first, last = (
        ("segment_by", "segment", *COUNTS),
        ("n_baskets", "confidence_elsewhere", "p_value", "is_particular"),
    )
    rules = tested.to_frame(schemas.of(*first, *last))
    thresholds = with_columns(segments.table.drop_columns("n_baskets"), wanted=wanted, min_count=floors)
    return SegmentRules(
        Rows.of(rules.select(*first, *measures.measure_columns(F.col("n_baskets")), *last)),
        thresholds.filter(pa.array(floors > wanted)).to_pylist(),
        segments.note(None if n_particular else _nothing_found(segments)),
    )


def _max_p_values(segments: Segments, floors: Array, tree: Tree) -> Array:
    """By kind and length: Bonferroni's bound, for all rules that the kind's known segments could form."""
    rows, _ = segments.rows_and_codes
    n_frequent = np.bincount(
        rows[segments.scoped.census.freq >= floors[rows]], minlength=len(floors)
    ).tolist()
    lengths = range(int(np.flatnonzero(tree.by_size()).max(initial=0)) + 1)
    possible = [
        [min(sum(size * comb(n_frequent[row], size) for row in kind.known), 10**300) for size in lengths]
        for kind in segments.kinds
    ]
    return ALPHA / np.maximum(np.array(possible, np.float64), 1)


def _unscoped(segments: Segments, rules: Blocks[pa.Table], max_p_values: Array) -> Blocks[pa.Table]:
    """The rules with their segments, and with their items' codes among all baskets."""
    (rows, codes), table, kind_of_row = segments.rows_and_codes, segments.table, segments.kind_of_row

    def unscoped(batch: pa.Table) -> pa.Table:
        x, c = as_lists(batch["antecedent_codes"]), as_lists(batch["consequent_codes"]).values
        return with_columns(
            batch.drop_columns("consequent_codes"),
            **dict(zip(table.column_names, table.take(rows[c]).columns, strict=True)),
            row=rows[c],
            antecedent_codes=as_column(x._replace(values=codes[x.values])),
            consequent_code=codes[c],
            max_p_value=max_p_values[kind_of_row[rows[c]], np.diff(x.offsets) + 1],
        )

    return rules.map(unscoped)


def _nothing_found(segments: Segments) -> str:
    kinds = " or ".join(kind.by for kind in segments.kinds)
    return (
        f"No rule is particular to a segment: each was compared with the other segments by {kinds}, "
        "and none is stronger by more than chance, habits and basket sizes explain."
    )
