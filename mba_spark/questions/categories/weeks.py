"""The data's last seven days, and the weeks before that they are compared with."""

from collections.abc import Mapping
from datetime import date, timedelta
from statistics import median
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mba_spark.baskets.census import NO_DAY
from mba_spark.engine.arrays import to_numpy
from mba_spark.kernels.rows import Array

MOST_BASELINE_WEEKS = 8
# A first or last day with less than this share of a usual day's baskets is a wrong date, or trade past midnight.
_STRAY_DAY = 0.05
_OPEN_WEEK, _OPEN_DAYS = 0.25, 0.7


class Weeks(NamedTuple):
    """`baskets[w]` is the number in the seven days that end w weeks before `last_day`, as far as they are whole.

    `days[w]` is how many of those days have any.
    """

    last_day: date
    baskets: Array
    days: Array

    @staticmethod
    def of(by_day: Mapping[date, int]) -> "Weeks | None":
        """None unless there is a baseline."""
        if not by_day:
            return None
        least = _STRAY_DAY * median(by_day.values())
        traded = [day for day, n in by_day.items() if n >= least]
        last_day = max(traded)
        n_weeks = min(((last_day - min(traded)).days + 1) // 7, 1 + MOST_BASELINE_WEEKS)
        days = [by_day.get(last_day - timedelta(back), 0) for back in range(7 * n_weeks)]
        baskets = np.array(days, np.int64).reshape(-1, 7)
        weeks = Weeks(last_day, baskets.sum(axis=1), (baskets > 0).sum(axis=1))
        return weeks if baskets[1:].any() and len(weeks.baseline) else None

    @property
    def first_day(self) -> date:
        return self.last_day - timedelta(6)

    @property
    def baseline(self) -> Array:
        """The earlier weeks in which the shop was open on most of its days, and not for a stray receipt."""
        earlier = self.baskets[1:]
        is_open = earlier >= _OPEN_WEEK * np.median(earlier[earlier > 0])
        usual_days = np.median(self.days[self.days > 0])
        return np.flatnonzero(is_open & (self.days[1:] >= _OPEN_DAYS * usual_days)) + 1

    @property
    def skipped(self) -> list[date]:
        """The last day of each week that lies within the baseline's span, and is left out of it."""
        weeks = np.setdiff1d(np.arange(1, self.baseline.max()), self.baseline)
        return [self.last_day - timedelta(weeks=int(week)) for week in weeks[::-1]]

    def of_baskets(self, block: pa.Table) -> Array:
        """Each basket's week, or the number of weeks where it is in none."""
        last_day = to_numpy(pa.array([self.last_day]), np.int64)[0]
        week = (last_day - to_numpy(block["day"], np.int64, NO_DAY)) // 7
        return np.where(week < 0, len(self.baskets), np.minimum(week, len(self.baskets)))
