"""How a case is written.

    @uses({"mining.min_count": 300})
    def test_min_count(case):
        assert_same(case.table("itemsets"), expected.itemsets(expected.sales(), min_count=300))

`case` hands the settings to the job. The input is the shop's Parquet file unless they name another. A value
may be a function of the folder for files, as those in `files` are. Choose values with which the case fails
if the job ignores any one setting. `tests/test_every_setting.py` asks for a case for each setting.
"""

import warnings

import numpy as np
import pandas as pd
import pytest

import mba_spark as mba
from tests.real_size import expected, files


def uses(*settings):
    """Runs a test once for each dict of settings, with a `Case` as its argument `case`."""
    return pytest.mark.parametrize("case", settings, indirect=True)


def settings_of(test):
    """The keys that `uses` gives to a test's cases."""
    marks = [mark for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize"]
    return {key for mark in marks if mark.args[0] == "case" for settings in mark.args[1] for key in settings}


class Case:
    """The job with one case's settings. `passed` holds the keys that have reached it."""

    def __init__(self, settings, request):
        self.passed = set()
        self._settings, self._fixture = settings, request.getfixturevalue

    def settings(self, changes=None):
        """All that the job is given. Where `changes` has None for a key, that setting is left out."""
        usual = {"input.path": files.parquet, "output.path": str(self._fixture("tmp_path") / "out")}
        chosen = usual | self._settings | (changes or {})
        self.passed |= self._settings.keys() - (changes or {}).keys()
        folder = self._fixture("folder")
        return {
            key: value(folder) if callable(value) else value
            for key, value in chosen.items()
            if value is not None
        }

    def run(self, only="items", changes=None):
        """The whole job, as a stored run. With `only=""` it makes what the settings say."""
        tables = {"output.only": only.split()} if only else {}
        with warnings.catch_warnings():
            # The audit's notes come as warnings, and are in the manifest too.
            warnings.simplefilter("ignore", UserWarning)
            return mba.run(tables | self.settings(changes), spark=self._fixture("spark"))

    def table(self, name, changes=None):
        """One table, in pandas. It is quicker than `run`, since the cases of a file share their baskets."""
        settings = {key: value for key, value in self.settings(changes).items() if key != "output.path"}
        frame = self._fixture("analysis").table(name, settings)
        return with_tuples(pd.DataFrame(frame.collect(), columns=frame.columns))


def with_tuples(table):
    """With tuples in place of lists, which pandas can neither sort nor join on."""
    lists = [name for name in table if any(isinstance(cell, list | np.ndarray) for cell in table[name])]
    return table.assign(**{name: table[name].map(tuple, na_action="ignore") for name in lists})


def assert_same(found, wanted, *, within=1e-9):
    """The job's table has exactly the wanted rows, in any order. Columns that are not wanted are passed over."""
    assert len(wanted), "An empty table proves nothing."
    keys = [name for name in wanted if wanted[name].dtype != float]
    found, wanted = (
        with_tuples(table[list(wanted)]).sort_values(keys, ignore_index=True) for table in (found, wanted)
    )
    pd.testing.assert_frame_equal(found, wanted, check_dtype=False, rtol=1e-9, atol=within)


def assert_review(run, review):
    """The job rounds money to cents, and shares not at all."""
    found, keys = run.table("category_review"), ["level", "item"]
    assert_same(found, review, within=0.0051)
    assert_same(found, review[[*keys, "customer_share", "discount_share"]])


def assert_read(run, ledger):
    """A run's audit and items are those of the lines that `expected.ledger` judged."""
    audit, sales = run.manifest["audit"], ledger[ledger.fate == "kept"]
    dropped = ledger[ledger.fate != "kept"].groupby("fate")
    assert audit["lines"] == {"read": len(ledger), "kept": len(sales), "dropped": dropped.size().to_dict()}
    if "amount" in ledger:
        assert audit["revenue"] == {
            "read": round(ledger.amount.sum(), 2),
            "kept": round(sales.amount.sum(), 2),
            "dropped": dropped.amount.sum().round(2).to_dict(),
        }
    if "sold_at" in ledger:
        by_day = sales.groupby("day").receipt_id.nunique()
        assert audit["baskets_by_day"] == {f"{day:%Y-%m-%d}": n for day, n in by_day.items()}
    if "store" in ledger:
        assert audit["stores"] == sorted(sales.store.unique())
    sizes = sales.groupby("receipt_id").sku.nunique().value_counts()
    assert audit["basket_sizes"] == {str(size): n for size, n in sizes.items()}
    assert_same(run.table("items"), expected.items(sales))
