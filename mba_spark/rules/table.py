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
from mba_spark.mining.itemsets import Itemsets
from mba_spark.mining.limits import most_rules, too_many_rules
from mba_spark.rules.improvement import with_improvement
from mba_spark.rules.induction import confidence_at_least, holds_any, holds_only, induce
from mba_spark.significance import ALL_ROWS, with_benjamini_hochberg, with_fisher

COUNTS = ("antecedent", "consequent", "freq", "antecedent_freq", "consequent_freq")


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
    check_confidence(min_confidence)
    check_count("max_consequent", max_consequent)
    check_count("top_k", top_k)
    written = known.chosen_measures(listed(measures))
    needed = {*written, *re.findall(r"\w+", (where or "").lower())}
    confident = confidence_at_least(min_confidence, itemsets.n_baskets)
    needs_sub_rules = not needed.isdisjoint(known.FROM_SUB_RULES)

    rules = induce(
        itemsets,
        confident=F.lit(True) if needs_sub_rules else confident,
        max_consequent=max_consequent,
        with_subsets=needs_sub_rules,
    )
    if consequent:
        rules = rules.where(holds_only("consequent", [normal_label(item) for item in listed(consequent)]))
    if needs_sub_rules:
        rules = with_improvement(rules, confident, itemsets.partitions)
        if itemsets.containing:
            rules = rules.where(holds_any(F.concat("antecedent", "consequent"), itemsets.containing))
    if antecedent:
        rules = rules.where(holds_any("antecedent", [normal_label(item) for item in listed(antecedent)]))
    rules = _measured(rules.withColumn("n_baskets", F.lit(itemsets.n_baskets).cast("long")), needed)
    rules = (_filtered(rules, where) if where else rules).select(*COUNTS, *written)
    if top_k:
        return rules.orderBy(F.desc("freq"), F.desc("confidence"), "antecedent", "consequent").limit(top_k)
    if most_rules(itemsets.tree.by_size(), max_consequent) > limit and (n_rules := rules.count()) > limit:
        raise too_many_rules(itemsets.tree, itemsets.n_baskets, n_rules, limit, max_consequent)
    return rules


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
