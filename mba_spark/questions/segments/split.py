"""Counting the segments, and finding each basket's segment and shopper."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.baskets.census import coded_lists, codes_of, customers_of
from mba_spark.baskets.packed import Baskets
from mba_spark.engine.arrays import (
    dictionary_encode,
    list_column,
    to_numpy,
    with_columns,
)
from mba_spark.errors import LimitExceeded
from mba_spark.findings.customers import are_tills
from mba_spark.kernels.rows import Array
from mba_spark.questions.personal import identifies_people, refuse_personal_values
from mba_spark.questions.segmenting import UNKNOWN, Segmenter, segment_labels
from mba_spark.settings import defaults

MOST_SEGMENTS = 10_000


class Kind(NamedTuple):
    """One way to segment: its rows of the table, of which the `names` come first and the unknown last."""

    by: str
    rows: range
    names: list[str]

    @property
    def known(self) -> range:
        return self.rows[: len(self.names)]

    @property
    def compared(self) -> range:
        """Unknown baskets may belong to any segment, so they are left out, unless nothing else is there."""
        return self.rows if len(self.names) == 1 else self.known


@dataclass(frozen=True)
class Segments:
    """`table` has `segment_by, segment, n_baskets`. `rows_of` gives, for each kind, each basket's row of it."""

    baskets: Baskets
    table: pa.Table
    kinds: list[Kind]
    rows_of: Callable[[pa.Table], list[Array]]
    has_customers: bool

    @property
    def is_known(self) -> Array:
        return np.array([row in kind.known for kind in self.kinds for row in kind.rows], np.bool_)

    @property
    def is_compared(self) -> Array:
        return np.array([row in kind.compared for kind in self.kinds for row in kind.rows], np.bool_)

    @property
    def kind_of_row(self) -> Array:
        return np.array([at for at, kind in enumerate(self.kinds) for _ in kind.rows], np.int64)

    @property
    def by_shopper(self) -> Baskets:
        """The baskets, with all of a shopper's in one block."""
        return self.baskets.by_customer() if self.has_customers else self.baskets

    @cached_property
    def scoped(self) -> Baskets:
        """Each basket once for each kind, with the labels `row * n_items + code`. Customers' baskets lie together."""
        labels, rows_of, has_customers = self.baskets.census.labels, self.rows_of, self.has_customers

        def relabelled(block: pa.Table) -> Iterator[pa.Table]:
            lists, shoppers = coded_lists(block, labels), block.select(["customer"] * has_customers)
            for row in rows_of(block):
                tagged = np.repeat(row, np.diff(lists.offsets)) * len(labels) + lists.values
                yield with_columns(
                    shoppers, items=list_column(lists.offsets, dictionary_encode(pa.array(tagged)))
                )

        return self.baskets.derive(self.by_shopper.blocks.flat_map(relabelled), is_by_customer=has_customers)

    @property
    def rows_and_codes(self) -> tuple[Array, Array]:
        """For each scoped item, its row of `table` and its code among all baskets."""
        labels = to_numpy(self.scoped.census.labels.cast(pa.int64()), np.int64)
        rows, codes = np.divmod(labels, max(len(self.baskets.census.labels), 1))
        return rows, codes.astype(np.int32)

    def note(self, sentence: str | None) -> str | None:
        """A table's sentence, and a warning where habits cannot be seen."""
        if self.has_customers:
            return sentence
        caveat = "Each basket counted as a shopper of its own; with --customer-col, a habit would count once."
        return f"{sentence} {caveat}" if sentence else caveat


def shoppers_of(block: pa.Table, rows: Array, has_customers: bool) -> Array:
    """A number from 0 for each basket's shopper: a customer within one segment, or else the basket itself."""
    own = np.arange(len(block))
    if not has_customers:
        return own
    customer = customers_of(block)
    keys = np.where(customer < 0, -1 - own, rows << 32 | customer)
    return to_numpy(pc.dictionary_encode(pa.array(keys)).indices, np.int64)


class _Seen(NamedTuple):
    """Baskets by segment; and for each way to segment, those whose segment is their customer's id.

    `some_ids` are just enough to tell customers from a handful of tills.
    """

    sizes: Counter[tuple[str, str]]
    n_same: Counter[str]
    n_known: int
    some_ids: list[str]

    @staticmethod
    def of(block: pa.Table, segmenters: Mapping[str, Segmenter]) -> "_Seen":
        ids = block["customer"].cast(pa.string()) if "customer" in block.column_names else None
        some_ids = ids.drop_null().unique()[: defaults.MIN_CUSTOMERS].to_pylist() if ids else []
        seen = _Seen(Counter(), Counter(), pc.count(ids).as_py() if ids else 0, some_ids)
        for by, segment_of in segmenters.items():
            labels = segment_labels(segment_of, block)
            seen.sizes.update(
                {(by, one["values"]): one["counts"] for one in labels.value_counts().to_pylist()}
            )
            seen.n_same[by] = pc.sum(pc.equal(labels, ids), min_count=0).as_py() if ids else 0
        return seen

    @staticmethod
    def merge(parts: "list[_Seen]") -> "_Seen":
        seen = _Seen(
            sum((part.sizes for part in parts), Counter()),
            sum((part.n_same for part in parts), Counter()),
            sum(part.n_known for part in parts),
            list({one for part in parts for one in part.some_ids})[: defaults.MIN_CUSTOMERS],
        )
        if len(seen.sizes) > MOST_SEGMENTS:
            seen.refuse_people()
            raise LimitExceeded(
                f"There are more than {MOST_SEGMENTS:,} segments. Segment by a column with fewer values."
            )
        return seen

    def refuse_people(self) -> None:
        for by in sorted({by for by, _ in self.sizes}):
            if 2 * self.n_same[by] > self.n_known > 0:
                raise identifies_people(by, "since it repeats the customer column")
            refuse_personal_values(by, [name for way, name in self.sizes if way == by and name != UNKNOWN])


def split(baskets: Baskets, segmenters: Mapping[str, Segmenter]) -> Segments:
    """Count the segments, and refuse a column whose values identify people."""
    seen = baskets.blocks.map(lambda block: _Seen.of(block, segmenters)).fold(
        _Seen.merge, partitions=baskets.partitions
    )
    seen.refuse_people()
    keys = sorted(seen.sizes, key=lambda key: (key[0], _is_unknown(key[1]), key[1]))
    table = pa.Table.from_pylist(
        [{"segment_by": by, "segment": name, "n_baskets": seen.sizes[by, name]} for by, name in keys],
        pa.schema({"segment_by": "string", "segment": "string", "n_baskets": "int64"}),
    )
    kinds = []
    for by, members in groupby(range(len(keys)), lambda row: keys[row][0]):
        own = list(members)
        names = [keys[row][1] for row in own if not _is_unknown(keys[row][1])]
        kinds.append(Kind(by, range(own[0], own[-1] + 1), names))

    def rows_of(block: pa.Table) -> list[Array]:
        labels = table["segment"]
        return [
            rows.start
            + codes_of(segment_labels(segmenters[by], block), labels[rows.start : rows.stop]).astype(np.int64)
            for by, rows, _ in kinds
        ]

    n_baskets = baskets.census.n_baskets
    has_customers = seen.n_known > 0 and not are_tills(
        len(seen.some_ids), n_baskets - seen.n_known, n_baskets
    )
    return Segments(baskets, table, kinds, rows_of, has_customers)


def _is_unknown(name: str) -> bool:
    return name.casefold() == UNKNOWN
