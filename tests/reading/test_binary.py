"""Columns of bytes: one id has one spelling, in every role and by every way in."""

import hashlib
import uuid

import deltalake
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from mba_spark import eclat
from mba_spark.analysis.callers import as_spark_frame
from mba_spark.reading import ReadOptions, read_input
from mba_spark.reading.source import read_table
from tests.reading.lakes import new_iceberg
from tests.reading.local import baskets, read_path
from tests.samples import counts

HASH, ID = hashlib.sha256(b"Ann"), uuid.UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
SPELLED = {
    "Café\tcrème".encode(): "Café\tcrème",
    b"sixteen letters!": "sixteen letters!",
    HASH.digest(): HASH.hexdigest(),
    ID.bytes: str(ID),
    # Both are valid UTF-8, and would be one id once trimmed.
    b"\0\0\0\t": "00000009",
    b"\0\0\0\n": "0000000a",
}
ROLES = {"order": "basket_0", "item": "item", "customer": "customer", "store": "store", "band": "kept_0"}
SALES = pa.table(dict.fromkeys(ROLES, pa.array(list(SPELLED))))


def assert_spelled(lines):
    for column in ROLES.values():
        assert sorted(lines[column].to_pylist()) == sorted(SPELLED.values()), column


@pytest.mark.parametrize(("kind", "partitions"), [("Delta", []), ("Iceberg", []), ("Iceberg", ["store"])])
def test_in_lake_tables(tmp_path, kind, partitions):
    if kind == "Delta":
        deltalake.write_deltalake(tmp_path / "till", SALES)
    else:
        table = new_iceberg(tmp_path, SALES.schema)
        for name in partitions:
            table.update_spec().add_identity(name).commit()
        table.append(SALES)
    assert_spelled(read_path(tmp_path / "till", keep=["band"])[0])


@pytest.mark.parametrize("type", [pa.binary(), pa.large_binary(), None], ids=["plain", "large", "fixed"])
def test_a_spelling_depends_on_neither_the_other_rows_nor_the_stored_type(tmp_path, type):
    pq.write_table(SALES, tmp_path / "together.parquet")
    (tmp_path / "apart").mkdir()
    for at, value in enumerate(SPELLED):
        column = pa.array([value], type or pa.binary(len(value)))
        pq.write_table(pa.table(dict.fromkeys(ROLES, column)), tmp_path / "apart" / f"{at}.parquet")
    for name in ("together.parquet", "apart"):
        assert_spelled(read_path(tmp_path / name, keep=["band"])[0])


def test_in_lists_of_items(tmp_path):
    items = pa.array([[b"tea"], None, [HASH.digest(), b"tea"]])
    pq.write_table(pa.table({"order": [1, 2, 3], "items": items}), tmp_path / "a.parquet")
    lines, _ = read_path(tmp_path, layout="baskets", item_col="items")
    assert list(filter(None, baskets(lines))) == [["tea"], [HASH.hexdigest(), "tea"]]


@pytest.mark.parametrize("way", ["pandas", "orc", "table", "parquet"])
def test_by_every_way_in_also_in_conditions_and_side_tables(spark, tmp_path, way):
    pyarrow.orc.write_table(SALES, tmp_path / "a.orc")
    pq.write_table(SALES, tmp_path / "a.parquet")
    location = str(tmp_path / f"a.{way}")
    if way == "pandas":
        location = as_spark_frame(spark, SALES.to_pandas())
    elif way == "table":
        spark.read.parquet(str(tmp_path / "a.parquet")).createOrReplaceTempView("bytes")
        location = "table:bytes"
    where = f"customer != '{HASH.hexdigest()}'"
    source = read_input(spark, location, ReadOptions(), keep=["band"], where=where)
    assert_spelled(lines := pa.concat_tables(source.lines.collect()))
    assert lines.filter(lines["dropped"].is_valid())["customer"].to_pylist() == [HASH.hexdigest()]
    assert sorted(read_table(spark, location, ReadOptions())["item"].to_pylist()) == sorted(SPELLED.values())


def test_uuid_objects_in_pandas(spark):
    frame = as_spark_frame(spark, pd.DataFrame({"customer": [ID, None]}))
    assert [row.customer for row in frame.collect()] == [str(ID), None]


def test_in_a_dataframe_of_baskets(spark):
    itemsets = eclat(spark.createDataFrame([(list(SPELLED),)], "items array<binary>"), 1, max_len=1)
    assert counts(itemsets.df) == {(text,): 1 for text in SPELLED.values()}
    itemsets.unpersist()
