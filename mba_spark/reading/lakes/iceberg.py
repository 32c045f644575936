"""Iceberg's metadata, through `pyiceberg`."""

import gzip
import io
import json
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from mba_spark.engine.hadoop import for_spark
from mba_spark.engine.storage import Entry, Storage
from mba_spark.errors import InputError
from mba_spark.reading.binary import spell
from mba_spark.reading.files import each
from mba_spark.reading.fragments import Days, Fragment
from mba_spark.reading.lakes.snapshot import NESTED, Log, Snapshot, Unsupported, read_type
from mba_spark.reading.listing import is_hidden

METADATA_FILE = re.compile(r"\.metadata\.json(\.gz)?$")

_TYPES = {
    **{"boolean": pa.bool_(), "int": pa.int64(), "long": pa.int64(), "date": pa.date32()},
    **{"float": pa.float32(), "double": pa.float64()},
    **{"timestamp": pa.timestamp("us"), "timestamptz": pa.timestamp("us", "UTC")},
    **{"timestamp_ns": pa.timestamp("ns"), "timestamptz_ns": pa.timestamp("ns", "UTC")},
}
_NUMPY_UNITS = {"year": "Y", "month": "M", "day": "D", "hour": "h"}
_TABLE_FILE = re.compile(r"\.(parquet|orc|avro|puffin|metadata\.json(\.gz)?)$")
_COMPACT = "Compact it into Parquet files, as rewrite_data_files does."


class IcebergLog(Log):
    """`location` is the table's folder, or one of its metadata files."""

    kind, modules = "Iceberg", ("pyiceberg",)

    def __init__(self, storage: Storage, location: str) -> None:
        super().__init__(storage, location)
        self._uri, self._later_files = (self.root, []) if METADATA_FILE.search(self.root) else self._newest()
        self._stated = _parsed(storage, self._uri)
        folder = self._uri.rpartition("/")[0]
        self.root = folder.removesuffix("/metadata")
        # A table that was copied or moved still names its files by their first location.
        first_root = f"{self._stated['location'].rstrip('/')}/"
        moved_to = self._stated.get("properties", {}).get("write.metadata.path", "").rstrip("/")
        is_in_root = self.root != folder and moved_to in ("", f"{first_root}metadata")
        self._first_root = first_root if is_in_root else None
        version = self._stated.get("current-snapshot-id")
        self.version = None if version == -1 else version

    def located(self, path: str) -> str:
        return super().located(path.removeprefix(self._first_root or ""))

    def snapshot(self) -> Snapshot:
        metadata, tasks = self._planned()
        fields = metadata.schema().fields
        schema = pa.schema((field.name, read_type(_arrow_type(field.field_type))) for field in fields)
        by_id = {f.field_id: f.name for f in fields if schema.field(f.name).type != NESTED}
        aliases = [field for field in metadata.name_mapping() or [] if field.field_id in by_id]
        by_name = {name: by_id[field.field_id] for field in aliases for name in field.names}
        defaults = {f.name: f.initial_default for f in fields if f.initial_default is not None}
        specs = {id: spec.fields for id, spec in metadata.specs().items()}
        # The partitioning may have changed, and a column partitions the table only if it does so in all files.
        in_use = [_identities(specs[id], by_id) for id in {task.file.spec_id for task in tasks}]
        partitions = [name for name in schema.names if all(name in names for names in in_use)]
        read_deletes, live = cache(self._deletes), []
        for task in tasks:
            file, spec = task.file, specs[task.file.spec_id]
            places = _identities(spec, by_id).items()
            values = {name: _value(file.partition[at], schema.field(name).type) for name, at in places}
            deletes = [(one.file_path, one.file_format.name) for one in task.delete_files]
            deleted = partial(_positions, read_deletes, deletes, file.file_path) if deletes else None
            days = partial(_days, file, spec, metadata.schema())
            fragment = Fragment(file.record_count, by_name, by_id, defaults | values, days, deleted)
            partition = {name: values[name] for name in partitions}
            live.append((self.file(file.file_path, file.file_size_in_bytes, partition), fragment))
        return Snapshot(schema, live)

    def load(self, spark: SparkSession) -> DataFrame:
        return spark.read.load(for_spark(self._uri), "iceberg")

    def partitions(self, spark: SparkSession) -> list[str]:
        specs = {spec["spec-id"]: spec["fields"] for spec in self._stated.get("partition-specs", [])}
        fields = specs.get(self._stated.get("default-spec-id"), [])
        return [field["name"] for field in fields if field["transform"] == "identity"]

    def _newest(self) -> tuple[str, list[Entry]]:
        """The metadata file with the highest number, and the table's files that were written after it."""
        storage, folder = self.storage, f"{self.root}/metadata"
        # Hadoop's catalog, which writes the hint, cannot move its metadata.
        may_have_moved = not storage.exists(f"{folder}/version-hint.text")
        # Listed before the metadata is, so that a commit in between raises no doubt.
        files = list(_table_files(storage, self.root)) if may_have_moved else []
        numbered: dict[int, list[Entry]] = {}
        for entry in storage.children(folder):
            if METADATA_FILE.search(entry.name) and (number := re.match(r"v?(\d+)[-.]", entry.name)):
                numbered.setdefault(int(number[1]), []).append(entry)
        oldest, newest = (numbered[end(numbered)] if numbered else [] for end in (min, max))
        if (
            len(newest) != 1
            or len({_parsed(storage, e.uri).get("table-uuid") for e in {*oldest, *newest}}) > 1
        ):
            raise self._in_doubt("a commit failed, or the table was made anew")
        return newest[0].uri, [file for file in files if file.modified > newest[0].modified]

    def _refuse_later_files(self, metadata: Any, files: Any) -> None:
        """Metadata that moves leaves no note behind. Only new files that the old metadata does not know show it."""
        if not self._later_files:
            return
        # In a copy of the table, any file may be later than the metadata.
        manifests = {one.manifest_path: one for old in metadata.snapshots for one in old.manifests(files)}
        entries = (
            entry for manifest in manifests.values() for entry in manifest.fetch_manifest_entry(files, False)
        )
        known = {entry.data_file.file_path.rpartition("/")[2] for entry in entries}
        for file in (file for file in self._later_files if file.name not in known):
            raise self._in_doubt(
                f"{file.name} is newer than all in its folder metadata. "
                "So write.metadata.path was changed, or a write has failed or is still under way"
            )

    def _in_doubt(self, cause: str) -> InputError:
        return InputError(
            f"Only the catalog knows which metadata file of the Iceberg table {self.place} is in force: "
            f"{cause}.\nName that file, or read it as table:NAME."
        )

    def _planned(self) -> tuple[Any, list[Any]]:
        """The metadata, and each live data file with the delete files that apply to it."""
        from pyiceberg.table import DataScan
        from pyiceberg.table.metadata import TableMetadataUtil

        def new_input(path: str) -> SimpleNamespace:
            return SimpleNamespace(open=lambda: io.BytesIO(self.storage.read(self.located(path))))

        files: Any = SimpleNamespace(new_input=new_input)
        try:
            metadata = TableMetadataUtil.parse_obj(_without_variants(self._stated))
            self._refuse_later_files(metadata, files)
            tasks = list(DataScan(metadata, files).plan_files())
        except (Unsupported, InputError, OSError):
            raise
        # The library's errors share no class.
        except Exception as error:
            if "equality deletes" in str(error):
                raise Unsupported("has equality delete files", _COMPACT) from None
            cause = str(error).partition("\n")[0]
            raise Unsupported(
                f"is refused by pyiceberg: {cause}", "Check that its metadata is whole."
            ) from None
        formats = {file.file_format.name for task in tasks for file in (task.file, *task.delete_files)}
        if others := sorted(formats - {"PARQUET", "PUFFIN"}):
            raise Unsupported(f"has files in the format {others[0]}", _COMPACT)
        return metadata, tasks

    def _deletes(self, path: str, format: str) -> pa.Table:
        """The `file_path` and `pos` of each row that a delete file or a file of deletion vectors names."""
        from pyiceberg.table.deletion_vector import deletion_vectors_from_puffin_file
        from pyiceberg.table.puffin import PuffinFile

        content = self.storage.read(self.located(path))
        if format == "PARQUET":
            return pq.ParquetFile(pa.BufferReader(content)).read(["file_path", "pos"])
        vectors = {
            vector.referenced_data_file: vector.to_vector().cast(pa.int64())
            for vector in deletion_vectors_from_puffin_file(PuffinFile(content))
        }
        return pa.concat_tables(
            pa.table({"file_path": pa.repeat(name, len(rows)), "pos": rows}) for name, rows in vectors.items()
        )


def has_own_metadata(storage: Storage, root: str) -> bool:
    """Whether a folder has Iceberg metadata, other than the translation of its log that Delta's UniForm keeps."""
    found = [entry for entry in storage.children(f"{root}/metadata") if METADATA_FILE.search(entry.name)]
    last = max(found, key=lambda entry: entry.modified, default=None)
    return last is not None and "delta-version" not in _parsed(storage, last.uri).get("properties", {})


def _parsed(storage: Storage, uri: str) -> dict[str, Any]:
    content = storage.read(uri)
    try:
        stated = json.loads(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)
        stated["location"]
    except (ValueError, EOFError, KeyError, TypeError):
        raise OSError(f"{uri.rpartition('/')[2]} is not the metadata of an Iceberg table") from None
    return stated


def _without_variants(stated: Any) -> Any:
    """The metadata with an empty struct for each variant, a type that the library refuses and no role takes."""
    if isinstance(stated, list):
        return list(map(_without_variants, stated))
    if not isinstance(stated, dict):
        return stated
    variants = [key for key in ("type", "element", "key", "value") if stated.get(key) == "variant"]
    # Only a field, a list and a map have ids. A table's properties may have any key.
    is_type = not stated.keys().isdisjoint(("id", "element-id", "key-id"))
    structs = {key: {"type": "struct", "fields": []} for key in variants if is_type}
    return {key: _without_variants(value) for key, value in stated.items()} | structs


def _table_files(storage: Storage, root: str) -> Iterator[Entry]:
    """The files of data and of metadata in a table's folder, outside its usual folder of metadata."""
    folders = [root]
    while folders:
        listed = each(lambda folder: list(storage.children(folder)), folders)
        entries = [entry for children in listed for entry in children if not is_hidden(entry.name)]
        yield from (entry for entry in entries if not entry.is_folder and _TABLE_FILE.search(entry.name))
        folders = [entry.uri for entry in entries if entry.is_folder and entry.uri != f"{root}/metadata"]


def _positions(read: Callable[..., pa.Table], deletes: list[tuple[str, str]], path: str) -> np.ndarray:
    tables = (read(*file) for file in deletes)
    return np.concatenate([table["pos"].filter(pc.equal(table["file_path"], path)) for table in tables])


def _arrow_type(type: Any) -> pa.DataType:
    if hasattr(type, "element_type"):
        return pa.list_(_arrow_type(type.element_type))
    if hasattr(type, "scale"):
        return pa.decimal128(type.precision, type.scale)
    return _TYPES.get(str(type), pa.string()) if type.is_primitive else NESTED


def _identities(spec: Any, by_id: dict[int, str]) -> dict[str, int]:
    """The columns whose own values partition a file, and their places in its partition."""
    places = {field.source_id: at for at, field in enumerate(spec) if str(field.transform) == "identity"}
    return {by_id[id]: at for id, at in places.items() if id in by_id}


def _value(stored: Any, type: pa.DataType) -> Any:
    """Dates and times are stored as counts."""
    return spell(stored) if type == pa.string() else pa.scalar(stored, type).as_py()


def _days(file: Any, spec: Any, schema: Any, name: str) -> Days:
    """By the column's bounds, or else by a partition that is made from it."""
    field = schema.find_field(name)
    id, type = field.field_id, _arrow_type(field.field_type)
    if not pa.types.is_temporal(type):
        return None
    bounds = [(stated or {}).get(id, b"") for stated in (file.lower_bounds, file.upper_bounds)]
    if all(bounds) and (file.null_value_counts or {}).get(id) == 0:
        # A column of times may have been one of dates.
        unit = "D" if len(bounds[0]) == 4 else type.unit
        first, last = (_day(int.from_bytes(bound, "little", signed=True), unit) for bound in bounds)
        return first, last
    for at, part in enumerate(spec):
        unit = _NUMPY_UNITS.get(str(part.transform))
        if unit and part.source_id == id and isinstance(count := file.partition[at], int):
            return _day(count, unit), _day(count, unit) if unit == "h" else _day(count + 1, unit) - timedelta(
                1
            )
    return None


def _day(count: int, unit: Any) -> date:
    days = np.datetime64(count, unit).astype("datetime64[D]")
    return np.clip(days, np.datetime64("0002-01-01"), np.datetime64("9999-12-31")).item()
