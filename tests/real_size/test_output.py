"""`[output]`: what three nights leave behind."""

import pandas as pd
import pytest

from mba_spark import load
from tests.real_size import expected, shop
from tests.real_size.cases import assert_same, uses


@pytest.fixture
def catalog_table(spark):
    """Reads a table of the schema `real_size`, which lasts for one test."""
    spark.sql("CREATE SCHEMA real_size")
    yield lambda name: pd.DataFrame(row.asDict() for row in spark.table(f"real_size.{name}").collect())
    spark.sql("DROP SCHEMA real_size CASCADE")


@uses(
    {
        "output.path": lambda folder: str(folder / "nights"),
        "output.only": ["items"],
        "output.keep_runs": 2,
        "output.catalog_prefix": "real_size.latest_",
        "output.history_prefix": "real_size.nightly_",
    }
)
def test_three_nights(case, catalog_table, folder):
    sales, days, output = expected.sales(), shop.DAYS[-3:], folder / "nights"
    runs = [case.run(only="", changes={"window.run_date": day.date()}) for day in days]
    nights = [expected.items(sales[sales.day <= day]).assign(run_date=day.date()) for day in days]

    assert load(output).tables == ["items"]
    assert_same(load(output).table("items"), expected.items(sales))
    assert {path.name for path in (output / "runs").iterdir()} == {run.manifest["run_id"] for run in runs[1:]}
    assert_same(catalog_table("latest_items"), nights[-1])
    assert_same(catalog_table("nightly_items"), pd.concat(nights))
