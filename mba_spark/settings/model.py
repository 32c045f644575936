"""Every setting, with its type and default. A section is a table of the TOML file."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le
from pydantic import PlainSerializer, StringConstraints

from mba_spark.errors import ConfigError
from mba_spark.settings import defaults
from mba_spark.settings.checks import check_confidence, check_threshold
from mba_spark.settings.input import QUERY, ReadOptions

Count = Annotated[int, Ge(1)]
Share = Annotated[float, Ge(0), Le(1)]
Names = tuple[str, ...]
# Text that may hold a password or name a customer. The manifest says only that it was set.
Private = Annotated[str, PlainSerializer(lambda _: "(not recorded)", when_used="json")]
Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


@dataclass(frozen=True, kw_only=True)
class Input(ReadOptions):
    path: str | None = None
    query: Private | None = None
    headers: str | None = None

    def required_path(self) -> str:
        """The location of the lines, or QUERY."""
        if self.path and self.query:
            raise ConfigError(
                f"Both a path and {QUERY} are given. Leave out the path, or use --set {QUERY}=none."
            )
        if not (self.path or self.query):
            raise ConfigError("No input is named. Give a file or folder, or set path or query under [input].")
        return self.path or QUERY


@dataclass(frozen=True)
class Cleaning:
    exclude_items: Names = ()
    exclude_pattern: str | None = None
    keep_where: Private | None = None
    remove_returned: bool = False
    walk_in_ids: tuple[Private, ...] = ()

    def __post_init__(self) -> None:
        try:
            re.compile(self.exclude_pattern or "")
        except re.error as error:
            raise ConfigError(f"cleaning.exclude_pattern is not a regular expression: {error}.") from None


@dataclass(frozen=True)
class Window:
    days: Annotated[int, Ge(1), Le(36_500)] | None = None
    run_date: date | None = None

    def span(self, today: date) -> tuple[date, date] | None:
        """The first and last day to read, or None for all the input."""
        if self.days is None and self.run_date is None:
            return None
        last = self.run_date or today - timedelta(1)
        # A day's grace for time zones. Beyond that the run would stay the latest until its date came.
        if last > today + timedelta(1):
            raise ConfigError(f"--run-date {last} lies in the future. Give the last day of trade to read.")
        return (last - timedelta(self.days - 1) if self.days else date(1900, 1, 1)), last


@dataclass(frozen=True)
class Mining:
    min_support: float | None = None
    min_count: Count | None = None
    top_k: Count | None = None
    max_len: Count | None = None
    itemsets: Literal["all", "closed", "maximal"] = "all"
    groups: Annotated[int, Ge(1), Le(100_000)] | None = None

    def __post_init__(self) -> None:
        check_threshold(self.min_support, self.min_count, self.top_k)


@dataclass(frozen=True)
class Rules:
    min_confidence: float = defaults.MIN_CONFIDENCE
    max_consequent: Count = 1
    antecedent: Names = ()
    consequent: Names = ()
    measures: Names = ()
    where: str | None = None
    top_k: Count | None = None

    def __post_init__(self) -> None:
        check_confidence(self.min_confidence)
        if self.measures:
            # The measures need PySpark, and a stored run's report is built without it.
            from mba_spark.rules.measures import chosen_measures

            chosen_measures(self.measures)


@dataclass(frozen=True)
class Similarity:
    min_count: Count | None = None
    top_k: Count = defaults.NEIGHBOURS


@dataclass(frozen=True)
class Findings:
    strata: tuple[Literal["store", "week"], ...] = ()
    min_customers: Count = defaults.MIN_CUSTOMERS
    cross_category_first: bool = True


@dataclass(frozen=True)
class Products:
    path: str | None = None
    level: str | None = None
    key_col: str | None = None
    name_col: Names = ()
    category_col: str | None = None
    margin_col: str | None = None
    hierarchy: Names = ()
    not_goods: Names = ()
    goods: Names = ()


@dataclass(frozen=True)
class Segments:
    by: Names = ()
    customers: str | None = None
    stores: str | None = None
    max_len: Count | None = None
    top_k: Count = defaults.SEGMENT_ITEMS


@dataclass(frozen=True)
class Substitutes:
    commonest: Annotated[int, Ge(2), Le(5_000)] = defaults.SUBSTITUTE_ITEMS
    max_lift: Share = defaults.SUBSTITUTE_MAX_LIFT


@dataclass(frozen=True)
class NextVisit:
    within_days: Count | None = None


@dataclass(frozen=True)
class Changes:
    days_back: Annotated[int, Ge(1), Le(36_500)] | None = None


@dataclass(frozen=True)
class Clusters:
    commonest: Annotated[int, Ge(2), Le(defaults.MOST_CLUSTER_ITEMS)] = defaults.CLUSTER_ITEMS
    method: Literal["ward", "average", "complete"] = defaults.CLUSTER_METHOD
    n_clusters: Count = defaults.N_CLUSTERS


@dataclass(frozen=True)
class Recommendations:
    never: Names = ()
    sold_within_days: Count | None = None
    max_variants: Count | None = None


@dataclass(frozen=True)
class Evaluation:
    enabled: bool = False
    test_share: Annotated[float, Gt(0), Le(0.9)] = defaults.TEST_SHARE
    top_k: Count = defaults.EVALUATED_TOP_K
    commonest: Count | None = None


@dataclass(frozen=True)
class Gates:
    min_baskets: Count = 1
    max_dropped_share: Share | None = None
    last_day: bool = False
    closed_days: tuple[Weekday | date, ...] = ()
    stores: Names = ()
    max_missing_stores: Annotated[int, Ge(0)] | None = None
    max_swing: Annotated[float, Gt(0)] | None = None
    max_day_swing: Annotated[float, Gt(0)] | None = None
    unusual_days: tuple[date, ...] = ()
    max_missing_days: Annotated[int, Ge(0)] | None = None
    max_repeated_files: Annotated[int, Ge(0)] | None = 0


@dataclass(frozen=True)
class Limits:
    basket_items: Count = defaults.BASKET_ITEMS
    itemsets: Annotated[int, Ge(1), Le(defaults.HIGHEST_LIMIT)] = defaults.LIMIT
    rules: Count = defaults.LIMIT


@dataclass(frozen=True)
class Output:
    path: str = "out"
    only: Names = ()
    keep_runs: Count | None = None
    catalog_prefix: Annotated[str, StringConstraints(pattern=r"^(\w+\.)*\w*$")] | None = None
    history_prefix: Annotated[str, StringConstraints(pattern=r"^(\w+\.)*\w*$")] | None = None
    log_format: Literal["text", "json"] = "text"

    def __post_init__(self) -> None:
        if self.history_prefix is not None and self.history_prefix == self.catalog_prefix:
            raise ConfigError(
                "output.history_prefix and output.catalog_prefix name the same tables. Change one of them."
            )


@dataclass(frozen=True)
class Spark:
    master: str | None = None
    memory: str | None = None
    conf: dict[str, str | int | float | bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    input: Input = field(default_factory=Input)
    cleaning: Cleaning = field(default_factory=Cleaning)
    window: Window = field(default_factory=Window)
    mining: Mining = field(default_factory=Mining)
    rules: Rules = field(default_factory=Rules)
    similarity: Similarity = field(default_factory=Similarity)
    findings: Findings = field(default_factory=Findings)
    products: Products = field(default_factory=Products)
    segments: Segments = field(default_factory=Segments)
    substitutes: Substitutes = field(default_factory=Substitutes)
    next_visit: NextVisit = field(default_factory=NextVisit)
    changes: Changes = field(default_factory=Changes)
    clusters: Clusters = field(default_factory=Clusters)
    recommendations: Recommendations = field(default_factory=Recommendations)
    evaluation: Evaluation = field(default_factory=Evaluation)
    gates: Gates = field(default_factory=Gates)
    limits: Limits = field(default_factory=Limits)
    output: Output = field(default_factory=Output)
    spark: Spark = field(default_factory=Spark)

    def __post_init__(self) -> None:
        if self.changes.days_back and not self.window.days:
            raise ConfigError("changes.days_back moves the window back, so it needs --window-days.")
        if self.gates.last_day and not (self.window.days or self.window.run_date):
            raise ConfigError(
                "gates.last_day checks the window's last day, so it needs --window-days or --run-date."
            )
