import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

SHARED_DATA = Path(
    os.environ.get("MBA_SPARK_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data"
)

settings.register_profile("quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("quick")


SLOW_FOLDERS = {"deployed", "platforms", "real_size"}
# The default run in test_pipeline.py makes these tables and the report too.
SLOW_WITH_SPARK = {"findings", "questions", "recommendations", "report"}
BROWSERS = {"opened", "visit"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks tests as slow or quick, by their folders and by what they need."""
    for item in items:
        folders, needs_spark = set(item.nodeid.split("/")), "spark" in item.fixturenames
        if (
            folders & SLOW_FOLDERS
            or BROWSERS & set(item.fixturenames)
            or (needs_spark and folders & SLOW_WITH_SPARK)
        ):
            item.add_marker("slow")
        elif not (needs_spark or item.get_closest_marker("slow")):
            item.add_marker("quick")
    # Tests that start Spark in another process go first, so that one application runs at a time.
    items.sort(key=lambda item: item.path.parent.name != "deployed")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    session = (
        SparkSession.builder.master("local[2]")
        .config("spark.driver.memory", "3g")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config(
            "spark.driver.extraJavaOptions",
            "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseParallelGC -XX:NewRatio=12",
        )
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.shuffle.partitions", "2")
        .config("spark.default.parallelism", "2")
        .config("spark.python.daemon.module", "mba_spark.nightly.daemon")
        # As in the job's own session. Arrow's usual allocator grants terabytes that the system's refuses.
        .config("spark.executorEnv.ARROW_DEFAULT_MEMORY_POOL", "system")
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .getOrCreate()
    )
    session.sparkContext.setLogLevel("OFF")
    yield session
    session.stop()


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets and R arules' results, which is not part of the project."""
    if not SHARED_DATA.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"CI needs the reference data in {SHARED_DATA}")
        pytest.skip("the reference data is not beside the checkout")
    return SHARED_DATA


@pytest.fixture
def job(spark, tmp_path):
    """Runs the whole job in the shared session. `job(path, mining__min_count=2)` gives the stored run."""
    from mba_spark import load, pipeline
    from mba_spark.nightly.progress import Progress
    from mba_spark.settings.loading import load_settings

    def run(path, only="items", config=None, **settings):
        overrides = {
            "input.path": str(path),
            "output.path": str(tmp_path / "out"),
            "output.only": only.split(),
        }
        overrides |= {key.replace("__", "."): value for key, value in settings.items()}
        return load(pipeline.run(spark, load_settings(config, overrides), Progress()).folder)

    return run


@pytest.fixture
def command(spark, capsys):
    """Runs `mba-spark` in the shared session, and gives its status, output and errors."""
    from mba_spark.cli import main

    def run(*arguments):
        status = main(list(map(str, arguments)))
        return (status, *capsys.readouterr())

    return run
