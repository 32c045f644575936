"""Raw tables as canonical lines. This runs on executors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.engine.arrays import combine_chunks, with_columns
from mba_spark.reading.column_names import option_for
from mba_spark.reading.counted_labels import without_counts
from mba_spark.reading.item_role import BasketItems
from mba_spark.reading.labels import as_ids, as_labels, as_mask, read_distinct, trimmed
from mba_spark.reading.layouts import Spread, as_cells, split_cells, spread_lists, spread_matrix
from mba_spark.reading.numbers import Marks, as_numbers
from mba_spark.reading.raw import CELLS, CHUNK_LINES, DROPPED, ROW, Wanted, kind_of
from mba_spark.reading.roles import Roles
from mba_spark.reading.statuses import NO_SALE, read_statuses, with_refunds_negative
from mba_spark.reading.times import TimeReader
from mba_spark.settings.input import ReadOptions

WRITTEN_DATE = "written_date"


@dataclass(frozen=True)
class Plan:
    """Every decision about an input, so that all chunks are read alike."""

    place: str
    options: ReadOptions
    roles: Roles
    wanted: Wanted
    kept: list[str]
    marks: dict[str, Marks]
    time: TimeReader | None
    items: BasketItems
    # The columns whose blanks take the value on their order's first line. The first tells orders apart.
    filled: list[str]
    # Whether the cells of a matrix are more than flags.
    has_quantities: bool
    # A column of dates that has no role, or whose order of day and month is unknown. They still tell visits apart.
    unread_dates: str | None
    # How labels spell a count that is to be taken out of them.
    count_spelling: str | None

    def filled_down(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        """Tables in their file's order, with the blanks of `filled` taken from each order's first line."""
        above: list[pa.Table] = []
        for table in tables:
            rows = pa.concat_tables([*above, table])
            stated = trimmed(rows[self.filled[0]].combine_chunks())
            if DROPPED in rows.column_names:
                # A header may be repeated in the middle of an order.
                stated = pc.if_else(rows[DROPPED].combine_chunks().is_null(), stated, None)
            ids = pc.dictionary_encode(pc.fill_null_forward(stated))
            begins = np.diff(ids.indices.fill_null(-1).to_numpy(), prepend=-2) != 0
            first = np.maximum.accumulate(np.where(begins, np.arange(len(rows)), 0))
            for name in self.filled:
                values = rows[name].combine_chunks()
                values = pc.if_else(trimmed(values).is_valid(), values, values.take(first))
                rows = rows.set_column(rows.column_names.index(name), name, values)
            yield rows[len(above) :]
            above = [rows.take(first[-1:])]

    def lines(self, table: pa.Table) -> Iterator[pa.Table]:
        rows = one_batch(table)
        dropped = rows[DROPPED] if DROPPED in rows.schema.names else None
        excused = None if dropped is None else dropped.is_valid()
        keys, columns = self._keys(rows), self._row_columns(rows, excused)
        if dropped is not None:
            columns["dropped"] = dropped
        if "status" in self.roles:
            columns[NO_SALE] = read_statuses(rows, self.roles["status"])
        if self.options.layout == "lines":
            lines = pa.table({**keys, "item": as_labels(rows[self.roles["item"][0]]), **columns})
        else:
            spread = self._spread(rows, np.zeros(len(rows), bool) if excused is None else as_mask(excused))
            of_rows = pa.table({**keys, **columns}).take(spread.row)
            lines = of_rows.add_column(len(keys), "item", spread.item)
            lines = lines.append_column("empty", pa.array(spread.empty))
            if self.has_quantities:
                lines = lines.append_column("quantity", spread.quantity)
        if self.count_spelling:
            items = without_counts(combine_chunks(lines["item"]), self.count_spelling)
            lines = with_columns(lines, item=items)
        if "status" in self.roles:
            lines = with_refunds_negative(lines)
        for start in range(0, len(lines), CHUNK_LINES):
            yield lines.slice(start, CHUNK_LINES)

    def _keys(self, rows: pa.RecordBatch) -> dict[str, pa.Array]:
        names = self.roles.get("basket", [ROW])
        return {f"basket_{at}": _key(rows[name], alone=len(names) == 1) for at, name in enumerate(names)}

    def _row_columns(self, rows: pa.RecordBatch, excused: pa.Array | None) -> dict[str, pa.Array]:
        columns = self._measures(rows, excused) if self.options.layout == "lines" else {}
        for role, read in (("customer", as_ids), ("store", trimmed), ("name", trimmed)):
            if role in self.roles:
                columns[role] = read_distinct(rows[self.roles[role][0]], read)
        if self.time:
            columns["time"], columns["day"] = self.time.read(rows, self.place, excused)
        if self.unread_dates:
            found = pc.extract_regex(rows[self.unread_dates].cast(pa.string()), r"(?P<date>\w+\W+\w+\W+\d+)")
            columns[WRITTEN_DATE] = pc.struct_field(found, "date")
        return columns | {
            f"kept_{at}": read_distinct(rows[name], trimmed) for at, name in enumerate(self.kept)
        }

    def _measures(self, rows: pa.RecordBatch, excused: pa.Array | None) -> dict[str, pa.Array]:
        columns = {}
        for role in ("quantity", "amount", "unit_price", "discount"):
            for name in self.roles.get(role, []):
                cure = f"Correct it, or choose another column with {option_for(role)} (none turns it off)."
                where = f'{self.place}: column "{name}"'
                columns[role] = as_numbers(
                    rows[name], self.marks.get(name, Marks()), where=where, cure=cure, excused=excused
                )
        if (price := columns.pop("unit_price", None)) is not None:
            columns["amount"] = (
                pc.multiply(price, columns["quantity"].fill_null(1)) if "quantity" in columns else price
            )
        return columns

    def _spread(self, rows: pa.RecordBatch, dropped: np.ndarray) -> Spread:
        names = self.roles["item"]
        if self.options.layout == "matrix":
            return spread_matrix(rows, names, dropped, marks=self.marks, place=self.place)
        if self.items.separator is None:
            cells = rows[CELLS] if CELLS in rows.schema.names else as_cells([rows[name] for name in names])
            return spread_lists(cells, dropped, self.items.padding, may_be_empty=False)
        if isinstance(cells := rows[names[0]], pa.ListArray | pa.LargeListArray):
            return spread_lists(cells, dropped, None, may_be_empty=True)
        return spread_lists(split_cells(cells, self.items.separator), dropped, (), may_be_empty=True)


def one_batch(table: pa.Table) -> pa.RecordBatch:
    """Contiguous columns, with the one string type that the rest of the reader expects."""
    arrays = map(combine_chunks, table.columns)
    plain = [array.cast(pa.string()) if pa.types.is_large_string(array.type) else array for array in arrays]
    return pa.record_batch(plain, table.column_names)


def _key(values: pa.Array, *, alone: bool) -> pa.Array:
    return (
        values.cast(pa.int64())
        if kind_of(values.type) == "integer"
        else read_distinct(values, partial(as_ids, alone=alone))
    )
