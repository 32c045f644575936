"""One date or time of day, in the usual spellings."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Literal, NamedTuple

from mba_spark.reading.numbers import AMBIGUOUS

DAY = 86_400

_EPOCH = date(1970, 1, 1).toordinal()
_EXCEL_EPOCH = (date(1899, 12, 30).toordinal() - _EPOCH) * DAY
# The dates that spreadsheets, databases and pandas put before a time of day.
DAYS_OF_A_BARE_CLOCK = {0, *(_EXCEL_EPOCH // DAY + later for later in range(3))}
_MOST_YEARS = 9
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_CLOCK = re.compile(
    r"(?:^|(?<=\d)t|,? +(?:at +)?|(?<=\d{4}):)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? *(?:([ap])\.?m\.?)?"
    r" *(z|utc|gmt)? *(?:([-+])(\d\d):?(\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_DATE = re.compile(r"(\d+|[a-z]+)(?:st|nd|rd|th)?[-/., ]+(\d+|[a-z]+)(?:st|nd|rd|th)?[-/., ]+(\d+)\.?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)(\d\d)?(z)?)?")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?")


class Moment(NamedTuple):
    """Seconds since 1970 on the clock as written, and that clock's offset from UTC where it is stated."""

    seconds: int
    offset: int | None = None


def parse_moment(text: str, order: str | None) -> Moment:
    """Raises ValueError for what is no date. Without `order`, also for a date that needs one."""
    text = _plain(text)
    if compact := _COMPACT.fullmatch(text):
        year, month, day, hour, minute, second = (int(part or 0) for part in compact.groups()[:6])
        return Moment(_midnight(year, month, day) + _seconds(hour, minute, second), 0 if compact[7] else None)
    if _NUMBER.fullmatch(text):
        return _counted_moment(text)
    day_text, clock = _split_clock(text)
    found = _date_readings(day_text)
    if order in found:
        return Moment(found[order] + clock.seconds, clock.offset)
    midnights = {midnight for fit, midnight in found.items() if fit != "year-first"}
    if len(midnights) == 1 and (order is None or "" in found):
        return Moment(midnights.pop() + clock.seconds, clock.offset)
    raise ValueError(text)


def parse_clock(text: str) -> int:
    """Seconds since midnight, from "9:58 pm", 958 or a spreadsheet's fraction of a day."""
    text = _plain(text)
    if re.fullmatch(r"0[.,]\d+", text):
        return round(float(text.replace(",", ".")) * DAY)
    if digits := re.fullmatch(r"(\d\d?)(\d\d)(\d\d)?", text.zfill(4)):
        return _seconds(*(int(part or 0) for part in digits.groups()))
    if not _CLOCK.search(text):
        raise ValueError(text)
    return _split_clock(text)[1].seconds


def order_evidence(texts: Iterable[str | None]) -> set[str]:
    """The orders that these dates prove, and AMBIGUOUS if one of them depends on the order."""
    evidence: set[str] = set()
    for day_text in _distinct_days(texts):
        found = _date_readings(day_text)
        midnights = {order: found[order] for order in ("day-first", "month-first") if order in found}
        if len(midnights) == 1:
            evidence.update(midnights)
        elif len(set(midnights.values())) == 2:
            evidence.add(AMBIGUOUS)
    return evidence


def moments_of(text: str) -> list[int]:
    """The seconds that a text could stand for, in any order of day, month and year."""
    moments = []
    for order in ("day-first", "month-first", "year-first"):
        with suppress(ValueError):
            moments.append(parse_moment(text, order).seconds)
    return moments


def short_dates(texts: Iterable[str | None]) -> set[str]:
    """The dates, such as 16-10-30, that have no four-digit year."""
    days = _distinct_days(texts)
    return {day for day in days if re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d\d", day) and _date_readings(day)}


def year_place(dates: set[str]) -> Literal["first", "last"] | None:
    """Where short dates have their year: a shop's trade has more days of the month than it has years."""
    orders = [_date_readings(day).keys() for day in dates]
    n_first, n_last = len({day[:2] for day in dates}), len({day[-2:] for day in dates})
    if n_last > max(n_first, _MOST_YEARS):
        return "first"
    # With dots or slashes the year is nearly always last, so less evidence will do.
    least = _MOST_YEARS if any("-" in day for day in dates) else 0
    if any("year-first" not in own for own in orders) or n_first > max(n_last, least):
        return "last"
    return "first" if {"year-first"} in orders else None


def _distinct_days(texts: Iterable[str | None]) -> set[str]:
    return {_CLOCK.sub("", _plain(text)) for text in set(texts) if text}


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().lower()


def _split_clock(text: str) -> tuple[str, Moment]:
    if not (clock := _CLOCK.search(text)):
        return text, Moment(0)
    hour, minute, second, half, utc, sign, offset_hours, offset_minutes = clock.groups("")
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    offset = 0 if utc else None
    if sign:
        offset = int(f"{sign}1") * _seconds(int(offset_hours), int(offset_minutes or 0), 0)
    return text[: clock.start()], Moment(_seconds(hours, int(minute), int(second or 0)), offset)


@lru_cache(maxsize=1 << 14)
def _date_readings(text: str) -> dict[str, int]:
    """The date's midnight under each order that fits. The key is "" where the spelling fixes the order."""
    if not (parts := _DATE.fullmatch(_WEEKDAY.sub("", text))):
        return {}
    first, second, third = parts.groups()
    if first.isdigit() and len(first) == 4:
        orders = {"": (first, second, third)}
    elif second in _MONTHS:
        orders = {"": (third, second, first)}
    elif first in _MONTHS:
        orders = {"": (third, first, second)}
    else:
        orders = {"day-first": (third, second, first), "month-first": (third, first, second)}
        orders["year-first"] = (first, second, third)
    midnights = {order: _spelled_midnight(*spelled) for order, spelled in orders.items()}
    return {order: midnight for order, midnight in midnights.items() if midnight is not None}


def _spelled_midnight(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4):
        return None
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        return _midnight(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


def _counted_moment(text: str) -> Moment:
    """Excel's days and Unix time in any unit: their plausible ranges do not overlap."""
    days = float(text.replace(",", "."))
    if 25_000 <= days < 75_000:
        return Moment(_EXCEL_EPOCH + round(days * DAY))
    count = int(re.split("[.,]", text)[0])
    for per_second in (1, 10**3, 10**6, 10**9):
        if 3 * 10**8 <= count // per_second < 5 * 10**9:
            # Nanoseconds are how Spark hands over a pandas timestamp, which states no zone.
            return Moment(count // per_second, None if per_second == 10**9 else 0)
    raise ValueError(text)


def _midnight(year: int, month: int, day: int) -> int:
    return (date(year, month, day).toordinal() - _EPOCH) * DAY


def _seconds(hour: int, minute: int, second: int) -> int:
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError(f"{hour}:{minute}:{second}")
    return hour * 3600 + minute * 60 + second
