"""Workbooks, read on the driver: a sheet holds a million rows at most."""

import io
import pickle
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import Column, SparkSession

from mba_spark.blocks import Blocks
from mba_spark.errors import InputError
from mba_spark.input_options import ReadOptions
from mba_spark.reading.cells import CellInput, file_tables, numbered
from mba_spark.reading.columns import find_column, listed
from mba_spark.reading.files import Files, folder_values
from mba_spark.reading.header import HEADER_SEARCH, Row, filled, header_score, named_columns
from mba_spark.reading.numbers import AMBIGUOUS, decimal_evidence
from mba_spark.reading.raw import SAMPLE_ROWS, Wanted
from mba_spark.reading.rows import ROWS
from mba_spark.reading.shapes import looks_like_matrix
from mba_spark.reading.window import dated_folders

_BLOCK_ROWS = 50_000


class WorkbookInput(CellInput):
    def __init__(self, spark: SparkSession, files: Files, options: ReadOptions) -> None:
        self._spark = spark
        self._sheets = {
            entry: read_sheet(files.storage.read(entry.uri), options, entry.name) for entry in files.entries()
        }
        name, rows = self._sheets[files.first]
        super().__init__(files.place, rows[:SAMPLE_ROWS].to_pylist(), options, dated_folders(files.folders))
        self.form = f'sheet "{name}"{self.header_remark}'

    def tables(self, wanted: Wanted, only: Column | None = None) -> Blocks[pa.Table]:
        tables = numbered(self._tables(wanted), 0) if wanted.numbered else self._tables(wanted)
        frame = self._spark.createDataFrame([(pickle.dumps(table),) for table in tables], "block binary")
        return Blocks.of(frame).flat_map(lambda batch: map(pickle.loads, batch["block"].to_pylist()))

    def estimate_rows(self, only: Column | None) -> int:
        return sum(len(rows) for _, rows in self._sheets.values())

    def _tables(self, wanted: Wanted) -> Iterator[pa.Table]:
        for entry, (_, rows) in self._sheets.items():
            chunks = (rows[start : start + _BLOCK_ROWS] for start in range(0, len(rows), _BLOCK_ROWS))
            folders = dated_folders(folder_values(entry.uri))
            yield from file_tables(
                chunks, wanted, self.options, place=entry.name, first=self.header, folders=folders
            )


def read_sheet(content: bytes, options: ReadOptions, place: str) -> tuple[str, pa.ListArray]:
    """The name and rows of the sheet that was asked for, or of the only one that holds such data."""
    # Executors import this package, and need not have a workbook reader.
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if options.sheet is not None:
            if (name := find_column(names, options.sheet)) is None:
                raise InputError(f'{place} has no sheet "{options.sheet}". Its sheets are: {listed(names)}.')
            names = [name]
        sheets = {name: book.get_sheet_by_name(name) for name in names}
    except CalamineError as error:
        raise InputError(
            f"{place} cannot be opened as a workbook: {error}. Save it again, with no password."
        ) from None
    heads = {
        name: [list(map(_text, row)) for row in sheet.to_python(nrows=HEADER_SEARCH)]
        for name, sheet in sheets.items()
    }
    name = _choose_sheet(heads, options, place)
    return name, pa.array([list(map(_text, row)) for row in sheets[name].to_python()], ROWS)


def _choose_sheet(heads: dict[str, list[Row]], options: ReadOptions, place: str) -> str:
    named = named_columns(options)
    used = [name for name, head in heads.items() if any(map(filled, head))] or list(heads)[:1]
    tables = [name for name in used if sum(filled(row) > 1 for row in heads[name]) > 1]
    fitting = [
        name
        for name in tables
        if looks_like_matrix(heads[name][1:]) or any(header_score(row, named) >= 2 for row in heads[name])
    ]
    candidates = fitting or tables or used
    if len(candidates) > 1:
        raise InputError(
            f"{place} has several sheets that may hold the data: {listed(candidates)}.\n"
            f'Choose one, as in --set input.sheet="{candidates[0]}".'
        )
    return candidates[0]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else repr(cell)
        # A numeric cell is never in doubt, but the text 1.234 would be.
        return f"{text}0" if text[-4:-3] == "." and AMBIGUOUS in decimal_evidence([text]) else text
    return str(cell)
