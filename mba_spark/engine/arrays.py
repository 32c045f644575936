"""Moving between Arrow columns and the plain arrays that kernels take."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.kernels.grouping import group_positions, hash_lists, hash_targets
from mba_spark.kernels.rows import Array, Lists


def combine_chunks(column: Any) -> Any:
    """A column in one piece. Arrow's own method copies it even if it is that already."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_numpy(column: Any, dtype: Any, null: Any = 0) -> Array:
    """A column as a writable array, so that each kernel is compiled for one kind of array only."""
    column = combine_chunks(column)
    if pa.types.is_temporal(column.type):
        column = column.view(pa.int32() if column.type.bit_width == 32 else pa.int64())
    if column.null_count:
        column = column.cast(pa.from_numpy_dtype(dtype)).fill_null(null)
    return np.require(column.to_numpy(zero_copy_only=False), dtype, "W")


def dictionary_encode(column: Any) -> Any:
    """A column as one dictionary array."""
    return combine_chunks(column if pa.types.is_dictionary(column.type) else pc.dictionary_encode(column))


def sorted_codes(column: Any) -> tuple[Array, Any]:
    """Each value's place among the sorted distinct values, and those values. Null comes after them all."""
    column = dictionary_encode(column)
    distinct = pc.unique(column.dictionary).drop_null()
    distinct = distinct.take(pc.sort_indices(distinct))
    places = to_numpy(pc.index_in(column.dictionary, distinct), np.int32, len(distinct))
    places = np.append(places, np.int32(len(distinct)))
    return places.take(to_numpy(column.indices, np.int32, len(column.dictionary))), distinct


def from_codes(codes: Array, distinct: Any) -> Any:
    """The dictionary array that `sorted_codes` took apart."""
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes == len(distinct)), distinct, safe=False)


def key_codes(columns: Iterable[Any]) -> tuple[Array, int]:
    """A number for each distinct combination of values, and a bound above those numbers."""
    codes: Array | None = None
    for column in map(dictionary_encode, columns):
        size = len(column.dictionary) + 1
        indices = to_numpy(column.indices, np.int32, size - 1)
        if codes is not None:
            pairs = pc.dictionary_encode(pa.array(codes.astype(np.int64) * size + indices))
            indices, size = to_numpy(pairs.indices, np.int32), len(pairs.dictionary)
        codes = indices
    assert codes is not None
    return codes, size


def stable_hash(columns: Iterable[Any]) -> Array:
    """A well-mixed uint64 for each row, the same on every machine."""
    state: Any = np.uint64(0)
    for column in columns:
        if pa.types.is_integer(column.type):
            hashes = to_numpy(column, np.int64).view(np.uint64)
        elif pa.types.is_list(column.type):
            hashes = hash_lists(as_lists(column))
        else:
            column = dictionary_encode(column)
            texts = pa.concat_arrays(
                [column.dictionary.cast(pa.large_string()), pa.array([""], "large_string")]
            )
            _, offsets, content = texts.buffers()
            flat = Lists(
                np.frombuffer(offsets, np.int64, len(texts) + 1).copy(), np.array(content).view(np.uint8)
            )
            hashes = hash_lists(flat)[to_numpy(column.indices, np.int32, len(texts) - 1)]
        state = (state ^ hashes) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
    return state * np.uint64(0xD6E8FEB86659FD93)


def content_hash(table: pa.Table) -> int:
    """A hash of a table's rows that depends neither on their order nor on how the columns are encoded."""

    def numbers(column: Any) -> Any:
        if pa.types.is_list(column.type):
            offsets = offsets_of(to_numpy(pc.list_value_length(column), np.int64))
            return pa.array(hash_lists(Lists(offsets, as_codes(column.flatten()))))
        return pa.array(to_numpy(column, np.int64)) if pa.types.is_temporal(column.type) else column

    def as_codes(values: Any) -> Array:
        if pa.types.is_dictionary(values.type):
            return stable_hash([values.dictionary]).astype(np.int32).take(to_numpy(values.indices, np.int32))
        # Single precision hides the order in which a sum was added up.
        return to_numpy(values, np.float32).view(np.int32)

    return int(stable_hash(numbers(combine_chunks(table[name])) for name in sorted(table.column_names)).sum())


def as_lists(column: Any) -> Lists:
    """A list column of codes. A null list is empty."""
    column = combine_chunks(column)
    return Lists(
        offsets_of(to_numpy(pc.list_value_length(column), np.int64)), to_numpy(column.flatten(), np.int32, -1)
    )


def list_column(offsets: Array, values: Any) -> Any:
    return pa.ListArray.from_arrays(pa.array(offsets.astype(np.int32, copy=False)), values)


def as_column(lists: Lists) -> Any:
    return list_column(lists.offsets, pa.array(lists.values))


def as_bytes(lists: Iterable[Lists]) -> Any:
    """Lists as a column of bytes, which Arrow can hash."""

    def chunk(offsets: Array, values: Array) -> Any:
        buffers = [None, pa.py_buffer(offsets * values.itemsize), pa.py_buffer(values)]
        return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)

    return pa.chunked_array([chunk(*part) for part in lists], pa.large_binary())


def empty_lists(n_lists: int) -> Lists:
    return Lists(np.zeros(n_lists + 1, np.int64), np.zeros(0, np.int32))


def singletons(values: Array) -> Lists:
    return Lists(np.arange(len(values) + 1), values)


def appended(lists: Lists, values: Array) -> Lists:
    """Each list with one more value."""
    return Lists(
        lists.offsets + np.arange(len(lists.offsets)), np.insert(lists.values, lists.offsets[1:], values)
    )


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def list_indices(offsets: Array) -> Array:
    """For each value of some lists, the list that it is in."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def run_starts(*keys: Array) -> Array:
    """Where each run of equal keys starts."""
    changed = np.zeros(len(keys[0]), np.bool_)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changed)


def rows_by_hash(hashes: Array, partitions: int) -> Lists:
    """For each partition, the rows whose hashes lead there."""
    return group_positions(hash_targets(hashes, partitions), partitions)


def deal(table: pa.Table, rows_of: Lists) -> Iterator[tuple[int, pa.Table]]:
    """For each partition that gets any, a copy of its rows."""
    return ((target, copied(table, rows)) for target, rows in filled_lists(rows_of))


def filled_lists(lists: Lists) -> Iterator[tuple[int, Array]]:
    """The number and the values of each list that has any."""
    for at in np.flatnonzero(np.diff(lists.offsets)):
        yield int(at), lists.values[lists.offsets[at] : lists.offsets[at + 1]]


def copied(table: pa.Table, rows: Array) -> pa.Table:
    """Some rows, fit to be sent on their own."""
    share = table.take(rows)
    return pa.table(
        [_with_used_values(combine_chunks(column)) for column in share.columns], share.column_names
    )


def concat(tables: Sequence[pa.Table]) -> pa.Table:
    """One table in one piece. Where numbers differ in type, the wider one holds."""
    return pa.concat_tables(tables, promote_options="permissive").unify_dictionaries().combine_chunks()


def batched(tables: Iterable[Any], rows: int) -> Iterator[pa.Table]:
    """Small tables or batches, joined until they have about `rows` rows."""
    held: list[pa.Table] = []
    n_held = 0
    for table in tables:
        held.append(pa.table(table))
        n_held += len(table)
        if n_held >= rows:
            yield concat(held)
            held, n_held = [], 0
    if n_held:
        yield concat(held)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """The table with these columns added or replaced."""
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})


def _with_used_values(column: Any) -> Any:
    """Without this, each small share would carry its whole table's dictionary."""
    if not pa.types.is_dictionary(column.type) or len(column) >= len(column.dictionary):
        return column
    used = pc.dictionary_encode(column.indices)
    return pa.DictionaryArray.from_arrays(used.indices, column.dictionary.take(used.dictionary))


def summed_by(table: pa.Table, keys: list[str]) -> pa.Table:
    """A row for each key, with the sums of the other columns under their own names."""
    values = [name for name in table.column_names if name not in keys]
    sums = table.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in values])
    # Arrow gives slices of one array, and each slice would be sent with all of it.
    columns = sums.select([*keys, *(f"{name}_sum" for name in values)]).combine_chunks()
    return columns.rename_columns([*keys, *values])
