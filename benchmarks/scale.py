"""Time and memory at ten times the baskets, and the balance of tasks on skewed data."""

import statistics
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import inputs
from benchmarks.timing import heading, last_manifest, mining, our_job, row


def skewed(work: Path) -> Path:
    """A million baskets; one item is in half of them, and ten hold 1,000 items."""
    path, rng = work / "skewed.parquet", np.random.default_rng(0)
    if not path.exists():
        lines = pq.read_table(inputs.generated(work, 1_000_000, seed=2))
        names, half = lines["item"].unique(), rng.choice(1_000_000, 500_000, replace=False) + 1
        giant = np.concatenate([rng.choice(len(names), 1000, replace=False) for _ in range(10)])
        more = [(half, ["Carrier bag"] * len(half)), (np.repeat(-np.arange(10), 1000), names.take(giant))]
        pq.write_table(
            pa.concat_tables([lines, *(pa.table(list(own), lines.schema.names) for own in more)]), path
        )
    return path


def main(data: Path, work: Path) -> None:
    heading(
        "Baskets",
        "Count",
        "Itemsets",
        "Seconds",
        "Driver, MB",
        "JVM, MB",
        "Worker, MB",
        "Groups",
        "Projected, MB",
        "Kernel, s",
    )
    for millions in (1, 10):
        run = our_job(
            work, inputs.generated(work, millions * 10**6), *mining(50 * millions), heap="4g", memory=True
        )
        manifest = last_manifest(work)
        tasks = manifest["mining_tasks"]
        work_done = (
            len(tasks),
            sum(task["input_bytes"] for task in tasks) >> 20,
            sum(task["seconds"] for task in tasks),
        )
        memory = (run.peak[kind] for kind in ("driver", "jvm", "worker"))
        row(
            f"{millions} million",
            50 * millions,
            f"{manifest['tables']['itemsets']:,}",
            run.seconds,
            *memory,
            *work_done,
        )

    heading("Skewed input", "Mean task, ms", "Slowest, ms", "Ratio", "Projected, MB")
    our_job(work, skewed(work), *mining(50, "itemsets"), "--set", "mining.groups=64")
    tasks = last_manifest(work)["mining_tasks"]
    times = [1000 * task["seconds"] for task in tasks]
    projected = sum(task["input_bytes"] for task in tasks) >> 20
    row(
        "64 groups",
        statistics.mean(times),
        max(times),
        f"{max(times) / statistics.mean(times):.2f}",
        projected,
    )
