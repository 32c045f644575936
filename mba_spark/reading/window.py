"""Skipping the days outside a window. The exact cut is made later, on the trading day."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile

from mba_spark.reading.column_names import find_column, name_key, require_column
from mba_spark.reading.known_names import DATE_PARTITIONS
from mba_spark.settings.input import ReadOptions

Folders = dict[str, str]

# The column that year, month and day partitions make together.
CALENDAR_DATE = "year-month-day"

YEAR_FIRST = r"^((?:19|20)\d\d)[-/_.]?(0[1-9]|1[0-2])[-/_.]?(\d\d)(?!\d)"


@dataclass(frozen=True)
class Window:
    days: tuple[date, date]
    options: ReadOptions

    @property
    def stored_days(self) -> tuple[date, date]:
        """The days under which those trading days' lines may be stored, in another zone or after midnight."""
        shift, late = bool(self.options.shop_zone), bool(self.options.day_starts_at)
        return self.days[0] - timedelta(shift), self.days[1] + timedelta(shift + late)

    def partition_days(self, *, has_clock: bool) -> tuple[date, date]:
        """The days of the partitions to read. Berlin's midnight is stored as 23:00 of the day before."""
        first, last = self.stored_days
        return first - timedelta(has_clock), last + timedelta(has_clock)

    def dating(self, partitions: Collection[str]) -> list[str]:
        """The partitions that say when their lines were sold: a date, or else year, month and day."""
        dated = date_partition(partitions, self.options)
        if dated and dated != CALENDAR_DATE:
            return [dated]
        return [] if self.options.partition_col == "none" else calendar_units(partitions)

    def folder_test(self, partitions: Collection[str]) -> Callable[[Folders], bool]:
        """Whether a folder may hold lines of the window. One that is spelled in another way is read."""
        names = [name.lower() for name in self.dating(partitions)]

        def is_in_window(folders: Folders) -> bool:
            values = {name.lower(): value for name, value in folders.items()}
            parts = list(takewhile(bool, (values.get(name, "") for name in names)))
            days = self.partition_days(has_clock=any(":" in part for part in parts))
            first, last = (day.timetuple() for day in days)
            if parts and (whole := re.match(YEAR_FIRST, parts[0])):
                parts = list(whole.groups())
            elif not (parts and name_key(names[0]) == "year" and len(parts[0]) == 4):
                return True
            day = tuple(map(int, takewhile(str.isdecimal, parts)))
            return first[: len(day)] <= day <= last[: len(day)]

        return is_in_window


def calendar_units(partitions: Iterable[str]) -> list[str]:
    """Year, month and day, for as far as the input is partitioned by them."""
    found = (find_column(partitions, unit) for unit in ("year", "month", "day"))
    return [name for name in takewhile(bool, found) if name]


def with_calendar_date(folders: Folders) -> Folders:
    units = calendar_units(folders)
    return (
        folders | {CALENDAR_DATE: "-".join(folders[unit] for unit in units)} if len(units) == 3 else folders
    )


def date_partition(partitions: Collection[str], options: ReadOptions) -> str | None:
    """The one column that says which day a partition holds."""
    if options.partition_col == "none":
        return None
    if options.partition_col:
        option = "--set input.partition_col="
        return require_column(
            list(partitions), options.partition_col, place="The partitioning", option=option
        )
    if CALENDAR_DATE in partitions:
        return CALENDAR_DATE
    named = [name for name in partitions if name_key(name) in DATE_PARTITIONS]
    return named[0] if len(named) == 1 else None
