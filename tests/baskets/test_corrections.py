"""Lines that are no sale, or that cannot be what they say."""

import json
from datetime import date, timedelta

import pandas as pd
import pytest

import mba_spark as mba
from mba_spark.errors import ConfigError, InputError, LimitExceeded
from tests.reading.local import read, write


def freq(run):
    items = run.table("items")
    return dict(zip(items["item"], items.freq, strict=True))


@pytest.mark.parametrize(
    ("header", "sale", "marked", "reason"),
    [
        ("Void?", "false", "TRUE", "voided"),
        ("is_voided", "0", "1", "voided"),
        ("Cancelled at", "", "2025-03-01 10:00", "cancelled"),
        ("void_date", "1900-01-01", "2025-03-01", "voided"),
        ("Cancel Date", "", "2025-03-01", None),
        ("Order Status", "pending", "trash", "voided"),
        ("is_deleted", "0", "-1", "voided"),
        ("status", "Partially cancelled", "Cancelled by customer", "cancelled"),
        ("Ticket Type", "Single", "Return", None),
        ("Order Status", "Refunded", "Canceled", "cancelled"),
        ("payment_status", "paid", "FAILED", "failed"),
        ("Transaction type", "Sale", "Void", "voided"),
        ("Customer status", "active", "cancelled", None),
        ("State", "Ohio", "Utah", None),
    ],
)
def test_which_columns_mark_a_line(header, sale, marked, reason):
    text = f"order,item,{header}\n1,a,{sale}\n2,b,{marked}\n"
    assert read(text)[0].to_pydict().get("no_sale", [None, None]) == [None, reason]
    assert "no_sale" not in read(text, status_col=("none",))[0].column_names


def test_a_named_flag_marks_with_a_yes():
    assert read("order,item,Kz\n1,a,\n2,b,X\n", status_col=("Kz",))[0]["no_sale"].to_pylist() == [
        None,
        "voided",
    ]


def test_a_status_on_an_orders_first_line_holds_for_the_order():
    lines, _ = read("order,item,status\n1,a,paid\n1,b,\n2,a,cancelled\n2,b,\n")
    assert lines["no_sale"].to_pylist() == [None, None, "cancelled", "cancelled"]
    lines, _ = read("order,item,status\n1,a,\n1,b,\n2,a,cancelled\n2,b,\n")
    assert lines["no_sale"].to_pylist() == [None, None, "cancelled", None]


def test_a_column_that_marks_most_lines_is_not_trusted(spark):
    with pytest.raises(InputError, match=r'marks 270 lines(.|\n)*input.status_col = "none"'):
        mba.Analysis(shop().assign(void=lambda lines: lines.order >= 30))


def test_a_void_is_no_sale_however_the_till_writes_it(job, tmp_path):
    text = """order,item,qty,amount,status
1,tea,1,2,sale
1,flagged,1,10,void
2,reversed,1,20,sale
2,reversed,-1,-20,void
3,rung again,1,40,void
3,rung again,-1,-40,void
3,rung again,1,40,sale
4,unsigned,1,80,sale
4,unsigned,1,-80,void
5,refunded,1,160,refund
6,failed,1,320,failed
"""
    run = job(write(tmp_path / "sales.csv", text), gates__max_dropped_share=0.75)
    audit = run.manifest["audit"]
    assert freq(run) == {"tea": 1, "rung again": 1}
    assert audit["lines"]["dropped"] == {"voided": 3, "failed": 1, "quantity nets to zero": 4, "return": 1}
    assert audit["revenue"]["kept"] == 42


def shop(n_baskets=300):
    days = [date(2025, 3, 1) + timedelta(at % 20) for at in range(n_baskets)]
    return pd.DataFrame({"order": range(n_baskets), "item": "tea", "date": days, "amount": 2.5})


def test_a_barcode_and_a_stray_date_are_dropped_but_a_huge_order_is_not(job, tmp_path):
    lines = shop()
    lines.loc[[0, 1], "amount"] = [5012345678900, 168_469.6]
    lines.loc[[2, 3], "date"] = [date(2099, 1, 1), date(2000, 1, 1)]
    lines.to_csv(tmp_path / "sales.csv", index=False)
    audit = job(tmp_path / "sales.csv").manifest["audit"]
    assert audit["lines"]["dropped"] == {"amount too large to be money": 1, "date far from all others": 2}
    assert audit["revenue"]["kept"] == 168_469.6 + 296 * 2.5
    assert (audit["first_day"], audit["last_day"]) == ("2025-03-01", "2025-03-20")


def test_two_seasons_far_apart_are_both_kept(spark):
    lines = shop()
    lines.loc[:30, "date"] = date(2022, 3, 20)
    with mba.Analysis(lines) as both:
        assert both.audit["lines"]["dropped"] == {}


def test_sales_as_credits_are_refused(spark):
    with pytest.raises(InputError, match='"amount" is negative for most'):
        mba.Analysis(shop().assign(amount=-2.5))


def test_labels_that_look_alike_are_one_and_exclusions_take_any_case(job, tmp_path):
    text = (
        "order,item,store\n1,Green tea,Old town\n2,Green\u00a0tea,Old\u202ftown\n3,Green tea\u200b,Old town\n"
    )
    text += "".join(f"4,{item},Old town\n" for item in ("POSTAGE", "Postage", "a1", "A1"))
    run = job(write(tmp_path / "sales.csv", text), cleaning__exclude_items=["postage", "a1"])
    assert freq(run) == {"Green tea": 3, "A1": 1}
    assert run.manifest["audit"]["stores"] == ["Old town"]


@pytest.mark.parametrize("kind", [frozenset, tuple, list])
def test_baskets_as_pythons_collections(spark, kind):
    baskets = [kind(["tea", 7]), kind(["tea"])]
    for given in (pd.DataFrame({"items": baskets}), baskets):
        itemsets = mba.eclat(given, min_count=1)
        assert {tuple(row["items"]): row.freq for row in itemsets.df.collect()} == {
            ("tea",): 2,
            ("7",): 1,
            ("7", "tea"): 1,
        }
        itemsets.unpersist()


def test_an_unused_column_of_dates_shows_numbers_that_begin_again(job, tmp_path):
    rows = "".join(
        f"{number},2025-03-{day},{item}\n" for day, item in ((13, "a"), (14, "b")) for number in (1, 2)
    )
    path = write(tmp_path / "sales.csv", f"order,Bus. Date,item\n{rows}")
    with pytest.raises(
        InputError, match=r'--basket-col order --basket-col "Bus. Date"(.|\n)*--time-col none'
    ):
        job(path)
    assert job(path, input__basket_col=["order", "Bus. Date"]).manifest["n_baskets"] == 4
    assert job(path, input__time_col="none").manifest["n_baskets"] == 2


def test_a_walk_in_id_in_the_key_is_refused(job, tmp_path):
    text = "customer,date,item\nguest,2025-03-01,a\nguest,2025-03-01,b\nC1,2025-03-01,a\n"
    with pytest.raises(InputError, match="walk-in id stands for many people"):
        job(write(tmp_path / "sales.csv", text))
    assert job(tmp_path / "sales.csv", cleaning__walk_in_ids="none").manifest["n_baskets"] == 2


def test_no_record_names_a_customer(job, tmp_path):
    path = write(tmp_path / "sales.csv", "order,item,card\n1,a,C4711\n2,b,C4712\n")
    job(
        path,
        input__customer_col="card",
        cleaning__keep_where="card != 'C4711'",
        cleaning__walk_in_ids="C4712",
    )
    for where in ("card != 'C4711' OR (", "card != C4711", "int(card) > 0"):
        with pytest.raises((ConfigError, InputError)):
            job(path, cleaning__keep_where=where)
    records = [json.loads(file.read_text()) for file in (tmp_path / "out").rglob("*.json")]
    assert sum(record.get("outcome") == "refused" for record in records) == 3
    assert "C471" not in json.dumps(records)


def test_a_refusal_of_a_product_table_names_no_cure_that_is_none(spark):
    products = pd.DataFrame({"item": ["tea", "tea"], "category": ["a", "b"]})
    with pytest.raises(InputError, match=r"name it in products\.key_col\.$"):
        mba.Analysis(shop(), products=products)


def test_a_table_that_needs_prices_names_the_columns_that_could_hold_them(spark):
    lines = shop().rename(columns={"amount": "Item Total"})
    with (
        mba.Analysis(lines) as analysis,
        pytest.raises(InputError, match=r"Look at Item Total \(could be the amount"),
    ):
        analysis.table("bundles")


@pytest.mark.parametrize(
    "line", ['{"order": 2, "item": "a", "who": "Ann Lee"', "Ann Lee", '{"order": 2, "who": Ann Lee}']
)
def test_a_broken_line_of_json_is_not_recorded(job, tmp_path, line):
    path = write(tmp_path / "sales.json", '{"order": 1, "item": "b", "who": "x"}\n' + line + "\n")
    with pytest.raises(InputError, match=r"sales\.json"):
        job(path)
    assert not any("Ann" in file.read_text() for file in (tmp_path / "out").rglob("*.json"))


def test_no_note_or_limit_names_a_customer(job, tmp_path):
    text = "customer,date,item,spend\nC4711,2025-03-01,a,Ann Lee\nC4711,2025-03-01,b,Ann Lee\n"
    assert "Ann" not in str(read(text, basket_col=("customer",))[1].notes)
    with pytest.raises(LimitExceeded, match=r"Basket \*\*\*, 2025-03-01 has 2"):
        job(
            write(tmp_path / "sales.csv", text),
            input__basket_col=["customer", "date"],
            limits__basket_items=1,
        )
