"""Days whose trade is far from that of the same weekday, as when a feed stops at 10:00 or is loaded twice."""

from collections.abc import Collection, Iterator, Mapping
from datetime import date
from math import log, sqrt
from statistics import median, median_high, median_low
from typing import Any, NamedTuple

from mba_spark.text.decisions import long_date, money

# A day is odd only beyond this many times the shop's usual spread, so that a lumpy trade is not.
_SPREADS = 4.5
_MEDIAN_AS_DEVIATION = 1.4826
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


def odd_days(figures: Mapping[date, Mapping[str, float]], swing: float) -> list[OddDay]:
    """Each day that differs from its usual value by more than the share `swing`, with the first such measure."""
    found: dict[date, OddDay] = {}
    for measure in dict.fromkeys(measure for own in figures.values() for measure in own):
        values = {day: own[measure] for day, own in figures.items() if measure in own}
        for odd in _odd_in(measure, values, {day: own["baskets"] for day, own in figures.items()}, swing):
            found.setdefault(odd.day, odd)
    return sorted(found.values())


def _odd_in(
    measure: str, values: Mapping[date, float], baskets: Mapping[date, float], swing: float
) -> Iterator[OddDay]:
    peers = {day: _same_weekdays(day, values) for day in values}
    usual = {day: _usual(values[day], [values[peer] for peer in peers[day]]) for day in values if peers[day]}
    distances = {day: abs(log(max(values[day] / usual[day], 1e-6))) for day in usual if usual[day] > 0}
    spread = _MEDIAN_AS_DEVIATION * median(distances.values()) if len(distances) >= _LEAST_FOR_SPREAD else 0
    for day, distance in distances.items():
        # A few baskets vary by chance, however steady the other days are.
        chance = (0.5 if measure == _REPEATS else 1) / sqrt(median(baskets[peer] for peer in peers[day]))
        if abs(values[day] - usual[day]) > swing * usual[day] and distance > _SPREADS * max(spread, chance):
            yield OddDay(day, measure, values[day], usual[day])


def _same_weekdays(day: date, days: Collection[date]) -> list[date]:
    """The nearest ones. Of two days alone that differ, the later is taken to be the odd one."""
    near = (
        date.fromordinal(day.toordinal() + 7 * weeks)
        for weeks in range(-_WEEKS_COMPARED, _WEEKS_COMPARED + 1)
    )
    peers = sorted(
        (other for other in near if other in days and other != day), key=lambda other: abs(other - day)
    )
    return peers[:_WEEKS_COMPARED] if len(peers) > 1 or (peers and peers[0] < day) else []


def _usual(value: float, others: list[float]) -> float:
    """Of two middle values the nearer, so that one odd day does not make its neighbours look odd."""
    return min(median_low(others), median_high(others), key=lambda middle: abs(middle - value))
