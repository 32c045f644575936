"""Values of any type as text."""

import re
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.engine.arrays import dictionary_encode
from mba_spark.errors import InputError
from mba_spark.settings.checks import INVISIBLE, ODD_SPACE

T = TypeVar("T")

NO_TEXT = pa.scalar(None, pa.string())
# What databases, R, pandas and spreadsheets write for a missing id.
_NO_ID = ["NULL", "N/A", "#N/A", "NaN", "None", "<NA>", "\\N"]
_SHEET_ERRORS = ["#REF!", "#VALUE!", "#DIV/0!", "#NAME?"]
_NO_VALUE = ["NA", "-", "--", "?", "\u2013", "\u2014"]
MISSING = frozenset({"", "nat", "nil", *map(str.lower, [*_NO_ID, *_NO_VALUE])})


def as_text(values: pa.Array) -> pa.Array:
    """Whole numbers lose the ".0" that a float column gave them; all else stays as typed."""
    if pa.types.is_floating(values.type):
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        integers = pc.if_else(whole, values, None).cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(pc.is_nan(values), NO_TEXT, pc.coalesce(integers, values.cast(pa.string())))
    text = values.cast(pa.string())
    if pc.any(pc.ends_with(text, ".0")).as_py() or pa.types.is_decimal(values.type):
        zeros = "0+" if pa.types.is_decimal(values.type) else "0"
        return pc.replace_substring_regex(text, rf"^(\s*-?\d+)\.{zeros}$", r"\1")
    return text


def as_labels(values: pa.Array) -> pa.DictionaryArray:
    """Dictionary-encoded text. Text stays as typed, so "2.0" is not "2"; only distinct numbers are converted."""
    is_number = pa.types.is_floating(values.type) or pa.types.is_decimal(values.type)
    return read_distinct(values, as_text if is_number else lambda distinct: distinct.cast(pa.string()))


def read_distinct(values: pa.Array, read: Callable[[pa.Array], pa.Array]) -> pa.DictionaryArray:
    """What `read` makes of the values, dictionary-encoded. It is given each distinct value once."""
    encoded = dictionary_encode(values)
    return pc.dictionary_encode(read(encoded.dictionary)).take(encoded.indices)


def trimmed(values: pa.Array, *, as_typed: bool = False) -> pa.Array:
    """Text without surrounding space, and null where blank. `as_typed` keeps "2.0", as an item's label does."""
    text = as_labels(values).cast(pa.string()) if as_typed else as_text(values)
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, INVISIBLE, ""), ODD_SPACE, " ")
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), NO_TEXT, text)


def as_ids(values: pa.Array, *, alone: bool = True) -> pa.Array:
    """Trimmed text in which "NULL" and its like are null. As part of a longer key, "NA" may be a region."""
    text, words = trimmed(values), [*_NO_ID, *_SHEET_ERRORS, *(_NO_VALUE if alone else [])]
    markers = [case(word) for word in words for case in (str, str.lower, str.upper, str.title)]
    return pc.if_else(pc.is_in(text, pa.array(markers)), NO_TEXT, text)


def as_mask(flags: pa.Array) -> np.ndarray:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def shown(value: str) -> str:
    """A faulty value for a message. Several words may be a name or an address that slipped into the column."""
    is_prose = len(re.findall(r"[^\W\d]{2,}", value)) > 1 and " " in value and not re.search(r"\d{4}", value)
    return (
        "an e-mail address" if "@" in value else "a text of several words" if is_prose else f'"{value[:60]}"'
    )


def parse_distinct(
    values: pa.Array, parse: Callable[[str], T], to: pa.DataType, *, where: str, excused: pa.Array | None
) -> pa.Array:
    """Parse each distinct value once. `parse` raises ValueError with the end of a sentence and a cure.

    Missing markers are null, and so are faulty values in rows that are `excused`.
    """
    encoded = as_labels(values)
    parsed: list[T | None] = []
    faults: dict[int, str] = {}
    for code, text in enumerate(map(str.strip, as_text(encoded.dictionary).to_pylist())):
        try:
            parsed.append(None if text.lower() in MISSING else parse(text))
        except ValueError as error:
            parsed.append(None)
            faults[code] = f"{where} holds {shown(text)}, which {error}"
    if faults:
        checked = encoded.indices if excused is None else encoded.indices.filter(pc.invert(excused))
        faulty = checked.filter(pc.is_in(checked, pa.array(list(faults), checked.type)))
        if len(faulty):
            raise InputError(faults[faulty[0].as_py()])
    return pa.array(parsed, to).take(encoded.indices)
