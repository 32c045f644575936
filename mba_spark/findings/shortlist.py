"""The `findings` table: itemsets of two or three items that hold up, one row each."""

from collections.abc import Iterator, Mapping, Sequence
from math import comb
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from mba_spark import defaults, measures, schemas
from mba_spark.baskets.packed import Baskets
from mba_spark.blocks import Blocks
from mba_spark.columns import (
    appended,
    as_lists,
    batched,
    list_column,
    numbers,
    owners,
    singletons,
    with_columns,
)
from mba_spark.findings.adjusted import recount_rules
from mba_spark.findings.strata import Strata, named_splits, stratify
from mba_spark.kernels.strata import RuleTallies
from mba_spark.mining.itemsets import Itemsets, labelled
from mba_spark.mining.recount import Counter, each_customer, recount, totals
from mba_spark.mining.splits import splits
from mba_spark.significance import ALPHA, rank_by, with_benjamini_hochberg

LONGEST_FINDING = 3
_Z = 1.959963984540054
_COUNTS = ("freq", "antecedent_freq", "expected_freq")


def findings(
    baskets: Baskets,
    itemsets: Itemsets,
    *,
    strata: Sequence[str] = (),
    min_customers: int = defaults.MIN_CUSTOMERS,
    categories: Mapping[str, str] | None = None,
    cross_category_first: bool = False,
) -> DataFrame:
    compared = stratify(baskets, named_splits(baskets, strata), min_freq=itemsets.min_count)
    n_frequent = int(np.count_nonzero(baskets.census.freq >= itemsets.min_count))
    significant = _significant(baskets, itemsets, compared, n_frequent)
    checks = _checks(baskets, significant, compared, itemsets.min_count, categories or {})
    # Any item could be added to any real pair, so a longer rule is one of about n squared tries.
    beats_sub_rules = F.max("p_value") <= ALPHA / max(n_frequent, 1) ** 2
    checks = checks.where(f"customers is null or customers >= {min_customers:d}")
    by_rule = checks.repartition(baskets.partitions, "items").groupBy(*checks.columns[:-1])
    sound = by_rule.agg(beats_sub_rules.alias("is_sound")).where("is_sound")
    return _described(_strongest(sound), baskets.census.n_baskets, cross_category_first)


def _significant(baskets: Baskets, itemsets: Itemsets, strata: Strata, n_frequent: int) -> DataFrame:
    """Rules whose q-value is small among all rules of their length that the frequent items could form."""
    sizes = np.arange(LONGEST_FINDING + 1)
    possible = np.array([max(size * comb(n_frequent, size), 1) for size in sizes.tolist()], np.float64)
    # No p-value above this can have a small q-value, so such rules never reach the sort.
    hopeless = ALPHA * np.minimum(sizes * itemsets.tree.by_size()[sizes] / possible, 1)

    def promising(rules: pa.Table, tallies: RuleTallies) -> pa.Table:
        tested, size = (
            strata.judge(tallies),
            numbers(pc.list_value_length(rules["antecedent_codes"]), np.int32) + 1,
        )
        counted = with_columns(
            rules,
            size=size,
            antecedent_freq=totals(tallies.x),
            expected_freq=tested.expected,
            p_value=tested.p_value,
        )
        return counted.filter(pa.array((tested.p_value <= hopeless[size]) & (tested.freq > tested.expected)))

    candidates = itemsets.blocks(LONGEST_FINDING).flat_map(_directions)
    tests = recount_rules(baskets, candidates, strata, promising, min_freq=itemsets.min_count).to_frame(
        schemas.of("antecedent_codes", "consequent_code", "size", *_COUNTS, "p_value")
    )
    n_tests = F.expr(f"if(size = 2, {possible[2]}D, {possible[3]}D)")
    ranked = with_benjamini_hochberg(tests.repartition(2, "size"), n_tests, family="size")
    return ranked.where(f"q_value <= {ALPHA}")


def _directions(itemsets: pa.Table) -> Iterator[pa.Table]:
    """A rule for each item of each itemset."""
    for rules in splits(itemsets):
        consequents = as_lists(rules["consequent_codes"]).values
        yield with_columns(rules.drop_columns("consequent_codes"), consequent_code=consequents)


def _checks(
    baskets: Baskets, rules: DataFrame, strata: Strata, min_count: int, categories: Mapping[str, str]
) -> DataFrame:
    """A row for each item of each antecedent: does the rule beat that item's sub-rule, and who buys it?"""
    labels, freq, knows_customers = baskets.census.labels, baskets.census.freq, "customer" in baskets.columns

    category_of = pa.array(map(categories.get, labels.to_pylist()), pa.string())

    def by_sub_rule(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        for table in batched(batches, 200_000):
            x = as_lists(table["antecedent_codes"])
            yield with_columns(table.take(owners(x.offsets)), prefix=x.values)

    def checked(batch: pa.Table, counter: Counter) -> pa.Table:
        x, c = as_lists(batch["antecedent_codes"]), numbers(batch["consequent_code"], np.int32)
        longer, p_value = np.diff(x.offsets) > 1, np.zeros(len(batch))
        if longer.any():
            p_value[longer] = strata.judge(strata.tallies_given_prefix(batch.filter(longer), counter)).p_value
        items = appended(x, c)
        by_customer = counter.tally(batch["prefix"], items, by=each_customer) if knows_customers else None
        in_order = items.values[np.lexsort((items.values, owners(items.offsets)))]
        return with_columns(
            batch,
            items=list_column(items.offsets, labels.take(in_order)),
            categories=list_column(items.offsets, category_of.take(in_order)),
            antecedent=labelled(batch["antecedent_codes"], labels),
            consequent=list_column(singletons(c).offsets, labels.take(c)),
            consequent_freq=freq[c],
            customers=by_customer.ends - by_customer.starts
            if by_customer
            else pa.nulls(len(batch), pa.int64()),
            p_value=p_value,
        )

    def carry(block: pa.Table) -> dict[str, Any]:
        return {**strata.carry(block), **({"customer": block["customer"]} if knows_customers else {})}

    checks = recount(baskets, Blocks.of(rules).pipe(by_sub_rule), checked, carry=carry, min_freq=min_count)
    names = (
        "items",
        "antecedent",
        "consequent",
        *_COUNTS,
        "consequent_freq",
        "customers",
        "q_value",
        "p_value",
    )
    frame = checks.to_frame(schemas.of("categories", *names))
    return frame.withColumn("categories", F.expr("sort_array(array_except(categories, array(string(null))))"))


def _strongest(rules: DataFrame) -> DataFrame:
    """The most confident direction stands for its itemset: that is the one with the rarest antecedent."""
    place = F.row_number().over(Window.partitionBy("items").orderBy("antecedent_freq", "antecedent"))
    return rules.withColumn("place", place).where("place = 1")


def _described(rules: DataFrame, n_baskets: int, cross_category_first: bool) -> DataFrame:
    first = ["size(categories) > 1 desc"] if cross_category_first else []
    # Wilson's 95% interval for the count, over the expected count.
    centre = f"(freq + {_Z**2 / 2}D)"
    spread = f"{_Z}D * sqrt(freq * (1 - freq / antecedent_freq) + {_Z**2 / 4}D)"
    scale = f"((1 + {_Z**2}D / antecedent_freq) * expected_freq)"
    table = measures.Table(n=f"{n_baskets}D")
    return rules.selectExpr(
        rank_by(*first, "round(freq - expected_freq, 6) desc", "items"),
        "items",
        "antecedent",
        "consequent",
        "freq",
        "antecedent_freq",
        "consequent_freq",
        *(measures.formula(name, table) for name in measures.ALWAYS),
        "expected_freq",
        "freq - expected_freq as excess_freq",
        "freq / expected_freq as adjusted_lift",
        f"({centre} - {spread}) / {scale} as adjusted_lift_low",
        f"({centre} + {spread}) / {scale} as adjusted_lift_high",
        "q_value",
        "customers",
        "categories",
        "size(categories) > 1 as is_cross_category",
    )
