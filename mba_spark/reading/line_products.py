"""Categories that stand on the lines. They make the product table of a shop that has none."""

import re
from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from mba_spark.engine.arrays import summed_by
from mba_spark.reading.column_names import name_key
from mba_spark.reading.labels import read_distinct, trimmed
from mba_spark.reading.raw import DROPPED, Raw, Wanted
from mba_spark.reading.unused import mostly_follows

# Unlike in a product table, a bare "type" or "group" may describe the payment or the customer.
_LEVEL = re.compile(
    r"(product|item|menu|main|sales)?(sub)?(category|department|commodity|aisle|family)(name|desc|\d)?"
    r"|(product|item|menu)(sub)?(type|group|class)"
)
_N_LINES = "_mba_lines"


def category_columns(raw: Raw, item: str, free: Sequence[str]) -> list[str]:
    """Those that are called a level of a hierarchy, unless one item often has several values of them."""
    names = [name for name in free if _LEVEL.fullmatch(name_key(name)) and name not in raw.of_receipts]
    sample = raw.sample([item, *(name for name in names if raw.kinds[name] in ("text", "integer"))])
    items = sample.pop(item)
    return [name for name, values in sample.items() if any(values) and mostly_follows(values, items)]


def product_table(raw: Raw, item: str, columns: Sequence[str]) -> pa.Table:
    """A row of text for each item, with the values that most of its lines have. It costs a pass over the input."""
    names = list(dict.fromkeys([item, *columns]))
    nothing = pa.schema(dict.fromkeys(names, pa.string()) | {_N_LINES: pa.int64()}).empty_table()

    def counted(table: pa.Table) -> pa.Table:
        rows = table.filter(table[DROPPED].is_null()) if DROPPED in table.column_names else table
        texts = {name: read_distinct(rows[name], partial(trimmed, as_typed=True)) for name in names}
        counts = pa.table(texts).group_by(names, use_threads=False).aggregate([([], "count_all")])
        return pa.table([counts[name] for name in (*names, "count_all")], nothing.column_names).cast(
            nothing.schema
        )

    def merged(tables: list[pa.Table]) -> pa.Table:
        return summed_by(pa.concat_tables([nothing, *tables]), names)

    counts = raw.tables(Wanted(tuple(names))).map(counted).fold(merged, partitions=None)
    best_first = counts.sort_by([(_N_LINES, "descending"), *((name, "ascending") for name in names)])
    # The first value that is not blank stands.
    firsts = best_first.group_by(item, use_threads=False).aggregate([(name, "first") for name in names[1:]])
    return pa.table([firsts[item], *(firsts[f"{name}_first"] for name in names[1:])], names)
