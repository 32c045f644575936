"""`[mining]`, `[rules]`, `[similarity]` and `[limits]`: whole tables against a plain count."""

from itertools import combinations
from math import ceil

import numpy as np
import pytest
from scipy.stats import false_discovery_control, hypergeom

from mba_spark import LimitExceeded
from tests.real_size import expected, shop
from tests.real_size.cases import assert_same, uses

AT_100 = {"mining.min_count": 100}


def itemsets_at_100():
    return expected.itemsets(expected.sales(), min_count=100)


def rules_at_100(**options):
    return expected.rules(expected.sales(), min_count=100, **options)


def part(table, is_kept):
    """Some rows of a table. If they were all of them, a job that ignores the setting would pass."""
    assert not is_kept.all()
    return table[is_kept]


@uses({"mining.min_support": 0.001, "mining.max_len": 2})
def test_min_support_and_max_len(case):
    sales = expected.sales()
    itemsets = expected.itemsets(sales, min_count=ceil(sales.receipt_id.nunique() / 1000))
    assert_same(case.table("itemsets"), part(itemsets, itemsets["size"] <= 2))


@uses(AT_100 | {"mining.groups": 7})
def test_groups_change_the_tasks_and_not_the_itemsets(case):
    run = case.run("itemsets")
    assert len(run.manifest["mining_tasks"]) == 7
    assert_same(run.table("itemsets"), itemsets_at_100())


@uses({"mining.top_k": 300})
def test_the_most_frequent_itemsets(case):
    ranked = itemsets_at_100().sort_values(["freq", "items"], ascending=[False, True])
    assert_same(case.table("itemsets"), ranked.head(300))


def subsets_with_freq(itemsets):
    """Each itemset less one of its items, with the count of the whole."""
    rows = zip(itemsets["items"], itemsets.freq, strict=True)
    return {(subset, freq) for items, freq in rows for subset in combinations(items, len(items) - 1)}


@uses(AT_100 | {"mining.itemsets": "closed"})
def test_closed_itemsets(case):
    itemsets = itemsets_at_100()
    is_absorbed = itemsets.set_index(["items", "freq"]).index.isin(subsets_with_freq(itemsets))
    assert_same(case.table("itemsets"), part(itemsets, ~is_absorbed))


@uses(AT_100 | {"mining.itemsets": "maximal"})
def test_maximal_itemsets(case):
    itemsets = itemsets_at_100()
    has_superset = itemsets["items"].isin({subset for subset, _ in subsets_with_freq(itemsets)})
    assert_same(case.table("itemsets"), part(itemsets, ~has_superset))


@uses(AT_100 | {"rules.min_confidence": 0.25, "rules.max_consequent": 2})
def test_min_confidence_and_longer_consequents(case):
    rules = rules_at_100(max_consequent=2)
    rules = part(rules, rules.confidence >= 0.25)
    assert rules.consequent.map(len).max() == 2
    assert_same(case.table("rules"), rules)


@uses(AT_100 | {"rules.antecedent": ["Gin", "Pasta"]})
def test_rules_that_follow_from_some_items(case):
    rules = rules_at_100()
    lacks_both = rules.antecedent.map(set(shop.skus("Gin", "Pasta")).isdisjoint)
    assert_same(case.table("rules"), part(rules, ~lacks_both))


@uses(AT_100 | {"rules.consequent": ["Milk", "Tonic"]})
def test_rules_that_lead_to_some_items(case):
    rules = rules_at_100()
    is_wanted = rules.consequent.map(set(shop.skus("Milk", "Tonic")).issuperset)
    assert_same(case.table("rules"), part(rules, is_wanted))


def improvement(rules):
    """Each rule's confidence, less the best among the rules with a part of its antecedent."""
    confidence = rules.set_index(["antecedent", "consequent"]).confidence.to_dict()

    def best_shorter(rule):
        sizes = range(1, len(rule.antecedent))
        shorter = (subset for size in sizes for subset in combinations(rule.antecedent, size))
        return max((confidence.get((subset, rule.consequent), 0) for subset in shorter), default=0)

    return rules.confidence - rules.apply(best_shorter, axis=1)


@uses(AT_100 | {"rules.measures": ["phi", "kulczynski", "fisher_bh", "improvement"]})
def test_further_measures(case):
    rules, n = rules_at_100(), expected.sales().receipt_id.nunique()
    x, y, xy = (rules[name].astype(float) for name in ("antecedent_freq", "consequent_freq", "freq"))
    measured = rules.assign(
        phi=(n * xy - x * y) / np.sqrt(x * y * (n - x) * (n - y)),
        kulczynski=(xy / x + xy / y) / 2,
        fisher_bh=false_discovery_control(hypergeom.sf(xy - 1, n, x, y)),
        improvement=improvement(rules),
    )
    assert_same(case.table("rules"), measured, within=1e-8)


@uses(AT_100 | {"rules.where": "lift > 1.5 and not is_redundant"})
def test_a_condition_on_rules(case):
    rules = rules_at_100()
    assert_same(case.table("rules"), part(rules, (rules.lift > 1.5) & (improvement(rules) > 0)))


@uses({"rules.top_k": 200})
def test_the_most_frequent_rules(case):
    ranked = rules_at_100().sort_values(["freq", "confidence"], ascending=False)
    assert_same(case.table("rules"), ranked.head(200))


@uses({"similarity.min_count": 60, "similarity.top_k": 3})
def test_the_floor_and_the_number_of_neighbours(case):
    sales = expected.sales()
    pairs = expected.pairs(sales, min_count=2).query("item < other")
    assert_same(case.table("pairs"), part(pairs, pairs.freq >= 60))
    assert_same(case.table("similar_items"), expected.similar_items(sales, min_count=60, top_k=3))


def largest_basket(_):
    return int(expected.matrix(expected.sales()).sum(axis=1).max())


@uses(
    AT_100 | {"limits.basket_items": largest_basket},
    AT_100 | {"limits.itemsets": lambda _: len(itemsets_at_100())},
    AT_100 | {"limits.rules": lambda _: len(rules_at_100())},
)
def test_a_limit_may_be_reached_but_not_passed(case):
    [(limit, reached)] = [entry for entry in case.settings().items() if entry[0].startswith("limits.")]
    assert_same(case.table("rules"), rules_at_100())
    with pytest.raises(LimitExceeded, match=limit):
        case.table("rules", {limit: reached - 1})
