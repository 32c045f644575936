"""The whole job: read, clean, gate, make each table, report, publish."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from pyspark.sql import SparkSession

from mba_spark.analysis.callers import Frame
from mba_spark.analysis.gates import check_gates
from mba_spark.analysis.interface import Analysis
from mba_spark.analysis.manifest import describe_input, describe_mining
from mba_spark.analysis.steps import Stage, Steps
from mba_spark.engine.application import application_id, described
from mba_spark.engine.failures import hiding_credentials
from mba_spark.engine.overlapping import overlapped
from mba_spark.engine.storage import MountedStorage
from mba_spark.engine.tuning import tuned
from mba_spark.engine.warming import warm_up
from mba_spark.errors import ConfigError, received_from_executors, without_password
from mba_spark.nightly.catalog import check_tables, replace_tables
from mba_spark.nightly.headlines import Headlines, headlines
from mba_spark.nightly.history import check_history, refuse_thinner_rerun, write_history
from mba_spark.nightly.progress import Progress
from mba_spark.nightly.publishing import Output, RunFolder
from mba_spark.nightly.status import Status
from mba_spark.settings.model import Settings
from mba_spark.tables import TABLES, Result, table_named

_REPORT = "report"
# For the few Spark jobs that belong to no stage.
_CHECKS = "Checks"


class Outcome(NamedTuple):
    """`folder` is a location that `load` takes. `notes` are sentences for whoever started the run."""

    manifest: dict[str, Any]
    headlines: Headlines
    folder: str
    is_latest: bool
    notes: list[str]


def run(spark: SparkSession, settings: Settings, progress: Progress, lines: "Frame | None" = None) -> Outcome:
    """`lines` stand in for the settings' input."""
    wanted, stage = settings.output, partial(_stage, spark, progress)
    with hiding_credentials(spark, settings.spark.conf):
        output = Output(spark, wanted.path)
    status = Status(output.storage, output.uri, progress, application_id(spark))
    with (
        status.recording_failure(),
        hiding_credentials(spark, settings.spark.conf),
        described(spark, _CHECKS),
    ):
        analysis, manifest = Analysis.unread(lines, settings, spark, stage), status.manifest
        run_date = analysis.steps.shop.run_date
        manifest["run_date"] = run_date.isoformat()
        with output.reachable():
            status.begin()
        warm_up(spark, "Loading kernels")
        with (
            _checked(analysis, output, manifest, stage) as (steps, names),
            output.new_run(run_date, status.id) as folder,
        ):
            waits_for = {name: TABLES[name].after for name in names}
            written = overlapped(spark, partial(_write_table, steps, folder, stage, status), waits_for)
            for said in written.values():
                _add(said, manifest)
            manifest |= {"run_id": folder.id, **describe_mining(steps)}
            if not wanted.only or _REPORT in wanted.only:
                with stage("Report"):
                    _add(folder.write(_report(steps, folder, manifest)), manifest)
            top = headlines(folder, manifest, steps.products.names)
            is_latest = output.publish(folder, manifest | {"timings": progress.timings})
        status.run = f"runs/{folder.id}"
        if wanted.history_prefix is not None:
            with stage("History tables"):
                write_history(
                    folder, manifest, wanted.history_prefix, partial(output.is_overtaken, folder.id)
                )
        if wanted.catalog_prefix is not None and is_latest:
            with stage("Catalog tables"):
                replace_tables(folder, manifest, wanted.catalog_prefix)
        if wanted.keep_runs:
            output.keep_newest(wanted.keep_runs, also=folder.id)
            status.delete_old_records()
        notes = list(_notes(output, wanted.path, is_latest=is_latest))
        status.succeed()
        return Outcome(manifest, top, output.storage.resolved(folder.uri), is_latest, notes)


def check(spark: SparkSession, settings: Settings, progress: Progress, manifest: dict[str, Any]) -> list[str]:
    """The tables that a run would make. Nothing is left behind.

    `manifest` is filled with what a run would read, also where a gate then raises.
    """
    stage = partial(_stage, spark, progress)
    with hiding_credentials(spark, settings.spark.conf), described(spark, _CHECKS):
        output, analysis = Output(spark, settings.output.path), Analysis.unread(None, settings, spark, stage)
        with _checked(analysis, output, manifest, stage) as (_, names):
            return names


@contextmanager
def _stage(spark: SparkSession, progress: Progress, title: str) -> Iterator[None]:
    with progress.stage(title), described(spark, title):
        yield


@contextmanager
def _checked(
    analysis: Analysis, output: Output, manifest: dict[str, Any], stage: Stage
) -> Iterator[tuple[Steps, list[str]]]:
    """Once the destinations and the input have passed: the steps, and the tables to make. It fills `manifest`."""
    steps = analysis.steps
    settings = steps.settings
    asked = [table_named(name).name for name in settings.output.only if name != _REPORT]
    output.check()
    if settings.output.history_prefix is not None:
        with stage("Trying the history"):
            check_history(output.spark, settings.output.history_prefix)
            if asked:
                run_date = steps.shop.run_date.isoformat()
                refuse_thinner_rerun(output.spark, settings.output.history_prefix, run_date, asked)
    if settings.output.catalog_prefix is not None:
        with stage("Trying the catalog"):
            check_tables(output.spark, settings.output.catalog_prefix)
    with received_from_executors(), tuned(output.spark), analysis:
        with stage("Reading baskets"):
            manifest |= describe_input(steps)
        steps.check_names()
        names = []
        for name in _wanted(steps, asked):
            if (reason := steps.missing_reason(*TABLES[name].needs)) is None:
                names.append(name)
            elif name in asked:
                raise ConfigError(f"The table {name} cannot be made. {reason}")
            else:
                manifest["not_made"][name] = reason
        check_gates(settings.gates, manifest, lambda: output.previous(steps.shop.run_date))
        yield steps, names


def _wanted(steps: Steps, asked: list[str]) -> list[str]:
    """A report is drawn from tables, so asked for alone it brings them all."""
    if not asked:
        return [name for name in TABLES if name != "evaluation" or steps.settings.evaluation.enabled]
    # Without the items, a run of codes could not be shown by name.
    return [name for name in TABLES if name in asked or (name == "items" and steps.products.names)]


def _write_table(steps: Steps, folder: RunFolder, stage: Stage, status: Status, name: str) -> dict[str, Any]:
    with stage(TABLES[name].title):
        said = folder.write(TABLES[name].make(steps))
    status.tables.update(said["tables"])
    return said


def _add(said: dict[str, Any], manifest: dict[str, Any]) -> None:
    for key, values in said.items():
        manifest[key] = manifest[key] + values if key == "files" else {**manifest.get(key, {}), **values}


def _report(steps: Steps, folder: RunFolder, manifest: dict[str, Any]) -> Result:
    from mba_spark.report.building import build

    # The page says of these that they were not tested.
    goods = steps.goods.census
    said = {"report": {"not_goods": goods.labels.filter(goods.freq == 0).to_pylist()}}
    return Result(files=build(folder.scan, manifest | said, steps.products.names), manifest=said)


def _notes(output: Output, given: str, *, is_latest: bool) -> Iterator[str]:
    if ":/" not in given and not isinstance(output.storage, MountedStorage):
        location = without_password(output.storage.resolved(output.uri))
        yield f"Spark took {given} to be on its fs.defaultFS. Give `show` and `load` the location {location}"
    if is_latest and (hidden := output.hidden_by_latest()):
        yield (
            f"This run is now the latest. Because of --only, it lacks {', '.join(hidden[1])}. "
            f"Readers find those in {without_password(hidden[0])} until a full run takes over. "
            "Give a trial run an --output of its own."
        )
