"""Pickles in which numbers take no more bytes than they need. They load exactly as they were.

Spark takes several times longer to carry a byte than numpy takes to widen it again.

A task that runs again must write the same bytes. So a pickle leaves out what depends on the process: which equal
objects are the same object, and the memory under Arrow's nulls and beyond a slice. A set of strings has no fixed
order, so send a sorted tuple.
"""

import io
import pickle
from typing import Any

import numpy as np
import pyarrow as pa

from mba_spark.engine.arrays import offsets_of
from mba_spark.kernels.rows import Array

_FEWEST_VALUES = 2048
_CENTS = 100


def narrow_pickle(value: object) -> memoryview:
    pickler = _Pickler(content := io.BytesIO(), protocol=5)
    # An object that occurs twice is written twice.
    pickler.fast = True
    pickler.dump(value)
    return content.getbuffer()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.size >= _FEWEST_VALUES:
            return _of_numbers(value)
        return _of_column(value) if isinstance(value, pa.Array) else NotImplemented


def _of_numbers(values: Array) -> Any:
    """Integers as distances from their least, and doubles as cents where they are that."""
    if values.dtype == np.float64 and _in_cents(values.flat[:_FEWEST_VALUES]) is not None:
        cents = _in_cents(values)
        return NotImplemented if cents is None else (_from_cents, (cents,))
    if values.dtype.kind not in "iu" or values.itemsize == 1 or not values.dtype.isnative:
        return NotImplemented
    # The mark that ends a row of the miner has all bits set, and so lies next to 0.
    signed = values.view(f"i{values.itemsize}")
    least = signed.min()
    kind = np.min_scalar_type(int(signed.max()) - int(least))
    if kind.itemsize >= values.itemsize:
        return NotImplemented
    distances = signed.astype(kind, order="C")
    distances -= least.astype(kind)
    return _widened, (pickle.PickleBuffer(distances.data), kind, least, values.dtype, values.shape)


def _widened(distances: Any, kind: Any, least: Any, dtype: Any, shape: tuple[int, ...]) -> Array:
    values = np.frombuffer(distances, kind).astype(least.dtype)
    if least:
        values += least
    return values.view(dtype).reshape(shape)


def _in_cents(values: Array) -> Array | None:
    with np.errstate(all="ignore"):
        cents = np.rint(values * _CENTS).astype(np.int32)
    return cents if np.array_equal(_from_cents(cents).view(np.int64), values.view(np.int64)) else None


def _from_cents(cents: Array) -> Array:
    return cents / _CENTS


def _of_column(column: Any) -> Any:
    """A column as the plain arrays within it."""
    kind = column.type
    if pa.types.is_null(kind):
        return pa.nulls, (len(column),)
    if pa.types.is_dictionary(kind):
        return _dictionary_column, (column.indices, column.dictionary, kind.ordered)
    if column.null_count:
        is_valid = column.is_valid()
        return _column_with_nulls, (column.filter(is_valid), is_valid)
    if pa.types.is_boolean(kind):
        bits = np.packbits(column.to_numpy(zero_copy_only=False), bitorder="little")
        return _plain_column, (bits, kind, len(column))
    if pa.types.is_list(kind) and len(column):
        return _list_column, (np.diff(column.offsets.to_numpy()), column.flatten(), kind)
    if len(column) >= _FEWEST_VALUES:
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return _plain_column, (column.view(f"int{kind.bit_width}").to_numpy(), kind, len(column))
        if pa.types.is_integer(kind) or pa.types.is_float64(kind):
            return _plain_column, (column.to_numpy(), kind, len(column))
    # The copy holds the column's own values, and none of a buffer that it shares.
    return pa.concat_arrays([column]).__reduce__()


def _column_with_nulls(values: Any, is_valid: Any) -> Any:
    valid = is_valid.to_numpy(zero_copy_only=False)
    return values.take(pa.array(np.cumsum(valid) - valid, mask=~valid))


def _list_column(lengths: Array, values: Any, kind: pa.DataType) -> Any:
    offsets = _plain_column(offsets_of(lengths).astype(np.int32), pa.int32(), len(lengths) + 1)
    return pa.ListArray.from_arrays(offsets, values, kind)


def _dictionary_column(indices: Any, dictionary: Any, ordered: bool) -> Any:
    return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=ordered, safe=False)


def _plain_column(values: Array, kind: pa.DataType, length: int) -> Any:
    return pa.Array.from_buffers(kind, length, [None, pa.py_buffer(values)])
