"""Which column plays which role: as the user said, or from well-known headers."""

import re
from itertools import islice, pairwise

from mba_spark.errors import ConfigError
from mba_spark.reading.column_names import (
    comma_separated,
    find_column,
    name_key,
    option_for,
    require_column,
    with_value,
)
from mba_spark.reading.cures import Cure, Misread
from mba_spark.reading.known_names import ANY_KNOWN, EXPORTS, KNOWN, ROW_IDS, fits
from mba_spark.reading.labels import MISSING
from mba_spark.reading.raw import Raw
from mba_spark.reading.shapes import numbers_lines
from mba_spark.settings.input import ReadOptions

Roles = dict[str, list[str]]
# The columns that fit a role, in groups, the likeliest group first.
Tiers = list[list[str]]

MEASURES = ("quantity", "amount", "unit_price", "discount")
ROLES = ("basket", "item", "name", *MEASURES, "time", "clock", "customer", "store", "status")

_CONSTANT = "is the same in every row"
_has_letter = re.compile(r"[^\W\d_]").search


def given_roles(raw: Raw, options: ReadOptions) -> Roles:
    """The roles that the user named, "ignore" among them. One that is turned off has no columns."""
    roles = {}
    for role in (*ROLES, "ignore"):
        if given := getattr(options, f"{role}_col"):
            names = [name for name in ([given] if isinstance(given, str) else given) if name != "none"]
            roles[role] = [
                require_column(list(raw.kinds), name, place=raw.place, option=option_for(role))
                for name in names
            ]
    if roles.get("amount") and roles.get("unit_price"):
        raise ConfigError(
            "Give --amount-col or --unit-price-col, not both: either one gives the line's total."
        )
    for role in (role for role in MEASURES if raw.of_receipts.intersection(roles.get(role, []))):
        raise ConfigError(
            f'{option_for(role)} describes a line, but "{roles[role][0]}" is a column of input.headers.\n'
            "Name a column of the lines, or none."
        )
    for role in () if options.layout == "lines" else (*MEASURES, "name"):
        if roles.get(role):
            raise ConfigError(
                f"{option_for(role)} describes a line, but in this layout a row is a whole basket.\n"
                f"Leave the column out with {with_value('--ignore-col', roles[role][0])}."
            )
    return roles


def export_roles(raw: Raw) -> Roles:
    """The roles in a shop system's export, where its headers tell which system that is."""
    export = next((roles for sign, roles in EXPORTS.items() if find_column(raw.kinds, sign)), {})
    return {role: [found] for role, name in export.items() if (found := find_column(raw.kinds, name))}


def inferred_roles(raw: Raw, options: ReadOptions, given: Roles, notes: list[str]) -> Roles:
    """Roles that headers suggest, but for the time, which takes a look at the values."""
    # A part of the basket's key may be the store or the customer too.
    taken = {name for role, names in given.items() if role != "basket" for name in names}
    free = [name for name in raw.kinds if name not in taken]
    tiers = {role: fits(role, free) for role in ("basket", "customer", "store")}
    if options.layout == "lines":
        # A receipt's total or discount would count once for each of its lines.
        tiers = _line_candidates(
            raw, options, given, [n for n in free if n not in raw.of_receipts], tiers, notes
        )
    elif not tiers["basket"]:
        tiers["basket"] = [[name] for name in free if name_key(name) in ROW_IDS]
    roles = {}
    for role, found in tiers.items():
        if role in given or not found:
            continue
        if len(found[0]) == 1:
            roles[role] = found[0]
        elif role in ("basket", "item", "quantity"):
            # Of two numbers, the one that changes with each line is not the receipt's.
            counts = {name: len(set(values)) for name, values in raw.sample(found[0]).items()}
            likeliest = sorted(found[0], key=counts.__getitem__) if role == "basket" else found[0]
            raise several_fit(f"{raw.place} has several columns that may be the {role}", role, likeliest)
        else:
            notes.append(several_note(role, found[0]))
    return roles


def _line_candidates(
    raw: Raw, options: ReadOptions, given: Roles, free: list[str], tiers: dict[str, Tiers], notes: list[str]
) -> dict[str, Tiers]:
    """Add what only a line has: its item, the item's name and its numbers."""
    exported = {role: [names] for role, names in export_roles(raw).items() if names[0] in free}
    # The other sums of an export that lists its basket are those of the whole order.
    measures = {role: [] if "basket" in exported else fits(role, free) for role in MEASURES}
    tiers = tiers | {"item": fits("item", free)} | measures | exported
    for role in ("basket", "item"):
        if role not in given and role not in exported:
            may_be_sparse = role == "basket" and bool(options.fill_down)
            tiers[role] = _usable(raw, role, tiers[role], notes, may_be_sparse=may_be_sparse)
    if "item" not in exported:
        item = given.get("item") or next(iter(tiers["item"]), [])
        tiers["name"] = _descriptions(fits("item", free), item, "item" in given)
    if given.get("unit_price"):
        tiers["amount"] = []
    if given.get("amount") or ("amount" not in given and [len(tier) for tier in tiers["amount"]] == [1]):
        tiers["unit_price"] = []
    return tiers


def several_fit(problem: str, role: str, columns: list[str]) -> Misread:
    cures = [Cure("Choose one, as in {}.", naming(role, name)) for name in columns]
    return Misread(f"{problem}: {comma_separated(columns)}.", cures)


def naming(role: str, *columns: str) -> dict[str, object]:
    """The change of options that gives a role to some columns."""
    return {f"{role}_col": columns if role in ("basket", "ignore") else columns[0]}


def several_note(role: str, columns: list[str]) -> str:
    name = role.replace("_", " ")
    return f"No {name} was taken, as several columns fit: {comma_separated(columns)}. Choose with {option_for(role)}."


def _usable(raw: Raw, role: str, tiers: Tiers, notes: list[str], *, may_be_sparse: bool) -> Tiers:
    """The candidates for the basket or the item, less those that lose to another by their first values."""
    names = [name for tier in tiers for name in tier if raw.kinds[name] not in ("list", "nested")]
    unknown = [name for name in raw.kinds if name_key(name) not in ANY_KNOWN and name not in raw.partitions]
    if len(names) < 2 and not (names and unknown):
        return tiers
    sample = raw.sample(names)
    filled = {name: [value for value in sample[name] if value.lower() not in MISSING] for name in names}
    n_rows, most = len(sample[names[0]]), max(map(len, filled.values()))
    flaws = {}
    for name, values in filled.items():
        # A line with no item is lost, so a code that often fails loses to a name that does not.
        if len(values) < max(1 if may_be_sparse else n_rows / 2, 0.95 * most * (role == "item")):
            flaws[name] = "is often blank" if values else "is blank"
        elif len(set(values)) == 1 < len(values):
            flaws[name] = _CONSTANT
        elif role == "item" and _numbers_lines(raw, name, [*names, *unknown]):
            flaws[name] = "numbers the lines of each basket"

    def will_do(name: str, flaw: str) -> bool:
        """With no better one in sight, the rows may be those of one receipt or one item, or be sorted."""
        if flaw != _CONSTANT or role == "basket" or not unknown:
            return flaw == _CONSTANT or not unknown
        texts = raw.sample([other for other in unknown if raw.kinds[other] == "text"]).values()
        is_alone = all(len(set(filter(_has_letter, values))) < 2 for values in texts)
        return is_alone or len(raw.survey(name, _two_values)) > 1

    if len(flaws) == len(names):
        flaws = {name: flaw for name, flaw in flaws.items() if not (filled[name] and will_do(name, flaw))}
    notes.extend(f"Column {name} was not taken for the {role}: it {flaw}." for name, flaw in flaws.items())
    return list(filter(None, ([name for name in tier if name not in flaws] for tier in tiers)))


def _two_values(distinct: list[object]) -> set[str]:
    texts = (str(value).strip() for value in distinct)
    return set(islice((text for text in texts if text.lower() not in MISSING), 2))


def _numbers_lines(raw: Raw, name: str, rivals: list[str]) -> bool:
    """Whether it counts each basket's lines, while another column tells their items apart."""
    if not numbers_lines(list(filter(None, raw.sample([name])[name]))):
        return False
    rivals = [rival for rival in rivals if rival != name and raw.kinds[rival] in ("text", "integer")]
    numbers = raw.sample([name, *rivals])[name]
    for rival in rivals:
        rows = raw.sample_rows([name, rival])
        changes = [a[1] != b[1] for a, b in pairwise(rows) if b[0] != numbers[0]]
        if len(set(rows)) > len(set(numbers)) and 2 * sum(changes) > len(changes):
            return True
    return False


def _descriptions(tiers: Tiers, item: list[str], is_given: bool) -> Tiers:
    """What may stand beside the item as its name, the fullest first."""
    if is_given:
        is_code = any(name_key(name) in KNOWN["item"][0] for name in item)
        described = ([name for name in tier if name_key(name) not in KNOWN["item"][0]] for tier in tiers)
        return list(filter(None, described))[::-1] if is_code else []
    after = next((at + 1 for at, tier in enumerate(tiers) if set(item) & set(tier)), len(tiers))
    return tiers[after:][::-1]
