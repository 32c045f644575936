"""Rows of text cells, from a file or a sheet, as tables in which the rows that are no data are marked."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.errors import InputError
from mba_spark.input_options import Layout
from mba_spark.reading.columns import find_column, listed
from mba_spark.reading.header import Header, Row, shown
from mba_spark.reading.labels import as_mask
from mba_spark.reading.numbers import readings
from mba_spark.reading.raw import CELLS, DROPPED, Wanted

ROWS = pa.list_(pa.string())

_TOTAL = r"(?i)^\s*((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totaal|totale)\s*:?\s*$"
_REMARK = r"^\s*(# |```|[-=_*]{3}[-=_*+| ]*$)"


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
            f'{place} lacks the first file\'s column "{name}". Its columns are: {listed(header.names)}.\n'
            "Give all files the same columns and delimiter, or leave this one out with a glob."
        )
    return header.names.index(found)


def _reasons(grid: Grid, header: Header, keys: list[int], layout: Layout) -> dict[int, str]:
    """Rows that are no data. Array operations find the few suspects, and only those are looked at."""
    first = pc.dictionary_encode(grid.column(0))
    marked = pc.match_substring_regex(first.dictionary, f"{_TOTAL}|{_REMARK}")
    suspect = as_mask(marked.take(first.indices))
    if header.cells:
        last = len(header.cells) - 1
        labels = pc.utf8_lower(pc.utf8_trim_whitespace(grid.column(last)))
        suspect |= as_mask(pc.equal(labels, header.cells[last].lower()))
    incomplete = np.zeros(len(suspect), bool)
    for position in keys:
        incomplete |= ~grid.filled_at(position)
    if layout != "baskets":
        suspect |= grid.widths == 1
    suspect |= incomplete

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
    if all(re.match(_REMARK, cell) for cell in (cells[:1] if incomplete else cells)):
        return "not a data row"
    if re.match(_TOTAL, cells[0]):
        # "Total" is also a toothpaste and a chain of filling stations.
        only_sums = len(cells) > 1 and all(readings(cell) for cell in cells[1:])
        is_the_id = keys[:1] == [0] and len(keys) <= 2
        if incomplete or is_the_id or (only_sums and layout != "lines"):
            return "totals row"
    width = len(header.names)
    is_remark = len(row) == 1 < width or (layout == "lines" and len(cells) == 1 and width > 2)
    is_units = layout == "lines" and incomplete and not any(map(str.isalnum, "".join(cells)))
    return "not a data row" if layout != "baskets" and (is_remark or is_units) else None


def _check_widths(grid: Grid, header: Header, reasons: dict[int, str], layout: Layout, place: str) -> None:
    cure = "" if layout == "baskets" else " If each row lists one basket's items, use --layout baskets."
    width = len(header.names)
    wrong = grid.filled_from(width) > 0
    if layout != "baskets":
        wrong |= grid.widths < width
    wrong[list(reasons)] = False
    if wrong.any():
        row = grid.rows[int(wrong.argmax())].as_py()
        raise InputError(
            f"{place} has {width} columns, but this row has {len(row)} cells: {shown(row)}\n"
            f"Put quotes around cells that hold the delimiter, or name it with --delimiter.{cure}"
        )
