from contextlib import nullcontext
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mba_spark.analysis.gates import check_gates
from mba_spark.errors import GateFailed
from mba_spark.settings.model import Gates


def manifest(n_baskets=100, last_day="2025-03-02", stores="AB", kept=90, **dropped):
    """A run for Sunday 2025-03-02."""
    lines = {"kept": kept, "dropped": {reason.replace("_", " "): n for reason, n in dropped.items()}}
    audit = {
        "lines": lines,
        "repeated_files": [],
        "last_day": last_day,
        "baskets_by_day": {last_day: n_baskets},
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


def march(*empty, first=3, last=30):
    """A run over Monday 3 to Sunday 30 March 2025, with no basket on these days of the month."""
    run = manifest() | {"window": ["2025-03-03", f"2025-03-{last:02}"]}
    days = [f"2025-03-{day:02}" for day in range(first, last + 1) if day not in empty]
    run["audit"] |= {"baskets_by_day": dict.fromkeys(days, 5), "first_day": days[0]}
    return run


@pytest.mark.parametrize(
    ("run", "closed", "previous", "missing"),
    [
        (march(), (), None, None),
        (march(*range(12, 19)), (), None, "2025-03-12, .*, 2025-03-18"),
        (march(30), (), None, "2025-03-30"),
        (march(9, 16, 23, 30), (), None, None),
        (march(9, 16, 23, 30, 11), (), None, "2025-03-11"),
        (march(9, 16, 11), ("Sunday", date(2025, 3, 11)), None, None),
        (march(5, last=9), (), None, "2025-03-05"),
        (march(first=20), (), None, None),
        (march(first=20), (), march(first=20), None),
        (march(3), (), march(), "2025-03-03"),
    ],
)
def test_open_days_with_no_basket_stop_the_run(run, closed, previous, missing):
    gates = Gates(max_missing_days=0, closed_days=closed)
    with pytest.raises(GateFailed, match=f"no basket: {missing}\\. ") if missing else nullcontext():
        check_gates(gates, run, lambda: previous)
    check_gates(Gates(max_missing_days=7), run, lambda: previous)


def test_a_day_whose_only_file_is_empty_stops_the_run_until_it_is_called_closed(job, tmp_path):
    (tmp_path / "in").mkdir()
    for day in (1, 2, 3):
        text = f"receipt,item,date\n{day},tea,2025-03-0{day}\n" if day != 2 else ""
        (tmp_path / "in" / f"{day}.csv").write_text(text)
    window = {"window__days": 3, "window__run_date": date(2025, 3, 3), "gates__max_missing_days": 0}
    with pytest.raises(GateFailed, match="no basket: 2025-03-02"):
        job(tmp_path / "in", **window)
    assert job(tmp_path / "in", **window, gates__closed_days=[date(2025, 3, 2)]).manifest["n_baskets"] == 2


def test_a_weekday_that_is_always_shut_need_not_be_listed():
    sundays_off = march(9, 16, 23, 30) | {"run_date": "2025-03-30"}
    sundays_off["audit"]["last_day"] = "2025-03-29"
    check_gates(Gates(last_day=True), sundays_off, manifest)
    sundays_off["audit"]["baskets_by_day"]["2025-03-09"] = 5
    with pytest.raises(GateFailed, match="no basket on 2025-03-30"):
        check_gates(Gates(last_day=True), sundays_off, manifest)


def test_a_small_store_may_have_a_day_with_no_basket():
    run = manifest(stores="A")
    run["audit"] |= {"stores_a_week_before": ["A", "B"], "small_stores": ["B"]}
    check_gates(Gates(max_missing_stores=0), run, manifest)
    with pytest.raises(GateFailed, match=": B"):
        check_gates(Gates(stores=("A", "B")), run, manifest)


DAILY = Gates(max_day_swing=0.4)
LAST = date(2025, 3, 30)


def weeks(*, n_days=28, last=LAST, noise=0.05, seed=0, changed=LAST, gates=DAILY, **factors):
    """A run of a shop whose Saturdays are three times its other days. One day's figures are multiplied."""
    rng, audit = np.random.default_rng(seed), manifest()["audit"]
    figures = {"baskets": 200, "lines": 1000, "repeated_lines": 20, "revenue": 3000}
    audit |= {f"{name}_by_day": {} for name in figures}
    for day in (last - timedelta(back) for back in range(n_days)):
        size = (3 if day.weekday() == 5 else 1) * rng.lognormal(0, noise)
        for name, usual in figures.items():
            audit[f"{name}_by_day"][str(day)] = usual * size * (factors.get(name, 1) if day == changed else 1)
    return manifest() | {"audit": audit, "settings": {"gates": {"max_day_swing": gates.max_day_swing}}}


@pytest.mark.parametrize(
    ("run", "said"),
    [
        (weeks(baskets=0.15, lines=0.15, revenue=0.15), r"Sunday 30 March 2025 had 3\d baskets"),
        (weeks(changed=date(2025, 3, 12), lines=2), r"Wednesday 12 March 2025 had [\d,]+ lines,"),
        (weeks(revenue=0), "had 0.00 in revenue"),
        (weeks(noise=0.4, lines=2, repeated_lines=51, revenue=2), "had 2.0 lines for each item"),
        (weeks(n_days=21, baskets=0.15), "30 March"),
        (weeks(n_days=14, baskets=0.15), "30 March"),
    ],
)
def test_one_odd_day_stops_the_run(run, said):
    with pytest.raises(GateFailed, match=said) as stop:
        check_gates(DAILY, run, lambda: None)
    assert str(stop.value).count("where other") == 1


@pytest.mark.parametrize("noise", [0.05, 0.3])
def test_sound_nights_pass_however_lumpy_the_trade(noise):
    n_stopped = 0
    for seed in range(100):
        try:
            check_gates(DAILY, weeks(noise=noise, seed=seed), lambda: None)
        except GateFailed:
            n_stopped += 1
    assert n_stopped <= (noise > 0.1) * 5


def test_a_weekday_whose_trade_has_stepped_up_stops_one_night_and_two_dead_feeds_stop_two():
    def twice(factor):
        run = weeks(noise=0, baskets=factor)
        run["audit"]["baskets_by_day"]["2025-03-23"] *= factor
        return run

    night_before = weeks(noise=0, last=LAST - timedelta(1), changed=LAST - timedelta(7), baskets=2.4)
    check_gates(DAILY, twice(2.4), lambda: night_before)
    with pytest.raises(GateFailed, match="30 March"):
        check_gates(DAILY, twice(0.4), lambda: None)


def test_a_window_of_a_week_is_compared_with_the_last_run():
    with pytest.raises(GateFailed, match="30 March"):
        check_gates(DAILY, weeks(n_days=7, baskets=0.15), lambda: weeks(n_days=7, last=LAST - timedelta(1)))


def test_a_holiday_is_named_once():
    holiday = weeks(noise=0, baskets=0.15)
    check_gates(Gates(max_day_swing=0.4, unusual_days=(LAST,)), holiday, lambda: None)
    next_night = weeks(noise=0, last=LAST + timedelta(1), baskets=0.15)
    check_gates(DAILY, next_night, lambda: holiday)
    for previous in (weeks(noise=0, baskets=0.15, gates=Gates()), weeks(noise=0)):
        with pytest.raises(GateFailed, match=r"--set gates\.unusual_days=2025-03-30"):
            check_gates(DAILY, next_night, lambda previous=previous: previous)


@pytest.mark.parametrize("fault", ["stops at ten", "stands twice"])
def test_a_broken_last_day_stops_the_nightly_settings_and_leads_the_summary_without_them(
    command, tmp_path, fault
):
    at = np.arange(28 * 200)
    times = pd.Timestamp("2025-03-03 08:12") + pd.to_timedelta(at // 200 * 86_400 + at % 200 * 216, "s")
    lines = pd.DataFrame({"order": at, "item": np.where(at % 2, "tea", "jam"), "time": times, "amount": 2.5})
    is_last = lines.time >= "2025-03-30"
    broken = (
        lines[lines.time < "2025-03-30 10:00"]
        if fault == "stops at ten"
        else pd.concat([lines, lines[is_last]])
    )
    broken.to_csv(path := tmp_path / "sales.csv", index=False)
    nightly = ("--config", Path(__file__).parents[2] / "conf" / "nightly.toml", "--run-date", LAST)
    status, audit, said = command("check", path, *nightly, "--output", tmp_path / "out")
    expected = "Sunday 30 March 2025 had " + ("30 baskets" if fault == "stops at ten" else "400 lines")
    assert (status, expected in said, "Lines: " in audit) == (3, True, True)
    summary = command("run", path, "--only", "movers", "--output", tmp_path / "out")[1]
    assert summary.index(expected) < summary.index("In the week to 30 March")
