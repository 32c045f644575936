"""The commands that read a stored run, without Spark."""

import json
import math
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from mba_spark.cli.terminal import console, print_rows, printable
from mba_spark.stored import load


def show(arguments: Namespace) -> None:
    from mba_spark.cli.selecting import select

    run, for_people = load(arguments.output), arguments.format == "table"
    top = arguments.top or (arguments.default_top if for_people else None)
    filters = {"item": arguments.item, "category": arguments.category}
    is_shortlist = for_people and arguments.table == "findings" and not (arguments.sort or arguments.item)
    table, n_rows = select(
        run, arguments.table, **filters, sort=arguments.sort, top=top * 50 if is_shortlist else top
    )
    if not for_people:
        return _print_data(table, arguments.format)
    rows = table.to_pylist()
    if is_shortlist and len(rows) > top:
        rows = varied(rows, top)
    sorted_by = [arguments.sort.partition(":")[0]] if arguments.sort else []
    usual = _USUAL_COLUMNS.get(arguments.table, "").split() or table.column_names
    columns = [
        name for name in dict.fromkeys(usual + sorted_by) if table[name].null_count < max(len(table), 1)
    ]
    no_room = print_rows(console(), rows, columns, run.names)
    told = f"{len(rows):,} of {n_rows:,} rows."
    told += " Findings that repeat an item are passed over; --sort rank shows them." * (
        is_shortlist and n_rows > top
    )
    print(
        told + " --format csv has every column." * bool(no_room or usual != table.column_names),
        file=sys.stderr,
    )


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
