"""Small files that were once misread with no error. They lie beside the reference data."""

import re
import shlex

import pytest

from mba_spark import Analysis, load
from mba_spark.errors import InputError

pytestmark = pytest.mark.slow


@pytest.fixture
def cases(data):
    return data.parent / "cases"


@pytest.fixture
def run(command, cases, tmp_path):
    """Runs the command on a case, and then with the first advice of each refusal, until it succeeds."""

    def following_advice(name, *options):
        for _ in range(3):
            status, _, said = command("run", cases / name, "--only", "items", "--output", tmp_path, *options)
            if status == 0:
                return load(tmp_path)
            options += tuple(shlex.split(re.search(r"""(--[\w-]+ ("[^"]*"|[\w.=-]*\w) ?)+""", said)[0]))
        raise AssertionError(said)

    return following_advice


def counts(run):
    items = run.table("items")
    return run.manifest["n_baskets"], dict(zip(items["item"], items.freq, strict=True))


@pytest.mark.parametrize(
    ("name", "options", "n_baskets", "freq"),
    [
        ("cancelled_status.csv", (), 2, {"Card": 2, "Mug": 1}),
        ("walk_in_in_key.csv", ("--item-col", "product_cd"), 9, {"tea": 3, "bun": 3, "jam": 2, "pie": 2}),
        ("sap_item_number.csv", (), 4, {"M-A": 2, "M-B": 2, "M-C": 1, "M-D": 1}),
        (
            "sap_item_number.csv",
            ("--basket-col", "Sales Document"),
            4,
            {"M-A": 2, "M-B": 2, "M-C": 1, "M-D": 1},
        ),
        ("list_beside_two_ids.csv", (), 4, {"teh": 3, "roti": 3, "gula": 2, "kopi": 2}),
        ("counted_list.csv", (), 4, {"Tea": 3, "Bun": 3, "Jam": 2}),
    ],
)
def test_following_the_advice_gives_the_right_counts(run, name, options, n_baskets, freq):
    assert counts(run(name, *options)) == (n_baskets, freq)


def test_voided_lines(run):
    manifest = run("voided.csv", "--amount-col", "Net Price").manifest
    assert (manifest["n_baskets"], manifest["audit"]["lines"]["dropped"]) == (2, {"voided": 2})
    assert manifest["audit"]["revenue"] == {"read": 30, "kept": 14, "dropped": {"voided": 16}}


def test_a_unit_price_with_no_quantity(run):
    audit = run("unit_price_no_quantity.csv").manifest["audit"]
    assert audit["revenue"] is None
    assert re.search("--quantity-col.*Count.*--amount-col.*Subtotal", audit["notes"][0])
    assert (
        run("unit_price_no_quantity.csv", "--quantity-col", "Count").manifest["audit"]["revenue"]["kept"]
        == 24.5
    )


def test_a_file_in_another_script(command, cases):
    status, _, said = command("check", cases / "gbk.csv")
    assert (status, "cp1252" in said) == (2, False)
    columns = re.search("suggest (.*)\\.", command("check", cases / "gbk.csv", "--encoding", "gbk")[2])[1]
    status, said, _ = command("check", cases / "gbk.csv", "--encoding", "gbk", *shlex.split(columns))
    assert "Not used: 销量 (could be the quantity)" in said
    assert "a return counts as a purchase" in said


@pytest.mark.parametrize("options", [(), ("--set", "products.category_col=Category")])
def test_categories_on_the_lines(run, options):
    items = run("category_on_lines.csv", *options).table("items")
    assert dict(zip(items.name, items.category, strict=True)) == {
        **dict.fromkeys(["Tea", "Cocoa"], "Drinks"),
        **dict.fromkeys(["Bun", "Tart"], "Cakes"),
    }


def test_a_level_on_the_lines(run):
    assert counts(run("category_on_lines.csv", "--level", "Category")) == (3, {"Drinks": 3, "Cakes": 2})


def test_a_flag_of_lines_is_no_segment(spark, cases):
    with Analysis(cases / "line_flag.csv") as shop:
        with pytest.raises(InputError, match="promo differs between the lines"):
            shop.table("segment_items", {"segments": {"by": "promo"}})
        assert (
            shop.table("items", {"cleaning": {"exclude_items": "pasta"}}).count()
            == shop.table("items").count() - 1
        )


def test_the_summary_says_which_weeks_it_compares(command, cases, tmp_path):
    said = command("run", cases / "sparse_weeks.csv", "--only", "movers", "--output", tmp_path)[1]
    assert "sales of 160, 56% more than in an average week of the previous 8, leaving out" in said
    assert "week to 24 May" in said


def test_swapped_dates_make_no_table_until_they_are_swapped_back(spark, data):
    swapped, sound = data / "bakery" / "Bakery.csv", data / "bakery" / "BreadBasket_DMS.csv"
    with Analysis(swapped) as shop:
        assert {"movers", "changes", "trade_hours"}.isdisjoint(shop.tables)
        with pytest.raises(InputError, match=r"3,807 baskets(.|\n)*input.swap_day_and_month = True"):
            shop.table("movers")
        assert shop.table("segment_items", {"segments": {"by": "hour"}}).count()
    with (
        Analysis(swapped, {"input": {"swap_day_and_month": True}}) as cured,
        Analysis(sound, {"cleaning": {"exclude_items": "NONE"}}) as expected,
    ):
        assert cured.audit["baskets_by_day"] == expected.audit["baskets_by_day"]
