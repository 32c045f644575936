"""`[findings]` and `[products]`.

Whether a rule is a finding is a matter of statistics. So these cases look for what the shop has planted, and
work out the numbers of every row that the job gives.
"""

import pandas as pd

from tests.real_size import expected, files, shop
from tests.real_size.cases import assert_read, assert_review, assert_same, uses
from tests.real_size.files import file_named

AT_100 = {"mining.min_count": 100}
WITH_PRODUCTS = AT_100 | {"products.path": files.products}


def recounted(findings, strata=()):
    """The findings' counts. A stratum has the baskets with as many items beside the consequent."""
    sales = expected.sales()
    held = expected.matrix(sales)
    receipts = sales.groupby("receipt_id")[["store", "day", "customer_id"]].first()
    receipts = receipts.assign(week=receipts.day.dt.isocalendar().week, n_items=held.sum(axis=1))
    place = receipts.groupby(list(strata)).ngroup() if strata else held.index * 0

    def counts(antecedent, consequent):
        x, c = held[list(antecedent)].all(axis=1), held[consequent[0]]
        by = pd.DataFrame({"x": x, "c": c}).groupby([receipts.n_items - c, place])
        buyers = receipts.customer_id[x & c]
        return {
            "antecedent": antecedent,
            "consequent": consequent,
            "freq": len(buyers),
            "expected_freq": (by.x.sum() * by.c.mean()).sum(),
            "customers": buyers.nunique() + buyers.isna().sum(),
        }

    return pd.DataFrame(map(counts, findings.antecedent, findings.consequent))


def has(findings, *names):
    return shop.skus(*names) in set(findings["items"])


@uses(AT_100 | {"findings.strata": ["store", "week"]})
def test_strata_explain_what_only_shares_a_store_or_a_week(case):
    findings, usual = case.table("findings"), case.table("findings", {"findings.strata": None})
    assert_same(findings, recounted(findings, ["store", "week"]), within=1e-5)
    assert_same(usual, recounted(usual), within=1e-5)
    assert has(findings, "Gin", "Tonic")
    for pair in [("Sun cream", "Beach ball"), ("Easter egg", "Hot cross buns")]:
        assert has(usual, *pair)
        assert not has(findings, *pair)


@uses(AT_100 | {"findings.min_customers": 13})
def test_the_habit_of_twelve_households_is_too_few(case):
    findings, usual = case.table("findings"), case.table("findings", {"findings.min_customers": None})
    assert has(usual, "Saffron", "Paella rice")
    assert not has(findings, "Saffron", "Paella rice")
    assert_same(findings, recounted(usual).query("customers >= 13"), within=1e-5)


@uses(WITH_PRODUCTS | {"findings.cross_category_first": False})
def test_findings_rank_by_strength_alone(case):
    findings = case.table("findings")
    counts = recounted(findings)
    rank = (counts.freq - counts.expected_freq).rank(ascending=False, method="first").astype(int)
    assert_same(findings, counts.assign(rank=rank), within=1e-5)
    # Both are drinks, so by default they would come after every finding that spans categories.
    assert has(findings.query("rank == 1"), "Gin", "Tonic")
    assert findings.is_cross_category.any()


@uses(AT_100 | {"products.not_goods": ["Pesto"], "products.goods": ["Carrier bag"]})
def test_the_list_of_what_is_not_goods_can_be_corrected(case):
    run = case.run("findings category_review")
    goods = expected.items(expected.sales()).drop(list(shop.skus("Pesto", "Bottle deposit")))
    assert_same(run.table("category_review"), goods[["item", "freq"]])
    findings = run.table("findings").assign(items=lambda table: table["items"].map(tuple))
    assert has(findings, "Flowers", "Carrier bag")
    assert not has(findings, "Pasta", "Pesto")


ODD_LEVELS = {"department": "floor", "category": "aisle", "type": "shelf"}


def makers():
    """A charge has no maker, and so keeps the name by which the job knows it."""
    return pd.Series("Acme", shop.products().index).mask(shop.products().category == "Charges", "")


@file_named("odd_products.csv")
def odd_products(path):
    """No header is a known one, and the key is not the first column."""
    table = shop.products().rename(columns=ODD_LEVELS | {"sku": "ref", "name": "wording", "margin": "cut"})
    columns = ["maker", "ref", "wording", "floor", "aisle", "shelf", "cut"]
    table.assign(maker=makers())[columns].to_csv(path, index=False)


@uses(
    {
        "products.path": odd_products,
        "products.key_col": "ref",
        "products.name_col": ["maker", "wording"],
        "products.category_col": "aisle",
        "products.margin_col": "cut",
        "products.hierarchy": ["floor", "aisle", "shelf"],
    }
)
def test_the_columns_of_the_product_table(case):
    run, products = case.run("items category_review"), shop.products()
    names = (makers() + " " + products.name).str.strip()
    described = pd.DataFrame({"item": products.sku, "name": names, "category": products.category})
    assert_same(run.table("items"), described)
    review = expected.review(expected.sales(), list(ODD_LEVELS)).replace({"level": ODD_LEVELS})
    assert_review(run, review)


@uses(WITH_PRODUCTS | {"products.level": "category"})
def test_mining_at_a_level(case):
    run, ledger = case.run("items itemsets"), expected.ledger()
    by_category = ledger.assign(sku=ledger.sku.map(shop.products().set_index("sku").category))
    assert_read(run, by_category)
    assert_same(run.table("itemsets"), expected.itemsets(expected.kept(by_category), min_count=100))
