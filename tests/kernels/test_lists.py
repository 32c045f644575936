"""The kernels that regroup lists or count pairs in them, each against plain Python."""

from collections import Counter
from itertools import combinations, pairwise, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mba_spark.kernels import sequences
from mba_spark.kernels.chance import add_chances
from mba_spark.kernels.gathering import gather
from mba_spark.kernels.grouping import group_positions, hash_lists, hash_targets, sort_lists
from mba_spark.kernels.rows import Lists

ITEMS = range(4)
basket = st.lists(st.sampled_from(ITEMS), unique=True)


def packed(lists, dtype=np.int32):
    offsets = np.cumsum([0, *map(len, lists)], dtype=np.int64)
    return Lists(offsets, np.array([value for values in lists for value in values], dtype))


def unpacked(offsets, values):
    return [values[start:end].tolist() for start, end in pairwise(offsets)]


@given(st.lists(basket))
def test_lists_are_sorted(baskets):
    assert unpacked(*sort_lists(packed(baskets))) == list(map(sorted, baskets))


@given(st.lists(st.sampled_from(ITEMS)))
def test_positions_are_grouped_by_key(keys):
    expected = [[at for at, key in enumerate(keys) if key == item] for item in ITEMS]
    assert unpacked(*group_positions(np.array(keys, np.int32), len(ITEMS))) == expected


@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_hashes_are_the_published_ones_of_fnv_1a():
    hashes = hash_lists(packed([b"", b"a", b"foobar"], np.uint8))
    assert hashes.tolist() == [0xCBF29CE484222325, 0xAF63DC4C8601EC8C, 0x85944171F73967E8]
    assert hash_targets(hashes, 16).tolist() == [0xC, 0xA, 0x8]


@given(st.lists(st.tuples(basket, st.integers(0, 2))), st.lists(st.integers(-1, 2), min_size=4, max_size=4))
def test_each_customers_items_are_counted_by_category(visits, category_of):
    customers = [[at for at, (_, who) in enumerate(visits) if who == customer] for customer in range(3)]
    baskets = packed([items for items, _ in visits])
    found, sums = gather(baskets, packed(customers), np.array(category_of, np.int32), np.zeros(0))
    for ats, categories, counts in zip(
        customers, unpacked(*found), unpacked(found.offsets, sums), strict=True
    ):
        expected = Counter(
            category_of[item] for at in ats for item in visits[at][0] if category_of[item] >= 0
        )
        assert sorted(zip(categories, counts, strict=True)) == sorted(expected.items())


@given(st.lists(st.dictionaries(st.sampled_from(ITEMS), st.integers(1, 9))))
def test_chances_are_the_hypergeometric_mean_and_variance(strata):
    counts, n = packed([stratum.values() for stratum in strata], np.float64).values, 9
    sums = np.zeros((6, 2))
    add_chances(
        packed(strata), counts, np.full(len(strata), n), packed([range(item) for item in ITEMS]), sums
    )
    pairs = [(item, lower) for item in ITEMS for lower in range(item)]
    for (item, lower), (mean, variance) in zip(pairs, sums, strict=True):
        margins = [(stratum.get(item, 0), stratum.get(lower, 0)) for stratum in strata]
        assert mean == pytest.approx(sum(a * b / n for a, b in margins))
        assert variance == pytest.approx(
            sum(a * b * (n - a) * (n - b) / (n * n * (n - 1)) for a, b in margins)
        )


@given(st.lists(st.tuples(st.integers(0, 2), basket)).map(sorted))
def test_orders_are_counted_within_each_customers_visits(visits):
    """Each visit is followed by all later ones of its customer. Sales are level, so a case weighs a half."""
    customer, n = np.array([who for who, _ in visits], np.int64), len(visits)
    until = np.searchsorted(customer, customer, side="right")
    found = sequences.count_orders(
        sequences.Visits(packed([items for _, items in visits]), customer, np.arange(n), until),
        packed([[at for at in range(n) if item in visits[at][1]] for item in ITEMS]),
        packed([[other for other in ITEMS if other != item] for item in ITEMS], np.int64),
        sequences.Rates(np.ones((1, 1)), np.zeros(len(ITEMS), np.int64), np.zeros(n, np.int64)),
    )
    steps = [(earlier, later) for (one, earlier), (other, later) in combinations(visits, 2) if one == other]
    cases = Counter((first, then) for earlier, later in steps for first in earlier for then in later)
    assert found[:, [sequences.FORWARD, sequences.BACKWARD]].tolist() == [
        [cases[item, other] / 2, cases[other, item] / 2] for item, other in permutations(ITEMS, 2)
    ]
