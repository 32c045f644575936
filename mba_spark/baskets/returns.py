"""Returns on later receipts, matched to the purchases that they undo."""

import numpy as np
import pyarrow as pa

from mba_spark.baskets.cleaning import key_columns
from mba_spark.columns import key_codes, numbers, run_starts, sorted_codes, stable_hash, with_columns
from mba_spark.kernels.returns import TINY, Entries, undone_shares
from mba_spark.kernels.rows import Array


def match_returns(lines: pa.Table) -> pa.Table:
    """Add `undone`: the share of a purchase that came back, or of a return that found its purchase.

    `lines` must hold all lines of each customer's item that it has any of.
    """
    item, n_items = key_codes([lines["item"]])
    came_back = np.zeros(n_items, np.bool_)
    came_back[item[numbers(lines["quantity"], np.float64, 1) < 0]] = True
    concerned = came_back[item]
    undone = np.zeros(len(lines))
    if concerned.any():
        undone[concerned] = _undone(lines.filter(pa.array(concerned)), item[concerned])
    return with_columns(lines, undone=undone)


def _undone(lines: pa.Table, item: Array) -> Array:
    keys = [lines[name] for name in key_columns(lines)]
    entry, n_entries = key_codes([*keys, lines["item"]])

    def column(name: str, dtype: type, null: int = 0) -> Array:
        return (
            numbers(lines[name], dtype, null) if name in lines.column_names else np.zeros(len(lines), dtype)
        )

    def least(values: Array) -> Array:
        result = np.full(n_entries, values.max())
        np.minimum.at(result, entry, values)
        return result

    known = lines["customer"] if "customer" in lines.column_names else pa.nulls(len(lines), pa.string())
    customers, distinct = sorted_codes(known)
    customer, item, seconds = least(customers), least(item), least(column("time", np.int64))
    quantity = np.bincount(entry, column("quantity", np.float64, 1), n_entries)
    amount = np.bincount(entry, column("amount", np.float64), n_entries)
    # Within one second purchases come first; the receipt's hash makes the order the same in every run.
    order = np.lexsort((least(stable_hash(keys)), quantity < 0, seconds, customer, item))
    order = order[np.abs(quantity[order]) > TINY]
    account = np.zeros(len(order), np.int64)
    account[run_starts(item[order], customer[order])] = 1
    anonymous = customer[order] == len(distinct)
    shares = np.zeros(n_entries)
    shares[order] = undone_shares(
        Entries(account.cumsum(), anonymous, seconds[order], quantity[order], amount[order])
    )
    return shares[entry]
