"""Lines into baskets: one row a basket, with each item once.

A block of baskets is an Arrow table. `items` is a list of dictionary-encoded labels in label order.
Beside it may stand the key columns, `amounts`, `units` and `discounted` (lists that parallel `items`),
`time`, `day`, `customer`, `store` and `kept_*`.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from mba_spark.baskets.census import of_lines, sizes_of
from mba_spark.baskets.cleaning import Cleaning, key_columns
from mba_spark.baskets.ledger import AMOUNT_EXPONENT, KEPT, Ledger
from mba_spark.baskets.receipts import receipt_codes
from mba_spark.baskets.runs import Runs, receipt_columns
from mba_spark.engine.arrays import (
    combine_chunks,
    from_codes,
    key_codes,
    list_column,
    offsets_of,
    run_starts,
    sorted_codes,
    to_numpy,
)
from mba_spark.errors import LimitExceeded
from mba_spark.kernels.grouping import group_positions
from mba_spark.kernels.returns import slack_of
from mba_spark.kernels.rows import Array, Lists
from mba_spark.reading.lines import WRITTEN_DATE

# Lines this far apart are not one visit to a till.
_LONGEST_VISIT_SECONDS = 12 * 3600
# Lines this near are of one visit, and were each timed as they were scanned.
_SCAN_SECONDS = 60
# Less money than this is a rounding error.
_NO_VALUE = 1e-4
LARGE_BASKET, _LARGEST_NOTED = 100, 4


def assemble(runs: Runs, cleaning: Cleaning, ledger: Ledger) -> pa.Table:
    """The baskets of completed runs, which must hold every line of those baskets."""
    receipt, n_keys = receipt_codes(runs)
    lines, basket = runs.lines, runs.spread(receipt)
    item, labels = sorted_codes(lines["item"])
    kept = _netted(lines, basket, item, cleaning, ledger)
    if "name" in lines.column_names and cleaning.level_of is None:
        _count_names(lines, ledger)
    if cleaning.level_of is not None:
        if "amount" in lines.column_names:
            _weigh_items(to_numpy(lines["amount"], np.float64) * kept, item, labels, ledger)
        level, levels = sorted_codes(pa.array(map(cleaning.level_of.get, labels.to_pylist()), pa.string()))
        no_level = kept & (item < len(labels))
        item, labels = np.append(level, np.int32(len(levels)))[item], levels
        no_level &= item == len(labels)
        ledger.book(lines, "item has no value at the level", no_level)
        kept &= ~no_level
    ledger.book(lines, KEPT, kept)

    by_item = group_positions(item, len(labels) + 1).values
    by_item = by_item if kept.all() else by_item[kept[by_item]]
    by_basket = group_positions(basket.take(by_item), n_keys)
    order = by_item.take(by_basket.values).astype(np.intp)
    starts = _starts(by_basket)
    contents = _contents(lines, order, starts, item.take(order), labels, ledger)
    live = np.flatnonzero(np.logical_or.reduceat(kept, offsets_of(runs.sizes)[:-1]))
    by_receipt = group_positions(receipt[live], n_keys)
    attributes = _attributes(runs.heads, live[by_receipt.values], _starts(by_receipt), ledger)
    baskets = pa.table({**attributes, **contents})
    ledger["baskets", "all"] += len(baskets)
    _count_trade(baskets, np.diff(starts, append=len(order)), ledger)
    _check_size(baskets, cleaning.max_basket_items, ledger)
    return baskets


def _starts(lists: Lists) -> Array:
    return lists.offsets[:-1][np.diff(lists.offsets) > 0]


def _netted(lines: pa.Table, basket: Array, item: Array, cleaning: Cleaning, ledger: Ledger) -> Array:
    """Which lines stay: those of an item whose quantities in the basket add up to more than nothing."""
    if "quantity" not in lines.column_names:
        return np.ones(len(lines), np.bool_)
    sign = _net_signs(lines, basket, item)
    ledger.book(lines, "quantity nets to zero", sign == 0)
    kept, is_return = sign > 0, sign < 0
    if "undone" in lines.column_names:
        undone = to_numpy(lines["undone"], np.float64)
        ledger.book(lines, "return of an earlier purchase", is_return & (undone > 0))
        is_return &= undone == 0
        if cleaning.remove_returned:
            ledger.book(lines, "returned later", kept & (undone == 1))
            kept &= undone < 1
    ledger.book(lines, "return", is_return)
    return kept


def _net_signs(lines: pa.Table, basket: Array, item: Array) -> Array:
    """For each line, the sign of its item's net quantity in its basket."""
    quantity = to_numpy(lines["quantity"], np.float64, 1)
    if "empty" in lines.column_names:
        quantity = np.where(to_numpy(lines["empty"], np.bool_, False), 1, quantity)
    sign = np.ones(len(lines), np.int8)
    # Only baskets with a doubtful line need adding up.
    doubtful = np.zeros(basket.max(initial=0) + 1, np.bool_)
    doubtful[basket[quantity <= slack_of(np.zeros(1))]] = True
    if doubtful.any():
        concerned = np.flatnonzero(doubtful[basket])
        entry, _ = key_codes([pa.array(basket[concerned]), pa.array(item[concerned])])
        net, gross = np.bincount(entry, quantity[concerned]), np.bincount(entry, np.abs(quantity[concerned]))
        sign[concerned] = (np.sign(net) * (np.abs(net) > slack_of(gross)))[entry]
    return sign


def _contents(
    lines: pa.Table, order: Array, starts: Array, item: Array, labels: Any, ledger: Ledger
) -> dict[str, Any]:
    """The list columns. `order` sorts the kept lines by basket and item; `item` is already so sorted."""
    is_first = np.ones(len(item), np.bool_)
    is_first[1:] = item[1:] != item[:-1]
    is_first[starts] = True
    # The one line of a basket that is stated to be empty has no item.
    is_entry = is_first & (item < len(labels))
    offsets = offsets_of(np.add.reduceat(is_entry, starts, dtype=np.int32))
    columns = {"items": list_column(offsets, from_codes(item[is_entry], labels))}

    def of_entries(values: Array, combine: np.ufunc) -> Array:
        if is_entry.all():
            return values
        return combine.reduceat(values, np.flatnonzero(is_first))[is_entry[is_first]]

    lists = {}
    if "amount" in lines.column_names:
        amount, units = to_numpy(lines["amount"], np.float64)[order], np.ones(len(order), np.float32)
        ledger["baskets", "zero value"] += int((np.abs(np.add.reduceat(amount, starts)) < _NO_VALUE).sum())
        if "quantity" in lines.column_names:
            units = to_numpy(lines["quantity"], np.float32, 1)[order]
        if "undone" in lines.column_names:
            kept = 1 - to_numpy(lines["undone"], np.float64)[order]
            amount, units = amount * kept, units * kept.astype(np.float32)
        lists = {"amounts": of_entries(amount, np.add), "units": _in_bytes(of_entries(units, np.add))}
    if "discount" in lines.column_names:
        lists["discounted"] = of_entries(to_numpy(lines["discount"], np.bool_, False)[order], np.logical_or)
    return columns | {name: list_column(offsets, pa.array(values)) for name, values in lists.items()}


def _in_bytes(units: Array) -> Array:
    """Where they fit, since every pass over the baskets loads them."""
    small = units.clip(0, 255).astype(np.uint8)
    return small if (small == units).all() else units


def _attributes(heads: pa.Table, order: Array, starts: Array, ledger: Ledger) -> dict[str, Any]:
    """What is known of each basket as a whole. Where its runs disagree, the least value stands."""
    columns = {name: combine_chunks(heads[name]).take(order[starts]) for name in key_columns(heads)}
    for name in receipt_columns(heads):
        if name in ("time", "day"):
            kind = np.int64 if name == "time" else np.int32
            missing = np.iinfo(kind).max
            least, most = _extremes(to_numpy(heads[name], kind, missing)[order], starts, missing)
            columns[name] = pa.array(least, mask=least == missing).view(heads[name].type)
            if (
                name == "time"
                and (is_long := (least != missing) & (most - least >= _LONGEST_VISIT_SECONDS)).any()
            ):
                _count_long_visits(
                    heads.take(order[np.repeat(is_long, np.diff(starts, append=len(order)))]), ledger
                )
        else:
            codes, distinct = sorted_codes(heads[name])
            least, most = _extremes(codes[order], starts, len(distinct))
            # A basket whose lines are in several segments is in none.
            is_split = (most > least) & name.startswith("kept_")
            columns[name] = from_codes(np.where(is_split, np.int32(len(distinct)), least), distinct)
            ledger["mixed", name] += int((most > least).sum())
    columns.pop(WRITTEN_DATE, None)
    return columns


def _count_long_visits(heads: pa.Table, ledger: Ledger) -> None:
    """Receipts with lines far apart in one store. Across stores, the store explains the distance."""
    keys = key_columns(heads)
    places = [*keys, "store"] if "store" in heads.column_names else keys
    visit, _ = key_codes(heads[name] for name in places)
    seconds = to_numpy(heads["time"], np.int64)
    order = np.lexsort((seconds, visit))
    starts, seconds = run_starts(visit[order]), seconds[order]
    is_long = np.maximum.reduceat(seconds, starts) - seconds[starts] >= _LONGEST_VISIT_SECONDS
    receipt, _ = key_codes(heads[name] for name in keys)
    ledger["mixed", "time"] += len(np.unique(receipt[order[starts[is_long]]]))
    gaps = np.diff(seconds)[np.diff(visit[order]) == 0]
    ledger["mixed", "scan time"] += int(((gaps > 0) & (gaps <= _SCAN_SECONDS)).sum())


def _extremes(values: Array, starts: Array, missing: int) -> tuple[Array, Array]:
    """The least and greatest of each run. `missing` is greater than any value and counts only as a last resort."""
    return np.minimum.reduceat(values, starts), np.maximum.reduceat(
        np.where(values == missing, -1, values), starts
    )


def _count_names(lines: pa.Table, ledger: Ledger) -> None:
    counted = lines.group_by(["item", "name"], use_threads=False).aggregate([([], "count_all")])
    for row in counted.to_pylist():
        if row["name"]:
            ledger["name", (row["item"], row["name"])] += row["count_all"]


def _weigh_items(amounts: Array, item: Array, labels: Any, ledger: Ledger) -> None:
    """Each item's revenue, by which margins roll up to the level that is mined."""
    revenue = np.bincount(item, amounts, len(labels))
    ledger.update(
        {("revenue of item", label): own for label, own in zip(labels.to_pylist(), revenue, strict=False)}
    )


def _count_trade(baskets: pa.Table, n_lines: Array, ledger: Ledger) -> None:
    """Count the amounts by their sign and size, and each day's lines and revenue."""
    sizes = sizes_of(baskets)
    by_basket = {"lines on day": n_lines, "repeated lines on day": n_lines - np.maximum(sizes, 1)}
    if "amounts" in baskets.column_names:
        amounts = of_lines(baskets, "amounts")
        ledger["amounts", "negative"] += int(np.count_nonzero(amounts < -_NO_VALUE))
        # A double's exponent lies in these bits, and is far quicker to count than a logarithm.
        exponents = np.bincount(amounts.view(np.int64) >> 52 & 0x7FF)
        for doublings in np.flatnonzero(exponents) - 1023:
            if 2.0**doublings > _NO_VALUE:
                ledger[AMOUNT_EXPONENT, int(doublings)] += int(exponents[doublings + 1023])
        by_basket["revenue on day"] = np.add.reduceat(np.append(amounts, 0), offsets_of(sizes)[:-1]) * (
            sizes > 0
        )
    if "day" in baskets.column_names:
        day, days = sorted_codes(baskets["day"])
        for kind, values in by_basket.items():
            sums = np.bincount(day, values, len(days)).tolist()
            ledger.update({(kind, one): own for one, own in zip(days.to_pylist(), sums, strict=False)})


def _check_size(baskets: pa.Table, most: int, ledger: Ledger) -> None:
    """Refuse a basket past the limit, and note the largest few for the audit."""
    sizes = np.diff(combine_chunks(baskets["items"]).offsets.to_numpy())
    large = np.flatnonzero(sizes >= min(LARGE_BASKET, most + 1))
    for at in large[np.argsort(-sizes[large])[:_LARGEST_NOTED]]:
        parts = (str(baskets[name][int(at)]) for name in key_columns(baskets))
        customer = str(baskets["customer"][int(at)]) if "customer" in baskets.column_names else None
        key = ", ".join("***" if part == customer else part for part in parts)
        if sizes[at] > most:
            raise LimitExceeded(
                f"Basket {key} has {sizes[at]:,} different items, and the limit is {most:,}.\n"
                "Check that --basket-col names the receipt, or raise limits.basket_items."
            )
        ledger["large basket", key] = int(sizes[at])
