"""`[input]`: the same shop in other spellings, each of which the job cannot read rightly without its settings."""

from datetime import date

import pandas as pd
import pytest
from xlsxwriter import Workbook

from mba_spark import InputError
from tests.real_size import expected, files, shop
from tests.real_size.cases import assert_read, assert_review, assert_same, uses
from tests.real_size.files import file_named, write_parquet


def bare_sales():
    """The kept lines, with nothing but the receipt and the item."""
    return expected.sales()[["receipt_id", "sku"]]


def assert_names(run):
    names = shop.products().rename(columns={"sku": "item"})[["item", "name"]]
    assert_same(run.table("items"), names)


@file_named("odd_headers.parquet")
def odd_headers(path):
    """No header is a known one, the time is in two columns, and each store numbers its own receipts."""
    lines = shop.lines()
    columns = {
        "site": lines.store,
        "slip": lines.groupby("store").receipt_id.rank(method="dense").astype(int),
        "what": lines.sku,
        "wording": lines.description,
        "when": lines.sold_at.dt.date,
        "rung": lines.sold_at.dt.strftime("%H:%M"),
        "many": lines.quantity,
        "paid": lines.amount,
        "saved": lines.discount,
        "who": lines.customer_id,
    }
    write_parquet(pd.DataFrame(columns), path)


@uses(
    {
        "input.path": odd_headers,
        "input.basket_col": ["site", "slip"],
        "input.item_col": "what",
        "input.name_col": "wording",
        "input.time_col": "when",
        "input.clock_col": "rung",
        "input.quantity_col": "many",
        "input.amount_col": "paid",
        "input.discount_col": "saved",
        "input.customer_col": "who",
        "input.store_col": "site",
    }
)
def test_each_role_is_read_from_the_column_that_is_named(case):
    run, sales = case.run("items trade_hours category_review"), expected.sales()
    assert_read(run, expected.ledger())
    assert_names(run)
    assert_same(run.table("trade_hours").query("freq > 0"), expected.trade_hours(sales))
    assert_review(run, expected.review(sales).drop(columns="margin"))


@file_named("european.csv")
def european(path):
    lines = shop.lines().drop(columns="amount").rename(columns={"unit_price": "price"})
    lines.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252", date_format="%d%m%Y %H%M")


@uses(
    {
        "input.path": european,
        "input.encoding": "cp1252",
        "input.time_format": "%d%m%Y %H%M",
        "input.unit_price_col": "price",
    }
)
def test_a_european_export(case):
    run = case.run()
    assert_read(run, expected.ledger())
    assert_names(run)


def early_in_the_month():
    """Sales whose day could be a month."""
    sales = expected.sales()
    return sales.loc[sales.sold_at.dt.day <= 12, ["receipt_id", "sku", "sold_at", "amount"]]


@file_named("ambiguous.txt")
def ambiguous(path):
    """Every amount, such as 2,500, could be thousands, and the delimiter is none that the job looks for."""
    early_in_the_month().to_csv(
        path, index=False, sep="~", decimal=",", float_format="%.3f", date_format="%d/%m/%Y %H:%M"
    )


@uses(
    {"input.path": ambiguous, "input.delimiter": "~", "input.decimal": ",", "input.date_order": "day-first"}
)
def test_what_the_values_leave_open(case):
    assert_read(case.run(), expected.ledger(early_in_the_month()))


@file_named("long_remark.csv")
def long_remark(path):
    """One quoted cell of many lines covers the middle of the file, where two tasks would meet."""
    lines = bare_sales().reset_index(drop=True).assign(remark="none today")
    lines.loc[len(lines) // 2, "remark"] = "and so on\n" * 10_000
    lines.to_csv(path, index=False)


@uses({"input.path": long_remark, "input.multiline": True})
def test_a_line_break_where_the_file_would_be_split(case):
    assert_read(case.run(), expected.ledger(bare_sales()))
    with pytest.raises(InputError, match="multiline"):
        case.run(changes={"input.multiline": None})


@file_named("first_lines.csv")
def first_lines(path):
    """A receipt's number, time, store and customer stand on its first line alone."""
    lines = shop.lines().astype({"receipt_id": "Int64"})
    lines.loc[lines.receipt_id.duplicated(), ["receipt_id", "sold_at", "store", "customer_id"]] = None
    lines.to_csv(path, index=False)


@uses(
    {"input.path": first_lines, "input.fill_down": True, "input.basket_col": ["receipt_id"]},
    {"input.path": first_lines, "input.fill_down": True},
)
def test_fill_down(case):
    assert_read(case.run(), expected.ledger())


@file_named("months.xlsx")
def months(path):
    """A sheet for each month. pandas takes several times as long to write it."""
    with Workbook(path, {"constant_memory": True}) as book:
        for month, sales in bare_sales().groupby(expected.sales().day.dt.month_name()):
            sheet = book.add_worksheet(month)
            for at, row in enumerate([list(sales), *sales.to_numpy().tolist()]):
                sheet.write_row(at, 0, row)


@uses({"input.path": months, "input.sheet": ["March", "April"]})
def test_some_sheets_of_a_workbook(case):
    assert_read(case.run(), expected.ledger(bare_sales()[expected.sales().day < "2025-05-01"]))


def assert_baskets(run):
    """For layouts in which a row is a basket."""
    assert_same(run.table("itemsets"), expected.itemsets(expected.sales(), min_count=100))


@file_named("lists.csv")
def lists(path):
    bare_sales().groupby("receipt_id").sku.agg("+".join).rename("bought").to_csv(path)


@uses(
    {
        "input.path": lists,
        "input.layout": "baskets",
        "input.item_col": "bought",
        "input.list_separator": "+",
        "mining.min_count": 100,
    }
)
def test_a_list_for_each_basket(case):
    assert_baskets(case.run("itemsets"))


@file_named("ragged.csv")
def ragged(path):
    """A basket's items in a row of cells, under headings that could be items too."""
    baskets = bare_sales().drop_duplicates().groupby("receipt_id").sku.agg(list)
    cells = pd.DataFrame(baskets.tolist())
    cells.to_csv(path, index=False, header=[f"Slot {chr(ord('A') + at)}" for at in cells])


@uses({"input.path": ragged, "input.layout": "baskets", "input.header": True})
def test_ragged_baskets_under_a_header(case):
    assert_same(case.run().table("items"), expected.items(expected.sales()))
    assert "Slot A" in set(case.run(changes={"input.header": None}).table("items")["item"])


@file_named("matrix.parquet")
def matrix(path):
    """With a column of truths that is no item."""
    held = expected.matrix(expected.sales())
    write_parquet(held.assign(paid_cash=held.index % 3 == 0).reset_index(), path)


@uses(
    {
        "input.path": matrix,
        "input.layout": "matrix",
        "input.ignore_col": ["paid_cash"],
        "mining.min_count": 100,
    }
)
def test_a_column_for_each_item(case):
    assert_baskets(case.run("itemsets"))


OF_A_RECEIPT = ["sold_at", "store", "till", "customer_id"]


@file_named("bare_lines.parquet")
def bare_lines(path):
    write_parquet(shop.lines().drop(columns=OF_A_RECEIPT), path)


@file_named("receipts.csv")
def receipts(path):
    shop.lines()[["receipt_id", *OF_A_RECEIPT]].drop_duplicates().to_csv(path, index=False)


@uses({"input.path": bare_lines, "input.headers": receipts})
def test_receipts_in_a_table_of_their_own(case):
    assert_read(case.run(), expected.ledger())


def without_the_harbour(folder):
    return f"SELECT * FROM parquet.`{files.parquet(folder)}` WHERE store <> 'Harbour'"


@uses({"input.path": None, "input.query": without_the_harbour})
def test_a_query(case):
    assert_read(case.run(), expected.ledger(shop.lines().query("store != 'Harbour'")))


@file_named("by_day")
def by_day(path):
    """Only the folders' names tell the day."""
    for day, sales in bare_sales().groupby(expected.sales().day):
        (path / f"rung_up={day:%Y-%m-%d}").mkdir(parents=True)
        write_parquet(sales, path / f"rung_up={day:%Y-%m-%d}" / "lines.parquet")


@uses(
    {
        "input.path": by_day,
        "input.partition_col": "rung_up",
        "window.days": 56,
        "window.run_date": date(2025, 5, 4),
    }
)
def test_partitions_outside_the_window_are_not_read(case):
    sales = bare_sales().assign(sold_at=expected.sales().day)
    assert_read(case.run(), expected.ledger(sales[sales.sold_at.between("2025-03-10", "2025-05-04")]))


@uses({"input.stored_zone": "UTC", "input.shop_zone": "America/Los_Angeles", "input.day_starts_at": 4})
def test_the_shops_own_clock_and_day(case):
    # The clocks there went forward on 9 March, and 08:00 in UTC is before 04:00 on both sides of that.
    lines = shop.lines()
    clock = lines.sold_at.dt.tz_localize("UTC").dt.tz_convert("America/Los_Angeles").dt.tz_localize(None)
    day = (clock - pd.Timedelta(hours=4)).dt.normalize()
    ledger, run = expected.ledger(lines.assign(sold_at=clock, day=day)), case.run("items trade_hours")
    assert_read(run, ledger)
    assert_same(run.table("trade_hours").query("freq > 0"), expected.trade_hours(expected.kept(ledger)))
