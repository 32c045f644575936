"""Keys that merge different visits into one basket: receipt numbers that recur, and walk-in ids."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from mba_spark.baskets.ledger import Ledger
from mba_spark.baskets.walk_ins import is_placeholder, visits_by_id
from mba_spark.errors import InputError
from mba_spark.reading import Reading
from mba_spark.reading.column_names import comma_separated, name_key
from mba_spark.reading.cures import Cure, Misread
from mba_spark.reading.lines import WRITTEN_DATE
from mba_spark.reading.roles import naming
from mba_spark.reading.unused import fitting

# A few receipts left open overnight are worth a note. More than this share means reused numbers.
_MOST_MIXED = 0.001
# Bills get split and cards get swapped, so it takes more receipts with two customers.
_MOST_SHARED, _FEW_SHARED = 0.05, 20

_PLACE = re.compile(
    r"(sales?|pos|cash|retail)?"
    r"(till|register|terminal|lane|checkout|workstation|device|kassen?|caisse|caja|store|shop|outlet|branch|filiale)"
    r"(\w{0,4}|number|nummer)|posid"
)
# These may change within a receipt, so they are advised only for want of anything better.
_MAYBE_PLACE = re.compile(
    r"(pos|location|site|station|counter|drawer|cashier)(id|no|nr|num|number|code|name)?"
)


class Reuse(NamedTuple):
    role: str
    problem: str
    is_rare: bool


def reused_numbers(ledger: Ledger) -> Iterator[Reuse]:
    n_baskets = ledger["baskets", "all"]
    n_known = ledger["receipts", "with an id"] - sum(ledger.of("walk-in").values())
    for role, what in (
        ("store", "in more than one store"),
        ("time", "at times 12 hours or more apart"),
        (WRITTEN_DATE, "on more than one date"),
        ("customer", "with more than one customer"),
    ):
        if n_mixed := ledger["mixed", role]:
            most = _MOST_MIXED * n_baskets
            if role == WRITTEN_DATE:
                # The column may be another date, such as that of shipping.
                most = _MOST_SHARED * n_baskets
            if role == "customer":
                most = min(n_known / 2, max(_FEW_SHARED, _MOST_SHARED * n_known))
            yield Reuse(role, f"{n_mixed:,} of {n_baskets:,} receipt numbers occur {what}.", n_mixed <= most)


def refuse_merged_visits(ledger: Ledger, reading: Reading, walk_in_ids: Sequence[str]) -> None:
    _refuse_walk_ins_in_key(ledger, reading, walk_in_ids)
    if (
        reading.time_problem
        and (n_dated := ledger["mixed", WRITTEN_DATE]) > _MOST_MIXED * ledger["baskets", "all"]
    ):
        raise InputError(
            f"{n_dated:,} receipt numbers occur on more than one date, so the dates must be read to tell visits "
            f"apart.\n{reading.time_problem}"
        )
    common = [reuse for reuse in reused_numbers(ledger) if not reuse.is_rare]
    if not common:
        return
    roles, key = [reuse.role for reuse in common], reading.roles.get("basket", [])
    problem = (
        f"{' '.join(reuse.problem for reuse in common)}\n"
        f"The receipt number was taken from {' + '.join(key)}, so different visits would be merged into one basket."
    )
    # Where each line has its own time, that column in the key would cut visits apart.
    is_scan_time = ledger["mixed", "scan time"] > _MOST_SHARED * ledger["mixed", "time"]
    is_scan_time &= "clock" not in reading.roles
    closing, turned_off = [], ("time" if role == WRITTEN_DATE else role for role in roles)
    if "time" in roles and is_scan_time:
        closing.append("Each line has its own time, so the key needs the date as a column of its own.")
    if reading.unused:
        unused = comma_separated(list(reading.unused))
        closing.append(f"If another of these holds the till or the date, add it with --basket-col: {unused}.")
    closing.append(
        f"If they are meant to be one basket, use {' '.join(f'--{role}-col none' for role in turned_off)}."
    )
    sentence = "Name every column that tells receipts apart, as in: {}"
    added = _telling_apart([role for role in roles if not (role == "time" and is_scan_time)], reading)
    cures = [Cure(sentence, naming("basket", *key, *names)) for names in added]
    raise Misread(problem, cures, "\n".join(closing))


def _refuse_walk_ins_in_key(ledger: Ledger, reading: Reading, named: Sequence[str]) -> None:
    """A customer in the key tells visits apart only if it is one person, or if the key has the time of day too."""
    key, [customer] = reading.roles.get("basket", []), reading.roles.get("customer", [""])
    [clock] = reading.roles.get("clock") or reading.roles.get("time", [""])
    if customer not in key or (clock in key and reading.has_clock):
        return
    # All of a walk-in id's visits are merged by now, so it need not stand out as it would otherwise.
    busiest = visits_by_id(ledger).most_common(2)
    is_filler = (
        not named and len(busiest) == 2 and busiest[0][1] > busiest[1][1] and is_placeholder(busiest[0][0])
    )
    if is_filler or any(ledger.of("walk-in").values()):
        raise InputError(
            f"The basket's key has the column {customer}, in which a walk-in id stands for many people. "
            "Their visits would be merged into one basket.\n"
            f"Name the receipt's number, till and date with --basket-col, and leave {customer} out. "
            "If that id is one person, use --set cleaning.walk_in_ids=none."
        )


def _like(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(name_key(name))]


def _telling_apart(roles: list[str], reading: Reading) -> list[list[str]]:
    """Sets of columns that could be added to the key, the likeliest first. Each holds the one before."""

    def of(wanted: Iterable[str]) -> list[str]:
        return [name for role in wanted for name in reading.roles.get(role, [])[:1]]

    dates = [] if "time" in roles else fitting(reading.unused, "date")[:1]
    steps = (
        [*dates, *of(role for role in roles if role != "customer"), *_like(_PLACE, reading.unused)],
        _like(_MAYBE_PLACE, reading.unused)[:1],
        of({"customer"}.intersection(roles)),
    )
    new = ([name for name in names if name not in reading.roles.get("basket", [])] for names in steps)
    return list(accumulate(filter(None, new)))
