"""Which customer ids stand for nobody."""

from datetime import date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mba_spark import to_baskets
from mba_spark.baskets.ledger import Ledger
from mba_spark.baskets.walk_ins import book_walk_ins, count_visits

MEMBERS = [(f"m{n % 900}", f"s{n % 4}") for n in range(3600)]


def found(visits, named=(), n_days=30):
    """Each visit is a customer and a store. They are counted in three partitions."""
    rows = [
        {"customer": customer, "store": store, "day": date(2025, 3, 1) + timedelta(n % n_days)}
        for n, (customer, store) in enumerate(visits)
    ]
    ledger = Ledger()
    for part in range(3):
        count_visits(pa.Table.from_pylist(rows[part::3]), named, ledger)
    book_walk_ins(ledger, named)
    return ledger.of("walk-in")


def everywhere(customer, n):
    return [(customer, f"s{at % 4}") for at in range(n)]


@pytest.mark.parametrize(
    "customer", ["0", "000000", "-1", "999999", "guest", "Walk-In Customer", "C0000", "CASH-01"]
)
@pytest.mark.parametrize("n", [100, 4000])
def test_placeholders_are_recognised_at_any_large_share(customer, n):
    assert found(MEMBERS + everywhere(customer, n)) == {customer: n}


@pytest.mark.parametrize(
    ("visits", "n_days", "expected"),
    [
        pytest.param(everywhere("0", 6), 1, {"0"}, id="every customer is 0"),
        pytest.param(MEMBERS + everywhere("guest", 1), 30, {"guest"}, id="one guest"),
        pytest.param(MEMBERS + everywhere("0", 5) + everywhere("9999", 9), 30, set(), id="numbered from 0"),
        pytest.param(MEMBERS + everywhere("guest-81", 3), 30, set(), id="a guest with an id"),
        pytest.param(MEMBERS + everywhere("1", 3000), 30, {"1"}, id="a hundred visits a day"),
        pytest.param(MEMBERS[:900] + everywhere("4711", 1500), 300, set(), id="a wholesaler's best customer"),
        pytest.param(MEMBERS[:900] + [("4711", "s1")] * 1500, 300, set(), id="the same at one depot"),
        pytest.param([(str(n % 4), f"s{n % 3}") for n in range(4000)], 7, set(), id="four customers"),
        pytest.param(
            MEMBERS + [(f"70{n % 4}", f"s{n % 4}") for n in range(1600)],
            30,
            {"700", "701", "702", "703"},
            id="one for each store",
        ),
    ],
)
def test_ids_are_judged_by_spelling_and_by_pace(visits, n_days, expected):
    assert set(found(visits, n_days=n_days)) == expected


def test_the_setting_replaces_recognition():
    visits = MEMBERS + everywhere("guest", 500)
    assert found(visits, ["m7"]) == {"m7": 4}
    assert found(visits, ["none"]) == {}


def shop(path, walk_in, *, returns):
    """Every other receipt is a walk-in's. Of the two returns, only the member's has a purchase to undo."""
    receipts = [
        (walk_in if n % 2 else f"member{n % 40}", 2, f"course {(n // 40 + n % 40) % 5}") for n in range(200)
    ]
    receipts += [(walk_in, -1, "tea"), ("member2", -1, "tea")] * returns
    rows = [
        {
            "receipt": n,
            "item": item,
            "quantity": quantity,
            "amount": 3.0 * quantity,
            "customer": customer,
            "time": datetime(2025, 3, 1, 9) + timedelta(days=n // 10, minutes=n),
        }
        for n, (customer, quantity, other) in enumerate(receipts)
        for item in {"tea", other}
    ]
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


@pytest.mark.parametrize("returns", [False, True])
@pytest.mark.slow
def test_a_walk_in_id_gives_what_blank_ids_give(job, spark, tmp_path, returns):
    runs = [
        job(
            shop(tmp_path / f"{walk_in}.parquet", walk_in, returns=returns),
            "items next_visit",
            mining__min_count=2,
        )
        for walk_in in (None, "999999")
    ]
    for name in ("items", "next_visit"):
        blank, marked = (sorted(map(str, run.arrow(name).to_pylist())) for run in runs)
        assert blank == marked != []
    audit = runs[1].manifest["audit"]
    assert audit["lines"]["dropped"] == ({"return": 1, "return of an earlier purchase": 1} if returns else {})
    assert f'on {100 + returns} of {200 + 2 * returns} receipts: "999999"' in audit["notes"][0]

    baskets = to_baskets(spark.read.parquet(str(tmp_path / "999999.parquet"))).collect()
    assert sum(basket.customer is None for basket in baskets) == 100
    assert sum(sum(basket.amounts) for basket in baskets) == 200 * 12 - 3 * returns


def test_the_audit_shows_no_id_that_may_be_a_persons(job, tmp_path):
    path = shop(tmp_path / "in.parquet", "ann@example.org", returns=False)
    assert job(path).manifest["audit"]["notes"][0].startswith("One customer has 50% of the receipts.")
    audit = job(path, cleaning__walk_in_ids=["ann@example.org"]).manifest["audit"]
    assert "on 100 of 200 receipts." in audit["notes"][0]
    assert "ann@" not in str(audit)
