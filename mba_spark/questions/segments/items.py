"""The `segment_items` table: what is distinctive for each segment, and then its best sellers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.baskets.packed import Baskets
from mba_spark.engine import schemas
from mba_spark.engine.arrays import to_numpy, with_columns
from mba_spark.engine.blocks import Rows, arrow_schema, conformed
from mba_spark.kernels.rows import Array
from mba_spark.questions.segments.distinctive import judge_items
from mba_spark.questions.segments.points import count_points
from mba_spark.questions.segments.split import Segments
from mba_spark.settings import defaults

_SCHEMA = schemas.of(
    *("segment_by", "segment", "n_baskets", "rank", "item", "freq", "support", "lift"),
    *("is_distinctive", "index", "q_value", "customers", "pooled_bands"),
)
_NOT_JUDGED = pa.schema(
    {
        "index": "double",
        "z_score": "double",
        "q_value": "double",
        "is_distinctive": "bool",
        "pooled_bands": "string",
    }
)


def segment_items(
    segments: Segments,
    goods: Baskets,
    *,
    top_k: int = defaults.SEGMENT_ITEMS,
    min_customers: int = defaults.MIN_CUSTOMERS,
) -> tuple[Rows, str | None]:
    """Each segment's `top_k` most distinctive `goods` and `top_k` best sellers, and a note on what was not found."""
    if not len(segments.table):
        return Rows.of(arrow_schema(_SCHEMA).empty_table()), None
    points = count_points(segments)
    is_known = segments.is_known[to_numpy(points.by_segment["row"], np.int64)]
    tables, failed = [_NOT_JUDGED.empty_table(), points.by_segment.filter(~is_known)], []
    for kind in segments.kinds:
        n_tests, n_found = 0, 0
        if kind.names:
            judged, n_tests = judge_items(points, kind, goods.census.freq > 0, min_customers)
            tables.append(judged)
            n_found = pc.sum(judged["is_distinctive"]).as_py()
        if not n_found:
            failed.append(f"{kind.by} ({n_tests:,} tests of an item in a segment)")
    table = pa.concat_tables(tables, promote_options="default")
    if segments.has_customers:
        # A small segment's best sellers may be one household's list.
        table = table.filter(pc.greater_equal(table["customers"], min_customers))
    rows = _described(_ranked(table, top_k), segments)
    nothing = f"No item is distinctive by {', nor by '.join(failed)}, so those rows are only best sellers."
    return Rows.of(rows), segments.note(nothing if failed else None)


def _ranked(table: pa.Table, top_k: int) -> pa.Table:
    """The chosen rows, in order and with their `rank`."""
    rows, codes, freq = (to_numpy(table[name], np.int64) for name in ("row", "code", "freq"))
    is_distinctive = to_numpy(table["is_distinctive"], np.bool_, False)
    by_sales = _ranks(rows, -freq, codes)
    found = np.flatnonzero(is_distinctive | (by_sales <= top_k))
    strength = np.where(is_distinctive, to_numpy(table["z_score"], np.float64), -np.inf)[found]
    by_strength = _ranks(rows[found], -strength, by_sales[found])
    is_chosen = (by_sales[found] <= top_k) | (by_strength <= top_k)
    chosen = found[is_chosen]
    ranked = with_columns(
        table.take(chosen),
        is_distinctive=is_distinctive[chosen],
        rank=_ranks(rows[chosen], by_strength[is_chosen]),
    )
    return ranked.sort_by([("row", "ascending"), ("rank", "ascending")])


def _ranks(rows: Array, *keys: Array) -> Array:
    """From 1 within each segment, lowest keys first."""
    order, ranks = np.lexsort((*keys[::-1], rows)), np.empty(len(rows), np.int64)
    ranks[order] = np.arange(1, len(rows) + 1) - np.searchsorted(rows[order], rows[order])
    return ranks


def _described(table: pa.Table, segments: Segments) -> pa.Table:
    census, segment = segments.baskets.census, segments.table.take(table["row"])
    codes = to_numpy(table["code"], np.int64)
    support = to_numpy(table["freq"], np.int64) / to_numpy(segment["n_baskets"], np.int64)
    described = with_columns(
        table,
        **dict(zip(segment.column_names, segment.columns, strict=True)),
        item=census.labels.take(codes),
        support=support,
        lift=support * census.n_baskets / census.freq[codes],
        customers=table["customers"] if segments.has_customers else pa.nulls(len(table)),
    )
    return conformed(described, arrow_schema(_SCHEMA))
