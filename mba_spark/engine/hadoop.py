"""Storage on any file system that Spark reaches, through Hadoop's API in the driver's JVM."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from py4j.java_gateway import is_instance_of
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from mba_spark.engine.application import context_of
from mba_spark.engine.storage import Entry, MountedStorage, Storage, draft_of, storage_of_client
from mba_spark.errors import InputError

# These show an object only once it is whole, and their rename is a copy.
_OBJECT_STORES = ("s3", "s3a", "s3n", "gs", "oss", "cos")


def storage_at(spark: SparkSession, location: str) -> tuple[Storage, str]:
    """The storage of a location, and its full name there: an absolute path where it is mounted."""
    if context_of(spark) is None:
        return storage_of_client(location)
    hadoop = HadoopStorage(spark)
    has_scheme = re.match(r"\w[\w+.-]+:/", location)
    if location.startswith("file:") or (not has_scheme and hadoop.is_local_by_default()):
        return MountedStorage(), os.path.abspath(mounted_path(location))  # noqa: PTH100
    return hadoop, hadoop.qualified(location)


def read_decompressed(spark: SparkSession, uri: str, most: int) -> bytes:
    """The first bytes of a file, through the codec that its name asks for."""
    if context_of(spark):
        return HadoopStorage(spark).read_decompressed(for_spark(uri), most)
    if (suffix := uri.rpartition(".")[2].lower()) in ("snappy", "deflate", "lz4"):
        raise InputError(
            f"{uri} needs Hadoop's codec, which Spark Connect does not lend.\nCompress it with gzip."
        )
    codec = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}.get(suffix)
    with pa.input_stream(storage_of_client(uri)[0].open(uri), compression=codec) as stream:
        return stream.read(most)


class HadoopStorage:
    def __init__(self, spark: SparkSession) -> None:
        gateway: Any = spark.sparkContext._gateway
        self._gateway, self._hadoop = gateway, gateway.jvm.org.apache.hadoop
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()

    def is_local_by_default(self) -> bool:
        return _is_local(self._hadoop.fs.FileSystem.get(self._conf))

    def qualified(self, uri: str) -> str:
        system, path = self._locate(uri)
        return system.makeQualified(path).toString()

    def exists(self, uri: str) -> bool:
        system, path = self._locate(uri)
        return system.exists(path)

    def children(self, folder: str) -> Iterator[Entry]:
        """What a folder holds; for a file, the file itself; nothing where there is no such path."""
        system, path = self._locate(folder)
        return map(_entry, system.listStatus(path) if system.exists(path) else [])

    def read(self, uri: str, most: int = 2**31 - 16, start: int = 0) -> bytes:
        system, path = self._locate(uri)
        with closing(system.open(path)) as stream:
            stream.seek(start)
            # Py4J passes text many times as fast as bytes, which it decodes one by one.
            to_text, bounded = self._commons_io
            return to_text(bounded(stream, most), "ISO-8859-1").encode("latin-1")

    def read_decompressed(self, uri: str, most: int) -> bytes:
        system, path = self._locate(uri)
        codec = self._hadoop.io.compress.CompressionCodecFactory(self._conf).getCodec(path)
        stored = system.open(path)
        with closing(codec.createInputStream(stored) if codec else stored) as stream:
            return bytes(stream.readNBytes(most))

    def open(self, uri: str) -> pa.NativeFile:
        system, path = self._locate(uri)
        return pa.PythonFile(_RemoteFile(partial(self.read, uri), system.getFileStatus(path).getLen()), "r")

    def write(self, uri: str, content: bytes) -> None:
        system, path = self._locate(uri)
        with closing(system.create(path, True)) as stream:
            stream.write(content)

    def replace(self, uri: str, content: bytes) -> None:
        system, path = self._locate(uri)
        if system.getUri().getScheme() in _OBJECT_STORES:
            self.write(uri, content)
            return
        draft = self._hadoop.fs.Path(draft_of(uri))
        self.write(draft.toString(), content)
        if system.exists(path) and self._renamed_over(system, draft, path):
            return
        if not system.rename(draft, path):
            raise OSError(f"{uri} could not be replaced")

    def delete(self, folder: str) -> None:
        system, path = self._locate(folder)
        system.delete(path, True)

    def resolved(self, uri: str) -> str:
        system, path = self._locate(uri)
        return mounted_path(system.resolvePath(path).toString())

    @cached_property
    def _commons_io(self) -> tuple[Any, Any]:
        package = self._gateway.jvm.org.apache.commons.io
        return package.IOUtils.toString, package.input.BoundedInputStream

    def _renamed_over(self, system: Any, draft: Any, path: Any) -> bool:
        """Rename in one step, or else clear the way. Only `FileContext` promises to overwrite, and some lack it."""
        try:
            context = self._hadoop.fs.FileContext.getFileContext(system.getUri(), self._conf)
        except Py4JJavaError:
            with suppress(Py4JJavaError):
                if system.rename(draft, path):
                    return True
            system.delete(path, False)
            return False
        options = self._gateway.new_array(self._hadoop.fs.Options.Rename, 1)
        options[0] = self._hadoop.fs.Options.Rename.OVERWRITE
        context.rename(draft, path, options)
        return True

    def _locate(self, uri: str) -> tuple[Any, Any]:
        path = self._hadoop.fs.Path(uri)
        system = path.getFileSystem(self._conf)
        # The local file system keeps checksum files, which go stale when another program edits a file.
        if _is_local(system) and is_instance_of(self._gateway, system, self._hadoop.fs.LocalFileSystem):
            system = system.getRawFileSystem()
        return system, path


class _RemoteFile(io.RawIOBase):
    """`read` takes how many bytes to give, and from where."""

    def __init__(self, read: Callable[[int, int], bytes], size: int) -> None:
        self._read, self._size, self._at = read, size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        content = self._read(self._size if size < 0 else size, self._at) if self._at < self._size else b""
        self._at += len(content)
        return content


def first_line(error: Exception) -> str:
    """What an error of Java's or of Python's says."""
    text = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
    return str(text).partition("\n")[0]


def for_spark(uri: str) -> str:
    """The name by which Spark and Hadoop find a place, whatever their default file system is."""
    return f"file://{uri}" if uri.startswith("/") else uri


def as_glob(uri: str) -> str:
    """A place for Spark's readers, which take each path for a glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", for_spark(uri))


def mounted_path(uri: str) -> str:
    """Of a `file:` URI as Hadoop writes it, which is with no escapes."""
    return re.sub(r"^file:(//[^/]*)?", "", uri)


def _is_local(system: Any) -> bool:
    return system.getUri().getScheme() == "file"


def _entry(status: Any) -> Entry:
    path, modified = status.getPath(), status.getModificationTime() / 1000
    return Entry(path.toString(), path.getName(), status.getLen(), status.isDirectory(), modified)
