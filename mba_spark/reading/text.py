"""Delimited files, read by executors.

Spark's CSV reader misreads real exports in silence, so Spark at most carries the bytes, of files that
the workers cannot open themselves.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.sql import SparkSession

from mba_spark.engine.blocks import Blocks
from mba_spark.engine.hadoop import read_decompressed
from mba_spark.engine.storage import MountedStorage
from mba_spark.errors import InputError
from mba_spark.reading import carrying
from mba_spark.reading.cells import CellInput
from mba_spark.reading.column_names import find_column
from mba_spark.reading.delimited import (
    DELIMITERS,
    decoded,
    find_delimiter,
    first_rows,
    is_wide,
    parse,
    refuse_binary,
    refuse_other_formats,
)
from mba_spark.reading.files import Part, each, from_file, opening
from mba_spark.reading.header import HEADER_SEARCH, Header, Row, find_header
from mba_spark.reading.listing import File, Listing, split_codec
from mba_spark.reading.raw import CHUNK_BYTES, SAMPLE_ROWS, Wanted
from mba_spark.reading.rows import RowPlace, row_place, to_table
from mba_spark.settings.input import ReadOptions

_HEAD_BYTES, _GLANCE_BYTES = 256 << 10, 16 << 10
_SPLIT_FROM_BYTES = 4 << 20
_USUAL_COMPRESSION = 5
# Hadoop's snappy and lz4 are block formats that only Hadoop reads.
_HADOOP = "hadoop"
_CODECS = {"gz": "gzip", "deflate": "gzip", "bz2": "bz2", "zst": "zstd", "lz4": "lz4", "snappy": _HADOOP}
_LZ4_FRAME = b'\x04"M\x18'
# What a codec may need to see before it gives its first byte.
_LARGEST_BLOCK = {"gzip": 1 << 16, "zstd": 1 << 18, "bz2": 1 << 20, "lz4": 5 << 20}


class Dialect(NamedTuple):
    """How one file is written. `top` is its text above the data, and `width` its rows' usual length."""

    delimiter: str
    header: Header
    top: str
    width: int
    multiline: bool


class TextInput(CellInput):
    """The driver looks at the top of every file, so that a task can begin anywhere in any."""

    def __init__(self, spark: SparkSession, listing: Listing, options: ReadOptions) -> None:
        self.spark, self.listing, self.options = spark, listing, options
        self._codecs = {file.uri: self._codec(file) for file in listing.files}
        # A file with nothing in it has no say.
        for file in listing.files:
            if (first := self._dialect(file)).header.names:
                break
        self._dialects = each(lambda file: self._dialect_like(file, first), listing.files)
        delimiter = DELIMITERS.get(first.delimiter, first.delimiter)
        headers = [dialect.header for dialect in self._dialects]
        super().__init__(spark, listing, f"{delimiter} separated", headers, options)
        if all(dialect.delimiter == first.delimiter for dialect in self._dialects):
            self.settings["delimiter"] = delimiter

    def content(self, file: File, most: int) -> bytes:
        codec = self._codecs[file.uri]
        if codec == _HADOOP:
            return read_decompressed(self.spark, file.uri, most)
        with opening(file):
            stored = self.listing.storage.read(file.uri, most + _LARGEST_BLOCK.get(codec or "", 0))
            return pa.input_stream(pa.py_buffer(stored), compression=codec).read(most)

    def top_rows(self, at: int) -> list[Row]:
        return first_rows(self._text(self.files[at]), self._dialects[at].delimiter, SAMPLE_ROWS)

    def stored_tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        parser = _Parser(self.files, self._dialects, self.headers, self._codecs, self.options, wanted)
        in_one_piece = wanted.in_order or self.options.multiline or is_wide(self.options.encoding)
        splittable = [not (in_one_piece or dialect.multiline) for dialect in self._dialects]
        codecs = set(self._codecs.values())
        if isinstance(self.listing.storage, MountedStorage) and _HADOOP not in codecs:
            is_large = (file.size > _SPLIT_FROM_BYTES and not self._codecs[file.uri] for file in self.files)
            return self.shared_out(parser.open, list(map(min, splittable, is_large)))
        whole = {at for at, file in self.chosen.items() if self._comes_whole(file)}
        split = all(splittable[at] for at in self.chosen.keys() - whole)
        pieces = carrying.carried(self.spark, self.chosen, whole, split=split)
        return pieces.flat_map(lambda piece: parser.carried(piece, is_whole=piece.file in whole))

    def estimate_rows(self) -> int:
        text = self._text(max(self.files, key=lambda file: file.size))
        size = sum(file.size * (_USUAL_COMPRESSION if self._codecs[file.uri] else 1) for file in self.files)
        return round(size * text.count("\n") / max(len(text), 1))

    def _comes_whole(self, file: File) -> bool:
        """Spark can cut a file into lines only if it can unpack it and find its newlines."""
        codec = self._codecs[file.uri]
        if codec == _HADOOP:
            return False
        return (
            file.size <= carrying.MOST_WHOLE_BYTES
            or codec in ("zstd", "lz4")
            or is_wide(self.options.encoding)
        )

    def _codec(self, file: File) -> str | None:
        codec = _CODECS.get(split_codec(file.name)[1])
        is_hadoops = codec == "lz4" and self.listing.storage.read(file.uri, 4) != _LZ4_FRAME
        return _HADOOP if is_hadoops else codec

    def _text(self, file: File, most: int = _HEAD_BYTES) -> str:
        """The whole lines among a file's first bytes."""
        refuse_binary(start := self.content(file, most), file.name)
        text = "".join(decoded([start], self.options.encoding, file.name, complete=len(start) < most))
        return text if len(start) < most else text[: text.rfind("\n") + 1] or text

    def _dialect(self, file: File, first: Header | None = None, delimiter: str | None = None) -> Dialect:
        text = self._text(file)
        refuse_other_formats(text, self.options.encoding, file.name)
        delimiter = delimiter or find_delimiter(text, self.options, first.cells if first else ())
        # Only a file that may be split is searched for line breaks within quotes.
        is_small = first and file.size < _SPLIT_FROM_BYTES
        rows = first_rows(text, delimiter, 2 * HEADER_SEARCH if is_small else SAMPLE_ROWS)
        header = find_header(rows, self.options, file.name, first)
        above, body = rows[: header.first_row], rows[header.first_row :]
        n_lines = len(above) + sum(cell.count("\n") for row in above for cell in row)
        top = "".join(f"{line}\n" for line in text.split("\n", n_lines)[:n_lines])
        [(width, _)] = Counter(map(len, filter(None, body))).most_common(1) or [(0, 0)]
        return Dialect(delimiter, header, top, width, any("\n" in cell for row in body for cell in row))

    def _dialect_like(self, file: File, first: Dialect) -> Dialect:
        """Most files begin as the first does, and a glance shows that."""
        if len(self.listing.files) == 1:
            return first
        if not first.header.cells:
            return self._headless_dialect(file, first)
        if file.size < _SPLIT_FROM_BYTES and self._text(file, _GLANCE_BYTES).startswith(first.top):
            return first
        found = self._dialect(file, first.header, first.delimiter)
        n_shared = sum(bool(find_column(first.header.names, name)) for name in found.header.names)
        return found if n_shared > 1 else self._dialect(file, first.header)

    def _headless_dialect(self, file: File, first: Dialect) -> Dialect:
        """With no header to go by, another mark may be a delimiter or a part of the items' names."""
        found = self._dialect(file, first.header, first.delimiter)
        if found.width <= 1 and first.delimiter not in (text := self._text(file)):
            other = find_delimiter(text, self.options)
            if other != " " and other in text:
                raise InputError(
                    f'{file.name} seems to be separated by "{other}", and the first file by "{first.delimiter}".\n'
                    "Write them in one way, or name the mark of all files with --delimiter."
                )
        return found


@dataclass(frozen=True)
class _Parser:
    """What an executor needs to turn any part of any file into tables, however its bytes arrive."""

    files: list[File]
    dialects: list[Dialect]
    headers: list[Header]
    codecs: dict[str, str | None]
    options: ReadOptions
    wanted: Wanted

    def open(self, part: Part) -> Iterator[pa.Table]:
        """A part of a mounted file."""
        # The rows above the data go to one task. No character takes more than four bytes.
        file, top = self.files[part.file], 4 * len(self.dialects[part.file].top)
        start, stop = (0 if cut <= top and cut < file.size else cut for cut in (part.start, part.stop))
        with opening(file), Path(file.uri).open("rb") as stream:
            is_whole = start == 0 and stop >= file.size
            chunks = self._chunks(stream, file) if is_whole else _lines_beginning_in(stream, start, stop)
            yield from self._tables(chunks, part.file, start, partial(_row_in_mounted, file, start))

    def carried(self, piece: carrying.Piece, *, is_whole: bool) -> Iterator[pa.Table]:
        at, start, chunks = piece
        with opening(self.files[at]):
            chunks = self._chunks(next(chunks), self.files[at]) if is_whole else chunks
            # The part above went to another task, so its rows cannot be counted.
            name = self.files[at].name + (f", from byte {start:,} on" if start else "")
            tables = self._tables(chunks, at, start, partial(row_place, name, 0))
            yield from (from_file(table, at) for table in tables)

    def _chunks(self, source: Any, file: File) -> Iterator[bytes]:
        stream = pa.input_stream(source, compression=self.codecs[file.uri])
        return iter(lambda: stream.read(min(CHUNK_BYTES, _USUAL_COMPRESSION * file.size)), b"")

    def _tables(self, chunks: Iterable[bytes], at: int, start: int, place: RowPlace) -> Iterator[pa.Table]:
        delimiter, _, top, width, _ = self.dialects[at]
        texts = decoded(chunks, self.options.encoding, self.files[at].name)
        skip, is_ragged = 0 if start else top.count("\n"), self.wanted.cells_outside is not None
        for grid, place_in_grid in parse(texts, delimiter, place, skip=skip, width=0 if is_ragged else width):
            yield to_table(grid, self.headers[at], self.wanted, self.options.layout, place_in_grid)


def _row_in_mounted(file: File, start: int, at: int) -> str:
    """The place of a row of the part that begins at a byte. The rows above are counted only for a refusal."""
    with Path(file.uri).open("rb") as stream:
        n_above = sum(chunk.count(b"\n") for chunk in _lines_beginning_in(stream, 0, start))
    return row_place(file.name, n_above, at)


def _lines_beginning_in(stream: Any, start: int, stop: int) -> Iterator[bytes]:
    if start:
        stream.seek(start - 1)
        stream.readline()
    while (left := stop - stream.tell()) > 0 and (chunk := stream.read(min(left, CHUNK_BYTES))):
        yield chunk if len(chunk) < left or chunk.endswith(b"\n") else chunk + stream.readline()
