"""Lines into baskets: one row a basket, with each item once.

A block of baskets is an Arrow table. `items` is a list of dictionary-encoded labels in label order.
Beside it may stand the key columns, `amounts` and `discounted` (lists that parallel `items`), `time`,
`day`, `customer`, `store` and `kept_*`.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from mba_spark.baskets.cleaning import Cleaning, key_columns
from mba_spark.baskets.ledger import KEPT, Ledger
from mba_spark.columns import (
    from_codes,
    key_codes,
    list_column,
    numbers,
    offsets_of,
    sorted_codes,
    whole,
)
from mba_spark.errors import LimitExceeded
from mba_spark.kernels.grouping import group_positions
from mba_spark.kernels.returns import TINY
from mba_spark.kernels.rows import Array

# Lines this far apart are not one visit to a till.
_LONGEST_VISIT_SECONDS = 12 * 3600


def assemble(lines: pa.Table, cleaning: Cleaning, ledger: Ledger) -> pa.Table:
    """The baskets of cleaned lines, which must hold every line of those baskets."""
    basket, n_keys = key_codes(lines[name] for name in key_columns(lines))
    item, labels = sorted_codes(lines["item"])
    kept = _netted(lines, basket, item, cleaning, ledger)
    if "name" in lines.column_names and cleaning.level_of is None:
        _count_names(lines, ledger)
    if cleaning.level_of is not None:
        level, levels = sorted_codes(pa.array(map(cleaning.level_of.get, labels.to_pylist()), pa.string()))
        no_level = kept & (item < len(labels))
        item, labels = np.append(level, np.int32(len(levels)))[item], levels
        no_level &= item == len(labels)
        ledger.book(lines, "item has no value at the level", no_level)
        kept &= ~no_level
    ledger.book(lines, KEPT, kept)

    by_item = group_positions(item, len(labels) + 1).values
    by_item = by_item if kept.all() else by_item[kept[by_item]]
    by_basket = group_positions(basket[by_item], n_keys)
    order = by_item[by_basket.values]
    starts = by_basket.offsets[:-1][np.diff(by_basket.offsets) > 0]
    contents = _contents(lines, order, starts, item[order], labels, ledger)
    baskets = pa.table({**_attributes(lines, order, starts, ledger), **contents})
    _check_size(baskets, cleaning.max_basket_items)
    return baskets


def _netted(lines: pa.Table, basket: Array, item: Array, cleaning: Cleaning, ledger: Ledger) -> Array:
    """Which lines stay: those of an item whose quantities in the basket add up to more than nothing."""
    if "quantity" not in lines.column_names:
        return np.ones(len(lines), np.bool_)
    quantity = numbers(lines["quantity"], np.float64, 1)
    if "empty" in lines.column_names:
        quantity = np.where(numbers(lines["empty"], np.bool_, False), 1, quantity)
    # Only baskets with a doubtful line need adding up.
    doubtful = np.zeros(basket.max(initial=0) + 1, np.bool_)
    doubtful[basket[quantity <= TINY]] = True
    concerned = np.flatnonzero(doubtful[basket])
    entry, _ = key_codes([pa.array(basket[concerned]), pa.array(item[concerned])])
    net = quantity.copy()
    net[concerned] = np.bincount(entry, quantity[concerned])[entry]
    undone = numbers(lines["undone"], np.float64) if "undone" in lines.column_names else np.zeros(len(lines))
    ledger.book(lines, "quantity nets to zero", np.abs(net) <= TINY)
    ledger.book(lines, "return of an earlier purchase", (net < -TINY) & (undone > 0))
    ledger.book(lines, "return", (net < -TINY) & (undone == 0))
    returned = (net > TINY) & (undone > 1 - TINY) & cleaning.remove_returned
    ledger.book(lines, "returned later", returned)
    return (net > TINY) & ~returned


def _contents(
    lines: pa.Table, order: Array, starts: Array, item: Array, labels: Any, ledger: Ledger
) -> dict[str, Any]:
    """The list columns. `order` sorts the kept lines by basket and item; `item` is already so sorted."""
    is_first = np.ones(len(item), np.bool_)
    is_first[1:] = item[1:] != item[:-1]
    is_first[starts] = True
    entries = np.flatnonzero(is_first)
    is_item = item[entries] < len(labels)
    offsets = offsets_of(np.add.reduceat(is_first & (item < len(labels)), starts, dtype=np.int64))
    columns = {"items": list_column(offsets, from_codes(item[entries[is_item]], labels))}

    def summed(values: Array) -> Array:
        return np.add.reduceat(values[order], entries)[is_item]

    if "amount" in lines.column_names:
        amount = numbers(lines["amount"], np.float64)
        ledger["baskets", "zero value"] += int((np.abs(np.add.reduceat(amount[order], starts)) < TINY).sum())
        if "undone" in lines.column_names:
            amount = amount * (1 - numbers(lines["undone"], np.float64))
        columns["amounts"] = list_column(offsets, pa.array(summed(amount)))
    if "discount" in lines.column_names:
        discounted = summed(np.abs(numbers(lines["discount"], np.float64))) > TINY
        columns["discounted"] = list_column(offsets, pa.array(discounted))
    return columns


def _attributes(lines: pa.Table, order: Array, starts: Array, ledger: Ledger) -> dict[str, Any]:
    """What is known of each basket as a whole. Where its lines disagree, the least value stands."""
    columns = {name: whole(lines[name]).take(order[starts]) for name in key_columns(lines)}
    for name in lines.column_names:
        if name in ("time", "day"):
            kind = np.int64 if name == "time" else np.int32
            missing = np.iinfo(kind).max
            least, most = _extremes(numbers(lines[name], kind, missing)[order], starts, missing)
            columns[name] = pa.array(least, mask=least == missing).view(lines[name].type)
            if name == "time":
                apart = (least != missing) & (most - least >= _LONGEST_VISIT_SECONDS)
                ledger["mixed", name] += int(apart.sum())
        elif name in ("customer", "store") or name.startswith("kept_"):
            codes, distinct = sorted_codes(lines[name])
            least, most = _extremes(codes[order], starts, len(distinct))
            columns[name] = from_codes(least, distinct)
            ledger["mixed", name] += int((most > least).sum())
    return columns


def _extremes(values: Array, starts: Array, missing: int) -> tuple[Array, Array]:
    """The least and greatest of each run. `missing` is greater than any value and counts only as a last resort."""
    return np.minimum.reduceat(values, starts), np.maximum.reduceat(
        np.where(values == missing, -1, values), starts
    )


def _count_names(lines: pa.Table, ledger: Ledger) -> None:
    counted = lines.select(["item", "name"]).group_by(["item", "name"]).aggregate([([], "count_all")])
    for row in counted.to_pylist():
        if row["name"]:
            ledger["name", (row["item"], row["name"])] += row["count_all"]


def _check_size(baskets: pa.Table, most: int) -> None:
    sizes = np.diff(whole(baskets["items"]).offsets.to_numpy())
    if sizes.max(initial=0) > most:
        key = ", ".join(str(baskets[name][int(sizes.argmax())]) for name in key_columns(baskets))
        raise LimitExceeded(
            f"Basket {key} has {sizes.max():,} different items, and the limit is {most:,}.\n"
            "Check that --basket-col names the receipt, or raise limits.basket_items."
        )
