"""Writing a run so that readers see all of it or none.

A run is written into a folder of its own and is finished once it has a manifest. `latest.json` is
then replaced.
"""

import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from itertools import islice, takewhile
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from mba_spark.engine.application import is_local
from mba_spark.engine.failures import cause_of
from mba_spark.engine.hadoop import as_glob, first_line, storage_at
from mba_spark.engine.storage import MountedStorage, Storage
from mba_spark.engine.writer import check_rows, write_table
from mba_spark.errors import ConfigError
from mba_spark.nightly.locales import refuse_unnameable
from mba_spark.nightly.status import MARK, attempt_id
from mba_spark.report.fetching import scan_written
from mba_spark.report.scanning import Digest, Want
from mba_spark.stored import LATEST, MANIFEST, newest_first
from mba_spark.tables import Result

# An unfinished run that is younger than this may still be going.
_ABANDONED_AFTER = timedelta(days=2)
_RUNS_COMPARED = 20


class RunFolder:
    """Where one run's files go."""

    def __init__(self, spark: SparkSession, storage: Storage, uri: str) -> None:
        self.spark, self.storage, self.uri = spark, storage, uri
        self.id = uri.rpartition("/")[2]
        self._schemas: dict[str, Any] = {}

    def write(self, result: Result) -> dict[str, Any]:
        """Write tables and files, and give what the manifest should say of them."""
        self._schemas |= {name: rows.schema for name, rows in result.tables.items()}
        counts = {
            name: write_table(rows, self.storage, f"{self.uri}/{name}")
            for name, rows in result.tables.items()
        }
        for name, content in result.files.items():
            self.write_file(name, content)
        return {"tables": counts, "files": list(result.files), **result.manifest}

    def scan(self, name: str, want: Want) -> Digest:
        """The digest of a table that was written, and has a row."""
        return scan_written(
            self.spark, self.storage, f"{self.uri}/{name}", lambda: self.read_table(name), want
        )

    def read_table(self, name: str) -> DataFrame:
        reader = self.spark.read.schema(self._schemas[name]) if name in self._schemas else self.spark.read
        return reader.parquet(as_glob(f"{self.uri}/{name}"))

    def write_file(self, name: str, content: bytes) -> None:
        self.storage.write(f"{self.uri}/{name}", content)


class Output:
    """The folder that runs are published in."""

    def __init__(self, spark: SparkSession, location: str) -> None:
        self.spark, self.uri = spark, location
        with self.reachable():
            self.storage, uri = storage_at(spark, location)
        self.uri = uri.rstrip("/")
        if isinstance(self.storage, MountedStorage):
            refuse_unnameable(self.uri)

    def check(self) -> None:
        """Refuse a folder that cannot be written to, or that Spark does not see. Nothing is left behind."""
        probe = f"{self.uri}/_probe-{secrets.token_hex(4)}"
        with self.reachable():
            missing = list(takewhile(lambda folder: not self.storage.exists(folder), _upwards(self.uri)))
            try:
                self.storage.write(f"{probe}/file", b"written")
                if not is_local(self.spark):
                    self._check_shared(f"{probe}/file")
            finally:
                # The fault to tell of is the first.
                with suppress(OSError, Py4JJavaError):
                    self.storage.delete(probe)
                    for folder in takewhile(lambda folder: not any(self.storage.children(folder)), missing):
                        self.storage.delete(folder)

    @contextmanager
    def new_run(self, run_date: date, attempt: str | None = None) -> Iterator[RunFolder]:
        """A folder that is removed again unless it was finished."""
        run_id = f"{run_date}_{attempt or attempt_id()}"
        folder = RunFolder(self.spark, self.storage, f"{self.uri}/runs/{run_id}")
        try:
            with self.reachable():
                folder.write_file(MARK, b"")
            yield folder
        except BaseException:
            with suppress(Exception):
                if not self._is_finished(run_id):
                    self.storage.delete(folder.uri)
            raise

    def publish(self, folder: RunFolder, manifest: dict[str, Any]) -> bool:
        """Finish the run, and say whether it is now the latest: a backfill is not."""
        for name, n_rows in manifest["tables"].items():
            check_rows(self.storage, f"{folder.uri}/{name}", n_rows)
        self.storage.replace(
            f"{folder.uri}/{MANIFEST}", json.dumps(manifest, indent=2, allow_nan=False).encode()
        )
        # There is no lock. Whoever writes last looks again, so overlapping runs settle on the newest.
        written = None
        while (newest := next(self._finished())) != written:
            self.storage.replace(f"{self.uri}/{LATEST}", json.dumps({"run": f"runs/{newest}"}).encode())
            written = newest
        return written == folder.id

    def previous(self, run_date: date) -> dict[str, Any] | None:
        """The manifest of the newest run that is not for a later date."""
        with self.reachable():
            run_id = next((name for name in self._finished() if name[:10] <= run_date.isoformat()), None)
            return self._manifest(run_id) if run_id else None

    def is_overtaken(self, run_id: str) -> bool:
        """Whether a run for the same date that was started later is finished."""
        newer = (name for name in self._run_ids() if name > run_id and name[:10] == run_id[:10])
        return any(map(self._is_finished, newer))

    def hidden_by_latest(self) -> tuple[str, list[str]] | None:
        """A recent run that has tables which `--only` left out of the latest, and their names."""
        fullest = self._fullest(islice(self._finished(), _RUNS_COMPARED))
        if len(runs := list(islice(fullest, 2))) < 2:
            return None
        (_, shown), (run_id, held) = runs
        hidden = sorted(held - shown)
        return (self.storage.resolved(f"{self.uri}/runs/{run_id}"), hidden) if hidden else None

    def keep_newest(self, n_runs: int, *, also: str) -> None:
        """Delete older runs, and long-abandoned ones, where the job wrote them."""
        finished = list(self._finished())
        kept = {also, *dict(self._fullest(finished))}
        cutoff = attempt_id(_ABANDONED_AFTER)
        abandoned = [name for name in self._run_ids() if name not in finished and name[11:] < cutoff]
        for run_id in (*finished[n_runs:], *abandoned):
            if run_id not in kept and self.storage.exists(f"{self.uri}/runs/{run_id}/{MARK}"):
                self.storage.delete(f"{self.uri}/runs/{run_id}")

    @contextmanager
    def reachable(self) -> Iterator[None]:
        try:
            yield
        except (OSError, Py4JJavaError) as error:
            raise ConfigError(
                f"Results cannot be written to {self.uri}: {first_line(error)}\n"
                "Choose another --output, or see that its server is up and lets this user write."
            ) from None

    def _fullest(self, run_ids: Iterable[str]) -> Iterator[tuple[str, set[str]]]:
        """Back to the newest complete run: each run that no newer one stands in for, and what it holds."""
        newer: list[set[str]] = []
        for run_id in run_ids:
            # A damaged manifest of another night must not fail a run that is already published.
            with suppress(OSError, Py4JJavaError, ValueError, KeyError):
                manifest = self._manifest(run_id)
                held = {*manifest["tables"], *manifest["files"]}
                is_complete = set(manifest["settings"]["output"]["only"]) <= {"report"}
                if is_complete or not any(held <= other for other in newer):
                    newer.append(held)
                    yield run_id, held
                if is_complete:
                    return

    def _manifest(self, run_id: str) -> dict[str, Any]:
        return json.loads(self.storage.read(f"{self.uri}/runs/{run_id}/{MANIFEST}"))

    def _run_ids(self) -> list[str]:
        return newest_first(entry.name for entry in self.storage.children(f"{self.uri}/runs"))

    def _finished(self) -> Iterator[str]:
        return filter(self._is_finished, self._run_ids())

    def _is_finished(self, run_id: str) -> bool:
        return self.storage.exists(f"{self.uri}/runs/{run_id}/{MANIFEST}")

    def _check_shared(self, file: str) -> None:
        try:
            self.spark.read.text(as_glob(file)).collect()
        except (PySparkException, Py4JJavaError) as error:
            raise ConfigError(
                f"Spark's executors cannot read what is written to {self.uri}: {cause_of(error)}\n"
                "Choose another --output, which every node reaches by that name."
            ) from None


def _upwards(uri: str) -> Iterator[str]:
    """A folder and those above it, short of the root or the bucket."""
    while "/" in uri.split("://")[-1]:
        yield uri
        uri = uri.rpartition("/")[0]
