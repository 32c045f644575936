import gzip
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from pyarrow import orc

from mba_spark.engine.hadoop import HadoopStorage
from mba_spark.errors import ConfigError, InputError
from mba_spark.reading import ReadOptions, carrying, read_input, read_table
from tests.reading.local import baskets, write

WINDOW = (date(2024, 1, 31), date(2024, 2, 1))
DAYS = [date(2024, 1, 29) + timedelta(days=offset) for offset in range(6)]


def collected(source):
    return pa.concat_tables(source.lines.collect())


def lines_of(spark, path, *, where=None, days=None, keep=(), **settings):
    return collected(read_input(spark, str(path), ReadOptions(**settings), where=where, days=days, keep=keep))


@pytest.fixture
def far(spark, tmp_path, monkeypatch):
    """The test's folder on a file system that workers cannot open, where a file of 5 kB counts as large."""
    monkeypatch.setattr(carrying, "MOST_WHOLE_BYTES", 5000)
    spark.conf.set(
        f"fs.viewfs.mounttable.{(name := f'far{abs(hash(tmp_path))}')}.link./all", tmp_path.as_uri()
    )
    settings = ["spark.sql.files.maxPartitionBytes", "spark.sql.files.openCostInBytes"]
    for setting in settings:
        spark.conf.set(setting, "20000")
    yield f"viewfs://{name}/all"
    for setting in settings:
        spark.conf.unset(setting)


def test_each_file_has_its_own_header(spark, tmp_path):
    folder = tmp_path / "my sales [1]"
    write(folder / "a é.csv", "Order,Item\r\n1,Bread\r\n")
    write(folder / "old" / "b.csv.gz", gzip.compress(b'Title\n\nITEM,extra,order\n"Jam,\nplum",x,1\n'))
    write(folder / "_SUCCESS", "")
    assert baskets(lines_of(spark, folder)) == [["Bread", "Jam,\nplum"]]


def test_spark_carries_the_splits_of_files_that_workers_cannot_open(spark, tmp_path, far):
    write(tmp_path / "store=M%C3%BCnchen" / "a 1%.csv", "id,items\n" + "1,a|b\n" * 5000)
    write(tmp_path / "store=K" / "b.csv", "Title\n\nitems,id\n" + "a|b,1\n" * 5000)
    chunks = read_input(spark, far, ReadOptions(layout="baskets", basket_col=("none",))).lines.collect()
    lines = pa.concat_tables(chunks)
    assert len(chunks) == 4
    assert baskets(lines) == [["a", "b"]] * 10_000
    assert set(lines["store"].to_pylist()) == {"K", "München"}


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_small_files_come_whole_and_large_ones_in_pieces(spark, tmp_path, far, format):
    orders = np.random.default_rng(1).permutation(30_000)
    for name, part in {"a": orders[:10], "b": orders[10:-10], "c": orders[-10:]}.items():
        (folder := tmp_path / f"store={name}").mkdir()
        getattr(pd.DataFrame({"order": part, "item": part % 7}), f"to_{format}")(
            folder / f"x.{format}", index=False
        )
    lines = lines_of(spark, far).to_pandas().astype({"basket_0": int, "item": int}).set_index("basket_0")
    assert len(lines) == 30_000
    assert list(lines.item[orders]) == list(orders % 7)
    assert list(lines.store[orders]) == ["a"] * 10 + ["b"] * 29_980 + ["c"] * 10


def test_spark_carries_no_parquet_file_of_other_days(spark, tmp_path, far):
    for at, day in enumerate([*DAYS, None]):
        table = pa.table({"order": [at], "item": ["a"], "date": pa.array([day], pa.date32())})
        pq.write_table(table, tmp_path / f"{at}.parquet")
    source = read_input(spark, far, ReadOptions(), days=WINDOW)
    assert source.reading.files["skipped"] == {"outside the window": 4}
    assert sorted(collected(source)["basket_0"].to_pylist()) == [2, 3, 6]


def test_any_bytes_reach_the_driver_as_they_are(spark, tmp_path, far):
    content = b"\\n\\\\\n\r\\r\0" + np.random.default_rng(1).bytes(200_000) + b"\\\n"
    write(tmp_path / "a", content)
    storage = HadoopStorage(spark)
    assert (storage.read(f"{far}/a"), storage.read(f"{far}/a", 9, 2)) == (content, content[2:11])
    assert storage.read(write(tmp_path / "b", "").as_uri()) == b""


def test_a_split_inside_quotes_is_never_misread(spark, tmp_path, far):
    write(tmp_path / "a.csv", "order,item\n" + "1,a\n" * 2100 + '2,"' + "3,b\n" * 4000 + '"\n')
    with pytest.raises(InputError, match=r"input\.multiline"):
        lines_of(spark, far)
    assert len(lines_of(spark, far, multiline=True)) == 2101


def test_codecs_of_hadoop_and_of_arrow_near_and_far(spark, tmp_path, far):
    frame = spark.sql("SELECT 1 AS `order`, '12\" pizza' AS item")
    for codec in ("snappy", "lz4", "deflate"):
        frame.write.csv(str(tmp_path / codec), header=True, compression=codec)
        assert baskets(lines_of(spark, tmp_path / codec)) == [['12" pizza']]
    write(tmp_path / "a.csv.zst", pa.compress(b"order,item\n1,tea\n", "zstd", asbytes=True))
    assert baskets(lines_of(spark, f"{far}/a.csv.zst")) == [["tea"]]


@pytest.mark.parametrize("format", ["csv", "parquet", "json"])
def test_a_condition_sees_the_folders_as_the_labels_have_them(spark, tmp_path, format):
    for at, store in enumerate(["M%C3%BCnchen", "Bonn"]):
        (folder := tmp_path / f"store={store}").mkdir()
        options = {"orient": "records"} if format == "json" else {"index": False}
        getattr(pd.DataFrame({"order": [at], "item": ["a"]}), f"to_{format}")(
            folder / f"a.{format}", **options
        )
    lines = lines_of(spark, tmp_path, where="store != 'München'").select(["store", "dropped"])
    assert sorted(map(tuple, map(dict.values, lines.to_pylist()))) == [
        ("Bonn", None),
        ("München", "excluded by condition"),
    ]


def test_a_condition_holds_across_sparks_batches(spark, tmp_path):
    pq.write_table(pa.table({"order": range(25_000), "item": ["a"] * 25_000}), tmp_path / "a.parquet")
    lines = lines_of(spark, tmp_path, where="`order` % 3 = 0")
    assert lines.filter(lines["dropped"].is_null())["basket_0"].to_pylist() == list(range(0, 25_000, 3))
    with pytest.raises(ConfigError, match="each line by itself"):
        lines_of(spark, tmp_path, where="row_number() OVER (ORDER BY `order` DESC) < 5")


def test_orc_times_and_conditions_on_instants_use_the_shops_clock(spark, tmp_path):
    evening = datetime(2024, 3, 1, 21, 30)
    orc.write_table(pa.table({"order": [1], "item": ["a"], "time": [evening]}), tmp_path / "a.orc")
    instant = pa.array([datetime(2024, 3, 2, 2, 30, tzinfo=UTC)])
    pq.write_table(pa.table({"order": [1], "item": ["a"], "time": instant}), tmp_path / "a.parquet")
    zones = spark._jvm.java.util.TimeZone
    before = zones.getDefault()
    zones.setDefault(zones.getTimeZone("Asia/Tokyo"))
    spark.conf.set("spark.sql.session.timeZone", "Pacific/Auckland")
    try:
        for name in ("a.orc", "a.parquet"):
            where = "hour(time) = 21 AND time < '2024-03-02' AND date(time) = DATE'2024-03-01'"
            [line] = lines_of(spark, tmp_path / name, where=where, shop_zone="America/New_York").to_pylist()
            assert (line["time"], line["dropped"]) == (evening, None)
    finally:
        zones.setDefault(before)
        spark.conf.unset("spark.sql.session.timeZone")


def test_a_file_that_spark_would_pass_over_is_refused(spark, tmp_path):
    with pytest.raises(InputError, match=r"_a\.json"):
        lines_of(spark, write(tmp_path / "_a.json", '{"order": 1, "item": "a"}'))


def test_a_streams_folder_gives_only_what_it_committed(spark, tmp_path):
    write(tmp_path / "in" / "a.json", '{"order": 1, "item": "a"}')
    stream = spark.readStream.schema("order int, item string").json(str(tmp_path / "in")).writeStream
    stream.trigger(availableNow=True).start(
        str(tmp_path / "sink"), checkpointLocation=str(tmp_path / "state")
    ).awaitTermination(60)
    pq.write_table(pa.table({"order": [2], "item": ["orphan"]}), tmp_path / "sink" / "part-1.parquet")
    assert baskets(lines_of(spark, tmp_path / "sink")) == [["a"]]


def test_encodings(spark, tmp_path):
    wide = write(tmp_path / "wide.txt", "order\titem\r\n1\tĊafé\r\n".encode("utf-16"))
    assert baskets(lines_of(spark, wide, encoding="utf-16")) == [["Ċafé"]]
    late = write(tmp_path / "late.csv", b"order,item\n" + b"1,tea\n" * 50_000 + b"2,caf\xe9\n")
    with pytest.raises(InputError, match=r"(?s)late\.csv.*--encoding"):
        lines_of(spark, late)


def test_typed_columns(spark, tmp_path):
    columns = {
        "basket_id": pa.array([1, None], pa.int32()),
        "product": [7.0, None],
        "unit.price": [2.5, float("nan")],
        "a`b": [" x ", ""],
        "quantity": [2, 1],
        "customer_id": [17850.0, None],
        "time": pa.array([datetime(2024, 2, 1, 3, 30), None], pa.timestamp("ns")),
    }
    pq.write_table(pa.table(columns), tmp_path / "sales.parquet")
    lines = lines_of(spark, tmp_path, keep=["a`b"], where="`a``b` = ' x '", days=WINDOW, day_starts_at=4)
    first, second = lines.to_pylist()
    assert lines["basket_0"].type == pa.int64()
    assert first == {
        "basket_0": 1,
        "item": "7",
        "quantity": 2,
        "amount": 5,
        "customer": "17850",
        "time": datetime(2024, 2, 1, 3, 30),
        "day": date(2024, 1, 31),
        "kept_0": "x",
        "dropped": None,
    }
    assert {name: value for name, value in second.items() if value} == {
        "quantity": 1,
        "dropped": "excluded by condition",
    }


def test_a_basket_and_a_code_alone_cost_no_job(spark):
    frame = spark.range(3).selectExpr("id AS basket_id", "cast(raise_error('read') AS int) AS item")
    assert read_input(spark, frame, ReadOptions()).reading.roles == {
        "basket": ["basket_id"],
        "item": ["item"],
    }


def test_instants_do_not_depend_on_the_sessions_zone(spark):
    frame = spark.sql(
        f"SELECT 1 AS `order`, 'a' AS item, TIMESTAMP'{datetime(2024, 2, 1, 3, tzinfo=UTC)}' AS time"
    )
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        zones = [ReadOptions(), ReadOptions(shop_zone="America/New_York")]
        hours = [collected(read_input(spark, frame, options))["time"][0].as_py().hour for options in zones]
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    assert hours == [3, 22]


def test_arrays_and_boolean_matrices(spark):
    arrays = spark.sql("SELECT * FROM VALUES (array(1, 2)), (array()), (NULL), (array(3)) AS t(items)")
    assert baskets(collected(read_input(spark, arrays, ReadOptions(layout="baskets")))) == [
        ["1", "2"],
        [],
        ["3"],
    ]
    with pytest.raises(InputError, match="--layout baskets"):
        read_input(spark, arrays, ReadOptions())
    flags = spark.sql("SELECT * FROM VALUES (true, true), (false, false), (NULL, NULL) AS t(`a.b`, c)")
    assert baskets(collected(read_input(spark, flags, ReadOptions(layout="matrix")))) == [["a.b", "c"], []]


def test_json_and_orc(spark, tmp_path):
    path = write(tmp_path / "a.jsonl", '{"order": 1, "item": "007"}\n{"item": 7, "order": 1}\n')
    assert baskets(lines_of(spark, path)) == [["007", "7"]]
    spark.read.json(str(path)).write.orc(str(tmp_path / "orc"))
    assert baskets(lines_of(spark, tmp_path / "orc")) == [["007", "7"]]
    with pytest.raises(InputError, match="cannot be read as JSON"):
        lines_of(spark, write(path, '{"order": 1, "item": \n'))


def test_json_arrays_and_lines_are_not_mixed(spark, tmp_path):
    write(tmp_path / "a.json", '[{"order": 1, "item": "a"}]')
    write(tmp_path / "b.json", '{"order": 2, "item": "a"}\n{"order": 3, "item": "a"}\n')
    with pytest.raises(InputError, match=r"b\.json does not"):
        lines_of(spark, tmp_path)
    assert len(lines_of(spark, tmp_path / "b*")) == 2


def test_a_colon_is_named_where_spark_cannot_take_it(spark, tmp_path):
    path = write(tmp_path / "10:30.json", '{"order": 1, "item": "a"}')
    with pytest.raises(InputError, match="Take the colon out"):
        lines_of(spark, tmp_path)
    assert len(lines_of(spark, path.rename(tmp_path / "1030.json"))) == 1


def test_a_copy_is_found_among_files_that_spark_reads(spark, tmp_path):
    for name in ("a.orc", "b.orc"):
        orc.write_table(
            pa.table({"order": [1], "item": ["a"], "time": [datetime(2024, 2, 1, 9)]}), tmp_path / name
        )
    source = read_input(spark, str(tmp_path), ReadOptions(), days=WINDOW)
    assert (source.reading.repeated_files, len(collected(source))) == ([("b.orc", "a.orc")], 2)


def test_a_condition_on_text_sees_numbers_and_dates(spark, tmp_path):
    rows = ["1;a;0,5;13.02.2024;2", "C2;a;1,5;13.02.2024;3", "3;a;1,5;31.01.2024;4", "4;a;;13.02.2024;x"]
    path = write(tmp_path / "a.csv", "\n".join(["Order;Item;unit.cost;Date;Amount", *rows, "Total;;;;9"]))
    lines = lines_of(spark, path, where="`unit.cost` > 0 AND date >= '2024-02-01' AND `order` NOT LIKE 'C%'")
    assert lines["dropped"].to_pylist() == [None, *["excluded by condition"] * 3, "totals row"]
    assert lines["amount"].to_pylist() == [2, 3, 4, None, 9]
    for faulty in ("cost > 0", "item >", "item"):
        with pytest.raises(ConfigError, match="keep_where"):
            lines_of(spark, path, where=faulty)


@pytest.mark.parametrize(
    "partitions",
    [
        {"dt": "date({})"},
        {"ds": "date_format({}, 'yyyyMMdd')"},
        {u: u + "({})" for u in ("year", "month", "day")},
    ],
)
def test_a_window_prunes_a_catalog_table_with_a_margin_for_the_trading_day(spark, partitions):
    values = ", ".join(f"(1, 'a', '{day} 02:00')" for day in DAYS)
    dating = ", ".join(f"{value.format('time')} AS {name}" for name, value in partitions.items())
    frame = spark.sql(f"SELECT *, {dating} FROM VALUES {values} AS t(basket_id, item, time)")
    frame.write.partitionBy(*partitions).saveAsTable("reading_sales")
    try:
        lines = lines_of(spark, "table:reading_sales", days=WINDOW, day_starts_at=4)
    finally:
        spark.sql("DROP TABLE reading_sales")
    assert sorted(lines["day"].to_pylist()) == DAYS[1:4]


def test_a_window_needs_clear_dates(spark, tmp_path):
    with pytest.raises(ConfigError, match="--time-col"):
        lines_of(spark, write(tmp_path / "a.csv", "order,item\n1,a\n"), days=WINDOW)
    with pytest.raises(InputError, match=r"input\.date_order"):
        lines_of(spark, write(tmp_path / "b.csv", "order,item,date\n1,a,01/02/2024\n"), days=WINDOW)


def test_a_side_table(spark, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "products.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate([["sku", "aisle"], [7.0, " dairy "], ["007", ""]]):
            sheet.write_row(at, 0, row)
    table = read_table(spark, str(tmp_path / "products.xlsx"), ReadOptions())
    assert table.to_pydict() == {"sku": ["7", "007"], "aisle": ["dairy", None]}
    names = write(tmp_path / "names.csv", "label\nwhole milk\nsoft cheese\ntea\n")
    assert read_table(spark, str(names), ReadOptions())["label"].to_pylist() == [
        "whole milk",
        "soft cheese",
        "tea",
    ]


def test_a_side_table_spells_items_as_the_lines_do(spark, tmp_path):
    path = write(tmp_path / "a.csv", "order,item\n1,1001.0\n1,1001\n")
    assert read_table(spark, str(path), ReadOptions())["item"].to_pylist() == ["1001.0", "1001"]


def test_a_condition_judges_tables_that_span_several_of_sparks_batches(spark, tmp_path):
    n_lines = 70_000
    rows = "".join(f"{at // 3},item {at % 50},{at % 7 - 1}\n" for at in range(n_lines))
    lines = lines_of(spark, write(tmp_path / "long.csv", f"order,item,qty\n{rows}"), where="qty > 0")
    assert lines["dropped"].is_null().to_pylist() == [at % 7 > 1 for at in range(n_lines)]
