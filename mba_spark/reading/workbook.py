"""Workbooks, read on the driver: a sheet holds a million rows at most. Each sheet counts as a file."""

import io
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from mba_spark.engine.blocks import Blocks
from mba_spark.errors import InputError
from mba_spark.reading.cells import CellInput
from mba_spark.reading.column_names import comma_separated, find_column, named_columns, with_value
from mba_spark.reading.header import HEADER_SEARCH, Header, Row, filled, find_header, header_score
from mba_spark.reading.listing import Listing
from mba_spark.reading.numbers import decimal_evidence, proven_mark
from mba_spark.reading.raw import SAMPLE_ROWS, Wanted
from mba_spark.reading.rows import ROWS, Ragged, row_place, to_table
from mba_spark.reading.shapes import looks_like_matrix
from mba_spark.settings.checks import as_list
from mba_spark.settings.input import ReadOptions


class WorkbookInput(CellInput):
    def __init__(self, spark: SparkSession, listing: Listing, options: ReadOptions) -> None:
        files, names = [], []
        mark: str | None = options.decimal
        headers: list[Header] = []
        self._sheets: list[pa.ListArray] = []
        for file in listing.files:
            for name, rows in _chosen_sheets(listing.storage.read(file.uri), options, file.name).items():
                # Numbers are spelled as the sheet's text spells them, so that one mark fits a whole column.
                texts = (cell for row in rows[:SAMPLE_ROWS] for cell in row if isinstance(cell, str))
                mark = mark or proven_mark(decimal_evidence(texts)) or "."
                if any(isinstance(cell, float) and not cell.is_integer() for row in rows for cell in row):
                    self.decimal_mark = mark
                self._sheets.append(pa.array([[_text(cell, mark) for cell in row] for row in rows], ROWS))
                first = next((header for header in headers if header.names), None)
                headers.append(find_header(self.top_rows(-1), options, file.name, first))
                files.append(file._replace(name=f"{file.name} (sheet {name})"))
                names.append(name)
        names = list(dict.fromkeys(names))
        form = "sheet " + ", ".join(f'"{name}"' for name in names[:3])
        super().__init__(spark, replace(listing, files=files), form, headers, options)
        if len(names) * len(listing.files) == len(files):
            self.settings["sheet"] = names

    def top_rows(self, at: int) -> list[Row]:
        return self._sheets[at][:SAMPLE_ROWS].to_pylist()

    def stored_tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        tables = [
            to_table(
                Ragged(rows[header.first_row :]),
                header,
                wanted,
                self.options.layout,
                partial(row_place, file.name, header.first_row),
            )
            for file, header, rows in zip(self.files, self.headers, self._sheets, strict=True)
        ]
        return self.shared_out(lambda part: [tables[part.file]], [False] * len(tables))

    def estimate_rows(self) -> int:
        return sum(map(len, self._sheets))


def _chosen_sheets(content: bytes, options: ReadOptions, place: str) -> dict[str, list[list[Any]]]:
    """The sheets that were asked for, or the only one that holds such data."""
    # Executors import this package, and need not have a workbook reader.
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = {asked: find_column(book.sheet_names, asked) for asked in as_list(options.sheet)}
        for asked in (asked for asked, name in names.items() if name is None):
            raise InputError(
                f'{place} has no sheet "{asked}". Its sheets are: {comma_separated(book.sheet_names)}.'
            )
        sheets = {name: book.get_sheet_by_name(name) for name in names.values() or book.sheet_names if name}
    except CalamineError as error:
        raise InputError(
            f"{place} cannot be opened as a workbook: {error}. Save it again, with no password."
        ) from None
    chosen = sheets if names else [_only_sheet(sheets, options, place)]
    return {name: sheets[name].to_python() for name in chosen}


def _only_sheet(sheets: dict[str, Any], options: ReadOptions, place: str) -> str:
    named = named_columns(options)
    heads = {
        name: [list(map(_text, row)) for row in sheet.to_python(nrows=HEADER_SEARCH)]
        for name, sheet in sheets.items()
    }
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
            f"{place} has several sheets that may hold the data: {comma_separated(candidates)}.\n"
            f"Name each one to read, as in: {' '.join(with_value('--set input.sheet=', name) for name in candidates)}"
        )
    return candidates[0]


def _text(cell: object, mark: str = ".") -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell).replace(".", mark)
    return str(cell)
