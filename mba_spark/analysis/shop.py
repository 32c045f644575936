"""An input that has been read: its baskets, packed and coded once, with their names, roles and audit."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import asdict, replace
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from mba_spark.baskets.audit import audit, refuse_doubtful_status, refuse_wrong_baskets
from mba_spark.baskets.cleaning import Cleaning
from mba_spark.baskets.corrections import corrected, swapped_dates, without_days
from mba_spark.baskets.frames import names_carried_by, pack_frame, reading_of
from mba_spark.baskets.packed import Baskets, partitions_for, read_baskets
from mba_spark.baskets.products import Products, distinct_names, read_products
from mba_spark.engine.blocks import in_few_partitions
from mba_spark.engine.failures import refusing_bad_input
from mba_spark.engine.once import Once
from mba_spark.engine.tuning import size_shuffles
from mba_spark.errors import ConfigError, EmptyWindow, InputError
from mba_spark.reading import Query, Reading, ReadOptions, Source, find_column, read_input, read_table
from mba_spark.reading.cures import with_tried_cures
from mba_spark.reading.description import described_roles
from mba_spark.reading.labels import trimmed
from mba_spark.settings.checks import as_list, normal_label
from mba_spark.settings.input import QUERY
from mba_spark.settings.model import Settings

T = TypeVar("T")


class Shop:
    """`lines` is a location or a DataFrame. `close` releases all that was cached since it was last called."""

    def __init__(
        self,
        spark: SparkSession,
        lines: str | DataFrame,
        settings: Settings,
        products: DataFrame | None = None,
    ) -> None:
        self.spark, self.lines, self.settings = spark, lines, settings
        self._products = settings.products.path if products is None else products
        zone = settings.input.shop_zone
        today = datetime.now(ZoneInfo(zone) if zone else None).date()
        self.days = settings.window.span(today)
        self.run_date = self.days[1] if self.days else today - timedelta(1)
        # How many tasks assemble the baskets, where the caller knows better than an estimate.
        self.partitions: int | None = None
        self._remembered = Once()
        self._packed: list[Baskets] = []

    def close(self) -> None:
        for baskets in self._packed:
            baskets.close()

    @property
    def baskets(self) -> Baskets:
        return self.read(self.days)[0]

    @property
    def reading(self) -> Reading:
        return self.read(self.days)[1]

    @cached_property
    def products(self) -> Products:
        return self.products_of(self.baskets)

    @cached_property
    def audit(self) -> dict[str, Any]:
        """Where every line went. It raises where no basket is left."""
        cleaning = self._cleaning(self.days, self.reading)
        checked = audit(self.baskets, self.reading, self.products, cleaning, self.settings.gates.unusual_days)
        if len(self.baskets.census.labels):
            return checked
        dropped = ", ".join(f"{reason}: {n:,}" for reason, n in checked["lines"]["dropped"].items())
        detail = f"{checked['lines']['read']:,} lines were read" + (
            f" and dropped ({dropped})." if dropped else "."
        )
        detail += f" Columns taken: {described_roles(self.reading.roles)}."
        if self.days:
            raise EmptyWindow(self._place, self.days, detail)
        raise InputError(f"{self._place} gives no basket: {detail}\nCheck the input and its columns.")

    def serves(self, settings: Settings) -> bool:
        """Whether those settings would give these baskets and products."""

        def deciding(chosen: Settings) -> tuple[object, ...]:
            return chosen.input, chosen.cleaning, chosen.window, chosen.products, chosen.limits.basket_items

        # A shop whose input was refused serves nobody.
        if ("baskets", self.days) not in self._remembered:
            return False
        columns = {name for name in settings.segments.by if find_column(self.reading.columns, name)}
        return deciding(settings) == deciding(self.settings) and columns <= set(self.reading.kept)

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, made once for each key."""
        return self._remembered.get(key, make)

    def read(self, days: tuple[date, date] | None) -> tuple[Baskets, Reading]:
        """The baskets of some days."""
        return self.remember(("baskets", days), lambda: self._read(days))

    def products_of(self, *read: Baskets) -> Products:
        """The product table, with names from the till lines where it has none."""
        seen: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for baskets in read:
            for (item, name), n_lines in baskets.ledger.of("name").items():
                seen[item].append((-n_lines, normal_label(name)))
        table = self._product_table(self.reading, self.days).rolled_up(read[0].ledger.of("revenue of item"))
        names = {item: min(spellings)[1] for item, spellings in seen.items()} | dict(table.names)
        labels = dict.fromkeys(label for baskets in read for label in baskets.census.labels.to_pylist())
        return replace(table, names=distinct_names(names, list(labels)))

    def keyed_table(self, role: str, path: str) -> pa.Table:
        """A customer or store table with its key first: the column named as in the input, or else the first."""
        if role not in self.reading.roles:
            raise ConfigError(
                f"segments.{role}s is joined by {role}. Name the input's column with --{role}-col."
            )
        table = self._side_table(path)
        key = find_column(table.column_names, self.reading.roles[role][0]) or table.column_names[0]
        return table.drop_columns(key).add_column(0, key, trimmed(table[key].combine_chunks()))

    @property
    def _place(self) -> str:
        return self.lines if isinstance(self.lines, str) else "The DataFrame"

    def _read(self, days: tuple[date, date] | None) -> tuple[Baskets, Reading]:
        return with_tried_cures(partial(self._read_with, days), self.settings.input)

    def _read_with(self, days: tuple[date, date] | None, options: ReadOptions) -> tuple[Baskets, Reading]:
        with refusing_bad_input():
            source = self._source(days, options)
            reading, lines = source.reading, self.lines
            partitions = self.partitions or partitions_for(
                source.lines, reading.estimated_lines if isinstance(lines, str) else lines.count()
            )
            size_shuffles(self.spark, partitions)
            first = self._cleaning(days, reading)
            self._packed.append(baskets := read_baskets(source, first, partitions=partitions))
            if (cleaning := corrected(first, baskets.ledger)) != first:
                baskets.close()
                self._packed.append(baskets := read_baskets(source, cleaning, partitions=partitions))
        refuse_wrong_baskets(baskets, reading, cleaning, self._place)
        if not options.status_col:
            refuse_doubtful_status(baskets.ledger, reading)
        if options.swap_day_and_month is None and (problem := swapped_dates(baskets.ledger.of("day"))):
            if days:
                raise InputError(problem)
            return without_days(baskets), replace(reading, time_problem=problem)
        return baskets, reading

    def _source(self, days: tuple[date, date] | None, options: ReadOptions) -> Source:
        settings, lines = self.settings, self.lines
        location = lines if isinstance(lines, str) else in_few_partitions(lines)
        return read_input(
            self.spark,
            Query(query) if (query := settings.input.query) and self._place == QUERY else location,
            options,
            headers=settings.input.headers,
            keep=settings.segments.by,
            where=settings.cleaning.keep_where,
            days=days,
            product_columns=self._product_columns(),
        )

    def _product_columns(self) -> dict[str, str] | None:
        """The columns that [products] names, each with its option, where the lines must stand in for the table."""
        wanted = self.settings.products
        if self._products is not None or wanted.category_col == "none":
            return None
        named = {key: getattr(wanted, key) for key in ("hierarchy", "category_col", "name_col", "margin_col")}
        columns = {
            name: f"--set products.{key}=" for key, given in named.items() for name in as_list(given or ())
        }
        return columns | ({wanted.level: "--level"} if wanted.level else {})

    def _cleaning(self, days: tuple[date, date] | None, reading: Reading) -> Cleaning:
        wanted, products = self.settings.cleaning, self._product_table(reading, days)
        return Cleaning(
            exclude_items=frozenset(map(normal_label, wanted.exclude_items)),
            exclude_pattern=wanted.exclude_pattern,
            remove_returned=wanted.remove_returned,
            walk_in_ids=wanted.walk_in_ids,
            days=days,
            level_of=products.level_of,
            names=products.names if wanted.exclude_items or wanted.exclude_pattern else None,
            max_basket_items=self.settings.limits.basket_items,
        )

    def _product_table(self, reading: Reading, days: tuple[date, date] | None) -> Products:
        def read() -> Products:
            options = asdict(self.settings.products)
            goods = {"also_not_goods": options.pop("not_goods"), "also_goods": options.pop("goods")}
            del options["path"]
            item = reading.roles["item"][0]
            if self._products is not None:
                products = read_products(self._side_table(self._products), item_col=item, **options)
            elif reading.products is not None:
                products = read_products(reading.products, **options | {"key_col": item})
                # With no name_col, that would name each item after its category.
                products = products if options["name_col"] else replace(products, names={})
            elif options["level"]:
                raise ConfigError(
                    "--level is a column of the product table. Name that table with --products."
                )
            else:
                products = Products()
            return replace(products, **goods)

        # Each window's lines make a table of their own.
        return self.remember(("product table", days if reading.products is not None else None), read)

    def _side_table(self, table: str | DataFrame) -> pa.Table:
        return read_table(self.spark, table, ReadOptions(encoding=self.settings.input.encoding))


class AssembledShop(Shop):
    """For a DataFrame that has a row for each basket already. Of its other columns, those in `use` are taken."""

    use: tuple[str, ...] = ()

    def products_of(self, *read: Baskets) -> Products:
        assert not isinstance(self.lines, str)
        products = super().products_of(*read)
        return replace(products, names=names_carried_by(self.lines) | dict(products.names))

    def _read(self, days: tuple[date, date] | None) -> tuple[Baskets, Reading]:
        assert not isinstance(self.lines, str)
        kept = [name for name in self.settings.segments.by if find_column(self.lines.columns, name)]
        most = self.settings.limits.basket_items
        baskets = pack_frame(self.lines, use=self.use, keep=kept, max_basket_items=most)
        self._packed.append(baskets)
        size_shuffles(self.spark, baskets.partitions)
        return baskets, reading_of(self.lines, baskets, kept)
