"""Baskets packed into blocks and counted: what every later stage works on."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from itertools import chain
from threading import Lock
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.baskets.assembly import assemble
from mba_spark.baskets.census import LINE_COLUMNS, Census, of_lines, sizes_of
from mba_spark.baskets.cleaning import Cleaning, clean, key_columns
from mba_spark.baskets.ledger import Ledger
from mba_spark.baskets.receipts import complete, receipt_hashes
from mba_spark.baskets.returns import account_hashes, match_returns
from mba_spark.baskets.runs import Runs
from mba_spark.baskets.walk_ins import book_walk_ins, visits_by_id, without_ids
from mba_spark.engine.arrays import concat, content_hash, deal, rows_by_hash, stable_hash, to_numpy
from mba_spark.engine.blocks import Blocks, Note, cores, exchange, relayed, tasks_for
from mba_spark.kernels.rows import Array
from mba_spark.reading import Source

_LINES_IN_PARTITION = 3_000_000
# Each share of an exchange brings the labels that it uses. In a short one they would be most of the bytes.
_LINES_IN_SHARE, _MOST_LINES_DEALT = 250_000, 6_000_000
# A customer with more than this share of a partition's receipts would swell the one that gets them all.
_BUSY_SHARE = 0.02
_NEGATIVE = ("quantities", "negative")
_PLACING = Lock()

_Step = Callable[[Runs, Ledger], Any]


class _Cached(Protocol):
    def unpersist(self) -> object: ...


Cached = TypeVar("Cached", bound=_Cached)


@dataclass(frozen=True)
class Baskets:
    """Stored blocks of baskets (see `assembly`). Leaving its `with` releases them and all that it holds."""

    blocks: Blocks[pa.Table]
    census: Census
    ledger: Ledger
    columns: frozenset[str]
    partitions: int
    _held: ExitStack = field(default_factory=ExitStack)
    _by_customer: list[Blocks[pa.Table]] = field(default_factory=list)

    def __enter__(self) -> "Baskets":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def hold(self, cached: Cached) -> Cached:
        """Keep something cached for as long as the baskets are."""
        self._held.callback(cached.unpersist)
        return cached

    def derive(self, blocks: Blocks[pa.Table], *, is_by_customer: bool = False) -> "Baskets":
        """Other baskets that are made from these, and are released with them.

        `is_by_customer` says that each customer's baskets lie in one block already, and need not move.
        """
        derived = self._held.enter_context(pack(blocks, self.partitions))
        return replace(derived, _by_customer=[derived.blocks]) if is_by_customer else derived

    def rewritten(self, rewrite: Callable[[pa.Table], Iterable[pa.Table]], census: Census) -> "Baskets":
        """Baskets that are made from these whenever they are read. Customers that were placed stay so."""
        placed = [blocks.flat_map(rewrite) for blocks in self._by_customer]
        return replace(self, blocks=self.blocks.flat_map(rewrite), census=census, _by_customer=placed)

    def where(self, condition: Callable[[pa.Table], Any]) -> "Baskets":
        return self.derive(self.blocks.map(lambda block: block.filter(condition(block))))

    def by_customer(self) -> "Baskets":
        """The same baskets, placed so that each customer's are in one block. They move once, when first used.

        So a task holds at least its busiest customer's baskets. Those with no customer are spread evenly.
        """
        with _PLACING:
            if not self._by_customer:
                placed = _placed_by_customer(self.blocks, self.partitions)
                self._by_customer.append(self.hold(placed.store()).values)
        return replace(self, blocks=self._by_customer[0], columns=self.columns.difference(LINE_COLUMNS))


@dataclass(frozen=True)
class _Summary:
    census: Census
    ledger: Ledger
    columns: tuple[str, ...]

    @staticmethod
    def merge(parts: "list[_Summary]") -> "_Summary":
        ledger = Ledger.merge([part.ledger for part in parts])
        columns = tuple(sorted({name for part in parts for name in part.columns}))
        return _Summary(Census.merge([part.census for part in parts]), ledger, columns)


def partitions_for(blocks: Blocks[Any], n_lines: int) -> int:
    """Whole rounds of the cores, and enough that a task's lines fit in memory."""
    return tasks_for(n_lines, _LINES_IN_PARTITION, cores(blocks.spark))


def read_baskets(source: Source, cleaning: Cleaning, *, partitions: int) -> Baskets:
    """The lines of a source, cleaned, packed and counted. They are shuffled once, unless something came back."""

    def settled(runs: Runs, ledger: Ledger) -> pa.Table | Runs:
        runs = complete(runs, cleaning, ledger)
        return runs if ledger[_NEGATIVE] or not len(runs) else assemble(runs, cleaning, ledger)

    baskets = pack(_by_receipt(_cleaned(source, cleaning), settled, partitions), partitions, is_input=True)
    ledger = baskets.ledger
    book_walk_ins(ledger, cleaning.walk_in_ids)
    if not ledger[_NEGATIVE]:
        walk_ins = list(ledger.of("walk-in"))
        blocks = baskets.blocks.map(lambda block: without_ids(block, walk_ins))
        return replace(baskets, blocks=blocks) if walk_ins else baskets
    with baskets:
        matched = pack(_with_returns(baskets.blocks, cleaning, ledger, partitions), partitions, is_input=True)
    matched.ledger.update(ledger)
    return matched


def pack(blocks: Blocks[Any], partitions: int | None = None, *, is_input: bool = False) -> Baskets:
    """Store blocks of baskets, and count them in the same pass. Ledgers among them are added up.

    An input may change after it was counted, so its blocks are checked whenever they are read.
    """
    counted = blocks.pipe(_with_summary)
    stored = counted.store_checked(_fingerprint) if is_input else counted.store()
    with ExitStack() as on_failure:
        on_failure.callback(stored.unpersist)
        summary = stored.notes.fold(_Summary.merge, partitions=partitions)
        partitions = partitions or partitions_for(blocks, int(summary.census.freq.sum()))
        columns = frozenset(summary.columns)
        return Baskets(
            stored.values, summary.census, summary.ledger, columns, partitions, on_failure.pop_all()
        )


def _fingerprint(block: pa.Table | Runs) -> int:
    """Keys are left out, as some only number the rows. Runs are checked in full once they are baskets."""
    return len(block) if isinstance(block, Runs) else content_hash(block.drop_columns(key_columns(block)))


def _placed_by_customer(blocks: Blocks[pa.Table], partitions: int) -> Blocks[pa.Table]:
    def split(block: pa.Table, n_parts: int) -> Iterator[tuple[int, pa.Table]]:
        is_known = to_numpy(block["customer"].is_valid(), np.bool_)
        # By its key, a basket with no customer has the same place at a relay as before.
        keys = [block[name] for name in key_columns(block)] or [pa.array(np.arange(len(block)))]
        by_id, by_row = stable_hash([block["customer"]]), stable_hash(keys)
        # They are most of a block's bytes, and no count by customer reads them.
        kept = block.select([name for name in block.column_names if name not in LINE_COLUMNS])
        return deal(kept, rows_by_hash(np.where(is_known, by_id, by_row), n_parts))

    def receive(shares: Iterator[pa.Table]) -> Iterator[pa.Table]:
        if received := list(shares):
            yield concat(received)

    near = relayed(blocks, split, receive, partitions)
    return exchange(near.flat_map(lambda block: split(block, partitions)), partitions=partitions).pipe(
        receive
    )


def _matches_returns(source: Source, cleaning: Cleaning) -> bool:
    roles = source.reading.roles
    return "quantity" in roles and (cleaning.remove_returned or "amount" in roles or "unit_price" in roles)


def _cleaned(source: Source, cleaning: Cleaning) -> Blocks[Runs | Ledger]:
    matches_returns = _matches_returns(source, cleaning)

    def cleaned(tables: Iterator[pa.Table]) -> Iterator[Runs | Ledger]:
        ledger = Ledger()
        for table in tables:
            runs = clean(table, cleaning, ledger)
            if matches_returns and (pc.min(runs.lines["quantity"]).as_py() or 0) < 0:
                ledger[_NEGATIVE] = 1
            yield runs
        yield ledger

    return source.lines.pipe(cleaned)


def _with_returns(
    receipts: Blocks[Any], cleaning: Cleaning, ledger: Ledger, partitions: int
) -> Blocks[pa.Table | Ledger]:
    """Baskets from completed runs, which first meet by customer and item. `ledger` has counted the customers."""
    walk_ins = list(ledger.of("walk-in"))
    most = _BUSY_SHARE * ledger["receipts", "all"] / partitions
    busy = [customer for customer, n in visits_by_id(ledger).items() if n > most]
    matched = _regroup(
        receipts.map(lambda runs: replace(runs, heads=without_ids(runs.heads, walk_ins))),
        lambda runs: account_hashes(runs, busy),
        lambda runs, _: match_returns(runs),
        partitions,
    )
    return _by_receipt(matched, lambda runs, counts: assemble(runs, cleaning, counts), partitions)


def _by_receipt(stream: Blocks[Runs | Ledger], step: _Step, partitions: int) -> Blocks[Any]:
    return _regroup(stream, receipt_hashes, step, partitions)


def _regroup(
    stream: Blocks[Runs | Ledger], hashes: Callable[[Runs], Array], step: _Step, partitions: int
) -> Blocks[Any]:
    """Bring lines with equal hashes together, and give each partition's ledger and then what `step` makes."""

    def split(value: Runs | Ledger, n_parts: int) -> Iterator[tuple[int, Any]]:
        if isinstance(value, Ledger):
            yield 0, value
        elif len(value):
            yield from value.scatter(hashes(value), n_parts)

    def send(value: Runs | Ledger) -> Iterator[tuple[int, Any]]:
        yield from split(value, partitions)
        if isinstance(value, Ledger) and value[_NEGATIVE]:
            # A return may undo a purchase in any partition, so all must know of it.
            yield from ((target, Ledger([_NEGATIVE])) for target in range(1, partitions))

    def receive(values: Iterator[Runs | Ledger]) -> Iterator[Any]:
        ledger, parts = Ledger(), []
        for value in _joined(values, sys.maxsize):
            if isinstance(value, Ledger):
                ledger.update(value)
            else:
                parts.append(value)
        parts = [step(parts.pop(), ledger)] if parts else []
        yield from (ledger, *filter(len, parts))

    joined = partial(_joined, n_lines=min(partitions * _LINES_IN_SHARE, _MOST_LINES_DEALT))
    near = relayed(stream.pipe(joined), split, joined, partitions)
    return exchange(near.flat_map(send), partitions=partitions).pipe(receive)


def _joined(values: Iterator[Runs | Ledger], n_lines: int) -> Iterator[Runs | Ledger]:
    """The runs, put together until they have so many lines, and then the sum of the ledgers, if there are any."""
    ledger, parts, n_held = Ledger(), [], 0
    for value in chain(values, [None]):
        if isinstance(value, Ledger):
            ledger.update(value)
        elif value:
            parts.append(value)
            n_held += len(value)
        if parts and (value is None or n_held >= n_lines):
            parts, n_held = [Runs.concat(parts)], 0
            yield parts.pop()
    if ledger:
        yield ledger


def _with_summary(values: Iterator[pa.Table | Runs | Ledger]) -> Iterator[Any]:
    summary = _Summary.merge([])
    for value in values:
        if isinstance(value, Ledger):
            summary.ledger.update(value)
        elif isinstance(value, Runs):
            yield value
        elif len(value):
            of_block = _Summary(Census.of(value), _trade(value), tuple(value.column_names))
            summary = _Summary.merge([summary, of_block])
            yield value
    yield Note(summary)


def _trade(block: pa.Table) -> Ledger:
    """When, where and for how much the baskets were sold."""
    ledger = Ledger()
    if "amounts" in block.column_names:
        sizes = sizes_of(block)
        by_size = np.bincount(np.repeat(sizes, sizes), of_lines(block, "amounts"))
        ledger.update(
            {("revenue of size", int(size)): float(by_size[size]) for size in np.flatnonzero(by_size)}
        )
    if "day" in block.column_names:
        ledger.count_values("day", block["day"])
    if "time" in block.column_names:
        hours = pc.add(pc.multiply(pc.day_of_week(block["day"]), 24), pc.hour(block["time"]))
        ledger.count_values("hour of week", hours)
    if "store" in block.column_names:
        stores = block["store"].cast(pa.string())
        ledger.count_values("store", stores)
        if "day" in block.column_names and (last := pc.max(block["day"]).as_py()):
            # Enough days back to hold the overall last day's weekday of the week before.
            recent = block.select(["day", "store"]).filter(
                pc.greater_equal(block["day"], last - timedelta(7))
            )
            opened = recent.drop_null().group_by(["day", "store"], use_threads=False).aggregate([])
            ledger.update(("open", (row["day"], row["store"])) for row in opened.to_pylist())
    return ledger
