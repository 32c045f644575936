"""Prints the manual's figures as Markdown: `python -m benchmarks --data DIR [PART ...]`."""

import os
import platform
from argparse import ArgumentParser
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

PARTS = (
    "headline",
    "comparisons",
    "cold",
    "kernel",
    "scale",
    "tasks",
    "workers",
    "reading",
    "lakes",
    "notebook",
    "interfaces",
    "gates",
    "quality",
    "placebos",
    "categories",
    "recommending",
    "report",
)

parser = ArgumentParser(prog="python -m benchmarks")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of: {', '.join(PARTS)}; default: all")
parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
parser.add_argument(
    "--work", type=Path, default=Path("benchmarks/work"), help="for generated inputs and outputs"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")

print(f"{os.cpu_count()} cores, Python {platform.python_version()}, PySpark {version('pyspark')}")
arguments.work.mkdir(parents=True, exist_ok=True)
for part in arguments.parts or PARTS:
    print(f"\n## {part}\n", flush=True)
    import_module(f"benchmarks.{part}").main(arguments.data.resolve(), arguments.work.resolve())
