"""Finding the header among a file's first rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from mba_spark.errors import InputError
from mba_spark.reading.column_names import name_key, named_columns
from mba_spark.reading.known_names import ANY_KNOWN, is_numbered_item, item_number
from mba_spark.reading.numbers import has_digit, readings
from mba_spark.settings.input import ReadOptions

Row = list[str]
HEADER_SEARCH = 60
UNNAMED_FIRST = "(1)"

_MOST_TITLE_ROWS = 3


@dataclass(frozen=True)
class Header:
    """Where a file's data begins, and what its columns are called. Without a header: 1, 2, 3..."""

    names: tuple[str, ...]
    # The header as written, up to its last name, and its length with any blank cells after that.
    cells: tuple[str, ...]
    width: int
    first_row: int
    has_title: bool

    @property
    def n_named(self) -> int:
        return len(self.cells or self.names)

    def positions(self, names: Iterable[str]) -> dict[str, int]:
        """Of those of these columns that the file has."""
        places = {name: place for place, name in enumerate(self.names)}
        return {name: places[name] for name in names if name in places}


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def header_score(row: Sequence[str], expected: Iterable[str]) -> int:
    """How many of a row's cells are well-known or expected column names."""
    keys = {name_key(cell) for cell in row}
    named = {key for key in map(name_key, expected) if key and not key.isdigit()}
    # Item1, Item2 are names, and SKU1004 is an item.
    numbers = [item_number(cell) for cell in row if is_numbered_item(cell)]
    counted = max(numbers, default=0) <= 2 * len(row)
    return sum(key in ANY_KNOWN or key in named for key in keys) + counted * len(numbers)


def find_header(head: list[Row], options: ReadOptions, place: str, first: Header | None = None) -> Header:
    """Any file after the `first` has a header if that has one."""
    named = named_columns(options)
    by_number = bool(named) and all(map(str.isdigit, named)) and options.layout != "matrix"
    options = replace(options, header=bool(first.cells)) if first else options
    headless = options.header is False or (options.header is None and by_number)
    at = None if headless else _header_row(head, options, [*(first.cells if first else ()), *named])
    if at is None:
        width = first.width if first and headless else max(map(len, filter(filled, head)), default=0)
        names, first_row = tuple(str(position + 1) for position in range(width)), _title_rows(head)
        return Header(names, (), width, first_row, any(map(filled, head[:first_row])))
    cells, body = [cell.strip() for cell in head[at]], list(filter(filled, head[at + 1 :]))
    n_named = max(position for position, cell in enumerate(cells, 1) if cell)
    _refuse_data_above(head[:at], body, n_named, place)
    # Notes may stand beside a table, under no heading. In a row of items they are items.
    noted = [n for row in body for n, cell in enumerate(row[: len(cells)], 1) if cell.strip()]
    names = _distinct_names(cells[: n_named if options.layout == "baskets" else max([n_named, *noted])])
    return Header(names, tuple(cells[:n_named]), len(cells), at + 1, any(map(filled, head[:at])))


def _refuse_data_above(above: list[Row], body: list[Row], n_named: int, place: str) -> None:
    """A title fills few cells, or has a blank row below it, or looks like no row of the body."""

    def shape(cell: str) -> tuple[bool, ...]:
        return has_digit(cell), any(map(str.isalpha, cell)), cell.strip().endswith(":")

    def is_like(row: Row, other: Row) -> bool:
        return all(shape(a) == shape(b) for a, b in zip(row, other, strict=False) if a.strip() and b.strip())

    for number, row in enumerate(above, 1):
        is_full = filled(row) >= n_named > 2 and any(readings(cell.strip()) for cell in row)
        may_be_data = len(row) >= n_named and 2 * filled(row) > max(n_named, 2) and filled(above[-1])
        if is_full or (may_be_data and any(is_like(row, below) for below in body if filled(below) > 1)):
            raise InputError(
                f"{place} has data above its header, in row {number}.\nMove the header to the top."
            )


def _header_row(head: list[Row], options: ReadOptions, expected: Sequence[str]) -> int | None:
    rows = dict(islice(((at, row) for at, row in enumerate(head) if filled(row)), HEADER_SEARCH))
    if not rows:
        return None
    scores = {at: header_score(row, expected) for at, row in rows.items()}
    usual = Counter(map(filled, reversed(rows.values()))).most_common(1)[0][0]
    best = max(rows, key=lambda at: (scores[at], filled(rows[at]) >= usual))
    first = next(iter(rows))
    if options.layout == "baskets":
        # Ragged rows need no header, and a basket may well hold "dates" or "tickets".
        is_named = header_score(rows[best], ()) < scores[best]
        is_plain = all(name_key(cell) in ANY_KNOWN for cell in rows[best] if cell)
        if is_named or (best == first and is_plain):
            return best
        # A short title may name a store or a day that the rows hold too.
        start = best if best <= _MOST_TITLE_ROWS + 1 else 0
        is_apart = not _are_baskets(head[start : best + 1], head[:start] + head[best + 1 :])
        if is_apart and (scores[best] >= 2 or scores[first] == filled(rows[first])):
            return best
        return first if options.header or _counts_columns(list(rows.values())) else None
    if scores[best] >= 2:
        return best
    return next(at for at, row in rows.items() if filled(row) >= max(usual - 1, min(usual, 2)))


def _title_rows(head: list[Row]) -> int:
    """With no header to go by, a title is a few lone cells above the only blank row."""
    counts = [filled(row) for row in head[:HEADER_SEARCH]]
    while counts and not counts[-1]:
        counts.pop()
    if counts.count(0) != 1:
        return 0
    blank = counts.index(0)
    is_title = blank <= _MOST_TITLE_ROWS and set(counts[:blank]) == {1}
    return blank if is_title and not _are_baskets(head[:blank], head[blank:]) else 0


def _are_baskets(top: list[Row], rest: list[Row]) -> bool:
    """Whether some rows share a word with the rest, as a title or a header would not."""
    below = {cell.strip() for row in rest if row != top[-1] or filled(row) == 1 for cell in row}
    return any(cell.strip() in below for row in top for cell in row if cell.strip())


def _counts_columns(rows: list[Row]) -> bool:
    """Whether the first row is the 0, 1, 2... that pandas writes above baskets of words."""
    numbers = [cell for cell in rows[0] if cell]
    counted = len(numbers) > 1 and numbers == [str(position) for position in range(len(numbers))]
    return counted and not any(cell.isdigit() for row in rows[1:] for cell in row[1:])


def _distinct_names(cells: Row) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = " ".join(cell.split()) or f"({position})"
        names[f"{name} ({position})" if name in names else name] = None
    return tuple(names)
