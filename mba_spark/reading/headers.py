"""Lines and their receipts, kept apart as in a star schema, as one input."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.engine.blocks import Blocks, cores, exchange, tasks_for
from mba_spark.engine.placing import dealt_by
from mba_spark.errors import ConfigError, InputError
from mba_spark.reading.column_names import comma_separated, find_column
from mba_spark.reading.labels import NO_TEXT, as_ids, read_distinct
from mba_spark.reading.raw import DROPPED, FILE, Raw, Record, Span, Wanted, dropping, gathered
from mba_spark.reading.roles import ROLES, inferred_roles
from mba_spark.settings.input import ReadOptions

NO_RECEIPT = "no receipt in input.headers"

_KEY = "_mba_key"
_RECEIPTS_IN_TASK = 2_000_000


class JoinedInput(Raw):
    """A column that both have is the lines'. A line whose receipt is missing is dropped, and counted."""

    def __init__(self, lines: Raw, headers: Raw, options: ReadOptions) -> None:
        self.lines, self.headers = lines, headers
        # The lines' names for the columns of the key, and the headers'.
        self.key = _key_columns(lines, headers, options)
        added = [
            field
            for field in headers.schema
            if field.name not in self.key.values() and not find_column(lines.kinds, field.name)
        ]
        self.of_receipts = frozenset(field.name for field in added)
        partitions = [*lines.partitions, *(name for name in headers.partitions if name in self.of_receipts)]
        form = f"{lines.form}, with the receipts of {headers.place} ({headers.form})"
        super().__init__(lines.place, form, pa.schema([*lines.schema, *added]), partitions)
        self.is_cells, self.overflows, self.settings = lines.is_cells, lines.overflows, lines.settings
        self.decimal_mark, self.versions = lines.decimal_mark, lines.versions | headers.versions
        self.possible_zones = {
            name: zone
            for raw in (lines, headers)
            for name, zone in raw.possible_zones.items()
            if self._owner(name) is raw
        }

    def holds_cells(self, name: str) -> bool:
        return self._owner(name).is_cells

    def narrow(self, span: Span) -> None:
        # With fewer receipts, the lines of other days could not be told from lines that have none.
        if span.column not in self.of_receipts:
            self.lines.narrow(span)

    def estimate_rows(self) -> int:
        return self.lines.estimate_rows()

    def first_rows(self, names: list[str]) -> list[Record]:
        """A join would cost a pass. So a receipt that is not among the first borrows the values of one that is."""
        own, added = self._split(names)
        rows = self.lines.first_rows(list(dict.fromkeys([*self.key, *own])))
        if not (added and (receipts := self.headers.first_rows([*self.key.values(), *added]))):
            return rows
        known = {tuple(map(receipt.get, self.key.values())): receipt for receipt in receipts}
        spare = cycle(receipts)
        for row in rows:
            if (key := tuple(map(row.get, self.key))) not in known:
                known[key] = next(spare)
            row |= {name: known[key].get(name) for name in added}
        return rows

    def survey(self, name: str, evidence: Callable[[list[object]], set[str]]) -> set[str]:
        return self._owner(name).survey(name, evidence)

    def tables(self, wanted: Wanted) -> Blocks[pa.Table]:
        if wanted.in_order:
            raise ConfigError(
                "Lines are joined to input.headers, or filled down. Use --set input.fill_down=false."
            )
        (own, added), key, theirs = self._split(wanted.names), list(self.key), tuple(self.key.values())
        names, keys = tuple(dict.fromkeys([*own, *key])), tuple(self._split(wanted.keys)[0])
        lines = self.lines.tables(replace(wanted, names=names, keys=keys, labels=()))
        receipts = self.headers.tables(Wanted((*theirs, *added), theirs))
        n_tasks = tasks_for(self.headers.estimate_rows(), _RECEIPTS_IN_TASK, cores(lines.spark))
        sent = [
            _dealt(side, names, n_tasks, is_receipts=side is receipts)
            for side, names in ((receipts, theirs), (lines, key))
        ]
        none = self.schema.empty_table().select(added)
        return exchange(*sent, partitions=n_tasks).pipe(partial(_joined, none, theirs, self.headers.place))

    def _owner(self, name: str) -> Raw:
        return self.headers if name in self.of_receipts else self.lines

    def _split(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        return [n for n in names if n not in self.of_receipts], [n for n in names if n in self.of_receipts]


def _key_columns(lines: Raw, headers: Raw, options: ReadOptions) -> dict[str, str]:
    def inferred(raw: Raw) -> list[str]:
        others: dict[str, list[str]] = {role: [] for role in ROLES if role != "basket"}
        return inferred_roles(raw, options, others, []).get("basket", [])

    named = [found for name in options.basket_col if (found := find_column(lines.kinds, name))]
    if not (key := named if options.basket_col else inferred(lines)):
        raise InputError(
            f"input.headers is joined by the basket's key, and none was found among the columns of {lines.place}: "
            f"{comma_separated(list(lines.kinds))}.\nName it with --basket-col."
        )
    theirs = {name: found for name in key if (found := find_column(headers.kinds, name))}
    # A database calls a table's own key `id`.
    if len(key) == 1 and not theirs and (found := find_column(headers.kinds, "id")) and not inferred(headers):
        return {key[0]: found}
    for name in (name for name in key if name not in theirs):
        raise InputError(
            f'{headers.place} has no column "{name}", by which it is joined to the lines. '
            f"Its columns are: {comma_separated(list(headers.kinds))}.\n"
            "Name a key that both have with --basket-col, or write the join as input.query."
        )
    return theirs


def _dealt(
    tables: Blocks[pa.Table], key: Sequence[str], n_tasks: int, *, is_receipts: bool
) -> Blocks[tuple[int, tuple[bool, pa.Table]]]:
    """The rows by task, with their key as one text, since the two sides may hold it in different types."""

    def keyed(table: pa.Table) -> pa.Table:
        parts = (
            read_distinct(table[name], partial(as_ids, alone=len(key) == 1)).cast(pa.string()) for name in key
        )
        table = table.append_column(_KEY, pc.binary_join_element_wise(*parts, "\0"))
        if is_receipts and DROPPED in table.column_names:
            return table.filter(table[DROPPED].is_null()).drop_columns(DROPPED)
        return table

    return dealt_by(tables.map(keyed), [_KEY], n_tasks).map(lambda sent: (sent[0], (is_receipts, sent[1])))


def _joined(
    none: pa.Table, key: Sequence[str], place: str, arriving: Iterator[tuple[bool, pa.Table]]
) -> Iterator[pa.Table]:
    """A task's receipts arrive before its lines. `none` has the columns that they add, for a task that gets none."""
    receipts = none.append_column(_KEY, pa.array([], pa.string()))
    for is_receipts, run in groupby(arriving, itemgetter(0)):
        tables = map(itemgetter(1), run)
        if is_receipts:
            receipts = _one_for_each_key(pa.concat_tables(tables), key, place)
            continue
        for lines in gathered(tables):
            found = pc.index_in(lines[_KEY], receipts[_KEY].combine_chunks(), skip_nulls=True)
            for name in none.column_names:
                lines = lines.append_column(name, receipts[name].take(found))
            # A line with no key is dropped later, for that reason.
            reasons = pc.if_else(pc.and_(found.is_null(), lines[_KEY].is_valid()), NO_RECEIPT, NO_TEXT)
            yield dropping(lines.drop_columns(_KEY), reasons)


def _one_for_each_key(receipts: pa.Table, key: Sequence[str], place: str) -> pa.Table:
    """A receipt may be stated twice, but not in two ways."""
    receipts = receipts.filter(receipts[_KEY].is_valid()).combine_chunks()
    if len(receipts[_KEY].unique()) == len(receipts):
        return receipts
    stated = [name for name in receipts.column_names if name not in (*key, FILE)]
    receipts = receipts.group_by(stated, use_threads=False).aggregate([])
    counts = pc.value_counts(receipts[_KEY])
    for value in counts.field("values").filter(pc.greater(counts.field("counts"), 1))[:1].to_pylist():
        raise InputError(
            f"{place} has differing rows for {' + '.join(key)} {value.replace(chr(0), ' + ')}.\n"
            "If numbers recur across stores or days, name each column of the key with --basket-col. "
            "Otherwise choose one row for each receipt with input.query."
        )
    return receipts
