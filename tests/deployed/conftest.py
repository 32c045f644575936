"""Tests that start the job as users do, in processes of its own."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyspark
import pytest

from mba_spark.demo.shop import Shop

SPARK_HOME = Path(pyspark.__file__).parent


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Lines, and the baskets that they hold."""
    folder, shop = tmp_path_factory.mktemp("shop"), Shop(3000, 150, seed=3, mean_size=3)
    shop.write(folder)
    lines = shop.lines().to_pandas()
    return folder / "lines", list(lines["product"].astype(str).groupby(lines.basket_id).apply(list))


@pytest.fixture
def start(tmp_path):
    """Starts a process that logs to a file, with Spark on loopback. What it started ends with the test."""
    started = []

    def run(*command, **more):
        env = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_HOME": str(SPARK_HOME)}
        env |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", **more}
        program = SPARK_HOME / "bin" / command[0] if str(command[0]).startswith("spark-") else command[0]
        log = tmp_path / f"process-{len(started)}.log"
        with log.open("w") as file:
            process = psutil.Popen(
                [program, *map(str, command[1:])], env=env, cwd=tmp_path, stdout=file, stderr=file
            )
        process.log = log
        started.append(process)
        return process

    yield run
    for process in started:
        with suppress(psutil.NoSuchProcess):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()
