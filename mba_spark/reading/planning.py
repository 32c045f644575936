"""Deciding, on the driver, how an input is to be read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, groupby, pairwise
from typing import Any

import pyarrow as pa

from mba_spark.errors import ConfigError, InputError
from mba_spark.reading.column_names import find_column, name_key, option_for, require_column
from mba_spark.reading.counted_labels import count_spelling
from mba_spark.reading.cures import Cure, Misread
from mba_spark.reading.description import Reading, described_roles
from mba_spark.reading.header import UNNAMED_FIRST
from mba_spark.reading.item_role import BasketItems, basket_items, check_lines, lists_its_items, matrix_items
from mba_spark.reading.labels import MISSING, shown
from mba_spark.reading.layouts import split_cells
from mba_spark.reading.line_products import category_columns
from mba_spark.reading.lines import Plan
from mba_spark.reading.money import doubt_about_money, missing_quantity, money_roles
from mba_spark.reading.numbers import AMBIGUOUS, Marks, decimal_evidence, proven_mark, readings
from mba_spark.reading.raw import Raw, Wanted
from mba_spark.reading.roles import MEASURES, ROLES, Roles, export_roles, given_roles, inferred_roles
from mba_spark.reading.shapes import is_flag_column, repeats
from mba_spark.reading.statuses import status_columns
from mba_spark.reading.time_role import choose_time
from mba_spark.reading.unused import Unused, fitting, unused_columns
from mba_spark.reading.window import CALENDAR_DATE, date_partition
from mba_spark.settings.input import ReadOptions

_ROUNDED = re.compile(r"\d([.,]\d+)?E\+[12]\d")


def make_plan(
    raw: Raw,
    options: ReadOptions,
    keep: Sequence[str] = (),
    also: Sequence[str] = (),
    product_columns: Mapping[str, str] | None = None,
) -> tuple[Plan, Reading]:
    """`keep` are columns to hand on, where the input has them. `also` are read, for a condition to see.

    Unless `product_columns` is None, the lines stand in for the product table. It has the columns that the user
    named for that, each with the option that names it.
    """
    notes: list[str] = []
    given = given_roles(raw, options)
    inferred = inferred_roles(raw, options, given, notes)
    if options.layout == "lines" and given.get("basket") and lists_its_items(raw, given | inferred):
        return make_plan(raw, replace(options, layout="baskets"), keep, also, product_columns)
    _withdraw_misfits(raw, options, inferred, notes)
    time = choose_time(raw, options, given, notes)
    roles = {role: names for role, names in (given | inferred | time.roles).items() if names}
    kept = {name: column for name in keep if (column := find_column(raw.kinds, name)) is not None}
    if "status" not in given and (marking := status_columns(raw, _without_role(raw, roles))):
        roles["status"] = marking
    free = _without_role(raw, roles, *time.columns, *kept.values(), *raw.partitions)

    items = BasketItems([], None)
    with _naming_what_was_taken(roles):
        if options.layout == "lines":
            check_lines(raw, roles, given, time.columns[:1], notes)
        elif options.layout == "baskets":
            items = basket_items(raw, options, roles | given, free, notes)
            roles["item"] = items.columns
        else:
            roles["item"] = matrix_items(raw, roles, free, notes)
        roles = {role: roles[role] for role in ROLES if role in roles}
        counted = _count_spelling(raw, options, roles, items)
        categories = _product_columns(raw, options, roles, product_columns)
        serving = [*kept.values(), *also, *categories, *given.get("ignore", []), *raw.partitions]
        spare = _without_role(raw, roles, *serving, *time.columns[: bool(time.problem)])
        # In the other layouts a row has no single item.
        unused = unused_columns(raw, roles if options.layout == "lines" else {}, spare)
        if options.layout == "lines":
            _withhold_doubtful_money(raw, options, roles, given, unused, notes)
        # Dates that are not read still show receipt numbers that begin again each day.
        dates = (
            time.columns if time.problem else fitting(unused, "date") if "time" not in roles | given else []
        )
        unread = dates[0] if dates and "basket" in roles else None
        others = [*kept.values(), *also, *filter(None, [unread])]
        filled = _filled_down(raw, options, roles, [*others, *roles.get("status", [])])
        wanted = _wanted(raw, options, roles, items, others, is_filled=bool(filled))
        _check_kinds(raw, [*chain(*roles.values()), *kept.values()], roles, options)
        _check_unrounded(raw, [*roles.get("basket", []), *wanted.keys])

    has_quantities = options.layout == "matrix" and {raw.kinds[name] for name in roles["item"]} != {"boolean"}
    marks, segments = _marks(raw, options, roles), list(kept.values())
    plan = Plan(
        raw.place,
        options,
        roles,
        wanted,
        segments,
        marks,
        time.reader,
        items,
        filled,
        has_quantities,
        unread,
        counted,
    )
    return plan, Reading(
        description=f"{raw.place}: {options.layout} layout, {raw.form}",
        roles=_shown(roles, options)
        | ({"quantity": ["(the cells)"]} if has_quantities else {})
        | ({"category": categories} if categories else {}),
        unused=unused,
        columns=[name for name in raw.kinds if name != CALENDAR_DATE],
        kept=list(kept),
        notes=notes,
        time_problem=time.problem,
        has_clock=bool(time.reader and time.reader.has_clock),
        has_offsets=time.has_offsets,
        settings=_as_settings(raw, plan, time.columns if time.problem else ()),
    )


def _without_role(raw: Raw, roles: Roles, *also_taken: str) -> list[str]:
    # Row numbers from pandas or R begin again in each file, so they are neither an item nor a key.
    taken = {*also_taken, UNNAMED_FIRST, "__index_level_0__"}.union(*roles.values())
    return [name for name in raw.kinds if name not in taken]


def _count_spelling(raw: Raw, options: ReadOptions, roles: Roles, items: BasketItems) -> str | None:
    if options.layout == "matrix" or any(raw.kinds[name] != "text" for name in roles["item"]):
        return None
    baskets: list[Sequence[str]]
    if items.separator:
        cells = pa.array(raw.sample(roles["item"])[roles["item"][0]], pa.string())
        baskets = split_cells(cells, items.separator).drop_null().to_pylist()
    elif options.layout == "lines":
        # A quantity beside the labels shows that their numbers are something else.
        if "quantity" in roles and not options.counts_in_labels:
            return None
        rows = raw.sample_rows([*roles["item"], *roles["basket"]])
        baskets = [[row[0] for row in run] for _, run in groupby(rows, lambda row: row[1:])]
    else:
        baskets = [list(filter(None, row)) for row in raw.sample_rows(roles["item"])]
    return count_spelling(baskets, options, raw.place)


def _product_columns(
    raw: Raw, options: ReadOptions, roles: Roles, named: Mapping[str, str] | None
) -> list[str]:
    """The columns of the lines that describe their products."""
    if named is None or (options.layout != "lines" and not named):
        return []
    if options.layout != "lines":
        raise ConfigError(
            f"{next(iter(named.values())).rstrip('=')} names a column of the product table. "
            "Give that table with --products."
        )
    try:
        given = [require_column(list(raw.kinds), name, place=raw.place, option=named[name]) for name in named]
    except InputError as error:
        raise ConfigError(
            f"{error} If it is a column of the product table, give that with --products."
        ) from None
    return list(dict.fromkeys([*given, *category_columns(raw, roles["item"][0], _without_role(raw, roles))]))


def _withhold_doubtful_money(
    raw: Raw, options: ReadOptions, roles: Roles, given: Roles, unused: Unused, notes: list[str]
) -> None:
    if "quantity" in roles:
        unused |= {name: money_roles(raw, roles, name) for name in fitting(unused, "amount")}
    doubt = doubt_about_money(raw, roles, given, unused)
    if options.counts_in_labels and "unit_price" in roles and "quantity" not in roles:
        doubt = "No money was taken: the counts in the labels are not read as quantities. Use --amount-col."
    if doubt:
        notes.append(doubt)
        unused |= {name: [role] for role in ("amount", "unit_price") for name in roles.pop(role, [])}
    elif "quantity" not in roles | given:
        notes.extend(filter(None, [missing_quantity(raw, unused)]))


def _wanted(
    raw: Raw, options: ReadOptions, roles: Roles, items: BasketItems, others: list[str], *, is_filled: bool
) -> Wanted:
    names = dict.fromkeys([*chain(*roles.values()), *others])
    # Where the order's number is filled down, a real row may lack it.
    keys = (*roles.get("basket", [])[is_filled:], *(roles["item"] if options.layout == "lines" else []))
    if options.layout == "lines" and not is_filled:
        uses = [*chain(*roles.values()), *others]
        labels = (name for name in (*roles["item"], *roles.get("name", [])) if uses.count(name) == 1)
        return Wanted(tuple(names), keys, labels=tuple(name for name in labels if raw.kinds[name] == "text"))
    if options.layout != "baskets" or items.separator or not raw.is_cells:
        return Wanted(tuple(names), keys, in_order=is_filled)
    # Ragged rows have more cells than any list of columns could name.
    cells = set(roles["item"])
    read = tuple(name for name in names if name not in cells or name in others)
    return Wanted(read, keys, cells_outside=tuple(name for name in raw.kinds if name not in cells))


@contextmanager
def _naming_what_was_taken(roles: Roles) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        taken = described_roles({role: names for role, names in roles.items() if role in ROLES})
        closing = f"Columns taken: {taken}." if taken else ""
        if isinstance(error, Misread):
            error.columns_taken = closing
            raise
        raise InputError(f"{error}\n{closing}".strip()) from None


def _withdraw_misfits(raw: Raw, options: ReadOptions, inferred: Roles, notes: list[str]) -> None:
    """Give up inferred roles that the values contradict. A faulty quantity is refused later instead."""
    for role, (name,) in list(inferred.items()):
        if options.layout == "matrix":
            # A shop may sell "tickets" or "carts".
            values = raw.sample([name])[name]
            if (role == "basket" and values.count("0") > 1) or (len(values) > 2 and is_flag_column(values)):
                del inferred[role]
        elif role in MEASURES and role != "quantity" and raw.kinds[name] not in ("integer", "number"):
            values = [value for value in raw.sample([name])[name] if value.lower() not in MISSING]
            if 2 * sum(not readings(value) for value in values) > len(values):
                del inferred[role]
                notes.append(f"Column {name} was left out: it holds {shown(values[0])}, not plain numbers.")


def _check_kinds(raw: Raw, names: Sequence[str], roles: Roles, options: ReadOptions) -> None:
    for name in names:
        role, kind = next((role for role in roles if name in roles[role]), None), raw.kinds[name]
        is_basket = kind == "list" and role == "item" and options.layout == "baskets"
        is_no_number = role in MEASURES and kind not in ("text", "integer", "number")
        if (kind in ("list", "nested") and not is_basket) or is_no_number:
            cure = f", or choose another with {option_for(role)}" if role else ""
            raise InputError(
                f'{raw.place}: column "{name}" cannot be the {role or "segment"}: it holds {kind} values.\n'
                f"Turn it into a plain column first{cure}."
            )


def _check_unrounded(raw: Raw, keys: Sequence[str]) -> None:
    """A spreadsheet saves a long code as 5.01235E+12, which would merge different baskets or items."""
    for name, values in raw.sample(keys if raw.is_cells else []).items():
        for rounded in filter(_ROUNDED.fullmatch, values):
            raise InputError(
                f'{raw.place}: column "{name}" holds "{rounded}", a long code that lost its last digits.\n'
                "Export it again without a spreadsheet, or with that column formatted as text."
            )


def _filled_down(raw: Raw, options: ReadOptions, roles: Roles, others: list[str]) -> list[str]:
    """The columns that stand on an order's first line alone and hold for the order, its number first."""
    if options.layout != "lines" or options.fill_down is False or not (options.fill_down or raw.is_cells):
        return []
    key, item = roles["basket"][0], roles["item"][0]
    sample = raw.sample([*roles["basket"], item, *others])
    if options.fill_down or "basket" in export_roles(raw):
        later = [at for at, order in enumerate(sample[key]) if at and order in ("", sample[key][at - 1])]
        first_only = [name for name in others if not any(sample[name][at] for at in later)]
        return [*roles["basket"], *(name for name in first_only if "line" not in name_key(name))]
    ids = [order for order, sold in zip(sample[key], sample[item], strict=True) if sold]
    if ids.count("") > max(1, len(ids) // 5) and ids[0] and not repeats(list(filter(None, ids))):
        raise Misread(
            f'{raw.place}: column "{key}" is blank on many lines, as if only an order\'s first line had it.',
            [
                Cure("If so, use {}.", {"fill_down": True}),
                Cure("To drop those lines, use {}.", {"fill_down": False}),
            ],
        )
    # A status that stands on each order's first line and on no other is the order's.
    is_first = [order != before for before, order in pairwise([None, *sample[key]])]
    of_orders = [name for name in roles.get("status", []) if list(map(bool, sample[name])) == is_first]
    return [*roles["basket"], *of_orders] if of_orders and not all(is_first) else []


def _marks(raw: Raw, options: ReadOptions, roles: Roles) -> dict[str, Marks]:
    """A column's own values decide its decimal mark, and then the other columns of numbers."""
    is_matrix = options.layout == "matrix"
    numbers = roles["item"] if is_matrix else [name for role in MEASURES for name in roles.get(role, [])]
    texts = [name for name in numbers if raw.kinds[name] == "text"]
    if options.decimal:
        return dict.fromkeys(texts, Marks(options.decimal))
    evidence = {name: decimal_evidence(values) for name, values in raw.sample(texts).items()}
    for name in texts:
        if evidence[name] == {AMBIGUOUS} and not (is_matrix or raw.decimal_mark):
            evidence[name] = raw.survey(name, decimal_evidence)
    usual = proven_mark(set().union(*evidence.values())) or raw.decimal_mark
    return {name: Marks(proven_mark(evidence[name]), usual) for name in texts}


def _shown(roles: Roles, options: ReadOptions) -> Roles:
    """The items' hundreds of columns, in a few words."""
    if options.layout == "lines" or len(roles["item"]) == 1:
        return roles
    words = "(each cell)" if options.layout == "baskets" else f"({len(roles['item'])} columns)"
    return roles | {"item": [words]}


def _as_settings(raw: Raw, plan: Plan, unread_times: Sequence[str]) -> dict[str, Any]:
    """The section [input] that reads this input in this way, with nothing left to guess."""
    roles, options = plan.roles | ({"time": list(unread_times[:1])} if unread_times else {}), plan.options
    is_lines = options.layout == "lines"
    settings: dict[str, Any] = {"layout": options.layout, "basket_col": roles.get("basket", ["none"])}
    if is_lines or plan.items.separator:
        settings["item_col"] = roles["item"][0]
    for role in (*(("name", *MEASURES) if is_lines else ()), "time", "clock", "customer", "store"):
        settings[f"{role}_col"] = roles.get(role, ["none"])[0]
    settings["status_col"] = roles.get("status")
    if not is_lines:
        used = {*plan.kept, *raw.partitions}.union(*roles.values())
        settings["ignore_col"] = [name for name in raw.kinds if name not in used] or None
    marks = {marks.known or marks.usual for marks in plan.marks.values()}
    settings |= raw.settings | {
        "fill_down": bool(plan.filled) if is_lines and raw.is_cells else None,
        "list_separator": plan.items.separator if raw.kinds[roles["item"][0]] != "list" else None,
        "decimal": marks.pop() if len(marks) == 1 else None,
        "date_order": plan.time and plan.time.order,
        "partition_col": (date_partition(raw.partitions, options) if raw.partitions else None),
    }
    found = {key: value for key, value in settings.items() if value is not None}
    stated = {key for key, usual in vars(ReadOptions()).items() if getattr(options, key) != usual}
    return found | {key: getattr(options, key) for key in sorted(stated - found.keys())}
