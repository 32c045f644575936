"""Delimited files, read by executors.

Spark's CSV reader misreads real exports in silence, so Spark only carries the bytes: its text source
brings splitting, decompression, file systems and partition pruning. The parsing is ours.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, pairwise
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from mba_spark.blocks import Blocks
from mba_spark.input_options import ReadOptions
from mba_spark.reading.cells import CellInput, file_tables, header_like, numbered
from mba_spark.reading.delimited import (
    DELIMITERS,
    HEAD_BYTES,
    Head,
    decoded,
    is_wide,
    parse_rows,
    read_head,
    without_hint,
)
from mba_spark.reading.files import Files, folder_values, is_compressed
from mba_spark.reading.header import Header
from mba_spark.reading.raw import Wanted, gathered
from mba_spark.reading.window import dated_folders

# With more large files than this there is work enough for every core without splitting any.
_FEW_FILES = 64
_USUAL_COMPRESSION = 5


@dataclass(frozen=True)
class Parser:
    """What an executor needs to turn a part of any file into tables."""

    options: ReadOptions
    delimiter: str
    first: Header
    # Headers of the files that may be split, by `_file_key`.
    headers: dict[str, Header]

    def tables(
        self, chunks: Iterable[bytes], wanted: Wanted, path: str, start: int = 0
    ) -> Iterator[pa.Table]:
        place = _name(path)
        texts = decoded(chunks, self.options.encoding, place)
        return file_tables(
            parse_rows(chain([without_hint(next(texts))], texts), self.delimiter, place),
            wanted,
            self.options,
            place=place,
            first=self.first,
            folders=dated_folders(folder_values(path)),
            header=self.headers[_file_key(path)] if start else None,
        )

    def partition_tables(self, batches: Iterator[pa.RecordBatch], wanted: Wanted) -> Iterator[pa.Table]:
        if (first := next(batches, None)) is None:
            return
        ending = b"" if is_wide(self.options.encoding) else b"\n"
        tables = (
            table
            for (path, start), runs in groupby(_runs(chain([first], batches)), key=_part)
            for table in self.tables(
                (_joined(run, ending) for run in gathered(runs)), wanted, unquote(path), start
            )
        )
        yield from numbered(tables, first["task"][0].as_py() << 40) if wanted.numbered else tables


class TextInput(CellInput):
    def __init__(self, spark: SparkSession, files: Files, options: ReadOptions) -> None:
        self._spark, self._files = spark, files

        self._head = read_head(files.storage.read(files.first.uri, HEAD_BYTES), options, files.first.name)
        super().__init__(files.place, self._head.rows, options, dated_folders(files.folders))
        delimiter = self._head.delimiter
        self.form = f"{DELIMITERS.get(delimiter, repr(delimiter))} separated{self.header_remark}"

    def tables(self, wanted: Wanted, only: Column | None = None) -> Blocks[pa.Table]:
        headers = self._plan_splits(self._files.sizes(self._spark, only))
        parser = Parser(self.options, self._head.delimiter, self.header, headers)
        reader = self._spark.read.format("text").option("wholetext", is_wide(self.options.encoding))
        lines = self._files.load(reader, only).select(
            F.col("value").cast("binary").alias("line"),
            F.col("_metadata.file_path").alias("path"),
            F.col("_metadata.file_block_start").alias("start"),
            F.spark_partition_id().alias("task"),
        )
        return Blocks.of(lines).pipe(lambda batches: parser.partition_tables(batches, wanted))

    def estimate_rows(self, only: Column | None) -> int:
        expansion = _USUAL_COMPRESSION if is_compressed(self._files.first.name) else 1
        return round(
            sum(self._files.sizes(self._spark, only).values()) * expansion / self._head.bytes_per_row
        )

    def _plan_splits(self, sizes: dict[str, int]) -> dict[str, Header]:
        """The header of each file that Spark may split, for tasks that begin in its middle; or forbid it."""
        settings = self._spark._jsparkSession.sessionState().conf()
        # Spark has no switch for splitting, but it makes no split smaller than both of these settings.
        whole = min(settings.filesMaxPartitionBytes(), settings.filesOpenCostInBytes())
        large = [path for path, size in sizes.items() if size > whole]
        if len(large) <= _FEW_FILES and not self.options.multiline:
            heads = {path: self._head_of(path) for path in large}
            if not any(head.multiline for head in heads.values()):
                return {
                    _file_key(path): header_like(self.header, head.rows, self.options, _name(path))
                    for path, head in heads.items()
                }
        if large:
            for setting in ("maxPartitionBytes", "openCostInBytes"):
                self._spark.conf.set(f"spark.sql.files.{setting}", str(max(sizes.values())))
        return {}

    def _head_of(self, path: str) -> Head:
        if path == self._files.first.uri:
            return self._head
        return read_head(
            self._files.storage.read(path, HEAD_BYTES), self.options, _name(path), self._head.delimiter
        )


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _file_key(path: str) -> str:
    """Spark and Hadoop write the same file with different numbers of slashes."""
    return re.sub(r"^\w+:/*", "", path)


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Batches cut where one part of a file ends and another begins."""
    for batch in batches:
        path, start = batch["path"], batch["start"]
        changes = pc.or_(pc.not_equal(path[1:], path[:-1]), pc.not_equal(start[1:], start[:-1]))
        cuts = [0, *(np.flatnonzero(changes.to_numpy(zero_copy_only=False)) + 1), len(batch)]
        yield from (batch[begin:end] for begin, end in pairwise(cuts) if end > begin)


def _part(run: pa.RecordBatch) -> tuple[str, int]:
    return run["path"][0].as_py(), run["start"][0].as_py()


def _joined(runs: list[pa.RecordBatch], ending: bytes) -> bytes:
    lines = pa.concat_arrays([run["line"].cast(pa.binary()) for run in runs])
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), ending)[0].as_py() + ending
