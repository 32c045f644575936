"""The whole job, from Python."""

import logging
import warnings
from functools import partial

from pyspark.sql import SparkSession

from mba_spark import pipeline
from mba_spark.analysis.callers import Frame, find_session
from mba_spark.engine.application import interrupting_own_jobs
from mba_spark.engine.hadoop import for_spark, storage_at
from mba_spark.nightly.progress import Progress
from mba_spark.settings.loading import SettingsSource, load_settings
from mba_spark.settings.spelling import in_settings, respelled, respelling
from mba_spark.stored import Run

_LOG = logging.getLogger("mba_spark")


def run(
    settings: SettingsSource = None, *, spark: SparkSession | None = None, lines: "Frame | None" = None
) -> Run:
    """Do all that `mba-spark run` does, and give the published run. It raises where the command would exit.

    Each stage's time goes to the logger `mba_spark`, at the level INFO.

    Args:
        settings: The path of a settings file, or its sections as nested dicts.
        spark: The session to use. By default that of `lines`, or the active one, or a new local one.
            It is left running, with its settings as they were.
        lines: Till lines as a Spark or pandas DataFrame, in place of `input.path`.

    Example:
        >>> run({"input": {"path": "sales.csv"}, "output": {"path": "out"}}).table("findings")
    """
    with respelling(in_settings):
        loaded = load_settings(settings)
        spark = spark or find_session(lines, loaded)
        progress = Progress(on_end=partial(_LOG.info, "%s: %.1f s"))
        with interrupting_own_jobs(spark):
            outcome = pipeline.run(spark, loaded, progress, lines)
    for note in (*outcome.manifest["audit"]["notes"], *outcome.notes):
        warnings.warn(respelled(note, in_settings), stacklevel=2)
    return Run(*storage_at(spark, for_spark(outcome.folder)))
