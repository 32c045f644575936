"""`[cleaning]` and `[window]`: which lines count, and where the audit says that the others went."""

from datetime import date

from tests.real_size import expected, files, shop
from tests.real_size.cases import assert_read, assert_same, uses

# It sees text, a number and a time, and is null where there is no customer.
CONDITION = "till <> 'kiosk' AND unit_price < 8.05 AND hour(sold_at) < 21 AND customer_id <> 'K77'"


@uses(
    {"input.path": files.parquet, "cleaning.keep_where": CONDITION},
    {"input.path": files.csv, "cleaning.keep_where": CONDITION},
)
def test_keep_where(case):
    lines = shop.lines()
    passes = (lines.till != "kiosk") & (lines.unit_price < 8.05) & (lines.sold_at.dt.hour < 21)
    passes &= lines.customer_id.notna() & (lines.customer_id != "K77")
    assert_read(case.run(), expected.ledger(dropped={"excluded by condition": ~passes}))


@uses({"cleaning.exclude_items": ["Carrier bag", "P100"], "cleaning.exclude_pattern": "(?i)^fig |candle$"})
def test_items_are_excluded_by_label_name_or_pattern(case):
    lines = shop.lines()
    is_listed = (lines.description == "Carrier bag") | (lines.sku == "P100")
    fits = lines.description.str.startswith("Fig ") | lines.description.str.endswith("candle")
    assert_read(case.run(), expected.ledger(dropped={"excluded item": is_listed | fits}))


@uses({"cleaning.remove_returned": True})
def test_a_returned_purchase_leaves_its_basket(case):
    ledger = expected.ledger(remove_returned=True)
    assert (ledger.fate == "returned later").any()
    assert_read(case.run(), ledger)


@uses({"cleaning.walk_in_ids": ["guest", "0", shop.STAFF_CARD]}, {"cleaning.walk_in_ids": ["guest"]})
def test_walk_in_ids_take_the_place_of_those_that_are_recognised(case):
    sales = expected.kept(expected.ledger(walk_in_ids=case.settings()["cleaning.walk_in_ids"]))
    shares, usual = (
        expected.review(chosen)[["item", "customer_share"]] for chosen in (sales, expected.sales())
    )
    assert not shares.equals(usual)
    assert_same(case.run("category_review").table("category_review"), shares)


WINDOW = {"window.days": 42, "window.run_date": date(2025, 4, 30)}


def is_in_window():
    return shop.lines().sold_at.between("2025-03-20", "2025-04-30 23:59")


@uses(WINDOW)
def test_parquet_outside_the_window_is_skipped(case):
    assert_read(case.run(), expected.ledger(shop.lines()[is_in_window()]))


@uses(WINDOW | {"input.path": files.csv})
def test_text_outside_the_window_is_counted(case):
    assert_read(case.run(), expected.ledger(dropped={"outside the window": ~is_in_window()}))
