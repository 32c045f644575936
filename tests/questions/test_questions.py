"""Each question's Python function against a plain count."""

import random
from collections import Counter
from datetime import date, datetime, timedelta
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import mba_spark
from tests import oracle
from tests.samples import frame, random_baskets

SCHEMA = "items array<string>, amounts array<double>, discounted array<boolean>, time string, customer string"


@pytest.fixture(autouse=True)
def _release(spark):
    yield
    spark.catalog.clearCache()


@pytest.fixture(scope="module")
def shop():
    """a brings b; c brings d in the second four weeks only; e is followed by f on the next visit."""
    rng = random.Random(0)
    early, late = (
        random_baskets(seed, 700, "abcdefghijkl", planted)
        for seed, planted in enumerate([["ab"], ["ab", "cd"]])
    )
    rows, owes = [], set()
    for at, basket in enumerate(early + late):
        customer = None if at % 7 == 0 else f"c{rng.randrange(60)}"
        items = sorted(set(basket) | ({"f"} if customer in owes else set()))
        owes = owes | {customer} - {None} if "e" in items else owes - {customer}
        time = datetime(2025, 3, 3, 8) + timedelta(days=at // 25, minutes=25 * (at % 25))
        amounts = [float(rng.randrange(1, 9)) for _ in items]
        rows.append((items, amounts, [rng.random() < 0.2 for _ in items], time, customer))
    return pd.DataFrame(rows, columns=["items", "amounts", "discounted", "time", "customer"])


def in_spark(spark, shop):
    rows = [(*row[:3], str(row[3]), row[4]) for row in shop.itertuples(index=False)]
    return spark.createDataFrame(rows, SCHEMA).coalesce(2)


def test_segment_rules_equal_mining_each_segment_alone(spark):
    segments = {
        "x": random_baskets(1, 300, planted=["ab"]),
        "y": random_baskets(2, 900),
        None: random_baskets(3, 40),
    }
    segments["x"] += ["pq"] * 12 + ["st"] * 12
    rows = [
        (list(basket), name, "habit" if basket == "st" else None)
        for name, baskets in segments.items()
        for basket in baskets
    ]
    baskets = spark.createDataFrame(rows, "items array<string>, `a``b` string, customer string").coalesce(2)
    found = mba_spark.segment_rules(baskets, "a`b", 0.03, 0.3).collect()
    for name, min_count in (("x", 10), ("y", 27), (None, 5)):
        own = [row for row in found if row.segment == (name or "unknown")]
        counted = {
            (tuple(r.antecedent), tuple(r.consequent)): (r.freq, r.antecedent_freq, r.consequent_freq)
            for r in own
        }
        # One customer's habit is no rule of the segment.
        shared = {
            sides: n
            for sides, n in oracle.rules(segments[name], min_count, 0.3).items()
            if ("s",) not in sides
        }
        assert counted == shared
        assert [row.support for row in own] == [row.freq / len(segments[name]) for row in own]
    particular = {
        (row.segment, "".join(row.antecedent + row.consequent)) for row in found if row.is_particular
    }
    assert {("x", "ab"), ("x", "pq")} <= particular
    assert ("x", "st") not in particular
    assert {segment for segment, _ in particular} == {"x"}
    [rule] = [row for row in found if (row.segment, row.antecedent, row.consequent) == ("x", ["a"], ["b"])]
    others = segments["y"]
    assert rule.confidence_elsewhere == oracle.count(others, "ab") / oracle.count(others, "a")


def test_top_items_by_weekday_and_trade_by_hour(spark, shop):
    lines = shop.assign(weekday=shop.time.dt.day_name()).explode("items")
    expected = lines.groupby(["weekday", "items"]).size().reset_index(name="freq")
    expected = expected.sort_values(["freq", "items"], ascending=[False, True]).groupby("weekday").head(3)
    found = mba_spark.segment_items(in_spark(spark, shop), "weekday", top_k=3).collect()
    assert {(row.segment, row.item, row.freq) for row in found} == set(
        expected.itertuples(index=False, name=None)
    )
    hours = {
        (row.weekday, row.hour): row.freq
        for row in mba_spark.trade_hours(in_spark(spark, shop)).collect()
        if row.freq
    }
    assert hours == Counter(zip(shop.time.dt.day_name(), shop.time.dt.hour, strict=True))


def test_bundles_value_the_excess_baskets_and_cap_a_bulk_order(spark, shop):
    shop = pd.concat(
        [
            shop,
            pd.DataFrame([(["c", "d"], [9e6, 1.0], [False] * 2, shop.time[0], "c1")], columns=shop.columns),
        ]
    )
    margins = {item: 0.1 if item in "ab" else 0.5 for item in "abcdefghijkl"}
    baskets, products = (
        in_spark(spark, shop),
        spark.createDataFrame(list(margins.items()), "item string, margin double"),
    )
    found = mba_spark.bundles(
        baskets, mba_spark.find_associations(baskets, min_count=20), products=products
    ).collect()
    for row in found:
        held = shop[[set(row["items"]) <= set(items) for items in shop["items"]]]
        lines = held.reset_index(drop=True).explode(["items", "amounts", "discounted"])
        own = lines[lines["items"].isin(row["items"])].astype({"amounts": float})
        revenue = own.amounts.groupby(level=0).sum()
        capped = revenue.clip(upper=revenue.quantile(0.9, interpolation="lower"))
        margin = (own.amounts * own["items"].map(margins)).groupby(level=0).sum() * capped / revenue
        excess = len(held) - row.expected_freq
        assert (row.excess_revenue, row.excess_margin) == pytest.approx(
            (excess * capped.mean(), excess * margin.mean()), abs=0.01
        )
        assert row.promo_share == pytest.approx(own.discounted.groupby(level=0).any().mean())
        assert row.driver_confidence == max(
            len(held) / oracle.count(shop["items"], [item]) for item in row["items"]
        )
    assert [(row.rank, "".join(row["items"]), row.driver) for row in found[:2]] == [
        (1, "cd", "c"),
        (2, "ab", "a"),
    ]
    assert found[0].excess_revenue < found[1].excess_revenue


def test_buying_again_is_kept_apart(spark):
    rows = [([item], f"2025-03-0{day}", f"{item}{n}") for item in "ab" for n in range(20) for day in (1, 2)]
    baskets = spark.createDataFrame(rows, "items array<string>, time string, customer string").coalesce(2)
    assert [(row.item, row.other, row.is_repeat) for row in mba_spark.next_visit(baskets, 5).collect()] == [
        ("a", "a", True),
        ("b", "b", True),
    ]


@pytest.mark.parametrize("shared_days", [0, 10])
def test_changes_compare_only_the_days_that_windows_do_not_share(spark, shop, shared_days):
    baskets, middle, overlap = in_spark(spark, shop), date(2025, 3, 31), timedelta(shared_days // 2)
    windows = {
        "earlier": (date(2025, 3, 3), middle - timedelta(1) + overlap),
        "later": (middle - overlap, date(2025, 4, 27)),
    }
    found = mba_spark.find_associations(baskets, min_count=20)
    [row] = mba_spark.changes(baskets, found, **(windows if shared_days else {})).collect()
    assert (row.change, row["items"]) == ("new", ["c", "d"])
    sides = shop[shop.time.dt.date >= middle + overlap], shop[shop.time.dt.date < middle - overlap]
    assert [row.freq, row.earlier_freq] == [oracle.count(side.dropna()["items"], "cd") for side in sides]


def test_clusters_put_companions_side_by_side(spark):
    baskets = random_baskets(1, 300, "adgh", planted=["abc", "def"])
    items, merges = (
        table.collect() for table in mba_spark.clusters(frame(spark, baskets), method="average", n_clusters=4)
    )
    groups = (
        pd.DataFrame(items, columns=items[0].__fields__)
        .groupby("cluster")["item"]
        .apply(lambda own: "".join(sorted(own)))
    )
    assert sorted(groups) == ["abc", "def", "g", "h"]
    distances = [
        1 - oracle.count(baskets, pair) / sum(bool(set(pair) & set(b)) for b in baskets)
        for pair in combinations("abcdefgh", 2)
    ]
    assert merges[0].height == pytest.approx(np.min(distances))


def test_a_question_names_the_column_that_it_lacks(spark):
    with pytest.raises(mba_spark.InputError, match="customer_col"):
        mba_spark.next_visit(frame(spark, ["ab"]), 1)


def test_a_stray_date_makes_no_change_and_nobody_segments_by_customer(spark, shop):
    shop = shop.copy()
    shop.loc[0, "time"] = datetime(1970, 1, 1)
    baskets = in_spark(spark, shop)
    found = mba_spark.changes(baskets, mba_spark.find_associations(baskets, min_count=20)).collect()
    assert [row["items"] for row in found] == [["c", "d"]]
    with pytest.raises(mba_spark.ConfigError, match="identifies customers"):
        mba_spark.segment_items(baskets, "Customer")
