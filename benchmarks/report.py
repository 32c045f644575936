"""The size of the page, and the report's share of the time, in a run with millions of rules."""

from pathlib import Path

from benchmarks.inputs import journey_categories
from benchmarks.timing import heading, our_job, row
from mba_spark import load


def main(data: Path, work: Path) -> None:
    total = our_job(work, journey_categories(work), "--min-count", 150, "--min-confidence", 0.3).seconds
    run = load(work / "out")
    report = run.manifest["timings"]["Report"]
    sizes = (len(run.read(name)) / 1e6 for name in ("report.html", "report.xlsx"))
    heading("Rules", "Page, MB", "Workbook, MB", "Report, s", "Run, s", "Share")
    row(f"{run.manifest['tables']['rules']:,}", *sizes, report, total, f"{report / total:.0%}")
