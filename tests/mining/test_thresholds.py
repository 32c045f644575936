"""Shares as counts, and refusals whose advice is followed."""

import re
from fractions import Fraction

import numpy as np
import pytest

from mba_spark import LimitExceeded, association_rules, eclat
from mba_spark.mining.thresholds import count_for
from mba_spark.ml import FPGrowth
from tests.samples import frame


@pytest.fixture
def equal_baskets(spark):
    """300 baskets that all hold the same `n_items`."""
    yield lambda n_items: frame(spark, [[f"i{n}" for n in range(n_items)]] * 300)
    spark.catalog.clearCache()


def test_a_share_that_was_divided_out_gives_its_count_back():
    for n in (*range(1, 200), 10**9 + 7):
        for count in range(max(1, n - 200), n + 1):
            assert count_for(count / n, n) == count_for(Fraction(count, n), n) == count


@pytest.mark.parametrize(
    ("share", "n", "count"),
    [(0.07, 100, 7), (np.float32(0.07), 100, 7), (0.0700001, 100, 8), (0.123456789, 10**9, 123456789)],
)
def test_a_typed_decimal_is_exact(share, n, count):
    assert count_for(share, n) == count


def test_itemsets_and_rules_on_a_divided_threshold_are_kept(spark):
    baskets = frame(spark, ["ab"] * 5 + ["a"] + ["c"] * 2 + ["d"] * 14)
    itemsets = eclat(baskets, 2 / 22)
    model = FPGrowth(minSupport=2 / 22, minConfidence=5 / 6).fit(baskets)
    assert (itemsets.df.count(), association_rules(itemsets, 5 / 6).count()) == (5, 2)
    assert (model.freqItemsets.count(), model.associationRules.count()) == (5, 2)
    spark.catalog.clearCache()


def test_with_no_threshold_only_the_limit_refuses_what_all_baskets_hold(equal_baskets):
    with pytest.raises(LimitExceeded, match="more than 131,070 itemsets") as refusal:
        eclat(equal_baskets(17), limit=2**17 - 2)
    assert re.findall(r"(\w+)=(\d+)", str(refusal.value)) == [("max_len", "16")]
    assert eclat(equal_baskets(17), limit=2**17 - 2, max_len=16).df.count() == 2**17 - 2
    assert eclat(equal_baskets(17)).df.count() == 2**17 - 1


def test_too_many_rules_are_not_cured_by_a_count_that_gives_none(equal_baskets):
    with pytest.raises(LimitExceeded) as refusal:
        association_rules(eclat(equal_baskets(6)), limit=100)
    assert "confidence" not in str(refusal.value)
    advice = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", str(refusal.value))}
    assert association_rules(eclat(equal_baskets(6), **advice), limit=100).count() == 15 * 2 + 20 * 3


def test_asking_for_fewer_is_not_advised_where_none_fit(equal_baskets):
    with pytest.raises(LimitExceeded, match=r"Only 0 of the top 5 .*\nSet max_len"):
        eclat(equal_baskets(6), top_k=5, limit=40)
    assert eclat(equal_baskets(6), top_k=5, limit=40, max_len=2).df.count() == 5
