"""Words for a manager: periods, the names of levels, and why something is missing."""

import re
from datetime import date, timedelta
from typing import Any
from urllib.parse import urlencode

from mba_spark.text.decisions import long_date
from mba_spark.text.sentences import ITEM_LEVEL, table_note

_OPTION = re.compile(r"--[a-z]|\b[a-z]+\.[a-z_]{3,}\b")
_NEW_IN_FORMAT_2 = ("complements", "occasions", "category_review", "movers")

_UNGROUPED = (
    "The run was not told how to group the shoppers. Ask for groups, such as by time of day or by region."
)


def day(iso: str) -> str:
    return long_date(date.fromisoformat(iso))


def span(first: str, last: str) -> str:
    """As "7 April to 1 June 2025": what both ends share is said once."""
    start, end = day(first).split(), day(last).split()
    if first == last:
        return day(last)
    kept = 3 if start[2] != end[2] else 2 if start[1] != end[1] else 1
    return f"{' '.join(start[:kept])} to {day(last)}"


def period(manifest: dict[str, Any]) -> str:
    """The whole run's, to follow a sum of money: "over 8 weeks"."""
    audit = manifest["audit"]
    if not audit.get("first_day"):
        return f"over all {manifest['n_baskets']:,} baskets"
    days = (
        date.fromisoformat(audit["last_day"]) - date.fromisoformat(audit["first_day"]) + timedelta(1)
    ).days
    if days == 1:
        return "in one day"
    # On a narrow column the period stays in one piece.
    return (f"over {days} days" if days < 28 else f"over {round(days / 7)} weeks").replace(
        " ", "\N{NO-BREAK SPACE}"
    )


def level_name(level: str) -> str:
    return "product" if level == ITEM_LEVEL else re.sub(r"[_\s]+", " ", level).lower()


def address(level: str, label: str) -> str:
    """Of a thing's view, as the scripts write it."""
    return "#" + urlencode({"view": "thing", "level": level, "id": label})


def why_absent(manifest: dict[str, Any], table: str) -> str:
    """For the analyst, with the option that would make it."""
    if table in manifest["not_made"]:
        return manifest["not_made"][table]
    if manifest["format_version"] == 1 and table in _NEW_IN_FORMAT_2:
        return "This run was made by an earlier release, which did not work this out. A new run would."
    if table == "evaluation" and set(manifest["settings"]["output"]["only"]) <= {"report"}:
        return "It is made with --set evaluation.enabled=true."
    return f"This run was not asked to work this out: the table {table} was not among those of --only."


def plain_absence(manifest: dict[str, Any], table: str) -> str:
    reason = _without_options(why_absent(manifest, table))
    if table in manifest["not_made"]:
        return f"This was not tested. {reason or _UNGROUPED}"
    return reason or "This run was not asked to work this out."


def plain_note(manifest: dict[str, Any], table: str) -> str:
    return _without_options(table_note(manifest, table))


def _without_options(text: str) -> str:
    """Each sentence up to the clause that names an option or a setting."""
    kept = []
    for sentence in filter(None, re.split(r"(?<=\.) ", text)):
        clauses = re.split(r"(?<=[:;]) ", sentence)
        first = next((at for at, clause in enumerate(clauses) if _OPTION.search(clause)), len(clauses))
        if first:
            kept.append(" ".join(clauses[:first]).rstrip(":;.") + ".")
    return " ".join(kept)
