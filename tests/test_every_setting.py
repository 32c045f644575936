"""A new setting needs a line in conf/nightly.toml, and a case in tests/real_size. This starts no Spark."""

import re
from importlib import import_module
from pathlib import Path

from mba_spark.settings.loading import SETTINGS
from tests.real_size.cases import settings_of

ROOT = Path(__file__).parents[1]


def keys_in_nightly_toml():
    """With those that are commented out."""
    text = (ROOT / "conf" / "nightly.toml").read_text()
    _, *parts = re.split(r"^\[(\w+)\]", text, flags=re.MULTILINE)
    return {
        f"{section}.{key}"
        for section, body in zip(parts[::2], parts[1::2], strict=True)
        for key in re.findall(r"^(?:# )?(\w+) = ", body, flags=re.MULTILINE)
    }


def keys_in_cases():
    keys = set()
    for path in (ROOT / "tests" / "real_size").rglob("test_*.py"):
        module = import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        for name, test in vars(module).items():
            if name.startswith("test_"):
                keys |= settings_of(test)
    return keys


def test_nightly_toml_lists_every_setting():
    assert keys_in_nightly_toml() == set(SETTINGS)


def test_every_setting_has_a_case_at_real_size():
    assert keys_in_cases() == set(SETTINGS), "tests/real_size/cases.py says how to write a case."
