"""Customer ids that stand for nobody, which a till writes when no card is shown.

Each partition counts the receipts of a few of its ids, and the driver judges them all at once.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import median_low
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.baskets.ledger import Ledger
from mba_spark.engine.arrays import dictionary_encode, stable_hash, to_numpy, with_columns
from mba_spark.kernels.rows import Array

_WORD = (
    "guest|walk.?in|anon(ym(ous|e)?)?|unknown|unregistered|cash|default|generic|dummy|no.?(customer|card|name)"
    "|non.?member|not.?set|gast|laufkund(e|schaft)|barverkauf|consumidor.?final|client.?de.?passage"
)
# Never somebody's id.
_NOBODY = rf"(?i)^(\W*({_WORD})(.?(customer|client|user|sales?|checkout))?\W*|-1|-9+)$"
# Somebody's id where customers are numbered from 0, or there are enough of them.
_FILLER = r"(?i)^([a-z]{0,4}[-_ ]?(0[-0]*|9{3,})|x{3,})$"
_HINT = rf"(?i)(^|[^a-z])({_WORD})($|[^a-z])"

_SAMPLE = 500
_LEAST_COUNTED_SHARE = 1e-4
_LEAST_RECEIPTS, _TIMES_THE_USUAL = 20, 10
# Receipts a trading day: more than any one buyer makes, and more than the best customer of each store.
_CROWD, _STORE_CROWD = 20, 3
_STORE_SHARE, _NEARLY_ALL = 0.25, 0.9


def is_placeholder(customer: str) -> bool:
    """Whether an id is spelled as nobody's, so that the audit may show it."""
    return any(re.search(pattern, customer) for pattern in (_NOBODY, _FILLER))


def suspects(ids: Any, named: Sequence[str]) -> Array:
    """Which ids are named, or else spelled as placeholders."""
    if named:
        return to_numpy(pc.is_in(ids, pa.array(list(_listed(named)), pa.string())), np.bool_)
    return to_numpy(pc.match_substring_regex(ids, f"{_NOBODY}|{_FILLER}"), np.bool_)


def count_visits(receipts: pa.Table, named: Sequence[str], ledger: Ledger) -> None:
    """Count the receipts of suspects, of the busiest ids, and of a sample that every partition agrees on."""
    customer = dictionary_encode(receipts["customer"])
    ids = customer.dictionary
    codes = to_numpy(customer.indices, np.int32, len(ids))
    counts = np.bincount(codes, minlength=len(ids) + 1)[:-1]
    counted = (counts >= _LEAST_COUNTED_SHARE * len(receipts)) | suspects(ids, named)
    present = np.flatnonzero(counts)
    counted[present[_sampled(ids.take(present))]] = True
    stores = receipts["store"] if "store" in receipts.column_names else pa.nulls(len(receipts), pa.string())
    visits = pa.table({"customer": customer, "store": stores}).filter(np.append(counted, False)[codes])
    by_store = visits.group_by(["customer", "store"], use_threads=False).aggregate([([], "count_all")])
    for row in by_store.to_pylist():
        ledger["visits", (row["customer"], row["store"])] += row["count_all"]
    ledger["receipts", "all"] += len(receipts)
    ledger["receipts", "with an id"] += int(counts.sum())
    ledger.count_values("receipts in store", stores)
    if "day" in receipts.column_names:
        ledger.count_values("receipts on day", receipts["day"])


def visits_by_id(ledger: Ledger) -> Counter[str]:
    visits: Counter[str] = Counter()
    for (customer, _), n in ledger.of("visits").items():
        visits[customer] += n
    return visits


def book_walk_ins(ledger: Ledger, named: Sequence[str]) -> None:
    """Add `("walk-in", id)` to the ledger of all partitions, with the id's receipts."""
    ledger.update({("walk-in", customer): n for customer, n in _walk_ins(ledger, named).items()})


def _walk_ins(ledger: Ledger, named: Sequence[str]) -> dict[str, int]:
    """The ids that stand for nobody, with their receipts. A large share alone may be a wholesaler's best customer."""
    visits = visits_by_id(ledger)
    if named or not visits:
        return {customer: visits[customer] for customer in _listed(named)}
    ids = pa.array(list(visits), pa.string())
    usual = median_low(visits[customer] for customer in ids.take(_sampled(ids)).to_pylist())
    many = max(_LEAST_RECEIPTS, _TIMES_THE_USUAL * usual if len(visits) > 1 else 0)
    n_days, n_known = len(ledger.of("receipts on day")), ledger["receipts", "with an id"]
    of_stores = _one_in_each_store(ledger, visits, many, n_days)

    def is_nobody(customer: str, n: int) -> bool:
        is_filler = re.search(_FILLER, customer)
        if re.search(_NOBODY, customer) or customer in of_stores or (is_filler and 2 * n >= n_known):
            return True
        return n >= many and bool(is_filler or re.search(_HINT, customer) or 0 < _CROWD * n_days <= n)

    return {customer: n for customer, n in visits.items() if is_nobody(customer, n)}


def without_ids(table: pa.Table, ids: Collection[str]) -> pa.Table:
    """The table with a blank for each of these customers."""
    if not ids or "customer" not in table.column_names:
        return table
    customer = dictionary_encode(table["customer"])
    is_nobody = pc.is_in(customer.dictionary, pa.array(list(ids), pa.string())).take(customer.indices)
    indices = pc.if_else(is_nobody, None, customer.indices)
    return with_columns(table, customer=pa.DictionaryArray.from_arrays(indices, customer.dictionary))


def _one_in_each_store(ledger: Ledger, visits: Counter[str], many: int, n_days: int) -> set[str]:
    """Ids that each belong to one store and hold much of its trade, if most stores have one."""
    in_store = ledger.of("receipts in store")
    found = {
        (customer, store)
        for (customer, store), n in ledger.of("visits").items()
        if store is not None
        and n >= max(_LEAST_RECEIPTS, _STORE_CROWD * n_days, _NEARLY_ALL * visits[customer])
        and n >= (_STORE_SHARE if n >= many else _NEARLY_ALL) * in_store[store]
    }
    is_habit = len({store for _, store in found}) >= max(2, len(in_store) / 2)
    return {customer for customer, _ in found if is_habit}


def _sampled(ids: Any) -> Array:
    """The places of the ids with the least hashes. Those of all partitions are among those of each."""
    return np.argsort(stable_hash([ids]))[:_SAMPLE]


def _listed(named: Sequence[str]) -> set[str]:
    return {customer.strip() for customer in named} - {"none"}
