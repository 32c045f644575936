"""Rules as counts: each itemset is split in two, and each side finds its count by a join on codes."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mba_spark.arguments import as_typed
from mba_spark.mining.itemsets import Itemsets


def induce(
    itemsets: Itemsets, *, confident: Column, max_consequent: int = 1, with_subsets: bool = False
) -> DataFrame:
    """`antecedent, consequent`, their `_codes`, and `freq, antecedent_freq, consequent_freq`."""
    max_consequent = max(1, min(max_consequent, itemsets.longest - 1))

    def side(name: str, max_len: int | None = None) -> DataFrame:
        known = itemsets.frame("codes", "items", "freq", max_len=max_len, with_subsets=True)
        return known.toDF(f"{name}_codes", name, f"{name}_freq")

    def spread(frame: DataFrame, key: str) -> DataFrame:
        return frame.repartition(itemsets.partitions, key)

    splits = spread(
        _splits(itemsets.frame("codes", "freq", with_subsets=with_subsets), max_consequent),
        "antecedent_codes",
    )
    antecedents = spread(side("antecedent", max(itemsets.longest - 1, 1)), "antecedent_codes").hint(
        "shuffle_hash"
    )
    rules = splits.join(antecedents, "antecedent_codes", "inner").where(confident)
    # Single items are few enough to hand to every task.
    consequents = side("consequent", max_consequent).where(f"size(consequent_codes) <= {max_consequent}")
    return rules.join(
        consequents.hint("broadcast" if max_consequent == 1 else "merge"), "consequent_codes", "inner"
    )


def confidence_at_least(min_confidence: float, n_baskets: int) -> Column:
    """Compared in whole numbers, so that a rule exactly on the threshold is kept."""
    share = as_typed(min_confidence)
    if share * n_baskets <= 1:
        return F.lit(True)
    suffix = "L" if share.denominator * n_baskets < 2**63 else "BD"
    return F.expr(f"freq * {share.denominator}{suffix} >= antecedent_freq * {share.numerator}{suffix}")


def holds_any(column: str | Column, items: Sequence[str]) -> Column:
    return F.arrays_overlap(column, F.array(*map(F.lit, items)))


def holds_only(column: str, items: Sequence[str]) -> Column:
    return F.size(F.array_except(column, F.array(*map(F.lit, items)))) == 0


def _splits(itemsets: DataFrame, max_consequent: int) -> DataFrame:
    """Every way to move up to `max_consequent` items to the right, in rising order so that none repeats."""
    first = itemsets.where("size(codes) > 1").selectExpr("codes", "freq", "explode(codes) as moved")
    splits = latest = first.selectExpr(
        "array_remove(codes, moved) as antecedent_codes", "array(moved) as consequent_codes", "freq"
    )
    for _ in range(1, max_consequent):
        moves = latest.where("size(antecedent_codes) > 1").selectExpr(
            "*", "explode(antecedent_codes) as moved"
        )
        latest = moves.where("moved > array_max(consequent_codes)").selectExpr(
            "array_remove(antecedent_codes, moved) as antecedent_codes",
            "concat(consequent_codes, array(moved)) as consequent_codes",
            "freq",
        )
        splits = splits.unionByName(latest)
    return splits
