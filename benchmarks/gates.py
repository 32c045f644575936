"""Thirty nights in a row of two real shops, under the shipped gates: which are stopped, and why."""

import re
import shutil
import warnings
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from tomllib import loads

from pyspark.sql import SparkSession

import mba_spark as mba
from benchmarks import inputs
from benchmarks.timing import HEAP, heading, row
from mba_spark.errors import GateFailed

_NIGHTLY = Path(__file__).parents[1] / "conf" / "nightly.toml"
_N_NIGHTS = 30


def nights(name: str, lines: dict, last: date, work: Path) -> None:
    """The days that stop a night are named as unusual, and the night is run again, as its operator would."""
    shutil.rmtree(out := work / "gated", ignore_errors=True)
    settings, n_stopped = loads(_NIGHTLY.read_text()), 0
    settings |= {"input": lines, "output": {"path": out, "only": "items"}, "spark": {"memory": HEAP}}
    for night in (last - timedelta(back) for back in reversed(range(_N_NIGHTS))):
        settings["window"]["run_date"] = night
        try:
            mba.run(settings)
        except GateFailed as stop:
            row(
                name,
                str(night),
                " ".join(line for line in str(stop).splitlines()[:-1] if "max_day" not in line),
            )
            n_stopped += 1
            with suppress(GateFailed):
                named = {"unusual_days": re.findall(r"\d{4}-\d\d-\d\d", str(stop))}
                mba.run(settings | {"gates": settings["gates"] | named})
    row(name, f"{_N_NIGHTS} nights to {last}", f"{n_stopped} stopped")


def main(data: Path, work: Path) -> None:
    warnings.simplefilter("ignore")
    heading("Shop", "Night", "Stopped by")
    journey = {"path": inputs.journey_file("transactions"), "shop_zone": "America/New_York"}
    nights("Complete Journey", journey, date(2017, 11, 30), work)
    nights(
        "Online Retail", {"path": data / "online_retail" / "online_retail.csv.gz"}, date(2011, 12, 9), work
    )
    SparkSession.active().stop()
