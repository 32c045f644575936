"""A row for each basket, spread into a line for each item."""

import ast
import csv
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.reading.labels import MISSING, as_labels, as_mask, parse_distinct, trimmed
from mba_spark.reading.numbers import Marks, as_numbers, parse_number

FLAGS = {
    **dict.fromkeys(["1", "1.0", "true", "t", "yes", "y", "x", "wahr", "vrai", "ja", "oui", "\u2713"], 1.0),
    **dict.fromkeys(["0", "0.0", "false", "f", "no", "n", "falsch", "faux", "nein", "non", *MISSING], 0.0),
}
MATRIX_CURE = "A matrix holds flags or quantities. For other columns, use --basket-col or --ignore-col."

_BRACKETS = ("[]", "{}", "()")


class Spread(NamedTuple):
    """For each line: its row, in order, and its item. An `empty` line stands for a whole row."""

    row: np.ndarray
    item: pa.DictionaryArray
    empty: np.ndarray
    quantity: pa.Array | None = None


def spread_lists(
    lists: pa.Array, dropped: np.ndarray, padding: Sequence[str] | None, *, may_be_empty: bool
) -> Spread:
    """Blank cells and those that spell `padding` are no items; with None, they are lines that lack one."""
    row, items = pc.list_parent_indices(lists).to_numpy(), as_labels(lists.flatten())
    keep = ~dropped[row]
    if padding is not None:
        is_item = pc.invert(pc.is_in(pc.utf8_trim_whitespace(items.dictionary), pa.array(["", *padding])))
        keep &= as_mask(is_item.take(items.indices))
    empty = as_mask(pc.equal(pc.list_value_length(lists), 0)) & may_be_empty
    return _with_itemless(row[keep], items.filter(keep), None, empty, dropped)


def as_cells(columns: Sequence[pa.Array]) -> pa.Array:
    """Columns side by side, as a list for each row."""
    cells = pa.concat_arrays([as_labels(column).cast(pa.string()) for column in columns])
    by_row = np.arange(len(cells)).reshape(len(columns), -1).T.ravel()
    return pa.ListArray.from_arrays(
        np.arange(0, len(cells) + 1, len(columns), dtype=np.int32), cells.take(by_row)
    )


def split_cells(cells: pa.Array, separator: str) -> pa.Array:
    """Cells such as `a,b` or `['a', 'b']` as lists. A blank cell is null, and only `[]` is empty."""
    text = trimmed(cells, as_typed=True)
    if not pc.any(pc.match_substring_regex(text, r'^(frozenset)?[\[{(]|"')).as_py():
        return pc.split_pattern(text, separator)
    return pa.array(
        [cell and _split_cell(cell, separator) for cell in text.to_pylist()], pa.list_(pa.string())
    )


def is_bracketed(cell: str) -> bool:
    """Not where the brackets are part of a name, as in "(NEW) Jam" or "[NEW] Jam|Bread [white]"."""
    cell = _without_frozenset(cell)
    ends, inside = cell[:1] + cell[-1:], cell[1:-1].strip()
    if ends not in _BRACKETS or inside[:1] in ("", "'", '"'):
        return ends in _BRACKETS
    return inside.partition(ends[0])[0].count(ends[1]) == 0


def _without_frozenset(cell: str) -> str:
    """pandas writes mlxtend's itemsets as `frozenset({'tea', 'jam'})`."""
    return re.sub(r"^frozenset\((.*)\)$", lambda found: found[1] or "{}", cell)


def _split_cell(cell: str, separator: str) -> list[str]:
    if is_bracketed(cell):
        cell = _without_frozenset(cell)[1:-1].strip()
        if cell[:1] in ("'", '"'):
            # NumPy prints its arrays with no commas, and Python would join such strings.
            literal = "[" + re.sub(r"(?<=['\"])\s+(?=['\"])", ",", cell) + "]"
            with suppress(ValueError, SyntaxError):
                return list(map(str, ast.literal_eval(literal)))
    if len(separator) > 1 or '"' not in cell:
        return cell.split(separator) if cell else []
    return next(csv.reader([cell], delimiter=separator, skipinitialspace=True))


def spread_matrix(
    rows: pa.RecordBatch, items: Sequence[str], dropped: np.ndarray, *, marks: Mapping[str, Marks], place: str
) -> Spread:
    found, quantities = [], []
    stated = np.zeros(len(rows), bool)
    for item in items:
        cells = _quantities(
            rows[item], marks.get(item, Marks()), f'{place}: column "{item}"', pa.array(dropped)
        )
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


def _quantities(cells: pa.Array, marks: Marks, where: str, excused: pa.Array) -> pa.Array:
    if not pa.types.is_string(cells.type):
        return as_numbers(cells, marks, where=where, cure=MATRIX_CURE, excused=excused)

    def parse(text: str) -> float:
        flag = FLAGS.get(text.lower())
        return parse_number(text, marks.known or marks.usual, cure=MATRIX_CURE) if flag is None else flag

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
    quantity = None if quantity is None else quantity.take(source)
    return Spread(rows, items.take(source), itemless & ~dropped[rows], quantity)
