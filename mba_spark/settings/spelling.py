"""A setting as each caller spells it. Messages are written with the command's options, and respelled on the way out."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby

from mba_spark.errors import MbaError
from mba_spark.settings.loading import SETTINGS
from mba_spark.settings.options import OPTIONS, REPEATABLE

# From a setting's key, and its value as Python or nothing, to the words for it.
Spelling = Callable[[str, str | None], str]

_KEYS = {option: key for group in OPTIONS.values() for option, key, _, _ in group}
# A word after an option is its value unless the sentence goes on with it.
_PROSE = "and|or|is|to|for|takes|names|describes|too|out|of|in|has"
_VALUE = rf"""(?!(?:{_PROSE})\b)("[^"\n]*"|'[^'\n]*'|[\w+-]+(?:\.\w+)*)"""
_MENTION = re.compile(
    rf"""--set '(?P<quoted>\w+\.\w+)=(?P<text>[^'\n]*)'"""
    rf"""|--set (?P<set>\w+\.\w+)=(?P<given>"[^"\n]*"|'[^'\n]*'|[\w/+-]+|(?<=decimal=)[.,])?"""
    rf"|(?P<option>{'|'.join(_KEYS)})(?![\w-])(?: (?P<value>{_VALUE}))?"
    rf"|(?P<flag>--no-header)|(?<![\w/.-])(?P<key>{'|'.join(map(re.escape, SETTINGS))})\b(?![./]\w)",
    re.MULTILINE,
)


def in_settings(key: str, value: str | None) -> str:
    """As in the settings file, or in its dicts."""
    return key if value is None else f"{key} = {value}"


def as_arguments(**renamed: str) -> Spelling:
    """As a function's arguments, which are called as their settings but for those given as `section__key="name"`."""

    def spelling(key: str, value: str | None) -> str:
        name = renamed.get(key.replace(".", "__"), key.partition(".")[2])
        return name if value is None else f"{name}={value}"

    return spelling


def respelled(message: str, spelling: Spelling) -> str:
    """A repeated option becomes one list."""
    pieces: list[tuple[str | None, str | None]] = []
    done = 0
    for found in _MENTION.finditer(message):
        key, value = _setting(found.groupdict())
        between = message[done : found.start()]
        if between != " " or not pieces or pieces[-1][0] != key:
            pieces.append((None, ", " if between == " " and pieces and pieces[-1][1] else between))
        pieces.append((key, value))
        done = found.end()
    pieces.append((None, message[done:]))
    return "".join(
        _said(key, [value for _, value in run], spelling)
        for key, run in groupby(pieces, lambda piece: piece[0])
    )


@contextmanager
def respelling(spelling: Spelling) -> Iterator[None]:
    try:
        yield
    except MbaError as error:
        error.args = (respelled(str(error), spelling),)
        raise


def _setting(found: Mapping[str, str | None]) -> tuple[str, str | None]:
    if found["flag"]:
        return "input.header", "false"
    key = found["quoted"] or found["set"] or found["key"] or _KEYS[found["option"] or ""]
    typed = found["given"] or found["value"]
    return key, found["text"] or (typed and shlex.split(typed)[0])


def _said(key: str | None, values: list[str | None], spelling: Spelling) -> str:
    if key is None:
        return "".join(filter(None, values))
    is_text = key.endswith("_col") or key in map(_KEYS.get, REPEATABLE)
    literals = [_literal(value, is_text=is_text) for value in values if value]
    return spelling(key, f"[{', '.join(literals)}]" if len(literals) > 1 else next(iter(literals), None))


def _literal(typed: str, *, is_text: bool) -> str:
    if not is_text and re.fullmatch(r"true|false|\d+(\.\d+)?", typed):
        return typed.capitalize()
    return json.dumps(typed, ensure_ascii=False)
