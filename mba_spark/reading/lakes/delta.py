"""Delta's log, through `deltalake`."""

import base64
import re
import string
import uuid
import zlib
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from mba_spark.engine.hadoop import for_spark
from mba_spark.engine.storage import Entry, Storage
from mba_spark.errors import InputError
from mba_spark.reading.column_names import quoted
from mba_spark.reading.files import each
from mba_spark.reading.fragments import Days, Fragment, day_of
from mba_spark.reading.lakes.snapshot import NESTED, Log, Snapshot, Unsupported, read_type
from mba_spark.reading.raw import USUAL_ROW_BYTES

LOG_FOLDER = "/_delta_log"

# A feature that is not known here may change what the files mean.
_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "v2Checkpoint"),
    *("vacuumProtocolCheck", "variantType", "variantShredding"),
}
_LOG_FILE = re.compile(r"(\d{20})\.(json|checkpoint\..*)$")
_ALPHANUMERIC = string.digits + string.ascii_lowercase + string.ascii_uppercase
_Z85_AS_BASE85 = str.maketrans(
    _ALPHANUMERIC + ".-:+=^!/*?&<>()[]{}@%$#", _ALPHANUMERIC.swapcase() + "!#$%&()*+-;<=>?@^_`{|}~"
)
_VECTOR_MAGIC = (1681511377).to_bytes(4, "little")


class DeltaLog(Log):
    """`location` is the table's folder, or that of its log."""

    kind, modules = "Delta", ("deltalake", "pyroaring")

    def __init__(self, storage: Storage, location: str) -> None:
        super().__init__(storage, location.rstrip("/").removesuffix(LOG_FOLDER))
        self._entries = {entry.name: entry for entry in storage.children(self.root + LOG_FOLDER)}
        self._versions = {name: int(found[1]) for name in self._entries if (found := _LOG_FILE.match(name))}
        if not self._versions:
            raise InputError(f"The Delta table {self.place} has no commit. Check the job that loads it.")
        self.version = max(self._versions.values())

    def snapshot(self) -> Snapshot:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError

        try:
            with TemporaryDirectory() as copy:
                each(partial(self._copy, Path(copy)), self._needed())
                table = DeltaTable(copy, version=self.version)
                self._refuse_unknown_features(table.protocol())
                fields, actions = pa.schema(table.schema().to_arrow()), pa.table(table.get_add_actions())
                return self._snapshot(fields, table.metadata(), actions)
        except DeltaError as error:
            cause = str(error).splitlines()[0].replace(copy, self.place)
            raise Unsupported(f"is refused by deltalake: {cause}", "Check that its log is whole.") from None

    def load(self, spark: SparkSession) -> DataFrame:
        return spark.read.load(for_spark(self.root), "delta", versionAsOf=self.version)

    def partitions(self, spark: SparkSession) -> list[str]:
        return spark.sql(f"DESCRIBE DETAIL delta.{quoted(for_spark(self.root))}").head()["partitionColumns"]  # type: ignore[index]

    def _needed(self) -> list[Entry]:
        """The last whole checkpoint, and all that came after it."""
        hint = self._entries.get("_last_checkpoint")
        found = hint and re.match(rb'\s*\{\s*"version"\s*:\s*(\d+)', self.storage.read(hint.uri))
        checkpoints = {version for name, version in self._versions.items() if ".checkpoint." in name}
        first = int(found[1]) if found and int(found[1]) in checkpoints else 0
        sidecars = (
            self.storage.children(self._entries["_sidecars"].uri) if "_sidecars" in self._entries else []
        )
        return [
            *(self._entries[name] for name, version in self._versions.items() if version >= first),
            *(entry._replace(name=f"_sidecars/{entry.name}") for entry in sidecars),
        ]

    def _copy(self, folder: Path, entry: Entry) -> None:
        (path := folder / "_delta_log" / entry.name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.storage.read(entry.uri))

    def _refuse_unknown_features(self, protocol: Any) -> None:
        features = {name.removesuffix("-preview") for name in protocol.reader_features or []}
        if unknown := sorted(features - _READER_FEATURES):
            raise Unsupported(f"uses the feature {', '.join(unknown)}", "Read a copy of it that does not.")

    def _snapshot(self, fields: pa.Schema, metadata: Any, actions: pa.Table) -> Snapshot:
        mapping = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
        schema = pa.schema((field.name, read_type(field.type)) for field in fields)

        def mapped(name: str, key: str) -> str:
            return fields.field(name).metadata[f"delta.columnMapping.{key}".encode()].decode()

        physical = {
            name: name if mapping == "none" else mapped(name, "physicalName") for name in schema.names
        }
        stored = [f.name for f in schema if f.type != NESTED and f.name not in metadata.partition_columns]
        by_name = {physical[name].lower(): name for name in stored}
        by_id = {int(mapped(name, "id")): name for name in stored} if mapping == "id" else {}
        columns = actions.flatten()

        def days(at: int, name: str) -> Days:
            keys = [f"{statistic}.{physical.get(name)}" for statistic in ("min", "max", "null_count")]
            first, last, n_nulls = (columns[key][at].as_py() if key in names else None for key in keys)
            return (
                (day_of(first), day_of(last)) if isinstance(first, date) and last and n_nulls == 0 else None
            )

        names, live = set(columns.column_names), []
        unread = {"min", "max", "null_count"} & set(actions.column_names)
        for at, action in enumerate(actions.drop_columns(list(unread)).to_pylist()):
            values = {name: action["partition"][name] for name in metadata.partition_columns}
            vector, size = action.get("deletion_vector"), action["size_bytes"]
            deleted = partial(self._deleted, vector) if vector else None
            n_rows = action["num_records"] or size // USUAL_ROW_BYTES
            fragment = Fragment(n_rows, by_name, by_id, values, partial(days, at), deleted)
            live.append((self.file(unquote(action["path"]), size, values), fragment))
        return Snapshot(schema, live)

    def _deleted(self, vector: dict[str, Any]) -> np.ndarray:
        """The library would unpack the vectors of the whole table, at a byte a row."""
        from pyroaring import BitMap64

        text, size = vector["pathOrInlineDv"], vector["sizeInBytes"]
        if vector["storageType"] == "i":
            content = _z85_decoded(text)[:size]
        else:
            if vector["storageType"] == "u":
                name = f"deletion_vector_{uuid.UUID(bytes=_z85_decoded(text[-20:]))}.bin"
                text = f"{text[:-20]}/{name}".lstrip("/")
            with self.storage.open(self.located(unquote(text))) as opened:
                # Its length stands before it, and its checksum after.
                opened.seek((vector["offset"] or 1) + 4)
                content = opened.read(size)
                if opened.read(4) != zlib.crc32(content).to_bytes(4, "big"):
                    raise OSError(f"its deletion vector in {text} is damaged")
        if not content.startswith(_VECTOR_MAGIC):
            raise OSError("its deletion vector is in an unknown format")
        return np.array(BitMap64.deserialize(content[4:]).to_array(), np.int64)


def _z85_decoded(text: str) -> bytes:
    return base64.b85decode(text.translate(_Z85_AS_BASE85))
