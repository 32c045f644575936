"""One date or time of day, in the usual spellings."""

import re
import time
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from mba_spark.reading.numbers import AMBIGUOUS

DAY = 86_400
# Days since 1970. Outside lie the years 1, 1753, 1899, 1900, 2999 and 9999, and time zero in any zone.
REAL_DAYS = range(1, (date(2900, 1, 1) - date(1970, 1, 1)).days)

_EXCEL_EPOCH = -25_569 * DAY
# The dates that spreadsheets, databases and pandas put before a time of day.
DAYS_OF_A_BARE_CLOCK = {0, *(_EXCEL_EPOCH // DAY + later for later in range(3))}
_MOST_YEARS = 9
# By the order that they stand for, which is "" where the spelling leaves no doubt.
_DATE_FORMATS = {
    "": ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y"),
    "day-first": ("%d %m %Y", "%d %m %y"),
    "month-first": ("%m %d %Y", "%m %d %y"),
    "year-first": ("%y %m %d",),
}
_CLOCK = re.compile(
    r"(?:^|(?<=\d)t|,? +(?:at +)?|(?<=\d{4}):)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? *(?:([ap])\.? ?m\.?)?"
    r" *(z|utc|gmt)? *(?:([-+])(\d\d):?(\d\d)?)?$"
)
_ORNAMENTS = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)|(?<=[a-z]{3})[a-z]+")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)?(\d\d)?(z)?)?")
# Sales lie in the past. A count of seconds outside these bounds is some other number.
_UNIX_TIMES = range(6 * 10**8, int(time.time()) + 366 * DAY)


class Moment(NamedTuple):
    """Seconds since 1970 on the clock as written, and that clock's offset from UTC where it is stated."""

    seconds: int
    offset: int | None = None


def parse_moment(text: str, order: str | None, format: str | None = None) -> Moment:
    """Raises ValueError for what is no date. Without `order`, also for a date that needs one.

    A `format` that names a part twice raises `re.error`.
    """
    if format:
        return _moment(datetime.strptime(text, format))
    text = _plain(text)
    if compact := _COMPACT.fullmatch(text):
        with suppress(ValueError):
            year, month, day, hour, minute, second = (int(part or 0) for part in compact.groups()[:6])
            return _moment(
                datetime(year, month, day, hour, minute, second, tzinfo=UTC if compact[7] else None)
            )
    if re.fullmatch(r"[1-9]\d*(?:[.,]\d+)?", text):
        return _counted_moment(text)
    day_text, clock = _split_clock(text)
    found = _date_readings(day_text)
    midnights = {found[order]} if order in found else {found[fit] for fit in found if fit != "year-first"}
    if len(midnights) == 1 and (order is None or order in found or "" in found):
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


def moments_of(text: str, format: str | None = None) -> list[Moment]:
    """What a text could stand for, in the format or in any order of day, month and year."""
    moments = []
    for how in ((None, format), ("day-first",), ("month-first",), ("year-first",)):
        with suppress(ValueError, re.error):
            moments.append(parse_moment(text, *how))
    return moments


def order_evidence(texts: Iterable[str | None]) -> set[str]:
    """The orders that these dates prove, and AMBIGUOUS if one of them depends on the order."""
    evidence: set[str] = set()
    for found in map(_date_readings, _distinct_days(texts)):
        midnights = {order: found[order] for order in ("day-first", "month-first") if order in found}
        if len(midnights) == 1:
            evidence.update(midnights)
        elif len(set(midnights.values())) == 2:
            evidence.add(AMBIGUOUS)
    return evidence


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
    if any("year-first" not in fitting for fitting in orders) or n_first > max(n_last, least):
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
    """The date's midnight under each order that fits."""
    words, midnights = " ".join(re.sub(r"[-/.,]", " ", _ORNAMENTS.sub("", text)).split()), {}
    for order, formats in _DATE_FORMATS.items():
        for format in formats:
            with suppress(ValueError):
                midnights[order] = _moment(datetime.strptime(words, format)).seconds
    return midnights


def _counted_moment(text: str) -> Moment:
    """Excel's days and Unix time in any unit: their plausible ranges do not overlap."""
    if 25_000 <= (days := float(text.replace(",", "."))) < 75_000:
        return Moment(_EXCEL_EPOCH + round(days * DAY))
    count = int(re.split("[.,]", text)[0])
    for per_second in (1, 10**3, 10**6, 10**9):
        if count // per_second in _UNIX_TIMES:
            # Nanoseconds are how Spark hands over a pandas timestamp, which states no zone.
            return Moment(count // per_second, None if per_second == 10**9 else 0)
    raise ValueError(text)


def _moment(when: datetime) -> Moment:
    offset, second = when.utcoffset(), timedelta(seconds=1)
    return Moment(
        (when.replace(tzinfo=None) - datetime(1970, 1, 1)) // second,
        None if offset is None else offset // second,
    )


def _seconds(hour: int, minute: int, second: int) -> int:
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError(f"{hour}:{minute}:{second}")
    return hour * 3600 + minute * 60 + second
