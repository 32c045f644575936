"""What delimited files and workbooks share: a header and a sample on the driver, and tables of text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mba_spark.errors import InputError
from mba_spark.input_options import ReadOptions
from mba_spark.reading.columns import find_column, listed
from mba_spark.reading.header import Header, Row, filled, find_header
from mba_spark.reading.raw import DROPPED, ROW, Kind, Wanted, sample_rows
from mba_spark.reading.rows import ROWS, to_table


class CellInput:
    """The part of `Raw` that follows from the first rows of the first file."""

    def __init__(self, place: str, head: list[Row], options: ReadOptions, folders: Mapping[str, str]) -> None:
        if not any(map(filled, head)):
            raise InputError(f"{place} is empty. Check the export that wrote it.")
        self.place = place
        self.options = options
        self.header = find_header(head, options, place)
        # A column may be in the folders' names as well as in the files, where its values are then taken from.
        own = {name.lower(): name for name in self.header.names}
        self.partitions = [own.get(name.lower(), name) for name in folders]
        self.kinds: dict[str, Kind] = dict.fromkeys([*self.header.names, *self.partitions], "text")
        self._folders = folders
        body = head[self.header.first_row :]
        # Whether some rows run on beyond the header's last column.
        self.overflows = any(filled(row[len(self.header.names) :]) for row in body)
        # Read as ragged rows, so that a file in another layout can be told which one fits.
        everything = Wanted(self.header.names, cells_outside=())
        rows = pa.array(body[: sample_rows(len(self.kinds))], ROWS)
        table = to_table(rows, self.header, everything, options.layout, place)
        self._sample = table.filter(table[DROPPED].is_null())

    @property
    def header_remark(self) -> str:
        if self.header.cells:
            return ""
        return ", no header, a title skipped" if self.header.first_row else ", no header"

    def sample(self, names: Sequence[str]) -> dict[str, list[str]]:
        return {
            name: [(cell or "").strip() for cell in self._sample[name].to_pylist()]
            if name in self.header.names
            else [self._folders[name]] * len(self._sample)
            for name in names
        }


def file_tables(
    chunks: Iterable[pa.ListArray],
    wanted: Wanted,
    options: ReadOptions,
    *,
    place: str,
    first: Header,
    folders: Mapping[str, str],
    header: Header | None = None,
) -> Iterator[pa.Table]:
    """The tables of one file. `header` is given for a part that begins in the middle of the file."""

    def in_file(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in names if name in first.names)

    constants = {name: folders.get(name) or None for name in wanted.names if name not in first.names}
    outside = wanted.cells_outside and in_file(wanted.cells_outside)
    own = replace(wanted, names=in_file(wanted.names), cells_outside=outside)
    for rows in chunks:
        if header is None:
            head = rows[:1000].to_pylist()
            if not any(map(filled, head)):
                continue
            header = header_like(first, head, options, place)
            rows = rows[header.first_row :]
        table = to_table(rows, header, own, options.layout, place)
        for name, value in constants.items():
            table = table.append_column(name, pa.repeat(pa.scalar(value, pa.string()), len(table)))
        if len(table):
            yield table


def header_like(first: Header, head: list[Row], options: ReadOptions, place: str) -> Header:
    """The header of any file, given that of the first."""
    if not first.cells:
        return replace(first, first_row=find_header(head, replace(options, header=False), place).first_row)
    header = find_header(head, replace(options, header=True), place, first.cells)
    extra = [name for name in header.names if find_column(first.names, name) is None]
    if extra and options.layout == "matrix":
        raise InputError(
            f"{place} has columns that the first file lacks: {listed(extra)}.\n"
            "Give all files of a matrix the same columns."
        )
    return header


def numbered(tables: Iterable[pa.Table], start: int) -> Iterator[pa.Table]:
    for table in tables:
        yield table.append_column(ROW, pa.array(np.arange(start, start + len(table), dtype=np.int64)))
        start += len(table)
