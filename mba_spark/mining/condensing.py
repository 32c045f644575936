"""Closed and maximal itemsets: each itemset strikes out its subsets that are one item shorter."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from mba_spark.blocks import Blocks, exchange
from mba_spark.columns import batched, joined, numbers, places_of, scatter
from mba_spark.mining.splits import splits

_SUBSETS_HELD = 2_000_000


def without_supersets(
    itemsets: Blocks[pa.Table], *, of_equal_count: bool, partitions: int
) -> Blocks[pa.Table]:
    """Those tables of `codes, freq` that have no superset among them, or none `of_equal_count`."""

    def send_subsets(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        for rules in splits(table):
            yield from scatter(rules.drop_columns("consequent_codes"), ["antecedent_codes"], partitions)

    def receive(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        own = []
        while (table := next(tables, None)) is not None and "codes" in table.column_names:
            own.append(table)
        if not own:
            return
        known = joined(own)
        freq, is_kept = numbers(known["freq"], np.int64), np.ones(len(known), np.bool_)
        for subsets in batched(chain([] if table is None else [table], tables), _SUBSETS_HELD):
            places = numbers(places_of(subsets["antecedent_codes"], known["codes"]), np.int64, -1)
            is_equal = freq[places] == numbers(subsets["freq"], np.int64)
            is_kept[places[(places >= 0) & (is_equal | (not of_equal_count))]] = False
        yield known.filter(is_kept)

    whole = itemsets.flat_map(lambda table: scatter(table, ["codes"], partitions))
    return exchange(whole, itemsets.flat_map(send_subsets), partitions=partitions).pipe(receive)
