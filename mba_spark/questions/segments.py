"""Rules and top items within each segment.

An item in a segment is treated as an item of its own, with that segment's threshold. So the miner
walks all segments in one pass, and the rule join keeps them apart with no further key.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from math import comb
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark import defaults, measures, schemas
from mba_spark.arguments import as_typed
from mba_spark.baskets.census import coded_lists, codes_of
from mba_spark.baskets.packed import Baskets
from mba_spark.blocks import Blocks, Rows
from mba_spark.columns import (
    appended,
    as_lists,
    batched,
    encoded,
    list_column,
    numbers,
    run_starts,
    with_columns,
)
from mba_spark.errors import LimitExceeded
from mba_spark.kernels.rows import Array
from mba_spark.kernels.tails import fisher_tails
from mba_spark.kernels.tree import LONGEST
from mba_spark.mining import recount
from mba_spark.mining.distributed import mine
from mba_spark.mining.itemsets import Itemsets
from mba_spark.mining.limits import most_rules
from mba_spark.mining.splits import COUNTS
from mba_spark.mining.thresholds import count_for
from mba_spark.mining.worker import Search
from mba_spark.questions.comparison import stronger_here
from mba_spark.questions.segmenting import Segmenter, segment_labels
from mba_spark.rules.induction import induce
from mba_spark.significance import ALPHA

LEAST_COUNT = 5
MOST_SEGMENTS = 10_000


@dataclass(frozen=True)
class Segments:
    """`table` has `segment_by, segment, n_baskets`. The labels of `scoped` are `row * n_items + code`."""

    baskets: Baskets
    table: pa.Table
    scoped: Baskets
    rows_of: Callable[[pa.Table], dict[str, Array]]

    @property
    def rows_and_codes(self) -> tuple[Array, Array]:
        """For each scoped item, its row of `table` and its code among all baskets."""
        labels = numbers(self.scoped.census.labels.cast(pa.int64()), np.int64)
        rows, codes = np.divmod(labels, max(len(self.baskets.census.labels), 1))
        return rows, codes.astype(np.int32)


def split(baskets: Baskets, segmenters: Mapping[str, Segmenter]) -> Segments:
    def sizes_in(block: pa.Table) -> Counter[tuple[str, str]]:
        counts = {by: segment_labels(of, block).value_counts().to_pylist() for by, of in segmenters.items()}
        return _few(
            Counter({(by, entry["values"]): entry["counts"] for by in counts for entry in counts[by]})
        )

    sizes = baskets.blocks.map(sizes_in).fold(
        lambda parts: _few(sum(parts, Counter())), partitions=baskets.partitions
    )
    rows = [{"segment_by": by, "segment": name, "n_baskets": n} for (by, name), n in sorted(sizes.items())]
    table = pa.Table.from_pylist(
        rows, pa.schema({"segment_by": "string", "segment": "string", "n_baskets": "int64"})
    )
    labels, columns = baskets.census.labels, table["segment_by"].to_pylist()

    def rows_of(block: pa.Table) -> dict[str, Array]:
        """For each way to segment, each basket's row of the table."""
        rows = {}
        for by, segment_of in segmenters.items():
            names = table["segment"].slice(first := columns.index(by), columns.count(by))
            rows[by] = first + codes_of(segment_labels(segment_of, block), names).astype(np.int64)
        return rows

    def scoped(block: pa.Table) -> Iterator[pa.Table]:
        lists = coded_lists(block, labels)
        for row in rows_of(block).values():
            own = np.repeat(row, np.diff(lists.offsets)) * len(labels) + lists.values
            yield pa.table({"items": list_column(lists.offsets, encoded(pa.array(own)))})

    return Segments(baskets, table, baskets.derive(baskets.blocks.flat_map(scoped)), rows_of)


def segment_items(segments: Segments, *, top_k: int = 20) -> pa.Table:
    """Each segment's best sellers; `lift` is the support there over the support everywhere."""
    (rows, codes), freq, census = (
        segments.rows_and_codes,
        segments.scoped.census.freq,
        segments.baskets.census,
    )
    order = np.lexsort((codes, -freq, rows))
    starts = run_starts(rows[order])
    rank = np.arange(len(order)) - np.repeat(starts, np.diff(np.append(starts, len(order)))) + 1
    top = order[rank <= top_k]
    own = segments.table.take(rows[top])
    support = freq[top] / numbers(own["n_baskets"], np.int64)
    return with_columns(
        own,
        rank=rank[rank <= top_k].astype(np.int32),
        item=census.labels.take(codes[top]),
        freq=freq[top],
        support=support,
        lift=support * census.n_baskets / census.freq[codes[top]],
    )


def segment_rules(
    segments: Segments,
    *,
    min_support: float | Fraction,
    min_confidence: float,
    max_len: int | None = None,
    min_customers: int = defaults.MIN_CUSTOMERS,
    limit: int = defaults.LIMIT,
    not_goods: Sequence[str] = (),
) -> Rows:
    """Every segment's rules, with `is_particular` where a rule is stronger there than in the other baskets."""
    (rows, codes), census = segments.rows_and_codes, segments.baskets.census
    floors = np.array(
        [max(count_for(min_support, n), LEAST_COUNT) for n in segments.table["n_baskets"].to_pylist()],
        np.int64,
    )
    search = Search([LEAST_COUNT], limit, min(max_len or LONGEST, LONGEST))
    tree = segments.baskets.hold(mine(segments.scoped, search, floors=floors[rows]))
    itemsets = Itemsets(
        tree, census.labels.take(codes), segments.scoped.census.freq, census.n_baskets, LEAST_COUNT
    )
    if tree.level is None:
        raise _too_many("itemsets", limit, min_support)
    rules = induce(itemsets, min_confidence)
    if most_rules(tree.by_size(), 1) > limit and sum(rules.map(len).collect()) > limit:
        raise _too_many("rules", limit, min_support)
    n_frequent = np.bincount(rows[segments.scoped.census.freq >= floors[rows]], minlength=len(floors))
    possible = [sum(size * comb(int(n), size) for n in n_frequent) for size in range(itemsets.longest + 1)]
    tested = _compared(
        segments, rules, np.array([min(n, 10**300) for n in possible], np.float64), min_customers
    )
    charges = codes_of(pa.array(not_goods, pa.string()), census.labels)

    def described(table: pa.Table) -> pa.Table:
        items = appended(as_lists(table["antecedent_codes"]), numbers(table["consequent_codes"], np.int32))
        has_charge = np.logical_or.reduceat(np.isin(items.values, charges), items.offsets[:-1])
        table = with_columns(table, is_particular=numbers(table["is_particular"], np.bool_) & ~has_charge)
        return measures.with_measures(table, measures.ALWAYS, numbers(table["n_baskets"], np.int64))

    names = ("segment_by", "segment", *COUNTS, *measures.ALWAYS, "n_baskets", "confidence_elsewhere")
    return Rows(tested.map(described), schemas.of(*names, "p_value", "is_particular"))


def _compared(
    segments: Segments, rules: Blocks[pa.Table], possible: Array, min_customers: int
) -> Blocks[pa.Table]:
    """Recount each rule over all baskets; what is not in its segment is elsewhere."""
    (rows, codes), census, table = segments.rows_and_codes, segments.baskets.census, segments.table
    item_freq, n_all, rows_of = census.freq, census.n_baskets, segments.rows_of
    knows_customers = "customer" in segments.baskets.columns

    def carry(block: pa.Table) -> dict[str, Any]:
        own = {f"segment {by}": row for by, row in rows_of(block).items()}
        return {"customer": block["customer"], **own} if knows_customers else {}

    def unscoped(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for batch in batched(batches, 200_000):
            x, c = as_lists(batch["antecedent_codes"]), as_lists(batch["consequent_codes"]).values
            x = x._replace(values=codes[x.values])
            own = {
                "antecedent_codes": list_column(x.offsets, pa.array(x.values)),
                "consequent_codes": codes[c],
            }
            yield with_columns(batch, **own, row=rows[c], prefix=recount.rarest(x, item_freq))

    def tested(batch: pa.Table, counter: recount.Counter) -> pa.Table:
        antecedents, consequents = (
            as_lists(batch["antecedent_codes"]),
            numbers(batch["consequent_codes"], np.int32),
        )
        own = table.take(batch["row"])
        both, x, c = (
            numbers(batch[name], np.int64) for name in ("freq", "antecedent_freq", "consequent_freq")
        )
        n = numbers(own["n_baskets"], np.int64)
        everywhere = counter.tally_each(batch["prefix"], antecedents, appended(antecedents, consequents))
        x_all, both_all = map(recount.totals, everywhere)
        expected_elsewhere = (x_all - x) / np.maximum(n_all - n, 1) * (item_freq[consequents] - c)
        # It must be an association here, and both its confidence and its lift must be higher than elsewhere.
        higher = np.maximum(
            fisher_tails(both, x, both_all, x_all),
            stronger_here(both, x / n * c, both_all - both, expected_elsewhere),
        )
        p_value = np.maximum(
            fisher_tails(both, x, c, n), np.where((expected_elsewhere > 0) | (n == n_all), higher, 0)
        )
        is_particular = p_value * possible[np.diff(antecedents.offsets) + 1] <= ALPHA
        for by in own["segment_by"].unique().to_pylist() if knows_customers else ():
            if (flagged := is_particular & numbers(pc.equal(own["segment_by"], by), np.bool_)).any():
                is_particular[flagged] = _customers(batch.filter(flagged), counter, by) >= min_customers
        return with_columns(
            batch,
            **dict(zip(own.column_names, own.columns, strict=True)),
            confidence_elsewhere=pa.array((both_all - both) / np.maximum(x_all - x, 1), mask=x_all == x),
            p_value=p_value,
            is_particular=is_particular,
        )

    return recount.recount(segments.baskets, rules.pipe(unscoped), tested, carry=carry, min_freq=LEAST_COUNT)


def _customers(rules: pa.Table, counter: recount.Counter, by: str) -> Array:
    """How many customers in its own segment buy each rule's items."""
    itemsets = appended(as_lists(rules["antecedent_codes"]), numbers(rules["consequent_codes"], np.int32))
    found = counter.tally(rules["prefix"], itemsets, by=_segment_and_customer(by))
    rule = np.repeat(np.arange(len(rules)), found.ends - found.starts)
    return np.bincount(
        rule[found.labels >> 32 == numbers(rules["row"], np.int64)[rule]], minlength=len(rules)
    )


@cache
def _segment_and_customer(by: str) -> Callable[[pa.Table], Array]:
    """Cached, because a counter sorts its baskets once for each labelling that it is handed."""
    return lambda baskets: numbers(baskets[f"segment {by}"], np.int64) << 32 | recount.each_customer(baskets)


def _few(sizes: Counter[tuple[str, str]]) -> Counter[tuple[str, str]]:
    if len(sizes) > MOST_SEGMENTS:
        raise LimitExceeded(
            f"There are more than {MOST_SEGMENTS:,} segments. Segment by a column with fewer values."
        )
    return sizes


def _too_many(what: str, limit: int, min_support: float | Fraction) -> LimitExceeded:
    return LimitExceeded(
        f"At support {float(as_typed(min_support)):.2g} the segments give more than {limit:,} {what}: in a small one, "
        f"{LEAST_COUNT} like baskets make all their subsets frequent.\n"
        "Use --set segments.max_len=3, a higher support, or larger segments."
    )
