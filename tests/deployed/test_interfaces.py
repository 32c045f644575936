import json
import os
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
import pytest

import mba_spark
from mba_spark.demo.shop import Shop
from tests import oracle
from tests.deployed.cluster import QUICK_JVM, events, finish, free_port, standalone_cluster, submit, wait_for
from tests.interfaces import as_options, settings_for

NIGHTLY = Path(__file__).parents[2] / "jobs" / "nightly.py"
COMMAND = Path(sys.executable).with_name("mba-spark")
STORED = Path(__file__).parents[1] / "stored" / "format-1"
MINING = ("--min-count", 10, "--min-confidence", 0.3, "--only", "itemsets,rules", "--output", "out")


def assert_exact(folder, baskets, output="out"):
    run = mba_spark.load(folder / output)
    itemsets, rules = run.table("itemsets"), run.table("rules")
    assert sorted(zip(map(tuple, itemsets["items"]), itemsets.freq, strict=True)) == sorted(
        oracle.itemsets(baskets, 10, 5).items()
    )
    sides = zip(map(tuple, rules.antecedent), map(tuple, rules.consequent), strict=True)
    assert sorted(sides) == sorted(oracle.rules(baskets, 10, 0.3, 5))
    return run


def assert_ended(processes):
    assert all(process.status() == "zombie" for process in psutil.wait_procs(processes, 60)[1])


def statuses(output):
    return [json.loads(file.read_text()) for file in sorted(output.glob("status/*.json"))]


def test_the_command_is_quiet_and_survives_being_killed_at_each_stage(start, shop, tmp_path):
    lines, baskets = shop
    out, earlier = tmp_path / "out", "runs/2020-01-01_20200102T030000000_0000"
    shutil.copytree(mba_spark.load(STORED).folder, out / earlier)
    (out / "latest.json").write_text(json.dumps({"run": earlier}))

    def assert_untouched():
        assert mba_spark.load(out).folder == str(out / earlier)
        assert [file.parent for file in out.rglob("manifest.json")] == [out / earlier]

    for done in ("Starting Spark", "Reading baskets", "Mining itemsets", "Z Itemsets"):
        job = start(COMMAND, "run", lines, *MINING)
        wait_for(lambda job=job, done=done: done in job.log.read_text())
        family = job.children(recursive=True)
        job.kill()
        assert_ended(family)
        assert_untouched()
    assert [status["outcome"] for status in statuses(out)][-3:] == ["running"] * 3
    for is_due in (psutil.Process.children, lambda job: "Reading baskets" in job.log.read_text()):
        job = start(COMMAND, "run", lines, *MINING)
        wait_for(partial(is_due, job))
        family = job.children()
        job.send_signal(signal.SIGINT)
        assert "Traceback" not in finish(job, status=130)
        assert_ended(family)
        assert statuses(out)[-1]["outcome"] == "interrupted"
    assert_untouched()
    # As where the virtual environment is not activated.
    bare = {"PYSPARK_PYTHON": "", "PATH": f"{Path(shutil.which('java')).parent}:/usr/bin:/bin"}
    said = finish(start(COMMAND, "run", lines, *MINING, **bare))
    assert not re.search(r"WARN|INFO|Warning|Exception", said), said
    assert_exact(tmp_path, baskets)


COUNT_THREADS = """
import os, sys

def count():
    with open(os.environ["FORKS"], "a") as file:
        print("daemon" if "daemon" in sys.argv[0] else "driver", len(os.listdir("/proc/self/task")), file=file)

os.register_at_fork(before=count)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")
def test_the_command_forks_beside_no_thread_and_writes_umlauts_in_any_locale(start, shop, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(COUNT_THREADS)
    env = {"PYTHONPATH": f"{tmp_path}:{NIGHTLY.parents[1]}", "FORKS": str(tmp_path / "forks")}
    # With colours there is a spinner, which is a thread.
    env |= {"FORCE_COLOR": "1", "LC_ALL": "", "LANG": "xx_XX.UTF-8", "JAVA_TOOL_OPTIONS": "-XX:+UseSerialGC"}
    # Spark writes the findings, and Python's workers the rest.
    asked = ("--only", "itemsets,rules,findings", "--output", "März")
    assert "März/runs" in finish(start(COMMAND, "run", shop[0], *MINING[:4], *asked, **env))
    assert len(assert_exact(tmp_path, shop[1], "März").table("findings"))
    assert [path.name for path in tmp_path.glob("M*")] == ["März"]
    assert set((tmp_path / "forks").read_text().splitlines()) == {"driver 1", "daemon 1"}


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Java's file names are always UTF-8")
@pytest.mark.parametrize("output", [("--output", "März"), ("--config", "job.toml")])
def test_spark_submit_refuses_names_that_its_locale_would_garble(start, shop, tmp_path, output):
    (tmp_path / "job.toml").write_text('[output]\npath = "März"')
    said = finish(submit(start, "local[1]", NIGHTLY, shop[0], *output, LC_ALL="C"), status=2)
    assert "Set LC_ALL=C.UTF-8 for spark-submit" in said
    assert "Reading baskets" not in said
    assert not list(tmp_path.glob("M*"))


def test_a_full_disk_leaves_the_last_run_whole(start, shop, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "none", out], capture_output=True).returncode:
        pytest.skip("making a small disk needs the right to mount")
    try:
        shutil.copytree(STORED, out, dirs_exist_ok=True)
        before = mba_spark.load(out)
        (out / "filler").write_bytes(bytes(shutil.disk_usage(out).free - 8192))
        said = finish(start(COMMAND, "run", shop[0], *MINING), status=1)
        assert "No space left on device" in said
        assert len(said.splitlines()) < 10
        assert (
            [str(path) for path in (out / "runs").iterdir()]
            == [before.folder]
            == [mba_spark.load(out).folder]
        )
    finally:
        subprocess.run(["umount", "--lazy", out], check=True)


@pytest.mark.parametrize(("java", "message"), [(None, "Java was not found"), ("11.0.2", "is Java 11")])
def test_a_missing_or_old_java_gets_one_line(start, tmp_path, java, message):
    (tmp_path / "out").mkdir()
    if java:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{java}\"' >&2\nexit 1\n")
        (tmp_path / "bin" / "java").chmod(0o755)
    [line] = finish(start(COMMAND, "run", "x.csv", JAVA_HOME=str(tmp_path)), status=2).splitlines()
    assert message in line
    assert "Install Java 17" in line
    [status] = statuses(tmp_path / "out")
    assert (status["outcome"], status["stage"], status["cause"]) == ("refused", "Starting Spark", line)


def test_every_interface_on_two_executors_in_small_tasks_gives_the_tables_of_a_local_run(start, tmp_path):
    shop, min_support = tmp_path / "shop", 0.003
    Shop(4000, 150, seed=5, mean_size=3).write(shop)
    settings = as_options(settings_for(min_support, shop / "products.parquet"))
    finish(start(COMMAND, "run", shop / "lines", "--output", "out", *settings))
    env = {"PYTHONPATH": str(NIGHTLY.parents[1]), "SPARK_SCALA_VERSION": "2.13"}
    job = start(sys.executable, "-m", "tests.deployed.every_interface", shop, "out", min_support, **env)
    assert "executors: 2" in finish(job)


def test_a_standalone_cluster_is_sent_the_package_as_a_zip_file_and_loses_an_executor(start, shop, tmp_path):
    """The executor goes with half of the cached baskets, and the rules still have to be made from them."""
    package = Path(mba_spark.__file__).parent
    archive = Path(shutil.make_archive(tmp_path / "mba_spark", "zip", package.parent, package.name))
    archive.chmod(0o444)
    env = {"PYTHONPATH": "", "NUMBA_CACHE_DIR": str(tmp_path / "cache"), "LC_ALL": "C.UTF-8"}
    master, workers = standalone_cluster(start, tmp_path, **env)
    asked = (
        *MINING[:4],
        "--only",
        "itemsets,rules,report",
        "--output",
        "März",
        "--set",
        "output.log_format=json",
    )
    job = submit(start, master, "--name", "tills", "--py-files", archive, NIGHTLY, shop[0], *asked, **env)
    wait_for(lambda: '"stage": "Reading baskets"' in job.log.read_text() or job.poll() is not None)
    assert '"stage": "Rules"' not in job.log.read_text()
    [executor] = [child for child in workers[0].children() if "java" in child.name()]
    executor.kill()
    said = finish(job)
    assert events(tmp_path, "ExecutorRemoved")
    assert_exact(tmp_path, shop[1], "März")
    assert list(tmp_path.glob("cache/kernels-*/eclat.*.nbc"))

    [application], [status] = events(tmp_path, "ApplicationStart"), statuses(tmp_path / "März")
    assert (application["App Name"], application["App ID"]) == ("tills", status["application_id"])
    assert " INFO DAGScheduler" in said
    described = {job["Properties"].get("spark.job.description") for job in events(tmp_path, "JobStart")}
    assert described <= {f"mba-spark: {stage}" for stage in ("Checks", "Loading kernels", *status["timings"])}
    assert {"mba-spark: Reading baskets", "mba-spark: Mining itemsets", "mba-spark: Rules"} <= described


def test_two_executors_mine_and_a_stalled_task_leaves_the_published_tables_whole(start, shop, tmp_path):
    n_runs = int(os.environ.get("MBA_SPARK_STALLED_RUNS", 2))
    master, _ = standalone_cluster(start, tmp_path)
    conf = ["spark.speculation=true", "spark.speculation.quantile=0.5", "spark.speculation.multiplier=1.5"]
    conf += ["spark.speculation.efficiency.enabled=false", "spark.locality.wait=0"]
    conf += ["spark.python.task.killTimeout=100s", "spark.sql.shuffle.partitions=2"]
    finish(submit(start, master, Path(__file__).with_name("stalling_job.py"), shop[0], n_runs, conf=conf))
    runs = list((tmp_path / "out" / "runs").iterdir())
    assert len(runs) == len(list(tmp_path.glob("woke-*"))) == n_runs
    for run in runs:
        published = (run / "manifest.json").stat().st_mtime_ns
        assert all(file.stat().st_mtime_ns <= published for file in run.rglob("*") if file.is_file())
        for name, n_rows in assert_exact(run, shop[1], ".").manifest["tables"].items():
            assert len(pd.read_parquet(run / name)) == n_rows
    mining = next(
        max(job["Stage IDs"])
        for job in events(tmp_path, "JobStart")
        if job["Properties"]["spark.job.description"].endswith("Mining itemsets")
        and len(job["Stage IDs"]) > 1
    )
    ended = [event for event in events(tmp_path, "TaskEnd") if event["Stage ID"] == mining]
    done = [event for event in ended if event["Task End Reason"]["Reason"] == "Success"]
    assert all(event["Task Metrics"]["Shuffle Read Metrics"]["Total Records Read"] for event in done)
    tasks = [event["Task Info"] for event in ended if not event["Task Info"]["Speculative"]]
    assert len({task["Executor ID"] for task in tasks}) == 2


CONNECT_CLIENT = """
import sys
from pyspark.sql import SparkSession
import mba_spark as mba

spark = SparkSession.builder.remote(sys.argv[1]).getOrCreate()
baskets = mba.to_baskets(spark.read.parquet(sys.argv[2]), "basket_id", "product", partitions=2).cache()
itemsets = mba.eclat(baskets, min_count=10, partitions=2)
rules = mba.association_rules(itemsets, 0.3)
found = mba.find_associations(baskets, min_count=10)
print("counts", itemsets.df.count(), mba.adjust_lift(rules, baskets).count(), mba.similar_items(baskets, None).count())
print("first", found.orderBy("rank").first()["items"], mba.bundles(baskets, found).count() == found.count())
listed = spark.table("nightly_rules").join(spark.table("nightly_runs"), "run_id")
print("history", [tuple(row) for row in listed.groupBy("run_id").count().collect()])
for path in sys.argv[3:]:
    with mba.Analysis(path) as read:
        print("hours", [row.hour for row in read.table("trade_hours").where("freq > 0").collect()])
print("latest", spark.table("latest_rules").count())
"""


def test_the_job_and_the_python_functions_over_spark_connect(start, shop, tmp_path):
    if not list(
        Path(os.environ.get("SPARK_HOME") or sys.modules["pyspark"].__path__[0]).glob("jars/spark-connect_*")
    ):
        pytest.skip("this Spark ships no Connect server")
    port = free_port()
    conf = (
        f"spark.connect.grpc.binding.port={port}",
        "spark.connect.grpc.binding.address=127.0.0.1",
        "spark.ui.enabled=false",
        "spark.sql.shuffle.partitions=2",
        "spark.python.daemon.module=mba_spark.nightly.daemon",
    )
    options = [word for setting in (*conf, "spark.driver.host=127.0.0.1") for word in ("--conf", setting)]
    service = "org.apache.spark.sql.connect.service.SparkConnectServer"
    server = start(
        "spark-submit",
        "--master",
        "local[2]",
        "--driver-java-options",
        QUICK_JVM,
        *options,
        "--class",
        service,
        "spark-internal",
        TZ="Asia/Tokyo",
    )
    wait_for(lambda: "server started" in server.log.read_text())
    remote, baskets = f"sc://127.0.0.1:{port}", shop[1]
    tables = ("--set", "output.history_prefix=nightly_", "--set", "output.catalog_prefix=latest_")
    asked = (*MINING[:4], "--only", "itemsets,rules,findings,report", *tables)
    refused = start(COMMAND, "check", shop[0], "--set", "output.history_prefix=none.", SPARK_REMOTE=remote)
    assert "[SCHEMA_NOT_FOUND]" in finish(refused, status=2)
    finish(start(COMMAND, "run", shop[0], *asked, SPARK_REMOTE=remote, JAVA_HOME="no Java is needed"))
    run, [status] = assert_exact(tmp_path, baskets), statuses(tmp_path / "out")
    assert "report.html" in run.manifest["files"]
    assert len(run.manifest["mining_tasks"]) <= 2
    assert (status["outcome"], status["application_id"][:6]) == ("published", "local-")

    # For these two formats, a session that has a JVM asks it.
    line = pd.DataFrame({"basket_id": [1], "item": ["tea"], "time": [pd.Timestamp("2025-03-01 21:30")]})
    others = tmp_path / "lines.orc", tmp_path / "lines.json.gz"
    line.to_orc(others[0])
    line.astype(str).to_json(others[1], orient="records")
    said = finish(start(sys.executable, "-c", CONNECT_CLIENT, remote, shop[0], *others))
    n_rules = run.manifest["tables"]["rules"]
    assert f"history {[(status['run_id'], n_rules)]}\nhours [21]\nhours [21]\nlatest {n_rules}\n" in said
    n_pairs = sum(len(items) == 2 for items in oracle.itemsets(baskets, 2, 2))
    assert (
        f"counts {len(oracle.itemsets(baskets, 10, 5))} {len(oracle.rules(baskets, 10, 0.3, 5))} {n_pairs}"
        in said
    )
    assert "first ['Pasta', 'Pasta sauce'] True" in said
