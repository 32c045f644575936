"""A column of times as the shop's wall clock and trading day."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.reading.dates import DAY, Moment, parse_clock, parse_moment
from mba_spark.reading.labels import parse_distinct
from mba_spark.settings.input import ReadOptions

_SECONDS = pa.timestamp("s")
_MOMENT = pa.struct([("seconds", pa.int64()), ("offset", pa.int64())])
_NO_OFFSET = pa.scalar(None, pa.int64())
FORMAT_CURE = "state the spelling, as in --set 'input.time_format=%d%m%Y %H%M'"
ORDER_CURE = "--set input.date_order=day-first or --set input.date_order=month-first"


@dataclass(frozen=True)
class TimeReader:
    column: str
    clock_column: str | None
    order: str | None
    has_clock: bool
    options: ReadOptions

    def read(self, table: pa.RecordBatch, place: str, excused: pa.Array | None) -> tuple[pa.Array, pa.Array]:
        """Wall-clock time and trading day of each row."""
        written, offset = self._moments(table[self.column], f'{place}: column "{self.column}"', excused)
        if self.options.swap_day_and_month:
            written = _with_day_and_month_swapped(written)
        if self.clock_column:
            where = f'{place}: column "{self.clock_column}"'
            clock = parse_distinct(table[self.clock_column], _clock, pa.int64(), where=where, excused=excused)
            written, timed = pc.add(written, clock.fill_null(0)), pc.is_valid(clock)
        else:
            # A bare date is a trading day already, and belongs to no zone.
            timed = self.has_clock or pc.not_equal(pc.multiply(pc.divide(written, DAY), DAY), written)
        time = pc.if_else(timed, self._in_shop_zone(written, offset), written)
        trading = pc.if_else(timed, pc.subtract(time, self.options.day_starts_at * 3600), time)
        return time.cast(_SECONDS), trading.cast(_SECONDS).cast(pa.date32())

    def _moments(self, values: pa.Array, where: str, excused: pa.Array | None) -> tuple[pa.Array, pa.Array]:
        if pa.types.is_string(values.type) and not self.options.time_format:
            # Arrow reads plain ISO times many times faster than we read every other spelling.
            with suppress(pa.ArrowInvalid):
                values = values.cast(pa.timestamp("us"))
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            offset = pa.scalar(0, pa.int64()) if getattr(values.type, "tz", None) else _NO_OFFSET
            return values.cast(_SECONDS, safe=False).cast(pa.int64()), pa.repeat(offset, len(values))
        return tuple(parse_distinct(values, self._moment, _MOMENT, where=where, excused=excused).flatten())

    def _moment(self, text: str) -> Moment | None:
        # MySQL writes a missing date with zeros.
        if text.startswith("0000-00"):
            return None
        try:
            return parse_moment(text, self.order, self.options.time_format)
        except (ValueError, re.error):
            how = self.options.time_format or self.order
            raise ValueError(
                f"cannot be read as a {how + ' ' if how else ''}date.\n"
                f"Correct it, {FORMAT_CURE}, or choose another --time-col (none turns it off)."
            ) from None

    def _in_shop_zone(self, written: pa.Array, offset: pa.Array) -> pa.Array:
        stored, shop = self.options.stored_zone, self.options.shop_zone
        if not shop:
            return written
        instant = pc.subtract(written, offset)
        if stored:
            placed = pc.assume_timezone(
                written.cast(_SECONDS), stored, ambiguous="earliest", nonexistent="latest"
            )
            instant = pc.coalesce(instant, placed.cast(pa.int64()))
        local = pc.local_timestamp(instant.cast(pa.timestamp("s", shop)))
        return pc.coalesce(local.cast(pa.int64()), written)


def _with_day_and_month_swapped(seconds: pa.Array) -> pa.Array:
    """Undoes a program that read every date up to the 12th of a month the wrong way round."""
    times = seconds.cast(_SECONDS)
    year, month, day = (part(times).fill_null(1).to_numpy() for part in (pc.year, pc.month, pc.day))

    def days(month: np.ndarray, day: np.ndarray) -> np.ndarray:
        return ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]") + day

    shift = (days(day, month) - days(month, day)).astype(np.int64)
    return pc.add(seconds, pa.array(np.where(day <= 12, shift * DAY, 0)))


def _clock(text: str) -> int:
    try:
        return parse_clock(text)
    except ValueError:
        raise ValueError(
            "is not a time of day.\nCorrect the value, or use --set input.clock_col=none."
        ) from None
