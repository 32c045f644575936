"""What a user can say about the input."""

from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

from mba_spark.errors import ConfigError

Layout = Literal["lines", "baskets", "matrix"]
DateOrder = Literal["day-first", "month-first", "year-first"]

# What stands for a query wherever an input is named.
QUERY = "input.query"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read the input. A role left as None is inferred from the header; "none" turns it off."""

    layout: Layout = "lines"
    basket_col: tuple[str, ...] = ()
    item_col: str | None = None
    name_col: str | None = None
    time_col: str | None = None
    clock_col: str | None = None
    quantity_col: str | None = None
    amount_col: str | None = None
    unit_price_col: str | None = None
    discount_col: str | None = None
    customer_col: str | None = None
    store_col: str | None = None
    status_col: tuple[str, ...] = ()
    ignore_col: tuple[str, ...] = ()
    encoding: str = "utf-8"
    delimiter: str | None = None
    header: bool | None = None
    multiline: bool = False
    list_separator: str | None = None
    counts_in_labels: bool | None = None
    fill_down: bool | None = None
    sheet: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = None
    swap_day_and_month: bool | None = None
    time_format: str | None = None
    stored_zone: str | None = None
    shop_zone: str | None = None
    day_starts_at: int = 0
    partition_col: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.day_starts_at < 24:
            raise ConfigError(f"input.day_starts_at is {self.day_starts_at}. Give an hour from 0 to 23.")
        try:
            b"\n\n".decode(self.encoding, "replace")
        except (LookupError, ValueError):
            raise ConfigError(
                f'"{self.encoding}" is not an encoding of text. Try --encoding cp1252 or utf-16.'
            ) from None
        for setting in ("stored_zone", "shop_zone"):
            try:
                if zone := getattr(self, setting):
                    ZoneInfo(zone)
            except (KeyError, ValueError, OSError):
                raise ConfigError(
                    f'input.{setting} is "{zone}", which is no time zone such as Europe/London.'
                ) from None
        if self.stored_zone and not self.shop_zone:
            raise ConfigError(
                "input.stored_zone needs the zone to convert to: --set input.shop_zone=Europe/London, say."
            )
