"""The columns that got no role, and the roles that their first values would fit."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from statistics import median

from mba_spark.errors import InputError
from mba_spark.reading.dates import DAY, moments_of
from mba_spark.reading.labels import MISSING
from mba_spark.reading.numbers import readings
from mba_spark.reading.raw import Raw
from mba_spark.reading.roles import Roles
from mba_spark.reading.shapes import is_flag_column, numbers_lines, repeats

# For each unused column, the roles that it would fit.
Unused = dict[str, list[str]]

_NEARLY_ALL, _MOST = 0.9, 0.8
_USUAL_QUANTITY = 24
_MOST_STORES = 50
_LONGEST_USUAL_BASKET = 100
_DATES_TRIED = 20
_SAYS_QUANTITY = re.compile("quantity|qty", re.IGNORECASE)
_SAYS_MONEY = re.compile("price|total|amount|value|sales|cost", re.IGNORECASE)


def unused_columns(raw: Raw, roles: Roles, names: Sequence[str]) -> Unused:
    """`roles` may lack the basket or the item. Fewer roles can then be told."""
    unused: Unused = {name: [] for name in names}
    if not (plain := [name for name in names if raw.kinds[name] not in ("list", "nested")]):
        return unused
    # A column that nothing needs must not stop the run by being unreadable.
    with suppress(InputError):
        sample = raw.sample([*plain, *roles.get("basket", []), *roles.get("item", [])])
        baskets, items = (raw.sample_rows(roles.get(role, [])) for role in ("basket", "item"))
        for name in plain:
            is_time = raw.kinds[name] in ("timestamp", "instant")
            unused[name] = ["time"] if is_time else _fitting_roles(name, sample[name], baskets, items)
    return unused


def fitting(unused: Unused, role: str) -> list[str]:
    return [name for name, roles in unused.items() if role in roles]


def likeliest_basket(raw: Raw, unused: Unused) -> str | None:
    """The column whose values each fill one short run of rows. Of several, the one with the most runs."""
    names = [
        name
        for name in unused
        if {"time", "date"}.isdisjoint(unused[name]) and raw.kinds[name] in ("text", "integer")
    ]
    n_runs = {}
    for name, values in raw.sample(names).items():
        runs = [value for value, _ in groupby(values)]
        if all(runs) and len(set(runs)) == len(runs) < len(values) <= _LONGEST_USUAL_BASKET * len(runs):
            n_runs[name] = len(runs)
    return max(n_runs, key=n_runs.__getitem__, default=None)


def is_fixed_by(values: Sequence[Hashable], keys: Sequence[Hashable], least_keys: int = 1) -> bool:
    """Whether some keys recur, and nearly all of those have one value each, as a receipt has one store."""
    seen = defaultdict(list)
    for key, value in zip(keys, values, strict=False):
        seen[key].append(value)
    recurring = [set(found) for found in seen.values() if len(found) > 1]
    # A quantity that is nearly always 1 is the same on most receipts, and that shows nothing.
    commonest = {value for value, _ in Counter(values).most_common(1)}
    telling = [found for found in recurring if found != commonest] or recurring
    n_fixed = sum(len(found) == 1 for found in telling)
    return len(recurring) >= least_keys and n_fixed >= _NEARLY_ALL * len(telling)


def mostly_follows(values: Sequence[str], keys: Sequence[Hashable]) -> bool:
    """Whether most rows have their key's usual value, as an item has its price but for offers. Blanks do not count."""
    seen: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for key, value in zip(keys, values, strict=False):
        if value:
            seen[key][value] += 1
    # A key's first row agrees with itself, which shows nothing.
    n_agreeing = sum(max(counts.values()) - 1 for counts in seen.values())
    return n_agreeing >= _MOST * sum(counts.total() - 1 for counts in seen.values())


def repeats_in_basket(values: Sequence[str], baskets: Sequence[Hashable]) -> bool:
    """Whether some basket has one value twice, as it may a quantity but never a line's number."""
    return repeats(list(zip(baskets, values, strict=False)))


def numbers_in(values: Sequence[str]) -> list[float]:
    """The numbers among some values, or none unless nearly all that are not blank are numbers."""
    filled = [value for value in values if value.lower() not in MISSING]
    numbers = [min(found.values(), key=abs) for value in filled if (found := readings(value))]
    return numbers if len(numbers) >= _NEARLY_ALL * len(filled) else []


def _fitting_roles(
    name: str, values: list[str], baskets: Sequence[Hashable], items: Sequence[Hashable]
) -> list[str]:
    filled = [value for value in values if value.lower() not in MISSING]
    distinct = list(dict.fromkeys(filled))
    are_numbers = bool(numbers := numbers_in(filled))
    if not filled or (is_flag_column(filled) and not (are_numbers and all(numbers))):
        return []
    # Most numbers of five digits are dates to Excel, so only longer ones count.
    if all(len(value) > 7 and moments_of(value) for value in distinct[:_DATES_TRIED]):
        has_clock = any(moments_of(value)[0].seconds % DAY for value in distinct[:_DATES_TRIED])
        return ["time" if has_clock else "date"]
    if all(re.match(r"\d\d?:\d\d\b", value) for value in distinct):
        return ["clock"]
    if are_numbers and _SAYS_QUANTITY.search(name):
        return ["quantity"]
    if len(distinct) > 1 and is_fixed_by(values, baskets):
        if are_numbers and not all(map(float.is_integer, numbers)):
            return []
        is_few = len(distinct) <= _MOST_STORES and len(distinct) < len(set(baskets))
        return ["store", "segment"] if is_few else ["customer", "basket"]
    if are_numbers and numbers_lines(filled) and not repeats_in_basket(values, baskets):
        return []
    if are_numbers and (measures := _fitting_measures(name, numbers)):
        return measures
    if len(distinct) > 1 and is_fixed_by(values, items):
        return ["item", "name"] if is_fixed_by(items, values) else ["category"]
    is_repeated_in_basket = [a == b for a, b in pairwise(zip(baskets, values, strict=False))]
    return ["item"] if baskets and not items and 5 * sum(is_repeated_in_basket) < len(values) else []


def _fitting_measures(name: str, numbers: list[float]) -> list[str]:
    sizes = list(map(abs, numbers))
    counts, usual = Counter(sizes), median(sizes)
    if _SAYS_MONEY.search(name):
        return ["amount", "unit_price"]
    # Goods that are weighed have fractions, and the others mostly come singly.
    is_whole = sum(map(float.is_integer, sizes)) >= _NEARLY_ALL * len(sizes)
    is_quantity = 0 < usual <= _USUAL_QUANTITY and (is_whole or 4 * counts[1] > len(sizes))
    return ["quantity"] if is_quantity else [] if is_whole else ["amount", "unit_price"]
