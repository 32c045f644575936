"""Python values as Spark's rows. A large one is cut into slices.

The JVM copies a row several times on each way. Slices stay in the processor's cache and die young, where rows of
many megabytes would fill the heap with garbage.
"""

import pickle
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql.types import BinaryType, IntegerType, LongType, StructField, StructType

from mba_spark.engine.narrowing import narrow_pickle

# A row holds one slice of a value, after which `left` more follow. Sorting by `place` restores the rows' order.
_COLUMNS = {"route": IntegerType(), "place": LongType(), "left": IntegerType(), "slice": BinaryType()}
ROW = StructType([StructField(name, kind) for name, kind in _COLUMNS.items()])
_BYTES_IN_SLICE, _BYTES_IN_BATCH = 1 << 18, 1 << 22


def pickled(values: Iterable[tuple[int, object]], first_place: int = 0) -> Iterator[pa.RecordBatch]:
    """Rows of `(route, value)`. Small values share a batch, since a batch costs as much as many kilobytes."""
    rows: list[tuple[Any, ...]] = []
    n_bytes, places = 0, count(first_place)
    for route, value in values:
        whole = narrow_pickle(value)
        starts = range(0, len(whole), _BYTES_IN_SLICE)
        for left, start in zip(reversed(range(len(starts))), starts, strict=True):
            rows.append((route, next(places), left, whole[start : start + _BYTES_IN_SLICE]))
            if (n_bytes := n_bytes + len(rows[-1][-1])) >= _BYTES_IN_BATCH:
                yield _batch(rows)
                rows, n_bytes = [], 0
    if rows:
        yield _batch(rows)


def unpickled(batches: Iterable[pa.RecordBatch]) -> Iterator[Any]:
    def rows(batch: pa.RecordBatch) -> Iterator[tuple[int, Any]]:
        return zip(batch["left"].to_pylist(), (cell.as_buffer() for cell in batch["slice"]), strict=True)

    return joined(row for batch in batches for row in rows(batch))


def joined(rows: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
    """The values of rows of `left, slice`, which must come in the order in which they were made."""
    slices: list[Any] = []
    n_slices = 0
    for left, content in rows:
        slices.append(content)
        if len(slices) == 1:
            n_slices = left + 1
        elif len(slices) + left != n_slices:
            raise EOFError("The slices of a block are out of order.")
        if not left:
            content = b"".join(slices) if n_slices > 1 else content
            slices.clear()
            yield pickle.loads(content)
    if slices:
        raise EOFError("A block ends before its last slice.")


def _batch(rows: list[tuple[Any, ...]]) -> pa.RecordBatch:
    *numbers, slices = zip(*rows, strict=True)
    offsets = pa.py_buffer(np.cumsum([0, *map(len, slices)], dtype=np.int32))
    cells = pa.Array.from_buffers(pa.binary(), len(rows), [None, offsets, pa.py_buffer(b"".join(slices))])
    kinds = (np.int32, np.int64, np.int32)
    return pa.record_batch([*map(np.array, numbers, kinds), cells], ROW.names)
