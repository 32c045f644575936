"""Quality gates: checks of the input that stop a run before anything is published."""

from collections import Counter
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from math import isclose
from typing import Any

from mba_spark.baskets.ledger import EXCLUDED
from mba_spark.baskets.odd_days import figures_by_day, odd_days
from mba_spark.errors import GateFailed
from mba_spark.questions.segmenting import WEEKDAYS
from mba_spark.reading.column_names import comma_separated
from mba_spark.reading.statuses import NO_SALE_REASONS
from mba_spark.settings.model import Gates

# The settings or the till asked for these, so they are no sign of a bad export.
_DELIBERATE = ("outside the window", EXCLUDED, "excluded by condition", *NO_SALE_REASONS)
_LONGEST_CLOSURE = 366
# Late lines and returns may change a day by this share after it has passed.
_SAME_DAY = 0.1

_CURE = "Nothing was published. Fix the input or, if the change is real, loosen that gate for this run."

Manifest = dict[str, Any]


def check_gates(gates: Gates, manifest: Manifest, find_previous: Callable[[], Manifest | None]) -> None:
    comparing = {gates.max_swing, gates.max_day_swing, gates.max_missing_stores, gates.max_missing_days}
    previous = find_previous() if comparing != {None} else None
    checks = (_of_volume, _of_coverage, _of_missing_days, _of_odd_days)
    if failures := [failure for check in checks for failure in check(gates, manifest, previous)]:
        raise GateFailed("\n".join([*failures, _CURE]))


def _of_volume(gates: Gates, manifest: Manifest, previous: Manifest | None) -> Iterator[str]:
    n_baskets, lines = manifest["n_baskets"], manifest["audit"]["lines"]
    if n_baskets < gates.min_baskets:
        yield f"There are {n_baskets:,} baskets, and gates.min_baskets is {gates.min_baskets:,}."
    repeats = manifest["audit"]["repeated_files"]
    if gates.max_repeated_files is not None and len(repeats) > gates.max_repeated_files:
        named = comma_separated([f"{copy} as {first}" for copy, first in repeats])
        yield (
            f"Some files hold the same as another, so their sales would count twice: {named}. "
            f"gates.max_repeated_files is {gates.max_repeated_files}."
        )
    lost = {reason: n for reason, n in lines["dropped"].items() if reason not in _DELIBERATE}
    share = sum(lost.values()) / max(lines["kept"] + sum(lost.values()), 1)
    if gates.max_dropped_share is not None and share > gates.max_dropped_share:
        reasons = ", ".join(f"{reason}: {n:,}" for reason, n in lost.items())
        allowed = f"gates.max_dropped_share is {gates.max_dropped_share:g}"
        yield f"{share:.1%} of lines were dropped ({reasons}), and {allowed}."
    if gates.max_swing is not None and previous:
        for what, now, then in (
            ("Baskets", n_baskets, previous["n_baskets"]),
            ("Lines", lines["kept"], previous["audit"]["lines"]["kept"]),
        ):
            if abs(now - then) > gates.max_swing * then:
                allowed = f"gates.max_swing is {gates.max_swing:g}"
                yield f"{what} went from {then:,} in run {previous['run_id']} to {now:,}, and {allowed}."


def _of_coverage(gates: Gates, manifest: Manifest, previous: Manifest | None) -> Iterator[str]:
    audit = manifest["audit"]
    if gates.last_day:
        due = _last_open_day(date.fromisoformat(manifest["run_date"]), gates, _days_off(audit))
        if (audit["last_day"] or "") < due.isoformat():
            yield (
                f"There is no basket on {due}; the last is on {audit['last_day']} (gates.last_day). "
                "If the shops were shut, add the day to gates.closed_days."
            )
    if gates.stores or gates.max_missing_stores is not None:
        # In a long window, a store that stopped sending would go unnoticed for weeks.
        key = "stores_on_last_day" if audit["last_day"] else "stores"
        # The same weekday is the better guide, since some stores close on Sundays.
        usual = audit["stores_a_week_before"] or (previous["audit"][key] if previous else ())
        known = audit if audit["stores_a_week_before"] or not previous else previous["audit"]
        expected = set(gates.stores) or set(usual).difference(known.get("small_stores", ()))
        missing, allowed = sorted(expected - set(audit[key])), gates.max_missing_stores or 0
        if len(missing) > allowed:
            when = f" on {audit['last_day']}" if audit["last_day"] else ""
            stores = comma_separated(missing)
            yield f"These stores have no basket{when}: {stores}. gates.max_missing_stores is {allowed}."


def _of_missing_days(gates: Gates, manifest: Manifest, previous: Manifest | None) -> Iterator[str]:
    if gates.max_missing_days is None or not manifest["audit"]["baskets_by_day"]:
        return
    traded = set(map(date.fromisoformat, manifest["audit"]["baskets_by_day"]))
    days = _due_days(traded, manifest["window"], previous["audit"]["first_day"] if previous else None)
    # A weekday that is empty once may be a lost file. One that is empty every week is a day off.
    open_weekdays, n_due = {day.weekday() for day in traded}, Counter(day.weekday() for day in days)
    missing = [
        day.isoformat()
        for day in days
        if day not in traded
        and _is_open(day, gates)
        and (day.weekday() in open_weekdays or n_due[day.weekday()] < 2)
    ]
    if len(missing) > gates.max_missing_days:
        yield (
            f"These days have no basket: {comma_separated(missing)}. "
            f"gates.max_missing_days is {gates.max_missing_days}. "
            "If the shops were shut, add the days to gates.closed_days."
        )


def _of_odd_days(gates: Gates, manifest: Manifest, previous: Manifest | None) -> Iterator[str]:
    if gates.max_day_swing is None:
        return
    now, before = figures_by_day(manifest["audit"]), figures_by_day(previous["audit"] if previous else {})
    # The last run's days give a short window something to compare with.
    known = before | now
    unusual = {day for day in known if day in gates.unusual_days or not _is_open(day, gates)}
    was_gated = previous and previous["settings"]["gates"].get("max_day_swing")
    first_new = min(now.keys() - before.keys(), default=None) if was_gated else None

    def has_passed(day: date) -> bool:
        """So a holiday need be named on one night only."""
        then = before.get(day, {}) if was_gated else {}
        return all(
            isclose(value, then.get(measure, -1), rel_tol=_SAME_DAY) for measure, value in now[day].items()
        )

    odd = [
        one
        for one in odd_days(known, gates.max_day_swing, unusual, first_new)
        if one.day in now and not has_passed(one.day)
    ]
    yield from (one.sentence for one in odd)
    if odd:
        options = " ".join(f"--set gates.unusual_days={one.day}" for one in odd)
        yield (
            f"gates.max_day_swing is {gates.max_day_swing:g}. A feed may have stopped early, or been loaded twice. "
            f"If the trade is real, as on a holiday, use {options}."
        )


def _days_off(audit: Manifest) -> set[int]:
    """The weekdays that never had a basket, in an input of two weeks or more."""
    traded = list(map(date.fromisoformat, audit["baskets_by_day"]))
    is_long = traded and max(traded) - min(traded) >= timedelta(13)
    return set(range(7)).difference(day.weekday() for day in traded) if is_long else set()


def _due_days(traded: set[date], window: list[str] | None, began: str | None) -> list[date]:
    """The window's days since trade began, as far as this run or the last one knows. A young shop has no holes."""
    first, last = min(traded), max(traded)
    if window:
        start, last = map(date.fromisoformat, window)
        first = max(start, min(first, date.fromisoformat(began))) if began else first
    return [first + timedelta(ahead) for ahead in range((last - first).days + 1)]


def _last_open_day(last: date, gates: Gates, days_off: set[int]) -> date:
    days = (last - timedelta(back) for back in range(_LONGEST_CLOSURE))
    return next((day for day in days if _is_open(day, gates) and day.weekday() not in days_off), last)


def _is_open(day: date, gates: Gates) -> bool:
    return {day, WEEKDAYS[day.weekday()]}.isdisjoint(gates.closed_days)
