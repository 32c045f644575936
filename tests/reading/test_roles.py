import pytest

from mba_spark.errors import ConfigError, InputError
from mba_spark.reading import find_column
from tests.reading.local import read

RETAIL = "InvoiceNo,StockCode,Description,Quantity,UnitPrice,price\n1,85123A,Heart,6,2.5,9\n"


def test_find_column():
    assert find_column(["Unit Price", "unit.price"], "unit.price") == "unit.price"
    assert find_column(["Unit Price"], "unit_price") == "Unit Price"
    assert find_column(["Unit Price", "unit.price"], "unitprice") is None
    assert find_column(["#"], "%") is None


def test_roles_come_from_headers():
    lines, reading = read(RETAIL)
    assert (reading.roles["item"], reading.roles["name"]) == (["StockCode"], ["Description"])
    assert lines["amount"].to_pylist() == [15]


def test_given_roles_win_and_none_turns_one_off():
    lines, _ = read(RETAIL, item_col="description", amount_col="price", quantity_col="none")
    assert lines.to_pylist() == [{"basket_0": "1", "item": "Heart", "amount": 9, "dropped": None}]


def test_a_bare_price_is_never_inferred():
    assert "amount" not in read("order,item,price\n1,a,2\n")[0].column_names


@pytest.mark.parametrize(
    ("columns", "values"), [("customer_id,household_id", "1,2"), ("discount,note", "yes,x")]
)
def test_a_doubtful_optional_role_stays_unset(columns, values):
    _, reading = read(f"order,item,{columns}\n1,a,{values}\n")
    assert list(reading.roles) == ["basket", "item"]
    assert columns.split(",")[0] in reading.notes[0]


def test_kept_columns():
    lines, reading = read("order,item,unit.price,a`b\n1,a, 2 ,\n", keep=["hour", "a`b", "Unit Price"])
    assert reading.kept == ["a`b", "Unit Price"]
    assert lines.select(["kept_0", "kept_1"]).to_pylist() == [{"kept_0": None, "kept_1": "2"}]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("order,item,qty,units\n1,a,1,1\n", {}, "qty, units.*\n.*--quantity-col qty"),
        ("order,Items\n1,a\n", {"item_col": "Item"}, "Did you mean --item-col Items"),
        ("Bon,Ware\n1,a\n1,b\n", {}, "(?s)Bon, Ware.*--basket-col and --item-col"),
        ("Bon,member,date,item\n1,7,2024-01-01,a\n", {}, "--basket-col member --basket-col date"),
    ],
)
def test_unclear_roles_are_refused(text, settings, message):
    with pytest.raises(InputError, match=message):
        read(text, **settings)


def test_an_amount_and_a_unit_price_exclude_each_other():
    with pytest.raises(ConfigError, match="not both"):
        read(RETAIL, amount_col="price", unit_price_col="UnitPrice")


def test_the_numbers_of_order_lines_are_not_mined():
    text = "order_id,item_id,product_name\n" + "".join(
        f"{at // 3},{at},{'abcd'[at % 4]}\n" for at in range(99)
    )
    with pytest.raises(InputError, match="--item-col product_name"):
        read(text)
    assert set(read(text, item_col="product_name")[0]["item"].to_pylist()) == set("abcd")
