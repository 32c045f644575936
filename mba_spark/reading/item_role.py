"""Where each layout keeps its items, and the refusal of an input that has another layout."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from mba_spark.errors import ConfigError, InputError
from mba_spark.reading import shapes
from mba_spark.reading.column_names import comma_separated, name_key, option_for
from mba_spark.reading.cures import Cure, Misread
from mba_spark.reading.known_names import ROW_TOTALS, fits, is_numbered_item, item_number
from mba_spark.reading.labels import MISSING, shown
from mba_spark.reading.layouts import FLAGS, MATRIX_CURE, is_bracketed
from mba_spark.reading.numbers import has_digit, readings
from mba_spark.reading.raw import Raw
from mba_spark.reading.roles import Roles, naming, several_fit
from mba_spark.reading.shapes import refuse_layout, repeats
from mba_spark.reading.unused import fitting, likeliest_basket, unused_columns
from mba_spark.settings.input import ReadOptions

# Among this many baskets, some hold more than one item.
_ROWS_FOR_A_LIST = 50


class BasketItems(NamedTuple):
    columns: list[str]
    # Whether one column lists the items, and how; otherwise each cell is an item.
    separator: str | None
    # What fills up the rows that are shorter than the longest.
    padding: Sequence[str] = ()


def check_lines(raw: Raw, roles: Roles, given: Roles, time: Sequence[str], notes: list[str]) -> None:
    """Refuse lines that lack a basket or an item. Failing all else, a customer's visit is a basket."""
    items = roles.get("item") or [name for name, kind in raw.kinds.items() if kind == "list"][:1]
    if items and (raw.kinds[items[0]] == "list" or _holds_lists(raw, roles, items[0])):
        refuse_layout(raw.place, "lines", "baskets", item_col=items[0])
    if "name" in roles and "item" not in given:
        _refuse_line_numbers(raw, items[0], roles["name"][0])
    visit = [*roles.get("customer", []), *time]
    used = {*time}.union(*roles.values())
    if "basket" not in roles and len(visit) == 2 and set(raw.kinds) <= used:
        roles["basket"] = visit
        notes.append(
            f"There is no receipt number, so a basket is all lines with the same {' and '.join(visit)}."
        )
    if not (missing := [role for role in ("basket", "item") if role not in roles]):
        return
    if shapes.looks_like_matrix(raw.sample_rows([name for name in raw.kinds if name not in used])):
        refuse_layout(raw.place, "lines", "matrix")
    if _is_ragged(raw, raw.sample_rows(list(raw.kinds))):
        refuse_layout(raw.place, "lines", "baskets")
    cures = []
    if change := _by_values(raw, roles, [name for name in raw.kinds if name not in used]):
        cures.append(Cure("The values suggest {}.", change))
    if missing == ["basket"] and len(visit) == 2:
        cures.append(Cure("For a customer's visit, use {}.", naming("basket", *visit)))
    if "item" in missing and not change:
        cures.append(Cure("If each row is a basket, use {}.", {"layout": "baskets"}))
    closing = f"Any column can be named, with {' and '.join(map(option_for, missing))}."
    passed_over = "".join(f" {note}" for note in notes if "was not taken for the" in note)
    raise Misread(
        f"{raw.place} has no column that is plainly the {' or the '.join(missing)}.{passed_over} "
        f"Its columns are: {comma_separated(list(raw.kinds))}.",
        cures,
        closing + " With --no-header, columns go by number." * (len(missing) > 1),
    )


def _by_values(raw: Raw, roles: Roles, free: list[str]) -> dict[str, object]:
    """The options for whichever of the basket and the item is missing, if the first rows show both."""
    change: dict[str, object] = {}
    if "basket" not in roles:
        if not (basket := likeliest_basket(raw, unused_columns(raw, roles, free))):
            return {}
        roles, free = roles | {"basket": [basket]}, [name for name in free if name != basket]
        change |= naming("basket", basket)
    if "item" not in roles:
        sample = raw.sample(fitting(unused_columns(raw, roles, free), "item"))
        if not sample:
            return {}
        # A line's own id never repeats, and a category has fewer values than the item.
        item = max(sample, key=lambda name: (repeats(sample[name]), len(set(sample[name]))))
        change |= naming("item", item)
    return change


def lists_its_items(raw: Raw, roles: Roles) -> bool:
    """Whether both the heading and the values of the item's column say that it holds lists."""
    plurals = [name for name in roles.get("item", []) if name_key(name).endswith(("s", "list"))]
    return any(_holds_lists(raw, roles, name) for name in plurals)


def _refuse_line_numbers(raw: Raw, item: str, name: str) -> None:
    """A web shop's item_id is often the number of the order line, and not of the product."""
    codes, names = raw.sample([item, name]).values()
    names = [value for value in names if value]
    if len(names) > _ROWS_FOR_A_LIST and not repeats(codes) and 2 * len(set(names)) < len(names):
        raise Misread(
            f'{raw.place}: column "{item}" never repeats, though "{name}" does, so it may number the lines.',
            [Cure("Name the product's column, as in {}.", naming("item", name))],
        )


def basket_items(
    raw: Raw, options: ReadOptions, roles: Roles, free: list[str], notes: list[str]
) -> BasketItems:
    """`free` are the columns that have no other role."""
    numbered = [name for name in free if is_numbered_item(name)]
    if len(numbered) > 1 and "item" not in roles:
        if min(map(item_number, numbered)) > 1:
            # The first of Item, Item2, Item3 has no number.
            numbered = [name for name in free if name in numbered or is_numbered_item(f"{name}1")]
        notes.extend(_no_item_note(name) for name in free if name not in numbered)
        return _ragged(raw, numbered)
    column = _list_column(raw, roles, free)
    if column and raw.kinds[column] == "list":
        return BasketItems([column], ",")
    if column and raw.overflows and column == [name for name in raw.kinds if name not in raw.partitions][-1]:
        return BasketItems([column], None)
    cells = [column] if column else _without_totals(raw, free, notes)
    used = {name: values for name, values in raw.sample(cells).items() if column or any(values)}
    if "item" not in roles and raw.settings.get("header", True) and (listing := _only_list_among(used)):
        if not all(has_digit(cell) for name in used if name != listing for cell in used[name] if cell):
            raise Misread(
                f'{raw.place}: column "{listing}" seems to list items, and other columns hold words too.',
                [
                    Cure("If it lists the items, use {}.", naming("item", listing)),
                    Cure("If each cell is one item, use {}.", naming("item", "none")),
                ],
            )
        notes.extend(_no_item_note(name) for name in used if name != listing)
        used = {listing: used[listing]}
    if len(used) == 1:
        ((name, values),) = used.items()
        separator = options.list_separator or shapes.list_separator(values)
        if separator or any(map(is_bracketed, values)):
            return BasketItems([name], separator or ",")
        separator = _rare_separator(values)
        only_singles = len(values) > _ROWS_FOR_A_LIST and not any(separator in value for value in values)
        if (column and only_singles) or (roles.get("basket") and repeats(raw.sample_rows(roles["basket"]))):
            refuse_layout(raw.place, "baskets", "lines")
        if column:
            return BasketItems([name], separator)
    _check_cells(raw, options, roles, cells)
    return _ragged(raw, cells)


def _only_list_among(sample: dict[str, list[str]]) -> str | None:
    """The one column that holds lists, where the other columns hold none of their items."""
    separators = {name: mark for name, values in sample.items() if (mark := shapes.list_separator(values))}
    if len(separators) != 1:
        return None
    [(listing, mark)] = separators.items()
    listed = {item.strip() for cell in sample[listing] for item in (cell, *cell.split(mark)) if item}
    others = (cell for name, values in sample.items() if name != listing for cell in values)
    return listing if listed.isdisjoint(others) else None


def _ragged(raw: Raw, cells: list[str]) -> BasketItems:
    """Where all rows are equally long, a word such as "nan" that no item ever follows is padding."""
    rows = raw.sample_rows(cells)
    words = {cell for row in rows for cell in row if cell.lower() in MISSING}
    before_items = {cell for row in rows for cell, after in pairwise(row) if after not in words}
    return BasketItems(cells, None, [] if "" in words or len(cells) < 2 else sorted(words - before_items))


def _list_column(raw: Raw, roles: Roles, free: list[str]) -> str | None:
    """The one column that lists each basket's items, if its name or type says so."""
    arrays = [name for name in free if raw.kinds[name] == "list"]
    found = roles.get("item") or next(iter(fits("item", arrays or free)), arrays)
    if len(found) > 1:
        raise several_fit(f"{raw.place} has several columns that may list the items", "item", found)
    return found[0] if found else None


def _no_item_note(name: str) -> str:
    return f"Column {name} was not taken for an item."


def matrix_items(raw: Raw, roles: Roles, free: list[str], notes: list[str]) -> list[str]:
    if "item" in roles:
        raise ConfigError("In the matrix layout every column is an item. Leave --item-col out.")
    items = _without_totals(raw, free, notes)
    sample = raw.sample([name for name in items if raw.kinds[name] != "boolean"])
    for name, values in sample.items():
        if fits("item", [name]) and not shapes.is_flag_column(values):
            refuse_layout(raw.place, "matrix", "baskets" if shapes.list_separator(values) else "lines")
    for name, values in sample.items():
        where = f'{raw.place}: column "{name}"'
        words = [value for value in values if value.lower() not in FLAGS and not readings(value)]
        if 2 * len(words) > sum(map(bool, values)):
            if _is_ragged(raw, raw.sample_rows(items)):
                refuse_layout(raw.place, "matrix", "baskets")
            raise InputError(f"{where} holds {shown(words[0])}.\n{MATRIX_CURE}")
        if shapes.looks_like_ids(values):
            raise InputError(f"{where} has another number in every row, as an id has.\n{MATRIX_CURE}")
    cells = [value.lower() for values in sample.values() for value in values]
    lacks_nothing = (
        len(sample) == len(items) and len(cells) > 100 and all(FLAGS.get(cell, 1) for cell in cells)
    )
    if not items or lacks_nothing:
        refuse_layout(raw.place, "matrix", "baskets")
    return items


def _is_ragged(raw: Raw, rows: list[tuple[str, ...]]) -> bool:
    """Where rows are baskets, what was taken for the header is often one too."""
    header_is_data = any(cell in raw.kinds for row in rows for cell in row if not cell.isdigit())
    return header_is_data or shapes.looks_ragged(rows) or sum(map(is_numbered_item, raw.kinds)) > 1


def _holds_lists(raw: Raw, roles: Roles, item: str) -> bool:
    """Whether each row has its own basket and a list for an item. Typed inputs are judged once counted."""
    if not raw.is_cells:
        return False
    values = raw.sample([item])[item]
    unique = "basket" not in roles or not repeats(raw.sample_rows(roles["basket"]))
    # At the top of a file that is sorted by item, no basket repeats either.
    is_sorted = 2 * sum(a == b for a, b in pairwise(values)) > max(len(values), _ROWS_FOR_A_LIST)
    return len(values) > 2 and unique and not is_sorted and shapes.list_separator(values) is not None


def _check_cells(raw: Raw, options: ReadOptions, roles: Roles, cells: list[str]) -> None:
    rows = raw.sample_rows(cells)
    if not cells:
        raise InputError(
            f"{raw.place} has no column left for items. Its columns are: {comma_separated(list(raw.kinds))}."
        )
    if shapes.looks_like_matrix(rows[1:]):
        refuse_layout(raw.place, "baskets", "matrix")
    first = [row[0] for row in rows[1:]]
    others = [cell for row in rows[1:] for cell in row[1:] if cell]
    numbered = len(first) > 2 and all(map(has_digit, first))
    before_words = numbered and 2 * sum(not has_digit(cell) for cell in others) > len(others)
    rising = (
        len(first) > 3 and all(map(str.isdecimal, first)) and all(int(a) < int(b) for a, b in pairwise(first))
    )
    if "basket" not in roles and (before_words or rising):
        raise Misread(
            f'{raw.place} begins each row with a number, such as "{first[0]}", that seems to be no item.',
            [
                Cure("If it is the basket's id, use {}.", naming("basket", cells[0])),
                Cure("If it is an item, use {}.", naming("basket", "none")),
                Cure("With one item in a row, use {}.", {"layout": "lines"}),
            ],
        )
    if roles.get("basket") and before_words and not repeats(first):
        raise Misread(
            f'{raw.place}: column "{cells[0]}" has another number in every row, as an id has.',
            [Cure("If it holds no item, use {}.", naming("ignore", *options.ignore_col, cells[0]))],
        )


def _without_totals(raw: Raw, free: list[str], notes: list[str]) -> list[str]:
    named = raw.sample([name for name in free if name_key(name) in ROW_TOTALS])
    totals = [name for name, values in named.items() if not shapes.is_flag_column(values)]
    notes.extend(_no_item_note(name) for name in totals)
    return [name for name in free if name not in totals]


def _rare_separator(values: list[str]) -> str:
    return next((mark for mark in "|;" if any(mark in value for value in values)), ",")
