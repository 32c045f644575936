"""Bringing the picked rows of a written table to the driver."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from mba_spark.blocks import Blocks
from mba_spark.columns import batched
from mba_spark.job.publishing import RunFolder
from mba_spark.report.picking import Pick, keep

# Up to here, reading a table's files takes the driver less time than a Spark job would.
SMALL_BYTES, _FEW_FILES = 12 << 20, 16
_BATCH_ROWS = 250_000


def fetch(
    folder: RunFolder, name: str, picks: Sequence[Pick], columns: Sequence[str] | None = None
) -> pa.Table:
    """Executors cut a large table down in one scan, with no shuffle of its rows."""
    files = [
        file for file in folder.storage.children(f"{folder.uri}/{name}") if file.name.endswith(".parquet")
    ]

    def merge(parts: list[Any]) -> pa.Table:
        return keep(pa.concat_tables(parts), picks)

    if len(files) <= _FEW_FILES and sum(file.size for file in files) <= SMALL_BYTES:
        contents = (pa.BufferReader(folder.storage.read(file.uri)) for file in files)
        return merge([pq.ParquetFile(content).read(columns) for content in contents])

    frame = folder.read_table(name).select(*columns or ["*"])
    # A partition may have no rows, and then it has no table to merge.
    parts = Blocks.of(frame).pipe(lambda batches: ([keep(t, picks)] for t in batched(batches, _BATCH_ROWS)))
    found = parts.fold(
        lambda lists: [merge(tables)] if (tables := [t for some in lists for t in some]) else [],
        partitions=max(len(files), sum(file.size for file in files) >> 27),
    )
    return found[0]
