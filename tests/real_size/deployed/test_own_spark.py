"""`[spark]` and the log, which only a command that starts its own Spark can show.

Tests in a folder named `deployed` run before the shared session starts, so one application runs at a time.
"""

import json
import subprocess
import sys

from mba_spark import load
from tests.real_size import expected
from tests.real_size.cases import assert_read, uses


def event_log(folder):
    """Spark's settings for a record of its own, in one plain file."""
    (folder / "events").mkdir(exist_ok=True)
    return {
        "spark.eventLog.enabled": True,
        "spark.eventLog.dir": (folder / "events").as_uri(),
        "spark.eventLog.compress": False,
        "spark.eventLog.rolling.enabled": False,
    }


@uses(
    {
        "spark.master": "local[3]",
        "spark.memory": "1234m",
        "spark.conf": event_log,
        "output.log_format": "json",
    }
)
def test_the_command_starts_spark_as_it_is_told(case, folder, tmp_path):
    settings = case.settings({"output.only": "items"})
    settings |= {f"spark.conf.{key}": value for key, value in settings.pop("spark.conf").items()}
    options = [
        f"--set={key}={str(value).lower() if isinstance(value, bool) else value}"
        for key, value in settings.items()
    ]
    command = [sys.executable, "-m", "mba_spark", "run", *options]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stderr

    run = load(settings["output.path"])
    assert_read(run, expected.ledger())
    logged = [json.loads(line) for line in ended.stderr.splitlines() if line.startswith("{")]
    assert {line["stage"] for line in logged} == set(run.manifest["timings"])

    [log] = (folder / "events").glob("local-*")
    events = {event["Event"]: event for event in map(json.loads, log.read_text().splitlines())}
    assert events["SparkListenerExecutorAdded"]["Executor Info"]["Total Cores"] == 3
    assert events["SparkListenerEnvironmentUpdate"]["Spark Properties"]["spark.driver.memory"] == "1234m"
