"""Receipt numbers that recur across stores or days, and so merge different visits into one basket."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mba_spark.baskets.ledger import Ledger
from mba_spark.errors import InputError
from mba_spark.reading.columns import with_value

# A few receipts left open overnight are worth a note. More than this share means reused numbers.
_MOST_MIXED = 0.001


class Reuse(NamedTuple):
    role: str
    n_baskets: int
    problem: str


def reused_numbers(ledger: Ledger, n_baskets: int) -> Iterator[Reuse]:
    for role, what in (("store", "in more than one store"), ("time", "at times 12 hours or more apart")):
        if n_mixed := ledger["mixed", role]:
            yield Reuse(role, n_mixed, f"{n_mixed:,} of {n_baskets:,} receipt numbers occur {what}.")


def refuse_reused_numbers(ledger: Ledger, n_baskets: int, roles: Mapping[str, Sequence[str]]) -> None:
    for role, n_mixed, problem in reused_numbers(ledger, n_baskets):
        if n_mixed > _MOST_MIXED * n_baskets:
            key = " ".join(with_value("--basket-col", name) for name in (*roles["basket"], roles[role][0]))
            raise InputError(
                f"{problem} Different visits would be merged into one basket.\n"
                f"Name every column that tells receipts apart, as in: {key}\n"
                f"If they are meant to be one basket, use --{role}-col none."
            )
