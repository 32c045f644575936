"""Parquet that the Python workers write themselves. Through Spark's rows it takes four times as long."""

import secrets
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext

from mba_spark.blocks import Rows, arrow_schema, conformed
from mba_spark.columns import batched

_ROWS_IN_GROUP = 250_000


def write_rows(rows: Rows, folder: Path) -> int:
    """A file for each partition, in a folder that every executor has mounted. Returns the number of rows."""
    schema = arrow_schema(rows.schema)

    def write(tables: Iterator[pa.Table]) -> Iterator[int]:
        task = TaskContext.get()
        assert task
        # A task may be tried again, or twice at once. Readers pass over names that begin with a dot.
        draft = folder / f".{secrets.token_hex(8)}"
        with pq.ParquetWriter(draft, schema, store_schema=False, write_page_checksum=True) as file:
            for table in batched((conformed(table, schema) for table in tables), _ROWS_IN_GROUP):
                file.write_table(table)
                yield len(table)
        draft.replace(folder / f"part-{task.partitionId():05}.parquet")

    folder.mkdir()
    counts = rows.blocks.pipe(lambda tables: [sum(write(tables))]).collect()
    if not counts:
        # Adaptive execution runs no task for an empty shuffle.
        pq.write_table(schema.empty_table(), folder / "part-00000.parquet", store_schema=False)
    for draft in folder.glob(".*"):
        draft.unlink(missing_ok=True)
    (folder / "_SUCCESS").touch()
    return sum(counts)
