"""One standalone worker against two, each with one core, on loopback; and the bytes that are shuffled."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks import inputs
from benchmarks.timing import ENV, SPARK_BIN, end, heading, last_manifest, mining, row, timed

NIGHTLY = Path(__file__).parents[1] / "jobs" / "nightly.py"


def daemon(stack: ExitStack, name: str, *arguments: object, core: int = 0) -> None:
    """A worker is pinned to its core, or its JVM and its Python would use two."""
    command = [
        SPARK_BIN / "spark-class",
        f"org.apache.spark.deploy.{name}",
        "-h",
        "127.0.0.1",
        "--webui-port",
        0,
    ]
    env = os.environ | ENV | {"SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    stack.callback(
        end, psutil.Popen(list(map(str, ["taskset", "-c", core, *command, *arguments])), env=env, **quiet)
    )


def submit(work: Path, master: str, lines: Path, *options: object, conf: tuple[str, ...] = ()) -> float:
    shutil.rmtree(work / "out", ignore_errors=True)
    conf = ("spark.ui.enabled=false", "spark.driver.host=127.0.0.1", *conf)
    settings = [word for setting in conf for word in ("--conf", setting)]
    command = [SPARK_BIN / "spark-submit", "--master", master, "--driver-memory", "4g", *settings, NIGHTLY]
    return timed([*command, lines, "--output", work / "out", *options]).seconds


def main(data: Path, work: Path) -> None:
    lines, events = inputs.generated(work, 3_000_000), work / "events"
    heading("Workers", "Whole job, s", "After start-up, s", "Task time, s", "Shuffle written, MB", "Jobs")
    for n_workers in (1, 2):
        shutil.rmtree(events, ignore_errors=True)
        events.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        master = f"spark://127.0.0.1:{port}"
        log = ("enabled=true", f"dir={events}", "compress=false", "rolling.enabled=false")
        conf = (
            f"spark.cores.max={n_workers}",
            "spark.executor.memory=4g",
            *(f"spark.eventLog.{key}" for key in log),
        )
        with ExitStack() as stack:
            daemon(stack, "master.Master", "-p", port)
            time.sleep(5)
            for core in range(n_workers):
                daemon(
                    stack,
                    "worker.Worker",
                    "-c",
                    1,
                    "-m",
                    "5g",
                    "-d",
                    work / f"worker-{core}",
                    master,
                    core=core,
                )
            time.sleep(8)
            seconds = submit(work, master, lines, *mining(150), conf=conf)
        logged = [json.loads(line) for file in events.glob("app-*") for line in file.read_text().splitlines()]
        tasks = [event["Task Metrics"] for event in logged if event["Event"] == "SparkListenerTaskEnd"]
        row(
            n_workers,
            seconds,
            sum(time for stage, time in last_manifest(work)["timings"].items() if stage != "Starting Spark"),
            sum(task["Executor Run Time"] for task in tasks) / 1000,
            sum(task["Shuffle Write Metrics"]["Shuffle Bytes Written"] for task in tasks) >> 20,
            sum(event["Event"] == "SparkListenerJobStart" for event in logged),
        )
