"""The audit: where every line went, and what an analyst would want to know about the input."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from typing import Any

import numpy as np

from mba_spark.baskets.assembly import LARGE_BASKET
from mba_spark.baskets.cleaning import Cleaning
from mba_spark.baskets.ledger import (
    ABSURD_AMOUNT,
    AMOUNT_EXPONENT,
    EXCLUDED,
    KEPT,
    PLACEHOLDER_DATES,
    READ,
    STRAY_DATE,
    Ledger,
)
from mba_spark.baskets.odd_days import figures_by_day, odd_days
from mba_spark.baskets.packed import Baskets
from mba_spark.baskets.products import Products
from mba_spark.baskets.reuse import refuse_merged_visits, reused_numbers
from mba_spark.baskets.walk_ins import is_placeholder, visits_by_id
from mba_spark.errors import InputError
from mba_spark.reading import Reading
from mba_spark.reading.cures import Cure, Misread
from mba_spark.reading.shapes import list_separator, refuse_layout
from mba_spark.reading.statuses import NO_SALE_REASONS
from mba_spark.settings import defaults
from mba_spark.text.naming import Naming

_NIGHT_HOURS, _MOST_AT_NIGHT = range(1, 5), 0.03
_EXAMPLES = 3
# A receipt is odd at this many times the size that nine in ten stay within.
_ODD_SIZE, _USUAL_SHARE = 10, 0.9
_LEAST_NOTED_RECEIPTS = _FEW_LINES = 100
# A shift or an hour may change in the middle of a few receipts.
_MOST_IN_SEVERAL_SEGMENTS = 0.05
_STEADY_BASKETS_A_DAY, _LARGE_STORE_SHARE = 10, 0.05


def refuse_wrong_baskets(baskets: Baskets, reading: Reading, cleaning: Cleaning, place: str) -> None:
    """Refuse the misreadings that the counts show at no cost."""
    census, ledger = baskets.census, baskets.ledger
    refuse_merged_visits(ledger, reading, cleaning.walk_in_ids)
    is_one_line_each = census.n_baskets > 2 and census.n_baskets == ledger["lines", READ]
    is_lines = reading.settings["layout"] == "lines"
    if is_lines and is_one_line_each and list_separator(census.labels[:2000].to_pylist()):
        refuse_layout(place, "lines", "baskets", item_col=reading.roles["item"][0])
    for at, name in enumerate(reading.kept):
        if (n_mixed := ledger["mixed", f"kept_{at}"]) > _MOST_IN_SEVERAL_SEGMENTS * census.n_baskets:
            raise InputError(
                f"{name} differs between the lines of {n_mixed:,} of {census.n_baskets:,} baskets, so it describes "
                "a line, and a segment must hold whole baskets.\n"
                "Segment by a column that all lines of a receipt share, or choose lines with cleaning.keep_where."
            )
    if 2 * (n_negative := ledger["amounts", "negative"]) > sum(ledger.of(AMOUNT_EXPONENT).values()):
        [column] = reading.roles.get("amount") or reading.roles["unit_price"]
        raise InputError(
            f'{place}: column "{column}" is negative for most of what was bought ({n_negative:,} items), as where '
            "an account book gives sales as credits.\nExport sales as positive amounts, or do without money: "
            "--amount-col none --unit-price-col none."
        )


def refuse_doubtful_status(ledger: Ledger, reading: Reading) -> None:
    """A column that was inferred to mark voided lines, and marks most, means something else."""
    n_marked, n_kept = sum(ledger["lines", reason] for reason in NO_SALE_REASONS), ledger["lines", KEPT]
    if n_marked > max(n_kept, _FEW_LINES):
        columns = reading.roles["status"]
        raise Misread(
            f"{' or '.join(columns)} marks {n_marked:,} lines as voided, cancelled or failed, and leaves {n_kept:,}.",
            [
                Cure("If they are sales, use {}.", {"status_col": ("none",)}),
                Cure("If they are not, use {}.", {"status_col": tuple(columns)}),
            ],
        )


def audit(
    baskets: Baskets,
    reading: Reading,
    products: Products,
    cleaning: Cleaning,
    holidays: Collection[date] = (),
) -> dict[str, Any]:
    """The manifest's account of the input."""
    ledger, days = baskets.ledger, baskets.ledger.of("day")
    last_day: Any = max(days, default=None)
    account: dict[str, Any] = {
        "input": reading.description,
        "roles": reading.roles,
        "unused_columns": reading.unused,
        "input_settings": reading.settings,
        "files": reading.files,
        "repeated_files": reading.repeated_files,
        "lines": _balance(ledger.of("lines")),
        "revenue": _balance(ledger.of("revenue")) if ledger.of("revenue") else None,
        "first_day": min(days).isoformat() if days else None,
        "last_day": last_day and last_day.isoformat(),
        "baskets_by_day": _by_day(days, None),
        "lines_by_day": _by_day(ledger.of("lines on day"), None),
        "repeated_lines_by_day": _by_day(ledger.of("repeated lines on day"), None),
        "revenue_by_day": _by_day(ledger.of("revenue on day"), 2),
        "stores": sorted(ledger.of("store")),
        "small_stores": _small_stores(ledger),
        "stores_on_last_day": sorted(store for day, store in ledger.of("open") if day == last_day),
        "stores_a_week_before": sorted(
            store for day, store in ledger.of("open") if (last_day - day).days == 7
        ),
        "basket_sizes": {size: int(n) for size, n in enumerate(baskets.census.sizes) if n},
    }
    odd = odd_days(figures_by_day(account), defaults.DAY_SWING, holidays)
    return account | {
        "odd_days": {one.day.isoformat(): one.sentence for one in odd},
        "notes": [
            *reading.notes,
            *(f"{one.sentence} Its data may be wrong." for one in odd if (last_day - one.day).days < 7),
            *_about_receipts(baskets, reading),
            *_about_sizes(baskets, reading),
            *_about_customers(ledger),
            *_about_items(baskets, products, cleaning),
            *_about_times(baskets, reading),
        ],
    }


def _by_day(sums: Mapping[date, float], digits: int | None) -> dict[str, float]:
    return {day.isoformat(): round(value, digits) for day, value in sorted(sums.items())}


def _small_stores(ledger: Ledger) -> list[str]:
    """Those with so few baskets that a day without any is no sign of a lost feed."""
    baskets = ledger.of("store")
    least = min(_STEADY_BASKETS_A_DAY * len(ledger.of("day")), _LARGE_STORE_SHARE * sum(baskets.values()))
    return sorted(store for store, n in baskets.items() if n < least)


def _balance(sums: Mapping[str, Any]) -> dict[str, Any]:
    dropped = {
        reason: round(value, 2) for reason, value in sorted(sums.items()) if reason not in (READ, KEPT)
    }
    return {READ: round(sums.get(READ, 0), 2), KEPT: round(sums.get(KEPT, 0), 2), "dropped": dropped}


def _about_receipts(baskets: Baskets, reading: Reading) -> Iterator[str]:
    for _, problem, _ in reused_numbers(baskets.ledger):
        yield f"{problem} Each was taken as one basket; add a --basket-col to keep them apart."
    if n_absurd := baskets.ledger["lines", ABSURD_AMOUNT]:
        yield f"Lines with a million times the usual amount, as a scanned barcode gives, were dropped: {n_absurd:,}."
    if n_free := baskets.ledger["baskets", "zero value"]:
        yield f"{n_free:,} receipts have a value of zero. To drop stock adjustments, set cleaning.keep_where."
    for at, name in enumerate(reading.kept):
        if n_mixed := baskets.ledger["mixed", f"kept_{at}"]:
            yield f"In {n_mixed:,} baskets the lines differ in {name}. Their segment is unknown."


def _about_sizes(baskets: Baskets, reading: Reading) -> Iterator[str]:
    sizes = baskets.census.sizes
    usual = int(np.searchsorted(sizes.cumsum(), _USUAL_SHARE * sizes.sum()))
    least = max(LARGE_BASKET, _ODD_SIZE * usual)
    if n_odd := int(sizes[least:].sum()):
        largest = sorted((-n, key) for key, n in baskets.ledger.of("large basket").items() if n >= least)
        key_names = set(reading.roles.get("basket", ()))
        # A key may be a customer's id, or a row number of our own.
        can_name = key_names and key_names.isdisjoint(reading.roles.get("customer", ()))
        named = [f"{key} ({-n:,} items)" if can_name else f"{-n:,} items" for n, key in largest]
        yield (
            f"Some receipts are far larger than the rest, as stock-takes are ({n_odd:,}): "
            f"{_some(named)}. They were kept. To drop them, set cleaning.keep_where."
        )


def _about_customers(ledger: Ledger) -> Iterator[str]:
    """An id is shown only where its spelling proves that it is nobody's."""
    walk_ins, n_receipts = ledger.of("walk-in"), ledger["receipts", "all"]
    if seen := [customer for customer, n in walk_ins.items() if n]:
        shown = [f'"{customer}"' for customer in sorted(seen) if is_placeholder(customer)]
        yield (
            f"Walk-in ids ({len(seen):,}) were read as no customer, on {sum(walk_ins.values()):,} of {n_receipts:,} "
            f"receipts{': ' + _some(shown) if shown else ''}. To name others, or none, set cleaning.walk_in_ids."
        )
    if n_unseen := len(walk_ins) - len(seen):
        yield f"No receipt has {n_unseen:,} of the ids in cleaning.walk_in_ids. Check their spelling."
    most = max((n for customer, n in visits_by_id(ledger).items() if customer not in walk_ins), default=0)
    if most >= max(_LEAST_NOTED_RECEIPTS, n_receipts / 3):
        yield (
            f"One customer has {most / n_receipts:.0%} of the receipts. "
            "If that id stands for walk-in trade, name it in cleaning.walk_in_ids."
        )


def _about_items(baskets: Baskets, products: Products, cleaning: Cleaning) -> Iterator[str]:
    census = baskets.census
    labels = census.labels.take(census.commonest(len(census.freq))).to_pylist()
    yield from _about_named_items(baskets, Naming(labels, products.names), products, cleaning)
    by_case = defaultdict(list)
    for label in labels:
        by_case[label.casefold()].append(label)
    if twins := [" / ".join(sorted(group)) for group in by_case.values() if len(group) > 1]:
        yield f"Labels that differ only in case were kept apart ({len(twins):,}): {_some(twins)}."
    if odd := products.not_goods(labels):
        named = [_with_code(label, products.names.get(label, label)) for label in odd]
        yield (
            f"These may not be goods, so findings and recommendations leave them out: {_some(named)}. "
            "Itemsets, rules and pairs keep them, unless cleaning.exclude_items names them. "
            "To correct the list, set products.goods or products.not_goods."
        )
    missing = [label for label in labels if label not in products.known]
    if missing and products.known and products.level_of is None:
        named = [_with_code(label, products.names.get(label, label)) for label in missing[: _EXAMPLES + 1]]
        yield f"{len(missing):,} of {len(labels):,} items are not in the product table: {_some(named)}."


def _about_named_items(
    baskets: Baskets, naming: Naming, products: Products, cleaning: Cleaning
) -> Iterator[str]:
    """Words in the settings that did not reach the items that they may have been meant for."""
    if (cleaning.exclude_items or cleaning.exclude_pattern) and not baskets.ledger["lines", EXCLUDED]:
        hints = "".join(naming.hint(word) for word in sorted(cleaning.exclude_items)[:_EXAMPLES])
        yield (
            f"No item was excluded: no label or name is spelled as [cleaning] has it.{hints} "
            'Give several as a list: ["Postage", "Carrier bag"].'
        )
    for setting, words in (
        ("products.not_goods", products.also_not_goods),
        ("products.goods", products.also_goods),
    ):
        if unknown := [word for word in words if not naming.resolve(word)]:
            yield f"No basket holds {_some(unknown)}, named in {setting}.{naming.hint(unknown[0])}"


def _about_times(baskets: Baskets, reading: Reading) -> Iterator[str]:
    if reading.time_problem:
        yield f"Dates were not used. {reading.time_problem}"
    if n_undated := baskets.ledger[PLACEHOLDER_DATES]:
        yield f"{n_undated:,} lines have a placeholder date, as of the year 1, 1900 or 9999. It was read as no date."
    hours = baskets.ledger.of("hour of week")
    at_night = sum(n for hour, n in hours.items() if hour % 24 in _NIGHT_HOURS)
    if reading.has_clock and not reading.has_offsets and at_night > _MOST_AT_NIGHT * sum(hours.values()):
        yield (
            f"{at_night / sum(hours.values()):.0%} of baskets fall between 1 and 5 at night, so times are probably "
            "in UTC. Set input.stored_zone and input.shop_zone."
        )
    if n_stray := baskets.ledger["lines", STRAY_DATE]:
        yield f"Lines dated over a year from all other trade were dropped: {n_stray:,}."


def _with_code(label: str, name: str) -> str:
    return name if label == name or name.endswith(f"({label})") else f"{name} ({label})"


def _some(names: list[str]) -> str:
    return ", ".join(names[:_EXAMPLES]) + (" and more" if len(names) > _EXAMPLES else "")
