"""Delta and Iceberg tables by their paths."""

import json
import re
import shutil
import sys
import uuid
import zlib
from datetime import UTC, date, datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyiceberg.types import LongType, StringType
from pyroaring import BitMap64

from mba_spark.errors import EmptyWindow, InputError
from mba_spark.reading import ReadOptions, read_input
from mba_spark.reading.catalog import SparkTable
from mba_spark.reading.window import Window
from tests.reading.lakes import DAYS, LIVE, LOADS, WINDOW, new_iceberg, rows_of, write_delta, write_iceberg
from tests.reading.local import read_path, write


@pytest.fixture(scope="module")
def lakes(tmp_path_factory):
    """The folder and the version of each format's table."""
    folder = tmp_path_factory.mktemp("lakes")
    return {
        "Delta": (folder / "my sales", write_delta(folder / "my sales", ["day", "store"]).version()),
        "Iceberg": (folder / "till", write_iceberg(folder).current_snapshot().snapshot_id),
    }


def commit(folder, *actions):
    version = deltalake.DeltaTable(folder).version() + 1
    write(folder / "_delta_log" / f"{version:020}.json", "\n".join(map(json.dumps, actions)))


def first_action(folder, kind):
    lines = (folder / "_delta_log" / f"{0:020}.json").read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    features = [*features, "timestampNtz"]
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def with_fields(folder, change):
    """The table's metadata, with its list of columns changed."""
    metadata = first_action(folder, "metaData")
    schema = json.loads(metadata["schemaString"])
    change({field["name"]: field for field in schema["fields"]})
    return {"metaData": metadata | {"schemaString": json.dumps(schema)}}


@pytest.mark.parametrize("kind", ["Delta", "Iceberg"])
def test_only_the_live_rows_of_the_window_are_read(lakes, kind):
    folder, version = lakes[kind]
    lines, reading = read_path(folder, n_tasks=3)
    assert rows_of(lines) == rows_of(LIVE)
    assert reading.versions == {str(folder): str(version)}
    assert f"{kind} table at version {version}" in reading.description
    lines, reading = read_path(f"{folder}/", days=WINDOW)
    assert rows_of(lines) == rows_of(LIVE, WINDOW)
    assert list(reading.files["skipped"]) == ["outside the window"]
    with pytest.raises(EmptyWindow):
        read_path(folder, days=(date(2025, 1, 1), date(2025, 1, 2)))


@pytest.mark.parametrize("kind", ["Delta", "Iceberg"])
def test_a_job_gives_the_tables_of_the_live_rows(lakes, kind, job, tmp_path):
    folder, version = lakes[kind]
    run = job(folder, "items itemsets", mining__min_count=1)
    baskets = LIVE.to_pandas().groupby("basket_id")["item"].apply(set)
    itemsets = run.table("itemsets")
    assert len(itemsets) == 5 + 10 + 10
    assert all(
        sum(set(items) <= one for one in baskets) == n
        for items, n in zip(itemsets["items"], itemsets.freq, strict=True)
    )
    assert run.manifest["audit"]["revenue"]["kept"] == sum(LIVE["amount"].to_pylist())
    assert run.manifest["input_versions"] == {str(folder): str(version)}


@pytest.mark.parametrize(("kind", "package"), [("Delta", "deltalake"), ("Iceberg", "pyiceberg")])
def test_a_missing_library_names_its_extra(lakes, kind, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=rf"needs the package {package}\.\n.*mba-spark\[{kind.lower()}\]"):
        read_path(lakes[kind][0])


def test_so_does_a_spark_with_no_connector(lakes, spark, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"mba-spark\[delta\]"):
        read_input(spark, str(lakes["Delta"][0]), ReadOptions())


@pytest.mark.parametrize("kind", ["Delta", "Iceberg"])
def test_a_copy_reads_its_own_files_and_misses_none(lakes, kind, tmp_path):
    copy = shutil.copytree(lakes[kind][0], tmp_path / "copy")
    assert rows_of(read_path(copy)[0]) == rows_of(LIVE)
    for file in copy.glob(f"**/day={DAYS[0]}/**/*.parquet"):
        file.unlink()
    assert rows_of(read_path(copy, days=WINDOW)[0]) == rows_of(LIVE, WINDOW)
    with pytest.raises(InputError, match=rf"day={DAYS[0]}.*cannot be read"):
        read_path(copy)


@pytest.mark.parametrize("kind", ["Delta", "Iceberg"])
def test_files_are_skipped_by_their_times_where_no_partition_tells(kind, tmp_path):
    table = new_iceberg(tmp_path) if kind == "Iceberg" else None
    undated = LOADS[0].set_column(3, "sold_at", pa.array([None, *LOADS[0]["sold_at"].to_pylist()[1:]]))
    for load in [undated, *LOADS[1:]]:
        table.append(load) if table else deltalake.write_deltalake(tmp_path / "till", load, mode="append")
    lines, reading = read_path(tmp_path / "till", days=WINDOW)
    assert (reading.files["read"], reading.files["found"], lines["time"].null_count) == (5, 8, 1)
    assert rows_of(lines.drop_null()) == rows_of(pa.concat_tables(LOADS), WINDOW)


def test_a_delta_log_that_was_cleaned_up_is_read_from_its_checkpoint(lakes, tmp_path):
    log = shutil.copytree(lakes["Delta"][0], tmp_path / "copy") / "_delta_log"
    for old in sorted(log.glob("*.json"))[:8]:
        old.unlink()
    assert rows_of(read_path(log.parent)[0]) == rows_of(LIVE)
    (log / "_last_checkpoint").unlink()
    assert rows_of(read_path(log.parent)[0]) == rows_of(LIVE)


def test_an_empty_table_says_so(tmp_path):
    deltalake.DeltaTable.create(tmp_path / "delta", LIVE.schema)
    new_iceberg(tmp_path)
    for name in ("delta", "till"):
        with pytest.raises(InputError, match="has no rows"):
            read_path(tmp_path / name)


def test_delta_partitions_keep_their_types(tmp_path):
    instant = datetime(2024, 3, 2, 2, 30, tzinfo=UTC)
    table = pa.table({"order": [1, 2], "item": ["007", None], "time": [instant] * 2, "quantity": [2, -1]})
    deltalake.write_deltalake(tmp_path, table, partition_by=["item", "time", "quantity"])
    lines = read_path(tmp_path, time_col="time", shop_zone="America/New_York")[0].select(
        ["item", "quantity", "time"]
    )
    evening = datetime(2024, 3, 1, 21, 30)
    assert {tuple(line.values()) for line in lines.to_pylist()} == {("007", 2, evening), (None, -1, evening)}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_delta_columns_that_swapped_their_names(tmp_path, mode):
    written = LOADS[0].rename_columns(["basket_id", "store", "amount", "sold_at", "item", "day"])
    deltalake.write_deltalake(
        tmp_path, written, partition_by=["day"], configuration={"delta.columnMapping.mode": mode}
    )

    def swap(fields):
        fields["item"]["name"], fields["store"]["name"] = "store", "item"

    commit(tmp_path, with_fields(tmp_path, swap))
    assert rows_of(read_path(tmp_path, days=(DAYS[0], DAYS[0]))[0]) == rows_of(LOADS[0])


def test_delta_columns_that_were_widened_or_added(tmp_path):
    old = pa.table({"order": pa.array([1], pa.int8()), "item": ["a"], "time": [DAYS[1]]})
    deltalake.write_deltalake(tmp_path, old)

    def widen(fields):
        fields["order"]["type"], fields["time"]["type"] = "long", "timestamp_ntz"

    commit(tmp_path, with_fields(tmp_path, widen), protocol())
    new = pa.table({"order": [2**40], "item": ["b"], "time": [datetime(2024, 3, 2, 9)], "quantity": [3]})
    deltalake.write_deltalake(tmp_path, new, mode="append", schema_mode="merge")
    commit(tmp_path, protocol("typeWidening"))
    lines = read_path(tmp_path, days=WINDOW)[0].sort_by("basket_0").to_pydict()
    assert (lines["basket_0"], lines["quantity"]) == ([1, 2**40], [None, 3])
    assert lines["time"] == [datetime(2024, 3, 2), datetime(2024, 3, 2, 9)]


def z85(content):
    alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    content += bytes(-len(content) % 4)
    words = (int.from_bytes(content[at : at + 4], "big") for at in range(0, len(content), 4))
    return "".join(alphabet[word // 85**power % 85] for word in words for power in range(4, -1, -1))


@pytest.mark.parametrize("storage", ["u", "p", "i"])
def test_deletion_vectors_are_applied(tmp_path, storage):
    rows, gone = pa.concat_tables(LOADS).combine_chunks(), [*range(130), 400, 401, 959]
    deltalake.write_deltalake(
        tmp_path, rows, writer_properties=deltalake.WriterProperties(max_row_group_size=100)
    )
    content, id = (1681511377).to_bytes(4, "little") + BitMap64(gone).serialize(), uuid.UUID(int=7**45)
    framed = len(content).to_bytes(4, "big") + content + zlib.crc32(content).to_bytes(4, "big")
    path = write(tmp_path / "ab" / f"deletion_vector_{id}.bin", b"\1" + bytes(8) + framed)
    place = {"u": f"ab{z85(id.bytes)}", "p": path.as_uri(), "i": z85(content)}[storage]
    vector = {
        "storageType": storage,
        "pathOrInlineDv": place,
        "sizeInBytes": len(content),
        "cardinality": len(gone),
    }
    added = first_action(tmp_path, "add")
    commit(
        tmp_path,
        protocol("deletionVectors"),
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector | ({} if storage == "i" else {"offset": 9})}},
    )
    # The library's own reader vouches for the vector that was written above.
    [is_live] = pa.table(deltalake.DeltaTable(tmp_path).deletion_vectors())["selection_vector"].to_pylist()
    assert [at for at, live in enumerate(is_live) if not live] == gone
    assert rows_of(read_path(tmp_path, n_tasks=3)[0]) == rows_of(rows.filter(is_live))
    assert rows_of(read_path(tmp_path, days=WINDOW)[0], WINDOW) == rows_of(rows.filter(is_live), WINDOW)
    if storage != "i":
        path.write_bytes(path.read_bytes()[:-6] + bytes(6))
        with pytest.raises(InputError, match=r"deletion vector .* is damaged"):
            read_path(tmp_path)


def test_an_unknown_delta_feature_or_a_gap_in_the_log_is_refused(tmp_path):
    for load in LOADS[:3]:
        deltalake.write_deltalake(tmp_path, load, mode="append")
    commit(tmp_path, protocol("rowsOfTomorrow"))
    with pytest.raises(InputError, match="rowsOfTomorrow"):
        read_path(tmp_path)
    for version in (3, 1):
        (tmp_path / "_delta_log" / f"{version:020}.json").unlink()
    with pytest.raises(InputError, match="is refused by deltalake"):
        read_path(tmp_path)


def test_iceberg_columns_go_by_their_ids(tmp_path):
    old = pa.table({"order": pa.array([1], pa.int32()), "store": ["tea"], "item": ["old"]})
    table = new_iceberg(tmp_path, old.schema)
    table.append(old)
    with table.update_schema() as schema:
        schema.delete_column("item").update_column("order", LongType())
    with table.update_schema() as schema:
        schema.rename_column("store", "item")
    with table.update_schema() as schema:
        schema.add_column("store", StringType())
    table.append(pa.table({"order": [2**40], "item": ["jam"], "store": ["Bonn"]}))
    lines = read_path(tmp_path / "till")[0].sort_by("basket_0").to_pydict()
    assert lines == {"basket_0": [1, 2**40], "item": ["tea", "jam"], "store": [None, "Bonn"]}


def test_files_that_iceberg_adopted_go_by_its_name_mapping(tmp_path):
    pq.write_table(LOADS[0], tmp_path / "plain.parquet")
    table = new_iceberg(tmp_path)
    table.add_files([f"file://{tmp_path}/plain.parquet"])
    with table.update_schema() as schema:
        schema.rename_column("item", "product")
    assert rows_of(read_path(tmp_path / "till")[0]) == rows_of(LOADS[0])
    table.transaction().remove_properties("schema.name-mapping.default").commit_transaction()
    with pytest.raises(InputError, match="name-mapping"):
        read_path(tmp_path / "till")


def test_a_metadata_file_is_read_where_the_folder_is_in_doubt(tmp_path):
    table = new_iceberg(tmp_path)
    table.append(LOADS[0])
    first = table.metadata_location.removeprefix("file://")
    table.append(LOADS[1])
    assert rows_of(read_path(first)[0]) == rows_of(LOADS[0])
    failed_commit = shutil.copy(first, tmp_path / "till/metadata/00002-a.metadata.json")
    with pytest.raises(InputError, match="Name that file"):
        read_path(tmp_path / "till")
    failed_commit.unlink()
    table.catalog.drop_table("retail.till")
    (table := new_iceberg(tmp_path)).append(LOADS[2])
    with pytest.raises(InputError, match="Name that file"):
        read_path(tmp_path / "till")
    assert rows_of(read_path(table.metadata_location.removeprefix("file://"))[0]) == rows_of(LOADS[2])


@pytest.mark.parametrize(
    ("content", "format", "named"),
    [("EQUALITY_DELETES", "PARQUET", "equality delete"), ("DATA", "ORC", "format ORC")],
)
def test_iceberg_files_that_are_not_read_are_refused_by_name(tmp_path, content, format, named):
    table = new_iceberg(tmp_path)
    table.append(LOADS[0])
    kinds = {"content": DataFileContent[content], "file_format": FileFormat[format], "partition": Record()}
    file = DataFile.from_args(**kinds, file_path=f"{tmp_path}/x", record_count=1, file_size_in_bytes=9)
    file.spec_id = 0
    with table.transaction() as change, change.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(file)
    with pytest.raises(InputError, match=named):
        read_path(tmp_path / "till")


def by_midnight_in(zone):
    """The loads, with each `day` as the instant at which it begins in that zone."""
    rows = pa.concat_tables(LOADS)
    starts = [datetime.combine(day, time(), ZoneInfo(zone)) for day in rows["day"].to_pylist()]
    return rows.set_column(5, "day", pa.array(starts, pa.timestamp("us", "UTC")))


@pytest.mark.parametrize("kind", ["Delta", "Iceberg", "folders"])
def test_a_partition_of_midnights_in_another_zone_loses_no_day(tmp_path, kind):
    rows = by_midnight_in("Europe/Berlin")
    if kind == "Delta":
        deltalake.write_deltalake(tmp_path / "till", rows, partition_by=["day"])
    elif kind == "Iceberg":
        (table := new_iceberg(tmp_path, rows.schema)).update_spec().add_identity("day").commit()
        table.append(rows)
    else:
        pq.write_to_dataset(rows, tmp_path / "till", ["day"])
    assert rows_of(read_path(tmp_path / "till", days=WINDOW)[0]) == rows_of(rows, WINDOW)


@pytest.mark.parametrize("type", ["timestamp", "string"])
def test_nor_does_it_in_a_catalog_table(spark, tmp_path, type):
    pq.write_table(rows := by_midnight_in("Europe/Berlin"), tmp_path / "a.parquet")
    frame = spark.read.parquet(str(tmp_path))
    frame = frame.withColumn("day", frame["day"].cast(type))
    table = SparkTable(frame, "till", ["day"], Window(WINDOW, ReadOptions()))
    assert rows_of(pa.Table.from_pylist([row.asDict() for row in table.frame.collect()]), WINDOW) == rows_of(
        rows, WINDOW
    )


@pytest.mark.parametrize("moved_to", ["till/later", "elsewhere", "elsewhere/metadata"])
def test_an_iceberg_folder_whose_metadata_moved_away_is_refused(tmp_path, moved_to):
    table = new_iceberg(tmp_path)
    table.append(LOADS[0])
    moved = {"write.metadata.path": f"file://{tmp_path}/{moved_to}"}
    table.transaction().set_properties(moved).commit_transaction()
    table.append(LOADS[1])
    with pytest.raises(InputError, match=r"write\.metadata\.path.*\nName that file"):
        read_path(tmp_path / "till")
    lines, _ = read_path(table.metadata_location.removeprefix("file://"))
    assert rows_of(lines) == rows_of(pa.concat_tables(LOADS[:2]))


def test_so_is_one_whose_metadata_was_always_in_another_of_its_folders(tmp_path):
    new_iceberg(tmp_path, **{"write.metadata.path": f"file://{tmp_path}/till/log"}).append(LOADS[0])
    with pytest.raises(InputError, match=r"an Iceberg table.*\nName its metadata file"):
        read_path(tmp_path / "till")


def test_a_copy_whose_data_arrived_after_its_metadata_is_read(lakes, tmp_path):
    copy = shutil.copytree(lakes["Iceberg"][0], tmp_path / "copy")
    for file in copy.glob("data/**/*.parquet"):
        file.touch()
    assert rows_of(read_path(copy)[0]) == rows_of(LIVE)


def test_a_folder_with_two_formats_logs_is_read_by_the_log_that_is_named(tmp_path):
    deltalake.write_deltalake(tmp_path / "till", LOADS[0])
    (table := new_iceberg(tmp_path)).append(LOADS[1])
    with pytest.raises(InputError, match="Delta and Iceberg") as refusal:
        read_path(tmp_path / "till")
    assert rows_of(read_path(re.search(r"\S+_delta_log", str(refusal.value))[0])[0]) == rows_of(LOADS[0])
    assert rows_of(read_path(table.metadata_location.removeprefix("file://"))[0]) == rows_of(LOADS[1])


def test_metadata_that_delta_keeps_for_icebergs_readers_is_no_rival(tmp_path):
    deltalake.write_deltalake(tmp_path / "till", LOADS[0])
    new_iceberg(tmp_path, **{"delta-version": "0"})
    assert rows_of(read_path(tmp_path / "till")[0]) == rows_of(LOADS[0])


def with_iceberg_column(folder, **field):
    """A table of `LOADS[0]` that then gained a column. The library would not write every such column."""
    (table := new_iceberg(folder)).append(LOADS[0])
    path = Path(table.metadata_location.removeprefix("file://"))
    metadata = json.loads(path.read_text())
    metadata["schemas"][0]["fields"].append({"id": 7, "name": "extra", "required": False} | field)
    path.write_text(json.dumps(metadata))
    return folder / "till"


@pytest.mark.parametrize(
    "type", ["variant", {"type": "list", "element-id": 8, "element": "variant", "element-required": False}]
)
def test_an_unused_iceberg_variant_is_passed_over(tmp_path, type):
    assert rows_of(read_path(with_iceberg_column(tmp_path, type=type))[0]) == rows_of(LOADS[0])


@pytest.mark.parametrize(
    ("type", "default"),
    [
        ("uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"),
        ("binary", "00ff"),
        ("fixed[2]", "00ff"),
        ("time", "09:30:00"),
        ("date", "2024-03-01"),
        ("decimal(9, 2)", "14.25"),
    ],
)
def test_an_iceberg_default_stands_for_older_rows(tmp_path, type, default):
    folder = with_iceberg_column(tmp_path, type=type, **{"initial-default": default})
    assert rows_of(read_path(folder)[0]) == rows_of(LOADS[0])
    assert set(read_path(folder, keep=["extra"])[0]["kept_0"].to_pylist()) == {default}


def test_two_stores_may_sell_the_same_but_one_store_not_twice(tmp_path):
    rows = pa.table({"order": [1] * 4, "item": ["tea", "jam"] * 2, "store": ["A", "A", "B", "B"]})
    deltalake.write_deltalake(tmp_path, rows, partition_by=["store"])
    assert read_path(tmp_path)[1].repeated_files == []
    deltalake.write_deltalake(tmp_path, rows[:2], mode="append")
    [copies] = read_path(tmp_path)[1].repeated_files
    assert [name.split("/")[0] for name in copies] == ["store=A", "store=A"]
