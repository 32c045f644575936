"""The `rules` table: induced, steered, measured and filtered."""

import re
from collections.abc import Sequence

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from mba_spark import defaults
from mba_spark import measures as known
from mba_spark.arguments import check_confidence, check_count, listed, normal_label
from mba_spark.errors import ConfigError
from mba_spark.kernels.tree import LONGEST
from mba_spark.mining.eclat import codes_named
from mba_spark.mining.itemsets import Itemsets
from mba_spark.mining.limits import most_rules, too_many_rules
from mba_spark.mining.thresholds import count_for
from mba_spark.rules.improvement import with_improvement
from mba_spark.rules.induction import COUNTS, counts_frame, holds_any, holds_only, induce
from mba_spark.significance import ALL_ROWS, with_benjamini_hochberg, with_fisher


def association_rules(
    itemsets: Itemsets,
    min_confidence: float = defaults.MIN_CONFIDENCE,
    *,
    max_consequent: int = 1,
    antecedent: str | Sequence[str] = (),
    consequent: str | Sequence[str] = (),
    measures: str | Sequence[str] = (),
    where: str | None = None,
    top_k: int | None = None,
    limit: int = defaults.LIMIT,
) -> DataFrame:
    """The rules of some itemsets that reach `min_confidence`.

    The antecedent must hold one of `antecedent`, and the consequent only items of `consequent`.
    `measures` names columns to add, `where` is a Spark SQL condition on any measure, and `top_k` keeps
    the most frequent rules.
    """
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
    if needed.isdisjoint(known.FROM_SUB_RULES):
        rules = counts_frame(induce(itemsets, min_confidence, max_consequent=max_consequent)).where(wanted)
    else:
        every_rule = induce(itemsets, 0, max_consequent=max_consequent, with_subsets=True)
        rules = with_improvement(every_rule, wanted, min_confidence, itemsets.partitions)
        if itemsets.containing:
            rules = rules.where(holds_any(F.concat("antecedent", "consequent"), itemsets.containing))
    if antecedent:
        rules = rules.where(holds_any("antecedent", [normal_label(item) for item in listed(antecedent)]))
    rules = _measured(rules.withColumn("n_baskets", F.lit(itemsets.n_baskets).cast("long")), needed)
    rules = (_filtered(rules, where) if where else rules).select(*COUNTS, *written)
    if top_k:
        return rules.orderBy(F.desc("freq"), F.desc("confidence"), "antecedent", "consequent").limit(top_k)
    if may_pass_limit and (n_rules := rules.count()) > limit:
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


def _measured(rules: DataFrame, needed: set[str]) -> DataFrame:
    if not needed.isdisjoint(known.FISHER):
        rules = with_fisher(rules)
    if not needed.isdisjoint({"fisher_bonferroni", "fisher_bh"}):
        rules = rules.withColumn("n_rules", F.count("*").over(Window.partitionBy(F.expr(ALL_ROWS))))
        rules = with_benjamini_hochberg(rules, F.col("n_rules"), p="fisher_p", q="fisher_bh")
        rules = rules.withColumn("fisher_bonferroni", F.expr("least(fisher_p * n_rules, 1D)"))
    return rules.selectExpr("*", *(known.formula(name) for name in known.FROM_TABLE if name in needed))


def _filtered(rules: DataFrame, condition: str) -> DataFrame:
    try:
        filtered = rules.where(condition)
        filtered.schema  # noqa: B018  Spark Connect analyses only when asked.
    except AnalysisException as error:
        raise ConfigError(
            f'The rule filter "{condition}" is not a condition on rules: {str(error).strip().splitlines()[0]}\n'
            f"It may use: {', '.join((*COUNTS, *known.ALL))}."
        ) from None
    return filtered
