"""Days whose trade is far from that of the same weekday, as when a feed stops at 10:00 or is loaded twice."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date, timedelta
from math import log, sqrt
from statistics import median, median_high, median_low
from typing import Any, NamedTuple

from mba_spark.text.decisions import long_date, money

# Each day's value of each measure.
Figures = Mapping[date, Mapping[str, float]]

# A day is odd only beyond this many times the shop's usual spread, so that a lumpy trade is not.
# Among weeks of older days, one is far out by chance more often.
_SPREADS_IF_NEW, _SPREADS_IF_OLD = 4.5, 6.5
_MEDIAN_AS_DEVIATION = 1.4826
_LARGEST_STEP = 3
_WEEKS_COMPARED, _LEAST_FOR_SPREAD = 6, 5
# Loading a day twice doubles this, and little else moves it.
_REPEATS = "lines for each item of a basket"


class OddDay(NamedTuple):
    day: date
    measure: str
    value: float
    usual: float

    @property
    def sentence(self) -> str:
        spelled = {"in revenue": money, _REPEATS: "{:.1f}".format}.get(self.measure, "{:,.0f}".format)
        return (
            f"{self.day:%A} {long_date(self.day)} had {spelled(self.value)} {self.measure}, "
            f"where other {self.day:%A}s have about {spelled(self.usual)}."
        )


def figures_by_day(audit: Mapping[str, Any]) -> dict[date, dict[str, float]]:
    """Each day's measures, from an audit. That of an earlier release has none."""
    figures = {}
    for day, n_lines in audit.get("lines_by_day", {}).items():
        own = {"baskets": audit["baskets_by_day"][day], "lines": n_lines}
        if day in audit["revenue_by_day"]:
            own["in revenue"] = audit["revenue_by_day"][day]
        own[_REPEATS] = n_lines / max(n_lines - audit["repeated_lines_by_day"][day], 1)
        figures[date.fromisoformat(day)] = own
    return figures


def odd_days(
    figures: Figures, swing: float, unusual: Collection[date] = (), first_new: date | None = None
) -> list[OddDay]:
    """Each day that differs from its usual value by more than the share `swing`, with the first such measure.

    The `unusual` days are not judged, and have no say in what is usual. The new days are by default the last alone.
    """
    first_new = first_new or max(figures, default=date.max)
    found: dict[date, OddDay] = {}
    for measure in dict.fromkeys(measure for own in figures.values() for measure in own):
        for odd in _odd_in(measure, figures, swing, unusual, first_new):
            found.setdefault(odd.day, odd)
    return sorted(found.values())


def _odd_in(
    measure: str, figures: Figures, swing: float, unusual: Collection[date], first_new: date
) -> Iterator[OddDay]:
    values = {day: own[measure] for day, own in figures.items() if measure in own}
    judged = values.keys() - unusual
    peers = {day: _same_weekdays(day, judged) for day in judged}
    usual = {day: _usual(values[day], [values[peer] for peer in peers[day]]) for day in judged if peers[day]}
    distances = {day: abs(log(max(values[day] / usual[day], 1e-6))) for day in usual if usual[day] > 0}
    spread = _MEDIAN_AS_DEVIATION * median(distances.values()) if len(distances) >= _LEAST_FOR_SPREAD else 0

    def is_near(day: date, other: float) -> bool:
        return abs(values[day] - other) <= swing * other

    for day, distance in distances.items():
        # A few baskets vary by chance, however steady the other days are.
        n_baskets = median(figures[peer]["baskets"] for peer in peers[day])
        chance = (0.5 if measure == _REPEATS else 1) / sqrt(n_baskets)
        # Where a weekday's trade has stepped up, a day is like the week before or the week after.
        beside = (values.get(day + timedelta(weeks=weeks), 0) for weeks in (-1, 1))
        is_step = (
            measure != _REPEATS
            and values[day] > usual[day]
            and distance < log(_LARGEST_STEP)
            and any(is_near(day, one) for one in beside if one)
        )
        allowed = (_SPREADS_IF_NEW if day >= first_new else _SPREADS_IF_OLD) * max(spread, chance)
        if not (is_near(day, usual[day]) or is_step or distance <= allowed):
            yield OddDay(day, measure, values[day], usual[day])


def _same_weekdays(day: date, days: Collection[date]) -> list[date]:
    """The nearest ones. Of two days alone that differ, the later is taken to be the odd one."""
    near = (day + timedelta(weeks=way * weeks) for weeks in range(1, _WEEKS_COMPARED + 1) for way in (-1, 1))
    peers = [other for other in near if other in days]
    return peers[:_WEEKS_COMPARED] if len(peers) > 1 or (peers and peers[0] < day) else []


def _usual(value: float, others: list[float]) -> float:
    """Of two middle values the nearer, so that one odd day does not make its neighbours look odd."""
    return min(median_low(others), median_high(others), key=lambda middle: abs(middle - value))
