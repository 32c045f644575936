"""What shows only once all lines are counted: stray dates, barcodes among the amounts, and swapped dates."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from itertools import accumulate, pairwise

import pyarrow as pa

from mba_spark.baskets.cleaning import Cleaning
from mba_spark.baskets.ledger import AMOUNT_EXPONENT, Ledger
from mba_spark.baskets.packed import Baskets
from mba_spark.engine.arrays import with_columns

# No item of a basket costs a million times the usual one. A wholesaler's largest order is under 20,000 times.
_DOUBLINGS_TO_ABSURD = 20
_LONGEST_PAUSE = timedelta(366)
_MOST_STRAY = 0.01
# Fewer dates than this often look swapped by chance.
_FEW_DAYS = 10
_DATED = ("day", "hour of week", "open", "lines on day", "repeated lines on day", "revenue on day")


def corrected(cleaning: Cleaning, ledger: Ledger) -> Cleaning:
    """The cleaning that the counts of a first reading call for. If it differs, the lines are read again."""
    spellings = ledger.of("excluded as").keys()
    in_other_case = {spelling.casefold() for spelling in spellings - cleaning.exclude_items}
    return replace(
        cleaning,
        # As in the other settings that name items, a word that is spelled exactly stands for nothing else.
        exact_items=frozenset(w for w in spellings & cleaning.exclude_items if w.casefold() in in_other_case),
        stray_days=_stray_days(ledger.of("day")),
        absurd_amount=_absurd_amount(ledger.of(AMOUNT_EXPONENT)),
    )


def swapped_dates(baskets_by_day: Mapping[date, int]) -> str | None:
    """The problem and its cure, where swapping day and month shrinks the span of the dates by 40% or more."""
    days = baskets_by_day
    swapped = [date(day.year, day.day, day.month) if day.day <= 12 else day for day in days]
    if len(days) < _FEW_DAYS or all(day.day <= 12 for day in days):
        return None
    if max(swapped) - min(swapped) >= 0.6 * (max(days) - min(days)):
        return None
    n_swapped = sum(n for day, n in days.items() if day.month != day.day <= 12)
    return (
        f"Day and month look swapped in {n_swapped:,} baskets: swapped back, all fall between {min(swapped)} and "
        f"{max(swapped)}.\nTo read them so, use --set input.swap_day_and_month=true. "
        "If the dates are right, use --set input.swap_day_and_month=false."
    )


def without_days(baskets: Baskets) -> Baskets:
    """The baskets as if none had a date. Their times of day stay."""
    ledger = Ledger({key: value for key, value in baskets.ledger.items() if key[0] not in _DATED})
    blocks = baskets.blocks.map(lambda block: with_columns(block, day=pa.nulls(len(block), pa.date32())))
    return replace(baskets, blocks=blocks, ledger=ledger)


def _stray_days(baskets_by_day: Mapping[date, int]) -> frozenset[date]:
    """Days that lie over a year from the shop's trade, and hold next to none of it or are yet to come."""
    days = sorted(baskets_by_day)
    starts = [at + 1 for at, (one, later) in enumerate(pairwise(days)) if later - one > _LONGEST_PAUSE]
    cuts = (tuple(days[start:stop]) for start, stop in pairwise([0, *starts, len(days)]))
    periods = {period: sum(map(baskets_by_day.__getitem__, period)) for period in cuts}
    main = max(periods, key=periods.__getitem__)
    few, horizon = _MOST_STRAY * periods[main], date.today() + _LONGEST_PAUSE
    stray = (
        period
        for period, n in periods.items()
        if period != main and (n <= few or main[-1] < horizon < period[0])
    )
    return frozenset(day for period in stray for day in period)


def _absurd_amount(by_doublings: Mapping[int, int]) -> float | None:
    """The least amount that cannot be money, if some item of a basket has one."""
    sizes = sorted(by_doublings)
    running = list(accumulate(by_doublings[size] for size in sizes))
    usual = next((size for size, n in zip(sizes, running, strict=True) if 2 * n >= running[-1]), None)
    if usual is None or sizes[-1] < usual + _DOUBLINGS_TO_ABSURD:
        return None
    return 2.0 ** (usual + _DOUBLINGS_TO_ABSURD)
