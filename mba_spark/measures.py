"""Measures of a rule, each derived once from its contingency table."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from mba_spark.errors import ConfigError

Array = NDArray[np.float64]


class Table(NamedTuple):
    """Of `n` baskets, `x` hold the antecedent, `y` the consequent and `xy` both. All are doubles."""

    xy: Array
    x: Array
    y: Array
    n: Array

    @property
    def excess(self) -> Array:
        """n times the baskets above independence. It is also the table's determinant."""
        return self.n * self.xy - self.x * self.y

    @property
    def margins(self) -> Array:
        return self.x * self.y * (self.n - self.x) * (self.n - self.y)


_FORMULAS: dict[str, Callable[[Table], Array]] = {
    "support": lambda t: t.xy / t.n,
    "confidence": lambda t: t.xy / t.x,
    "lift": lambda t: t.xy * t.n / (t.x * t.y),
    "leverage": lambda t: t.excess / (t.n * t.n),
    "conviction": lambda t: np.where(t.x == t.xy, np.inf, t.x * (t.n - t.y) / (t.n * (t.x - t.xy))),
    "coverage": lambda t: t.x / t.n,
    "cosine": lambda t: t.xy / np.sqrt(t.x * t.y),
    "jaccard": lambda t: t.xy / (t.x + t.y - t.xy),
    "kulczynski": lambda t: (t.xy / t.x + t.xy / t.y) / 2,
    "imbalance": lambda t: abs(t.x - t.y) / (t.x + t.y - t.xy),
    "odds_ratio": lambda t: t.xy * (t.n - t.x - t.y + t.xy) / ((t.x - t.xy) * (t.y - t.xy)),
    "phi": lambda t: t.excess / np.sqrt(t.margins),
    "certainty": lambda t: t.excess / (t.x * (t.n - t.y)),
    "chi_squared": lambda t: t.n * t.excess * t.excess / t.margins,
    "zhang": lambda t: t.excess / np.maximum(t.xy * (t.n - t.x), t.x * (t.y - t.xy)),
}
ALWAYS = ("support", "confidence", "lift", "leverage", "conviction")
FROM_TABLE = tuple(_FORMULAS)
FISHER = ("fisher_p", "fisher_bonferroni", "fisher_bh")
FROM_SUB_RULES = ("improvement", "is_redundant")
ALL = (*FROM_TABLE, *FISHER, *FROM_SUB_RULES)


def with_measures(rules: pa.Table, names: Iterable[str], n_baskets: Any) -> pa.Table:
    """Measures of `freq, antecedent_freq, consequent_freq`. One that is 0/0 is null."""
    counts = (np.asarray(rules[name], np.float64) for name in ("freq", "antecedent_freq", "consequent_freq"))
    table = Table._make([*counts, np.asarray(n_baskets, np.float64)])
    with np.errstate(divide="ignore", invalid="ignore"):
        for name in names:
            values = _FORMULAS[name](table)
            rules = rules.append_column(name, pa.array(values, mask=np.isnan(values)))
    return rules


def chosen_measures(names: Iterable[str]) -> list[str]:
    """The usual measures and those asked for, in the order of the manual. "all" asks for every one."""
    wanted = {*ALWAYS, *(name.strip() for listed in names for name in listed.split(","))}
    for unknown in sorted(wanted - {"all", *ALL}):
        near = get_close_matches(unknown.lower(), ALL, n=1)
        hint = f"Did you mean {near[0]}?" if near else f"The measures are: {', '.join(ALL)}."
        raise ConfigError(f'There is no measure "{unknown}". {hint}')
    return [name for name in ALL if name in wanted or "all" in wanted]
