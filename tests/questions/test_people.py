"""No segment identifies a person, and ids that stand for nobody hide no finding."""

import pytest

import mba_spark
from mba_spark import ConfigError
from mba_spark.analysis import steps
from mba_spark.questions.personal import refuse_personal_header, refuse_personal_values
from tests.samples import random_baskets

PERSONAL = """customer_id, CustomerID, Customer Name, household_key, Member_number, email, Billing E-Mail, Phone,
    mobile_no, Last Name, name, Shipping Address1, card_number, Loyalty Card, Kundennummer, id_cliente, IBAN,
    cashier, date_of_birth, shopper_email"""
TRAITS = """store_id, store_name, Store Address, customer_type, Customer Segment, card_type, email_opt_in, is_member,
    hasEmail, household_size, age, region, Payment Method, channel, hotel, zip, company, membership_tier"""


@pytest.mark.parametrize("header", [name.strip() for name in PERSONAL.split(",")])
def test_personal_headers_are_refused(header):
    with pytest.raises(ConfigError, match="by its header"):
        refuse_personal_header(header)


@pytest.mark.parametrize(
    "value",
    [
        "ann@example.org",
        "+44 20 7946 0958",
        "(555) 010-4477",
        "07700900123",
        "4111 1111 1111 1111",
        "**** 4242",
    ],
)
def test_personal_values_are_refused_and_not_printed(value):
    with pytest.raises(ConfigError, match="identifies customers") as refusal:
        refuse_personal_values("note", [value, "guest"])
    assert value not in str(refusal.value)


def test_traits_and_many_stores_pass():
    for header in TRAITS.split(","):
        assert refuse_personal_header(header.strip()) is None
    assert refuse_personal_header("Name", of_stores=True) is None
    for values in (
        [f"{n:010}" for n in range(5000)],
        ["01-03-2025 10", "2025-03-01"],
        ["25-34"],
        ["New York"],
        [],
    ):
        assert refuse_personal_values("trait", values) is None


def test_the_job_refuses_before_it_mines(job, tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "frequent_itemsets", lambda *_, **__: pytest.fail("mined"))
    (tmp_path / "in.csv").write_text("order,item,customer_id\n1,a,7\n2,b,8\n")
    (tmp_path / "who.csv").write_text("customer_id,reach\n7,ann@example.org\n8,bo@example.org\n")
    with pytest.raises(ConfigError, match="by its header"):
        job(tmp_path / "in.csv", "", segments__by="customer_id", input__customer_col="none")
    with pytest.raises(ConfigError, match="email addresses"):
        job(
            tmp_path / "in.csv",
            "",
            segments__by="reach",
            segments__customers=str(tmp_path / "who.csv"),
        )


def test_the_functions_refuse_a_kept_id_under_any_name(spark):
    baskets = spark.createDataFrame([(["a"], "7", "7", "7")], ["items", "customer", "CustomerID", "karte"])
    for by in ("CustomerID", "karte"):
        with pytest.raises(ConfigError, match="identifies customers"):
            mba_spark.segment_items(baskets, by)


@pytest.mark.parametrize("ids", [["0"], ["1", "2", "3", "4"], [None]])
@pytest.mark.slow
def test_a_handful_of_ids_or_none_hide_no_finding(spark, ids):
    rows = [
        (list(basket), ids[at % len(ids)], shop)
        for shop, planted in (("x", ["ab"]), ("y", []))
        for at, basket in enumerate(random_baskets(1, 500, planted=planted))
    ]
    baskets = spark.createDataFrame(rows, "items array<string>, customer string, shop string").coalesce(2)
    assert ["a", "b"] in [row["items"] for row in mba_spark.find_associations(baskets, 0.02).collect()]
    particular = mba_spark.segment_rules(baskets, "shop", 0.05, max_len=2).where("is_particular").collect()
    assert ("x", ["a"], ["b"]) in [(row.segment, row.antecedent, row.consequent) for row in particular]
    spark.catalog.clearCache()


def test_no_row_of_a_segment_rests_on_one_household(job, tmp_path):
    """Six households share tea with jam. One, alone in its band, buys the same list each week."""
    rows = [
        (f"{who}-{week}", item, f"H{who}", "low")
        for who in range(6)
        for week in range(2)
        for item in ("tea", "jam")
    ]
    rows += [
        (f"{who}-{week}", item, who, band)
        for who, band in (("H0", "low"), ("H9", "high"))
        for week in range(9)
        for item in ("gin", "pills")
    ]
    (tmp_path / "sales.csv").write_text("\n".join(["order,item,customer,income", *map(",".join, rows)]))

    def tables(**settings):
        run = job(
            tmp_path / "sales.csv",
            "segment_rules segment_items",
            segments__by="income",
            mining__min_count=2,
            **settings,
        )
        rules, items = run.table("segment_rules"), run.table("segment_items")
        return {(row.segment, *row.consequent) for row in rules.itertuples()}, set(
            zip(items.segment, items["item"], strict=True)
        )

    assert tables() == ({("low", "tea"), ("low", "jam")},) * 2
    assert all(("high", "pills") in found for found in tables(findings__min_customers=1))
