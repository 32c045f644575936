"""The same work through each interface, on inputs that nothing was tuned to."""

import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks import inputs
from benchmarks.peer_job import rusket
from benchmarks.peers import fingerprint
from benchmarks.timing import every_table, heading, last_manifest, our_job, row, timed
from benchmarks.workers import TWO_EXECUTORS, submit

_SESSION = """
import sys, time
from pyspark.sql import SparkSession, functions as F
spark = (SparkSession.builder.master("local[*]").config("spark.driver.memory", "16g")
    .config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").getOrCreate())
lines, out = spark.read.parquet(sys.argv[1]), sys.argv[2]
"""
_RUN = """
import mba_spark as mba
mining = {"mining": {"min_count": int(sys.argv[4])}, "rules": {"min_confidence": 0.3}}
spark.range(1).count()
start = time.perf_counter()
mba.run(mining | {"products": {"path": sys.argv[3]}, "output": {"path": out}}, spark=spark, lines=lines)
print("TIMED", time.perf_counter() - start)
"""
_FIT = """
from {module} import FPGrowth
start = time.perf_counter()
baskets = lines.groupBy("basket_id").agg(F.collect_set("item").alias("items"))
baskets.write.parquet(f"{{out}}/baskets")
baskets = spark.read.parquet(f"{{out}}/baskets")
print("TIMED", time.perf_counter() - start)
start = time.perf_counter()
model = FPGrowth(minSupport=float(sys.argv[3]), minConfidence=0.3, numPartitions=2).fit(baskets)
model.freqItemsets.persist().write.parquet(f"{{out}}/itemsets")
model.associationRules.write.parquet(f"{{out}}/rules")
print("TIMED", time.perf_counter() - start)
"""
_PATIENCE_SECONDS = 480
_UNTUNED = {"n_products": 60_000, "seed": 99, "mean_size": 14}


def script(work: Path, body: str, lines: Path, *arguments: object) -> list[float]:
    """The seconds that it says its steps took, in a plain session that is already running. Empty if it is stopped."""
    shutil.rmtree(work / "out", ignore_errors=True)
    command = [sys.executable, "-c", _SESSION + body, lines, work / "out", *arguments]
    return list(map(float, re.findall(r"TIMED (\S+)", timed(command, timeout=_PATIENCE_SECONDS).said)))


def through_each(work: Path, n_baskets: int, min_count: int) -> list[dict[str, float]]:
    shop = inputs.shop(work, n_baskets, **_UNTUNED)
    job, heap = (
        every_table(shop, min_count),
        ("spark.executor.memory=3g", "spark.scheduler.minRegisteredResourcesRatio=1"),
    )
    columns, n_rows = [], []
    for interface in (
        lambda: our_job(work, *job).seconds,
        lambda: script(work, _RUN, job[0], shop / "products.parquet", min_count)[0],
        # Its start, which waits for the executors, is left out.
        lambda: (
            submit(work, TWO_EXECUTORS, *job, conf=heap)
            and sum(
                seconds
                for stage, seconds in last_manifest(work)["timings"].items()
                if stage != "Starting Spark"
            )
        ),
    ):
        columns.append({"Whole run": interface(), **last_manifest(work)["timings"]})
        n_rows.append(last_manifest(work)["tables"])
    assert n_rows[0] == n_rows[1] == n_rows[2]
    return columns


def each_table(work: Path) -> None:
    sizes = {20_000: 20, 400_000: 40}
    columns = [column for size in sizes.items() for column in through_each(work, *size)]
    heading(
        "Seconds", *(f"{n:,} baskets: {name}" for n in sizes for name in ("command", "`run`", "spark-submit"))
    )
    for stage in columns[0]:
        row(stage, *(own.get(stage, "") for own in columns))


def drop_in(work: Path, n_baskets: int = 1_000_000, min_count: int = 50) -> None:
    """MLlib may be stopped, so the itemsets of both are compared with those of a third miner."""
    lines = inputs.generated(work, n_baskets, seed=inputs.SHOP_SEED)
    peer, _ = rusket(str(lines), min_count, min_confidence=0.3)
    expected = fingerprint([peer["items"]], peer["freq"].to_numpy())
    heading(f"{n_baskets:,} baskets in a plain session, s", "The caller's groupBy", "Fit, and both tables")
    for module in ("mba_spark.ml", "pyspark.ml.fpm"):
        if seconds := script(work, _FIT.format(module=module), lines, (min_count - 0.5) / n_baskets):
            itemsets = pq.read_table(work / "out" / "itemsets")
            assert np.array_equal(fingerprint([itemsets["items"]], itemsets["freq"].to_numpy()), expected)
        assert seconds or module != "mba_spark.ml", "the drop-in was stopped, so nothing of ours was compared"
        row(module, *seconds or ("", f"stopped after {_PATIENCE_SECONDS}"))


def main(data: Path, work: Path) -> None:
    each_table(work)
    drop_in(work)
