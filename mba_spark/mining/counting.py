"""Counting chosen itemsets where the baskets lie: the candidates move, and the blocks' counts are added up.

Candidates go to every block in rounds of bounded size. A round is cut into batches, and one task for each
batch adds up its counts and finishes it, so that counts by label never reach the driver.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.baskets.census import Census
from mba_spark.baskets.packed import Baskets
from mba_spark.engine.arrays import (
    as_bytes,
    as_column,
    as_lists,
    combine_chunks,
    concat,
    stable_hash,
    to_numpy,
    with_columns,
)
from mba_spark.engine.blocks import Blocks, Note, cores, exchange
from mba_spark.kernels.grouping import hash_targets, sort_lists
from mba_spark.kernels.rows import Array, Lists
from mba_spark.kernels.tally import Tallies
from mba_spark.mining.tallies import (
    Query,
    add_tallies,
    narrowed,
    no_tallies,
    rarest,
    tallies_of,
    totals,
)

_CANDIDATES_IN_ROUND = 500_000
# Fewer candidates than this are not worth a further task.
_LEAST_IN_BATCH = 20_000
_ENTRIES_IN_BATCH = 50_000_000
# A candidate is an itemset or a rule, and is known by those of these columns that it has.
_CODE_COLUMNS = ("codes", "antecedent_codes", "consequent_code")

Finished = TypeVar("Finished")


class Breakdown(NamedTuple):
    """What is counted. `tally` gives chunks that cover the itemsets in turn, once or more, and all add up.

    They have at most `n_labels` labels. So what is counted by customer or by basket is summed up in `tally`.
    """

    tally: Callable[[pa.Table, Query], Iterator[Tallies]]
    n_labels: int


TOTAL = Breakdown(lambda block, query: query.tally(block, np.zeros(len(block), np.int64)), 1)


class Counts(NamedTuple):
    """The counts over all blocks of what one batch needs."""

    itemsets: Lists
    tallies: Tallies

    def of(self, *itemsets: Lists) -> list[Tallies]:
        places = pc.index_in(as_bytes(map(sort_lists, itemsets)), as_bytes([self.itemsets]))
        assert not places.null_count, "an itemset was not among those needed"
        ends = np.cumsum([len(part.offsets) - 1 for part in itemsets])
        return [self.tallies.take(rows) for rows in np.split(to_numpy(places, np.int32), ends[:-1])]


def count_itemsets(
    baskets: Baskets,
    candidates: Blocks[pa.Table] | pa.Table,
    finish: Callable[[pa.Table, Counts], Finished],
    *,
    needs: Callable[[pa.Table], Sequence[Lists]] = lambda batch: [as_lists(batch["codes"])],
    by: Breakdown = TOTAL,
) -> Blocks[Finished]:
    """`finish` of each batch of candidates, with the counts of the itemsets that the batch `needs`."""
    rounds = (_count_round(baskets, table, finish, needs, by) for table in _rounds(candidates) if len(table))
    return reduce(Blocks.union, rounds, next(rounds, Blocks.made_by(baskets.blocks.spark, list)))


def with_freq(baskets: Baskets, itemsets: Blocks[pa.Table]) -> Blocks[pa.Table]:
    """Tables of `codes`, with their `freq` added."""

    def counted(batch: pa.Table, counts: Counts) -> pa.Table:
        return with_columns(batch, freq=totals(*counts.of(as_lists(batch["codes"]))))

    return count_itemsets(baskets, itemsets, counted)


def sold_labels(census: Census) -> Any:
    """The labels to look codes up in, with a null for what is not goods, whose count is 0."""
    return pc.if_else(pa.array(census.freq > 0), census.labels, None)


def _rounds(candidates: Blocks[pa.Table] | pa.Table) -> Iterator[pa.Table]:
    """The candidates on the driver, a round at a time."""
    if isinstance(candidates, pa.Table):
        yield from _parts(candidates, -(-len(candidates) // _CANDIDATES_IN_ROUND))
        return
    stored = candidates.flat_map(lambda table: (table, Note(len(table)))).store()
    try:
        n_rounds = -(-sum(stored.notes.collect()) // _CANDIDATES_IN_ROUND)
        for turn in range(n_rounds):
            yield concat(_share(stored.values, turn, n_rounds).collect())
    finally:
        stored.unpersist()


def _share(tables: Blocks[pa.Table], turn: int, n_turns: int) -> Blocks[pa.Table]:
    """The candidates of one round, chosen by their codes: a table that is made again may be in another order."""

    def chosen(table: pa.Table) -> pa.Table:
        hashes = stable_hash(table[name] for name in table.column_names if name in _CODE_COLUMNS)
        return table.filter(hash_targets(hashes, n_turns) == turn)

    return tables if n_turns == 1 else tables.map(chosen)


def _parts(table: pa.Table, n_parts: int) -> Iterator[pa.Table]:
    """Copies, since a slice would be sent with all of its table."""
    return (table.take(rows) for rows in np.array_split(np.arange(len(table)), max(n_parts, 1)))


def _count_round(
    baskets: Baskets,
    candidates: pa.Table,
    finish: Callable[[pa.Table, Counts], Finished],
    needs: Callable[[pa.Table], Sequence[Lists]],
    by: Breakdown,
) -> Blocks[Finished]:
    census = baskets.census
    most_entries = np.minimum(np.append(census.freq, census.n_baskets), by.n_labels)

    def fitting(batch: pa.Table) -> Iterator[tuple[pa.Table, Lists]]:
        """The batch and the itemsets that it needs, halved until their counts are sure to fit in a task."""
        needed, _ = _distinct(needs(batch))
        if len(batch) == 1 or most_entries[rarest(needed, census.freq)].sum() <= _ENTRIES_IN_BATCH:
            yield batch, needed
        else:
            yield from chain.from_iterable(map(fitting, _parts(batch, 2)))

    n_tasks = min(cores(baskets.blocks.spark), len(candidates) // _LEAST_IN_BATCH)
    batches = list(chain.from_iterable(map(fitting, _parts(candidates, n_tasks))))
    itemsets, places = _distinct([needed for _, needed in batches])
    order = np.argsort(narrowed(rarest(itemsets, census.freq)), kind="stable")
    query = Query.of(as_lists(as_column(itemsets).take(order)), census)
    places = narrowed(np.argsort(order))[places]
    places_of_batch = np.split(places, np.cumsum([len(needed.offsets) - 1 for _, needed in batches])[:-1])

    def count(block: pa.Table) -> Iterator[tuple[int, Any]]:
        first = 0
        for chunk in by.tally(block, query):
            for number, places in enumerate(places_of_batch):
                piece = _piece(chunk, places.astype(np.int64) - first)
                # One piece is sent even if it is empty: it tells the task which batch it has.
                if first == 0 or piece[0].any():
                    yield number, (number, piece)
            first = (first + len(chunk.starts)) % len(query.prefixes)

    def add_up(pieces: Iterator[tuple[int, Any]]) -> Iterator[Finished]:
        if first := next(pieces, None):
            batch, needed = batches[first[0]]
            parts = (tallies_of(*piece) for _, piece in chain([first], pieces))
            yield finish(batch, Counts(needed, reduce(add_tallies, parts)))

    return exchange(baskets.blocks.flat_map(count), partitions=len(batches)).pipe(add_up)


def _distinct(parts: Sequence[Lists]) -> tuple[Lists, Array]:
    """Each itemset once, in rising order of codes, and the place there of each that was given."""
    keys = combine_chunks(pc.dictionary_encode(as_bytes(map(sort_lists, parts))))
    _, offsets, content = keys.dictionary.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(keys.dictionary) + 1) // 4
    codes = np.frombuffer(content, np.int32, offsets[-1]).copy()
    return Lists(offsets, codes), to_numpy(keys.indices, np.int32)


def _piece(chunk: Tallies, rows: Array) -> tuple[Array, Array, Array, Array]:
    """Some rows of a chunk, as `tallies_of` takes them. A row that is outside the chunk is empty."""
    chosen = chunk.take(clipped := rows.clip(0, len(chunk.starts) - 1))
    chosen = chosen._replace(ends=np.where(clipped == rows, chosen.ends, chosen.starts))
    starts, ends, labels, counts, sums = add_tallies(no_tallies(len(rows)), chosen)
    return narrowed(ends - starts), narrowed(labels), narrowed(counts), sums
