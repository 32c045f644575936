"""The manual's examples run as written, on a small file of sales."""

import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from tests.samples import random_baskets

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MENU = dict(zip("abcdef", ["Toast", "Coffee", "Jam", "Tea", "Bread", "Cake"], strict=True))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    rows = [
        f"1,{receipt},{MENU[item]},{datetime(2025, 3, 3, 8) + timedelta(hours=receipt % 9, days=receipt // 30)},2.50"
        for receipt, basket in enumerate(random_baskets(1, 400, "abcdef", planted=["ab"]))
        for item in basket
    ]
    (folder / "sales.csv").write_text("\n".join(["Store,Receipt,Item,DateTime,Amount", *rows]))
    return folder


@pytest.mark.slow
def test_examples_run(spark, command, folder, monkeypatch):
    """In the order of the pages, because the README's run is the `out` of the others."""
    monkeypatch.chdir(folder)
    # The shared session resolves relative paths against the folder that it was started in.
    absolute = {name: str(folder / name) for name in ("sales.csv", "out", "steered", "segmented")}
    n_examples = 0
    for page in PAGES:
        for language, example in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL):
            n_examples += 1
            if language == "python":
                exec(example.replace('read.csv("sales.csv"', f"read.csv({absolute['sales.csv']!r}"), {})
                continue
            for program, *words in map(shlex.split, example.replace("\\\n", "").splitlines()):
                if program == "mba-spark":
                    status, _, err = command(*(absolute.get(word, word) for word in words))
                    assert status == 0, (page.name, words, err)
    spark.catalog.clearCache()
    assert n_examples > 12


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower(), anchor
