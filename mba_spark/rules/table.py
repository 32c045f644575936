"""The `rules` table: induced, steered, measured and filtered."""

import re
from collections.abc import Sequence
from functools import reduce
from operator import and_

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, DoubleType

from mba_spark import defaults, schemas
from mba_spark import measures as known
from mba_spark.arguments import check_confidence, check_count, listed, normal_label
from mba_spark.blocks import Blocks, Rows, as_frame
from mba_spark.errors import ConfigError
from mba_spark.kernels.tree import LONGEST
from mba_spark.mining.eclat import codes_named
from mba_spark.mining.itemsets import Itemsets
from mba_spark.mining.limits import most_rules, too_many_rules
from mba_spark.mining.splits import COUNTS
from mba_spark.mining.thresholds import count_for
from mba_spark.rules.improvement import with_improvement
from mba_spark.rules.induction import holds_any, holds_only, induce
from mba_spark.significance import ALL_ROWS, with_benjamini_hochberg, with_fisher

_CORRECTED = ("fisher_bonferroni", "fisher_bh")


def rule_table(
    itemsets: Itemsets,
    min_confidence: float,
    *,
    max_consequent: int,
    antecedent: str | Sequence[str],
    consequent: str | Sequence[str],
    measures: str | Sequence[str],
    where: str | None,
    top_k: int | None,
    limit: int,
) -> Rows | DataFrame:
    """The rules stay in blocks unless a filter or a correction needs Spark SQL."""
    if not isinstance(itemsets, Itemsets):
        raise ConfigError("association_rules takes the result of eclat itself, not its DataFrame.")
    if antecedent or consequent:
        codes_named(itemsets.labels, [*listed(antecedent), *listed(consequent)])
    check_confidence(min_confidence)
    check_count("max_consequent", max_consequent)
    check_count("top_k", top_k)
    written = known.chosen_measures(listed(measures))
    needed = {*written, *re.findall(r"\w+", (where or "").lower())}
    is_filtered = bool(antecedent or consequent or where or top_k)
    may_pass_limit = most_rules(itemsets.tree.by_size(), max_consequent) > limit
    if may_pass_limit:
        _refuse_at_once(itemsets, None if is_filtered else min_confidence, max_consequent, limit)

    wanted = holds_only("consequent", [*map(normal_label, listed(consequent))]) if consequent else F.lit(True)
    conditions = [wanted] if consequent else []
    if needed.isdisjoint(known.FROM_SUB_RULES):
        counts = induce(itemsets, min_confidence, max_consequent=max_consequent)
    else:
        every_rule = induce(itemsets, 0, max_consequent=max_consequent, with_subsets=True)
        counts = with_improvement(every_rule, wanted, min_confidence, itemsets.partitions)
        if itemsets.containing:
            conditions.append(holds_any(F.concat("antecedent", "consequent"), itemsets.containing))
    if antecedent:
        conditions.append(holds_any("antecedent", [normal_label(item) for item in listed(antecedent)]))
    rules: Rows | DataFrame = _measured(counts, needed, itemsets.n_baskets)
    if conditions or where or not needed.isdisjoint(_CORRECTED):
        frame = _corrected(as_frame(rules).where(reduce(and_, conditions, F.lit(True))), needed)
        rules = (_filtered(frame, where) if where else frame).select(*COUNTS, *written)
    if top_k:
        order = F.desc("freq"), F.desc("confidence"), "antecedent", "consequent"
        return as_frame(rules).orderBy(*order).limit(top_k)
    if may_pass_limit and (n_rules := as_frame(rules).count()) > limit:
        raise too_many_rules(itemsets.tree, itemsets.n_baskets, f"{n_rules:,} rules", limit, max_consequent)
    return rules


def _refuse_at_once(
    itemsets: Itemsets, min_confidence: float | None, max_consequent: int, limit: int
) -> None:
    """Where the sizes of the itemsets show that there are too many rules. No confidence: filters will cut them."""
    tree = itemsets.tree
    # Only long consequents give more splits than the longest itemsets within the limit would.
    if (n_splits := most_rules(tree.by_size(), max_consequent)) > LONGEST * max(limit, defaults.LIMIT):
        raise too_many_rules(tree, itemsets.n_baskets, f"{n_splits:,} rules to try", limit, max_consequent)
    if min_confidence is not None:
        # At this count a rule is confident even if its antecedent is the best seller.
        certain = max(count_for(min_confidence, int(itemsets.item_freq.max())), itemsets.min_count)
        if (least := most_rules(tree.by_size_from([certain])[0], max_consequent)) > limit:
            raise too_many_rules(tree, itemsets.n_baskets, f"at least {least:,} rules", limit, max_consequent)


def _measured(rules: Blocks[pa.Table], needed: set[str], n_baskets: int) -> Rows:
    """With every needed measure that a rule has by itself."""
    if not needed.isdisjoint(known.FISHER):
        rules, needed = rules.map(lambda table: with_fisher(table, n_baskets)), {*needed, "fisher_p"}
    from_table = [name for name in known.FROM_TABLE if name in needed]
    kinds = {
        name: BooleanType() if name == "is_redundant" else DoubleType()
        for name in known.ALL
        if name in needed and name not in _CORRECTED
    }
    measured = rules.map(lambda table: known.with_measures(table, from_table, n_baskets))
    return Rows(measured, schemas.of(*COUNTS, **kinds))


def _corrected(rules: DataFrame, needed: set[str]) -> DataFrame:
    if needed.isdisjoint(_CORRECTED):
        return rules
    rules = rules.withColumn("n_rules", F.count("*").over(Window.partitionBy(F.expr(ALL_ROWS))))
    rules = with_benjamini_hochberg(rules, F.col("n_rules"), p="fisher_p", q="fisher_bh")
    return rules.withColumn("fisher_bonferroni", F.expr("least(fisher_p * n_rules, 1D)"))


def _filtered(rules: DataFrame, condition: str) -> DataFrame:
    try:
        filtered = rules.where(condition)
        filtered.schema  # noqa: B018  Spark Connect analyses only when asked.
    except AnalysisException as error:
        raise ConfigError(
            f'The rule filter "{condition}" is not a condition on rules: {str(error).strip().splitlines()[0]}\n'
            f"Join conditions with AND, OR and NOT. They may use: {', '.join((*COUNTS, *known.ALL))}."
        ) from None
    return filtered
