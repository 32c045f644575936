"""Rows of text cells, from a file or a sheet, as tables: the header, and the rows that are no data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.errors import InputError
from mba_spark.reading.columns import find_column, listed, name_key
from mba_spark.reading.headers import ANY_KNOWN, is_numbered_item
from mba_spark.reading.labels import as_mask
from mba_spark.reading.numbers import readings
from mba_spark.reading.options import Layout, ReadOptions
from mba_spark.reading.raw import CELLS, DROPPED, Wanted

Row = list[str]
ROWS = pa.list_(pa.string())
HEADER_SEARCH = 60

_TOTAL = r"(?i)^\s*((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totaal|totale)\s*:?\s*$"
_RULE = re.compile(r"[-=_*+:| ]*")


@dataclass(frozen=True)
class Header:
    """Where a file's data begins, and what its columns are called. Without a header: 1, 2, 3..."""

    names: tuple[str, ...]
    cells: tuple[str, ...]
    first_row: int


def named_columns(options: ReadOptions) -> list[str]:
    """Every column name that the user gave."""
    given = [value for name, value in vars(options).items() if name.endswith("_col") and value]
    return [
        name for value in given for name in ([value] if isinstance(value, str) else value) if name != "none"
    ]


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def header_score(row: Sequence[str], expected: Iterable[str]) -> int:
    """How many of a row's cells are well-known or expected column names."""
    keys = {name_key(cell) for cell in row}
    named = {key for key in map(name_key, expected) if key and not key.isdigit()}
    return sum(key in ANY_KNOWN or key in named or is_numbered_item(key) for key in keys)


def find_header(head: list[Row], options: ReadOptions, place: str, expected: Sequence[str] = ()) -> Header:
    """`expected` are the first file's columns, for the files after it."""
    at = None if options.header is False else _header_row(head, options, [*expected, *named_columns(options)])
    if at is None:
        width = max(map(len, head), default=0)
        return Header(tuple(str(position + 1) for position in range(width)), (), 0)
    cells = [cell.strip() for cell in head[at]]
    while not cells[-1]:
        cells.pop()
    for row in head[:at]:
        if filled(row) >= max(len(cells), 3) and any(readings(cell.strip()) for cell in row):
            raise InputError(
                f"{place} has a row of data above its header: {shown(row)}\n"
                "Move the header to the top, or use --no-header and name the columns by number."
            )
    return Header(_distinct_names(cells), tuple(cells), at + 1)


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
        mostly_known = 2 * scores[best] > filled(rows[best]) or header_score(rows[best], ()) < scores[best]
        if scores[best] >= 2 or (mostly_known and best == first) or (mostly_known and options.item_col):
            return best
        return first if options.header or _counts_columns(list(rows.values())) else None
    if scores[best] >= 2:
        return best
    return next(at for at, row in rows.items() if filled(row) >= max(usual - 1, min(usual, 2)))


def _counts_columns(rows: list[Row]) -> bool:
    """Whether the first row is the 0, 1, 2... that pandas writes above baskets of words."""
    numbers = [cell for cell in rows[0] if cell]
    counted = len(numbers) > 1 and numbers == [str(position) for position in range(len(numbers))]
    return counted and not any(cell.isdigit() for row in rows[1:] for cell in row[1:])


def _distinct_names(cells: Row) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = " ".join(cell.split()) or str(position)
        names[f"{name} ({position})" if name in names else name] = None
    return tuple(names)


def shown(row: Sequence[str]) -> str:
    text = " | ".join(row)
    return text if len(text) <= 120 else text[:117] + "..."


class Grid:
    """Ragged rows, with any one column at hand without a loop over rows."""

    def __init__(self, rows: pa.ListArray) -> None:
        self.rows = rows
        offsets = rows.offsets.to_numpy()
        self.cells = rows.flatten()
        self.starts = offsets[:-1] - offsets[0]
        self.widths = np.diff(offsets)
        self.is_filled = ~as_mask(pc.or_(pc.equal(self.cells, ""), pc.utf8_is_space(self.cells)))
        self._filled_before = np.concatenate([[0], np.cumsum(self.is_filled, dtype=np.int32)])

    def column(self, position: int) -> pa.Array:
        return self.cells.take(pa.array(self.starts + position, mask=self.widths <= position))

    def filled_from(self, position: int) -> np.ndarray:
        """For each row, how many cells are filled from this position on."""
        ends = self.starts + self.widths
        return self._filled_before[ends] - self._filled_before[np.minimum(self.starts + position, ends)]

    def filled_at(self, position: int) -> np.ndarray:
        return self.filled_from(position) > self.filled_from(position + 1)

    def outside(self, positions: list[int]) -> pa.ListArray:
        """Each row's filled cells, but for those at these positions."""
        keep = self.is_filled.copy()
        for position in positions:
            keep[self.starts[self.widths > position] + position] = False
        kept_before = np.concatenate([[0], np.cumsum(keep)]).astype(np.int32)
        return pa.ListArray.from_arrays(
            kept_before[np.append(self.starts, len(keep))], self.cells.filter(keep)
        )


def to_table(rows: pa.ListArray, header: Header, wanted: Wanted, layout: Layout, place: str) -> pa.Table:
    """The wanted columns of the rows below a header. DROPPED gives the reason for a row that is no data."""
    grid = Grid(rows)
    if not (has_cells := grid.filled_from(0) > 0).all():
        grid = Grid(rows.filter(has_cells))
    positions = {name: _position(header, name, place) for name in wanted.names}
    ragged = wanted.cells_outside is not None
    reasons = _reasons(grid, header, [positions[key] for key in wanted.keys if key in positions], layout)
    if not ragged:
        _check_widths(grid, header, reasons, layout, place)
    columns = {name: grid.column(position) for name, position in positions.items()}
    if wanted.cells_outside is not None:
        columns[CELLS] = grid.outside([_position(header, name, place) for name in wanted.cells_outside])
    dropped = pa.nulls(len(grid.rows), pa.string())
    if reasons:
        mask = np.zeros(len(grid.rows), bool)
        mask[list(reasons)] = True
        dropped = pc.replace_with_mask(
            dropped, pa.array(mask), pa.array([reasons[at] for at in sorted(reasons)])
        )
    return pa.table({**columns, DROPPED: dropped})


def _position(header: Header, name: str, place: str) -> int:
    if not header.cells and name.isdigit():
        return int(name) - 1
    if (found := find_column(header.names, name)) is None:
        raise InputError(
            f'{place} has no column "{name}", as the first file has. Its columns are: {listed(header.names)}.\n'
            "Give all files the same columns and delimiter, or leave this one out with a glob."
        )
    return header.names.index(found)


def _reasons(grid: Grid, header: Header, keys: list[int], layout: Layout) -> dict[int, str]:
    """Rows that are no data. Array operations find the few suspects, and only those are looked at."""
    first = pc.dictionary_encode(grid.column(0))
    starts_total = pc.match_substring_regex(first.dictionary, _TOTAL)
    starts_rule = pc.match_substring_regex(first.dictionary, r"^\s*(#|[-=_*]{3})")
    suspect = as_mask(pc.or_(starts_total, starts_rule).take(first.indices))
    if header.cells:
        last = len(header.cells) - 1
        labels = pc.utf8_lower(pc.utf8_trim_whitespace(grid.column(last)))
        suspect |= as_mask(pc.equal(labels, header.cells[last].lower()))
    incomplete = np.zeros(len(suspect), bool)
    for position in keys:
        incomplete |= ~grid.filled_at(position)
    if layout != "baskets":
        suspect |= incomplete | (grid.widths == 1)
    found = {}
    suspects = np.flatnonzero(suspect)
    for at, row in zip(suspects.tolist(), grid.rows.take(suspects).to_pylist(), strict=True):
        if reason := _reason(row, header, keys, layout, incomplete=incomplete[at]):
            found[at] = reason
    return found


def _reason(row: Row, header: Header, keys: list[int], layout: Layout, *, incomplete: bool) -> str | None:
    cells = [cell.strip() for cell in row if cell.strip()]
    if header.cells and [cell.lower() for cell in cells] == [cell.lower() for cell in header.cells if cell]:
        return "repeated header"
    if len(cells[0]) >= 3 and all(_RULE.fullmatch(cell) for cell in cells):
        return "not a data row"
    if re.match(_TOTAL, cells[0]):
        # "Total" is also a toothpaste and a chain of filling stations.
        only_sums = len(cells) > 1 and all(readings(cell) for cell in cells[1:])
        is_the_id = keys[:1] == [0] and len(keys) <= 2
        if incomplete or is_the_id or (only_sums and layout != "lines"):
            return "totals row"
    if (
        layout != "baskets"
        and len(header.names) > 1
        and (len(row) == 1 or (incomplete and row[0][:1] == "#"))
    ):
        return "not a data row"
    return None


def _check_widths(grid: Grid, header: Header, reasons: dict[int, str], layout: Layout, place: str) -> None:
    width = len(header.names)
    wrong = grid.filled_from(width) > 0
    if layout != "baskets":
        wrong |= grid.widths < width
    wrong[list(reasons)] = False
    if wrong.any():
        row = grid.rows[int(wrong.argmax())].as_py()
        raise InputError(
            f"{place} has {width} columns, but this row has {len(row)} cells: {shown(row)}\n"
            "Put quotes around cells that hold the delimiter, or name it with --delimiter. "
            "If each row lists one basket's items, use --layout baskets."
        )
