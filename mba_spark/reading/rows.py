"""Rows of text cells, from a file or a sheet, as tables in which the rows that are no data are marked."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.errors import InputError
from mba_spark.reading.header import Header, Row
from mba_spark.reading.labels import as_mask
from mba_spark.reading.numbers import readings
from mba_spark.reading.raw import CELLS, DROPPED, Wanted
from mba_spark.settings.input import Layout

ROWS = pa.list_(pa.string())
# From a row's position, counted from 0, to the words that lead a user there: "sales.csv, row 12,".
RowPlace = Callable[[int], str]

_TOTAL = r"(?i)^\s*((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totaal|totale)\s*:?\s*$"
_REMARK = r"^\s*(#( |$)|```|[-=_*]{3}[-=_*+| ]*$)"
_BLANK = "blank"
_MOST_TRAILING_DELIMITERS = 8


class Columns:
    """Rows that all have as many cells."""

    def __init__(self, table: pa.Table) -> None:
        self._table, self.widths = table, np.full(len(table), table.num_columns)

    def column(self, position: int) -> pa.Array:
        is_there = position < self._table.num_columns
        return self._table[position].combine_chunks() if is_there else pa.nulls(len(self.widths), pa.string())

    def rows(self, places: np.ndarray) -> list[Row]:
        return list(map(list, zip(*self._table.take(places).to_pydict().values(), strict=True)))


class Ragged:
    """Rows of any length, with any one column at hand without a loop over them."""

    def __init__(self, rows: pa.ListArray) -> None:
        offsets = rows.offsets.to_numpy()
        self._rows, self._cells, self._starts = rows, rows.flatten(), offsets[:-1] - offsets[0]
        self.widths = np.diff(offsets)

    def column(self, position: int) -> pa.Array:
        return self._cells.take(pa.array(self._starts + position, mask=self.widths <= position))

    def rows(self, places: np.ndarray) -> list[Row]:
        return self._rows.take(places).to_pylist()

    def outside(self, positions: Iterable[int]) -> pa.ListArray:
        """Each row's cells, but for those at these positions."""
        keep = np.ones(len(self._cells), bool)
        for position in positions:
            keep[self._starts[self.widths > position] + position] = False
        kept_before = np.concatenate([[0], np.cumsum(keep)]).astype(np.int32)
        return pa.ListArray.from_arrays(
            kept_before[np.append(self._starts, len(keep))], self._cells.filter(keep)
        )


Grid = Columns | Ragged


def row_place(file: str, n_above: int, at: int) -> str:
    return f"{file}, row {n_above + at + 1},"


def to_table(grid: Grid, header: Header, wanted: Wanted, layout: Layout, place: RowPlace) -> pa.Table:
    """The wanted columns of the rows below a header. DROPPED gives the reason for a row that is no data."""
    n_rows, found = len(grid.widths), header.positions(wanted.names)
    blank = pa.nulls(n_rows, pa.string())
    columns = {name: grid.column(found[name]) if name in found else blank for name in wanted.names}
    if wanted.cells_outside is not None:
        assert isinstance(grid, Ragged)
        columns[CELLS] = grid.outside(header.positions(wanted.cells_outside).values())
    # Array operations find the few suspects, and only those are looked at.
    keys, is_ragged = [*header.positions(wanted.keys).values()], wanted.cells_outside is not None
    suspects = np.flatnonzero(_suspect(grid, header, keys) | (not is_ragged and _misshapen(grid, header)))
    reasons = []
    for at, row in zip(suspects.tolist(), grid.rows(suspects), strict=True):
        reasons.append(reason_to_drop(row, header, keys, layout))
        if not (reasons[-1] or is_ragged) and (fault := _fault_of(row, header, layout)):
            raise InputError(f"{place(at)} {fault}")
    places = np.full(n_rows, len(reasons))
    places[suspects] = np.arange(len(reasons))
    table = pa.table({**columns, DROPPED: pa.array([*reasons, None], pa.string()).take(places)})
    return table.filter(pc.not_equal(table[DROPPED], _BLANK).fill_null(True)) if _BLANK in reasons else table


def reason_to_drop(row: Row, header: Header, keys: list[int], layout: Layout) -> str | None:
    cells = [cell.strip() for cell in row if cell.strip()]
    incomplete = any(at >= len(row) or not row[at].strip() for at in keys)
    if not cells:
        return _BLANK
    if [cell.lower() for cell in cells] == [cell.lower() for cell in header.cells if cell]:
        return "repeated header"
    is_comment = incomplete or (layout == "baskets" and cells[0][0] == "#" and not keys)
    if all(re.match(_REMARK, cell) for cell in (cells[:1] if is_comment else cells)):
        return "not a data row"
    if re.match(_TOTAL, cells[0]):
        # "Total" is also a toothpaste and a chain of filling stations.
        only_sums = len(cells) > 1 and all(readings(cell) for cell in cells[1:])
        is_the_id = keys[:1] == [0] and len(keys) <= 2
        if incomplete or is_the_id or (only_sums and layout != "lines"):
            return "totals row"
    width = len(header.names)
    is_remark = len(row) == 1 < width or (layout == "lines" and incomplete and len(cells) == 1 and width > 2)
    is_units = layout == "lines" and incomplete and not any(map(str.isalnum, "".join(cells)))
    return "not a data row" if layout != "baskets" and (is_remark or is_units) else None


def _is_blank(cells: pa.Array) -> np.ndarray:
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)).fill_null(True).to_numpy(zero_copy_only=False)


def _suspect(grid: Grid, header: Header, keys: list[int]) -> np.ndarray:
    first = pc.dictionary_encode(grid.column(0))
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(first.dictionary))
    marked = pc.match_substring_regex(texts, f"{_TOTAL}|{_REMARK}")
    headings = pa.array([cell.lower() for cell in header.cells if cell], pa.string())
    marked = pc.or_(marked, pc.is_in(texts, headings))
    suspect = as_mask(marked.take(first.indices))
    for position in keys or [0]:
        suspect = suspect | _is_blank(grid.column(position))
    return suspect


def _misshapen(grid: Grid, header: Header) -> np.ndarray:
    widest = header.width + _MOST_TRAILING_DELIMITERS
    odd = (grid.widths < header.n_named) | (grid.widths > widest)
    for position in range(header.n_named, min(grid.widths.max(initial=0), widest)):
        odd |= (grid.widths > header.width) & ~_is_blank(grid.column(position))
    return odd


def _fault_of(row: Row, header: Header, layout: Layout) -> str | None:
    """The end of a sentence about the row, and a cure. Its cells may name a customer, and are never shown."""
    if header.cells and sorted(cell.strip().lower() for cell in row) == sorted(map(str.lower, header.cells)):
        return (
            "changes the order of its columns.\nSave each part as a file of its own, and name their folder."
        )
    is_long = len(row) > header.width and any(map(str.strip, row[header.n_named :]))
    if is_long or (len(row) < header.n_named and layout != "baskets"):
        cure = "" if layout == "baskets" else " If each row lists one basket's items, use --layout baskets."
        return (
            f"has {len(row)} cells, but there are {header.n_named} columns.\n"
            f"Put quotes around cells that hold the delimiter, or name it with --delimiter.{cure}"
        )
    return None
