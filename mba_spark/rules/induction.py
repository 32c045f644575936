"""Rules as counts: each itemset is split in two, and each side finds its count by a join on codes."""

from collections.abc import Iterator, Sequence
from math import ceil, inf
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from mba_spark import schemas
from mba_spark.arguments import as_typed
from mba_spark.blocks import Blocks, exchange
from mba_spark.columns import as_lists, joined, places_of, scatter, with_columns
from mba_spark.mining.itemsets import Itemsets, labelled
from mba_spark.mining.limits import most_rules
from mba_spark.mining.splits import COUNTS, RULES_IN_BATCH, splits

_RULES_IN_PARTITION = 4_500_000


def induce(
    itemsets: Itemsets, min_confidence: float, *, max_consequent: int = 1, with_subsets: bool = False
) -> Blocks[pa.Table]:
    """Tables of `COUNTS` and each side's `_codes`. `with_subsets` adds the rules of subsets that were not mined."""
    labels, item_freq = itemsets.labels, itemsets.item_freq
    rounds = ceil(most_rules(itemsets.tree.by_size(), max_consequent) / _RULES_IN_PARTITION / itemsets.groups)
    partitions = itemsets.groups * max(rounds, 1)

    def with_splits(table: pa.Table) -> Iterator[pa.Table]:
        yield table
        yield from splits(table, max_consequent)

    if with_subsets:
        both = itemsets.with_subsets(itemsets.blocks()).flat_map(with_splits)
    else:
        both = itemsets.with_subsets(itemsets.blocks().flat_map(with_splits))
    rules = _joined("antecedent", both, partitions=partitions).map(
        lambda table: table.filter(is_confident(table, min_confidence))
    )
    if max_consequent > 1:
        rules = _joined("consequent", itemsets.with_subsets(itemsets.blocks()), rules, partitions=partitions)
    else:
        rules = rules.map(
            lambda table: with_columns(
                table, consequent_freq=item_freq[as_lists(table["consequent_codes"]).values]
            )
        )
    return rules.map(
        lambda table: with_columns(
            table, **{side: labelled(table[f"{side}_codes"], labels) for side in ("antecedent", "consequent")}
        )
    )


def counts_frame(rules: Blocks[pa.Table]) -> DataFrame:
    return rules.to_frame(schemas.of(*COUNTS))


def is_confident(rules: pa.Table, min_confidence: float) -> Any:
    """Compared in whole numbers, so that a rule exactly on the threshold is kept."""
    share, bases = as_typed(min_confidence), pc.dictionary_encode(rules["antecedent_freq"].combine_chunks())
    least = [-(-base * share.numerator // share.denominator) for base in bases.dictionary.to_pylist()]
    return pc.greater_equal(rules["freq"], pa.array(least, pa.int64()).take(bases.indices))


def holds_any(column: str | Column, items: Sequence[str]) -> Column:
    return F.arrays_overlap(column, F.array(*map(F.lit, items)))


def holds_only(column: str, items: Sequence[str]) -> Column:
    return F.size(F.array_except(column, F.array(*map(F.lit, items)))) == 0


def _joined(side: str, *sources: Blocks[pa.Table], partitions: int) -> Blocks[pa.Table]:
    """The rules among the sources' tables, each with the count of the itemset that is its `side`.

    One source of both saves a stage. With the itemsets as a first source, rules stream past them, as they
    must where a few consequents own most rules.
    """
    most_held = _RULES_IN_PARTITION // 4 if len(sources) > 1 else inf

    def key(table: pa.Table) -> str:
        return "codes" if "codes" in table.column_names else f"{side}_codes"

    def counted(rules: pa.Table, known: pa.Table) -> Iterator[pa.Table]:
        places = places_of(rules[key(rules)], known["codes"])
        rules = with_columns(rules, **{f"{side}_freq": known["freq"].take(places)})
        for start in range(0, len(rules), RULES_IN_BATCH):
            yield rules.slice(start, RULES_IN_BATCH).combine_chunks()

    def receive(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        itemsets: list[pa.Table] = []
        rules: list[pa.Table] = []
        n_held = 0
        for table in tables:
            if key(table) == "codes":
                itemsets.append(table)
                continue
            if n_held >= most_held:
                yield from counted(pa.concat_tables(rules), joined(itemsets))
                rules, n_held = [], 0
            rules.append(table)
            n_held += len(table)
        if rules:
            yield from counted(pa.concat_tables(rules), joined(itemsets))

    sent = (source.flat_map(lambda table: scatter(table, [key(table)], partitions)) for source in sources)
    return exchange(*sent, partitions=partitions).pipe(receive)
