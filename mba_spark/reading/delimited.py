"""Bytes of delimited text as rows of cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.errors import ConfigError, InputError
from mba_spark.reading.options import ReadOptions
from mba_spark.reading.raw import SAMPLE_ROWS
from mba_spark.reading.rows import HEADER_SEARCH, ROWS, Row, filled, header_score, named_columns

HEAD_BYTES = 256 << 10
DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}

_LONGEST_CELL = 8 << 20
_EXCEL_HINT = re.compile(r'\A"?sep=(.)"?\n')


@dataclass(frozen=True)
class Head:
    """The beginning of a file."""

    rows: list[Row]
    delimiter: str
    bytes_per_row: float

    @property
    def multiline(self) -> bool:
        return any("\n" in cell for row in self.rows for cell in row)


def is_wide(encoding: str) -> bool:
    """Whether a newline is more than its one ASCII byte, so that the bytes cannot be cut into lines."""
    try:
        return b"\n\n".decode(encoding, "replace") != "\n\n"
    except LookupError:
        raise ConfigError(f'"{encoding}" is not an encoding. Try --encoding cp1252 or utf-16.') from None


def decoded(chunks: Iterable[bytes], encoding: str, place: str, *, complete: bool = True) -> Iterator[str]:
    """Text with plain newlines and no byte-order marks."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    try:
        for chunk in chunks:
            yield decoder.decode(chunk).replace("\ufeff", "")
        yield decoder.decode(b"", final=complete)
    except UnicodeError as error:
        raise InputError(
            f"{place} is not {encoding} text: {error}.\n"
            "Name its encoding with --encoding, such as cp1252 (Excel on Windows) or utf-16."
        ) from None


def read_head(start: bytes, options: ReadOptions, place: str, delimiter: str | None = None) -> Head:
    """`start` is the file's first HEAD_BYTES."""
    complete = len(start) < HEAD_BYTES
    text = "".join(decoded([start], options.encoding, place, complete=complete))
    if "\0" in text[:200]:
        raise InputError(
            f"{place} holds zero bytes, so it is not {options.encoding} text.\n"
            "If it is text, name its encoding with --encoding, such as utf-16-le."
        )
    if not complete:
        text = text[: text.rfind("\n") + 1] or text
    hint = _EXCEL_HINT.match(text)
    text = without_hint(text)
    delimiter = (
        delimiter or _given_delimiter(options) or (hint[1] if hint else _likely_delimiter(text, options))
    )
    rows, _ = _parse(text, delimiter, place)
    return Head(rows[:SAMPLE_ROWS].to_pylist(), delimiter, len(start) / max(len(rows), 1))


def without_hint(text: str) -> str:
    """Excel takes a first line of "sep=;" for the delimiter."""
    return _EXCEL_HINT.sub("", text)


def parse_rows(texts: Iterable[str], delimiter: str, place: str) -> Iterator[pa.ListArray]:
    """The rows of a text that comes in pieces. A row may lie across pieces."""
    rest = ""
    for text in texts:
        lines, newline, unfinished = (rest + text).rpartition("\n")
        rows, rest = _parse(lines + newline, delimiter, place)
        rest += unfinished
        yield rows
    rows, rest = _parse(rest, delimiter, place)
    if rest:
        # This also stops the job when Spark split a file inside a quoted cell.
        raise InputError(
            f"{place} has a quote that is never closed, in the row that begins: {rest[:80].splitlines()[0]}\n"
            "Close it. If cells of this file hold line breaks, use --set input.multiline=true."
        )
    yield rows


def _parse(text: str, delimiter: str, place: str) -> tuple[pa.ListArray, str]:
    """The rows of whole lines, and the text of a last row whose quote is still open."""
    if not text:
        return pa.array([], ROWS), ""
    if '"' not in text and delimiter != " ":
        lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
        return pc.split_pattern(lines, delimiter), ""
    lines = io.StringIO(text).readlines()
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, done = [], 0
    try:
        for row in reader:
            rows.append(row)
            done = reader.line_num
    except csv.Error as error:
        if "unexpected end" not in str(error):
            raise InputError(
                f"{place} has a stray or unclosed quote, in the row that begins: {lines[done][:80].strip()}\n"
                'Inside a quoted cell, write a quote as "". Check --delimiter too; if cells hold line breaks, '
                "use --set input.multiline=true."
            ) from None
    return pa.array(rows, ROWS), "".join(lines[done:])


def _given_delimiter(options: ReadOptions) -> str | None:
    by_name = {name: delimiter for delimiter, name in DELIMITERS.items()} | {"\\t": "\t"}
    delimiter = by_name.get(options.delimiter or "", options.delimiter)
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise ConfigError(f'--delimiter takes one character, or a name such as tab. It was "{delimiter}".')
    return delimiter


def _likely_delimiter(text: str, options: ReadOptions) -> str:
    """The one that reveals a known header, and then the one that splits most rows. A space comes last."""
    named = named_columns(options)

    def merit(delimiter: str) -> tuple[int, float]:
        rows: list[Row] = []
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows.extend(islice(filter(filled, reader), 500))
        split = [row for row in rows if len(row) > 1]
        score = max((header_score(row, named) for row in split[:HEADER_SEARCH]), default=0)
        widths = Counter(map(len, split))
        alike = len(split) if options.layout == "baskets" else max(widths.values(), default=0)
        return (score if score >= 2 else 0), alike / max(len(rows), 1)

    merits = {delimiter: merit(delimiter) for delimiter in DELIMITERS}
    best = max(list(DELIMITERS)[:-1], key=merits.__getitem__)
    if merits[best] > (0, 0 if options.layout == "baskets" else 0.2):
        return best
    if merits[" "][1] > max(merits[best][1], 0.2) and not _is_quoted_lists(text):
        return " "
    return best if merits[best][1] else ","


def _is_quoted_lists(text: str) -> bool:
    return all(re.fullmatch(r'"[^"]*"|[^",;|]*', line) for line in text.splitlines()[:200]) and '"' in text
