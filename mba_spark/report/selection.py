"""Which rows of a run the report holds. The result is plain data, stored with the run."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.job.publishing import RunFolder
from mba_spark.report.fetching import fetch
from mba_spark.report.picking import Pick
from mba_spark.report.results import LABEL_COLUMNS
from mba_spark.report.settings import changed_settings
from mba_spark.sentences import Row

_TOP, _FEW = 1_000, 300
_FOR_EACH = 6
_PLOTTED_ITEMS = 50
_SEGMENTS = 24
_BY_LEVERAGE = ("leverage", "confidence")
# What the report does not show is left in the files where it is costly to read.
_COLUMNS = {
    "rules": ["antecedent", "consequent", "freq", "support", "confidence", "lift", "leverage", "conviction"],
    "segment_rules": [
        *("segment_by", "segment", "antecedent", "consequent", "freq", "confidence", "lift", "leverage"),
        *("n_baskets", "confidence_elsewhere", "is_particular"),
    ],
    "cluster_merges": ["step", "left", "right", "height"],
}

Tables = dict[str, list[Row]]
Picks = Mapping[str, Sequence[Pick]]


def select(folder: RunFolder, manifest: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    """A bounded number of rows of each table. An infinite number is the text "Infinity"."""

    def fetched(wanted: Picks) -> Tables:
        def rows(name: str) -> list[Row]:
            if not manifest["tables"][name]:
                return []
            return [_strict(row) for row in fetch(folder, name, wanted[name], _COLUMNS.get(name)).to_pylist()]

        written = [name for name in wanted if name in manifest["tables"]]
        # Most of the time is spent waiting for the JVM.
        with ThreadPoolExecutor(4) as pool:
            return dict(zip(written, pool.map(rows, written), strict=True))

    tables = fetched(_OPENING)
    pickable = _pickable(tables)
    clustered = {row["item"] for row in tables.get("clusters", [])}
    plotted = [row["item"] for row in tables.get("items", []) if row["item"] in clustered] or sorted(
        clustered
    )
    tables |= fetched(_detail(pickable, plotted[:_PLOTTED_ITEMS]))
    for name in tables.keys() & {"segment_items", "segment_rules"}:
        tables[name] = _of_largest_segments(tables[name])
    mentioned = {label for rows in tables.values() for label in _labels(rows)}
    tables |= fetched({"items": [Pick(["freq"], len(mentioned), where=_among(mentioned, "item"))]})
    return {
        "tables": tables,
        "names": {label: names[label] for label in sorted(mentioned) if label in names},
        "pickable": pickable or sorted(set(_labels(tables.get("rules", [])[:_FEW]))),
        "plotted": plotted[:_PLOTTED_ITEMS],
        "settings": changed_settings(manifest["settings"]),
    }


_OPENING: Picks = {
    "items": [Pick(["freq"], _TOP)],
    "findings": [Pick(["rank"], _FEW)],
    "category_findings": [Pick(["rank", "overall_rank"], _TOP)],
    "bundles": [Pick(["rank"], _FEW)],
    "changes": [Pick(["rank"], _FEW)],
    "next_visit": [Pick(["rank"], _FEW, within=["is_repeat"])],
    "segment_items": [Pick(["rank"], 10, within=["segment_by", "segment"])],
    "clusters": [Pick(["position"], 2_000)],
    "cluster_merges": [],
    "trade_hours": [],
    "evaluation": [],
}


def _detail(pickable: Collection[str], plotted: Collection[str]) -> Picks:
    """The best rows overall, and those that each pickable item needs."""

    def for_each(by: Sequence[str], *sides: str) -> list[Pick]:
        return [Pick(by, _FOR_EACH, [side], _among(pickable, side)) for side in sides]

    def for_each_side(by: Sequence[str]) -> list[Pick]:
        return [
            Pick(by, _FOR_EACH, [side], _pair_with(pickable, side)) for side in ("antecedent", "consequent")
        ]

    return {
        "rules": [
            Pick(_BY_LEVERAGE, _TOP),
            *(Pick([measure, "leverage"], _FEW) for measure in ("freq", "confidence", "lift")),
            *for_each_side(_BY_LEVERAGE),
        ],
        "segment_rules": [Pick(["is_particular", *_BY_LEVERAGE], 15, within=["segment_by", "segment"])],
        "pairs": [Pick(["jaccard"], _PLOTTED_ITEMS**2, where=_among(plotted, "item", "other"))],
        "findings": [Pick(["rank"], _TOP), *for_each_side(["rank"])],
        "substitutes": [Pick(["rank"], _FEW), *for_each(["rank"], "item", "other")],
        "similar_items": for_each(["rank"], "item"),
        "also_bought": for_each(["rank"], "item"),
    }


def _pickable(tables: Tables) -> list[str]:
    """The best sellers, and the items of the first findings."""
    rows = [*tables.get("items", [])[:200], *tables.get("findings", [])[:50]]
    return sorted(set(_labels(rows)))


def _among(labels: Collection[str], *columns: str) -> Callable[[pa.Table], Any]:
    wanted = pa.array(labels, pa.string())

    def flags(table: pa.Table) -> Any:
        first, *others = (pc.is_in(table[name], wanted) for name in columns)
        return pc.and_(first, *others) if others else first

    return flags


def _pair_with(labels: Collection[str], side: str) -> Callable[[pa.Table], Any]:
    """Rules from one item to one item, with one of `labels` on that side."""
    wanted = pa.array(labels, pa.string())

    def flags(rules: pa.Table) -> Any:
        size = pc.add(pc.list_value_length(rules["antecedent"]), pc.list_value_length(rules["consequent"]))
        return pc.and_(pc.equal(size, 2), pc.is_in(pc.list_element(rules[side], 0), wanted))

    return flags


def _of_largest_segments(rows: list[Row]) -> list[Row]:
    segments = sorted({(-row["n_baskets"], row["segment_by"], row["segment"]) for row in rows})
    kept: dict[str, list[str]] = {}
    for _, by, segment in segments:
        kept.setdefault(by, []).append(segment)
    shown = [row for row in rows if row["segment"] in kept[row["segment_by"]][:_SEGMENTS]]
    return sorted(shown, key=lambda row: (row["segment_by"], row["segment"]))


def _labels(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows:
        for name in row.keys() & LABEL_COLUMNS:
            yield from row[name] if isinstance(row[name], list) else [row[name]]


def _strict(row: Row) -> Row:
    """JSON has no infinity. Python's `float` and JavaScript's `Number` both read it back from this text."""
    return {name: "Infinity" if value == math.inf else value for name, value in row.items()}
