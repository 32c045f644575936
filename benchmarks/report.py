"""The size of the page, and the report's share of the time, in a run with millions of rules."""

import subprocess
import sys
from pathlib import Path

from benchmarks.inputs import journey_categories
from mba_spark import load


def main(data: Path, work: Path) -> None:
    output = work / "report-out"
    options = ["--min-count", "150", "--min-confidence", "0.3", "--set", "output.keep_runs=1"]
    job = [sys.executable, "-m", "mba_spark", "run", str(journey_categories(work)), "--output", str(output)]
    subprocess.run([*job, *options], check=True, stdout=subprocess.DEVNULL)
    run = load(output)
    report, total = run.manifest["timings"]["Report"], sum(run.manifest["timings"].values())
    page, workbook = (len(run.read(name)) / 1e6 for name in ("report.html", "report.xlsx"))
    print("| Rules | Page | Workbook | Report | Run | Share |\n|---|---|---|---|---|---|")
    print(
        f"| {run.manifest['tables']['rules']:,} | {page:.1f} MB | {workbook:.1f} MB "
        f"| {report:.1f} s | {total:.1f} s | {report / total:.0%} |"
    )
