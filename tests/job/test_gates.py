from datetime import date

import pytest

from mba_spark.config.model import Gates
from mba_spark.errors import GateFailed
from mba_spark.job.gates import check_gates


def manifest(n_baskets=100, last_day="2025-03-02", stores="AB", kept=90, **dropped):
    """A run for Sunday 2025-03-02."""
    lines = {"kept": kept, "dropped": {reason.replace("_", " "): n for reason, n in dropped.items()}}
    audit = {
        "lines": lines,
        "last_day": last_day,
        "stores": ["A", "B"],
        "stores_a_week_before": [],
        "stores_on_last_day": list(stores),
    }
    return {"run_id": "earlier", "run_date": "2025-03-02", "n_baskets": n_baskets, "audit": audit}


@pytest.mark.parametrize(
    ("gates", "passes", "fails", "message"),
    [
        (Gates(min_baskets=100), manifest(), manifest(99), "99 baskets"),
        (
            Gates(max_dropped_share=0.1),
            manifest(no_item=10, excluded_item=50),
            manifest(no_item=11),
            "no item: 11",
        ),
        (Gates(last_day=True), manifest(), manifest(last_day="2025-03-01"), "no basket on 2025-03-02"),
        (
            Gates(last_day=True, closed_days=("Sunday", date(2025, 3, 1))),
            manifest(last_day="2025-02-28"),
            manifest(last_day="2025-02-27"),
            "no basket on 2025-02-28",
        ),
        (Gates(max_missing_stores=0), manifest(stores="ABC"), manifest(stores="A"), "2025-03-02: B"),
        (Gates(stores=("A", "C", "D"), max_missing_stores=1), manifest(stores="AC"), manifest(), "C, D"),
        (Gates(max_swing=0.3), manifest(130), manifest(69), "from 100 in run earlier to 69"),
        (Gates(max_swing=0.3), manifest(kept=100), manifest(kept=180), "Lines went from 90"),
    ],
)
def test_each_gate_at_its_edge(gates, passes, fails, message):
    check_gates(gates, passes, manifest)
    with pytest.raises(GateFailed, match=message):
        check_gates(gates, fails, manifest)
    check_gates(Gates(), fails, manifest)


def test_a_store_that_was_shut_on_this_weekday_last_week_is_not_missed():
    sunday = manifest(stores="A")
    sunday["audit"]["stores_a_week_before"] = ["A"]
    check_gates(Gates(max_missing_stores=0), sunday, manifest)
    sunday["audit"]["stores_a_week_before"] = ["A", "C"]
    with pytest.raises(GateFailed, match=": C"):
        check_gates(Gates(max_missing_stores=0), sunday, manifest)
