"""A row for each basket, spread into a line for each item."""

import ast
import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.reading.labels import MISSING, as_labels, as_mask, parse_distinct, trimmed
from mba_spark.reading.numbers import as_numbers, parse_number

FLAGS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "x", "wahr", "vrai", "\u2713"], 1.0),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "falsch", "faux", *MISSING], 0.0),
}
MATRIX_CURE = "A matrix holds flags or quantities. For other columns, use --basket-col or --ignore-col."

_BRACKETS = ("[]", "{}", "()")


class Spread(NamedTuple):
    """For each line: its row, in order, and its item. An `empty` line stands for a whole row."""

    row: np.ndarray
    item: pa.DictionaryArray
    empty: np.ndarray
    quantity: pa.Array | None = None


def spread_lists(lists: pa.Array, dropped: np.ndarray, *, padded: bool) -> Spread:
    """In `padded` rows, blank cells are no items and a row without any is no basket."""
    row = pc.list_parent_indices(lists).to_numpy()
    items = lists.flatten()
    keep = ~dropped[row]
    if padded:
        keep &= as_mask(trimmed(items).is_valid())
        empty = np.zeros(len(lists), bool)
    else:
        empty = as_mask(pc.equal(pc.list_value_length(lists), 0))
    return _with_itemless(row[keep], as_labels(items.filter(keep)), None, empty, dropped)


def split_cells(cells: pa.Array, separator: str) -> pa.Array:
    """Cells such as `a,b` or `['a', 'b']` as lists. A blank cell is null, and `[]` is empty."""
    text = trimmed(cells, as_typed=True)
    if not pc.any(pc.match_substring_regex(text, r'^[\[{(]|"')).as_py():
        return pc.split_pattern(pc.utf8_trim(text, separator + " "), separator)
    return pa.array(
        [cell and _split_cell(cell, separator) for cell in text.to_pylist()], pa.list_(pa.string())
    )


def is_bracketed(cell: str) -> bool:
    """Not where the brackets are part of a name, as in "(NEW) Jam" or "[NEW] Jam|Bread [white]"."""
    ends, inside = cell[:1] + cell[-1:], cell[1:-1].strip()
    if ends not in _BRACKETS or inside[:1] in ("", "'", '"'):
        return ends in _BRACKETS
    return inside.partition(ends[0])[0].count(ends[1]) == 0


def _split_cell(cell: str, separator: str) -> list[str]:
    if is_bracketed(cell):
        cell = cell[1:-1].strip()
        if cell[:1] in ("'", '"'):
            # NumPy prints its arrays with no commas, and Python would join such strings.
            with suppress(ValueError, SyntaxError):
                return [
                    str(item)
                    for item in ast.literal_eval("[" + re.sub(r"(?<=['\"])\s+(?=['\"])", ",", cell) + "]")
                ]
    if len(separator) > 1:
        return list(filter(None, cell.split(separator)))
    return [item for item in next(csv.reader([cell], delimiter=separator, skipinitialspace=True), []) if item]


def spread_matrix(
    rows: pa.RecordBatch, items: Sequence[str], dropped: np.ndarray, *, mark: str | None, place: str
) -> Spread:
    found, quantities = [], []
    stated = np.zeros(len(rows), bool)
    for item in items:
        cells = _quantities(rows[item], mark, f'{place}: column "{item}"', pa.array(dropped))
        stated |= as_mask(cells.is_valid())
        values = cells.fill_null(0).to_numpy()
        found.append(np.flatnonzero((values != 0) & ~dropped))
        quantities.append(values[found[-1]])
    row = np.concatenate(found)
    codes = np.repeat(np.arange(len(items), dtype=np.int32), [len(bought) for bought in found])
    labels = pa.DictionaryArray.from_arrays(codes, pa.array(items, pa.string()))
    # A row of text always states something: blank ones were never passed on.
    stated |= any(pa.types.is_string(rows[item].type) for item in items)
    empty = stated & (np.bincount(row, minlength=len(rows)) == 0)
    return _with_itemless(row, labels, pa.array(np.concatenate(quantities)), empty, dropped)


def _quantities(cells: pa.Array, mark: str | None, where: str, excused: pa.Array) -> pa.Array:
    if not pa.types.is_string(cells.type):
        return as_numbers(cells, mark, where=where, cure=MATRIX_CURE, excused=excused)

    def parse(text: str) -> float:
        return FLAGS[text.lower()] if text.lower() in FLAGS else parse_number(text, mark, cure=MATRIX_CURE)

    return parse_distinct(cells, parse, pa.float64(), where=where, excused=excused)


def _with_itemless(
    row: np.ndarray,
    items: pa.DictionaryArray,
    quantity: pa.Array | None,
    empty: np.ndarray,
    dropped: np.ndarray,
) -> Spread:
    """Add one line without an item for each empty or dropped row, and sort by row."""
    rows = np.concatenate([row, np.flatnonzero(empty | dropped)])
    order = np.argsort(rows, kind="stable")
    itemless = order >= len(row)
    source = pa.array(order, mask=itemless)
    rows = rows[order]
    return Spread(
        rows,
        items.take(source),
        itemless & ~dropped[rows],
        None if quantity is None else quantity.take(source),
    )
