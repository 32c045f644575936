"""`Analysis` and `run`, as a notebook uses them."""

from datetime import datetime, timedelta

import pandas as pd
import pytest

import mba_spark as mba
from mba_spark.analysis import shop as reading
from mba_spark.report.figures import PLOTS
from tests import oracle
from tests.interfaces import as_options, assert_interfaces_agree, settings_for
from tests.samples import counts, random_baskets, rule_counts

BASKETS = random_baskets(3, 400, planted=["ab", "cd"])
NAMES = dict(zip("abcdefg", ["Toast", "Coffee", "Gin", "Tonic", "Jam", "Tea", "Cake"], strict=True))
LINES = pd.DataFrame(
    [
        (
            receipt,
            item,
            NAMES[item],
            datetime(2025, 3, 3, 8) + timedelta(receipt // 30, hours=receipt % 9),
            "NS"[receipt % 2],
        )
        for receipt, basket in enumerate(BASKETS)
        for item in basket
    ],
    columns=["Receipt", "SKU", "Description", "Time", "Region"],
)


@pytest.fixture(scope="module")
def shop(spark):
    with mba.Analysis(LINES, {"mining": {"min_count": 24}}) as shop:
        yield shop


def test_other_thresholds_do_not_read_the_input_again(shop, monkeypatch):
    monkeypatch.setattr(reading, "read_input", lambda *_, **__: pytest.fail("read again"))
    assert counts(shop.table("itemsets")) == oracle.itemsets(BASKETS, 24)
    lower = {"mining": {"min_support": 0.025}, "rules": {"min_confidence": 0.6, "consequent": "coffee"}}
    expected = {sides: n for sides, n in oracle.rules(BASKETS, 10, 0.6).items() if sides[1] == ("b",)}
    assert rule_counts(shop.table("rules", lower)) == expected
    assert shop.table("segment_items", {"segments": {"by": "weekday", "top_k": 1}}).count() == 7


def test_settings_that_change_the_baskets_are_obeyed(shop):
    assert shop.table("items", {"cleaning": {"exclude_items": "Toast"}}).count() == 6
    assert shop.table("segment_items", {"segments": {"by": "region", "top_k": 1}}).count() == 2
    assert shop.table("items").count() == 7


def test_a_threshold_that_rose_is_told(shop):
    with pytest.warns(UserWarning, match="pairs: Its threshold rose from 2 to"):
        assert 0 < shop.table("pairs", {"limits": {"itemsets": 15}}).count() <= 15


def test_names_stand_beside_codes(shop):
    rule = shop.table("rules", names=True).orderBy("leverage", ascending=False).first()
    assert (rule.antecedent_names, rule.consequent_names) == (
        [NAMES[code] for code in rule.antecedent],
        [NAMES[rule.consequent[0]]],
    )


def test_about_counts_at_any_support(shop):
    holding = [basket for basket in BASKETS if set("efgc") <= set(basket)]
    found = shop.about(["jam", "Tea", "g", "GIN"])
    assert 0 < found.freq == len(holding) < 24
    assert dict(zip(found.others.item_name, found.others.freq, strict=True)) == {
        NAMES[item]: n for item in "abd" if (n := sum(item in basket for basket in holding))
    }
    assert "Jam + Tea + Cake + Gin" in repr(found)
    with pytest.raises(mba.ConfigError, match='Did you mean "Toast"'):
        shop.about("Tost")


@pytest.mark.slow
def test_a_run_in_the_callers_session_has_the_plots_of_the_analysis(shop, spark, tmp_path):
    before = sorted(spark.sql("set").collect())
    run = mba.run({"mining": {"min_count": 24}, "output": {"path": tmp_path}}, lines=LINES)
    assert sorted(spark.sql("set").collect()) == before
    assert (
        run.manifest["audit"]["lines"]
        == shop.audit["lines"]
        == {"read": len(LINES), "kept": len(LINES), "dropped": {}}
    )
    assert set(run.table("pairs", names=True).other_name) <= set(NAMES.values())
    for name in PLOTS:
        assert run.plot(name).data
    for name in ("network", "heat_map", "dendrogram"):
        assert shop.plot(name).to_json() == run.plot(name).to_json()
        assert "Tonic" in shop.plot(name).to_json()


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda shop: shop.table("rule"), mba.ConfigError, "Did you mean rules"),
        (lambda shop: shop.plot("pie"), mba.ConfigError, "network"),
        (lambda shop: shop.table("bundles"), mba.InputError, "with input.amount_col, or"),
        (
            lambda shop: shop.table("items", {"products": {"level": "aisle"}}),
            mba.ConfigError,
            "products.path",
        ),
        (
            lambda shop: mba.Analysis(LINES, {"input": {"item_col": "SKUs"}}),
            mba.InputError,
            'input.item_col = "SKU"',
        ),
        (lambda shop: mba.Analysis([1, 2]), mba.InputError, "not a list"),
        (lambda shop: mba.run({"gates": {"min_baskets": 401}}, lines=LINES), mba.GateFailed, "400 baskets"),
    ],
)
def test_errors_are_in_the_spelling_of_the_settings(shop, ask, error, message):
    with pytest.raises(error, match=message) as refusal:
        ask(shop)
    assert "--" not in str(refusal.value)


def test_a_file_that_came_twice_is_refused_until_its_gate_is_loosened(spark, tmp_path):
    for name in ("sales.csv", "sales (1).csv"):
        LINES[:200].to_csv(tmp_path / name, index=False)
    with pytest.raises(mba.GateFailed, match=r"count twice.*gates\.max_repeated_files is 0"):
        mba.Analysis(tmp_path)
    with mba.Analysis(tmp_path, {"gates": {"max_repeated_files": 1}}) as shop:
        assert shop.audit["lines"]["read"] == 400
        with pytest.raises(mba.GateFailed, match="min_baskets"):
            shop.table("items", {"gates": {"min_baskets": 1000}})


def test_a_corrected_file_is_read_afresh_while_the_first_analysis_is_open(spark, tmp_path):
    def written(item):
        lines = (f"{order},tea\n{order},{item if order == 3000 else 'jam'}\n" for order in range(6000))
        (tmp_path / "sales.csv").write_text("".join(["order,item\n", *lines]))
        return tmp_path / "sales.csv"

    with mba.Analysis(written("egg")), mba.Analysis(written("ham")) as corrected:
        assert {row.item for row in corrected.table("items").collect()} == {"tea", "jam", "ham"}


def test_closing_releases_everything(spark):
    spark.catalog.clearCache()
    with mba.Analysis(LINES[:60]) as shop:
        shop.table("similar_items")
        with pytest.raises(mba.ConfigError, match="rule filter"):
            shop.table("rules", {"rules": {"top_k": 1, "where": "lifted > 1"}})
    with shop:
        shop.table("itemsets")
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


@pytest.mark.slow
def test_every_interface_gives_the_same_tables_of_online_retail(spark, command, data, tmp_path):
    path = data / "online_retail" / "online_retail.csv.gz"
    frame = spark.read.csv(str(path), header=True, escape='"').repartition(2).cache()
    assert command("run", path, "--output", tmp_path / "command", *as_options(settings_for(0.02)))[0] == 0
    assert_interfaces_agree(mba.load(tmp_path / "command"), frame, tmp_path / "run", min_support=0.02)
