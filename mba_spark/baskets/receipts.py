"""Receipts as wholes: what stands on one of a receipt's lines holds for those that leave it blank."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.baskets.cleaning import LEFT_OUT, Cleaning, key_columns, outside_window
from mba_spark.baskets.ledger import Ledger
from mba_spark.baskets.runs import Runs, receipt_columns
from mba_spark.baskets.walk_ins import count_visits, suspects
from mba_spark.engine.arrays import from_codes, key_codes, sorted_codes, stable_hash, to_numpy
from mba_spark.kernels.rows import Array
from mba_spark.reading.statuses import NO_SALE, NO_SALE_REASONS


def receipt_hashes(runs: Runs) -> Array:
    """For each line, a hash of its receipt's key."""
    return runs.spread(stable_hash(runs.heads[name] for name in key_columns(runs.heads)))


def complete(runs: Runs, cleaning: Cleaning, ledger: Ledger) -> Runs:
    """Runs with their blanks filled, cut to the window. They must hold every line of their receipts."""
    receipt, n_receipts = receipt_codes(runs)
    if np.bincount(receipt).max() > 1:
        runs = runs.with_heads(**_filled(runs.heads, receipt, n_receipts, cleaning))
    kept = ~to_numpy(runs.heads[LEFT_OUT], np.bool_)
    for reason, applies in outside_window(runs.heads, cleaning):
        ledger.book(runs.lines, reason, runs.spread(kept & applies))
        kept &= ~applies
    runs = Runs(runs.heads.drop_columns(LEFT_OUT), runs.sizes, runs.lines).where(kept)
    receipt = receipt[kept]
    if NO_SALE in runs.lines.column_names and len(runs):
        runs = _without_marked_lines(runs, runs.spread(receipt), ledger)
        receipt, n_receipts = receipt_codes(runs)
    if "customer" in runs.heads.column_names and len(runs):
        count_visits(_one_each(runs.heads, receipt, n_receipts), cleaning.walk_in_ids, ledger)
    return runs


def receipt_codes(runs: Runs) -> tuple[Array, int]:
    """For each run, a number for its receipt, and a bound above those numbers."""
    return key_codes(runs.heads[name] for name in key_columns(runs.heads))


def _without_marked_lines(runs: Runs, receipt: Array, ledger: Ledger) -> Runs:
    """Drop what is voided, cancelled or failed.

    Some tills leave the sale unmarked, and mark a negative line that takes it back. Such a line stays, to be netted.
    """
    marks, runs = runs.lines[NO_SALE], replace(runs, lines=runs.lines.drop_columns(NO_SALE))
    if marks.null_count == len(marks):
        return runs
    is_marked, is_negative = (
        to_numpy(marks.is_valid(), np.bool_),
        to_numpy(runs.lines["quantity"], np.float64) < 0,
    )
    entry, _ = key_codes([pa.array(receipt), runs.lines["item"]])
    is_dropped = is_marked & np.isin(entry, entry[is_marked & ~is_negative])
    for reason in NO_SALE_REASONS:
        ledger.book(runs.lines, reason, is_dropped & to_numpy(pc.equal(marks, reason), np.bool_, False))
    return runs.with_lines(~is_dropped)


def _filled(heads: pa.Table, receipt: Array, n_receipts: int, cleaning: Cleaning) -> dict[str, Any]:
    """Each blank takes its receipt's least value. So does a walk-in id, where a card was shown midway."""
    columns = {}
    for name in receipt_columns(heads):
        if not heads[name].null_count and name != "customer":
            continue
        codes, distinct = sorted_codes(heads[name])
        is_weak = np.arange(len(distinct) + 1) == len(distinct)
        if name == "customer":
            is_weak[:-1] = suspects(distinct, cleaning.walk_in_ids)
        # A receipt's best row has the least code, and weak codes come last.
        rank = (codes + is_weak[codes] * np.int64(len(is_weak))) << 32 | np.arange(len(codes))
        best = np.full(n_receipts, rank.max())
        np.minimum.at(best, receipt, rank)
        source = np.where(is_weak[codes], best[receipt] & 0xFFFFFFFF, np.arange(len(codes)))
        columns[name] = heads[name].take(source)
    return columns


def _one_each(heads: pa.Table, receipt: Array, n_receipts: int) -> pa.Table:
    """A row for each receipt, with its least customer, store and day."""
    columns = {}
    for name in sorted({"customer", "store", "day"}.intersection(heads.column_names)):
        codes, distinct = sorted_codes(heads[name])
        least = np.full(n_receipts, len(distinct), np.int32)
        np.minimum.at(least, receipt, codes)
        columns[name] = from_codes(least[np.bincount(receipt, minlength=n_receipts) > 0], distinct)
    return pa.table(columns)
