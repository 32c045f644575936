"""Telling the layouts apart, so that a file is never mined as nonsense."""

from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import NoReturn

from mba_spark.reading.cures import Cure, Misread
from mba_spark.reading.layouts import FLAGS
from mba_spark.reading.numbers import readings
from mba_spark.settings.input import Layout

_ROWS_TO_JUDGE = 5
_LOOKS: dict[Layout, str] = {
    "lines": "a row for each item of a basket",
    "baskets": "a row for each basket, which lists its items",
    "matrix": "a column for each item",
}


def refuse_layout(place: str, asked: Layout, fitting: Layout, **columns: str) -> NoReturn:
    raise Misread(
        f"{place} was to be read in the {asked} layout, but it seems to have {_LOOKS[fitting]}.",
        [Cure("Use {}.", {"layout": fitting, **columns})],
    )


def is_flag_column(values: Sequence[str]) -> bool:
    return all(value.strip().lower() in FLAGS for value in values)


def looks_like_matrix(rows: Sequence[Sequence[str]]) -> bool:
    """Whether most columns hold nothing but flags or small counts, with many a "no" among them."""
    columns = [[cell.strip().lower() for cell in column] for column in zip_longest(*rows, fillvalue="")]
    used = [column for column in columns if any(column)]
    flags = [column for column in used if all(cell in FLAGS or _is_count(cell) for cell in column)]
    cells = [cell for column in flags for cell in column]
    noes = sum(FLAGS.get(cell) == 0 for cell in cells if cell)
    only_ticks = all(FLAGS.get(cell) == 1 for cell in cells if cell)
    return len(flags) >= 2 and len(flags) >= 0.6 * len(used) and (noes > 0.2 * len(cells) or only_ticks)


def looks_ragged(rows: Sequence[Sequence[str]]) -> bool:
    """Whether rows fill up from the left to differing lengths, or are one list each."""
    counts = [sum(map(bool, row)) for row in rows]
    if set(counts) == {1}:
        return list_separator([row[0] for row in rows]) is not None
    return len(set(counts)) > 2 and all(all(row[:count]) for row, count in zip(rows, counts, strict=True))


def looks_like_ids(values: Sequence[str]) -> bool:
    """Whether every row has a number of its own."""
    numbers = [value for value in values if readings(value)]
    return len(values) >= _ROWS_TO_JUDGE and len(set(numbers)) == len(values)


def numbers_lines(values: Sequence[str]) -> bool:
    """Whether the values count up and begin again, as 1, 2, 3, 1, 2 or 10, 20, 10. A deleted line leaves a gap."""
    if not all(map(str.isdecimal, values)) or len(numbers := sorted({*map(int, values)})) < 2:
        return False
    first, step = numbers[0], numbers[1] - numbers[0]
    in_step = [int(b) in (first, int(a) + step) for a, b in pairwise(values)]
    return first in (0, step) and step in (1, 10, 100, 10_000) and sum(in_step) >= 0.95 * len(in_step)


def repeats(values: Sequence[object]) -> bool:
    return len(set(values)) < len(values)


def list_separator(values: Sequence[str]) -> str | None:
    """What separates the items in these cells, if a fair share of them are lists."""
    cells = [value for value in values if value]
    if any(" " in cell for cell in cells) and all(cell.replace(" ", "").isdigit() for cell in cells):
        # The groups of a code such as 501 234 are alike in all rows.
        return " " if len({cell.count(" ") for cell in cells}) > 1 else None
    counts = {mark: sum(mark in cell for cell in cells) for mark in "|;,"}
    # Names hold commas far more often than the other two.
    least = max(0.2 * len(cells), max(counts.values()) / 3)
    return next((mark for mark, count in counts.items() if count > least), None)


def _is_count(cell: str) -> bool:
    return any(abs(value) < 20 for value in readings(cell).values())
