"""Which files a location means. Every reader is handed this list, and none looks at folders itself."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError

from mba_spark.engine.storage import Entry, Storage
from mba_spark.errors import EmptyWindow, InputError, without_password
from mba_spark.reading.window import Folders, Window, with_calendar_date

Format = Literal["text", "parquet", "orc", "json", "workbook"]
# What is left to match of each of a glob's alternatives. With nothing left, all below is taken.
Patterns = set[tuple[str, ...]]

_FORMATS: dict[str, Format] = {
    **dict.fromkeys(["csv", "tsv", "txt", "dat"], "text"),
    **dict.fromkeys(["parquet", "pq"], "parquet"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "workbook"),
    "orc": "orc",
}
_OF_NOTES_TOO = {"txt", "json"}
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_ICEBERG_METADATA = re.compile(r"\d{5,}-[0-9a-f-]{36}(\.gz)?\.metadata\.json")
_STREAM_LOG = "_spark_metadata"
OUTSIDE, _NO_DATA = "outside the window", "of another kind"
_DOCUMENT = re.compile(r"(?i)readme(\.\w+)?$|.*\.(md|pdf|html|md5|sha\d+)$")


class LakeTable(InputError):
    """A folder whose files must not be listed, as only its log says which of them count."""

    def __init__(self, folder: str, kind: str) -> None:
        self.folder, self.kind = folder, kind
        cure = f"Name the whole table, {folder}, and choose its days with --window-days."
        super().__init__(
            f"{folder} is {'an' if kind == 'Iceberg' else 'a'} {kind} table, whose files hold deleted and replaced "
            f"rows too.\n{'Read it as table:NAME, in a Spark that has its connector.' if kind == 'Hudi' else cure}"
        )


class File(NamedTuple):
    """`name` is its path below the location, and `folders` are the name=value folders on that path."""

    uri: str
    name: str
    size: int
    folders: Folders


@dataclass(frozen=True)
class Listing:
    storage: Storage
    place: str
    format: Format
    files: list[File]
    # By reason. The files in a skipped folder are not looked for.
    skipped_files: Counter[str]
    skipped_folders: Counter[str]

    def counts(self) -> dict[str, Any]:
        """For the audit. A workbook is one file, however many of its sheets are read."""
        n_read, skipped = len({file.uri for file in self.files}), self.skipped_files
        return {
            "found": n_read + skipped.total(),
            "read": n_read,
            "skipped": dict(skipped),
            "skipped_folders": dict(self.skipped_folders),
        }


def list_files(storage: Storage, location: str, window: Window | None = None) -> Listing:
    """The files of a file, folder or glob, less those in folders of days outside the window."""
    base, patterns = _parsed(storage, location)
    children = cache(lambda folder: sorted(storage.children(folder)))
    new_walk = partial(_Walk, storage, children, base)
    # Which folders are dated shows in any one file's path.
    some = next((file for file in new_walk().files(patterns) if file.folders), None) if window else None
    walk = new_walk(window.folder_test(some.folders) if window and some else None)
    files = _in_like_folders(list(walk.files(patterns)), walk.skipped_files, location)
    if not files and window and OUTSIDE in walk.skipped_folders:
        raise EmptyWindow(location, window.days, f"Its first file is {some and some.name}.")
    if not files and (walk.skipped_files or walk.skipped_folders or storage.exists(location)):
        raise InputError(
            f"{location} is empty, or holds only empty files, documents and names that begin with _ or a dot."
        )
    if not files:
        raise InputError(f"There is no file or folder at {location}. For a catalog table, write table:NAME.")
    format = _format(storage, files, location)
    if format in ("parquet", "orc"):
        for cut in re.finditer(r"(?<=[^/:])/", base):
            # The folders above may be closed to this user.
            with suppress(OSError, Py4JJavaError):
                _refuse_table(storage, base[: cut.start()], storage.exists)
    place = files[0].name if files[0].uri == location else without_password(location)
    return Listing(storage, place, format, files, walk.skipped_files, walk.skipped_folders)


def split_codec(name: str) -> tuple[str, str]:
    """A file's extension, and that of its compression or nothing."""
    found = re.search(r"(?:\.([^./]+?))??(?:\.(gz|bz2|zst|lz4|snappy|deflate))?$", name.lower())
    assert found
    return found[1] or "", found[2] or ""


@dataclass
class _Walk:
    """One pass through the folders below `base`, which counts what it skips."""

    storage: Storage
    children: Callable[[str], list[Entry]]
    base: str
    is_in_window: Callable[[Folders], bool] | None = None
    skipped_files: Counter[str] = field(default_factory=Counter)
    skipped_folders: Counter[str] = field(default_factory=Counter)

    def files(self, patterns: Patterns, above: str = "", committed: set[str] | None = None) -> Iterator[File]:
        """`above` is the path from the base. `committed` names the files that a stream's log vouches for."""
        folder = f"{self.base}/{above}".rstrip("/") or "/"
        entries = self.children(folder)
        names = {entry.name for entry in entries}
        _refuse_table(self.storage, folder, lambda uri: uri.rpartition("/")[2] in names)
        if any(map(_ICEBERG_METADATA.match, names)):
            raise InputError(
                f"{without_password(folder)} holds the metadata of an Iceberg table, whose files hold deleted and "
                "replaced rows too.\nName its metadata file that is in force, or read it as table:NAME."
            )
        if _STREAM_LOG in names:
            logs = (
                self.storage.read(log.uri) for log in self.children(f"{folder}/{_STREAM_LOG}") if log.size
            )
            committed = set(re.findall(r'"path":"[^"]*/([^"/]+)"', b"".join(logs).decode(errors="replace")))
        results = ["runs", "latest.json"] if "runs" in names and self._holds_runs(f"{folder}/runs") else []
        if "status" in names and self.storage.exists(f"{folder}/status/_written_by_mba_spark"):
            results.append("status")
        for entry in entries:
            left, name = set(_after(patterns, entry.name)), above + entry.name
            if not (left if entry.is_folder else () in left):
                continue
            folders = _folder_values(f"{name}/" if entry.is_folder else name)
            is_spelled_out = any(entry.name in parts[:1] for parts in patterns)
            reasons = {
                "hidden": is_hidden(entry.name) and not is_spelled_out,
                _NO_DATA: not (entry.is_folder or is_spelled_out) and _DOCUMENT.match(entry.name),
                "of the job's own results": entry.name in results,
                OUTSIDE: self.is_in_window and not self.is_in_window(folders),
                "empty": not (entry.is_folder or entry.size),
                "not committed": not (entry.is_folder or committed is None or entry.name in committed),
            }
            if reason := next(filter(reasons.get, reasons), None):
                (self.skipped_folders if entry.is_folder else self.skipped_files)[reason] += 1
            elif entry.is_folder:
                yield from self.files(left, f"{name}/", committed)
            else:
                yield File(entry.uri, name, entry.size, folders)

    def _holds_runs(self, folder: str) -> bool:
        return any(self.storage.exists(f"{run.uri}/_written_by_mba_spark") for run in self.children(folder))


def _parsed(storage: Storage, location: str) -> tuple[str, Patterns]:
    """The folder above all that can match, and what must match below it."""
    if storage.exists(location):
        first = next(iter(storage.children(location)), None)
        if first is None or first.uri != location:
            return location.rstrip("/"), {()}
        return location.rpartition("/")[0], {(first.name,)}
    globs = [location]
    while choice := next(filter(None, (re.search(r"\{([^{}]*)\}", glob) for glob in globs)), None):
        globs.remove(glob := choice.string)
        globs += [glob[: choice.start()] + word + glob[choice.end() :] for word in choice[1].split(",")]
    base = re.split(r"[*?\[{\\]", location)[0].rpartition("/")[0]
    # Hadoop's globs escape with a backslash, and negate with ^.
    plain = (re.sub(r"\\(.)", r"[\1]", glob[len(base) :].replace("[^", "[!")) for glob in globs)
    return base, {tuple(filter(None, glob.split("/"))) for glob in plain}


def _after(patterns: Patterns, name: str) -> Iterator[tuple[str, ...]]:
    for parts in patterns:
        if parts[:1] == ("**",):
            yield from (parts, *_after({parts[1:]}, name))
        elif not parts or name == parts[0] or fnmatchcase(name, parts[0]):
            yield parts[1:]


def is_hidden(name: str) -> bool:
    """As Spark has it, and a spreadsheet's lock file too."""
    return name.startswith((".", "~$")) or (name[0] == "_" and "=" not in name) or name.endswith("._COPYING_")


def _folder_values(path: str) -> Folders:
    """Of folders with one name, in any letter case, the innermost counts."""
    text = path.encode(errors="surrogateescape").decode(errors="replace")
    pairs = (map(unquote, folder.split("=", 1)) for folder in text.split("/")[:-1] if "=" in folder)
    innermost = {
        name.lower(): (name, value.replace("__HIVE_DEFAULT_PARTITION__", "")) for name, value in pairs
    }
    return with_calendar_date(dict(innermost.values()))


def _refuse_table(storage: Storage, folder: str, exists: Callable[[str], bool]) -> None:
    for log, kind in _TABLE_LOGS.items():
        if exists(f"{folder}/{log}"):
            raise LakeTable(folder, kind)
    if exists(log := f"{folder}/metadata") and any(".metadata.json" in e.name for e in storage.children(log)):
        raise LakeTable(folder, "Iceberg")


def _in_like_folders(files: list[File], skipped: Counter[str], location: str) -> list[File]:
    """Beside name=value folders, a data file may be a total of theirs, or a day of its own."""
    deepest = max(files, key=lambda file: len(file.folders), default=None)
    if deepest is None:
        return []
    names = set(map(str.lower, deepest.folders))
    strays = {file.uri: file for file in files if set(map(str.lower, file.folders)) != names}
    for stray in strays.values():
        if split_codec(stray.name)[0] in {split_codec(deepest.name)[0], *_FORMATS.keys() - _OF_NOTES_TOO}:
            raise InputError(
                f"In {location}, {stray.name} lies outside the name=value folders of files such as {deepest.name}.\n"
                "Move it into one, or choose the folders with a glob."
            )
        skipped[_NO_DATA] += 1
    return [file for file in files if file.uri not in strays]


def _format(storage: Storage, files: list[File], location: str) -> Format:
    named = {_FORMATS[kind]: file.name for file in files if (kind := split_codec(file.name)[0]) in _FORMATS}
    if len(named) > 1:
        glob = f"{location.rstrip('/')}/**/*.{next(iter(named.values())).rpartition('.')[2]}"
        raise InputError(
            f"{location} holds files of several formats: {', '.join(named.values())}.\n"
            f'Choose some with a glob, such as "{glob}".'
        )
    if named:
        return next(iter(named))
    # Hive writes files with no extension.
    start = storage.read(files[0].uri, 6)
    if start.startswith((b"PK\3\4", b"\xfd7zXZ", b"7z\xbc\xaf")):
        raise InputError(
            f"{files[0].name} is an archive that is not read. Unpack it, or compress it with gzip."
        )
    if start.startswith(b"PAR1"):
        return "parquet"
    return "orc" if start.startswith(b"ORC") and not start[3:].isalnum() else "text"
