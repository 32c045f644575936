"""Bytes of delimited text as rows of cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mba_spark.errors import ConfigError, InputError
from mba_spark.reading.column_names import named_columns
from mba_spark.reading.header import HEADER_SEARCH, Row, filled, header_score
from mba_spark.reading.rows import ROWS, Columns, Grid, Ragged, RowPlace
from mba_spark.settings.input import ReadOptions

DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma", " ": "space"}

_LONGEST_CELL = 8 << 20
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n')
_DOUBLED, _BACKSLASHED = r'"(?:[^"]|"")*"', r'"(?:[^"\\]|\\[\s\S])*"'
_OTHER_FORMATS = {
    "Weka's ARFF": r"(?im)\A(\s*%.*\n)*\s*@relation\s",
    "SPMF's, with a table of item names": r"(?m)^@(CONVERTED_FROM|ITEM=)",
    "SPMF's, for utility mining": r"\A([#%@].*\n)*(\d[\d ]*:[\d.]+:[\d. ]*\d ?(\n|\Z)){2}",
    "SPMF's, for sequences": r"\A([#%@].*\n)*\d[-\d ]* -1 -2 ?(\n|\Z)",
}


def is_wide(encoding: str) -> bool:
    """Whether a newline is more than its one ASCII byte, so that the bytes cannot be cut into lines."""
    return b"\n\n".decode(encoding, "replace") != "\n\n"


def decoded(chunks: Iterable[bytes], encoding: str, place: str, *, complete: bool = True) -> Iterator[str]:
    """Text with plain newlines and no byte-order marks."""
    try:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        for chunk in chunks:
            yield decoder.decode(chunk).replace("\ufeff", "")
        yield decoder.decode(b"", final=complete)
    except UnicodeError as error:
        raise InputError(
            f"{place} is not {encoding} text: {error}.\n"
            'Save it as UTF-8 ("CSV UTF-8" in Excel), or name the encoding that it was written in with --encoding.'
        ) from None


def refuse_binary(start: bytes, place: str) -> None:
    """No encoding writes text with so many zero bytes in a row."""
    if bytes(8) in start[:200]:
        raise InputError(
            f"{place} is not text, nor in another format that is read. It may be a database's own file, such as "
            "dBase's.\nExport it as CSV, Parquet or a workbook."
        )


def refuse_other_formats(text: str, encoding: str, place: str) -> None:
    if "\0" in text[:200]:
        raise InputError(
            f"{place} holds zero bytes, so it is not {encoding} text.\n"
            "If it is text, name its encoding with --encoding, such as utf-16-le."
        )
    for name, pattern in _OTHER_FORMATS.items():
        if re.search(pattern, text[:2000]):
            raise InputError(
                f"{place} is in a format that is not read: {name}.\n"
                "Save it with a row for each basket that lists its items and nothing else, and use --layout baskets."
            )


def first_rows(text: str, delimiter: str, most: int) -> list[Row]:
    """Read leniently, as a title may hold anything. Excel's line "sep=;" comes as a blank row."""
    if hint := _EXCEL_HINT.match(text):
        text = text[hint.end() - 1 :]
    csv.field_size_limit(_LONGEST_CELL)
    lines = io.StringIO(_with_doubled_quotes(text, delimiter))
    return list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), most))


def find_delimiter(text: str, options: ReadOptions, expected: Sequence[str] = ()) -> str:
    """The one that reveals a known header, and then the one that splits most rows. A space comes last."""
    if given := options.delimiter:
        given = {name: mark for mark, name in DELIMITERS.items()}.get(given, given.replace("\\t", "\t"))
        if len(given) != 1 or given in '"\r\n':
            raise ConfigError(f'--delimiter takes one character, or a name such as tab. It was "{given}".')
        return given
    if hint := _EXCEL_HINT.match(text):
        return hint[1]
    named, is_ragged = [*named_columns(options), *expected], options.layout == "baskets"
    text = re.sub(r"(?m)^# .*\n", "", text) if is_ragged else text

    def merit(delimiter: str) -> tuple[int, float]:
        rows = list(filter(filled, first_rows(text, delimiter, 500)))
        split = [row for row in rows if len(row) > 1]
        score = max((header_score(row, named) for row in split[:HEADER_SEARCH]), default=0)
        alike = len(split) if is_ragged else max(Counter(map(len, split)).values(), default=0)
        return (score if score >= 2 else 0), alike / max(len(rows), 1)

    merits = {delimiter: merit(delimiter) for delimiter in DELIMITERS}
    best = max(list(DELIMITERS)[:-1], key=merits.__getitem__)
    (score, share), (spaced_score, spaced_share) = merits[best], merits[" "]
    # Labels hold spaces too, so a space needs a known header or no rival.
    is_rival = score or share > (0 if is_ragged else 0.2)
    is_quoted = '"' in text and all(
        re.fullmatch(r'"[^"]*"|[^",;|]*', line) for line in text.splitlines()[:200]
    )
    spaced = spaced_score > score or not (is_rival or is_quoted)
    if spaced and spaced_share > max(share, 0.2 if spaced_score or is_ragged else 0.95):
        return " "
    return best if share else ","


def parse(
    texts: Iterable[str], delimiter: str, place: RowPlace, *, skip: int = 0, width: int = 0
) -> Iterator[tuple[Grid, RowPlace]]:
    """The rows of a text that comes in pieces, after `skip` lines. `width` is their usual one, if any.

    `place` counts the text's lines. Each grid comes with one that counts its own rows.
    """
    rest, n_done = "", skip
    for text in chain(texts, "\n"):
        lines, newline, rest = (rest + text).rpartition("\n")
        *skipped, lines = (lines + newline).split("\n", skip)
        skip -= len(skipped)
        if lines:
            below = partial(_below, place, n_done)
            grid, unclosed = _parse(lines, delimiter, below, width)
            rest, n_done = unclosed + rest, n_done + lines.count("\n") - unclosed.count("\n")
            yield grid, below
    if rest:
        # This also stops the job where a file was split inside a quoted cell.
        raise InputError(
            f"{place(n_done)} has a quote that is never closed.\n"
            "Close it. If cells of this file hold line breaks, use --set input.multiline=true."
        )


def _below(place: RowPlace, n_above: int, at: int) -> str:
    return place(n_above + at)


def _parse(text: str, delimiter: str, place: RowPlace, width: int) -> tuple[Grid, str]:
    """The rows of whole lines, and the text of a last row whose quote is still open."""
    text, has_quotes = _with_doubled_quotes(text, delimiter), '"' in text
    # Arrow's parser takes no ragged rows, and swallows whatever follows a stray quote.
    is_plain = delimiter == "\t" or "!" <= delimiter <= "~"
    if width and is_plain and (not has_quotes or _fits(text, _DOUBLED, delimiter)):
        names, content = list(map(str, range(width))), text.encode()
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
            return Columns(table), ""
    if has_quotes:
        return _parse_strictly(io.StringIO(text).readlines(), delimiter, place)
    lines = pc.utf8_trim(pc.split_pattern(pa.array([text]), "\n").flatten(), " ")
    if delimiter == " " and "  " in text:
        return Ragged(pc.split_pattern_regex(lines, " +")), ""
    return Ragged(pc.split_pattern(lines, delimiter)), ""


def _parse_strictly(lines: list[str], delimiter: str, place: RowPlace) -> tuple[Grid, str]:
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
                f"{place(done)} has a stray or unclosed quote.\n"
                'Inside a quoted cell, write a quote as "". Check --delimiter too. '
                "If cells hold line breaks, use --set input.multiline=true."
            ) from None
    return Ragged(pa.array(rows, ROWS)), "".join(lines[done:])


def _fits(text: str, quoted_cell: str, delimiter: str) -> bool:
    """Whether every quote that opens a cell is closed, at that cell's end."""
    mark = f"\\x{{{ord(delimiter):x}}}"
    cell = f'(?:{quoted_cell}| *(?:[^" \\n{mark}][^\\n{mark}]*)?)'
    return pc.match_substring_regex(pa.scalar(text, pa.binary()), rf"\A(?:{cell}[\n{mark}])*{cell}\z").as_py()


def _with_doubled_quotes(text: str, delimiter: str) -> str:
    """Spark writes a quote within quotes with a backslash before it."""
    if '\\"' not in text or _fits(text, _DOUBLED, delimiter) or not _fits(text, _BACKSLASHED, delimiter):
        return text

    def doubled(cell: re.Match[str]) -> str:
        return re.sub(r'\\([\\"])', lambda escape: escape[1].replace('"', '""'), cell[0])

    return re.sub(f"(?<![^\n{re.escape(delimiter)}]){_BACKSLASHED}", doubled, text)
