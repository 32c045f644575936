"""The commands that need Spark."""

import gc
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from mba_spark.cli.log import Log
from mba_spark.cli.terminal import console
from mba_spark.engine.failures import explaining_failures, hiding_credentials
from mba_spark.engine.storage import MountedStorage
from mba_spark.errors import ConfigError
from mba_spark.nightly.progress import Progress
from mba_spark.nightly.session import STARTING, open_session
from mba_spark.nightly.status import Status
from mba_spark.settings.loading import assigned, load_settings
from mba_spark.settings.model import Settings


def run(arguments: Namespace) -> None:
    _run(_settings(arguments), verbose=arguments.verbose)


def check(arguments: Namespace) -> None:
    settings = _settings(arguments)
    with _started(settings, verbose=arguments.verbose) as (spark, progress):
        from mba_spark import pipeline
        from mba_spark.cli import summary

        manifest: dict[str, Any] = {}
        try:
            names = pipeline.check(spark, settings, progress, manifest)
        finally:
            # The audit is most needed where a gate has stopped the check.
            if "audit" in manifest:
                summary.print_input(console(), manifest)
    summary.print_plan(console(), manifest, names)


def demo(arguments: Namespace) -> None:
    from mba_spark.demo.lifelike import LifelikeShop

    shop = Path(arguments.output) / "shop"
    try:
        LifelikeShop().write(shop)
    except OSError as error:
        raise ConfigError(
            f"The demo cannot write to {shop}: {error.strerror}.\nChoose another --output."
        ) from None
    chosen = {
        "input.path": str(shop / "lines"),
        "products.path": str(shop / "products.parquet"),
        "segments.by": ["daypart", "income"],
        "segments.customers": str(shop / "customers.parquet"),
        "mining.min_support": 0.002,
        "evaluation.enabled": True,
        "output.path": arguments.output,
    }
    _run(load_settings(overrides=chosen), verbose=arguments.verbose)


def _settings(arguments: Namespace) -> Settings:
    options = {key: value for key, value in vars(arguments).items() if "." in key and value is not None}
    settings = load_settings(arguments.config, assigned(arguments.set) | options)
    settings.input.required_path()
    return settings


def _run(settings: Settings, *, verbose: bool) -> None:
    with _started(settings, verbose=verbose, recorded=True) as (spark, progress):
        from mba_spark import pipeline
        from mba_spark.cli import summary

        summary.print_outcome(console(), pipeline.run(spark, settings, progress))


@contextmanager
def _started(
    settings: Settings, *, verbose: bool, recorded: bool = False
) -> Iterator[tuple[SparkSession, Progress]]:
    """A session, and progress on standard error. The stages are imported while the JVM starts."""
    log, conf = Log(settings.output.log_format), settings.spark.conf

    def on_start(title: str) -> None:
        # The spinner is a thread, so it waits until the JVM has been forked.
        if title != STARTING:
            log.spin(title)

    def meanwhile() -> None:
        log.spin(STARTING)
        import_module("mba_spark.pipeline")
        # Or each collection of garbage would search all that was imported.
        gc.freeze()

    progress = Progress(on_start, log.stage_ended)
    with log.open(), ExitStack() as stack:
        failed_start = _recording_here(settings.output.path, progress) if recorded else nullcontext()
        with failed_start, hiding_credentials(None, conf), progress.stage(STARTING):
            spark = stack.enter_context(open_session(settings, verbose=verbose, meanwhile=meanwhile))
        with hiding_credentials(spark, conf), explaining_failures(in_full=verbose):
            yield spark, progress


def _recording_here(output: str, progress: Progress) -> AbstractContextManager[None]:
    """Only Spark knows where a location leads. Without it, a failure is recorded in a folder that is here."""
    if not os.path.isdir(output):  # noqa: PTH112
        return nullcontext()
    return Status(MountedStorage(), output, progress, None).recording_failure()
