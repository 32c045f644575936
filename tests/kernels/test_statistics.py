from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mba_spark.columns import as_lists
from mba_spark.kernels.strata import RuleTallies, judge_rules
from mba_spark.kernels.tails import binomial_tails, fisher_tails, hypergeometric_sum_at_least
from mba_spark.mining import recount
from tests import oracle

labelled_baskets = st.lists(
    st.tuples(st.sets(st.integers(1, 5)), st.integers(0, 2)), min_size=1, max_size=150
)


def tallied(baskets, labels, itemset, weights=None):
    """Item 0 is added to every basket, to serve as the prefix."""
    table = pa.table({"items": pa.array([[0, *sorted(basket)] for basket in baskets], pa.list_(pa.int32()))})
    counter = recount.Counter(table, np.arange(6) == 0)
    itemsets = as_lists(pa.array([[0, *itemset]]))
    return counter.tally(pa.array([0]), itemsets, by=lambda _: np.array(labels), weights=weights)


@given(labelled_baskets, st.sets(st.integers(1, 5), max_size=3), st.booleans())
def test_tallies_count_and_weigh_by_label(rows, itemset, weighted):
    baskets, labels = zip(*rows, strict=True)
    weights = (
        np.array([item + 0.5 for basket in baskets for item in [0, *sorted(basket)]]) if weighted else None
    )
    found = tallied(baskets, labels, itemset, weights)
    expected = sorted(Counter(label for basket, label in rows if itemset <= basket).items())
    assert list(zip(found.labels, found.counts, strict=True)) == expected
    if weighted:
        assert found.sums.tolist() == [n * sum(item + 0.5 for item in [0, *itemset]) for _, n in expected]


@given(labelled_baskets, st.lists(st.tuples(st.integers(1, 2), st.sets(st.integers(1, 5), max_size=2))))
def test_several_itemsets_are_tallied_in_one_look(rows, candidates):
    table = pa.table({"items": pa.array([sorted(basket) for basket, _ in rows], pa.list_(pa.int32()))})
    counter, labels = recount.Counter(table, np.ones(6, bool)), np.array([label for _, label in rows])
    kinds = [[sorted({prefix, *rest, *more}) for prefix, rest in candidates] for more in ([], [3])]
    prefixes = pa.array([prefix for prefix, _ in candidates], pa.int32())
    lists = (as_lists(pa.array(itemsets, pa.list_(pa.int32()))) for itemsets in kinds)
    for itemsets, found in zip(kinds, counter.tally_each(prefixes, *lists, by=lambda _: labels), strict=True):
        for itemset, start, end in zip(itemsets, found.starts, found.ends, strict=True):
            expected = Counter(label for basket, label in rows if basket >= set(itemset))
            assert dict(zip(found.labels[start:end], found.counts[start:end], strict=True)) == expected


@given(labelled_baskets, st.sets(st.integers(2, 5), min_size=1, max_size=2), st.booleans(), st.booleans())
def test_the_stratified_test_equals_a_look_at_every_basket(rows, left, by_size, planted):
    baskets = [basket | {1} if planted and left <= basket else basket for basket, _ in rows]
    outer = [key for _, key in rows]
    labels = [key * 8 + len(basket) * by_size for basket, key in zip(baskets, outer, strict=True)]
    tallies = RuleTallies(*(tallied(baskets, labels, items) for items in (set(), left, {1}, left | {1})))
    tested = judge_rules(tallies, int(by_size), 0, 23, False)
    strata, freq = oracle.strata(baskets, left, 1, outer, by_size), oracle.count(baskets, left | {1})
    assert tested.freq[0] == freq
    assert tested.expected[0] == pytest.approx(oracle.expected(strata))
    assert tested.p_value[0] == pytest.approx(oracle.p_value(freq, strata), rel=1e-7, abs=0)


def test_binomial_tails_equal_scipys():
    rng = np.random.default_rng(0)
    n, p = np.round(10 ** rng.uniform(0, 7, 2000)), rng.uniform(0, 1, 2000) ** 3
    k = np.clip(np.round(n * p + rng.normal(0, 6, 2000) * np.sqrt(n * p + 1)), 0, n)
    assert binomial_tails(k, n, p) == pytest.approx(stats.binom.sf(k - 1, n, p), rel=1e-6, abs=1e-280)


def test_fisher_tails_equal_scipys():
    rng = np.random.default_rng(0)
    total = rng.integers(1, 20_000, 500)
    left, right = rng.integers(0, total + 1), rng.integers(0, total + 1) // rng.integers(1, 50, 500)
    both = np.minimum(rng.hypergeometric(left, total - left, right) + rng.integers(0, 40, 500), right)
    expected = stats.hypergeom.sf(both - 1, total, left, right)
    assert fisher_tails(both, left, right, total) == pytest.approx(expected, rel=1e-7, abs=1e-280)


@pytest.mark.parametrize("freq", [0, 1, 30, 45, 80, 126, 127])
def test_the_exact_tail_of_several_strata(freq):
    strata = [[40, 300, 2000], [5, 5, 6], [80, 90, 500], [1, 1, 1]]
    expected = oracle.exact_tail(freq, strata)
    assert hypergeometric_sum_at_least(freq, np.array(strata)) == pytest.approx(expected, rel=1e-8, abs=0)
