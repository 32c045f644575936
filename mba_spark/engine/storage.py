"""One interface to files. It needs no Spark; `hadoop.py` adds the file systems that only Spark reaches."""

import os
import re
import secrets
import shutil
import string
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import quote

import pyarrow as pa
import pyarrow.fs


class Entry(NamedTuple):
    uri: str
    name: str
    size: int
    is_folder: bool
    # When a file was last written, in seconds since 1970.
    modified: float


class Storage(Protocol):
    def exists(self, uri: str) -> bool: ...

    def children(self, folder: str) -> Iterator[Entry]:
        """What a folder holds; for a file, the file itself; nothing where there is no such path."""

    def read(self, uri: str, most: int = ...) -> bytes:
        """The first bytes of a file."""

    def open(self, uri: str) -> pa.NativeFile:
        """A file to read any part of."""

    def write(self, uri: str, content: bytes) -> None:
        """Write a file, and make the folders above it."""

    def replace(self, uri: str, content: bytes) -> None:
        """Write a file so that a reader never sees a part. Without an atomic rename, one may see no file."""

    def delete(self, uri: str, /) -> None:
        """Delete a file, or a folder with all that it holds."""

    def resolved(self, uri: str) -> str:
        """The name by which programs without Spark's settings find a place that exists."""


def storage_without_spark(location: str) -> tuple[Storage, str]:
    """The storage of a path or of a URI that pyarrow reads, and the location's name there."""
    if not re.match(r"\w{2,}:/", location):
        return MountedStorage(), Path(location).resolve().as_posix()
    system, path = _arrow_system(location)
    return ArrowStorage(system), path


def storage_of_client(location: str) -> tuple[Storage, str]:
    """For Spark Connect, which lends no Hadoop: the client's own storage, under names that the server takes too."""
    if not re.match(r"(?!file:)\w{2,}://", location):
        return MountedStorage(), os.path.abspath(re.sub(r"^file:(//[^/]*)?", "", location))  # noqa: PTH100
    try:
        system, _ = _arrow_system(location)
    except pa.ArrowException as error:
        raise OSError(
            f"over Spark Connect the client opens files itself, and pyarrow says: {error}"
        ) from None
    scheme, host, _ = re.split(r"(?<=://)([^/]*)", location, maxsplit=1)
    # Arrow's paths begin with the bucket or the container, or else with a slash.
    above = "" if system.type_name == "hdfs" else host.partition("@")[0]
    return ArrowStorage(system, (scheme + host, above)), location.rstrip("/")


def _arrow_system(uri: str) -> tuple[pyarrow.fs.FileSystem, str]:
    # Hadoop writes spaces and letters such as ä as they are, and Arrow wants them escaped.
    return pyarrow.fs.FileSystem.from_uri(quote(re.sub(r"^s3[an]:", "s3:", uri), safe=string.punctuation))


def table_files(storage: Storage, folder: str) -> list[Entry]:
    return sorted(file for file in storage.children(folder) if file.name.endswith(".parquet"))


def draft_of(uri: str) -> str:
    folder, _, name = uri.rpartition("/")
    return f"{folder}/.{name}.{secrets.token_hex(4)}"


class MountedStorage:
    """Python opens these, because Java cannot see names outside its locale's character set."""

    def exists(self, uri: str) -> bool:
        return Path(uri).exists()

    def children(self, folder: str) -> Iterator[Entry]:
        root = Path(folder)
        for path in root.iterdir() if root.is_dir() else [root] * root.exists():
            if path.is_symlink() and not path.exists() and not path.name.startswith("."):
                raise FileNotFoundError(f"{path} is a link that leads nowhere")
            size, modified = ((stat := path.stat()).st_size, stat.st_mtime) if path.is_file() else (0, 0)
            yield Entry(str(path), path.name, size, path.is_dir(), modified)

    def read(self, uri: str, most: int = -1) -> bytes:
        with Path(uri).open("rb") as file:
            return file.read(most)

    def open(self, uri: str) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(uri))

    def write(self, uri: str, content: bytes) -> None:
        Path(uri).parent.mkdir(parents=True, exist_ok=True)
        Path(uri).write_bytes(content)

    def replace(self, uri: str, content: bytes) -> None:
        draft = Path(draft_of(uri))
        try:
            self.write(str(draft), content)
            draft.replace(uri)
        finally:
            draft.unlink(missing_ok=True)

    def delete(self, uri: str) -> None:
        # An overlapping run may be deleting it too.
        with suppress(FileNotFoundError):
            Path(uri).unlink() if Path(uri).is_file() else shutil.rmtree(uri)

    def resolved(self, uri: str) -> str:
        return uri


class ArrowStorage:
    """An object store or HDFS, with the credentials that pyarrow finds.

    `roots` are how a name begins here, and how it begins for Arrow: "s3a://lake" and "lake".
    """

    def __init__(self, system: pyarrow.fs.FileSystem, roots: tuple[str, str] = ("", "")) -> None:
        self._system, (self._root, self._arrow_root) = system, roots

    def exists(self, uri: str) -> bool:
        return self._system.get_file_info(self._path(uri)).type != pyarrow.fs.FileType.NotFound

    def children(self, folder: str) -> Iterator[Entry]:
        itself = self._system.get_file_info(self._path(folder))
        within = pyarrow.fs.FileSelector(self._path(folder), allow_not_found=True)
        for found in [itself] if itself.is_file else self._system.get_file_info(within):
            uri = self._root + found.path.removeprefix(self._arrow_root)
            yield Entry(uri, found.base_name, found.size or 0, not found.is_file, (found.mtime_ns or 0) / 1e9)

    def read(self, uri: str, most: int | None = None) -> bytes:
        with self.open(uri) as file:
            return file.read(most)

    def open(self, uri: str) -> pa.NativeFile:
        return self._system.open_input_file(self._path(uri))

    def write(self, uri: str, content: bytes) -> None:
        self._system.create_dir(self._path(uri).rpartition("/")[0])
        with self._system.open_output_stream(self._path(uri), compression=None) as stream:
            stream.write(content)

    def replace(self, uri: str, content: bytes) -> None:
        self.write(draft := draft_of(uri), content)
        self._system.move(self._path(draft), self._path(uri))

    def delete(self, uri: str) -> None:
        found = self._system.get_file_info(self._path(uri))
        if found.type != pyarrow.fs.FileType.NotFound:
            (self._system.delete_file if found.is_file else self._system.delete_dir)(found.path)

    def resolved(self, uri: str) -> str:
        return uri

    def _path(self, uri: str) -> str:
        return self._arrow_root + uri.removeprefix(self._root)
