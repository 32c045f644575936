"""What sold clearly more or less in the last week than in the weeks before, and why."""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa

from mba_spark.kernels.rows import Array
from mba_spark.kernels.tails import binomial_tails
from mba_spark.questions.categories.money import in_cents
from mba_spark.questions.categories.sales import BASELINE, THIS_WEEK, Money, Sales
from mba_spark.questions.categories.weeks import Weeks
from mba_spark.rules.significance import ALPHA, q_values

_STANDARD_DEVIATIONS, _LEAST_WEEKS_FOR_SPREAD = 3, 4
_BEST_SELLERS = 30
_ODD_DAYS_NAMED = 2
_PARTS = ("revenue", "baseline_revenue", "from_baskets", "from_units", "from_price")


def movers(sales: Sales, weeks: Weeks) -> tuple[pa.Table, str]:
    """The table, and a note where it is empty."""
    levels, n_weeks = sales.levels, len(weeks.baseline)
    now, before = sales.weekly_freq[:, 0], sales.weekly_freq[:, weeks.baseline]
    usual, (direction, q_value) = before.mean(axis=1), _tested(now, before, levels.level_of)
    if sales.money:
        parts = _parts(sales, sales.money, now, usual, n_weeks)
        difference = (parts[0] - parts[1]).round(2)
    else:
        parts, difference = np.full((len(_PARTS), len(now)), np.nan), now - usual
    # What only fell less than the whole shop did has not gone up.
    moved = np.flatnonzero(
        (q_value <= ALPHA) & (direction * difference >= 0) & (direction * (now - usual) > 0)
    )
    order, rank = levels.ranked(moved, -np.abs(difference[moved]), -np.abs(now - usual)[moved])
    moved = moved[order]
    change = np.select([usual == 0, now == 0, direction > 0], ["launched", "stopped", "up"], "down")
    table = {
        **levels.described(moved, "level"),
        "rank": rank,
        **levels.described(moved, "item", "name"),
        "change": pa.array(change[moved].tolist(), pa.string()),
        **{name: in_cents(values[moved]) for name, values in zip(_PARTS, parts, strict=True)},
        "freq": now[moved],
        "baseline_freq": usual[moved],
        "q_value": q_value[moved],
    }
    note = "Nothing's share of the week's purchases is clearly outside its usual range."
    return pa.table(table), "" if len(moved) else note


def whole_week(sales: Sales, weeks: Weeks, odd_days: Mapping[str, str]) -> dict[str, Any]:
    """The shop as a whole, for the manifest. `odd_days` are the audit's, and the latest that weigh on it are named."""
    weeks_back = {day: (weeks.last_day - date.fromisoformat(day)).days // 7 for day in odd_days}
    compared = [odd_days[day] for day, back in weeks_back.items() if back <= 0 or back in weeks.baseline]
    revenue = sales.money and sales.money.item_revenue.sum(axis=0) / [1, len(weeks.baseline)]
    return {
        "first_day": weeks.first_day.isoformat(),
        "last_day": weeks.last_day.isoformat(),
        "baseline_weeks": len(weeks.baseline),
        "skipped_weeks": [day.isoformat() for day in weeks.skipped],
        "odd_days": compared[-_ODD_DAYS_NAMED:],
        "days": int(weeks.days[0]),
        "baseline_days": float(weeks.days[weeks.baseline].mean()),
        "freq": int(weeks.baskets[0]),
        "baseline_freq": float(weeks.baskets[weeks.baseline].mean()),
        "revenue": None if revenue is None else round(float(revenue[THIS_WEEK]), 2),
        "baseline_revenue": None if revenue is None else round(float(revenue[BASELINE]), 2),
    }


def _tested(now: Array, before: Array, level_of: Array) -> tuple[Array, Array]:
    """Which way each node's share of its level's purchases went, and a q-value, which is 1 within its usual range.

    A share is tested, since a quiet week lowers everything.
    """
    direction, q_value = np.zeros(len(now)), np.ones(len(now))
    for level in np.unique(level_of):
        own = np.flatnonzero((level_of == level) & (now + before.sum(axis=1) > 0))
        week, earlier = now[own].astype(np.float64), before[own].astype(np.float64)
        if not week.any() or not earlier.any():
            continue
        total, chance = week + earlier.sum(axis=1), week.sum() / (week.sum() + earlier.sum())
        is_up = week > total * chance
        tail = binomial_tails(np.where(is_up, week, total - week), total, np.where(is_up, chance, 1 - chance))
        q_value[own], direction[own] = q_values(np.minimum(2 * tail, 1), len(own)), np.where(is_up, 1, -1)
        q_value[own[_is_usual(week / week.sum(), earlier / np.maximum(earlier.sum(axis=0), 1))]] = 1
    return direction, q_value


def _is_usual(share: Array, earlier: Array) -> Array:
    """Whether each share is within three standard deviations of its earlier ones, a column for each week.

    Weeks differ by more than chance, and a few of them show that poorly. So no spread is taken to be less than
    the best sellers' typical one, in proportion. With one earlier week, that is how they differ from this one.
    """
    n_weeks, usual = earlier.shape[1], earlier.mean(axis=1)
    seen = earlier if n_weeks > 1 else np.column_stack([earlier, share])
    best = seen[np.argsort(-seen.mean(axis=1), kind="stable")[:_BEST_SELLERS]]
    best = best[best.any(axis=1)]
    # The median of standard deviations falls short of the true one by this factor (Wilson and Hilferty).
    shortfall = (1 - 2 / (9 * (seen.shape[1] - 1))) ** 1.5
    spread = (
        usual * np.median(best.std(axis=1, ddof=1) / best.mean(axis=1)) / shortfall * (1 + 1 / n_weeks) ** 0.5
    )
    if n_weeks >= _LEAST_WEEKS_FOR_SPREAD:
        spread = np.maximum(spread, earlier.std(axis=1, ddof=1))
    return np.abs(share - usual) < _STANDARD_DEVIATIONS * spread


def _parts(sales: Sales, money: Money, freq: Array, usual_freq: Array, n_weeks: int) -> Array:
    """The rows of `_PARTS`, in whole cents. Prices are compared item by item, so a dearer choice is no price rise."""
    revenue, units = money.item_revenue.T, money.item_units.T
    has_prices = (units > 0).all(axis=0)
    usual_price = revenue[BASELINE] / np.where(has_prices, units[BASELINE], 1)
    from_price = sales.levels.summed((revenue[THIS_WEEK] - units[THIS_WEEK] * usual_price) * has_prices)
    now, usual = sales.levels.summed(revenue[THIS_WEEK]), sales.levels.summed(revenue[BASELINE]) / n_weeks
    now, usual, from_price = (values.round(6).round(2) for values in (now, usual, from_price))
    from_baskets = np.divide((freq - usual_freq) * usual, usual_freq, now.copy(), where=usual_freq > 0).round(
        2
    )
    return np.array([now, usual, from_baskets, now - usual - from_baskets - from_price, from_price])
