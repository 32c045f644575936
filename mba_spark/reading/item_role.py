"""Where each layout keeps its items, and the refusal of an input that has another layout."""

from typing import NamedTuple

from mba_spark.errors import InputError
from mba_spark.reading.cells import CellInput
from mba_spark.reading.columns import listed, name_key, with_value
from mba_spark.reading.headers import ROW_TOTALS, fits, is_numbered_item
from mba_spark.reading.layouts import FLAGS, MATRIX_CURE, is_bracketed
from mba_spark.reading.numbers import readings
from mba_spark.reading.options import ReadOptions
from mba_spark.reading.raw import Raw
from mba_spark.reading.roles import Roles, option_for
from mba_spark.reading.shapes import (
    is_flag_column,
    list_separator,
    looks_like_ids,
    looks_like_matrix,
    looks_ragged,
    refuse_layout,
    repeats,
)


class BasketItems(NamedTuple):
    columns: list[str]
    # Whether one column lists the items, and how; otherwise each cell is an item.
    separator: str | None


def check_lines(raw: Raw, roles: Roles, notes: list[str]) -> None:
    """Refuse lines that lack a basket or an item. A customer's day serves as a basket if nothing else could."""
    items = roles.get("item") or [name for name, kind in raw.kinds.items() if kind == "list"][:1]
    if items and (raw.kinds[items[0]] == "list" or _holds_lists(raw, roles, items[0])):
        refuse_layout(raw.place, "lines", "baskets", " " + with_value("--item-col", items[0]))
    visit = [*roles.get("customer", []), *roles.get("time", [])]
    if (
        "basket" not in roles
        and len(visit) == 2
        and set(raw.kinds) <= {name for names in roles.values() for name in names}
    ):
        roles["basket"] = visit
        notes.append(
            f"There is no receipt number, so a basket is all lines with the same {' and '.join(visit)}."
        )
    missing = [role for role in ("basket", "item") if role not in roles]
    if not missing:
        return
    rows = _rows(raw, list(raw.kinds))
    if looks_like_matrix(rows):
        refuse_layout(raw.place, "lines", "matrix")
    if looks_ragged(rows) or sum(map(is_numbered_item, raw.kinds)) > 1:
        refuse_layout(raw.place, "lines", "baskets")
    cure = f"Name {'them' if len(missing) > 1 else 'it'} with {' and '.join(map(option_for, missing))}."
    if "basket" in missing and len(visit) == 2:
        cure += (
            f" For a customer's visit, use {' '.join(with_value('--basket-col', name) for name in visit)}."
        )
    elif len(missing) > 1:
        cure += " With --no-header, columns go by number. If each row is a basket, use --layout baskets."
    raise InputError(
        f"{raw.place} has no column that is plainly the {' or the '.join(missing)}. "
        f"Its columns are: {listed(list(raw.kinds))}.\n{cure}"
    )


def basket_items(
    raw: Raw, options: ReadOptions, roles: Roles, free: list[str], notes: list[str]
) -> BasketItems:
    """`free` are the columns that have no other role."""
    lists = [name for name in free if raw.kinds[name] == "list"]
    named = [tier[0] for tier in fits("item", lists or free) if len(tier) == 1]
    ragged = sum(map(is_numbered_item, free)) > 1
    column = next(iter(roles.get("item") or ([] if ragged else named) or lists), None)
    if len(lists) > 1 and not named and "item" not in roles:
        raise InputError(
            f"{raw.place} has several array columns: {listed(lists)}. Choose one with --item-col."
        )
    if column and raw.kinds[column] == "list":
        return BasketItems([column], ",")
    cells = _without_totals(raw, free, notes) if column is None else [column]
    sample = raw.sample(cells)
    used = [name for name in cells if any(sample[name])]
    if column or len(used) == 1:
        values = sample[column or used[0]]
        separator = options.list_separator or list_separator(values)
        bracketed = any(values) and all(is_bracketed(value) for value in values if value)
        if (
            not bracketed
            and not options.list_separator
            and "basket" in roles
            and repeats(_rows(raw, roles["basket"]))
            and not separator
        ):
            refuse_layout(raw.place, "baskets", "lines")
        if separator or bracketed or (column and len(free) == 1) or "item" in roles:
            return BasketItems([column or used[0]], separator or _rare_separator(values))
        cells = _without_totals(raw, free, notes)
    _check_cells(raw, roles, cells)
    return BasketItems(cells, None)


def matrix_items(raw: Raw, roles: Roles, free: list[str], notes: list[str]) -> list[str]:
    if "item" in roles:
        raise InputError(
            "In the matrix layout every column is an item, so --item-col has no meaning. Leave it out."
        )
    items = _without_totals(raw, free, notes)
    sample = raw.sample([name for name in items if raw.kinds[name] != "boolean"])
    for name, values in sample.items():
        words = [value for value in values if value.lower() not in FLAGS and not readings(value)]
        if 2 * len(words) > sum(map(bool, values)):
            if "basket" in roles and fits("item", free):
                refuse_layout(
                    raw.place, "matrix", "baskets" if not repeats(_rows(raw, roles["basket"])) else "lines"
                )
            if looks_ragged(_rows(raw, items)):
                refuse_layout(raw.place, "matrix", "baskets")
            raise InputError(f'{raw.place}: column "{name}" holds "{words[0][:60]}".\n{MATRIX_CURE}')
        if looks_like_ids(values):
            raise InputError(
                f'{raw.place}: column "{name}" has another number in every row, as an id has.\n{MATRIX_CURE}'
            )
    if len(items) < 2 or (
        sample and fits("item", items) and "basket" in roles and repeats(_rows(raw, roles["basket"]))
    ):
        refuse_layout(raw.place, "matrix", "lines" if "basket" in roles else "baskets")
    return items


def _holds_lists(raw: Raw, roles: Roles, item: str) -> bool:
    """Whether each row has its own basket and a list for an item. Typed inputs are spared the look."""
    if not isinstance(raw, CellInput):
        return False
    values = raw.sample([item])[item]
    unique = "basket" not in roles or not repeats(_rows(raw, roles["basket"]))
    return len(values) > 2 and unique and list_separator(values) is not None


def _check_cells(raw: Raw, roles: Roles, cells: list[str]) -> None:
    rows = _rows(raw, cells)
    if not cells or looks_like_matrix(rows[1:]):
        refuse_layout(raw.place, "baskets", "matrix" if cells else "lines")
    first = [row[0] for row in rows[1:]]
    others = [cell for row in rows[1:] for cell in row[1:] if cell]
    numbered = len(first) > 2 and all(any(char.isdigit() for char in cell) for cell in first)
    if (
        "basket" not in roles
        and numbered
        and 2 * sum(not any(map(str.isdigit, cell)) for cell in others) > len(others)
    ):
        option = with_value("--basket-col", cells[0])
        raise InputError(
            f'{raw.place} begins each row with a number, such as "{first[0]}", that seems to be no item.\n'
            f"If it is the basket's id, use {option}; with one item in a row, use --layout lines."
        )


def _without_totals(raw: Raw, free: list[str], notes: list[str]) -> list[str]:
    totals = [name for name in free if name_key(name) in ROW_TOTALS]
    if totals:
        values = raw.sample(totals)
        totals = [name for name in totals if not is_flag_column(values[name])]
    notes.extend(f"Column {name} was not taken for an item." for name in totals)
    return [name for name in free if name not in totals]


def _rare_separator(values: list[str]) -> str:
    """Where hardly a cell lists several items: any usual separator, or spaces between numbers."""
    if any(" " in value for value in values) and all(
        value.replace(" ", "").isdigit() for value in values if value
    ):
        return " "
    return next((mark for mark in "|;" if any(mark in value for value in values)), ",")


def _rows(raw: Raw, names: list[str]) -> list[tuple[str, ...]]:
    return list(zip(*raw.sample(names).values(), strict=False))
