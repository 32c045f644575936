import json
import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest

from mba_spark import load, pipeline
from mba_spark.engine import schemas
from mba_spark.engine.blocks import Blocks, Rows, exchange
from mba_spark.engine.storage import ArrowStorage, MountedStorage
from mba_spark.engine.writer import write_table
from mba_spark.errors import ConfigError, InputError, SparkFailed
from mba_spark.nightly.progress import Progress
from mba_spark.nightly.publishing import Output
from mba_spark.settings.loading import load_settings
from mba_spark.tables import Result
from tests.samples import T, write_lines


def publish(output, day, meanwhile=lambda: None, only=()):
    manifest = {"format_version": 1, "tables": {}, "files": [], "day": day}
    manifest["settings"] = {"output": {"only": only}}
    with output.new_run(date(2025, 3, day)) as folder:
        rows = Rows.of(pa.table({"item": [str(day)]}))
        manifest |= folder.write(Result(dict.fromkeys(only or ("items", "rules", "pairs"), rows)))
        meanwhile()
        return output.publish(folder, manifest), folder.id


def runs(folder):
    return sorted(path.name for path in (folder / "runs").iterdir())


def test_a_rerun_becomes_the_latest_and_a_backfill_does_not(spark, tmp_path):
    output = Output(spark, str(tmp_path))
    publish(output, 5)
    is_latest, rerun = publish(output, 5)
    assert (is_latest, publish(output, 3)[0]) == (True, False)
    assert json.loads((tmp_path / "latest.json").read_text()) == {"run": f"runs/{rerun}"}
    assert output.previous(date(2025, 3, 4))["day"] == 3


def test_a_slow_run_that_is_overtaken_while_it_publishes_gives_way(spark, tmp_path, monkeypatch):
    slow, replace, others = Output(spark, str(tmp_path)), MountedStorage.replace, [6]

    def overtaken(uri, content):
        if uri.endswith("latest.json") and others:
            publish(Output(spark, str(tmp_path)), others.pop())
        replace(slow.storage, uri, content)

    monkeypatch.setattr(slow.storage, "replace", overtaken)
    assert not publish(slow, 5)[0]
    assert load(tmp_path).manifest["day"] == 6


def test_retention_deletes_only_old_folders_that_the_job_wrote(spark, tmp_path):
    output = Output(spark, str(tmp_path))
    ids = [publish(output, day)[1] for day in (1, 2, 3)]
    foreign, abandoned = "2025-01-01_20250101T000000000_0000", "2025-01-02_20250102T000000000_0000"
    for name in (foreign, abandoned, "notes"):
        (tmp_path / "runs" / name).mkdir()
    (tmp_path / "runs" / abandoned / "_written_by_mba_spark").touch()
    running = publish(output, 4, meanwhile=lambda: output.keep_newest(2, also=ids[2]))[1]
    assert runs(tmp_path) == [foreign, ids[1], ids[2], running, "notes"]


def test_retention_keeps_the_runs_that_ad_hoc_ones_do_not_stand_in_for(spark, tmp_path):
    output = Output(spark, str(tmp_path))
    asked = [(), (), ("items", "rules"), ("items", "rules"), ("rules",), ("rules",)]
    ids = [publish(output, day, only=only)[1] for day, only in enumerate(asked, 1)]
    output.keep_newest(1, also=ids[5])
    assert runs(tmp_path) == [ids[1], ids[3], ids[5]]
    complete = publish(output, 9)[1]
    output.keep_newest(1, also=complete)
    assert runs(tmp_path) == [complete]


def test_an_ad_hoc_run_says_what_readers_lose(spark, tmp_path):
    def notes(output):
        given = {"input.path": str(write_lines(tmp_path / "t.csv", T)), "output.path": str(output)}
        settings = load_settings(overrides=given | {"output.only": ["items"], "output.keep_runs": 1})
        return pipeline.run(spark, settings, Progress()).notes

    nightly = tmp_path / "out" / "runs" / publish(Output(spark, str(tmp_path / "out")), 1)[1]
    [note] = notes(tmp_path / "out")
    assert f"--only, it lacks pairs, rules. Readers find those in {nightly} " in note
    assert load(nightly).tables == ["items", "rules", "pairs"]
    assert notes(tmp_path / "own") == []


@pytest.fixture
def hadoop(spark):
    """Sets Hadoop's options for one test."""
    keys = []

    def set_options(options):
        for key, value in options.items():
            keys.append(key)
            spark.conf.set(key, value)

    yield set_options
    for key in keys:
        spark.conf.unset(key)


@pytest.mark.parametrize("scheme", ["viewfs", "plain"])
def test_a_file_system_that_is_not_the_local_one(spark, hadoop, tmp_path, scheme):
    """Hadoop's viewfs takes the same path through our code as HDFS does. `plain` has no AbstractFileSystem."""
    hadoop({"fs.plain.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme"})
    hadoop({f"fs.viewfs.mounttable.{scheme}-shop.link./results": tmp_path.as_uri()})
    output = Output(spark, f"{scheme}://{scheme}-shop/results/out")
    ids = [publish(output, day)[1] for day in (1, 2)]
    assert json.loads((tmp_path / "out" / "latest.json").read_text()) == {"run": f"runs/{ids[1]}"}
    assert load(tmp_path / "out").table("items")["item"].tolist() == ["2"]


def test_the_raw_local_file_system(job, hadoop, tmp_path):
    hadoop({"fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem", "fs.file.impl.disable.cache": "true"})
    run = job(write_lines(tmp_path / "t.csv", T), "items findings")
    assert set(run.table("items")["item"]) == set().union(*T)


def test_a_plain_path_under_another_default_file_system(spark, hadoop, command, tmp_path):
    hadoop({"fs.viewfs.mounttable.lake.link./shop": tmp_path.as_uri(), "fs.defaultFS": "viewfs://lake/"})
    given = {"input.path": write_lines(tmp_path / "t.csv", T).as_uri(), "output.only": ["items"]}
    outcome = pipeline.run(spark, load_settings(overrides=given | {"output.path": "/shop/out"}), Progress())
    [note] = outcome.notes
    for location in (outcome.folder, note.split()[-1]):
        status, out, _ = command("show", location, "items", "--format", "json")
        assert (status, {row["item"] for row in json.loads(out)}) == (0, set().union(*T))
    with Output(spark, f"file:{tmp_path}/here").new_run(date(2025, 3, 1)) as folder:
        folder.write(Result({"ids": Rows.of(spark.range(3))}))
        assert len(pd.read_parquet(Path(folder.uri) / "ids")) == folder.read_table("ids").count() == 3


def test_without_its_pointer_the_newest_finished_run_is_found(spark, tmp_path):
    out = tmp_path / "März 2025"
    ids = [publish(Output(spark, str(out)), day)[1] for day in (1, 3, 2, 4)]
    (out / "runs" / ids[3] / "manifest.json").unlink()
    (out / "latest.json").unlink()
    assert [load(name).manifest["day"] for name in (out, f"file:{out}", out.as_uri())] == [3, 3, 3]
    shutil.rmtree(out / "runs")
    with pytest.raises(InputError, match="holds no finished run"):
        load(out)


@pytest.mark.parametrize("is_mounted", [True, False])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: pq.write_table(pq.read_table(file)[:2], file), "holds 7 of its 10 rows"),
        (lambda file: shutil.copy(file, file.with_name("late.parquet")), "holds 15 of its 10 rows"),
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "has a file that cannot be read"),
    ],
)
def test_files_that_do_not_hold_the_counted_rows_are_not_published(
    spark, hadoop, tmp_path, is_mounted, damage, message
):
    table = f"t{abs(hash(tmp_path))}"
    hadoop({f"fs.viewfs.mounttable.{table}.link./results": tmp_path.as_uri()})
    output = Output(spark, str(tmp_path) if is_mounted else f"viewfs://{table}/results")
    with pytest.raises(SparkFailed, match=message), output.new_run(date(2025, 3, 1)) as folder:
        manifest = folder.write(Result({"ids": Rows.of(spark.range(10, numPartitions=2))}))
        for checksum in list(tmp_path.rglob("*.crc")):
            checksum.unlink()
        damage(next(tmp_path.rglob("*.parquet")))
        output.publish(folder, manifest)
    assert [path.name for path in tmp_path.rglob("*")] == ["runs"]


def test_spark_reads_and_writes_what_the_workers_cannot_open(spark, job, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.tills.link./all", tmp_path.as_uri())
    pd.read_csv(write_lines(tmp_path / "t.csv", T)).to_parquet(tmp_path / "t.parquet")
    mounted = job(tmp_path / "t.parquet", "itemsets rules pairs", mining__min_count=1)
    far = {"input.path": "viewfs://tills/all/t.parquet", "output.path": "viewfs://tills/all/far"}
    settings = load_settings(overrides=far | {"output.only": list(mounted.tables), "mining.min_count": 1})
    pipeline.run(spark, settings, Progress())
    for name in mounted.tables:
        ours, sparks = mounted.arrow(name), load(tmp_path / "far").arrow(name)
        assert ours.schema.types == sparks.schema.types
        assert sorted(ours.to_pylist(), key=str) == sorted(sparks.to_pylist(), key=str) != []


def test_an_empty_table_has_a_file_and_no_draft_is_left(spark, tmp_path):
    def leaving_a_draft():
        (tmp_path / "left" / "_drafts" / "of-a-killed-attempt").touch()
        yield pa.table({"freq": [1]})

    nothing = exchange(Blocks.made_by(spark, lambda: []), partitions=2)
    for name, blocks, n_rows in (("empty", nothing, 0), ("left", Blocks.made_by(spark, leaving_a_draft), 1)):
        assert write_table(Rows(blocks, schemas.of("freq")), MountedStorage(), str(tmp_path / name)) == n_rows
        assert pd.read_parquet(tmp_path / name).freq.tolist() == [1] * n_rows
        assert [path.name for path in (tmp_path / name).iterdir() if path.suffix != ".parquet"] == [
            "_SUCCESS"
        ]


def test_whichever_write_fails_readers_see_a_whole_run(job, tmp_path, monkeypatch):
    path, write = write_lines(tmp_path / "t.csv", T), MountedStorage.write
    first = job(path)
    for failing in ("/status/", "_probe", "_written_by", "/items/", "manifest.json", "latest.json"):

        def full_disk(storage, uri, content, failing=failing):
            write(storage, uri, content[:5] if failing in uri else content)
            if failing in uri:
                raise OSError("No space left on device")

        monkeypatch.setattr(MountedStorage, "write", full_disk)
        with pytest.raises((OSError, ConfigError), match="No space"):
            job(path)
        assert load(tmp_path / "out").folder == first.folder
    monkeypatch.undo()
    assert job(path).folder == load(tmp_path / "out").folder
    assert len(runs(tmp_path / "out")) == 3
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["latest.json", "runs", "status"]


def test_an_output_that_the_executors_do_not_see_is_refused(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("mba_spark.nightly.publishing.is_local", lambda _: False)
    output = Output(spark, str(tmp_path / "out"))
    output.check()
    # As where the driver has a disk of its own under that name.
    output.storage = ArrowStorage(pyarrow.fs.LocalFileSystem(), (output.uri, str(tmp_path / "own")))
    with pytest.raises(ConfigError, match=r"executors cannot read.*\n.*every node reaches"):
        output.check()
    assert list(tmp_path.iterdir()) == []


def test_a_client_names_files_as_the_server_does(tmp_path):
    storage = ArrowStorage(pyarrow.fs.LocalFileSystem(), ("s3a://lake", str(tmp_path)))
    storage.replace(file := "s3a://lake/out/März.gz", b"plain")
    assert (tmp_path / "out" / "März.gz").read_bytes() == storage.read(file) == b"plain"
    assert (
        [entry[:4] for entry in storage.children("s3a://lake/out")]
        == [entry[:4] for entry in storage.children(file)]
        == [(file, "März.gz", 5, False)]
    )
    for uri in (file, file, "s3a://lake/out"):
        storage.delete(uri)
        assert not storage.exists(uri)
