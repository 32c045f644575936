"""Deciding, on the driver, how an input is to be read."""

import re
from collections.abc import Sequence

from mba_spark.errors import InputError
from mba_spark.input_options import Reading, ReadOptions
from mba_spark.reading.cells import CellInput
from mba_spark.reading.columns import find_column
from mba_spark.reading.header import UNNAMED_FIRST
from mba_spark.reading.item_role import basket_items, check_lines, matrix_items, refuse_line_numbers
from mba_spark.reading.labels import MISSING
from mba_spark.reading.lines import Plan
from mba_spark.reading.numbers import AMBIGUOUS, decimal_evidence, proven_mark, readings
from mba_spark.reading.raw import Raw, Wanted, survey
from mba_spark.reading.roles import MEASURES, ROLES, Roles, given_roles, inferred_roles, option_for
from mba_spark.reading.shapes import is_flag_column
from mba_spark.reading.time_role import choose_time, time_candidates
from mba_spark.reading.window import FOLDER_DATE


def make_plan(raw: Raw, options: ReadOptions, keep: Sequence[str] = ()) -> tuple[Plan, Reading]:
    notes: list[str] = []
    given = given_roles(raw, options)
    inferred = inferred_roles(raw, options, given, notes)
    _sample_at_once(raw, given, inferred)
    _withdraw_misfits(raw, options, inferred, notes)
    if "item" in inferred and "name" in inferred:
        refuse_line_numbers(raw, inferred["item"][0], inferred["name"][0])
    time = choose_time(raw, options, given, notes)
    roles = {
        role: names for role, names in (given | inferred).items() if names and role not in ("time", "clock")
    }
    if time.columns:
        roles["time"] = [time.reader.column if time.reader else time.columns[0]]
    kept = {name: column for name in keep if (column := find_column(raw.kinds, name)) is not None}
    taken = {
        *time.columns,
        *kept.values(),
        *raw.partitions,
        *(name for names in roles.values() for name in names),
    }
    # Row numbers from pandas or R begin again in each file, so they are neither an item nor a key.
    free = [
        name for name in raw.kinds if name not in taken and name not in (UNNAMED_FIRST, "__index_level_0__")
    ]

    separator, cells_outside = None, None
    if options.layout == "lines":
        check_lines(raw, roles, notes)
    elif options.layout == "baskets":
        roles["item"], separator = basket_items(raw, options, roles, free, notes)
        if separator is None:
            cells_outside = tuple(name for name in raw.kinds if name not in roles["item"])
    else:
        roles["item"] = matrix_items(raw, roles, free, notes)
    roles.pop("time", None)
    if time.reader:
        roles["time"] = [time.reader.column]
        roles |= {"clock": [time.reader.clock_column]} if time.reader.clock_column else {}
    roles = {role: roles[role] for role in ROLES if role in roles}

    read = [name for role in roles if role != "item" or cells_outside is None for name in roles[role]]
    names = tuple(dict.fromkeys([*read, *kept.values()]))
    _check_kinds(raw, names, roles, options)
    keys = (*roles.get("basket", []), *(roles["item"] if options.layout == "lines" else []))
    if isinstance(raw, CellInput):
        _check_unrounded(raw, keys)
    wanted = Wanted(names, keys, "basket" not in roles, cells_outside)
    marks = _decimal_marks(raw, options, roles)
    if options.layout == "matrix" and any(raw.kinds[name] != "boolean" for name in roles["item"]):
        roles["quantity"] = roles["item"]
    plan = Plan(
        raw.place, options.layout, roles, wanted, list(kept.values()), marks, time.reader, separator or ","
    )
    reading = Reading(
        description=f"{raw.place}: {options.layout} layout, {raw.form}",
        roles=_shown(roles, options),
        columns=[name for name in raw.kinds if name != FOLDER_DATE],
        kept=list(kept),
        notes=notes,
        time_problem=time.problem,
        has_clock=bool(time.reader and time.reader.has_clock),
    )
    return plan, reading


def _sample_at_once(raw: Raw, given: Roles, inferred: Roles) -> None:
    """A typed input runs a job for each sample, so ask for all that will be needed in one."""
    measures = [
        name for role in MEASURES for name in (given | inferred).get(role, []) if raw.kinds[name] == "text"
    ]
    labels = [*inferred["item"], *inferred["name"]] if {"item", "name"} <= inferred.keys() else []
    raw.sample(
        [*measures, *labels, *(name for name in time_candidates(raw, given) if raw.kinds[name] != "date")]
    )


def _withdraw_misfits(raw: Raw, options: ReadOptions, inferred: Roles, notes: list[str]) -> None:
    """Give up inferred roles that the values contradict. A faulty quantity is refused later instead."""
    for role, (name,) in list(inferred.items()):
        if options.layout == "matrix":
            # A shop may sell "tickets" or "carts".
            values = raw.sample([name])[name]
            is_count = role == "basket" and values.count("0") > 1
            if is_count or (len(values) > 2 and is_flag_column(values)):
                del inferred[role]
        elif role in MEASURES and role != "quantity" and raw.kinds[name] not in ("integer", "number"):
            values = [value for value in raw.sample([name])[name] if value.lower() not in MISSING]
            if 2 * sum(not readings(value) for value in values) > len(values):
                del inferred[role]
                notes.append(
                    f'Column {name} was left out: it holds values such as "{values[0]}", not plain numbers.'
                )


def _check_kinds(raw: Raw, names: Sequence[str], roles: Roles, options: ReadOptions) -> None:
    for name in names:
        role = next((role for role in roles if name in roles[role]), None)
        kind = raw.kinds[name]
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
    for name, values in raw.sample(keys).items():
        if rounded := next((value for value in values if re.fullmatch(r"\d[.,]\d+E\+[12]\d", value)), None):
            raise InputError(
                f'{raw.place}: column "{name}" holds "{rounded}", a long code that lost its last digits.\n'
                "Export it again without a spreadsheet, or with that column formatted as text."
            )


def _decimal_marks(raw: Raw, options: ReadOptions, roles: Roles) -> dict[str, str | None]:
    """A column's own values decide its mark, and then the other columns of numbers."""
    numbers = (
        roles["item"]
        if options.layout == "matrix"
        else [name for role in MEASURES for name in roles.get(role, [])]
    )
    texts = [name for name in numbers if raw.kinds[name] == "text"]
    if options.decimal:
        return dict.fromkeys(numbers, options.decimal)
    evidence = {name: decimal_evidence(values) for name, values in raw.sample(texts).items()}
    if options.layout == "matrix":
        return dict.fromkeys(numbers, proven_mark(set().union(*evidence.values())))
    for name in texts:
        if evidence[name] == {AMBIGUOUS}:
            evidence[name] = survey(raw, name, decimal_evidence)
    shared = set().union(*evidence.values())
    return {name: proven_mark(evidence[name]) or proven_mark(shared) for name in texts}


def _shown(roles: Roles, options: ReadOptions) -> Roles:
    """Roles that hundreds of columns share, in a few words."""
    if options.layout == "lines" or len(roles["item"]) == 1:
        return roles
    many = {
        "item": "each cell" if options.layout == "baskets" else f"{len(roles['item'])} columns",
        "quantity": "the cells",
    }
    return {role: [f"({many[role]})"] if role in many else names for role, names in roles.items()}
