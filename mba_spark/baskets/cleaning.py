"""Which lines are left out before baskets are formed, and why."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.baskets.ledger import (
    ABSURD_AMOUNT,
    EXCLUDED,
    NO_DATE,
    PLACEHOLDER_DATES,
    READ,
    STRAY_DATE,
    Ledger,
)
from mba_spark.baskets.runs import Runs, changes, receipt_columns
from mba_spark.engine.arrays import dictionary_encode, to_numpy, with_columns
from mba_spark.kernels.rows import Array
from mba_spark.reading.dates import REAL_DAYS
from mba_spark.settings import defaults
from mba_spark.settings.checks import normal_label

# The column that marks a line which is dropped already, and goes on only for what it says of its receipt.
LEFT_OUT = "left_out"


@dataclass(frozen=True, kw_only=True)
class Cleaning:
    """`days` is the first and last trading day to keep; `level_of` maps items to the labels to mine."""

    exclude_items: frozenset[str] = frozenset()
    exclude_pattern: str | None = None
    remove_returned: bool = False
    walk_in_ids: tuple[str, ...] = ()
    days: tuple[date, date] | None = None
    level_of: Mapping[str, str] | None = None
    names: Mapping[str, str] | None = None
    max_basket_items: int = defaults.BASKET_ITEMS
    # What a first reading showed (see `corrections`). `exact_items` are excluded in no other letter case.
    exact_items: frozenset[str] = frozenset()
    stray_days: frozenset[date] = frozenset()
    absurd_amount: float | None = None

    def excluded_as(self, label: str) -> list[str]:
        """Those of an item's label, its name and the label of its level for which it is excluded."""
        names = {label, *(other.get(label, label) for other in (self.level_of, self.names) if other)}
        return [
            name
            for name in sorted(names)
            if name in self.exact_items
            or name.casefold() in self._in_any_case
            or (self.exclude_pattern and re.search(self.exclude_pattern, name))
        ]

    @cached_property
    def _in_any_case(self) -> frozenset[str]:
        return frozenset(word.casefold() for word in self.exclude_items - self.exact_items)


def normal_labels(labels: Any) -> Any:
    """`normal_label` of a column's values, with null for a blank."""
    return pa.array([normal_label(label or "") or None for label in labels.to_pylist()], pa.string())


def key_columns(table: pa.Table) -> list[str]:
    return [name for name in table.column_names if name.startswith("basket_")]


def clean(lines: pa.Table, cleaning: Cleaning, ledger: Ledger) -> Runs:
    """The lines that go on, with normal labels. Each other line is booked under its first reason."""
    item = dictionary_encode(lines["item"])
    labels = normal_labels(item.dictionary)
    if "dropped" in lines.column_names and "amount" in lines.column_names:
        # A totals row repeats the revenue of the lines above it.
        is_total = pc.equal(lines["dropped"].cast(pa.string()), "totals row").fill_null(False)
        lines = with_columns(lines, amount=pc.if_else(is_total, None, lines["amount"]))
    lines = _without_placeholder_dates(lines, ledger)
    ledger.book(lines, READ)
    kept = np.ones(len(lines), np.bool_)
    codes = to_numpy(item.indices, np.int32, len(labels))
    for reason, applies in _reasons(lines, codes, labels, cleaning, ledger):
        ledger.book(lines, reason, kept & applies)
        kept &= ~applies
    lines = with_columns(
        lines, item=pa.DictionaryArray.from_arrays(item.indices, labels.fill_null("")), **{LEFT_OUT: ~kept}
    )
    lines = lines.select([name for name in lines.column_names if name != "dropped"])
    return Runs.of(lines if kept.all() else lines.filter(kept | _speaks_for_receipt(lines)))


def outside_window(table: pa.Table, cleaning: Cleaning) -> Iterator[tuple[str, Array]]:
    """The reasons for which the window leaves rows out, each with its rows."""
    if cleaning.days:
        first, last = cleaning.days
        yield NO_DATE, _flags(table["day"].is_null())
        yield (
            "outside the window",
            _flags(pc.or_(pc.less(table["day"], first), pc.greater(table["day"], last))),
        )


def _without_placeholder_dates(lines: pa.Table, ledger: Ledger) -> pa.Table:
    """Databases and spreadsheets write their first or last possible date where they have none."""
    if "day" not in lines.column_names:
        return lines
    day = to_numpy(lines["day"], np.int32, REAL_DAYS.start)
    is_placeholder = (day < REAL_DAYS.start) | (day >= REAL_DAYS.stop)
    if not is_placeholder.any():
        return lines
    ledger[PLACEHOLDER_DATES] += int(is_placeholder.sum())
    dated = {"time", "day"}.intersection(lines.column_names)
    return with_columns(lines, **{name: pc.if_else(is_placeholder, None, lines[name]) for name in dated})


def _speaks_for_receipt(lines: pa.Table) -> Array:
    """Lines that have what the next line of their receipt leaves blank, as the first of an order does."""
    keys = lines.select(key_columns(lines))
    speaks = np.zeros(len(lines), np.bool_)
    for name in receipt_columns(lines):
        if lines[name].null_count:
            known = _flags(lines[name].is_valid())
            speaks[:-1] |= known[:-1] & ~known[1:]
    if speaks.any():
        speaks[:-1] &= ~changes(keys)[1:]
        # The last line's order may go on in the next chunk.
        speaks[-1] = speaks.any()
        for key in keys.columns:
            speaks &= _flags(key.is_valid())
    return speaks


def _flags(column: Any) -> Array:
    return to_numpy(column, np.bool_, False)


def _reasons(
    lines: pa.Table, codes: Array, labels: Any, cleaning: Cleaning, ledger: Ledger
) -> Iterator[tuple[str, Array]]:
    # A line with no date may yet get that of its receipt.
    yield from (found for found in outside_window(lines, cleaning) if found[0] != NO_DATE)
    if "dropped" in lines.column_names:
        reasons = lines["dropped"].cast(pa.string())
        for reason in pc.unique(reasons).drop_null().to_pylist():
            yield reason, _flags(pc.equal(reasons, reason))
    for key in key_columns(lines):
        if lines[key].null_count:
            yield "no basket id", _flags(lines[key].is_null())
    blank = np.append(_flags(labels.is_null()), True)[codes]
    yield "no item", blank & ~_flags(lines["empty"]) if "empty" in lines.column_names else blank
    if cleaning.stray_days:
        yield STRAY_DATE, _flags(pc.is_in(lines["day"], pa.array(sorted(cleaning.stray_days))))
    if cleaning.absurd_amount:
        yield ABSURD_AMOUNT, _flags(pc.greater_equal(pc.abs(lines["amount"]), cleaning.absurd_amount))
    if cleaning.exclude_items or cleaning.exclude_pattern:
        excluded = _excluded(labels, codes, cleaning, ledger)
        if "name" in lines.column_names:
            name = dictionary_encode(lines["name"])
            places = to_numpy(name.indices, np.int32, len(name.dictionary))
            excluded |= _excluded(normal_labels(name.dictionary), places, cleaning, ledger)
        yield EXCLUDED, excluded


def _excluded(labels: Any, codes: Array, cleaning: Cleaning, ledger: Ledger) -> Array:
    spellings = [cleaning.excluded_as(label) if label else [] for label in labels.to_pylist()]
    ledger.update(("excluded as", spelling) for own in spellings for spelling in own)
    return np.array([*map(bool, spellings), False])[codes]
