"""`[gates]`: each stops the run just beyond its bound, says what pandas counts, and lets the bound itself pass."""

import shutil
from datetime import date

import pytest

from mba_spark import GateFailed
from tests.real_size import expected, files, shop
from tests.real_size.cases import assert_same, uses
from tests.real_size.files import file_named, write_parquet


def failure(case, changes=None):
    """The message with which a gate stops the run."""
    with pytest.raises(GateFailed) as stopped:
        case.run(changes=changes)
    return str(stopped.value)


def assert_passes(case, sales, changes=None):
    assert_same(case.table("items", changes), expected.items(sales))


@uses({"gates.min_baskets": 100_000})
def test_min_baskets(case):
    n_baskets = expected.sales().receipt_id.nunique()
    assert f"{n_baskets:,} baskets" in failure(case)
    assert_passes(case, expected.sales(), {"gates.min_baskets": n_baskets})


@uses({"gates.max_dropped_share": 0.01})
def test_max_dropped_share(case):
    share = (expected.ledger().fate != "kept").mean()
    assert f"{share:.1%} of lines" in failure(case)
    assert_passes(case, expected.sales(), {"gates.max_dropped_share": share})


@uses({"gates.last_day": True, "window.run_date": date(2025, 5, 12)})
def test_the_last_day_must_have_baskets(case):
    assert "no basket on 2025-05-12" in failure(case)


@uses(
    {
        "gates.last_day": True,
        "window.run_date": date(2025, 5, 13),
        "gates.closed_days": ["Monday", date(2025, 5, 13)],
    }
)
def test_closed_days_need_no_baskets(case):
    assert_passes(case, expected.sales())


def sales_with_gaps():
    """Two days were lost, and one store sent nothing on the last."""
    sales = expected.sales()
    is_late = (sales.store == "Castle") & (sales.day == shop.DAYS[-1])
    return sales[~is_late & ~sales.day.isin(shop.DAYS[[10, 30]])]


@file_named("gaps.parquet")
def gaps(path):
    write_parquet(sales_with_gaps()[["receipt_id", "sku", "sold_at", "store"]], path)


@uses({"input.path": gaps, "gates.max_missing_days": 1})
def test_max_missing_days(case):
    assert ", ".join(shop.DAYS[[10, 30]].strftime("%Y-%m-%d")) in failure(case)
    assert_passes(case, sales_with_gaps(), {"gates.max_missing_days": 2})


@uses({"input.path": gaps, "gates.max_missing_stores": 0})
def test_max_missing_stores(case):
    assert f"{shop.LAST_DAY}: Castle." in failure(case)
    assert_passes(case, sales_with_gaps(), {"gates.max_missing_stores": 1})


@uses({"gates.stores": ["Abbey", "Meadow"]})
def test_a_listed_store_must_have_baskets(case):
    assert f"{shop.LAST_DAY}: Meadow." in failure(case)
    assert_passes(case, expected.sales(), {"gates.stores": list(shop.STORES.store)})


@file_named("delivered_twice")
def delivered_twice(path):
    path.mkdir()
    for name in ("first.parquet", "second.parquet"):
        shutil.copy(files.parquet(path.parent), path / name)


@uses({"input.path": delivered_twice, "gates.max_repeated_files": 1})
def test_max_repeated_files(case):
    assert case.run().manifest["audit"]["lines"]["read"] == 2 * len(shop.lines())
    assert "second.parquet" in failure(case, {"gates.max_repeated_files": None})


@uses({"gates.max_swing": 0.2, "window.run_date": shop.LAST_DAY})
def test_max_swing(case):
    sales = expected.sales()
    now, before = (sales[sales.day >= shop.DAYS[-days]].receipt_id.nunique() for days in (70, 56))
    assert 0.2 < now / before - 1 < 0.3
    case.run(changes={"window.days": 56})
    message = failure(case)
    assert f"from {before:,}" in message
    assert f"to {now:,}" in message
    assert case.run(changes={"gates.max_swing": 0.3}).manifest["n_baskets"] == now


def sales_until_ten():
    sales = expected.sales()
    return sales[(sales.day < shop.DAYS[-1]) | (sales.sold_at.dt.hour < 10)]


@file_named("until_ten.parquet")
def until_ten(path):
    write_parquet(sales_until_ten()[["receipt_id", "sku", "sold_at", "amount"]], path)


@uses({"input.path": until_ten, "gates.max_day_swing": 0.4, "gates.unusual_days": [shop.LAST_DAY]})
def test_a_feed_that_stops_at_ten_passes_only_as_a_holiday(case):
    sales = sales_until_ten()
    n_baskets = sales[sales.day == shop.DAYS[-1]].receipt_id.nunique()
    assert f"11 May 2025 had {n_baskets} baskets" in failure(case, {"gates.unusual_days": None})
    audit, by_day = case.run().manifest["audit"], sales.groupby(sales.day.dt.strftime("%Y-%m-%d")).amount
    assert audit["lines_by_day"] == by_day.size().to_dict()
    assert audit["revenue_by_day"] == pytest.approx(by_day.sum().to_dict(), abs=0.005)
