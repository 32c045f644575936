"""The whole job on the demo shop and on small files."""

import json
from datetime import date, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mba_spark import ConfigError, InputError, load, pipeline
from mba_spark.analysis import steps
from mba_spark.demo.shop import Shop
from mba_spark.nightly.progress import Progress
from mba_spark.settings.loading import load_settings
from tests.samples import T, write_lines

SHOP = Shop(24_000, 300, seed=11, mean_size=6)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    SHOP.write(folder)
    return folder


@pytest.fixture(scope="module")
def run(spark, shop):
    overrides = {
        "input.path": str(shop / "lines"),
        "products.path": str(shop / "products.parquet"),
        "segments.by": "daypart",
        "mining.min_support": 0.003,
        "output.path": str(shop / "out"),
    }
    pipeline.run(spark, load_settings(overrides=overrides), Progress())
    return load(shop / "out")


def planted(*when):
    return [frozenset(pattern.items) for pattern in SHOP.patterns if pattern.when in when]


def test_a_default_run_writes_everything_that_its_input_allows(run):
    assert run.manifest["not_made"] == {}
    assert {"report.html", "report.xlsx", "also_bought.csv"} <= set(run.manifest["files"])
    assert {name: len(run.arrow(name)) for name in run.tables} == run.manifest["tables"]
    # This shop's customers have no tastes, so no two items are alike. Nor does its last week differ.
    assert [name for name, n_rows in run.manifest["tables"].items() if not n_rows] == [
        "substitutes",
        "movers",
    ]
    assert run.recommend(["Gin"], top_k=1)[0].item == "Tonic"


def test_findings_are_the_planted_patterns(run):
    found = set(map(frozenset, run.table("findings")["items"]))
    assert {
        pattern for pattern in planted("always") if pattern <= set(run.table("items")["item"][:110])
    } <= found
    assert all(
        any(items <= pattern for pattern in planted("always", "morning", "early", "late")) for items in found
    )


def test_each_question_finds_its_planted_case(run):
    changes = run.table("changes")
    assert dict(zip(changes.change, map(frozenset, changes["items"]), strict=True)) == {
        "gone": planted("early")[0],
        "new": planted("late")[0],
    }
    assert run.table("next_visit").query("not is_repeat")[["item", "other"]].to_numpy().tolist() == [
        ["Coffee press", "Coffee filters"]
    ]
    particular = run.table("segment_rules").query("is_particular")
    assert set(particular.segment) == {"Morning"}
    assert set.intersection(*map(set, particular.antecedent + particular.consequent)) == {
        "Croissants",
        "Orange juice",
    }
    bundles = run.table("bundles").sort_values("rank")
    assert bundles.is_cross_category.is_monotonic_decreasing
    assert bundles.query("not is_cross_category")["items"].iloc[0] == ["Baby wipes", "Nappies"]
    assert (["Red wine", "Steak"], "Steak") in zip(bundles["items"], bundles.driver, strict=True)
    cluster = run.table("clusters").set_index("item").cluster
    assert cluster["Pasta"] == cluster["Pasta sauce"] != cluster["Nappies"] == cluster["Baby wipes"]
    wine = run.table("category_findings").query("category == 'Wine and spirits'")
    assert sorted(wine["items"]) == [["Gin", "Tonic"], ["Red wine", "Steak"]]


def test_an_unchanged_shop_shows_no_change_between_overlapping_windows(job, tmp_path):
    Shop(12_000, 200, seed=5, mean_size=6, seasons=False).write(tmp_path)
    window = {"window__days": 35, "window__run_date": "2025-06-01", "changes__days_back": 21}
    run = job(tmp_path / "lines", "changes", mining__min_count=20, **window)
    assert run.manifest["compared_days"] == {
        "earlier": ["2025-04-07", "2025-04-27"],
        "later": ["2025-05-12", "2025-06-01"],
    }
    assert run.manifest["tables"] == {"changes": 0}


def test_customers_segment_by_a_joined_trait_and_their_ids_reach_no_file(job, tmp_path):
    rows = [
        f"{n},{item},2025-03-{1 + n % 20:02} 10:00,SECRET{n % 9},2"
        for n in range(90)
        for item in ("ab", "cd")[n % 2]
    ]
    (tmp_path / "in.csv").write_text("\n".join(["basket_id,item,time,customer_id,amount", *rows]))
    (tmp_path / "who.csv").write_text(
        "Age;Customer ID\n" + "".join(f"{'young' if n else 'old'};SECRET{n}\n" for n in range(8))
    )
    joined = {"segments__customers": str(tmp_path / "who.csv"), "mining__min_count": 5}
    run = job(tmp_path / "in.csv", "", segments__by="age", **joined)
    sizes = run.table("segment_items").groupby("segment").n_baskets.first().to_dict()
    # The others are one customer each.
    assert sizes == {"young": 70}
    assert not any("SECRET" in str(run.arrow(name).to_pydict()) for name in run.tables)
    assert not any(
        b"SECRET" in run.read(name)
        for name in ("manifest.json", *run.manifest["files"])
        if name != "report.html"
    )
    assert b"SECRET1" not in run.read("report.html")
    with pytest.raises(ConfigError, match="identifies customers"):
        job(tmp_path / "in.csv", segments__by="customer_id", **joined)


def test_only_skips_the_work(job, tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "frequent_itemsets", lambda *_, **__: pytest.fail("mined"))
    run = job(write_lines(tmp_path / "t.csv", T), "items similar_items")
    assert sorted(path.name for path in Path(run.folder).iterdir() if path.is_dir()) == [
        "items",
        "similar_items",
    ]
    with pytest.raises(ConfigError, match="Did you mean rules"):
        job(tmp_path / "t.csv", "rule")
    with pytest.raises(ConfigError, match="--amount-col"):
        job(tmp_path / "t.csv", "bundles")


@pytest.mark.parametrize(("column", "values"), [("store", "AB"), ("date", ["2025-03-01", "2025-03-04"])])
def test_reused_receipt_numbers_stop_the_run_until_both_columns_are_named(job, tmp_path, column, values):
    path = tmp_path / "in.csv"
    path.write_text(f"receipt,item,{column}\n1,a,{values[0]}\n1,b,{values[1]}\n")
    with pytest.raises(InputError, match=f"--basket-col receipt --basket-col {column}"):
        job(path, input__basket_col="receipt")
    assert job(path, input__basket_col=["receipt", column]).manifest["n_baskets"] == 2


def test_night_trade_is_noted_until_the_zones_are_set(job, tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("basket_id,item,time\n1,a,2025-03-02 01:30\n2,a,2025-03-02 15:00\n")
    assert "probably in UTC" in job(path).manifest["audit"]["notes"][-1]
    audit = job(path, input__stored_zone="UTC", input__shop_zone="America/New_York").manifest["audit"]
    assert (audit["first_day"], audit["notes"]) == ("2025-03-01", [])


def test_a_window_reads_only_its_own_partitions(job, tmp_path):
    for back in range(60):
        folder = tmp_path / "in" / f"date={date(2025, 3, 1) - timedelta(back)}"
        folder.mkdir(parents=True)
        (folder / "lines.csv").write_text(f"basket_id,item\n{back},a\n")
    manifest = job(tmp_path / "in", window__days=28, window__run_date="2025-02-20").manifest
    assert (manifest["audit"]["lines"], manifest["run_date"]) == (
        {"read": 28, "kept": 28, "dropped": {}},
        "2025-02-20",
    )


def test_catalog_tables_in_and_out(spark, job, tmp_path):
    spark.read.csv(str(write_lines(tmp_path / "t.csv", T)), header=True).write.saveAsTable("till")
    for min_count, n_itemsets in ((2, 7), (4, 1)):
        job("table:till", "itemsets", mining__min_count=min_count, output__catalog_prefix="default.basket_")
        assert spark.table("basket_itemsets").count() == n_itemsets


def test_a_file_that_is_cut_short_is_bad_input(job, shop, tmp_path):
    whole = (shop / "lines" / "part-0000.parquet").read_bytes()
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.parquet").write_bytes(whole)
    (tmp_path / "in" / "b.parquet").write_bytes(whole[:5000])
    with pytest.raises(InputError, match=r"b\.parquet"):
        job(tmp_path / "in")


def test_a_newer_format_is_refused(job, tmp_path):
    manifest = Path(job(write_lines(tmp_path / "t.csv", T)).folder) / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade mba-spark"):
        load(tmp_path / "out")


def test_a_future_run_date_is_refused(job, tmp_path):
    with pytest.raises(ConfigError, match="in the future"):
        job(write_lines(tmp_path / "t.csv", T), window__run_date="2999-01-01")


def test_a_column_that_later_files_gained_is_read(spark, job, tmp_path):
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"basket_id": [1], "item": ["a"]}), tmp_path / "in" / "1.parquet")
    pq.write_table(
        pa.table({"basket_id": [2], "item": ["a"], "quantity": [-1]}), tmp_path / "in" / "2.parquet"
    )
    assert job(tmp_path / "in").manifest["audit"]["lines"]["dropped"] == {"return": 1}


def test_the_default_similarity_floor_rises_to_keep_within_the_limit(job, tmp_path):
    run = job(write_lines(tmp_path / "t.csv", T), "pairs", limits__itemsets=5)
    assert (run.manifest["similarity_floor"], run.manifest["tables"]) == (3, {"pairs": 2})


def test_lists_in_a_parquet_text_column_are_not_mined_as_items(job, tmp_path):
    pq.write_table(pa.table({"order_id": [1, 2, 3], "items": ["a|b", "a", "b|c"]}), tmp_path / "in.parquet")
    with pytest.raises(InputError, match="--layout baskets --item-col items"):
        job(tmp_path / "in.parquet")
