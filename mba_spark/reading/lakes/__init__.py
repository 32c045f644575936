"""Delta and Iceberg tables by their paths.

A library turns the table's log into the live snapshot's files, which the workers read as any Parquet.
It sees the log only through `Storage`, so it needs no credentials but the cluster's, and looks for none.
"""

from collections import Counter
from importlib.util import find_spec

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from mba_spark.engine.storage import Storage
from mba_spark.errors import EmptyWindow, InputError
from mba_spark.reading.catalog import SparkTable
from mba_spark.reading.lakes.delta import LOG_FOLDER, DeltaLog
from mba_spark.reading.lakes.iceberg import METADATA_FILE, IcebergLog, has_own_metadata
from mba_spark.reading.lakes.snapshot import Log, Snapshot, Unsupported
from mba_spark.reading.listing import OUTSIDE, Listing
from mba_spark.reading.parquet import FragmentInput
from mba_spark.reading.raw import Raw
from mba_spark.reading.window import Window

LOGS: dict[str, type[Log]] = {"Delta": DeltaLog, "Iceberg": IcebergLog}


def kind_of_log(location: str) -> str | None:
    """The table's format, where a location names its log and not its folder."""
    if location.rstrip("/").endswith(LOG_FOLDER):
        return "Delta"
    return "Iceberg" if METADATA_FILE.search(location) else None


def open_lake(spark: SparkSession, kind: str, storage: Storage, location: str, window: Window | None) -> Raw:
    """The live snapshot. What the library cannot give is left to Spark's connector, which is slower."""
    log = LOGS[kind](storage, location)
    if kind == "Delta" and not kind_of_log(location):
        _refuse_second_log(log)
    try:
        if not all(map(find_spec, log.modules)):
            package, extra = log.modules[0], kind.lower()
            raise Unsupported(
                f"needs the package {package}", f'Install it: pip install "mba-spark[{extra}]".'
            )
        raw: Raw = _files_of(spark, log, log.snapshot(), window)
    except Unsupported as refusal:
        raw = _through_connector(spark, log, refusal, window)
    raw.set_version(kind, log.version)
    return raw


def _refuse_second_log(delta: Log) -> None:
    """A table that was converted in place keeps its old log, which no longer follows the rows."""
    if has_own_metadata(delta.storage, delta.root):
        other, cure = "Iceberg", "the metadata file in force"
    elif delta.storage.exists(f"{delta.root}/.hoodie"):
        other, cure = "Hudi", "table:NAME"
    else:
        return
    raise InputError(
        f"{delta.place} has the logs of both Delta and {other}, and one of them may be out of date.\n"
        f"Name the one that the loading job writes: {delta.place}{LOG_FOLDER} for Delta, or {cure} for {other}."
    )


def _files_of(spark: SparkSession, log: Log, snapshot: Snapshot, window: Window | None) -> FragmentInput:
    schema, live = snapshot
    if not live:
        raise InputError(f"{log.place} has no rows. Check the job that loads it.")
    is_in_window = window.folder_test(next(iter(live))[0].folders) if window else lambda _: True
    chosen = sorted(
        (entry for entry in live if is_in_window(entry[0].folders)), key=lambda entry: entry[0].name
    )
    if window and not chosen:
        raise EmptyWindow(log.place, window.days, f"Version {log.version} has no partition of those days.")
    files, fragments = map(list, zip(*chosen, strict=True))
    listing = Listing(
        log.storage, log.place, "parquet", files, +Counter({OUTSIDE: len(live) - len(files)}), Counter()
    )
    return FragmentInput(spark, listing, "", schema, [schema.names], fragments)


def _through_connector(spark: SparkSession, log: Log, refusal: Unsupported, window: Window | None) -> Raw:
    try:
        return SparkTable(log.load(spark), log.place, log.partitions(spark), window)
    except (PySparkException, Py4JJavaError) as error:
        if "DATA_SOURCE_NOT_FOUND" not in str(error):
            raise
    cause, cure = refusal.args
    raise InputError(
        f"The {log.kind} table {log.place} {cause}.\n{cure} Or give Spark its connector for {log.kind}."
    )
