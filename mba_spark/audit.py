"""The audit: where every line went, and what an analyst would want to know about the input."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from mba_spark.baskets.ledger import KEPT, READ
from mba_spark.baskets.packed import Baskets
from mba_spark.baskets.receipts import refuse_reused_numbers, reused_numbers
from mba_spark.products import Products
from mba_spark.reading import Reading

_NIGHT_HOURS, _MOST_AT_NIGHT = range(1, 5), 0.03
_EXAMPLES = 3


def audit(baskets: Baskets, reading: Reading, products: Products) -> dict[str, Any]:
    """The manifest's account of the input. It raises where the baskets themselves would be wrong."""
    ledger, days = baskets.ledger, baskets.ledger.of("day")
    refuse_reused_numbers(ledger, baskets.census.n_baskets, reading.roles)
    last_day: Any = max(days, default=None)
    return {
        "input": reading.description,
        "roles": reading.roles,
        "lines": _balance(ledger.of("lines")),
        "revenue": _balance(ledger.of("revenue")) if ledger.of("revenue") else None,
        "first_day": min(days).isoformat() if days else None,
        "last_day": last_day and last_day.isoformat(),
        "stores": sorted(ledger.of("store")),
        "stores_on_last_day": sorted(store for day, store in ledger.of("open") if day == last_day),
        "stores_a_week_before": sorted(
            store for day, store in ledger.of("open") if (last_day - day).days == 7
        ),
        "basket_sizes": {size: int(n) for size, n in enumerate(baskets.census.sizes) if n},
        "notes": [
            *reading.notes,
            *_about_receipts(baskets, reading),
            *_about_items(baskets, products),
            *_about_times(baskets, reading),
        ],
    }


def _balance(sums: Mapping[str, Any]) -> dict[str, Any]:
    dropped = {
        reason: round(value, 2) for reason, value in sorted(sums.items()) if reason not in (READ, KEPT)
    }
    return {READ: round(sums.get(READ, 0), 2), KEPT: round(sums.get(KEPT, 0), 2), "dropped": dropped}


def _about_receipts(baskets: Baskets, reading: Reading) -> Iterator[str]:
    for _, _, problem in reused_numbers(baskets.ledger, baskets.census.n_baskets):
        yield f"{problem} Each was taken as one basket; add a --basket-col to keep them apart."
    if n_free := baskets.ledger["baskets", "zero value"]:
        yield f"{n_free:,} receipts have a value of zero. To drop stock adjustments, set cleaning.keep_where."
    for at, name in enumerate(reading.kept):
        if n_mixed := baskets.ledger["mixed", f"kept_{at}"]:
            yield f"In {n_mixed:,} baskets the lines differ in {name}. Each went to the segment that sorts first."


def _about_items(baskets: Baskets, products: Products) -> Iterator[str]:
    census = baskets.census
    labels = census.labels.take(census.commonest(len(census.freq))).to_pylist()
    by_case = defaultdict(list)
    for label in labels:
        by_case[label.casefold()].append(label)
    if twins := [" / ".join(sorted(group)) for group in by_case.values() if len(group) > 1]:
        yield f"Labels that differ only in case were kept apart ({len(twins):,}): {_some(twins)}."
    if odd := products.not_goods(labels):
        named = [_with_code(label, products.names.get(label, label)) for label in odd]
        yield f"These may not be goods: {_some(named)}. To leave them out, set cleaning.exclude_items."
    missing = [label for label in labels if label not in products.known]
    if missing and products.known and products.level_of is None:
        named = [_with_code(label, products.names.get(label, label)) for label in missing[: _EXAMPLES + 1]]
        yield f"{len(missing):,} of {len(labels):,} items are not in the product table: {_some(named)}."


def _about_times(baskets: Baskets, reading: Reading) -> Iterator[str]:
    if reading.time_problem:
        yield f"Times were not used. {reading.time_problem}"
    hours = baskets.ledger.of("hour of week")
    at_night = sum(n for hour, n in hours.items() if hour % 24 in _NIGHT_HOURS)
    if reading.has_clock and at_night > _MOST_AT_NIGHT * sum(hours.values()):
        yield (
            f"{at_night / sum(hours.values()):.0%} of baskets fall between 1 and 5 at night, so times are probably "
            "in UTC. Set input.stored_zone and input.shop_zone."
        )
    days = baskets.ledger.of("day")
    swapped = [date(day.year, day.day, day.month) if day.day <= 12 else day for day in days]
    if any(day.day > 12 for day in days) and (max(swapped) - min(swapped)) < 0.6 * (max(days) - min(days)):
        n_swapped = sum(n for day, n in days.items() if day.month != day.day <= 12)
        yield (
            f"Day and month look swapped in {n_swapped:,} baskets: swapped back, all fall between {min(swapped)} "
            f"and {max(swapped)}. Until the export is fixed, do not trust results that depend on dates."
        )


def _with_code(label: str, name: str) -> str:
    return name if label == name or name.endswith(f"({label})") else f"{name} ({label})"


def _some(names: list[str]) -> str:
    return ", ".join(names[:_EXAMPLES]) + (" and more" if len(names) > _EXAMPLES else "")
