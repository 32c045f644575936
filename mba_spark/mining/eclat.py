"""Frequent itemsets at a threshold that is given, chosen from the data, or set by a top k."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import functions as F

from mba_spark.baskets.census import codes_of
from mba_spark.baskets.packed import Baskets
from mba_spark.engine.arrays import as_lists, list_column, offsets_of
from mba_spark.engine.blocks import Rows, as_frame
from mba_spark.errors import LimitExceeded
from mba_spark.kernels.rows import Array
from mba_spark.kernels.tree import LONGEST
from mba_spark.mining.counting import with_freq
from mba_spark.mining.distributed import Tree, mine
from mba_spark.mining.itemsets import Itemsets
from mba_spark.mining.limits import too_many_itemsets
from mba_spark.mining.thresholds import AUTO_BUDGET, count_for, least_evidence, rising_counts, round_supports
from mba_spark.mining.worker import Search
from mba_spark.settings import defaults
from mba_spark.settings.checks import normal_label
from mba_spark.text.naming import Naming


@dataclass(frozen=True, kw_only=True)
class Scope:
    """Which itemsets are wanted, whatever the threshold. With `containing`: those that hold one of them."""

    max_len: int | None = None
    containing: Sequence[str] = ()
    limit: int = defaults.LIMIT
    groups: int | None = None


def frequent_itemsets(
    baskets: Baskets,
    scope: Scope,
    *,
    min_support: float | Fraction | None = None,
    min_count: int | None = None,
) -> Itemsets:
    n_baskets = baskets.census.n_baskets
    if min_support is not None:
        min_count = count_for(min_support, n_baskets)
    if min_count is not None:
        return _itemsets(baskets, scope, _search(baskets, scope, [int(min_count)], scope.limit))
    supports, budget = round_supports(n_baskets), min(AUTO_BUDGET, scope.limit)
    tree = _search(baskets, scope, list(supports), budget)
    if tree.search.budget > budget:
        reason = f"even the highest support gives more than {budget:,} itemsets"
    elif tree.level:
        reason = f"the lowest round support that gives at most {budget:,} itemsets"
    else:
        reason = f"the lowest round support that rests on {least_evidence(n_baskets)} baskets or more"
    why = f"support {float(supports[tree.min_count]):g} ({tree.min_count:,} baskets): {reason}"
    return replace(_itemsets(baskets, scope, tree), why=why)


def itemsets_that_fit(baskets: Baskets, scope: Scope, min_count: int) -> Itemsets:
    """At `min_count`, or as far above it as keeps within the scope's limit."""
    ladder = rising_counts(min_count, baskets.census.n_baskets)
    return _itemsets(baskets, scope, _search(baskets, scope, ladder, scope.limit))


def top_itemsets(baskets: Baskets, scope: Scope, k: int) -> Itemsets:
    return replace(deep_enough(baskets, scope, k, Itemsets.table), top_k=k)


def deep_enough(baskets: Baskets, scope: Scope, k: int, results: Callable[[Itemsets], Rows]) -> Itemsets:
    """Itemsets down to the count of the k-th most frequent of `results`, which may be rules."""
    ladder = rising_counts(1, int(baskets.census.freq.max(initial=0)))
    budget = max(16 * k, 4096)
    while True:
        budget = min(budget, scope.limit)
        itemsets = _itemsets(baskets, scope, _search(baskets, scope, ladder, budget))
        try:
            top = as_frame(results(itemsets)).select("freq").orderBy(F.desc("freq")).limit(k)
            found, least = top.agg(F.count("*"), F.min("freq")).collect()[0]
        except BaseException:
            itemsets.unpersist()
            raise
        if found == k or itemsets.min_count == 1:
            min_count = least or 1
            return replace(
                itemsets, min_count=min_count, why=f"count {min_count:,}: what the top {k:,} reach"
            )
        itemsets.unpersist()
        if budget == scope.limit:
            fewer = f"Ask for {found:,}, set" if found else "Set"
            raise LimitExceeded(
                f"Only {found:,} of the top {k:,} lie within the limit of {budget:,} itemsets.\n"
                f"{fewer} --max-len, or raise limits.itemsets."
            )
        budget *= 16


def codes_named(labels: Any, names: Sequence[str]) -> Array:
    """The codes of items that a user named, in any letter case."""
    return codes_of(pa.array(Naming(labels.to_pylist(), {}).require(names), pa.string()), labels)


def _search(baskets: Baskets, scope: Scope, thresholds: list[int], budget: int) -> Tree:
    """At the lowest threshold that fits the budget, or else at the highest. Only the scope's limit refuses."""
    anchors = codes_named(baskets.census.labels, scope.containing) if scope.containing else None
    search = Search(thresholds, budget, min(scope.max_len or LONGEST, LONGEST))
    tree = mine(baskets, search, anchors=anchors, groups=scope.groups)
    if tree.level is None:
        tree.unpersist()
        if budget < scope.limit:
            return _search(baskets, scope, thresholds[-1:], scope.limit)
        raise too_many_itemsets(baskets, search, anchors)
    return tree


def _itemsets(baskets: Baskets, scope: Scope, tree: Tree) -> Itemsets:
    census = baskets.census
    itemsets = Itemsets(tree, census.labels, census.freq, census.n_baskets, tree.min_count)
    if not scope.containing:
        return itemsets
    is_anchor = np.zeros(len(census.labels), np.bool_)
    is_anchor[codes_named(census.labels, scope.containing)] = True
    remainders = tree.itemsets().map(lambda table: _without_lone_anchor(table, is_anchor))
    return replace(
        itemsets,
        containing=[normal_label(item) for item in scope.containing],
        subsets=with_freq(baskets, remainders).store(),
    )


def _without_lone_anchor(itemsets: pa.Table, is_anchor: Array) -> pa.Table:
    """Every subset that was not mined is some mined itemset less its only anchor."""
    lists = as_lists(itemsets["codes"])
    anchored, sizes = is_anchor[lists.values], np.diff(lists.offsets)
    chosen = (np.add.reduceat(anchored, lists.offsets[:-1], dtype=np.int64) == 1) & (sizes > 1)
    rest = lists.values[np.repeat(chosen, sizes) & ~anchored]
    return pa.table({"codes": list_column(offsets_of(sizes[chosen] - 1), pa.array(rest))})
