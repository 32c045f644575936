"""Reading and cleaning till lines with all eight roles, as CSV and as Parquet."""

from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks import inputs
from benchmarks.timing import heading, last_manifest, our_job, row


def main(data: Path, work: Path) -> None:
    heading("Lines", "Format", "Reading and cleaning, s", "Whole process, s")
    for n_baskets in (100_000, 1_000_000):
        lines, text = inputs.shop(work, n_baskets) / "lines", work / f"shop-{n_baskets}.csv"
        if not text.exists():
            pyarrow.csv.write_csv(pq.read_table(lines), text)
        for form, path in (("Parquet", lines), ("one CSV file", text)):
            seconds, manifest = our_job(work, path, "--only", "items").seconds, last_manifest(work)
            row(
                f"{manifest['audit']['lines']['read']:,}",
                form,
                manifest["timings"]["Reading baskets"],
                seconds,
            )
