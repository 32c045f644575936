"""The pipeline: baskets, itemsets, rules, similarity and findings. Each step runs when first needed, and once."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, replace
from datetime import timedelta
from fractions import Fraction
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import pyarrow as pa
from pyspark.sql import DataFrame

from mba_spark.analysis.shop import Shop
from mba_spark.baskets.levels import Levels
from mba_spark.baskets.packed import Baskets
from mba_spark.baskets.products import Products
from mba_spark.engine.blocks import Rows, materialise
from mba_spark.engine.once import Once
from mba_spark.errors import EmptyWindow
from mba_spark.findings.shortlist import findings
from mba_spark.findings.strata import named_splits
from mba_spark.mining.eclat import (
    Scope,
    deep_enough,
    frequent_itemsets,
    itemsets_that_fit,
    top_itemsets,
)
from mba_spark.mining.itemsets import Itemsets
from mba_spark.mining.thresholds import count_for
from mba_spark.questions.categories.complements import Complements, complements
from mba_spark.questions.categories.sales import Sales, Shoppers, count_sales, count_shoppers
from mba_spark.questions.categories.weeks import Weeks
from mba_spark.questions.changes import Windows
from mba_spark.questions.segmenting import NEED_A_CLOCK, Segmenter, segmenter
from mba_spark.questions.segments.split import Segments, split
from mba_spark.questions.substitutes.table import substitutes
from mba_spark.reading.description import described_unused
from mba_spark.recommendations.variants import Variants
from mba_spark.rules import similarity
from mba_spark.rules.table import rule_table
from mba_spark.settings import defaults
from mba_spark.settings.model import Rules, Settings
from mba_spark.text.naming import Naming

Stage = Callable[[str], AbstractContextManager[object]]
T = TypeVar("T")


class _made_once(Generic[T]):
    """A property of `Steps` that is made once. Unlike `cached_property`, also where tables are made side by side."""

    def __init__(self, make: "Callable[[Steps], T]") -> None:
        self._make = make

    def __get__(self, steps: "Steps", _: type) -> T:
        return steps._made.get(self._make.__name__, partial(self._make, steps))


class BothWindows(NamedTuple):
    """The baskets and findings that `changes` compares, and the count and the budget that those were mined at."""

    goods: Baskets
    findings: DataFrame
    min_count: int
    budget: int


class Steps:
    """Turns one set of settings into the stages' arguments. What it caches is released with the shop."""

    def __init__(self, shop: Shop, settings: Settings, stage: Stage = nullcontext) -> None:
        self.shop, self.settings, self._stage = shop, settings, stage
        self._made = Once()

    @property
    def baskets(self) -> Baskets:
        return self.shop.baskets

    @property
    def products(self) -> Products:
        return self.shop.products

    @_made_once
    def goods(self) -> Baskets:
        """What every table that advises is made from."""
        return self.products.goods_in(self.baskets)

    @_made_once
    def itemsets(self) -> Itemsets:
        """Shared with other settings that mine the same."""
        settings = self.settings
        key = (
            "itemsets",
            settings.mining,
            settings.limits,
            settings.rules.top_k and settings.rules,
            self._containing,
        )
        return self.shop.remember(key, lambda: self.baskets.hold(self.mine()))

    @_made_once
    def pairs(self) -> similarity.Pairs:
        setting = "similarity.min_count" if self.settings.similarity.min_count else None
        floor, limit = self.pair_floor, self.pair_limit(bool(setting))
        return self.shop.remember(
            ("pairs", floor, limit, setting),
            lambda: similarity.count_pairs(self.baskets, min_count=floor, limit=limit, setting=setting),
        )

    @_made_once
    def findings(self) -> DataFrame:
        return self.goods.hold(materialise(self.findings_of(self.goods, self.itemsets)))

    @_made_once
    def substitutes(self) -> tuple[pa.Table, str]:
        options, strata = asdict(self.settings.substitutes), self.settings.findings.strata
        return self.shop.remember(
            ("substitutes", self.settings.substitutes, strata),
            lambda: substitutes(self.goods, **options, strata=strata, categories=self.products.categories),
        )

    @_made_once
    def variants(self) -> Variants | None:
        """Those of one value of the finest level, or with no hierarchy, substitutes. None where they are not capped."""
        most, hierarchy = self.settings.recommendations.max_variants, self.products.hierarchy
        if most and hierarchy.levels:
            return Variants(most, hierarchy.label_of(len(hierarchy.levels) - 1))
        if most:
            pairs = self.substitutes[0].select(["item", "other"]).to_pydict()
            return Variants.of_substitutes(most, zip(*pairs.values(), strict=True))
        return None

    @property
    def levels(self) -> Levels:
        return self.shop.remember("levels", lambda: Levels.of(self.goods.census, self.products))

    @property
    def sales(self) -> Sales:
        return self.shop.remember("sales", lambda: count_sales(self.goods, self.levels, self.products))

    @property
    def shoppers(self) -> Shoppers | None:
        return self.shop.remember("shoppers", lambda: count_shoppers(self.goods, self.levels))

    @_made_once
    def complements(self) -> Complements:
        wanted = self.settings.findings
        return complements(
            self.goods,
            self.sales,
            self.shoppers,
            self.pairs if self.has_run("pairs") else None,
            min_customers=wanted.min_customers,
            cross_category_first=wanted.cross_category_first,
            limit=self.budget,
        )

    @_made_once
    def segments(self) -> Segments:
        return self.shop.remember(self.settings.segments, lambda: split(self.baskets, self._segmenters()))

    @_made_once
    def windows(self) -> Windows:
        """The window and that `days_back` earlier where that is set, and else the halves of the data."""
        if (days_back := self.settings.changes.days_back) and (days := self.shop.days):
            return Windows.apart((days[0] - timedelta(days_back), days[1] - timedelta(days_back)), days)
        return Windows.halves(self.baskets.ledger.of("day"))

    @_made_once
    def over_both_windows(self) -> BothWindows | None:
        """None where the earlier window has no basket."""
        limit = self.settings.limits.itemsets
        if not self.settings.changes.days_back:
            return BothWindows(self.goods, self.findings, self.min_count, limit)
        with suppress(EmptyWindow):
            before, _ = self.shop.read(self.windows.earlier)
            if before.census.n_baskets:
                both = self.baskets.derive(self.baskets.blocks.union(before.blocks))
                goods = self.shop.products_of(self.baskets, before).goods_in(both)
                scope = Scope(
                    max_len=min(self.settings.mining.max_len or 2, 2),
                    limit=limit if self.has_threshold else self.budget,
                )
                itemsets = goods.hold(itemsets_that_fit(goods, scope, self.min_count))
                found = goods.hold(materialise(self.findings_of(goods, itemsets)))
                return BothWindows(goods, found, itemsets.min_count, scope.limit)
        return None

    def mine(self) -> Itemsets:
        """Itemsets that the caller must release."""
        mining, rules, baskets = self.settings.mining, self.settings.rules, self.baskets
        limit = self.settings.limits.itemsets
        scope = Scope(max_len=mining.max_len, containing=self._containing, limit=limit, groups=mining.groups)
        with self._stage("Mining itemsets"):
            if mining.top_k:
                return top_itemsets(baskets, scope, mining.top_k)
            if rules.top_k and not self.has_threshold:
                return deep_enough(baskets, scope, rules.top_k, self.rules_of)
            return frequent_itemsets(
                baskets, scope, min_support=mining.min_support, min_count=mining.min_count
            )

    def rules_of(self, itemsets: Itemsets) -> Rows:
        return rule_table(itemsets, **asdict(self._rule_settings), limit=self.settings.limits.rules)

    def findings_of(self, goods: Baskets, itemsets: Itemsets) -> Rows:
        return findings(
            goods, itemsets, **asdict(self.settings.findings), categories=self.products.categories
        )

    def labels_of(self, words: Sequence[str]) -> tuple[str, ...]:
        """The items that some words stand for, by label, name or category. A word that stands for none is refused."""
        labels: list[str] = []
        census = self.baskets.census
        for word in words:
            nodes = self.categories_called(word)
            labels += (
                census.labels.take(self.levels.items_of(nodes)).to_pylist()
                if nodes
                else self._naming.require([word])
            )
        return tuple(labels)

    def categories_called(self, word: str) -> list[int]:
        """The nodes of the hierarchy that a word stands for, unless it stands for one item."""
        if len(self._naming.resolve(word)) == 1 or not self.products.hierarchy.levels:
            return []
        return self.levels.find(word)

    @property
    def budget(self) -> int:
        """What a table that the user did not size may count."""
        return min(self.settings.limits.itemsets, defaults.BUDGET)

    @property
    def has_threshold(self) -> bool:
        return bool(self.settings.mining.min_count or self.settings.mining.min_support)

    @property
    def min_count(self) -> int:
        """The threshold, without mining where the settings give it."""
        mining = self.settings.mining
        if mining.min_support:
            return count_for(mining.min_support, self.baskets.census.n_baskets)
        return mining.min_count or self.itemsets.min_count

    @property
    def min_support(self) -> float | Fraction:
        return self.settings.mining.min_support or Fraction(self.min_count, self.baskets.census.n_baskets)

    @property
    def pair_floor(self) -> int:
        """The floor to start from."""
        given = self.min_count if self.has_threshold else None
        return self.settings.similarity.min_count or similarity.default_floor(
            self.baskets.census.n_baskets, given
        )

    def pair_limit(self, is_sized: bool) -> int:
        limit = self.settings.limits.itemsets
        return limit if is_sized else similarity.pair_budget(self.baskets, limit)

    def check_names(self) -> None:
        """Refuse now what the settings name and the input lacks, and segments that identify people."""
        _ = self._rule_settings, self.settings.segments.by and self.segments
        named_splits(self.baskets, self.settings.findings.strata)

    def has_run(self, step: str) -> bool:
        return step in self._made

    def missing_reason(self, *needs: str) -> str | None:
        """What to tell the user about the first of a table's needs that the input does not meet."""
        reading, days, columns = self.shop.reading, self.baskets.ledger.of("day"), self.baskets.columns
        no_time = None if days else reading.time_problem or "It needs times: name them with --time-col."
        prices = "name a line's total with --amount-col, or the price of one with --unit-price-col"
        if candidates := {
            name: fits for name, fits in reading.unused.items() if "unit_price" in fits or "amount" in fits
        }:
            prices += f". Look at {described_unused(candidates)}"
        is_one_day = len(days) < 2 and not self.settings.changes.days_back
        reasons: dict[str, Callable[[], object]] = {
            "time": lambda: no_time,
            # Where day and month are swapped, the times of day are right all the same.
            "clock": lambda: (
                not (reading.has_clock and (days or reading.time_problem))
                and (no_time or "It needs times of day: name them with --time-col.")
            ),
            "days": lambda: no_time or (is_one_day and "It needs more than one day of trade."),
            "weeks": lambda: no_time or (not Weeks.of(days) and "It needs two whole weeks of trade."),
            "amounts": lambda: "amounts" not in columns and f"It needs prices: {prices}.",
            "customer": lambda: (
                "customer" not in columns and "It needs customers: name them with --customer-col."
            ),
            "categories": lambda: (
                not self.products.categories and "It needs categories: give a table of them with --products."
            ),
            "segments": lambda: not self.settings.segments.by and "It needs --segment-by.",
        }
        return next((str(reason) for need in needs if (reason := reasons[need]())), None)

    @property
    def _naming(self) -> Naming:
        return self.shop.remember(
            "naming", lambda: Naming(self.baskets.census.labels.to_pylist(), self.products.names)
        )

    @_made_once
    def _rule_settings(self) -> Rules:
        rules = self.settings.rules
        return replace(
            rules, antecedent=self.labels_of(rules.antecedent), consequent=self.labels_of(rules.consequent)
        )

    @property
    def _containing(self) -> tuple[str, ...]:
        return self._rule_settings.consequent or self._rule_settings.antecedent

    def _segmenters(self) -> dict[str, Segmenter]:
        reading, wanted = self.shop.reading, self.settings.segments
        paths = {"customer": wanted.customers, "store": wanted.stores}
        joined = {role: self.shop.keyed_table(role, path) for role, path in paths.items() if path}
        personal = [
            *reading.roles.get("customer", ()),
            *(joined["customer"].column_names[:1] if "customer" in joined else ()),
        ]
        return {
            name: segmenter(
                name,
                kept=reading.kept,
                joined=joined,
                no_time=self.missing_reason("clock" if name.lower() in NEED_A_CLOCK else "time"),
                columns=reading.columns,
                personal=personal,
            )
            for name in wanted.by
        }
