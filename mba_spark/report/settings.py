"""The settings that a report shows. It gets mailed, so it shows no more of them than it needs."""

from dataclasses import fields
from typing import Any

from mba_spark.settings.model import Settings

# The audit names the input, and where or on what the job ran changes no number.
_UNSHOWN = ("input.path", "input.headers", "output.", "spark.")


def changed_settings(recorded: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Those that differ from their defaults, as text."""
    changed = {}
    for section in fields(Settings):
        for setting in fields(section.type):  # type: ignore[arg-type]
            key, value = f"{section.name}.{setting.name}", recorded.get(section.name, {}).get(setting.name)
            if value not in (setting.default, [], None) and not key.startswith(_UNSHOWN):
                changed[key] = ", ".join(value) if isinstance(value, list) else str(value)
    # These may name customers, and the manifests of earlier releases hold them as typed.
    masks = {"cleaning.keep_where": "a condition was set", "cleaning.walk_in_ids": "some were named"}
    return {key: masks.get(key, value) for key, value in changed.items()}
