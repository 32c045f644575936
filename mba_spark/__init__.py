"""Market basket analysis on Spark. Names are imported on first use, so that `load` needs no Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mba_spark.errors import ConfigError, InputError, LimitExceeded

if TYPE_CHECKING:
    from mba_spark.api import adjust_lift, eclat, find_associations, similar_items, to_baskets, top_rules
    from mba_spark.rules.table import association_rules
    from mba_spark.stored import load

__version__ = "0.1.0"
__all__ = [
    "ConfigError",
    "InputError",
    "LimitExceeded",
    "adjust_lift",
    "association_rules",
    "eclat",
    "find_associations",
    "load",
    "similar_items",
    "to_baskets",
    "top_rules",
]
_HOMES = {"association_rules": "rules.table", "load": "stored"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
