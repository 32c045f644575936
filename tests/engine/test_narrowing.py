import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from mba_spark.engine.narrowing import narrow_pickle

N = 5000
rng = np.random.default_rng(0)
SMALL = rng.integers(0, 200, N)


def ending_with(value):
    return np.append(SMALL / 100, value)


@pytest.mark.parametrize("kind", ["i2", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("span", [0, 255, 256, 65_535, 65_536, 2**32 - 1, 2**32, 2**64 - 1])
def test_integers_come_back_as_they_were_at_either_end_of_their_range(kind, span):
    limits = np.iinfo(kind)
    for least in (limits.min, 0, limits.max // 2 - 100, limits.max - span):
        ends = [max(least, limits.min), min(least + span, limits.max)]
        values = np.array(ends * N, kind)
        back = pickle.loads(narrow_pickle(values))
        assert back.dtype == values.dtype and back.tolist() == ends * N and back.flags.writeable


@pytest.mark.parametrize(
    "values",
    [
        SMALL / 100,
        -SMALL / 100,
        rng.random(N),
        *map(ending_with, (np.nan, np.inf, -0.0, 0.1 + 0.2, 1e9, 1e300, 21474836.48, -21474836.48)),
        SMALL.reshape(50, 100).T,
        (SMALL / 100).reshape(50, 100).T,
        SMALL[::2],
        SMALL.astype(np.float32),
        SMALL > 9,
        SMALL.astype(">i4"),
    ],
)
def test_any_array_comes_back_bit_for_bit(values):
    back = pickle.loads(narrow_pickle(values))
    assert (back.dtype, back.shape, back.tobytes()) == (values.dtype, values.shape, values.tobytes())


def test_a_table_and_its_slices_come_back_as_they_were():
    offsets = pa.array(np.cumsum([0, *SMALL % 3]), pa.int32())
    n_values = offsets[-1].as_py()
    labels = pa.array(rng.integers(0, 90, n_values)).cast(pa.string()).dictionary_encode()
    codes = pa.list_(pa.field("element", pa.int64(), nullable=False))
    table = pa.table(
        {
            "items": pa.ListArray.from_arrays(offsets, labels),
            "codes": pa.ListArray.from_arrays(offsets, pa.array(np.arange(n_values)), codes),
            "gaps": pa.ListArray.from_arrays(offsets, pa.array([None] * n_values, pa.float64())),
            "blanks": pa.array(SMALL, mask=SMALL < 5),
            "time": pa.array(SMALL + 1_700_000_000, pa.timestamp("s", "UTC")),
            "day": pa.array(SMALL.astype(np.int32)).cast(pa.date32()),
            "amount": SMALL / 100,
            "flag": SMALL > 9,
        }
    )
    for part in (table, table.slice(777, 3000), table.slice(0, 0)):
        back = pickle.loads(narrow_pickle(part))
        back.validate(full=True)
        assert back.schema == part.schema and back.to_pylist() == part.to_pylist()


def test_codes_with_the_end_mark_and_prices_take_two_bytes_each():
    rows = np.append(rng.integers(0, 60_000, N), 2**32 - 1).astype(np.uint32)
    for values in (rows, rng.integers(0, 60_000, N) / 100):
        assert len(narrow_pickle(values)) < 2.1 * N


@pytest.mark.parametrize("length", [3, N])
def test_equal_values_give_equal_bytes_whatever_else_lies_in_their_memory(length):
    def columns(junk):
        numbers = np.append(np.full(length, 7), junk)
        sliced = [pa.array(values)[:-1] for values in (numbers, numbers > 0, numbers.astype(str))]
        return [*sliced, pa.array(numbers, mask=numbers == junk)]

    assert narrow_pickle(columns(0)) == narrow_pickle(columns(9))
    assert pickle.loads(narrow_pickle(columns(9))) == columns(0)


def test_equal_values_give_equal_bytes_whether_or_not_they_are_one_object():
    word = "Green tea"
    assert narrow_pickle([word, word]) == narrow_pickle([word, " ".join(word.split())])


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (None, pa.null()),
        (True, pa.bool_()),
        (b"id", pa.binary(2)),
        (Decimal("1.50"), pa.decimal128(9, 2)),
        (["Tea", None], pa.list_(pa.string())),
        (["Tea"], pa.large_list(pa.string())),
        ({"size": 1}, pa.struct({"size": pa.int8()})),
        ([("size", 1)], pa.map_(pa.string(), pa.int8())),
        ("Tea", pa.dictionary(pa.int8(), pa.string())),
    ],
)
def test_a_column_of_any_type_comes_back_with_its_nulls(value, kind):
    for values in ([], [None], [value], [None, value, None, value, None]):
        back = pickle.loads(narrow_pickle(pa.array(values, kind)))
        back.validate(full=True)
        assert (back.type, back.to_pylist()) == (kind, values)
