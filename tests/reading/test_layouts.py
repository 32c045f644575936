import gzip
from collections import Counter
from datetime import datetime

import pytest
import xlsxwriter

from mba_spark.errors import InputError
from tests.reading.local import baskets, read

BASKETS = [["bread", "jam", "tea"], ["tea"], ["bread", "jam"]]
LISTED = {
    "ragged": "bread,jam,tea\ntea\n\nbread,jam\n\n",
    "padded": "bread,jam,tea\ntea,,\n,,\nbread,jam,\n,,\n",
    "spaces": "bread jam tea \ntea\nbread  jam\n",
    "title": "My shop\n\nbread,jam,tea\ntea\nbread,jam\n",
    "remark": "# Exported today\nbread,jam,tea\ntea\nbread,jam\n",
    "one quoted cell": '"bread,jam,tea"\ntea\n"bread,jam"\n',
    "numbered header": "Item(s),Item 1,Item 2,Item 3\n3,bread,jam,tea\n1,tea,,\n2,bread,jam,\n",
    "pandas": ",0,1,2\n0,bread,jam,tea\n1,tea,,\n2,bread,jam,\n",
    "gaps in the numbers": "Item,Item2,Item4\nbread,jam,tea\ntea\nbread,jam\n",
    "title that recurs": "Store:,X\nid,store,Item1,Item2,Item3\n1,X,bread,jam,tea\n2,X,tea\n3,X,bread,jam\n",
    "parentheses": "id,items\n1,(bread|jam|tea)\n2,(tea)\n3,(bread|jam)\n",
    "list cell": "id,items,note\n1,bread|jam|tea,x\n2,tea,y\n3,bread|jam,z\n",
    "unquoted list": "id,items\n1,bread,jam,tea\n2,tea\n3,bread,jam\n",
    "python list": "id;items\n1;['bread', 'jam', 'tea']\n2;['tea']\n3;['bread' 'jam']\n",
    "arules": 'items\n"{bread,jam,tea}"\n{tea}\n"{bread,jam}"\n',
}
FILES = {
    "lines": "order,item\n1,bread\n1,jam\n2,tea\n3,bread\n3,jam\n",
    "baskets": LISTED["ragged"] * 2,
    "matrix": "bread,jam,tea\n1,1,1\n0,0,1\n1,1,0\n0,1,0\n",
}


@pytest.mark.parametrize("text", LISTED.values(), ids=LISTED)
def test_a_row_for_each_basket(text):
    assert baskets(read(text, layout="baskets")[0]) == BASKETS


def test_only_a_stated_empty_list_is_a_basket():
    lines, _ = read('id,items\n1,[]\n2,\n3,"[""a, b"", ""c""]"\n', layout="baskets")
    assert lines["basket_0"].to_pylist() == ["1", "3", "3"]
    assert lines["item"].to_pylist() == [None, "a, b", "c"]
    assert lines["empty"].to_pylist() == [True, False, False]


def test_a_leading_id_is_not_mined():
    text = "1,bread,jam,tea\n2,tea\n3,bread,jam\n4,tea\n"
    with pytest.raises(InputError, match="--basket-col 1"):
        read(text, layout="baskets")
    assert baskets(read(text, layout="baskets", basket_col=("1",))[0])[:3] == BASKETS


def test_a_matrix_of_flags_and_quantities():
    text = "id,Date,Shop,tea,note\n7,TRUE,0,2,a\n8,no,0,,b\n,,,,\n9,x,1,0,c\nTotal,2,1,2,\n"
    lines, _ = read(text, layout="matrix", ignore_col=("note",))
    assert baskets(lines) == [["Date", "tea"], [], ["Date", "Shop"]]
    assert lines["quantity"].to_pylist() == [1, 2, None, 1, 1, None]
    assert lines["empty"].to_pylist() == [False, False, True, False, False, False]


def test_an_unknown_id_in_a_matrix_is_refused():
    with pytest.raises(InputError, match=r'(?s)"Bon".*--basket-col'):
        read("Bon,a,b\n" + "".join(f"{row},1,0\n" for row in range(9)), layout="matrix")


@pytest.mark.parametrize(("asked", "fitting"), [(a, b) for a in FILES for b in FILES if a != b])
def test_another_layout_is_refused_with_the_one_that_fits(asked, fitting):
    with pytest.raises(InputError, match=f"Use --layout {fitting}"):
        read(FILES[fitting], layout=asked)


def test_lists_are_not_taken_for_items():
    with pytest.raises(InputError, match="--layout baskets --item-col items"):
        read(LISTED["list cell"])


def test_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "sales.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        for name in ("May", "June"):
            sheet = book.add_worksheet(name)
            sheet.write_row(2, 1, ["Order", "Item", "Amount", "Time"])
            sheet.write_row(3, 1, [1, 7, 1.234, datetime(2024, 5, 1, 9, 30)])
    with pytest.raises(InputError, match=r"May, June.*\n.*input.sheet"):
        read(tmp_path / "sales.xlsx")
    (line,) = read(tmp_path / "sales.xlsx", sheet="may")[0].to_pylist()
    assert (line["item"], line["amount"], line["time"]) == ("7", 1.234, datetime(2024, 5, 1, 9, 30))


PUBLIC = [
    ("bakery/Bakery.csv", "lines", 9465, 94, ("Coffee", 4528)),
    ("bakery/BreadBasket_DMS.csv", "lines", 9531, 95, ("Coffee", 4528)),
    ("groceries/groceries.csv", "baskets", 9835, 169, ("whole milk", 2513)),
    ("fimi/chess.dat", "baskets", 3196, 75, ("58", 3195)),
    ("wild/Market_Basket_Optimisation.csv", "baskets", 7501, 119, ("mineral water", 1788)),
    ("wild/Groceries_dataset.csv", "lines", 14963, 167, ("whole milk", 2363)),
    ("wild/basket_analysis_onehot.csv", "matrix", 999, 16, ("Chocolate", 421)),
    ("wild/Cosmetics.xlsx", "matrix", 1000, 14, ("Foundation", 536)),
    ("wild/chipotle.tsv", "lines", 1834, 50, ("Chicken Bowl", 615)),
    ("wild/GroceryStoreDataSet.csv", "baskets", 20, 11, ("BREAD", 13)),
]


@pytest.mark.parametrize(("name", "layout", "n_baskets", "n_items", "top"), PUBLIC)
def test_public_files_need_only_their_layout(data, name, layout, n_baskets, n_items, top):
    found = baskets(read(data / name, layout=layout)[0])
    counts = Counter(item for basket in found for item in basket)
    assert (len(found), len(counts), counts.most_common(1)[0]) == (n_baskets, n_items, top)
    for other in {"lines", "baskets", "matrix"} - {layout}:
        with pytest.raises(InputError, match=f"--layout {layout}"):
            read(data / name, layout=other)


def test_online_retail(data):
    lines, reading = read(gzip.decompress((data / "online_retail/online_retail.csv.gz").read_bytes()))
    assert (len(lines), lines["dropped"].null_count) == (541_909, 541_909)
    assert set(reading.roles) == {"basket", "item", "name", "quantity", "unit_price", "time", "customer"}


@pytest.mark.parametrize(
    "text",
    [
        "SKU1,SKU2\nSKU2\nSKU1,SKU3,SKU4\nSKU1,SKU2\nSKU5,SKU6,SKU7\n",
        "SKU1004\nSKU17,SKU2,SKU40\nSKU9,SKU11\n",
        "jam,tea\nticket,date,jam\ntea\n",
        "milk\nbread\n\nmilk,bread\njam,tea\n",
    ],
)
def test_no_basket_is_taken_for_a_header_or_a_title(text):
    assert baskets(read(text, layout="baskets")[0]) == [sorted(row.split(",")) for row in text.split()]


@pytest.mark.parametrize(
    "listed",
    [
        [["Bread", "Milk, whole"], ["Milk, whole"], ["Nuts, salted", "Tea"], ["Nuts, salted"]],
        [["(NEW) Jam", "Bread (white)"], ["[NEW] Jam", "[old] Tea [green]"], ["2.0"]],
    ],
)
def test_commas_and_brackets_within_the_names_of_a_list(listed):
    text = "id,items\n" + "".join(f'{at},"{"|".join(items)}"\n' for at, items in enumerate(listed))
    assert baskets(read(text, layout="baskets")[0]) == listed


def test_a_rare_semicolon_or_a_long_separator():
    found = baskets(read('id,items\n1,"M&amp;M,b"\n2,"a,b"\n3,"a,c"\n4,"b,c"\n', layout="baskets")[0])
    assert found[:2] == [["M&amp;M", "b"], ["a", "b"]]
    lines, _ = read("id,items\n1,[1/2 cream / jam]\n", layout="baskets", list_separator=" / ")
    assert baskets(lines) == [["1/2 cream", "jam"]]


def test_a_count_of_tickets_is_no_basket_id():
    lines, _ = read("ticket,cola\n2,1\n0,1\n2,0\n0,1\n", layout="matrix")
    assert baskets(lines) == [["cola", "ticket"], ["cola"], ["ticket"], ["cola"]]
