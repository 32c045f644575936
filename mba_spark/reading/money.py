"""Money is never computed from a guess. Where the columns leave a doubt, a run has no money, and says why."""

from collections import defaultdict

from mba_spark.reading.column_names import comma_separated, with_value
from mba_spark.reading.numbers import readings
from mba_spark.reading.raw import Raw
from mba_spark.reading.roles import Roles
from mba_spark.reading.unused import Unused, fitting, is_fixed_by

# Fewer receipts or items than this may look alike by chance.
_LEAST_EVIDENCE = 3


def doubt_about_money(raw: Raw, roles: Roles, given: Roles, unused: Unused) -> str | None:
    """Why the column of money cannot be trusted to give each line's total, with the cure. None where it can."""
    unused = {name: fits for name, fits in unused.items() if name not in raw.of_receipts}
    if "unit_price" in roles and "quantity" not in roles and "quantity" not in given:
        return _price_without_quantity(roles["unit_price"][0], unused)
    if "amount" in roles and "amount" not in given:
        name = roles["amount"][0]
        if misfit := _amount_misfit(raw, roles, name, unused):
            return (
                f"No money was taken: {name} {misfit}. "
                f"If it is each line's total after all, use {with_value('--amount-col', name)}."
            )
    return None


def missing_quantity(raw: Raw, unused: Unused) -> str | None:
    """A note for lines with no quantity, where an unused column could be one and shows returns."""
    for name, values in raw.sample(fitting(unused, "quantity")).items():
        if any(number < 0 for value in values for number in readings(value).values()):
            return (
                f"No quantity was taken, so a return counts as a purchase. {name} has negative numbers: "
                f"if it is the quantity, use {with_value('--quantity-col', name)}."
            )
    return None


def _price_without_quantity(price: str, unused: Unused) -> str | None:
    """With no column that could say otherwise, each line is one unit."""
    cures = [
        f"name {what} with {option}, which could be {comma_separated(names)}"
        for what, option, names in (
            ("the quantity", "--quantity-col", fitting(unused, "quantity")),
            ("the line's total", "--amount-col", fitting(unused, "amount")),
        )
        if names
    ]
    if not cures:
        return None
    return (
        f"No money was taken: {price} is the price of one, and no quantity was found. Either "
        f"{'; or '.join(cures)}; or, if each line is one unit, use --quantity-col none."
    )


def _amount_misfit(raw: Raw, roles: Roles, name: str, unused: Unused) -> str | None:
    """What a column that is called the amount looks like instead, as the end of a sentence."""
    raw.sample([name, *roles["basket"], *roles["item"], *roles.get("quantity", [])])
    amounts = raw.sample([name])[name]
    baskets, items = raw.sample_rows(roles["basket"]), raw.sample_rows(roles["item"])
    if _stays_while_varying(amounts, baskets, items) and not is_fixed_by(amounts, items):
        return "is the same on all lines of a receipt, as the receipt's total is"
    if "quantity" in roles:
        if _stays_while_varying(amounts, items, raw.sample_rows(roles["quantity"])):
            option = with_value("--unit-price-col", name)
            return f"does not grow with the quantity, so it may be the price of one. If so, use {option}"
    elif (prices := fitting(unused, "unit_price")) and _counts_units(amounts):
        option = with_value("--quantity-col", name)
        return f"looks like a count beside {comma_separated(prices)}. If it is one, use {option}"
    return None


def _counts_units(values: list[str]) -> bool:
    return all(map(str.isdecimal, (value.lstrip("-") for value in values if value))) and (
        3 * values.count("1") > len(values)
    )


def _stays_while_varying(
    amounts: list[str], groups: list[tuple[str, ...]], varying: list[tuple[str, ...]]
) -> bool:
    """Whether the amount differs between groups, but not within those in which the other column does."""
    others = defaultdict(set)
    for group, other in zip(groups, varying, strict=False):
        others[group].add(other)
    rows = [(group, amount) for group, amount in zip(groups, amounts, strict=False) if len(others[group]) > 1]
    keys, values = [group for group, _ in rows], [amount for _, amount in rows]
    return len(set(keys)) >= _LEAST_EVIDENCE and len(set(values)) > 1 and is_fixed_by(values, keys)
