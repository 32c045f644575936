"""Which column plays which role: as the user said, or from well-known headers."""

from mba_spark.errors import ConfigError, InputError
from mba_spark.input_options import ReadOptions
from mba_spark.reading.columns import listed, name_key, require_column, with_value
from mba_spark.reading.known_names import KNOWN, ROW_IDS, fits
from mba_spark.reading.raw import Raw

Roles = dict[str, list[str]]

ROLES = (
    "basket",
    "item",
    "name",
    "quantity",
    "amount",
    "unit_price",
    "discount",
    "time",
    "clock",
    "customer",
    "store",
)
MEASURES = ("quantity", "amount", "unit_price", "discount")


def option_for(role: str) -> str:
    return "--set input.clock_col=" if role == "clock" else f"--{role.replace('_', '-')}-col"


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
    for role in () if options.layout == "lines" else (*MEASURES, "name"):
        if roles.get(role):
            raise ConfigError(
                f"{option_for(role)} describes a line, but in this layout a row is a whole basket.\n"
                f"Leave the column out with {with_value('--ignore-col', roles[role][0])}."
            )
    return roles


def inferred_roles(raw: Raw, options: ReadOptions, given: Roles, notes: list[str]) -> Roles:
    """Roles that headers suggest, but for the time, which takes a look at the values."""
    # A part of the basket's key may be the store or the customer too.
    taken = {name for role, names in given.items() if role != "basket" for name in names}
    free = [name for name in raw.kinds if name not in taken]
    tiers = {role: fits(role, free) for role in ("basket", "customer", "store")}
    if options.layout == "lines":
        tiers |= {role: fits(role, free) for role in ("item", *MEASURES)}
        tiers["name"] = _names(tiers["item"], given)
        if given.get("unit_price"):
            tiers["amount"] = []
        if given.get("amount") or ("amount" not in given and [len(tier) for tier in tiers["amount"]] == [1]):
            tiers["unit_price"] = []
    elif not tiers["basket"]:
        tiers["basket"] = [[name] for name in free if name_key(name) in ROW_IDS]
    roles = {}
    for role, found in tiers.items():
        if role in given or not found:
            continue
        if len(found[0]) == 1:
            roles[role] = found[0]
        elif role in ("basket", "item", "quantity"):
            raise InputError(
                f"{raw.place} has several columns that may be the {role}: {listed(found[0])}.\n"
                f"Choose one, as in {with_value(option_for(role), found[0][0])}."
            )
        else:
            notes.append(several_note(role, found[0]))
    return roles


def several_note(role: str, columns: list[str]) -> str:
    name = role.replace("_", " ")
    return f"No {name} was taken, as several columns fit: {listed(columns)}. Choose with {option_for(role)}."


def _names(item_tiers: list[list[str]], given: Roles) -> list[list[str]]:
    """Descriptions that may stand beside an item's code."""
    if "item" not in given:
        return item_tiers[:0:-1]
    is_code = any(name_key(name) in KNOWN["item"][0] for name in given["item"])
    described = [[name for name in tier if name_key(name) not in KNOWN["item"][0]] for tier in item_tiers]
    return [tier for tier in reversed(described) if tier] if is_code else []
