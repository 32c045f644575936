"""Starting and stopping a JVM of our own, quickly and quietly."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from typing import Any

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkRuntimeError
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from mba_spark.errors import ConfigError

_LEAST_JAVA = 17
_INSTALL_JAVA = (
    f"Install Java {_LEAST_JAVA} or later (on Debian: apt install default-jre-headless), or set JAVA_HOME."
)
_OPTIONS = "spark.driver.extraJavaOptions"
_ARCHIVE_SECONDS = 120


@contextmanager
def own_jvm(
    conf: Mapping[str, str],
    *,
    brief: bool,
    collector: str = "G1",
    verbose: bool = False,
    meanwhile: Callable[[], object] = lambda: None,
) -> Iterator[None]:
    """Start the JVM that PySpark will use. A `brief` job ends before the optimising compiler would pay.

    G1 suits blocks, because it leaves large arrays where they are.
    """
    java = _find_java()
    archive = _class_archive(java)
    draft = archive.with_suffix(f".{os.getpid()}") if archive and not archive.exists() else None
    options = [f"-XX:+Use{collector}GC", "-XX:-UsePerfData"]
    # A heap or a metaspace that starts small grows only after a full collection.
    options += ["-XX:InitialRAMPercentage=12", "-XX:MetaspaceSize=256m"]
    options += ["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []
    options += ["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"] if brief else []
    options += (
        [f'"-XX:ArchiveClassesAtExit={draft}"' if draft else f'"-XX:SharedArchiveFile={archive}"']
        if archive
        else []
    )
    launch = SparkConf(loadDefaults=False).setAll([*conf.items()])
    # Options of the user's own may choose another collector, so they replace ours.
    launch.setIfMissing(_OPTIONS, " ".join(options))
    with tempfile.TemporaryFile() as log, ThreadPoolExecutor(1) as pool:
        pool.submit(meanwhile)
        try:
            gateway = launch_gateway(launch, {} if verbose else {"stdout": log, "stderr": log})
        except PySparkRuntimeError:
            log.seek(0)
            raise _why_not_started(java, log.read().decode(errors="replace")) from None
    SparkContext._ensure_initialized(gateway=gateway)
    try:
        yield
    except BaseException:
        # A run that failed has loaded too few classes to be worth archiving.
        if draft:
            gateway.proc.kill()
        raise
    finally:
        gateway.shutdown()
        gateway.proc.stdin.close()
        SparkContext._gateway = SparkContext._jvm = None
    if draft and archive:
        _keep_archive(gateway.proc, draft, archive)


def stop_quickly(spark: SparkSession) -> None:
    """PySpark would wait up to a second for its accumulators' server, which only polls."""
    context: Any = spark.sparkContext
    server, context._accumulatorServer = context._accumulatorServer, None
    spark.stop()
    if server:
        # The JVM may now hang up on it.
        server.handle_error = lambda *_: None
        Thread(target=server.shutdown, daemon=True).start()


def _find_java() -> Path:
    home = os.environ.get("JAVA_HOME")
    if found := shutil.which("java", path=f"{home}/bin" if home else None):
        return Path(found).resolve()
    raise ConfigError(f"Java was not found{f' in JAVA_HOME ({home})' if home else ''}. {_INSTALL_JAVA}")


def _why_not_started(java: Path, log: str) -> ConfigError:
    told = subprocess.run([java, "-version"], capture_output=True, text=True, check=False)
    version = re.search(r'version "(?:1\.)?(\d+)', told.stderr + told.stdout)
    if not version or int(version[1]) < _LEAST_JAVA:
        return ConfigError(
            f"{java} is {f'Java {version[1]}' if version else 'not a working Java'}. {_INSTALL_JAVA}"
        )
    said = [line for line in log.splitlines() if line.strip() and not line.startswith(("\t", "WARNING"))]
    return ConfigError(
        "\n".join(["Spark did not start. Check the settings under [spark]. It said:", *said[:3]])
    )


def _class_archive(java: Path) -> Path | None:
    """Where Spark's parsed classes are kept between runs, which saves seconds at each start."""
    spark_home = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent)
    # The JVM archives nothing when a folder with files, such as conf, is on its class path.
    if (spark_home / "conf").exists() or os.environ.keys() & {
        "SPARK_CONF_DIR",
        "HADOOP_CONF_DIR",
        "YARN_CONF_DIR",
    }:
        return None
    with suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mba-spark"
        folder.mkdir(parents=True, exist_ok=True)
        identity = [(path, path.stat().st_mtime_ns) for path in (java, spark_home / "jars")]
        if os.access(folder, os.W_OK):
            return folder / f"classes-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}.jsa"
    return None


def _keep_archive(jvm: "subprocess.Popen[bytes]", draft: Path, archive: Path) -> None:
    """The JVM writes the archive as it ends. A partial one would crash later runs, so wait, then rename."""
    with suppress(OSError, subprocess.TimeoutExpired):
        if jvm.wait(_ARCHIVE_SECONDS) == 0:
            draft.replace(archive)
    # Drafts of killed runs go too.
    for leftover in archive.parent.glob(f"{archive.stem}.[0-9]*"):
        leftover.unlink(missing_ok=True)
