"""What all formats of file share: one set of columns, the folders' values, and each task's share."""

import hashlib
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from mba_spark.engine.blocks import Blocks, cores, tasks_for
from mba_spark.engine.hadoop import first_line
from mba_spark.errors import InputError, unreadable
from mba_spark.reading.column_names import comma_separated
from mba_spark.reading.listing import OUTSIDE, File, Listing, split_codec
from mba_spark.reading.raw import FILE, Raw, Record, Wanted, gathered, sample_size

T = TypeVar("T")

_TASK_BYTES = 128 << 20
_OPENED_AT_ONCE = 16
_SAMPLED_FILES = 20
# Files are compared at a glance, and then at such length that no chance explains a match.
_COMPARED_BYTES = (16 << 10, 8 << 20)
# Two small days or stores may by chance sell the same.
_TOO_MANY_FOR_CHANCE = 50


class Part(NamedTuple):
    """What a task reads of a file: whatever begins in these bytes."""

    file: int
    start: int
    stop: int


class FileInput(Raw):
    """`columns` has each file's names in one spelling, where they are known. What a file lacks is blank."""

    def __init__(
        self,
        spark: SparkSession,
        listing: Listing,
        form: str,
        schema: pa.Schema,
        columns: Sequence[Sequence[str]],
    ) -> None:
        self.spark, self.listing, self.files = spark, listing, listing.files
        # The files to read, by their places. `narrow` may leave some out.
        self.chosen = dict(enumerate(self.files))
        # Each set of columns, and the first file that has it.
        self._first_with: dict[tuple[str, ...], int] = {}
        for at, names in enumerate(columns):
            self._first_with.setdefault(tuple(names), at)
        for names, at in self._first_with.items():
            if len({*names} & {*columns[0]}) < min(2, len(names), len(columns[0])):
                raise self._differing(at, names, "they have hardly a column in common")
        # A column that is in the folders' names as well as in every file is taken from the files.
        stored = {name.lower(): name for name in schema.names}
        partitions = [stored.get(name.lower(), name) for name in self.files[0].folders]
        name_sets = [schema.names, *self._first_with]
        self._folder_columns = [name for name in partitions if any(name not in names for names in name_sets)]
        types = {field.name: field.type for field in schema} | dict.fromkeys(
            self._folder_columns, pa.string()
        )
        super().__init__(listing.place, form, pa.schema(types), partitions)

    @abstractmethod
    def stored_tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        """Tables of columns that are stored in the files, with FILE: each row's place among the files."""

    @abstractmethod
    def head(self, at: int, names: list[str]) -> list[Record]:
        """The first rows of data in one file, with at least these stored columns."""

    def stored(self, names: Iterable[str]) -> list[str]:
        """Those of these columns that are in the files, and not in the folders' names alone."""
        return [name for name in names if name not in self._folder_columns]

    def folder_values(self, at: int) -> Record:
        values = {name.lower(): value for name, value in self.files[at].folders.items()}
        return {name: values[name.lower()] or None for name in self._folder_columns}

    def content(self, file: File, most: int) -> bytes:
        return self.listing.storage.read(file.uri, most)

    def tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        for key, names, at in self._lacking(wanted.keys):
            raise self._differing(at, names, f'it has no column "{key}"')
        schema = pa.schema((name, pa.string()) for name in self._folder_columns if name in wanted.names)
        folders = pa.Table.from_pylist(list(map(self.folder_values, range(len(self.files)))), schema)

        def with_folders(table: pa.Table) -> pa.Table:
            for name in folders.column_names:
                table = table.append_column(name, folders[name].take(table[FILE]))
            return table

        stored = replace(wanted, names=tuple(self.stored(wanted.names)))
        return self.stored_tables(stored).pipe(gathered).map(with_folders)

    def first_rows(self, names: list[str]) -> list[Record]:
        """From the first files that have any, and from the first with each other set of columns."""
        rows: list[Record] = []
        unlike, n_used = set(self._first_with.values()), 0
        for at in range(len(self.files)):
            if at in unlike or (n_used < _SAMPLED_FILES and len(rows) < sample_size(len(self.kinds))):
                head, folders = self.head(at, self.stored(names)), self.folder_values(at)
                rows += [row | folders for row in head]
                n_used += bool(head)
        return rows

    def notes(self, used: Iterable[str]) -> list[str]:
        """One for each of these columns that only some files have."""
        return [
            f"Column {name} is blank for files that lack it, such as {self.files[at].name}."
            for name, _, at in self._lacking(used)
        ]

    def counted(self) -> Listing:
        """The listing, with the files that `narrow` left out among the skipped."""
        skipped = self.listing.skipped_files + Counter({OUTSIDE: len(self.files) - len(self.chosen)})
        return replace(self.listing, files=list(self.chosen.values()), skipped_files=skipped)

    def comparable(self) -> list[int]:
        """The files whose bytes tell their rows. The sheets of a workbook are one file."""
        return list({file.uri: at for at, file in self.chosen.items()}.values())

    def partition_values(self, at: int) -> Mapping[str, object]:
        """The values that all rows of a file have, though its bytes do not hold them."""
        return self.folder_values(at)

    def repeated(self, used: Collection[str]) -> list[tuple[str, str]]:
        """Each file whose rows an earlier one holds too, with that one. `used` are the columns with a role."""
        files = self.files

        def digest(at: int, most: int) -> bytes:
            return hashlib.sha256(self.content(files[at], most)).digest()

        def origin(at: int) -> Hashable:
            return tuple(value for name, value in self.partition_values(at).items() if name in used)

        # One copy may be compressed and the other not.
        groups = [self.comparable()]
        if not any(split_codec(file.name)[1] for file in files):
            groups = _alike(groups, lambda at: files[at].size)
        for most in _COMPARED_BYTES:
            groups = _alike(groups, partial(digest, most=most))
        copies = []
        for group in groups:
            if n_rows := len(self.head(group[0], [])):
                copies += [group] if n_rows >= _TOO_MANY_FOR_CHANCE else _alike([group], origin)
        return [(files[at].name, files[first].name) for first, *others in copies for at in others]

    def shared_out(
        self, read: Callable[[Part], Iterable[pa.Table]], splittable: Sequence[bool]
    ) -> Blocks[pa.Table]:
        """Mounted files end to end, cut into a share of equal bytes for each task."""
        total = sum(file.size for file in self.chosen.values())
        n_tasks = tasks_for(total, _TASK_BYTES, cores(self.spark))
        parts: list[list[Part]] = [[] for _ in range(n_tasks)]
        share, start = total // n_tasks + 1, 0
        for at, file in self.chosen.items():
            if splittable[at]:
                for task in range(start // share, (start + file.size - 1) // share + 1):
                    parts[task].append(Part(at, max(task * share - start, 0), (task + 1) * share - start))
            else:
                parts[(start + file.size // 2) // share].append(Part(at, 0, file.size))
            start += file.size
        return Blocks.tasks(self.spark, n_tasks).flat_map(
            lambda task: (from_file(table, part.file) for part in parts[task] for table in read(part))
        )

    def _lacking(self, wanted: Iterable[str]) -> Iterator[tuple[str, Sequence[str], int]]:
        """Each of these columns that a file lacks, with the columns and the place of the first such file."""
        for name in self.stored(wanted):
            without = ((name, names, at) for names, at in self._first_with.items() if name not in names)
            yield from islice(without, 1)

    def _differing(self, at: int, names: Sequence[str], how: str) -> InputError:
        columns, other = next(entry for entry in self._first_with.items() if entry[1] != at)
        return InputError(
            f"The files of {self.listing.place} differ. "
            f"{self.files[other].name} has the columns {comma_separated(columns)}, "
            f"and {self.files[at].name} has {comma_separated(names)}: {how}.\n"
            "Name the file of till lines, or choose such files with a glob."
        )


def from_file(table: pa.Table, at: int) -> pa.Table:
    return table.append_column(FILE, pa.array(np.full(len(table), at, np.int32)))


def each(look: Callable[..., T], files: Sequence[object]) -> list[T]:
    """On an object store, opening files is mostly waiting."""
    with ThreadPoolExecutor(_OPENED_AT_ONCE) as pool:
        return list(pool.map(look, files))


@contextmanager
def opening(file: File) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException, Py4JJavaError) as error:
        raise unreadable(file.name, first_line(error)) from None


def _alike(groups: list[list[int]], key: Callable[[int], Hashable]) -> list[list[int]]:
    """The groups split by a key, less those left with one member."""
    members = [(number, at) for number, group in enumerate(groups) if len(group) > 1 for at in group]
    found = defaultdict(list)
    for (number, at), value in zip(members, each(key, [at for _, at in members]), strict=True):
        found[number, value].append(at)
    return [group for group in found.values() if len(group) > 1]
