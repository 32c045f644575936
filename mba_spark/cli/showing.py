"""The commands that read a stored run, without Spark."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from mba_spark.cli.terminal import console, print_rows, printable
from mba_spark.csv_text import csv_rows
from mba_spark.stored import load


def show(arguments: Namespace) -> None:
    from mba_spark.cli.selecting import select

    run = load(arguments.output)
    top = arguments.top or (arguments.default_top if arguments.format == "table" else None)
    table, n_rows = select(
        run, arguments.table, item=arguments.item, category=arguments.category, sort=arguments.sort, top=top
    )
    left_out = _print(table.to_pylist(), table.column_names, arguments.format, run.names)
    if arguments.format == "table":
        more = f" No room for {', '.join(left_out)}: --format csv has them." if left_out else ""
        print(f"{len(table):,} of {n_rows:,} rows.{more}", file=sys.stderr)


def recommend(arguments: Namespace) -> None:
    found = load(arguments.output).recommend(
        arguments.items,
        arguments.top or arguments.default_top,
        exclude=arguments.exclude,
        history=arguments.history,
    )
    if found.unknown:
        print(printable(f"Not known to this run: {', '.join(found.unknown)}"), file=sys.stderr)
    columns = (
        ["item", "score", "reason"] if arguments.format == "table" else ["item", "name", "score", "reason"]
    )
    rows = [{name: getattr(one, name) for name in columns} for one in found]
    _print(rows, columns, arguments.format, {one.item: one.name or one.item for one in found})


def _print(
    rows: Sequence[Mapping[str, Any]], columns: Sequence[str], form: str, names: Mapping[str, str]
) -> list[str]:
    """Programs get labels as they are stored; people get names."""
    if form == "table":
        return print_rows(console(), rows, columns, names)
    if form == "csv":
        text = csv_rows(columns, ([row[name] for name in columns] for row in rows))
        sys.stdout.write("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text)
    else:
        print(
            "["
            + ",\n ".join(json.dumps({key: _finite(value) for key, value in row.items()}) for row in rows)
            + "]"
        )
    return []


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value
