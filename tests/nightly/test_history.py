import shutil
from datetime import date
from itertools import count

import pyarrow as pa
import pytest

from mba_spark.engine.blocks import Rows
from mba_spark.errors import ConfigError, SparkFailed
from mba_spark.nightly.catalog import CatalogTable
from mba_spark.nightly.history import write_history
from mba_spark.nightly.publishing import Output
from mba_spark.settings.loading import load_settings
from mba_spark.tables import Result
from tests.nightly.history_contract import assert_a_rerun_replaces_its_own_date
from tests.samples import T, write_lines


@pytest.fixture
def schema(spark, tmp_path):
    spark.sql(f"CREATE DATABASE shop LOCATION '{tmp_path / 'shop'}'")
    yield "shop"
    spark.sql("DROP DATABASE shop CASCADE")


@pytest.fixture
def published(spark, schema, tmp_path):
    """Publishes a run of two tables that each hold one word, and gives what writes its history."""
    output = Output(spark, str(tmp_path / "out"))

    def publish(word):
        manifest = {"tables": {}, "run_date": "2025-03-01", "n_baskets": 1, "n_items": 1, "min_count": None}
        manifest["audit"] = {"first_day": None, "last_day": None}
        with output.new_run(date(2025, 3, 1)) as folder:
            manifest |= folder.write(
                Result(dict.fromkeys(["items", "rules"], Rows.of(pa.table({"item": [word]}))))
            )
            output.publish(folder, manifest := manifest | {"run_id": folder.id})
        return lambda: write_history(folder, manifest, "shop.", lambda: output.is_overtaken(folder.id))

    return publish


def seen(spark):
    """For each run that is listed, its word in each table."""
    joined = "shop.runs LEFT JOIN shop.items USING (run_id) LEFT JOIN shop.rules USING (run_id)"
    return [tuple(row) for row in spark.sql(f"SELECT items.item, rules.item FROM {joined}").collect()]


def after_each_write(monkeypatch, then):
    overwrite, writes = CatalogTable.overwrite, count(1)
    monkeypatch.setattr(CatalogTable, "overwrite", lambda *given: (overwrite(*given), then(next(writes))))


@pytest.mark.slow
def test_a_rerun_replaces_its_own_date_in_plain_tables(spark, job, schema, tmp_path):
    assert_a_rerun_replaces_its_own_date(spark, job, tmp_path, schema)


def test_wherever_a_rerun_is_killed_a_reader_sees_the_night_whole_or_not_at_all(
    spark, published, monkeypatch, tmp_path
):
    published("old")()
    # A driver that dies between a task's commit and the job's leaves the task's files where Hadoop looks.
    for table in (tmp_path / "shop").iterdir():
        task = table / "_temporary" / "0" / "task_202503010000_0001_m_000000"
        shutil.copytree(table / "run_date=2025-03-01", task / "run_date=2025-03-01")
    views = [seen(spark)]
    after_each_write(monkeypatch, lambda _: views.append(seen(spark)))
    published("new")()
    assert views == [[("old", "old")], [], [], [], [("new", "new")]]
    assert spark.table("shop.items").count() == spark.table("shop.rules").count() == 1


def test_overlapping_runs_of_one_date_list_no_mixed_night(spark, published, monkeypatch):
    slow = published("slow")
    after_each_write(monkeypatch, lambda n: n == 2 and published("quick")())
    with pytest.raises(SparkFailed, match=r"A newer run for 2025-03-01.*\nRun that date again"):
        slow()
    assert seen(spark) == []
    published("again")()
    slow()
    assert seen(spark) == [("again", "again")]


def test_a_night_whose_rows_were_lost_is_not_listed(spark, published, monkeypatch):
    after_each_write(monkeypatch, lambda n: n == 3 and spark.sql("TRUNCATE TABLE shop.items"))
    with pytest.raises(SparkFailed, match=r"The rows in shop\.items are not those"):
        published("lost")()
    assert seen(spark) == []


@pytest.mark.parametrize("verb", ["check", "run"])
@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("history_prefix=nowhere.", 'output.history_prefix = "nowhere.": '),
        ("catalog_prefix=no.where.", 'output.catalog_prefix = "no.where.": '),
        ("history_prefix=shop.mine_", "shop.mine_runs exists, and is no history"),
        ("catalog_prefix=shop.kept_", "shop.kept_rules holds a history"),
    ],
)
def test_a_bad_destination_is_refused_before_the_input_is_opened(
    spark, command, schema, tmp_path, verb, setting, message
):
    spark.sql("CREATE TABLE shop.mine_runs (run_id string, run_date date) USING parquet")
    spark.sql(
        "CREATE TABLE shop.kept_rules (run_id string, run_date date) USING parquet PARTITIONED BY (run_date)"
    )
    status, _, err = command(verb, "unread.csv", "--output", tmp_path / "out", "--set", f"output.{setting}")
    assert (status, message in err) == (2, True), err


def test_check_tries_every_destination_and_leaves_nothing(spark, command, schema, tmp_path):
    lines = write_lines(tmp_path / "t.csv", T)
    before = sorted(tmp_path.rglob("*"))
    prefixes = ("--set", "output.history_prefix=shop.nightly_", "--set", "output.catalog_prefix=shop.")
    assert command("check", lines, "--output", tmp_path / "new" / "out", *prefixes)[0] == 0
    status, _, err = command("check", lines, "--output", lines / "out")
    assert (status, "Choose another --output" in err, "Reading baskets" in err) == (2, True, False)
    assert sorted(tmp_path.rglob("*")) == before
    assert spark.sql("SHOW TABLES IN shop").where("not isTemporary").count() == 0


def test_one_prefix_cannot_serve_both():
    with pytest.raises(ConfigError, match="name the same tables"):
        load_settings({"output": {"history_prefix": "shop.", "catalog_prefix": "shop."}})


def test_a_run_of_fewer_tables_cannot_thin_out_a_night(spark, published, job, tmp_path):
    published("whole")()
    night = {"output__history_prefix": "shop.", "window__run_date": "2025-03-01"}
    with pytest.raises(ConfigError, match="whose rules this one would delete"):
        job(write_lines(tmp_path / "lines.csv", T), only="itemsets", **night)
    assert seen(spark) == [("whole", "whole")]
