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

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.errors import ConfigError, InputError
from mba_spark.input_options import ReadOptions
from mba_spark.reading.header import HEADER_SEARCH, Row, filled, header_score, named_columns
from mba_spark.reading.labels import as_mask
from mba_spark.reading.raw import SAMPLE_ROWS
from mba_spark.reading.rows import ROWS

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
    return b"\n\n".decode(encoding, "replace") != "\n\n"


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        return codecs.getincrementaldecoder(encoding)()
    except LookupError:
        raise ConfigError(f'"{encoding}" is not an encoding. Try --encoding cp1252 or utf-16.') from None


def decoded(chunks: Iterable[bytes], encoding: str, place: str, *, complete: bool = True) -> Iterator[str]:
    """Text with plain newlines and no byte-order marks."""
    decoder = io.IncrementalNewlineDecoder(_decoder(encoding), translate=True)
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
    lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
    if '"' not in text and delimiter != " ":
        return pc.split_pattern(lines, delimiter), ""
    # Arrow splits the plain lines, ten times faster than the CSV parser, which gets the others.
    hard = ~as_mask(pc.match_substring_regex(lines, _plain_line(delimiter)))
    plain_rows = pc.split_pattern(pc.replace_substring(lines, '"', ""), delimiter)
    with suppress(InputError):
        hard_rows, rest = _parse_quoted("\n".join(lines.filter(hard).to_pylist()), delimiter, place)
        if len(hard_rows) == hard.sum() and not rest:
            source = np.where(hard, len(lines) + np.cumsum(hard) - 1, np.arange(len(lines)))
            return pa.concat_arrays([plain_rows, hard_rows]).take(source), ""
    # Some row spans lines, so the lines cannot be taken apart.
    return _parse_quoted(text, delimiter, place)


def _plain_line(delimiter: str) -> str:
    """A pattern for lines whose quotes, if any, only wrap whole cells that hold no delimiter."""
    mark = f"\\x{{{ord(delimiter):x}}}"
    cell = f'("[^"{mark}]*"|[^"{mark}]{"+" if delimiter == " " else "*"})'
    return f"^({cell}{mark})*{cell}?$"


def _parse_quoted(text: str, delimiter: str, place: str) -> tuple[pa.ListArray, str]:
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
                f"{place} has a stray or unclosed quote in: {lines[done][:80].strip()}\n"
                'Inside a quoted cell, write a quote as "". Check --delimiter too. '
                "If cells hold line breaks, use --set input.multiline=true."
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
    (score, share), (spaced_score, spaced_share) = merits[best], merits[" "]
    # Labels hold spaces too, so a space needs a known header or no rival.
    is_rival = score or share > (0 if options.layout == "baskets" else 0.2)
    spaced = spaced_score > score or not (is_rival or _is_quoted_lists(text))
    if spaced and spaced_share > max(share, 0.2 if spaced_score or options.layout == "baskets" else 0.95):
        return " "
    return best if share else ","


def _is_quoted_lists(text: str) -> bool:
    return all(re.fullmatch(r'"[^"]*"|[^",;|]*', line) for line in text.splitlines()[:200]) and '"' in text
