"""The product table: names, categories and margins, and the levels that items roll up to."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pyarrow as pa

from mba_spark.baskets.hierarchy import Hierarchy, Path, inferred_levels
from mba_spark.baskets.packed import Baskets
from mba_spark.errors import InputError
from mba_spark.kernels.rows import Array
from mba_spark.reading.column_names import find_column, require_column
from mba_spark.settings.checks import normal_label
from mba_spark.text.goods import seems_not_goods
from mba_spark.text.naming import Naming

_KEYS = ("item", "item_id", "product_id", "sku", "stock_code", "product", "code")
_NAMES = (
    *("name", "product_name", "item_name", "title", "product_title", "item_title", "product", "item"),
    *("short_description", "description", "product_description", "item_description"),
)
_CATEGORIES = ("category", "product_category", "category_name")
_PLACE = "The product table"
_MOST_WORDS_IN_NAME = 30

Row = dict[str, str | None]


@dataclass(frozen=True)
class Products:
    """By the label that is mined. `level_of` gives that label for each item, where a level is mined.

    `margins` are then by item until `rolled_up`. `also_not_goods` and `also_goods` are the user's changes to the
    list of what is not goods.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, str] = field(default_factory=dict)
    margins: Mapping[str, float] = field(default_factory=dict)
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    level_of: Mapping[str, str] | None = None
    known: frozenset[str] = frozenset()
    also_not_goods: Sequence[str] = ()
    also_goods: Sequence[str] = ()

    def not_goods(self, labels: Sequence[str]) -> list[str]:
        """Those of the labels that stand for a charge, a bag, fuel or the like."""
        naming = Naming(labels, self.names)
        added, taken = (
            {label for word in words for label in naming.resolve(word)}
            for words in (self.also_not_goods, self.also_goods)
        )

        def is_listed(label: str) -> bool:
            if self.level_of and seems_not_goods(label.partition(" (")[0]):
                # A level's label may end with the parents that tell it apart.
                return True
            return seems_not_goods(self.names.get(label, label).removesuffix(f" ({label})"))

        return [label for label in labels if label not in taken and (label in added or is_listed(label))]

    def rolled_up(self, revenue_of: Mapping[str, float]) -> "Products":
        """With a margin for each label of the level that is mined."""
        if self.level_of is None:
            return self
        items = [item for item in revenue_of if item in self.level_of]
        labels, label = np.unique([self.level_of[item] for item in items], return_inverse=True)
        rates = mean_margins(
            lambda values: np.bincount(label, values, len(labels)),
            np.array([revenue_of[item] for item in items]),
            self.margins_of(items),
        )
        return replace(
            self, margins=dict(zip(labels.tolist(), rates.tolist(), strict=True)) if self.margins else {}
        )

    def margins_of(self, labels: Sequence[str]) -> Array:
        """NaN where none is known."""
        return np.array([self.margins.get(label, np.nan) for label in labels])

    def goods_in(self, baskets: Baskets) -> Baskets:
        """The baskets to advise from: in their census, what is not goods was never sold.

        Every stage passes over items below its threshold, so this needs no pass over the data, and it
        changes no code, no basket's size and no other item's count.
        """
        census = baskets.census
        labels = census.labels.to_pylist()
        barred = set(self.not_goods(labels))
        is_goods = np.array([label not in barred for label in labels], np.bool_)
        return replace(
            baskets,
            census=replace(
                census, freq=census.freq * is_goods, total_basket_size=census.total_basket_size * is_goods
            ),
        )


def mean_margins(summed: Callable[[Array], Array], revenue: Array, margins: Array) -> Array:
    """For groups of items, the mean margin by revenue. NaN unless items with half of that revenue have one."""
    weight = np.abs(revenue)
    known = summed(weight * ~np.isnan(margins))
    is_known = (known > 0) & (2 * known >= summed(weight))
    return np.divide(
        summed(weight * np.nan_to_num(margins)), known, np.full(len(known), np.nan), where=is_known
    )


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
    rows, category = _by_key(table, key), chosen(category_col, "category_col", _CATEGORIES)
    levels = [named(name, "--set products.hierarchy=") for name in hierarchy] or inferred_levels(
        table.drop_columns(key), category
    )
    category = category or next(iter(levels), None)
    margin_texts = _values(rows, chosen(margin_col, "margin_col", ("margin", "gross_margin", "margin_rate")))
    known = Products(
        margins={item: _margin(item, text) for item, text in margin_texts.items()}, known=frozenset(rows)
    )
    if level and (column := named(level, "--level")) != key:
        return _at_level(known, _hierarchy(rows, levels if column in levels else [column], category), column)
    whole = _hierarchy(rows, _with_category(table, levels, category), category)
    parts = [named(name, "--set products.name_col=") for name in name_col] or [
        *filter(None, [_name_column(table.drop_columns(key))])
    ]
    names = {item: " ".join(filter(None, (row[part] for part in parts))) for item, row in rows.items()}
    if not parts and levels and all(any(map(str.isdigit, item)) for item in rows):
        names = whole.value_names(whole.levels.index(levels[-1]))
    names = {item: name for item, name in names.items() if name}
    return replace(known, names=names, categories=_values(rows, category), hierarchy=whole)


def _with_category(table: pa.Table, levels: list[str], category: str | None) -> list[str]:
    """A category that is no level of the hierarchy is reviewed all the same, below those with fewer values."""
    if category is None or category in levels:
        return levels
    at = sum(len(table[name].unique()) <= len(table[category].unique()) for name in levels)
    return [*levels[:at], category, *levels[at:]]


def _hierarchy(rows: Mapping[str, Row], levels: Sequence[str], category: str | None) -> Hierarchy:
    normal = cache(lambda path: tuple(normal_label(value or "") or None for value in path))
    path_of: dict[str, Path] = {
        item: normal(tuple(map(row.get, levels))) for item, row in rows.items() if levels
    }
    return Hierarchy(tuple(levels), path_of, category)


def _at_level(known: Products, whole: Hierarchy, level: str) -> Products:
    depth = whole.levels.index(level)
    above = whole.above(depth)
    at = above.levels.index(above.category) if above.category else 0
    categories = {label: value for label, path in above.path_of.items() if path and (value := path[at])}
    return replace(known, categories=categories, hierarchy=above, level_of=whole.label_of(depth))


def distinct_names(names: Mapping[str, str], items: Sequence[str]) -> dict[str, str]:
    """Names for these items. Where two would share a name, each gets its code as well."""
    uses = Counter(names.get(item, item) for item in items)
    return {
        item: name if uses[name] == 1 else f"{name} ({item})" for item in items if (name := names.get(item))
    }


def _name_column(table: pa.Table) -> str | None:
    """The first column with a name's header whose values are mostly neither codes nor sentences."""
    for column in filter(None, (find_column(table.column_names, name) for name in _NAMES)):
        values = table[column].drop_null().to_pylist()
        if 2 * sum(map(_is_name, values)) > len(values):
            return column
    return None


def _is_name(text: str) -> bool:
    words = text.split()
    is_code = len(words) == 1 and bool(re.search(r"\d", text)) and text.isascii()
    is_sentence = len(words) > 3 and bool(re.search(r"[a-z]{4}[.!]$|</\w+>", text))
    return not (is_code or is_sentence or len(words) > _MOST_WORDS_IN_NAME)


def _by_key(table: pa.Table, key: str) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row in table.filter(table[key].is_valid()).to_pylist():
        if rows.setdefault(normal_label(row[key]), row) != row:
            raise InputError(
                f'{_PLACE} has different rows for {key} "{row[key]}".\n'
                "Keep one row for each product. If another column holds the lines' items, name it in products.key_col."
            )
    return rows


def _values(rows: Mapping[str, Row], column: str | None) -> dict[str, str]:
    return {item: normal_label(value) for item, row in rows.items() if column and (value := row[column])}


def _margin(item: str, text: str) -> float:
    number = re.fullmatch(r"(-?\d*[.,]?\d+(?:[eE]-\d+)?)\s*(%?)", text)
    share = float(number[1].replace(",", ".")) / (100 if number[2] else 1) if number else None
    if share is None or share > 1:
        raise InputError(
            f'{_PLACE} gives "{item}" the margin "{text}".\n'
            "A margin is a share of the price, written as 0.35 or 35%."
        )
    return share
