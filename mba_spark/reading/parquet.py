"""Parquet files on a mounted file system, which the Python workers read for themselves.

Spark still finds the files and gives the columns their types. But it would hand over the lines one
at a time, which takes five times as long as Arrow's own reader.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql.types import StructType

from mba_spark.blocks import Blocks, arrow_schema, cores, tasks_for
from mba_spark.errors import unreadable
from mba_spark.reading.cells import numbered
from mba_spark.reading.files import folder_values
from mba_spark.reading.raw import Wanted, gathered
from mba_spark.reading.typed import FileInput
from mba_spark.reading.window import Span, dated_folders
from mba_spark.storage import mounted_path

_TASK_BYTES = 128 << 20
_BATCH_ROWS = 1 << 16


class _Part(NamedTuple):
    """The row groups of a file whose middles lie from `start` to `stop`, as shares of its rows."""

    path: str
    start: float
    stop: float


class ParquetInput(FileInput):
    def tables(
        self, wanted: Wanted, only: Column | None = None, where: str | None = None
    ) -> Blocks[pa.Table]:
        if where or wanted.cells_outside is not None:
            # These need Spark SQL.
            return super().tables(wanted, only, where)
        spark = self.frame.sparkSession
        uris = map(unquote, self.frame.inputFiles()) if only is None else self.files.sizes(spark, only)
        sizes = {path: size for path in map(mounted_path, uris) if (size := Path(path).stat().st_size)}
        n_tasks = tasks_for(sum(sizes.values()), _TASK_BYTES, cores(spark))
        parts = _dealt(sizes, n_tasks)
        schema = arrow_schema(StructType([self.frame.schema[name] for name in wanted.names]))
        reader = _Reader(schema, self.partitions, self.span)

        def read(task: int) -> Iterator[pa.Table]:
            batches = (batch for part in parts[task] for batch in reader.batches(part))
            tables = map(pa.Table.from_batches, gathered(batches))
            return numbered(tables, task << 40) if wanted.numbered else tables

        return Blocks.tasks(spark, n_tasks).flat_map(read)


@dataclass(frozen=True)
class _Reader:
    """Gives every file the columns and types of `schema`, as Spark would."""

    schema: pa.Schema
    partitions: list[str]
    span: Span | None

    def batches(self, part: _Part) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._batches(part)
        except (OSError, pa.ArrowException) as error:
            raise unreadable(part.path, str(error).splitlines()[0]) from None

    def _batches(self, part: _Part) -> Iterator[pa.RecordBatch]:
        from pyarrow import dataset, fs

        format = dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us", page_checksum_verification=True)
        file = format.make_fragment(part.path, fs.LocalFileSystem())
        rows = np.array([group.num_rows for group in file.row_groups])
        middles = (np.cumsum(rows) - rows / 2) / max(rows.sum(), 1)
        groups = np.flatnonzero((rows > 0) & (part.start <= middles) & (middles < part.stop)).tolist()
        stored = {field.name.lower(): field for field in file.physical_schema}
        own = {name: stored[name.lower()].name for name in self.schema.names if name.lower() in stored}
        folders = {name.lower(): value for name, value in dated_folders(folder_values(part.path)).items()}
        constants = {name: folders.get(name.lower()) or None for name in self.partitions}
        for batch in file.subset(row_group_ids=groups).to_batches(
            columns=list(own.values()),
            filter=self._within(stored),
            batch_size=_BATCH_ROWS,
            batch_readahead=0,
            use_threads=False,
        ):
            columns = [
                batch[own[field.name]].cast(field.type)
                if field.name in own and field.name not in constants
                else pa.repeat(pa.scalar(constants.get(field.name), field.type), len(batch))
                for field in self.schema
            ]
            yield pa.record_batch(columns, self.schema.names)

    def _within(self, stored: dict[str, pa.Field]) -> Any:
        """With bounds of the file's own type, Arrow can skip row groups by their statistics."""
        from pyarrow import dataset

        if not self.span or not (field := stored.get(self.span.column.lower())):
            return None
        start, stop = (
            pa.scalar(day).cast(field.type) for day in (self.span.first, self.span.last + timedelta(1))
        )
        time = dataset.field(field.name)
        return (time >= start) & (time < stop) | time.is_null()


def _dealt(sizes: dict[str, int], n_tasks: int) -> list[list[_Part]]:
    """The files end to end, cut into a share of equal bytes for each task."""
    parts: list[list[_Part]] = [[] for _ in range(n_tasks)]
    share, start = sum(sizes.values()) // n_tasks + 1, 0
    for path, size in sorted(sizes.items()):
        for task in range(start // share, (start + size - 1) // share + 1):
            parts[task].append(
                _Part(path, (task * share - start) / size, ((task + 1) * share - start) / size)
            )
        start += size
    return parts
