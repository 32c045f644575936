"""What a till writes into its lines beside the sale: statuses, categories and counts, and dates gone wrong."""

import numpy as np
import pytest

from mba_spark import InputError
from tests.real_size import expected, shop
from tests.real_size.cases import assert_read, assert_same, uses
from tests.real_size.files import file_named, write_parquet


def outcomes():
    """Nothing is marked in the first rows, by which the reader plans."""
    lines = shop.lines()
    # A return needs its purchase.
    least = lines.groupby([lines.customer_id.fillna(lines.receipt_id.astype(str)), "sku"]).quantity.transform(
        "min"
    )
    can_fail = (least > 0) & (lines.index > 5000)
    marks = {"voided": lines.index % 97 == 0, "cancelled": lines.receipt_id % 53 == 0}
    return {reason: can_fail & flags for reason, flags in marks.items()}


@file_named("outcomes.csv")
def marked(path):
    marks = outcomes()
    outcome = np.select([marks["voided"], marks["cancelled"]], ["VOID", "Canceled"], "ok")
    shop.lines().assign(outcome=outcome).to_csv(path, index=False)


@uses({"input.path": marked, "input.status_col": "outcome"})
def test_voided_and_cancelled_lines_are_no_sales(case):
    assert_read(case.run(), expected.ledger(dropped=outcomes()))


@file_named("counted.parquet")
def counted(path):
    sales = expected.sales()
    labels = sales.quantity.abs().astype(str) + " x " + sales.sku
    write_parquet(sales[["receipt_id"]].assign(item=labels), path)


@uses({"input.path": counted, "input.counts_in_labels": True})
def test_counts_in_labels(case):
    assert_same(case.table("items"), expected.items(expected.sales()))
    with pytest.raises(InputError, match="counts within its labels"):
        case.run(changes={"input.counts_in_labels": None})


@file_named("swapped.csv")
def swapped(path):
    lines = shop.lines()
    right, wrong = (lines.sold_at.dt.strftime(f"%Y-{order} %H:%M:%S") for order in ("%m-%d", "%d-%m"))
    lines.assign(sold_at=wrong.where(lines.sold_at.dt.day <= 12, right)).to_csv(path, index=False)


@uses({"input.path": swapped, "input.swap_day_and_month": True})
def test_day_and_month_are_swapped_back(case):
    assert_read(case.run(), expected.ledger())


def with_categories():
    category = shop.products().set_index("sku").category
    return shop.lines().assign(category=lambda lines: lines.sku.map(category))


@file_named("categorised.parquet")
def categorised(path):
    write_parquet(with_categories(), path)


@uses({"input.path": categorised, "products.level": "category"})
def test_a_category_on_the_lines_is_a_level(case):
    sales = expected.kept(expected.ledger(with_categories()))
    assert_same(case.table("items"), expected.items(sales.assign(sku=sales.category)))
    of_items = sales[["sku", "category"]].drop_duplicates().rename(columns={"sku": "item"})
    assert_same(case.table("items", {"products.level": None}), of_items)
