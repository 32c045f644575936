"""The shop is large enough to matter, and a run that makes every table is right on it."""

import tomllib
from math import ceil
from pathlib import Path

import pyarrow.parquet as pq

from tests.real_size import expected, files, shop
from tests.real_size.cases import assert_read, assert_review, assert_same, uses


def test_the_shop_spans_batches_tasks_and_row_groups(spark, folder):
    stored, n_tasks = pq.ParquetFile(files.parquet(folder)), spark.sparkContext.defaultParallelism
    assert stored.metadata.num_rows == len(shop.lines()) >= 300_000
    assert n_tasks > 1
    assert stored.num_row_groups >= 2 * n_tasks
    assert stored.metadata.row_group(0).num_rows > 50_000
    # Text files are split between tasks from 4 MB. The case for `input.multiline` shows that happen.
    assert Path(files.csv(folder)).stat().st_size > n_tasks * 4 * 2**20


@uses({"products.path": files.products, "segments.by": ["store"], "evaluation.enabled": True})
def test_every_table_is_the_same_from_parquet_and_csv(case):
    run, of_csv = case.run(only=""), case.run(only="", changes={"input.path": files.csv})
    assert run.manifest["not_made"] == {}
    assert "evaluation" in run.tables
    assert run.manifest["tables"] == of_csv.manifest["tables"]
    for name in run.tables:
        assert_same(of_csv.table(name), run.table(name))
    assert b"Gin" in run.read("report.html")

    ledger, sales = expected.ledger(), expected.sales()
    assert_read(run, ledger)
    assert_read(of_csv, ledger)
    # The lowest round support that rests on ten baskets.
    min_count = ceil(0.0002 * sales.receipt_id.nunique())
    assert_same(run.table("itemsets"), expected.itemsets(sales, min_count))
    assert_same(run.table("rules"), expected.rules(sales, min_count))
    assert_same(run.table("pairs"), expected.pairs(sales, min_count=2).query("item < other"))
    assert_same(run.table("similar_items"), expected.similar_items(sales, min_count=2, top_k=20))
    assert_same(run.table("trade_hours").query("freq > 0"), expected.trade_hours(sales))
    review = expected.review(sales, ["department", "category", "type"])
    assert_review(run, review)


@uses({"window.run_date": shop.LAST_DAY})
def test_a_sound_night_passes_the_gates_of_nightly_toml(case):
    nightly = tomllib.loads((Path(__file__).parents[2] / "conf" / "nightly.toml").read_text())
    given = {f"{section}.{key}": value for section in nightly for key, value in nightly[section].items()}
    lines = shop.lines()
    window = lines[lines.sold_at >= shop.DAYS[-given["window.days"]]]
    assert_read(case.run(changes=given), expected.ledger(window))
