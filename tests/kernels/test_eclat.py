"""Planning, projecting, walking and expanding, as the executors do them, but without Spark."""

import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mba_spark.baskets.census import Census
from mba_spark.kernels.rows import Lists, project, ranked_rows
from mba_spark.mining import worker
from mba_spark.mining.partitioning import balance, plan_mining
from mba_spark.mining.worker import Search, expanded, mine_rows
from tests import oracle
from tests.samples import reference

baskets_of_codes = st.lists(st.sets(st.integers(0, 8)).map(sorted), min_size=1, max_size=80)


def mine_groups(baskets, search, groups=1, anchors=None):
    sizes = np.array([len(basket) for basket in baskets])
    lists = Lists(np.append(0, np.cumsum(sizes)), np.array([i for b in baskets for i in b], np.int32))
    freq = np.bincount(lists.values, minlength=9)
    total_basket_size = np.bincount(lists.values, np.repeat(sizes, sizes), 9)
    census = Census(pa.array(range(len(freq))), freq, total_basket_size, freq, np.bincount(sizes))
    plan = plan_mining(
        census, np.full(len(freq), search.thresholds[0]), anchors=anchors, cores=1, groups=groups
    )
    rank_of = np.full(len(freq), -1, np.int32)
    rank_of[plan.code_of] = np.arange(len(plan.code_of))
    shares = project(ranked_rows(lists, rank_of), plan.groups_of(), groups)
    rows = [shares.values[start:end] for start, end in pairwise(shares.offsets)]
    return plan, [mine_rows(rows[g], plan.prefixes_of(g), len(plan.code_of), search) for g in range(groups)]


def written_out(plan, tasks, min_count, max_len):
    return [
        (tuple(batch.codes[start:end].tolist()), int(freq))
        for task in tasks
        for records in task.records
        for batch in expanded(records, plan.code_of, min_count, max_len)
        for (start, end), freq in zip(pairwise(batch.offsets), batch.freqs, strict=True)
    ]


def sizes_counted(tasks, level=0):
    return {size: n for size, n in enumerate(sum(task.by_size[level] for task in tasks)) if n}


@settings(max_examples=300)
@given(baskets_of_codes, st.integers(1, 6), st.integers(1, 9), st.integers(1, 12))
def test_any_number_of_groups_gives_the_oracles_itemsets(baskets, min_count, max_len, groups):
    plan, tasks = mine_groups(baskets, Search([min_count], 10**6, max_len), groups)
    expected = oracle.itemsets(baskets, min_count, max_len)
    assert sorted(written_out(plan, tasks, min_count, max_len)) == sorted(expected.items())
    assert sizes_counted(tasks) == Counter(map(len, expected))


@given(
    baskets_of_codes, st.integers(1, 4), st.sets(st.integers(0, 8), min_size=1, max_size=3), st.integers(1, 5)
)
def test_anchors_give_just_the_itemsets_that_hold_one(baskets, min_count, anchors, groups):
    plan, tasks = mine_groups(baskets, Search([min_count], 10**6), groups, np.array(sorted(anchors)))
    expected = [
        (items, n) for items, n in oracle.itemsets(baskets, min_count).items() if anchors & set(items)
    ]
    assert sorted(written_out(plan, tasks, min_count, 63)) == sorted(expected)


@given(baskets_of_codes, st.integers(1, 200))
def test_a_search_stops_at_the_first_threshold_within_its_budget(baskets, budget):
    thresholds = [1, 2, 3, 5, 8, 13, 81]
    plan, [task] = mine_groups(baskets, Search(thresholds, budget))
    chosen = next(count for count in thresholds if len(oracle.itemsets(baskets, count)) <= budget)
    assert thresholds[task.level] == chosen
    assert dict(written_out(plan, [task], chosen, 63)) == oracle.itemsets(baskets, chosen)


def test_sparse_baskets_and_tiny_buffers_give_the_same(monkeypatch):
    monkeypatch.setattr(worker, "_RECORDS_IN_BLOCK", 4)
    monkeypatch.setattr(worker, "_ITEMSETS_IN_BATCH", 3)
    rng = np.random.default_rng(0)
    baskets = [sorted({0, 1, *rng.integers(2, 300, 3).tolist()} - {rng.integers(9)}) for _ in range(3000)]
    plan, tasks = mine_groups(baskets, Search([2], 10**6), 3, anchors=np.array([0, 1]))
    expected = {items: n for items, n in oracle.itemsets(baskets, 2).items() if items[0] < 2}
    assert sorted(written_out(plan, tasks, 2, 63)) == sorted(expected.items())


def test_a_long_itemset_is_refused_without_counting_its_subsets():
    _, [task] = mine_groups([list(range(5000))] * 2, Search([2], 50_000_000))
    assert (task.level, task.records) == (1, [])


def test_a_prefix_in_half_the_baskets_is_split():
    rng = np.random.default_rng(1)
    baskets = [sorted({int(rng.integers(2)), *rng.integers(2, 40, 4).tolist()}) for _ in range(500)]
    plan, _ = mine_groups(baskets, Search([5], 10**6), 8, anchors=np.array([0]))
    assert sorted(plan.group) == list(range(8))


def test_groups_get_equal_costs():
    costs = 1 / np.arange(10.0, 2000)
    loads = np.bincount(balance(costs, 16), costs)
    assert loads.max() < 1.01 * loads.mean()


@pytest.mark.parametrize("name", ["retail", "T10I4D100K", "chess", "mushroom", "BMS-WebView-1"])
def test_fimi_counts(data, name):
    rows = (data / "fimi" / f"{name}.dat").read_text().splitlines()
    baskets = [sorted(set(map(int, row.split()))) for row in rows if row.strip()]
    cases = [case for case in reference(data, "fimi_counts") if case["dataset"] == name]
    assert len(cases) == 3
    for case in cases:
        _, tasks = mine_groups(baskets, Search([int(case["min_count"])], 10**7), groups=3)
        assert "|".join(map(str, sizes_counted(tasks).values())) == case["by_size"]


@pytest.mark.slow
def test_kernels_stay_within_their_arrays_as_plain_python():
    """Compiled code checks no index; the interpreter checks every one."""
    tests = [
        "kernels/test_eclat.py::test_any_number_of_groups_gives_the_oracles_itemsets",
        "kernels/test_lists.py",
        "kernels/test_statistics.py",
        "baskets/test_assembly.py::test_a_return_takes_its_own_customers_earlier_purchases_latest_first",
        "questions/test_changes.py::test_the_likelihood_ratio_is_that_of_a_logistic_regression",
        "questions/test_substitutes.py::test_the_kernels_multiply_matrices",
    ]
    command = [sys.executable, "-m", "tests.kernels.interpreted", *(f"tests/{test}" for test in tests)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
