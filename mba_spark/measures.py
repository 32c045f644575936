"""Measures of a rule, each derived once from its contingency table."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from mba_spark.errors import ConfigError


@dataclass(frozen=True)
class Table:
    """Of `n` baskets, `x` hold the antecedent, `y` the consequent and `xy` both. All are SQL doubles."""

    xy: str = "double(freq)"
    x: str = "double(antecedent_freq)"
    y: str = "double(consequent_freq)"
    n: str = "double(n_baskets)"

    @property
    def excess(self) -> str:
        """n times the baskets above independence. It is also the table's determinant."""
        return f"({self.n} * {self.xy} - {self.x} * {self.y})"

    @property
    def margins(self) -> str:
        return f"({self.x} * {self.y} * ({self.n} - {self.x}) * ({self.n} - {self.y}))"


def _or_infinite(above: str, below: str) -> str:
    return f"if({below} = 0, if({above} = 0, null, double('inf')), {above} / {below})"


def _or_null(above: str, below: str) -> str:
    return f"try_divide({above}, {below})"


# Formulas are SQL text because Spark parses that in one call, where Column operators make one call each.
_FORMULAS: dict[str, Callable[[Table], str]] = {
    "support": lambda t: f"{t.xy} / {t.n}",
    "confidence": lambda t: f"{t.xy} / {t.x}",
    "lift": lambda t: f"{t.xy} * {t.n} / ({t.x} * {t.y})",
    "leverage": lambda t: f"{t.excess} / ({t.n} * {t.n})",
    "conviction": lambda t: (
        f"if({t.x} = {t.xy}, double('inf'), {t.x} * ({t.n} - {t.y}) / ({t.n} * ({t.x} - {t.xy})))"
    ),
    "coverage": lambda t: f"{t.x} / {t.n}",
    "cosine": lambda t: f"{t.xy} / sqrt({t.x} * {t.y})",
    "jaccard": lambda t: f"{t.xy} / ({t.x} + {t.y} - {t.xy})",
    "kulczynski": lambda t: f"({t.xy} / {t.x} + {t.xy} / {t.y}) / 2",
    "imbalance": lambda t: f"abs({t.x} - {t.y}) / ({t.x} + {t.y} - {t.xy})",
    "odds_ratio": lambda t: _or_infinite(
        f"{t.xy} * ({t.n} - {t.x} - {t.y} + {t.xy})", f"(({t.x} - {t.xy}) * ({t.y} - {t.xy}))"
    ),
    "phi": lambda t: _or_null(t.excess, f"sqrt{t.margins}"),
    "certainty": lambda t: _or_null(t.excess, f"{t.x} * ({t.n} - {t.y})"),
    "chi_squared": lambda t: _or_null(f"{t.n} * {t.excess} * {t.excess}", t.margins),
    "zhang": lambda t: _or_null(t.excess, f"greatest({t.xy} * ({t.n} - {t.x}), {t.x} * ({t.y} - {t.xy}))"),
}
ALWAYS = ("support", "confidence", "lift", "leverage", "conviction")
FROM_TABLE = tuple(_FORMULAS)
FISHER = ("fisher_p", "fisher_bonferroni", "fisher_bh")
FROM_SUB_RULES = ("improvement", "is_redundant")
ALL = (*FROM_TABLE, *FISHER, *FROM_SUB_RULES)


def formula(name: str, table: Table | None = None, *, alias: str | None = None) -> str:
    """A measure, for `selectExpr`."""
    return f"{_FORMULAS[name](table or Table())} as {alias or name}"


def chosen_measures(names: Iterable[str]) -> list[str]:
    """The usual measures and those asked for, in the order of the manual. "all" asks for every one."""
    wanted = {*ALWAYS, *names}
    for unknown in sorted(wanted - {"all", *ALL}):
        near = get_close_matches(unknown.lower(), ALL, n=1)
        hint = f"Did you mean {near[0]}?" if near else f"The measures are: {', '.join(ALL)}."
        raise ConfigError(f'There is no measure "{unknown}". {hint}')
    return [name for name in ALL if name in wanted or "all" in wanted]
