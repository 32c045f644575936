"""The product table: names, categories and margins, and the levels that items roll up to."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from mba_spark.arguments import normal_label
from mba_spark.errors import InputError
from mba_spark.reading.columns import find_column, name_key, require_column

_KEYS = ("item", "item_id", "product_id", "sku", "stock_code", "product", "code")
_NAMES = ("name", "product_name", "item_name", "description", "product_description", "title")
_CATEGORIES = ("category", "product_category", "category_name")
_LEVEL_NAME = re.compile(
    r"level\d|department|division|category|commodity|class|family|group|aisle|section|type"
)
_PLACE = "The product table"
_NOT_GOODS = re.compile(
    r"^none$|^adjustment$|postage|^carriage$|carrier bag|shopping bag|gasoline|^fuel$", re.IGNORECASE
)

Row = dict[str, str | None]


@dataclass(frozen=True)
class Products:
    """By the label that is mined. `level_of` gives that label for each item, where a level is mined."""

    names: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, str] = field(default_factory=dict)
    margins: Mapping[str, float] = field(default_factory=dict)
    level_of: Mapping[str, str] | None = None
    known: frozenset[str] = frozenset()

    def not_goods(self, labels: Sequence[str]) -> list[str]:
        """Those that seem by name to be a charge, a bag or fuel: nothing to bundle or to replace."""
        return [label for label in labels if _NOT_GOODS.search(self.names.get(label, label))]


def read_products(
    table: pa.Table,
    *,
    item_col: str | None = None,
    key_col: str | None = None,
    name_col: Sequence[str] = (),
    category_col: str | None = None,
    margin_col: str | None = None,
    hierarchy: Sequence[str] = (),
    level: str | None = None,
) -> Products:
    """Make sense of a table of text. `item_col` is what the till lines call the key."""
    columns = table.column_names

    def named(name: str, setting: str) -> str:
        return require_column(columns, name, place=_PLACE, option=setting)

    def chosen(given: str | None, setting: str, usual: Sequence[str]) -> str | None:
        if given:
            return named(given, f"--set products.{setting}=")
        return next(filter(None, (find_column(columns, name) for name in usual)), None)

    key = chosen(key_col, "key_col", (item_col or "item", *_KEYS)) or columns[0]
    levels = [named(name, "--set products.hierarchy=") for name in hierarchy] or sorted(
        (name for name in columns if name != key and _LEVEL_NAME.search(name_key(name))),
        key=lambda name: len(table[name].unique()),
    )
    rows = _by_key(table, key)
    category = chosen(category_col, "category_col", (*_CATEGORIES, *levels[:1]))
    if level and (column := named(level, "--level")) != key:
        parents = levels[: levels.index(column)] if column in levels else []
        level_of = _level_labels(rows, column, parents)
        above = category if category in parents else next(reversed(parents), None)
        categories = {
            level_of[item]: value for item, value in _values(rows, above).items() if item in level_of
        }
        return Products(categories=categories, level_of=level_of, known=frozenset(rows))
    parts: Sequence[str | None] = [named(name, "--set products.name_col=") for name in name_col] or [
        chosen(None, "", _NAMES)
    ]
    if parts == [None] and all(any(map(str.isdigit, item)) for item in rows):
        parts = [*levels[-1:]]
    names = {
        item: " ".join(filter(None, (row[part] for part in parts if part))) for item, row in rows.items()
    }
    margins = _values(rows, chosen(margin_col, "margin_col", ("margin", "gross_margin", "margin_rate")))
    return Products(
        names={item: name for item, name in names.items() if name},
        categories=_values(rows, category),
        margins={item: _margin(item, text) for item, text in margins.items()},
        known=frozenset(rows),
    )


def distinct_names(names: Mapping[str, str], items: Sequence[str]) -> dict[str, str]:
    """Names for these items. Where two would share a name, each gets its code as well."""
    uses = Counter(names.get(item, item) for item in items)
    return {
        item: name if uses[name] == 1 else f"{name} ({item})" for item in items if (name := names.get(item))
    }


def _by_key(table: pa.Table, key: str) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in table.filter(table[key].is_valid()).to_pylist():
        if rows.setdefault(normal_label(row[key]), row) != row:
            raise InputError(
                f'{_PLACE} has different rows for {key} "{row[key]}".\n'
                "Keep one row for each product, or name the right key with --set products.key_col=."
            )
    return rows


def _values(rows: Mapping[str, Row], column: str | None) -> dict[str, str]:
    return {item: normal_label(value) for item, row in rows.items() if column and (value := row[column])}


def _level_labels(rows: Mapping[str, Row], column: str, parents: Sequence[str]) -> dict[str, str]:
    """A value that stands under several parents is several things, and is told apart by them."""
    values = _values(rows, column)
    paths = {item: tuple(rows[item][parent] or "none" for parent in reversed(parents)) for item in values}
    under: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for item, value in values.items():
        under[value].add(paths[item])
    labels = {}
    for value, own in under.items():
        differing = [depth for depth in range(len(parents)) if len({path[depth] for path in own}) > 1]
        needed = (
            differing[:1]
            if differing and len({path[differing[0]] for path in own}) == len(own)
            else differing
        )
        for path in own:
            labels[value, path] = (
                f"{value} ({', '.join(path[depth] for depth in needed)})" if needed else value
            )
    return {item: labels[value, paths[item]] for item, value in values.items()}


def _margin(item: str, text: str) -> float:
    number = re.fullmatch(r"(-?\d*[.,]?\d+(?:[eE]-\d+)?)\s*(%?)", text)
    share = float(number[1].replace(",", ".")) / (100 if number[2] else 1) if number else None
    if share is None or share > 1:
        raise InputError(
            f'{_PLACE} gives "{item}" the margin "{text}".\n'
            "A margin is a share of the price, written as 0.35 or 35%."
        )
    return share
