"""Spark runs a task again when an executor is lost, and stops the job if the task's output then differs."""

from collections import Counter
from hashlib import sha256
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mba_spark
from mba_spark.demo.shop import Shop
from tests.deployed.cluster import events, finish, submit
from tests.interfaces import assert_runs_agree

JOB = Path(__file__).with_name("retries.py")
ENV = {"PYTHONPATH": str(JOB.parents[2]), "SPARK_SCALA_VERSION": "2.13"}
# The workers then start with our modules loaded, which halves the time.
WARM = "spark.python.daemon.module=mba_spark.nightly.daemon"


@pytest.fixture(autouse=True)
def shop_with_returns(tmp_path):
    """Three files, over which each receipt's lines are spread."""
    shop = Shop(3000, 100, seed=5, mean_size=3)
    shop.write(tmp_path / "shop")
    lines = shop.lines().to_pandas()
    returns = lines[::40].assign(
        basket_id=lambda sold: sold.basket_id + 10**6,
        quantity=lambda sold: -sold.quantity,
        amount=lambda sold: -sold.amount,
        time=lambda sold: sold.time + np.timedelta64(1, "h"),
    )
    both = pa.concat_tables([shop.lines(), pa.Table.from_pandas(returns, shop.lines().schema, False)])
    for part in range(3):
        pq.write_table(
            both.take(np.arange(part, len(both), 3)), tmp_path / f"shop/lines/part-{part:04}.parquet"
        )


def test_each_task_gives_the_same_output_in_another_process_and_with_its_input_reversed(start, tmp_path):
    # The second run's processes also hash strings differently, and get memory with other bytes in it.
    for order, seed in (("forwards", "1"), ("backwards", "2")):
        env = {"PYTHONHASHSEED": seed, "MALLOC_PERTURB_": seed, "ARROW_DEFAULT_MEMORY_POOL": "system"}
        conf = [WARM, *(f"spark.executorEnv.{name}={value}" for name, value in env.items())]
        finish(submit(start, "local[2]", JOB, "watch", order, conf=conf, **ENV))
    forwards, backwards = (
        {file.name: sha256(file.read_bytes()).digest() for file in (tmp_path / order).iterdir()}
        for order in ("forwards", "backwards")
    )
    assert len(forwards) == len(backwards) > 100
    assert sorted(name for name, output in forwards.items() if output not in backwards.values()) == []
    assert Counter(forwards.values()) == Counter(backwards.values())
    run = mba_spark.load(tmp_path / "forwards-out")
    assert {"next_visit", "segment_rules", "substitutes", "also_bought"} <= set(run.tables)
    assert run.manifest["audit"]["lines"]["dropped"]["return of an earlier purchase"]


def test_an_executor_lost_in_the_middle_of_an_early_or_a_late_stage_changes_no_table(start, tmp_path):
    stages = ("no stage", "Reading baskets", "Next visit")
    said = finish(submit(start, "local-cluster[2,1,1024]", JOB, "lose", *stages, conf=[WARM], **ENV))
    assert len(events(tmp_path, "ExecutorRemoved")) >= 2
    # Spark can sometimes recover from a task whose output changed, and then only says so.
    assert " INFO DAGScheduler" in said
    assert "Checksum of map output changes" not in said
    for stage in stages[1:]:
        assert (tmp_path / f"lost in {stage}").exists()
        assert_runs_agree(mba_spark.load(tmp_path / stage), mba_spark.load(tmp_path / stages[0]))
