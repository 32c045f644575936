"""Checks of arguments, shared by the settings and the Python functions."""

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from math import nextafter
from numbers import Integral

from mba_spark.errors import ConfigError

# Text that was pasted from a web page or a document brings these, and looks the same without them.
ODD_SPACE, INVISIBLE = "[\u00a0\u2000-\u200a\u202f\u205f]", "[\u00ad\u200b\u200e\u200f\u2060\ufeff]"


def normal_label(label: str) -> str:
    if not label.isascii():
        label = re.sub(ODD_SPACE, " ", re.sub(INVISIBLE, "", label))
    return unicodedata.normalize("NFC", label).strip()


def as_list(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def exact_threshold(share: float | Fraction) -> Fraction:
    """The least number that rounds to this float, so that 7 of 100 reach 0.07, and 5 of 6 reach 5/6."""
    if isinstance(share, Fraction):
        return share
    # Through its text, so that a float32 means the decimal that it prints as.
    nearest = float(str(share))
    return (Fraction(nearest) + Fraction(nextafter(nearest, 0))) / 2


def check_threshold(min_support: float | None, min_count: int | None, top_k: int | None) -> None:
    named = {"min_support": min_support, "min_count": min_count, "top_k": top_k}
    if len(given := [name for name, value in named.items() if value is not None]) > 1:
        raise ConfigError(f"{' and '.join(given)} each set the threshold. Give one of them.")
    if min_support is not None and not 0 < min_support <= 1:
        problem = f"min_support is {min_support:g}, but it is a share of all baskets: above 0 and at most 1."
        if 1 < min_support < 2**63:
            problem += f"\nFor a number of baskets use --min-count {int(min_support)}"
            problem += f"; for {min_support:g}% use {min_support / 100:g}." if min_support <= 100 else "."
        raise ConfigError(problem)


def check_confidence(min_confidence: float) -> None:
    if not 0 <= min_confidence <= 1:
        raise ConfigError(f"min_confidence is {min_confidence:g}, but it is a share from 0 to 1: 30% is 0.3.")


def check_count(name: str, value: int | None) -> None:
    if value is not None and (not isinstance(value, Integral) or value < 1):
        raise ConfigError(f"{name} is {value!r}, but it must be a whole number, 1 or more.")
