"""`Analysis`: read an input once, and then ask anything of it."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from mba_spark.analysis.asking import About, ask_about
from mba_spark.analysis.callers import Frame, as_spark_frame, find_session
from mba_spark.analysis.gates import check_gates
from mba_spark.analysis.manifest import describe_input
from mba_spark.analysis.shop import Shop
from mba_spark.analysis.steps import Stage, Steps
from mba_spark.engine.blocks import Blocks, Rows, arrow_schema, materialise
from mba_spark.engine.tuning import size_shuffles, tuned
from mba_spark.errors import ConfigError, InputError, received_from_executors
from mba_spark.settings.checks import as_list
from mba_spark.settings.loading import SettingsSource, load_settings
from mba_spark.settings.model import Settings
from mba_spark.settings.spelling import in_settings, respelled, respelling
from mba_spark.tables import TABLES, Result, table_named
from mba_spark.text.naming import with_names
from mba_spark.text.sentences import table_note

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Analysis:
    """Baskets that are read, cleaned and packed once, for any table, plot or question.

    The input must pass the gates of the settings, as it must for the job.

    Args:
        lines: Till lines, as a Spark or pandas DataFrame, a path, glob or URI, or "table:NAME".
            By default, `input.path` of the settings.
        settings: The sections of the settings file as nested dicts, or the path of such a file.
        spark: The session to use. By default that of `lines`, or the active one, or a new local one.
            It is left running, with its settings as they were.
        products: A product table as a DataFrame, in place of `products.path`.

    Example:
        >>> with Analysis("sales.csv", {"mining": {"min_count": 24}}) as shop:
        ...     shop.table("rules").show()
    """

    def __init__(
        self,
        lines: "Frame | str | os.PathLike[str] | None" = None,
        settings: SettingsSource = None,
        *,
        spark: SparkSession | None = None,
        products: "Frame | None" = None,
    ) -> None:
        with respelling(in_settings):
            self._open(lines, load_settings(settings), spark, products, nullcontext)
        try:
            with self._working():
                _gated(self.steps)
        except BaseException:
            self.close()
            raise

    @classmethod
    def unread(
        cls, lines: "Frame | None", settings: Settings, spark: SparkSession | None, stage: Stage = nullcontext
    ) -> Self:
        """For the job, which times the reading and words its own errors."""
        analysis = cls.__new__(cls)
        analysis._open(lines, settings, spark, None, stage)
        return analysis

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        census = self.steps.baskets.census
        return f"Analysis({census.n_baskets:,} baskets, {len(census.labels):,} items, tables={self.tables})"

    @property
    def audit(self) -> dict[str, Any]:
        """Where every line went, which columns were taken, and `notes` on the input, as in a run's manifest."""
        audit = self.steps.shop.audit
        return audit | {"notes": [respelled(note, in_settings) for note in audit["notes"]]}

    @property
    def tables(self) -> list[str]:
        """The tables that this input allows."""
        return [name for name, entry in TABLES.items() if not self.steps.missing_reason(*entry.needs)]

    def table(
        self, name: str, settings: Mapping[str, Any] | None = None, *, names: bool = False
    ) -> DataFrame:
        """Any table of the job, cached until `close`.

        Args:
            name: The table, such as "rules" or "findings".
            settings: Changes to the settings, for this table alone. The input is read again only for those that
                change the baskets, or segment by a further column.
            names: Add the items' names beside their codes, as `item_name` or `antecedent_names`.
        """
        with self._working():
            steps = self._steps_for(settings)
            frame = steps.shop.remember(
                ("table", name, repr(steps.settings)), lambda: self._computed(steps, name)
            )
            return _named(frame, steps.products.names) if names else frame

    def note(self, name: str, settings: Mapping[str, Any] | None = None) -> str:
        """What a run would say about a table, such as what was tested where nothing was found.

        Args:
            name: The table.
            settings: As for `table`.
        """
        with self._working():
            return respelled(table_note(made(self._steps_for(settings), name).manifest, name), in_settings)

    def about(self, items: str | Sequence[str]) -> About:
        """How many baskets hold all of some items, however few, and what else is in them.

        Args:
            items: Each by its label or its name, in any letter case. A category, or any other value of the
                hierarchy, stands for any of its items. The others are then of the finest level asked about.
        """
        with self._working():
            return ask_about(self.steps, [str(word) for word in as_list(items)])

    def plot(self, name: str, settings: Mapping[str, Any] | None = None) -> "Figure":
        """Any plot of the report.

        Args:
            name: The plot, such as "network", "scatter" or "dendrogram".
            settings: As for `table`.
        """
        from mba_spark.report.fetching import scan_frame
        from mba_spark.report.figures import figure, tables_for

        with self._working():
            frames = {table: self.table(table, settings) for table in tables_for(name)}
            steps = self._steps_for(settings)
            manifest = describe_input(steps) | {
                "min_count": steps.min_count if "rules" in frames else None,
                "similarity_floor": steps.pairs.floor if "pairs" in frames else None,
                "tables": {table: frame.count() for table, frame in frames.items()},
            }
            names = steps.products.names
            return figure(name, lambda table, want: scan_frame(frames[table], want), manifest, names)

    def close(self) -> None:
        """Release all that is cached.

        A table that is used afterwards is computed again, and fails if the input has changed.
        """
        for shop in self._shops:
            shop.close()

    def _open(
        self,
        lines: Any,
        settings: Settings,
        spark: SparkSession | None,
        products: "Frame | None",
        stage: Stage,
    ) -> None:
        self.spark = spark or find_session(lines, settings)
        is_named = lines is None or isinstance(lines, str | os.PathLike)
        self._lines = lines and os.fspath(lines) if is_named else as_spark_frame(self.spark, lines)
        self._products = None if products is None else as_spark_frame(self.spark, products)
        self._shops: list[Shop] = []
        self._steps: dict[str, Steps] = {}
        self.steps = self._steps[repr(settings)] = Steps(self._shop_for(settings), settings, stage)

    def _shop_for(self, settings: Settings) -> Shop:
        shop = next((shop for shop in self._shops if shop.serves(settings)), None)
        if shop is None:
            lines = settings.input.required_path() if self._lines is None else self._lines
            self._shops.append(shop := Shop(self.spark, lines, settings, self._products))
        return shop

    def _steps_for(self, changes: Mapping[str, Any] | None) -> Steps:
        settings = load_settings(asdict(self.steps.settings), changes) if changes else self.steps.settings
        if self._lines is not None and settings.input.path != self.steps.settings.input.path:
            raise ConfigError(
                "An Analysis keeps the lines that it was given. Make a new one for another input."
            )
        if repr(settings) not in self._steps:
            self._steps[repr(settings)] = _gated(Steps(self._shop_for(settings), settings))
        steps = self._steps[repr(settings)]
        size_shuffles(self.spark, steps.baskets.partitions)
        return steps

    def _computed(self, steps: Steps, name: str) -> DataFrame:
        return steps.baskets.hold(materialise(made(steps, name).tables[name], self.spark))

    @contextmanager
    def _working(self) -> Iterator[None]:
        with respelling(in_settings), received_from_executors(), tuned(self.spark):
            yield


def made(steps: Steps, name: str) -> Result:
    """The result that holds a table, or a refusal that says what it needs. It warns of a raised threshold."""
    entry = table_named(name)
    reason = steps.missing_reason(*entry.needs)
    if not reason:
        result = steps.shop.remember(("result", entry.name, repr(steps.settings)), lambda: entry.make(steps))
        reason = result.manifest.get("not_made", {}).get(name)
    if reason:
        raise InputError(f"The table {name} cannot be made. {reason}")
    if sentence := result.manifest.get("raised_thresholds", {}).get(name):
        warnings.warn(f"{name}: {sentence}", stacklevel=2)
    return result


def _gated(steps: Steps) -> Steps:
    """The steps, once their input has passed the gates. There is no earlier run to compare with."""
    check_gates(steps.settings.gates, describe_input(steps), lambda: None)
    return steps


def _named(frame: DataFrame, names: Mapping[str, str]) -> DataFrame:
    schema = Rows.of(with_names(arrow_schema(frame.schema).empty_table(), names)).schema
    return Blocks.of(frame).map(lambda batch: with_names(pa.table(batch), names)).to_frame(schema)
