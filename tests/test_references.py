"""The whole job on public data, against R arules' results."""

from pathlib import Path

import pytest

from mba_spark import adjust_lift, association_rules, clusters, eclat, to_baskets
from tests.samples import by_rule, labels, reference

pytestmark = pytest.mark.slow

CONF = Path(__file__).parents[1] / "conf"
ARULES_NAMES = {
    "oddsRatio": "odds_ratio",
    "chiSquared": "chi_squared",
    "fishersExactTest": "fisher_p",
    "count": "freq",
}
ARULES_NAMES |= {"lhs_count": "antecedent_freq", "rhs_count": "consequent_freq"}
SIGNIFICANT = {"none": "fisher_p", "bonferroni": "fisher_bonferroni", "BH": "fisher_bh"}


def assert_itemsets(run, expected):
    found = run.table("itemsets")
    assert sorted(zip(map(tuple, found["items"]), found.freq, strict=True)) == sorted(
        (labels(row["itemset"]), int(row["count"])) for row in expected
    )


def assert_rules(run, expected):
    found = {(tuple(row["antecedent"]), *row["consequent"]): row for row in run.arrow("rules").to_pylist()}
    assert len(found) == len(expected) == run.manifest["tables"]["rules"]
    for row in expected:
        ours = found[labels(row["lhs"]), row["rhs"]]
        for name, value in row.items():
            if name.startswith("is_significant_"):
                assert (ours[SIGNIFICANT[name.removeprefix("is_significant_")]] <= 0.05) == (value == "TRUE")
            elif name == "is_redundant":
                assert ours[name] == (value == "TRUE")
            elif name not in ("lhs", "rhs", "n"):
                assert ours[ARULES_NAMES.get(name, name)] == pytest.approx(float(value), rel=1e-8, abs=0), (
                    name,
                    row,
                )


def assert_pairs(run, expected):
    found = {(row["item"], row["other"]): row for row in run.arrow("pairs").to_pylist()}
    assert len(found) == len(expected)
    for row in expected:
        ours = found[tuple(sorted([row["item_a"], row["item_b"]]))]
        assert ours["freq"] == int(row["count"])
        assert (ours["jaccard"], ours["affinity"]) == pytest.approx(
            (float(row["jaccard"]), float(row["cosine"]))
        )


def assert_items(run, expected):
    items = run.table("items")
    assert dict(zip(items["item"], items.freq, strict=True)) == {
        row["item"]: int(row["count"]) for row in expected
    }


@pytest.fixture(scope="module")
def bakery(spark, data):
    baskets = to_baskets(
        spark.read.csv(str(data / "bakery" / "Bakery.csv"), header=True), "TransactionNo", "Items"
    )
    yield baskets.cache()
    spark.catalog.clearCache()


@pytest.fixture
def groceries(job, data):
    return lambda only, **more: job(
        data / "groceries" / "groceries.csv", only, input__layout="baskets", **more
    )


def test_bakery(job, data):
    run = job(
        data / "bakery" / "Bakery.csv",
        "items itemsets rules pairs",
        CONF / "bakery.toml",
        rules__measures="all",
    )
    assert (run.manifest["n_baskets"], run.manifest["min_count"]) == (9465, 24)
    assert_items(run, reference(data, "bakery_item_counts"))
    assert_itemsets(run, reference(data, "bakery_itemsets_s0.0025"))
    assert_rules(run, reference(data, "bakery_rules_s0.0025_c0.3"))
    assert_pairs(run, reference(data, "bakery_pairs"))
    assert any("swapped in 3,807 baskets" in note for note in run.manifest["audit"]["notes"])


def test_bakerys_earlier_export_gives_the_same_items(job, data):
    run = job(data / "bakery" / "BreadBasket_DMS.csv", cleaning__exclude_items="NONE")
    audit = run.manifest["audit"]
    assert (run.manifest["n_baskets"], audit["first_day"], audit["last_day"]) == (
        9465,
        "2016-10-30",
        "2017-04-09",
    )
    assert audit["lines"]["dropped"] == {"excluded item": 786}
    assert not any("swapped" in note for note in audit["notes"])
    assert_items(run, reference(data, "bakery_item_counts"))


def test_bakerys_adjusted_lifts(bakery):
    rules = by_rule(adjust_lift(association_rules(eclat(bakery, 0.0025)), bakery))
    for left, right, expected in [
        ("Toast", "Coffee", (224, 133.463159, 1.678366)),
        ("Bread", "Coffee", (852, 1263.388957, 0.674377)),
        ("Fudge", "Jam", (24, 1.617418, 14.838462)),
    ]:
        row = rules[(left,), (right,)]
        assert (row.freq, row.expected_freq, row.adjusted_lift) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", ["average", "complete", "ward"])
@pytest.mark.parametrize("name", ["bakery", "groceries"])
def test_merge_steps(spark, data, bakery, groceries, name, method):
    expected = [row for row in reference(data, f"{name}_hclust") if row["method"].startswith(method)]
    if name == "bakery":
        merges = clusters(bakery, commonest=len(expected) + 1, method=method)[1].collect()
    else:
        run = groceries("clusters", clusters__commonest=len(expected) + 1, clusters__method=method)
        merges = run.arrow("cluster_merges").to_pylist()
    assert [tuple(row["items"]) for row in merges] == [labels(row["members"]) for row in expected]
    assert [row["height"] for row in merges] == pytest.approx([float(row["height"]) for row in expected])


def test_groceries(groceries, data):
    settings = {"mining__min_support": 0.001, "rules__min_confidence": 0.5, "similarity__min_count": 1}
    run = groceries("items itemsets rules pairs", **settings)
    assert_items(run, reference(data, "groceries_item_counts"))
    assert_itemsets(run, reference(data, "groceries_itemsets_s0.001"))
    assert_rules(run, reference(data, "groceries_rules_s0.001_c0.5"))
    assert_pairs(run, reference(data, "groceries_pairs"))


def test_groceries_has_107_pairs_among_its_findings(groceries):
    found = groceries("findings", mining__min_count=10, products__goods="shopping bags").table("findings")
    assert (found["items"].map(len) == 2).sum() == 107


def test_steering_judges_findings_among_the_rules_that_it_allows(groceries):
    steered = groceries("findings", mining__min_count=10, rules__consequent="whole milk").table("findings")
    assert all("whole milk" in items for items in steered["items"])
    assert {"yogurt", "cereals", "curd"} <= {item for items in steered["items"] for item in items}


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_groceries_condensed(groceries, data, kind):
    run = groceries("itemsets", mining__min_support=0.001, mining__itemsets=kind)
    assert_itemsets(
        run, [row for row in reference(data, "groceries_itemsets_s0.001") if row[f"is_{kind}"] == "TRUE"]
    )


def test_groceries_measures(groceries, data):
    run = groceries("rules", mining__min_support=0.006, rules__min_confidence=0.25, rules__measures="all")
    assert_rules(run, reference(data, "groceries_rules_s0.006_c0.25"))


def test_what_leads_to_whole_milk(groceries, data):
    run = groceries(
        "rules", mining__min_support=0.001, rules__min_confidence=0.8, rules__consequent="whole milk"
    )
    assert_rules(run, reference(data, "groceries_rules_rhs_whole_milk_s0.001_c0.8"))


def test_groceries_by_level(groceries, data):
    products = {
        "products__path": str(data / "groceries" / "groceries_hierarchy.csv"),
        "products__level": "level2",
    }
    run = groceries("itemsets rules", mining__min_support=0.01, rules__min_confidence=0.3, **products)
    assert_itemsets(run, reference(data, "groceries_level2_itemsets_s0.01"))
    assert_rules(run, reference(data, "groceries_level2_rules_s0.01_c0.3"))


def test_online_retail(job, data):
    path = data / "online_retail" / "online_retail.csv.gz"
    sales = "InvoiceNo not like 'C%' and Quantity > 0 and trim(Description) <> ''"
    run = job(
        path,
        "items itemsets rules",
        mining__min_support=0.01,
        rules__min_confidence=0.5,
        cleaning__keep_where=sales,
    )
    assert (run.manifest["n_baskets"], run.manifest["n_items"]) == (20_136, 3_925)
    assert run.names["85123A"].startswith("WHITE HANGING HEART T-LIGHT HOLDER")
    assert_itemsets(run, reference(data, "online_retail_itemsets_s0.01"))
    assert_rules(run, reference(data, "online_retail_rules_s0.01_c0.5"))

    netted = job(path).manifest
    lines, revenue, notes = (
        netted["audit"]["lines"],
        netted["audit"]["revenue"],
        " ".join(netted["audit"]["notes"]),
    )
    assert netted["n_baskets"] == 20_728
    assert lines["read"] == 541_909 == lines["kept"] + sum(lines["dropped"].values())
    assert revenue["read"] == pytest.approx(revenue["kept"] + sum(revenue["dropped"].values()), abs=0.05)
    assert "differ only in case" in notes
    assert "value of zero" in notes


@pytest.mark.parametrize(
    ("name", "layout", "expected"),
    [
        ("Market_Basket_Optimisation.csv", "baskets", (7501, 119, "mineral water", 1788)),
        ("Groceries_dataset.csv", "lines", (14963, 167, "whole milk", 2363)),
        ("basket_analysis_onehot.csv", "matrix", (999, 16, "Chocolate", 421)),
        ("Cosmetics.xlsx", "matrix", (1000, 14, "Foundation", 536)),
        ("chipotle.tsv", "lines", (1834, 50, "Chicken Bowl", 615)),
        ("GroceryStoreDataSet.csv", "baskets", (20, 11, "BREAD", 13)),
    ],
)
def test_files_from_the_wild_need_no_threshold(job, data, name, layout, expected):
    run = job(data / "wild" / name, "items itemsets", input__layout=layout)
    top = run.table("items").iloc[0]
    assert (run.manifest["n_baskets"], run.manifest["n_items"], top["item"], top["freq"]) == expected
    assert 20 < (run.table("itemsets")["size"] > 1).sum() <= 100_000
    assert "lowest round support" in run.manifest["threshold_chosen"]


@pytest.mark.parametrize(
    ("name", "min_count"), [("chess", "2557"), ("mushroom", "2438"), ("BMS-WebView-1", "60")]
)
def test_fimi_closed_and_maximal(spark, data, name, min_count):
    [case] = [
        row
        for row in reference(data, "fimi_counts")
        if (row["dataset"], row["min_count"]) == (name, min_count)
    ]
    baskets = spark.read.text(str(data / "fimi" / f"{name}.dat")).selectExpr(
        "split(trim(value), ' ') as items"
    )
    itemsets = eclat(baskets, min_count=int(min_count))
    assert (itemsets.closed().count(), itemsets.maximal().count()) == (
        int(case["closed"]),
        int(case["maximal"]),
    )
    itemsets.unpersist()
