"""Spark reads an input again when it sees fit. Counts from the first reading must not meet other baskets."""

import pyarrow as pa
import pytest
from pyspark.sql import functions as F

import mba_spark as mba
from mba_spark.engine.arrays import content_hash
from mba_spark.errors import InputError

LINES = [(1, "Tea"), (1, "Milk"), (2, "Tea"), (2, "Milk"), (3, "Tea"), (3, "Jam"), (4, "Egg"), (4, "Bun")]
SETTINGS = {"mining": {"min_count": 1}}
CHANGED = "input has changed since it was first read"


@pytest.mark.parametrize("item", ["Jam", "A new item"])
def test_an_insert_into_the_table_is_an_error(spark, item):
    spark.createDataFrame(LINES, "basket_id int, item string").write.saveAsTable("growing_till")
    try:
        with mba.Analysis("table:growing_till", SETTINGS) as shop:
            spark.sql(f"insert into growing_till values (5, 'Tea'), (5, '{item}')")
            with pytest.raises(InputError, match=CHANGED):
                shop.table("rules")
    finally:
        spark.sql("drop table growing_till")


def test_a_released_table_is_made_again_unless_its_file_has_changed(spark, tmp_path):
    text = "basket_id,item\n" + "".join(f"{basket},{item}\n" for basket, item in LINES)
    (file := tmp_path / "till.csv").write_text(text)
    with mba.Analysis(file, SETTINGS) as shop:
        itemsets = shop.table("itemsets")
        first = sorted(itemsets.collect())
    assert sorted(itemsets.select("*").collect()) == first
    # Every item keeps its count, and every basket its size.
    file.write_text(text.replace("3,Jam", "3,Bun").replace("4,Bun", "4,Jam"))
    with pytest.raises(Exception, match=CHANGED):
        itemsets.select("items").collect()


def test_released_baskets_from_a_shuffle_are_not_taken_for_a_change(spark):
    lines = spark.range(300).selectExpr("id % 70 as basket", "string(id % 9) as item")
    baskets = lines.groupBy("basket").agg(F.collect_list("item").alias("items")).repartition(5)
    itemsets = mba.eclat(baskets, min_count=2)
    first = sorted(itemsets.df.collect())
    itemsets.unpersist()
    assert sorted(itemsets.df.select("*").collect()) == first != []


def test_a_hash_of_baskets_sees_each_value_and_neither_order_nor_encoding():
    def hashed(rows):
        table = pa.Table.from_pylist(
            [dict(zip(("items", "amounts", "customer"), row, strict=True)) for row in rows]
        )
        items = table["items"].chunk(0)
        encoded = pa.ListArray.from_arrays(items.offsets, items.values.dictionary_encode())
        return content_hash(table.set_column(0, "items", encoded))

    one, other = (["Jam", "Tea"], [0.3, 2.0], "Ann"), (["Bun", "Egg"], [1.0, 1.0], None)
    assert hashed([one, other]) == hashed([other, (one[0], [0.1 + 0.2, 2.0], "Ann")])
    changed = [
        [one, other],
        [one],
        [one, other, other],
        [(["Jam", "Egg"], *one[1:]), (["Bun", "Tea"], *other[1:])],
        [(one[0], [2.0, 0.3], "Ann"), other],
        [(*one[:2], None), (*other[:2], "Ann")],
    ]
    assert len(set(map(hashed, changed))) == len(changed)
