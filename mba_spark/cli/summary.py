"""What `run` and `check` print when they are done."""

from collections import defaultdict
from typing import Any

from rich.console import Console

from mba_spark.cli.terminal import print_rows, printable
from mba_spark.errors import without_password
from mba_spark.nightly.headlines import Headlines
from mba_spark.pipeline import Outcome
from mba_spark.reading.description import described_roles, described_unused
from mba_spark.settings.loading import as_toml
from mba_spark.text.decisions import complement_sentence, mover_sentence, occasion_sentence, week_sentence
from mba_spark.text.sentences import finding_sentence, is_by_size, table_note

_SAID_FIRST = ("complements", "occasions", "movers")
_RULE_COLUMNS = ("antecedent", "consequent", "freq", "confidence", "lift")


def print_input(out: Console, manifest: dict[str, Any]) -> None:
    audit = manifest["audit"]
    days = f", {audit['first_day']} to {audit['last_day']}" if audit["first_day"] else ""
    _heading(out, "Input")
    _say(out, audit["input"])
    if (files := audit["files"]) and (files["found"] > 1 or files["skipped_folders"]):
        _say(out, _files(files))
    _say(out, f"Columns: {described_roles(audit['roles'])}")
    if audit["unused_columns"]:
        _say(out, f"Not used: {described_unused(audit['unused_columns'])}")
    _say(out, f"{manifest['n_baskets']:,} baskets, {manifest['n_items']:,} items{days}")
    for name, form in (("lines", ",d"), ("revenue", ",.2f")):
        if sums := audit[name]:
            parts = [
                f"{sums['kept']:{form}} kept",
                *(f"{n:{form}} {reason}" for reason, n in sums["dropped"].items()),
            ]
            _say(out, f"{name.capitalize()}: {sums['read']:{form}} read = {' + '.join(parts)}")
    for note in audit["notes"]:
        _say(out, "Note: " + " ".join(note.splitlines()))


def _files(files: dict[str, Any]) -> str:
    skipped, folders = (
        [f"{n:,} {why}" for why, n in files[key].items()] for key in ("skipped", "skipped_folders")
    )
    parts = " + ".join([f"{files['read']:,} read", *skipped])
    return f"Files: {files['found']:,} found = {parts}" + (
        f"; folders not opened: {', '.join(folders)}" if folders else ""
    )


def print_plan(out: Console, manifest: dict[str, Any], names: list[str]) -> None:
    _heading(out, "A run would make")
    _say(out, ", ".join(names))
    _not_made(out, manifest)
    _heading(out, "To read it so every night, put this in the settings file")
    section = {"path": manifest["settings"]["input"]["path"], **manifest["audit"]["input_settings"]}
    for line in as_toml("input", section).splitlines():
        _say(out, line, wrap=False)


def print_outcome(out: Console, outcome: Outcome) -> None:
    manifest, top = outcome.manifest, outcome.headlines
    tables, by_size = manifest["tables"], is_by_size(manifest)
    _decisions(out, manifest, top)
    if "findings" in tables:
        _heading(out, f"Findings ({tables['findings']:,})")
        for finding in top.findings:
            _say(out, "- " + finding_sentence(finding, top.names, by_size=by_size))
        if not top.findings:
            _say(out, "No association is stronger than chance would explain.")
    if top.rules:
        _heading(out, f"Top rules by leverage (of {tables['rules']:,})")
        print_rows(out, top.rules, _RULE_COLUMNS, top.names)
    print_input(out, manifest)
    _heading(out, "Results")
    _threshold(out, manifest)
    _say(
        out, "Rows: " + ", ".join(f"{name} {n:,}" for name, n in tables.items() if "recommender" not in name)
    )
    for table in tables:
        if table not in _SAID_FIRST and (note := table_note(manifest, table)):
            _say(out, f"{table}: {note}")
    _not_made(out, manifest)
    folder = without_password(outcome.folder)
    _say(
        out,
        f"Written to {folder}" + ("" if outcome.is_latest else " (latest.json stays at a later run)"),
        wrap=False,
    )
    for note in outcome.notes:
        _say(out, f"Note: {note}")
    if "report.html" in manifest["files"]:
        _say(out, f"Report: {folder}/report.html", wrap=False)


def _decisions(out: Console, manifest: dict[str, Any], top: Headlines) -> None:
    moved = [*map(mover_sentence, top.movers), *map(mover_sentence, top.launches)]
    for table, title, rows, sentences in (
        (
            "complements",
            "What goes together",
            top.complements,
            list(map(complement_sentence, top.complements)),
        ),
        ("occasions", "Occasions", top.occasions, list(map(occasion_sentence, top.occasions))),
        ("movers", "What moved", top.movers or top.launches, moved),
    ):
        if table not in manifest["tables"]:
            continue
        level = f" by {rows[0]['level']}" if rows and manifest["hierarchy"]["levels"] else ""
        _heading(out, f"{title}{level} (table {table})")
        if table == "movers":
            _say(out, week_sentence(manifest["week"]))
        for sentence in sentences:
            _say(out, f"- {sentence}")
        if note := table_note(manifest, table):
            _say(out, note)
        elif not sentences:
            _say(out, "Only broader levels have rows.")


def _threshold(out: Console, manifest: dict[str, Any]) -> None:
    min_count, top = manifest["min_count"], manifest["top_item_freq"]
    if manifest["threshold_chosen"]:
        _say(out, f"No threshold was given, so the job chose {manifest['threshold_chosen']}.")
    elif min_count:
        _say(out, f"Threshold: {min_count:,} baskets (support {min_count / manifest['n_baskets']:.2g})")
    if min_count and min_count > top:
        support = top / manifest["n_baskets"]
        _say(
            out,
            f"Nothing is that frequent: the top item is in {top:,} baskets (support {support:.2g}). Use less.",
        )


def _not_made(out: Console, manifest: dict[str, Any]) -> None:
    by_reason = defaultdict(list)
    for name, reason in manifest["not_made"].items():
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        _say(out, f"Not made: {', '.join(names)}. {' '.join(reason.splitlines())}")


def _heading(out: Console, title: str) -> None:
    out.print()
    out.print(title, style="bold")


def _say(out: Console, text: str, *, wrap: bool = True) -> None:
    out.print(printable(text), soft_wrap=not (wrap and out.is_terminal))
