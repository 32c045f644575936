import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mba_spark.errors import ConfigError, InputError
from mba_spark.reading.delimited import parse
from tests.reading.local import baskets, read

CLEAN = 'Receipt,Item,Qty\n1,Bread,1\n1,"Nuts, salted",2\n2,Café,1\n'
BASKETS = [["Bread", "Nuts, salted"], ["Café"]]
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no last newline": CLEAN.strip(),
    "semicolons": "Receipt;Item;Qty\n1;Bread;1,0\n1;Nuts, salted;2,0\n2;Café;1,0\n",
    "tabs": "Receipt\tItem\tQty\n1\tBread\t1\n1\tNuts, salted\t2\n2\tCafé\t1\n",
    "pipes": "Receipt|Item|Qty\n1|Bread|1\n1|Nuts, salted|2\n2|Café|1\n",
    "spaces": 'Receipt Item Qty\n1  Bread 1\n1 "Nuts, salted" 2\n2 Café 1 \n',
    "hint": "sep=,\n" + CLEAN,
    "title": "Sales by item and date\nStore,12\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n,,\n  \n"),
    "header case": CLEAN.replace("Receipt,Item", "RECEIPT , item"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "all quoted": '"Receipt","Item","Qty"\n"1","Bread","1"\n"1","Nuts, salted","2"\n"2","Café","1"\n',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(text):
    lines, _ = read(text)
    assert baskets(lines) == BASKETS
    assert lines["quantity"].to_pylist() == [1, 2, 1]


@given(
    st.lists(st.lists(st.text('a,;" \né', max_size=4).map(str.strip), min_size=2, max_size=4), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.integers(1, 60),
)
def test_rows_survive_any_quoting_and_any_cut(rows, delimiter, quoting, size):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    text = written.getvalue()
    pieces = [text[start : start + size] for start in range(0, len(text), size)]
    grids = (grid for grid, _ in parse(pieces, delimiter, str, width=2))
    assert [row for grid in grids for row in grid.rows(np.arange(len(grid.widths))) if len(row) > 1] == rows


def test_labels_stay_as_typed():
    lines, _ = read('order,item\n1,"nuts, salted"\n1,007\n1,7\n1,NA\n1,null\n1,"a ""b""\nc"\n1,12" pizza\n')
    assert lines["item"].to_pylist() == ["nuts, salted", "007", "7", "NA", "null", 'a "b"\nc', '12" pizza']


def test_missing_ids_are_null():
    lines, _ = read("order,item,customer\n,a,NA\nNULL,b,17850.0\n 1 ,c, \n1.0,d,\n")
    assert lines["basket_0"].to_pylist() == [None, None, "1", "1"]
    assert lines["customer"].to_pylist() == [None, "17850", None, None]


def test_rows_that_are_no_data_are_passed_on_with_their_reason():
    lines, _ = read("Order,Item,Amount\n-,,$\n1,Total,2\nORDER,item,Amount\n2,,3\nTotal,,5\n2 rows\n")
    reasons = ["not a data row", None, "repeated header", None, "totals row", "not a data row"]
    assert lines["dropped"].to_pylist() == reasons
    assert lines["amount"].to_pylist() == [None, 2, None, 3, 5, None]


def test_an_item_or_a_store_may_be_called_total():
    assert baskets(read("item,order\nTotal,1\nfloss,1\n")[0]) == [["Total", "floss"]]
    assert baskets(read("store,order,item\nTotal,1,oil\n", basket_col=("store", "order"))[0]) == [["oil"]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_a_setting(encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert baskets(read(CLEAN.encode(encoding), encoding=encoding)[0]) == BASKETS


def test_columns_go_by_number_without_a_header():
    assert baskets(read("1,2\n1,3\n", basket_col=("1",), item_col="2")[0]) == [["2", "3"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + '3,"Jam,1\n4,Tea,1\n', "row 5, has a quote that is never closed"),
        (CLEAN + '3,"Jam,1\n4,"Tea",1\n', "stray or unclosed quote"),
        (CLEAN + "3,Jam, plum,1\n", "row 5, has 4 cells, but there are 3"),
        (CLEAN + "3,Jam\n", "row 5, has 2 cells"),
        ("7,Tea,1\n" + CLEAN, "data above its header"),
        ("order,ean\n1,5.01235E+12\n", "lost its last digits"),
        ("\n\n", "is empty"),
    ],
)
def test_refusals_name_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("setting", [{"encoding": "klingon"}, {"delimiter": "::"}])
def test_impossible_settings(setting):
    with pytest.raises(ConfigError, match=next(iter(setting))):
        read(CLEAN, **setting)


@pytest.mark.parametrize("encoding", ["hex", "rot13", "zlib", "idna", "undefined", "klingon"])
def test_a_codec_that_is_no_encoding_of_text_is_refused(encoding):
    with pytest.raises(ConfigError, match="is not an encoding"):
        read("order,item\n1,a\n", encoding=encoding)
