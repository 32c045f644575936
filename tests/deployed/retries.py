"""Default runs whose Python tasks are watched, or lose their executor. The first argument says which.

`watch ORDER` writes each task's output to a file. `lose STAGE...` makes a run for each stage that is named.
"""

import os
import secrets
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import SparkSession

import mba_spark as mba
from mba_spark.baskets import packed
from mba_spark.engine import writer
from mba_spark.mining import distributed

PARTITIONS = 3
HERE = Path.cwd()


def run(output):
    settings = {
        "input": {"path": str(HERE / "shop" / "lines")},
        "products": {"path": str(HERE / "shop" / "products.parquet")},
        "segments": {"by": "daypart"},
        "output": {"path": output},
    }
    mba.run(settings, spark=spark)


def around_each_task(wrap):
    """`wrap(step, batches)` runs in place of the step of each Python task."""
    Frame.mapInArrow = lambda frame, step, schema: map_in_arrow(frame, lambda rows: wrap(step, rows), schema)


def watch(order):
    def noted(step, batches):
        rows = []
        for batch in step(batches):
            rows += map(repr, batch.to_pylist())
            yield batch
        # Like Spark, take no notice of the order of the rows. Those of blocks hold their places.
        stage = TaskContext.get().getLocalProperty("spark.job.description")
        (HERE / order / f"{stage} {secrets.token_hex(8)}").write_text("\n".join(sorted(rows)))

    def arriving(batches):
        rows = [batch[at : at + 1] for batch in batches for at in range(len(batch))]
        if rows:
            yield from (
                pa.Table.from_batches(rows[::-1] if order == "backwards" else rows)
                .combine_chunks()
                .to_batches()
            )

    # These two differ on purpose, and go to the driver alone: a task's time, and the name of an attempt's file.
    distributed.time = SimpleNamespace(perf_counter=float)
    writer.secrets = SimpleNamespace(token_hex=lambda _: str(TaskContext.get().partitionId()))
    (HERE / order).mkdir()
    repartition = Frame.repartition
    Frame.repartition = lambda frame, *by: map_in_arrow(repartition(frame, *by), arriving, frame.schema)
    around_each_task(noted)
    run(f"{order}-out")


def lose(stage):
    def fatal(step, batches):
        """The last task of a stage starts once another has ended, as there are fewer cores than tasks."""
        task, mark = TaskContext.get(), HERE / f"lost in {stage}"
        is_due = task.partitionId() == PARTITIONS - 1 and not mark.exists()
        if is_due and task.getLocalProperty("spark.job.description") == f"mba-spark: {stage}":
            batches = list(batches)
            if batches and "slice" in batches[0].schema.names:
                mark.touch()
                executor = next(parent for parent in psutil.Process().parents() if parent.name() == "java")
                assert "CoarseGrainedExecutorBackend" in " ".join(executor.cmdline())
                os.kill(executor.pid, signal.SIGKILL)
        return step(iter(batches))

    around_each_task(fatal)
    run(stage)


spark = SparkSession.builder.getOrCreate()
Frame = type(spark.range(0))
map_in_arrow = Frame.mapInArrow
packed.tasks_for = lambda *_: PARTITIONS
if sys.argv[1] == "watch":
    watch(*sys.argv[2:])
else:
    for stage in sys.argv[2:]:
        lose(stage)
spark.stop()
