"""Which rows a pick may take."""

from collections.abc import Callable, Collection
from functools import reduce
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_IS_PAIR = "size(antecedent) + size(consequent) = 2"


class Condition(NamedTuple):
    """`flags` decides. `sql` holds for at least those rows, and lets Spark drop most others cheaply."""

    flags: Callable[[pa.Table], Any]
    sql: str


def among(labels: Collection[str], *columns: str) -> Condition:
    """Rows with one of `labels` in each of the columns."""
    wanted = pa.array(labels, pa.string())
    # In hexadecimal, a label needs no escaping.
    literals = ", ".join(["null", *(f"string(X'{label.encode().hex()}')" for label in labels)])
    return Condition(
        lambda table: reduce(pc.and_, (pc.is_in(table[name], wanted) for name in columns)),
        " and ".join(f"{name} in ({literals})" for name in columns),
    )


def pair_with(labels: Collection[str], side: str) -> Condition:
    """Rules from one item to one item, with one of `labels` on that side."""
    wanted = pa.array(labels, pa.string())
    return Condition(
        lambda rules: pc.and_(_is_pair(rules), pc.is_in(pc.list_element(rules[side], 0), wanted)), _IS_PAIR
    )


def particular_or_pair() -> Condition:
    return Condition(
        lambda rules: pc.or_(rules["is_particular"], _is_pair(rules)), f"is_particular or {_IS_PAIR}"
    )


def _is_pair(rules: pa.Table) -> Any:
    return pc.equal(pc.add(*(pc.list_value_length(rules[side]) for side in ("antecedent", "consequent"))), 2)
