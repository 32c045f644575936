"""The reader guesses no money, names what it does not use, and offers only cures that it has tried."""

import pytest

from mba_spark.errors import InputError
from mba_spark.reading import ReadOptions
from mba_spark.reading.cures import Cure, Misread, with_tried_cures
from tests.reading.local import baskets, counts, read, read_path, write
from tests.reading.test_exports import cured

SOLD = [(1, "ale", 3, 2.5), (1, "pie", 1, 4.25), (2, "ale", 1, 2.5), (2, "nuts", 2, 1.1), (3, "pie", 2, 4.25)]
SOLD += [(3, "nuts", 1, 1.1), (4, "ale", 1, 2.5)]


def table(header, row):
    return "\n".join([header, *(",".join(map(str, row(*line))) for line in SOLD)])


def receipt_total(order):
    return sum(n * price for own, _, n, price in SOLD if own == order)


@pytest.mark.parametrize(
    ("text", "doubt", "cure"),
    [
        (
            table("order,item,Stk,unit price", lambda *line: line),
            "--quantity-col, which could be Stk",
            {"quantity_col": "Stk"},
        ),
        (
            table(
                "order,item,unit price,Summe", lambda order, item, n, price: (order, item, price, n * price)
            ),
            "--amount-col, which could be Summe",
            {"amount_col": "Summe"},
        ),
        (
            table("order,item,qty,amount", lambda *line: line),
            "--unit-price-col amount",
            {"unit_price_col": "amount"},
        ),
        (
            table("order,item,amount,price", lambda *line: line),
            "--quantity-col amount",
            {"quantity_col": "amount", "unit_price_col": "price"},
        ),
        (
            table(
                "order,item,amount,net",
                lambda order, item, n, price: (order, item, receipt_total(order), n * price),
            ),
            "the receipt's total",
            {"amount_col": "net"},
        ),
    ],
)
def test_doubtful_money_is_not_taken(text, doubt, cure):
    lines, reading = read(text)
    assert "amount" not in lines.column_names
    assert doubt in reading.notes[0]
    assert read(text, **cure)[0]["amount"].to_pylist() == [n * price for _, _, n, price in SOLD]


def test_a_quantity_that_is_nearly_always_one_still_casts_doubt():
    rows = "".join(f"{at // 2},{'ab'[at % 2]},{1 + (at % 41 == 1)},2.5\n" for at in range(400))
    assert "amount" not in read(f"order,item,Stk,unit price\n{rows}")[0].column_names


@pytest.mark.parametrize("counts", [(100, 200, 50, 500, 75), (40.2, 30.5, 22.1, 9.9, 51.0), (1, 2, 1, 1, 2)])
def test_any_numbers_of_a_line_may_be_the_quantity(counts):
    rows = "".join(
        f"{order},{item},1.7,{n}\n" for order, item, n in zip("11233", "ababa", counts, strict=True)
    )
    assert (
        "--quantity-col, which could be Menge2" in read(f"order,item,unit price,Menge2\n{rows}")[1].notes[0]
    )


def test_an_amount_is_a_unit_price_though_some_lines_are_on_offer():
    rows = (
        f"{at},{'abc'[at % 3]},{1 + at % 2},{(3 + at % 3) * (0.9 if at % 31 == 0 else 1)}\n"
        for at in range(600)
    )
    assert "--unit-price-col amount" in read("order,item,qty,amount\n" + "".join(rows))[1].notes[0]


def test_a_price_that_does_not_grow_with_the_quantity_is_not_offered_as_the_amount():
    assert read(table("order,item,qty,cost", lambda *line: line))[1].unused == {"cost": ["unit_price"]}


def test_a_unit_price_stands_alone_where_no_column_could_say_more():
    prices = [line[-1] for line in SOLD]
    alone = table(
        "order,item,unit price,till", lambda order, item, _, price: (order, item, price, order % 2 + 1)
    )
    assert read(alone)[0]["amount"].to_pylist() == prices
    assert (
        read(table("order,item,Stk,unit price", lambda *line: line), quantity_col="none")[0][
            "amount"
        ].to_pylist()
        == prices
    )


def test_every_unused_column_is_named_with_the_roles_that_it_would_fit():
    def row(order, item, n, price):
        kind = "drink" if item == "ale" else "food"
        return (
            order,
            item,
            n,
            price,
            f"2025-03-1{order}",
            "NS"[order % 2],
            f"c{order}",
            kind,
            item.upper(),
            "",
        )

    assert read(table("order,item,a,b,c,d,e,f,g,h", row))[1].unused == {
        "a": ["quantity"],
        "b": ["amount", "unit_price"],
        "c": ["date"],
        "d": ["store", "segment"],
        "e": ["customer", "basket"],
        "f": ["category"],
        "g": ["item", "name"],
        "h": [],
    }


@pytest.mark.parametrize("step", [1, 10])
def test_numbers_of_lines_are_no_items_and_the_advice_finds_the_column_that_is(step):
    text = f"Beleg,Item No,Ware\nA,{step},x\nA,{2 * step},y\nB,{step},y\nB,{2 * step},z\nC,{step},x\n"
    assert counts(cured(text)) == (3, {"x": 2, "y": 2, "z": 1})


@pytest.mark.parametrize(
    "spelling",
    [
        "{n} x {item}",
        "{n}x{item}",
        "{item} x{n}",
        "{item} ({n})",
        "{item}:{n}",
        "{n} {item}",
        "{item} \u00d7 {n}",
    ],
)
@pytest.mark.parametrize("layout", ["lines", "baskets"])
def test_counts_within_labels(spelling, layout):
    sold = [(order, spelling.format(n=n, item=item.title())) for order, item, n, _ in SOLD]
    if layout == "baskets":
        sold = [(order, "|".join(label for own, label in sold if own == order)) for order in range(1, 5)]
    text = "order,items\n" + "".join(f"{order},{label}\n" for order, label in sold)
    assert counts(cured(text, layout=layout)) == (4, {"Ale": 3, "Pie": 2, "Nuts": 2})
    assert len(counts(cured(text, use=1, layout=layout))[1]) == 6


def test_sizes_and_model_numbers_are_no_counts():
    for labels in (
        "Pizza 12,Pizza 16,Pipe 12,Pipe 20",
        "Item 1,Item 2,Item 3,Item 1",
        "Box 2,Box 1,Wax 1,Wax 2",
    ):
        a, b, c, d = labels.split(",")
        assert baskets(read(f"order,item\n1,{a}\n1,{b}\n2,{c}\n2,{d}\n")[0]) == [
            sorted([a, b]),
            sorted([c, d]),
        ]


def test_ids_beside_the_items_of_a_basket_are_no_items():
    listed = 'id,ref,date,goods\n1,R1,2025-03-01,"a,b"\n2,R2,2025-03-01,a\n3,R3,2025-03-01,"b,c"\n'
    assert baskets(read(listed, layout="baskets")[0]) == [["a", "b"], ["a"], ["b", "c"]]
    ragged = "order,ref,first,second\n1,R1,a,b\n2,R2,a,\n3,R3,b,c\n4,R4,c,\n"
    assert baskets(cured(ragged, layout="baskets", header=True)) == [
        ["a", "b"],
        ["a"],
        ["b", "c"],
        ["c"],
    ]


def test_a_name_with_a_comma_is_not_taken_for_the_list():
    text = 'order,Starter,Main\n1,"Soup, tomato",Steak\n2,Salad,Fish\n3,Salad,Pie\n'
    assert baskets(cured(text, use=1, layout="baskets", header=True))[0] == ["Soup, tomato", "Steak"]


def test_a_count_is_neither_a_part_of_a_name_nor_below_zero():
    text = "order,item\n1,2 x Tea\n1,4x4 Burger\n2,3 x Tea\n"
    assert baskets(read(text, counts_in_labels=True)[0]) == [["4x4 Burger", "Tea"], ["Tea"]]
    with pytest.raises(InputError, match="below zero"):
        read(text + "3,-1 x Tea\n", counts_in_labels=True)


def test_frozensets_as_pandas_writes_them():
    text = "id,items\n1,\"frozenset({'tea', 'jam'})\"\n2,frozenset({'tea'})\n"
    assert baskets(read(text, layout="baskets")[0]) == [["jam", "tea"], ["tea"]]


def test_only_cures_that_work_are_offered_and_with_all_their_steps():
    def attempt(options):
        if options.layout == "lines":
            raise Misread("No.", [Cure("Use {}.", {"layout": layout}) for layout in ("matrix", "baskets")])
        if options.layout == "matrix":
            raise InputError("Nor so.")
        if options.basket_col != ("a b", "c"):
            raise Misread("Nearly.", [Cure("Try {}.", {"basket_col": ("a b", "c")})])

    with pytest.raises(InputError) as refusal:
        with_tried_cures(attempt, ReadOptions())
    assert str(refusal.value) == 'No.\nUse --layout baskets --basket-col "a b" --basket-col c.'


def test_advice_that_fails_is_withheld():
    with pytest.raises(InputError, match="Read that way, it stops too") as refusal:
        read("order,a,b,c\n1,1,0,maybe\n2,0,1,never\n3,0,0,soon\n")
    assert "Use --layout matrix" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_a_database_file_is_not_sent_round_the_encodings(encoding):
    dbase = b"\x03\x7d\x03\x15\x02\x00\x00\x00\xa1\x00\x1f\x00" + bytes(20) + b"ORDER" + bytes(6) + b"C"
    with pytest.raises(InputError, match="Export it as CSV") as refusal:
        read(dbase, encoding=encoding)
    assert "--encoding" not in str(refusal.value)


@pytest.mark.parametrize(
    "row",
    [
        "7,tea,Ann Lee, Jr,ann@example.com",
        '7,tea,"Ann "Lee,ann@example.com',
        '7,tea,"Ann Lee,ann@example.com',
    ],
)
@pytest.mark.parametrize("n_tasks", [1, 3])
def test_a_faulty_row_is_told_by_its_number_and_not_shown(tmp_path, monkeypatch, row, n_tasks):
    monkeypatch.setattr("mba_spark.reading.text._SPLIT_FROM_BYTES", 100)
    monkeypatch.setattr("mba_spark.reading.text.CHUNK_BYTES", 9000)
    sound = "1,tea,x,y\n" * 2500
    with pytest.raises(InputError, match=r"sales.csv, row 2504, has") as refusal:
        read_path(
            write(tmp_path / "sales.csv", f"Title\n\norder,item,who,mail\n{sound}{row}\n"), n_tasks=n_tasks
        )
    assert "ann" not in str(refusal.value).lower()


@pytest.mark.parametrize("cell", ["Ann Lee", "ann@example.com"])
def test_a_name_or_an_address_among_numbers_is_not_shown(cell):
    with pytest.raises(InputError, match='column "qty"') as refusal:
        read(f"order,item,qty\n1,tea,1\n2,tea,{cell}\n")
    assert "ann" not in str(refusal.value).lower()


def test_the_lines_make_a_product_table_by_majority():
    rows = [
        f"{at},{item},{kind},{at % 2}" for at, (item, kind) in enumerate([("a", "X")] * 30 + [("b", "Y")] * 2)
    ]
    text = "\n".join(["order,item,Category,Payment type", *rows, "40,c,", ""]).replace("40,c,", "40,c,,0")
    assert read(text, product_columns={})[1].products.sort_by("item").to_pydict() == {
        "item": ["a", "b", "c"],
        "Category": ["X", "Y", None],
    }
    moved = text + "41,a,Z,0\n42,a,,0\n"
    assert read(moved, product_columns={})[1].products.sort_by("item")["Category"].to_pylist() == [
        "X",
        "Y",
        None,
    ]
    of_receipts = text.replace("Category", "x").replace("Payment type", "Department")
    assert read(of_receipts, product_columns={})[1].products is None
