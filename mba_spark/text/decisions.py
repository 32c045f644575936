"""Complements, occasions and movers in sentences that a person can say aloud."""

import math
from collections.abc import Mapping
from datetime import date
from typing import Any

from mba_spark.text.sentences import ITEM_LEVEL, percent

Fields = Mapping[str, Any]
_ITEMS_SAID = 4


def rounded(amount: float) -> int:
    """A half goes away from zero, as at a till and in the report's scripts."""
    return int(amount + math.copysign(0.5, amount))


def money(amount: float) -> str:
    """The till's own currency is not known, so none is named."""
    return f"{rounded(amount):,}" if abs(amount) >= 10 else f"{amount:,.2f}"


def long_date(day: date) -> str:
    return f"{day.day} {day:%B %Y}"


def complement_sentence(pair: Fields) -> str:
    share, worth = percent(pair["confidence"]).capitalize(), pair["excess_revenue"]
    return (
        f"{share} of baskets with {pair['item_name']} also have {pair['other_name']}, "
        f"{pair['adjusted_lift']:.1f} times as many as by chance."
        + (f" The extra baskets spent {money(worth)} on it." if worth and worth > 0 else "")
    )


def occasion_sentence(occasion: Fields) -> str:
    names = occasion["item_names"]
    said = (
        names if len(names) <= _ITEMS_SAID + 1 else [*names[:_ITEMS_SAID], f"{len(names) - _ITEMS_SAID} more"]
    )
    worth = f", for {money(occasion['revenue'])}" if occasion["revenue"] else ""
    held = f"{occasion['freq']:,} baskets have two or more{worth}"
    return f"{', '.join(said[:-1])} and {said[-1]} sell together: {held}.{_peak_sentence(occasion['peak'])}"


def mover_sentence(mover: Fields) -> str:
    name, change = mover["name"], mover["change"]
    if not (mover["revenue"] or mover["baseline_revenue"]):
        what, now, usual = f"Baskets with {name}", f"{mover['freq']:,}", f"{mover['baseline_freq']:,.0f}"
    else:
        what, now, usual = f"Sales of {name}", money(mover["revenue"]), money(mover["baseline_revenue"])
    if change == "launched":
        return f"{what} began, or came back: {now}, after none in the weeks before."
    if change == "stopped":
        return f"{what} stopped: none, against {usual} in a usual week."
    return f"{what} are {change}: {now}, against {usual} in a usual week{_main_cause(mover)}."


def week_sentence(week: Fields) -> str:
    """The whole shop's change, from the manifest's `week`. Days that make it doubtful are named first."""
    last_day, n_weeks = date.fromisoformat(week["last_day"]), week["baseline_weeks"]
    if week["baseline_revenue"]:
        sold, ratio = f"had sales of {money(week['revenue'])}", week["revenue"] / week["baseline_revenue"]
    else:
        sold, ratio = f"had {week['freq']:,} baskets", week["freq"] / week["baseline_freq"]
    change = (
        f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'less'} than"
        if abs(ratio - 1) >= 0.005
        else "as much as"
    )
    skipped = [date.fromisoformat(day) for day in week.get("skipped_weeks", [])]
    n_spanned = n_weeks + len(skipped)
    before = "the week before" if n_spanned == 1 else f"an average week of the previous {n_spanned}"
    if skipped:
        ends = ", ".join(f"{day.day} {day:%B}" for day in skipped)
        before += f", leaving out the mostly closed week{'s' * (len(skipped) > 1)} to {ends}"
    days, usual_days = week["days"], round(week["baseline_days"])
    traded = (
        f" It was open on {days} days, and is usually open on {usual_days}." if days != usual_days else ""
    )
    odd = "".join(f"{sentence} " for sentence in week.get("odd_days", []))
    doubt = f"{odd}Unless that is real, the comparison that follows is wrong. " if odd else ""
    return f"{doubt}In the week to {long_date(last_day)} the shop {sold}, {change} in {before}.{traded}"


def _peak_sentence(peak: str | None) -> str:
    if not peak:
        return ""
    return f" The peak is {'in the' if peak.islower() else 'on' if peak.endswith('days') else 'in'} {peak}."


def _main_cause(mover: Fields) -> str:
    if not (mover["revenue"] or mover["baseline_revenue"]):
        return ""
    kinds = ("", "") if mover["level"] == ITEM_LEVEL else (", or dearer kinds", ", or cheaper kinds")
    causes = {
        "from_baskets": ("more baskets had some", "fewer baskets had any"),
        "from_units": (f"each basket took more{kinds[0]}", f"each basket took less{kinds[1]}"),
        "from_price": ("prices were higher", "prices were lower"),
    }
    is_down = mover["change"] == "down"
    cause = causes[(min if is_down else max)(causes, key=mover.__getitem__)][is_down]
    # A price that moved the other way by a tenth is likely what drew the baskets, or drove them off.
    price = mover["from_price"] / max(mover["revenue"] - mover["from_price"], 0.01)
    at = (
        ", at higher prices"
        if is_down and price > 0.1
        else ", at lower prices"
        if not is_down and price < -0.1
        else ""
    )
    return f", mostly because {cause}{at}"
