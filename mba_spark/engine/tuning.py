"""The Spark settings that the job runs best with. What the user has set always wins."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock, RLock

from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from mba_spark.engine.application import interrupting_own_jobs, session_id

# These can be changed in a running session. The job routes and sizes its own shuffles, so adaptive
# execution would only add planning time.
WHILE_WORKING = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(4 << 20),
    "spark.sql.inMemoryColumnarStorage.batchSize": "4096",
}
_SHUFFLE_PARTITIONS = "spark.sql.shuffle.partitions"
_SPARKS_SHUFFLE_PARTITIONS = 200
_SET_BY_READERS = (
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.files.openCostInBytes",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism",
)
AT_START = {
    "spark.ui.showConsoleProgress": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.executorEnv.OPENBLAS_NUM_THREADS": "1",
}
IN_LOCAL_MODE = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    # These guard shuffles that cross a network, or are made again after an executor is lost.
    "spark.shuffle.checksum.enabled": "false",
    "spark.sql.shuffle.orderIndependentChecksum.enabled": "false",
    "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch": "false",
    # A worker keeps the memory of its large arrays for the next ones. Getting it anew is a third of its time.
    "spark.executorEnv.GLIBC_TUNABLES": (
        "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=0x20000000:glibc.malloc.hugetlb=1"
    ),
    "spark.executorEnv.ARROW_DEFAULT_MEMORY_POOL": "system",
}
# Spark starts the daemon before it puts a zip file from --py-files on the path.
if Path(__file__).is_file():
    IN_LOCAL_MODE["spark.python.daemon.module"] = "mba_spark.nightly.daemon"


@dataclass
class _Borrowed:
    """A setting as the caller had it, and how many blocks, in any thread, are using it."""

    stated: str | None
    users: int = 0


# By session and key.
_BORROWED: dict[tuple[str, str], _Borrowed] = {}
_BORROWING, _CONFIGURING = Lock(), RLock()


@contextmanager
def tuned(spark: SparkSession) -> Iterator[None]:
    """Work in a session that may be the caller's: its settings are put back, and Ctrl-C spares its other jobs."""
    with (
        _restoring(spark, [*WHILE_WORKING, _SHUFFLE_PARTITIONS, *_SET_BY_READERS]),
        interrupting_own_jobs(spark),
    ):
        for key, value in WHILE_WORKING.items():
            _set_unless_stated(spark, key, value)
        yield


@contextmanager
def configured(spark: SparkSession, needed: Mapping[str, str]) -> Iterator[None]:
    """Settings that a block needs whatever the user has set, and that are put back after it.

    Threads take turns, since they may need different values.
    """
    with _CONFIGURING, _restoring(spark, needed):
        for key, value in needed.items():
            with suppress(PySparkException):
                spark.conf.set(key, value)
        yield


def shuffle_partitions(spark: SparkSession) -> int:
    """How many partitions Spark's own shuffles get. Some platforms say "auto"."""
    stated = _stated(spark, _SHUFFLE_PARTITIONS) or ""
    return int(stated) if stated.isdecimal() else _SPARKS_SHUFFLE_PARTITIONS


def size_shuffles(spark: SparkSession, partitions: int) -> None:
    """Within `tuned`: Spark's own shuffles get as many partitions as the baskets."""
    _set_unless_stated(spark, _SHUFFLE_PARTITIONS, str(partitions))


def driver_memory() -> str:
    """A quarter of the memory, from 1 to 8 GB. The Python workers need the larger part."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.is_file() and (text := limit.read_text().strip()).isdigit():
        total = min(total, int(text))
    return f"{min(max(total // 4 >> 20, 1024), 8192)}m"


@contextmanager
def _restoring(spark: SparkSession, keys: Iterable[str]) -> Iterator[None]:
    """Threads share a session's settings. So the first to come notes each one, and the last to leave puts it back."""
    session = session_id(spark)
    with ExitStack() as stack:
        with _BORROWING:
            for key in keys:
                _BORROWED.setdefault((session, key), _Borrowed(_stated(spark, key))).users += 1
                stack.callback(_give_back, spark, session, key)
        yield


def _give_back(spark: SparkSession, session: str, key: str) -> None:
    # After a failure, the session may be gone.
    with _BORROWING, suppress(Exception):
        _BORROWED[session, key].users -= 1
        if not _BORROWED[session, key].users:
            stated = _BORROWED.pop((session, key)).stated
            if _stated(spark, key) != stated:
                spark.conf.unset(key) if stated is None else spark.conf.set(key, stated)


def _stated(spark: SparkSession, key: str) -> str | None:
    # Managed platforms hide some settings, and refuse to change them.
    with suppress(PySparkException):
        return spark.conf.get(key, None)
    return None


def _set_unless_stated(spark: SparkSession, key: str, value: str) -> None:
    if _stated(spark, key) is None:
        with suppress(PySparkException):
            spark.conf.set(key, value)
