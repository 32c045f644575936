"""Money is never computed from a guess. Where the columns leave a doubt, a run has no money, and says why."""

from collections import Counter, defaultdict
from itertools import pairwise

from mba_spark.reading.column_names import comma_separated, with_value
from mba_spark.reading.numbers import readings
from mba_spark.reading.raw import Raw
from mba_spark.reading.roles import Roles
from mba_spark.reading.shapes import numbers_lines
from mba_spark.reading.unused import (
    Unused,
    fitting,
    is_fixed_by,
    mostly_follows,
    numbers_in,
    repeats_in_basket,
)

# Fewer receipts or items than this may look alike by chance.
_LEAST_EVIDENCE = 3


def doubt_about_money(raw: Raw, roles: Roles, given: Roles, unused: Unused) -> str | None:
    """Why the column of money cannot be trusted to give each line's total, with the cure. None where it can."""
    unused = {name: fits for name, fits in unused.items() if name not in raw.of_receipts}
    if "unit_price" in roles and "quantity" not in roles and "quantity" not in given:
        return _price_without_quantity(raw, roles, unused)
    if "amount" in roles and "amount" not in given:
        name = roles["amount"][0]
        if misfit := _amount_misfit(raw, roles, name, unused):
            return (
                f"No money was taken: {name} {misfit}. "
                f"If it is each line's total after all, use {with_value('--amount-col', name)}."
            )
    return None


def money_roles(raw: Raw, roles: Roles, name: str) -> list[str]:
    """What an unused column of money would fit, by whether it grows with the quantity."""
    amounts = raw.sample([name, *roles["item"], *roles["quantity"]])[name]
    is_price = _stays_while_varying(
        amounts, raw.sample_rows(roles["item"]), raw.sample_rows(roles["quantity"])
    )
    return ["unit_price"] if is_price else ["amount", "unit_price"]


def missing_quantity(raw: Raw, unused: Unused) -> str | None:
    """A note for lines with no quantity, where an unused column could be one and shows returns."""
    for name, values in raw.sample(fitting(unused, "quantity")).items():
        if any(number < 0 for value in values for number in readings(value).values()):
            return (
                f"No quantity was taken, so a return counts as a purchase. {name} has negative numbers: "
                f"if it is the quantity, use {with_value('--quantity-col', name)}."
            )
    return None


def _price_without_quantity(raw: Raw, roles: Roles, unused: Unused) -> str | None:
    """With no column that could say otherwise, each line is one unit."""
    [price] = roles["unit_price"]
    numbers = _numbers_of_lines(raw, roles, unused)
    totals = [name for name in numbers if _is_multiple(raw.sample_rows([name, price]))]
    counts = [
        name
        for name in numbers
        if name not in totals or all(map(float.is_integer, numbers_in(raw.sample([name])[name])))
    ]
    cures = [
        f"name {what} with {option}, which could be {comma_separated(names)}"
        for what, option, names in (
            ("the quantity", "--quantity-col", counts),
            ("the line's total", "--amount-col", totals),
        )
        if names
    ]
    if not cures:
        return None
    return (
        f"No money was taken: {price} is the price of one, and no quantity was found. Either "
        f"{'; or '.join(cures)}; or, if each line is one unit, use --quantity-col none."
    )


def _numbers_of_lines(raw: Raw, roles: Roles, unused: Unused) -> list[str]:
    """The unused columns of numbers, less those shown to describe the receipt or the item, or to number the lines."""
    plain = [name for name in unused if raw.kinds[name] in ("text", "integer", "number")]
    sample = raw.sample([*plain, *roles["basket"], *roles["item"], *roles["unit_price"]])
    baskets, items = raw.sample_rows(roles["basket"]), raw.sample_rows(roles["item"])

    def could_be_measure(values: list[str]) -> bool:
        numbers = numbers_in(values)
        if 2 * numbers.count(0) >= len(numbers) or len(set(numbers)) == 1:
            return numbers[:1] == [1] and all(numbers)
        is_row_id = all(a + 1 == b for a, b in pairwise(numbers))
        is_numbering = is_row_id or (numbers_lines(values) and not repeats_in_basket(values, baskets))
        is_shown = is_numbering and len(set(baskets)) > _LEAST_EVIDENCE
        return not (is_shown or any(is_fixed_by(values, keys, _LEAST_EVIDENCE) for keys in (baskets, items)))

    return [
        name for name in plain if {"date", "time"}.isdisjoint(unused[name]) and could_be_measure(sample[name])
    ]


def _is_multiple(rows: list[tuple[str, ...]]) -> bool:
    """Whether the first number of most rows is the second times a whole number."""
    times = [pair[0] / pair[1] for row in rows if len(pair := numbers_in(row)) == 2 and pair[1]]
    return 2 * sum(abs(value - round(value)) < 0.001 for value in times) > len(times)


def _amount_misfit(raw: Raw, roles: Roles, name: str, unused: Unused) -> str | None:
    """What a column that is called the amount looks like instead, as the end of a sentence."""
    amounts = raw.sample([name, *roles["basket"], *roles["item"], *roles.get("quantity", [])])[name]
    baskets, items = raw.sample_rows(roles["basket"]), raw.sample_rows(roles["item"])
    if _stays_while_varying(amounts, baskets, items) and not mostly_follows(amounts, items):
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
    """Whether the amount differs between groups, but within most stays the same where the other column changes."""
    seen: dict[object, dict[object, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for group, other, amount in zip(groups, varying, amounts, strict=False):
        seen[group][other][amount] += 1
    usual = [
        {counts.most_common(1)[0][0] for counts in found.values()}
        for found in seen.values()
        if len(found) > 1
    ]
    steady = [found for found in usual if len(found) == 1]
    return len(steady) >= max(_LEAST_EVIDENCE, 0.8 * len(usual)) and len(set().union(*steady)) > 1
