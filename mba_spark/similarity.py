"""Which items share baskets: Jaccard index and cosine affinity, from the miner's pairs."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from mba_spark import defaults, schemas
from mba_spark.arguments import check_count
from mba_spark.baskets.packed import Baskets
from mba_spark.blocks import Blocks
from mba_spark.columns import as_lists, numbers
from mba_spark.errors import LimitExceeded
from mba_spark.measures import Table, formula
from mba_spark.mining.distributed import mine
from mba_spark.mining.thresholds import rising_counts
from mba_spark.mining.worker import Search

_BASKETS_FOR_EACH_COUNT = 50_000


def default_floor(n_baskets: int, min_count: int | None = None) -> int:
    """Two baskets, or one in 50,000 where that is more, but never above the mining threshold."""
    floor = max(2, -(-n_baskets // _BASKETS_FOR_EACH_COUNT))
    return min(floor, min_count or floor)


class Pairs(NamedTuple):
    """Tables of `code, other_code, freq`, with the lower code first, for all pairs in `floor` baskets or more."""

    blocks: Blocks[pa.Table]
    floor: int


def count_pairs(
    baskets: Baskets, *, min_count: int, limit: int = defaults.LIMIT, setting: str | None = None
) -> Pairs:
    """Past the limit the floor rises, unless the user's `setting` gave it."""
    check_count("min_count", min_count)
    search = Search(rising_counts(min_count, baskets.census.n_baskets), limit, max_len=2)
    tree = baskets.hold(mine(baskets, search))
    if tree.level and setting:
        raise LimitExceeded(
            f"More than {limit:,} pairs of items share {min_count} baskets or more.\n"
            f"Raise {setting} to {tree.min_count}, or raise limits.itemsets."
        )
    return Pairs(tree.itemsets().map(only_pairs), tree.min_count)


def only_pairs(itemsets: pa.Table) -> pa.Table:
    lists = as_lists(itemsets["codes"])
    is_pair = np.diff(lists.offsets) == 2
    first, freq = lists.offsets[:-1][is_pair], numbers(itemsets["freq"], np.int64)[is_pair]
    return pa.table({"code": lists.values[first], "other_code": lists.values[first + 1], "freq": freq})


def pair_table(baskets: Baskets, pairs: Blocks[pa.Table]) -> DataFrame:
    """Each pair once, with the labels in order."""
    labels, freq = baskets.census.labels, baskets.census.freq

    def described(table: pa.Table) -> pa.Table:
        item, other = numbers(table["code"], np.int32), numbers(table["other_code"], np.int32)
        columns = [labels.take(item), labels.take(other), table["freq"], freq[item], freq[other]]
        return pa.table(columns, ["item", "other", "freq", "item_freq", "other_freq"])

    counts = pairs.map(described).to_frame(schemas.of("item", "other", "freq", "item_freq", "other_freq"))
    return similarity(counts)


def similarity(pairs: DataFrame) -> DataFrame:
    table = Table(x="double(item_freq)", y="double(other_freq)")
    return pairs.selectExpr(
        "item", "other", "freq", formula("jaccard", table), formula("cosine", table, alias="affinity")
    )


def top_neighbours(pairs: DataFrame, *, top_k: int) -> DataFrame:
    """Each item's `top_k` most similar others, from a table that has each pair once."""
    both_ways = pairs.selectExpr(
        "stack(2, item, other, other, item) as (item, other)", "freq", "jaccard", "affinity"
    )
    rank = F.row_number().over(Window.partitionBy("item").orderBy(F.desc("jaccard"), "other"))
    ranked = both_ways.select("item", "other", rank.alias("rank"), "freq", "jaccard", "affinity")
    return ranked.where(F.col("rank") <= top_k)
