"""An input before its columns have a meaning: what every format offers to the planner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext

from mba_spark.engine.blocks import Blocks
from mba_spark.reading.column_names import name_key
from mba_spark.reading.known_names import TIMES_AND_MEASURES

Kind = Literal["text", "integer", "number", "boolean", "date", "timestamp", "instant", "list", "nested"]
TIME_KINDS = ("date", "timestamp", "instant")
# A row as text, by column. A column that is left out is blank.
Record = dict[str, str | None]

# Columns that a raw table holds beside the input's own.
ROW, CELLS, DROPPED, FILE = "_mba_row", "_mba_cells", "_mba_dropped", "_mba_file"

SAMPLE_ROWS = 2000
CHUNK_LINES = 1 << 20
CHUNK_BYTES = 16 << 20
# In a file of compressed columns.
USUAL_ROW_BYTES = 5


class Span(NamedTuple):
    """The days that a typed column of times may hold. Rows with no time pass, for the audit to count."""

    column: str
    first: date
    last: date


@dataclass(frozen=True)
class Wanted:
    """What the raw tables should hold."""

    names: tuple[str, ...]
    # Columns that every file must have and every real row fills. A row that leaves one blank may be a footer.
    keys: tuple[str, ...] = ()
    # Add CELLS, a list of the row's cells outside these columns. Only rows of text cells can.
    cells_outside: tuple[str, ...] | None = None
    # Give each file to one task, so that its rows come in order.
    in_order: bool = False
    # Columns of text that may come dictionary-encoded, where they are stored so.
    labels: tuple[str, ...] = ()


class Raw(ABC):
    # Whether the rows are cells of text, in which numbers and times are still to be recognised.
    is_cells = False
    # Whether some rows run on beyond the header's last column.
    overflows = False
    # The decimal mark of those numbers that the format itself spells.
    decimal_mark: str | None = None
    # The columns that were joined from a table of receipts, and so describe no single line.
    of_receipts: frozenset[str] = frozenset()

    def __init__(self, place: str, form: str, schema: pa.Schema, partitions: Sequence[str] = ()) -> None:
        self.place, self.form, self.schema, self.partitions = place, form, schema, list(partitions)
        self.kinds = {field.name: kind_of(field.type) for field in schema}
        # What was found out about the format, as keys of [input].
        self.settings: dict[str, object] = {}
        # The version that is read of each lake table. As text, since JSON's readers round long numbers.
        self.versions: dict[str, str] = {}
        # For times that state no zone but may have had one, the zone that they are then in.
        self.possible_zones: dict[str, str] = {}
        self._samples: dict[str, list[str]] = {}

    def set_version(self, format: str, version: int | None) -> None:
        self.form, self.versions = f"{format} table at version {version}", {self.place: str(version)}

    def holds_cells(self, name: str) -> bool:
        """`is_cells`, for one column."""
        return self.is_cells

    def narrow(self, span: Span) -> None:  # noqa: B027
        """From now on, skip such rows of other days as can be skipped cheaply."""

    def sample(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The first rows of these columns as trimmed text, with "" for a blank."""
        if any(name not in self._samples for name in names):
            # A DataFrame runs a job for each sample, so what will be asked for later comes along.
            later = (name for name in self.kinds if name_key(name) in TIMES_AND_MEASURES)
            fetched = list(dict.fromkeys([*names, *later]))
            rows = self.first_rows(fetched)
            self._samples |= {name: [(row.get(name) or "").strip() for row in rows] for name in fetched}
        return {name: self._samples[name] for name in names}

    def sample_rows(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        """The same, row by row."""
        return list(zip(*self.sample(names).values(), strict=False))

    def survey(self, name: str, evidence: Callable[[list[Any]], set[str]]) -> set[str]:
        """What the distinct values of a whole column prove. It costs a pass over the input."""
        found = self.tables(Wanted((name,))).map(lambda table: evidence(table[name].unique().to_pylist()))
        return set().union(*found.collect())

    @abstractmethod
    def first_rows(self, names: list[str]) -> list[Record]: ...

    @abstractmethod
    def tables(self, wanted: Wanted) -> Blocks[pa.Table]: ...

    def estimate_rows(self) -> int:
        """Roughly how many rows `tables` gives; 0 where finding out would cost a pass."""
        return 0


def kind_of(type: pa.DataType) -> Kind:
    if pa.types.is_list(type):
        return "nested" if pa.types.is_nested(type.value_type) else "list"
    if pa.types.is_integer(type) or (pa.types.is_decimal(type) and type.scale == 0 and type.precision < 19):
        return "integer"
    if pa.types.is_floating(type) or pa.types.is_decimal(type):
        return "number"
    if pa.types.is_timestamp(type):
        return "instant" if type.tz else "timestamp"
    if pa.types.is_nested(type):
        return "nested"
    return "date" if pa.types.is_date(type) else "boolean" if pa.types.is_boolean(type) else "text"


def sample_size(width: int) -> int:
    """How many rows to look at. A matrix may have thousands of columns."""
    return max(50, min(SAMPLE_ROWS, 100_000 // max(width, 1)))


def gathered(batches: Iterable[pa.Table | pa.RecordBatch]) -> Iterator[pa.Table]:
    """Small batches, in runs long enough that work per chunk costs nothing."""
    run: list[pa.Table] = []
    rows = size = 0
    for batch in batches:
        run.append(pa.Table.from_batches([batch]) if isinstance(batch, pa.RecordBatch) else batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= CHUNK_LINES or size >= 2 * CHUNK_BYTES:
            yield pa.concat_tables(run)
            run, rows, size = [], 0, 0
    if rows:
        yield pa.concat_tables(run)


def dropping(table: pa.Table, reasons: pa.Array) -> pa.Table:
    """The table with more reasons in DROPPED. A row that has one already keeps it."""
    if DROPPED in table.column_names:
        table, reasons = table.drop_columns(DROPPED), pc.coalesce(table[DROPPED], reasons)
    return table.append_column(DROPPED, reasons)


def numbered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Add ROW, a number that no other row has."""
    start = task.partitionId() << 40 if (task := TaskContext.get()) else 0
    for table in tables:
        yield table.append_column(ROW, pa.array(np.arange(start, start + len(table), dtype=np.int64)))
        start += len(table)
