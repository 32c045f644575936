import csv
import io
import json
import pickle
import subprocess
import sys
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mba_spark.errors import ConfigError
from mba_spark.recommendations.exports import exports
from mba_spark.recommendations.scoring import Recommender

ITEMS = [
    ("007", "Gin", "drinks", 5, True),
    ("7", "Tonic", "drinks", 40, True),
    ("bag", None, None, 90, False),
    ("caf\u00e9", None, "drinks", 20, True),
    ("jam1", "Jam", "spreads", 10, True),
    ("jam2", "Jam", "spreads", 10, True),
    ("toast", None, None, 50, True),
    ("new", None, "spreads", 0, False),
]
LINKS = [
    (0, 1, 0.5, 4),
    (0, 3, -0.25, 0),
    (6, 3, 0.25, 12),
    (6, 4, 0.125, 6),
    (6, 5, 0.125, 6),
    (6, 1, 0.0625, 3),
]


def tables(items=ITEMS, links=LINKS):
    def table(rows, **kinds):
        return pa.Table.from_pylist([dict(zip(kinds, row, strict=True)) for row in rows], pa.schema(kinds))

    return (
        table(items, item="string", name="string", category="string", freq="int64", offered="bool"),
        table(links, code="int32", other_code="int32", weight="float32", freq="int64"),
    )


@pytest.fixture(scope="module")
def recommend():
    return Recommender.from_tables(*tables()).recommend


def items_of(found):
    return [one.item for one in found]


def test_links_add_up_and_the_greatest_is_the_reason(recommend):
    assert recommend(["toast", "007"], 4) == [
        ("7", "Tonic", 0.5625, "in 4 of 5 baskets with Gin"),
        ("jam1", "Jam", 0.125, "in 6 of 50 baskets with toast"),
        ("jam2", "Jam", 0.125, "in 6 of 50 baskets with toast"),
        ("caf\u00e9", "caf\u00e9", 0, "a best seller in drinks"),
    ]


def test_a_cart_with_no_links_falls_back_on_its_category_and_then_on_the_shop(recommend):
    assert [(one.item, one.reason) for one in recommend(["new"], 3)] == [
        ("jam1", "a best seller in spreads"),
        ("jam2", "a best seller in spreads"),
        ("toast", "a best seller"),
    ]
    assert items_of(recommend([], 99)) == ["toast", "7", "caf\u00e9", "jam1", "jam2", "007"]


def test_labels_are_normalised_and_unknown_ones_named_once(recommend):
    found = recommend([" cafe\u0301 ", 7, None, " ", "caviar", "caviar ", "07"], 99)
    assert items_of(found) == ["007", "toast", "jam1", "jam2"]
    assert found.unknown == ["caviar", "07"]
    assert pickle.loads(pickle.dumps(found)).unknown == found.unknown


def test_a_name_stands_for_its_product_unless_several_share_it(recommend):
    assert recommend("Gin") == recommend(["007"])
    found = recommend(["toast", "Jam"])
    assert (items_of(found), found.unknown) == (["caf\u00e9", "7", "007"], ["Jam"])
    assert items_of(recommend(["toast"], exclude=["Jam", "Gin", "caviar"])) == ["caf\u00e9", "7"]


def test_history_lifts_what_may_be_offered(recommend):
    found = recommend(["toast"], 99, history=["jam2"] * 4 + ["bag", "toast", "Gin", "caviar"])
    assert items_of(found) == ["jam2", "caf\u00e9", "jam1", "7", "007"]
    assert (found[0].reason, found[-1].reason) == ("bought 4 times before", "bought once before")


def test_top_k_is_checked(recommend):
    with pytest.raises(ConfigError, match="top_k"):
        recommend(["toast"], 0)


codes = st.integers(0, 7)


@given(
    st.dictionaries(st.tuples(codes, codes), st.integers(-3, 3), max_size=50), *[st.lists(codes)] * 2, codes
)
def test_any_model_ranks_as_a_plain_sum_does(weights, cart, exclude, fewer):
    items = [(str(code), None, None, code % 3, True) for code in range(8)]
    recommender = Recommender.from_tables(
        *tables(items, sorted((*pair, w, 1) for pair, w in weights.items()))
    )
    sums = Counter()
    for (code, other), weight in weights.items():
        sums[other] += weight * (code in cart)
    free = set(range(8)) - {*cart, *exclude}
    order = sorted(free, key=lambda c: (-sums[c], 0, c) if sums[c] > 0 else (0, -(c % 3), c))
    found = recommender.recommend(cart, 8 - fewer, exclude=exclude)
    assert [(one.item, one.score) for one in found] == [(str(c), max(sums[c], 0)) for c in order[: 8 - fewer]]


def test_scoring_imports_nothing_slow(tmp_path):
    for name, table in zip("iw", tables(), strict=True):
        pq.write_table(table, tmp_path / name)
    script = """
import sys, pyarrow.parquet as pq
from mba_spark.recommendations.scoring import Recommender
recommender = Recommender.from_tables(*(pq.ParquetFile(f"{sys.argv[1]}/{name}").read() for name in "iw"))
print(recommender.recommend(["Gin"], history=["toast"])[0].item)
print({"pandas", "numba", "scipy", "pyspark"} & sys.modules.keys())
"""
    printed = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True
    )
    assert printed.stdout.split() == ["7", "set()"]


def test_exports_keep_awkward_labels_as_text():
    quoted = "a'b\"c\n\u2028\u00e9"
    columns = {"item": ["=1+1", "=1+1", "z"], "other": [quoted, "z", "=1+1"], "rank": [1, 2, 1]}
    table = pa.table({**columns, "score": [1.0, 1e-6, 0.12345678]})
    files = exports(table)
    assert list(map(json.loads, files["also_bought.jsonl"].decode().splitlines())) == [
        {"item": "=1+1", "also_bought": [{"item": quoted, "score": 1}, {"item": "z", "score": 1e-6}]},
        {"item": "z", "also_bought": [{"item": "=1+1", "score": 0.123457}]},
    ]
    rows = list(csv.reader(io.StringIO(files["also_bought.csv"].decode())))
    assert (rows[1][:2], rows[3]) == (["'=1+1", quoted], ["z", "'=1+1", "1", "0.123457"])
    assert exports(table.slice(0, 0))["also_bought.jsonl"] == b""
