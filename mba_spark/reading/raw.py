"""An input before its columns have a meaning: what every format offers to the planner."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

import pyarrow as pa
from pyspark.sql import Column

from mba_spark.blocks import Blocks

Kind = Literal["text", "integer", "number", "boolean", "date", "timestamp", "instant", "list", "nested"]
Batch = TypeVar("Batch", pa.RecordBatch, pa.Table)

# Columns that a raw table holds beside the input's own.
ROW = "_mba_row"
CELLS = "_mba_cells"
DROPPED = "_mba_dropped"

SAMPLE_ROWS = 2000
CHUNK_LINES = 1_000_000
_CHUNK_BYTES = 16 << 20


@dataclass(frozen=True)
class Wanted:
    """What the raw tables should hold."""

    names: tuple[str, ...]
    # Columns that every real row fills. A row that leaves one blank may be a footer.
    keys: tuple[str, ...] = ()
    # Add ROW, a number that no other row has.
    numbered: bool = False
    # Add CELLS, a list of the row's cells outside these columns.
    cells_outside: tuple[str, ...] | None = None


class Raw(Protocol):
    place: str
    form: str
    kinds: dict[str, Kind]
    partitions: list[str]

    def sample(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The first rows of these columns as trimmed text, with "" for a blank."""

    def tables(self, wanted: Wanted, only: Column | None = None) -> Blocks[pa.Table]:
        """All rows, or at least those that pass `only`."""

    def estimate_rows(self, only: Column | None) -> int:
        """Roughly how many rows `tables` gives; 0 where finding out would cost a pass."""


def sample_rows(width: int) -> int:
    """How many rows to look at. A matrix may have thousands of columns."""
    return max(50, min(SAMPLE_ROWS, 100_000 // width))


def survey(raw: Raw, name: str, evidence: Callable[[list[str | None]], set[str]]) -> set[str]:
    """What the distinct values of a whole text column prove. It costs a pass over the input."""
    found = raw.tables(Wanted((name,))).map(lambda table: evidence(table[name].unique().to_pylist()))
    return set().union(*found.collect())


def gathered(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    """Spark's small batches in runs long enough that work per chunk costs nothing."""
    run: list[Batch] = []
    rows = size = 0
    for batch in batches:
        run.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= CHUNK_LINES or size >= _CHUNK_BYTES:
            yield run
            run, rows, size = [], 0, 0
    if rows:
        yield run
