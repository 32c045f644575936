"""`[segments]`, `[changes]`, `[substitutes]`, `[next_visit]` and `[clusters]`."""

from math import ceil

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from tests.real_size import expected, shop
from tests.real_size.cases import assert_same, uses
from tests.real_size.files import file_named


@file_named("customers.csv")
def customers(path):
    shop.CUSTOMERS.to_csv(path, index=False)


@file_named("stores.csv")
def stores(path):
    shop.STORES.to_csv(path, index=False)


# A column of the lines, one of each side table, and a name that is derived from the time.
KINDS = ["till", "life_stage", "region", "weekday"]


def shared_by_five(rules, lines):
    """The rules whose baskets are those of five customers or more. A basket with no card is a customer."""
    receipts = lines.groupby("sku").receipt_id.agg(set)
    customer = (
        lines.customer_id.fillna(lines.receipt_id.astype(str)).groupby(lines.receipt_id).first().to_dict()
    )
    holding = (set.intersection(*map(receipts.get, sides)) for sides in rules.antecedent + rules.consequent)
    return rules[[len(set(map(customer.get, own))) >= 5 for own in holding]]


@uses(
    {
        "segments.by": KINDS,
        "segments.customers": customers,
        "segments.stores": stores,
        "segments.top_k": 4,
        "segments.max_len": 2,
        "mining.min_support": 0.004,
    }
)
def test_segments(case):
    sales = expected.sales().merge(shop.STORES).merge(shop.CUSTOMERS, how="left")
    sales = sales.assign(weekday=sales.day.dt.day_name()).fillna({"life_stage": "unknown"})
    rules, items = [], []
    for kind in KINDS:
        for segment, lines in sales.groupby(kind):
            n_baskets = lines.receipt_id.nunique()
            named = {"segment_by": kind, "segment": segment, "n_baskets": n_baskets}
            rules.append(
                shared_by_five(expected.rules(lines, ceil(n_baskets * 4 / 1000)), lines).assign(**named)
            )
            items.append(expected.items(lines).assign(**named))

    rules = pd.concat(rules)[[*named, "antecedent", "consequent", "freq", "confidence", "lift"]]
    is_pair = rules.antecedent.map(len) == 1
    assert not is_pair.all()
    assert_same(case.table("segment_rules"), rules[is_pair])

    # A segment has its four best sellers, and up to four items that the job finds distinctive.
    found, items = case.table("segment_items"), pd.concat(items, ignore_index=True)
    keys = ["segment_by", "segment", "item"]
    distinctive = found.query("is_distinctive and rank <= 4")[keys]
    assert set(shop.skus("Sun cream", "Beach ball")) <= set(distinctive.query("segment == 'Coast'")["item"])
    best_sellers = items.sort_values("freq", ascending=False, kind="stable").groupby(keys[:2]).head(4)
    assert_same(found, pd.concat([best_sellers, items.merge(distinctive)]).drop_duplicates(keys))


@uses({"window.days": 21, "window.run_date": shop.LAST_DAY, "changes.days_back": 42, "mining.min_count": 100})
def test_a_window_is_compared_with_an_earlier_one(case):
    # Most baskets have a customer, so only those are counted.
    sales, pair = expected.sales().dropna(subset="customer_id"), shop.skus("Strawberries", "Crème fraîche")

    def together(days):
        return expected.matrix(sales[sales.day.isin(days)])[list(pair)].all(axis=1).sum()

    now, earlier = together(shop.DAYS[-21:]), together(shop.DAYS[-63:-42])
    change = pd.DataFrame([{"items": pair, "change": "new", "freq": now, "earlier_freq": earlier}])
    assert_same(case.table("changes"), change)


COLAS, SPREADS = ("Cola", "Diet cola"), ("Butter", "Margarine")


def substitutes(*pairs):
    """The counts of some pairs, which only customers with a card buy."""
    sales = expected.sales()
    held = expected.matrix(sales)
    ever_bought = held.groupby(sales.groupby("receipt_id").customer_id.first()).any()
    rows = [
        (item, other, (held[item] & held[other]).sum(), (ever_bought[item] & ever_bought[other]).sum())
        for item, other in (shop.skus(*pair) for pair in pairs)
    ]
    return pd.DataFrame(rows, columns=["item", "other", "freq", "customers"])


@uses({"substitutes.max_lift": 0.1})
def test_substitutes_that_sometimes_meet_can_be_left_out(case):
    assert_same(case.table("substitutes"), substitutes(COLAS))
    assert_same(case.table("substitutes", {"substitutes.max_lift": None}), substitutes(COLAS, SPREADS))


@uses({"substitutes.commonest": 20})
def test_only_the_commonest_items_are_compared(case):
    commonest = set(expected.items(expected.sales()).nlargest(20, "freq")["item"])
    assert commonest.issuperset(shop.skus(*COLAS))
    assert commonest.isdisjoint(shop.skus(*SPREADS))
    assert_same(case.table("substitutes"), substitutes(COLAS))


@uses({"next_visit.within_days": 10, "mining.min_count": 100})
def test_buyers_who_come_back_within_some_days(case):
    sales = expected.sales().dropna(subset="customer_id")
    visits = sales[~sales.sku.isin(shop.skus(*shop.NOT_GOODS))].drop_duplicates(["sku", "customer_id", "day"])
    visits = visits.assign(wait=-visits.groupby(["sku", "customer_id"]).day.diff(-1).dt.days)
    firsts = visits.drop_duplicates(["sku", "customer_id"])
    buyers = firsts[firsts.day <= shop.DAYS[-1] - pd.Timedelta(days=10)]
    came_back = (buyers.wait <= 10).groupby(buyers.sku.rename("item"))
    repeats = came_back.agg(buyers="size", repeat_buyers="sum", repeat_share="mean").reset_index()
    repeats = repeats.query("repeat_buyers >= 5").assign(horizon_days=10)
    assert_same(case.table("next_visit").query("is_repeat"), repeats)


@uses({"clusters.commonest": 25, "clusters.method": "average", "clusters.n_clusters": 5})
def test_clusters(case):
    held = expected.matrix(expected.sales())
    held = held[sorted(held.sum().nlargest(25).index)]
    merges = linkage(pdist(held.T, "jaccard"), "average")
    clusters = pd.DataFrame({"item": held.columns, "cluster": fcluster(merges, 5, "maxclust")})
    assert_same(case.table("clusters"), clusters)
    assert_same(
        case.table("cluster_merges"), pd.DataFrame({"step": np.arange(1, 25), "height": merges[:, 2]})
    )
