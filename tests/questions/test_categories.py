"""Complements, occasions, the category review and movers: against pandas, on placebos, and where they are planted."""

import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mba_spark as mba
from mba_spark.baskets.hierarchy import Hierarchy, inferred_levels
from mba_spark.baskets.levels import Levels
from mba_spark.demo.lifelike import MOVERS, OCCASIONS, LifelikeShop
from mba_spark.errors import ConfigError, InputError
from mba_spark.questions.categories.movers import movers
from mba_spark.questions.categories.sales import Sales
from mba_spark.questions.categories.weeks import Weeks
from mba_spark.text.decisions import mover_sentence
from mba_spark.text.naming import values_called
from tests import category_oracle as oracle

LEVELS = ("item", "type", "category")
TABLES = "complements occasions category_review movers"
# Two items make a type and two types a category. The last item has a category alone.
PRODUCTS = pd.DataFrame(
    [(f"i{n:02}", f"t{n // 2}" if n < 20 else None, f"c{min(n // 4, 4)}", 0.1 + n / 50) for n in range(21)],
    columns=[*LEVELS, "margin"],
)
FIRST_DAY = pd.Timestamp("2025-03-03")


def shop(seed, n_baskets=2400, customers=12):
    """i00, i04 and i08 go together, mostly on Saturdays, and so do i12 and i14. The last week has three changes."""
    rng, rows = random.Random(seed), []
    for basket in range(n_baskets):
        day = basket * 42 // n_baskets
        items = set(
            rng.choices(range(21), [0.5, 0.3, 3, 1] * 3 + [1, 1] * 3 + [3, 0.05, 1], k=rng.randint(1, 6))
        )
        items |= {0, 4, 8} if rng.random() < (0.5 if day % 7 == 5 else 0.1) else set()
        items |= {12, 14} if rng.random() < 0.25 else set()
        items = (items - {17} | ({2} if rng.random() < 0.3 else set())) if day >= 35 else items - {7}
        customer = f"card{rng.randrange(customers)}" if customers and rng.random() < 0.7 else None
        for item in items:
            quantity, discount = rng.randint(1, 3), rng.choice([0, 0, 0.25])
            amount = quantity * (1 + item / 4 - 0.5 * (item == 2 and day >= 35)) - discount
            rows.append(
                (
                    basket,
                    f"i{item:02}",
                    quantity,
                    amount,
                    discount,
                    FIRST_DAY + pd.Timedelta(days=day),
                    customer,
                )
            )
    return pd.DataFrame(
        rows, columns=["basket_id", "item", "quantity", "amount", "discount", "date", "customer"]
    )


def saved(folder, lines, products=PRODUCTS):
    lines.dropna(axis=1, how="all").to_csv(folder / "lines.csv", index=False)
    products.to_csv(folder / "products.csv", index=False)
    return folder / "lines.csv", {"products": {"path": str(folder / "products.csv")}}


@pytest.fixture(scope="module")
def planted(spark, tmp_path_factory):
    """The lines with their products, the run, and its settings."""
    folder, lines = tmp_path_factory.mktemp("categories"), shop(1)
    path, settings = saved(folder, lines)
    output = {"path": str(folder / "out"), "only": [*TABLES.split(), "items", "rules"]}
    settings |= {"input": {"path": str(path)}, "mining": {"min_count": 30}}
    return lines.merge(PRODUCTS), mba.run(settings | {"output": output}, spark=spark), settings


def at(run, table, level):
    return run.table(table).query("level == @level").sort_values("rank")


def assert_complements(found, lines, level):
    expected = oracle.complements(lines, level, 10)
    found = found.set_index(
        pd.Index([tuple(sorted(pair)) for pair in zip(found["item"], found.other, strict=True)])
    )
    assert sorted(found.index) == sorted(expected.index)
    for column in ("freq", "expected_freq", "q_value"):
        assert found[column].to_dict() == pytest.approx(expected[column].to_dict(), rel=1e-5)
    return found, expected


@pytest.mark.parametrize("level", LEVELS)
def test_complements_are_those_of_pandas(planted, level):
    lines, run, _ = planted
    found, expected = assert_complements(at(run, "complements", level), lines, level)
    assert found.customers.to_dict() == expected.customers.to_dict()
    sold = oracle.review(lines, level).loc[found.other]
    excess = (found.freq - found.expected_freq).to_numpy()
    assert found.excess_revenue.tolist() == pytest.approx(
        (excess * sold.revenue / sold.freq).tolist(), abs=0.01
    )
    assert found.excess_margin.tolist() == pytest.approx(
        (excess * sold.margin / sold.freq).tolist(), abs=0.01
    )
    keys = list(zip(~found.is_cross_category, -excess / np.sqrt(found.expected_freq), strict=True))
    assert keys == sorted(keys) and found["rank"].tolist() == list(range(1, len(found) + 1))
    if level == "item":
        within = {("i12", "i14")}
        assert set(found.index) == {("i00", "i04"), ("i00", "i08"), ("i04", "i08"), *within}
        assert set(found.index[~found.is_cross_category]) == within


@pytest.mark.parametrize("level", LEVELS)
def test_the_review_is_that_of_pandas(planted, level):
    lines, run, _ = planted
    found, expected = at(run, "category_review", level).set_index("item"), oracle.review(lines, level)
    assert found.index.tolist() == expected.revenue.sort_values(ascending=False).index.tolist()
    for column in expected:
        tolerance = 0.0051 if "revenue" in column or column == "margin" else 1e-9
        assert found[column].to_dict() == pytest.approx(expected[column].to_dict(), abs=tolerance), column


def test_the_review_names_parents_partners_and_the_tail(planted):
    rows = planted[1].table("category_review").set_index("item")
    assert rows.parent[["i04", "t2", "c1", "i20"]].tolist() == ["t2", "c1", None, None]
    assert sorted(rows.partners["t0"]) == ["t2", "t4"]
    assert (rows.tail_of["i19"], rows.tail_of["i18"], rows.n_tail_items["t9"]) == (
        ["type", "category"],
        [],
        1,
    )
    assert "Products with no type make " in planted[1].manifest["notes"]["category_review"]
    assert (rows.substitutes["i19"], rows.substitutes["t9"]) == ([], None)


@pytest.mark.parametrize("level", LEVELS)
def test_movers_are_those_of_pandas(planted, level):
    lines, run, _ = planted
    found, expected = at(run, "movers", level).set_index("item"), oracle.movers(lines, level)
    assert found.change.to_dict() == expected.change.to_dict()
    for column in expected.columns.drop("change"):
        close = {"rel": 1e-6} if column == "q_value" else {"abs": 0.03}
        assert found[column].to_dict() == pytest.approx(expected[column].to_dict(), **close), column
    difference = found.revenue - found.baseline_revenue
    assert (found.from_baskets + found.from_units + found.from_price).tolist() == pytest.approx(
        difference.tolist()
    )
    assert difference.abs().is_monotonic_decreasing
    if level == "item":
        assert found.change.to_dict() == {"i02": "up", "i07": "launched", "i17": "stopped"}
        assert found.from_price["i02"] < -100


def test_the_whole_shop_is_said_once(planted):
    lines, run, _ = planted
    is_last = lines.date >= "2025-04-07"
    assert run.manifest["week"] == {
        "first_day": "2025-04-07",
        "last_day": "2025-04-13",
        "baseline_weeks": 5,
        "skipped_weeks": [],
        "odd_days": [],
        "days": 7,
        "baseline_days": 7,
        "freq": lines.basket_id[is_last].nunique(),
        "baseline_freq": lines.basket_id[~is_last].nunique() / 5,
        "revenue": pytest.approx(lines.amount[is_last].sum()),
        "baseline_revenue": pytest.approx(lines.amount[~is_last].sum() / 5),
    }
    assert run.manifest["hierarchy"] == {
        "levels": ["category", "type"],
        "category": "category",
        "leading": "type",
    }
    assert "card" not in json.dumps([run.arrow(name).to_pylist() for name in TABLES.split()])


def test_occasions_are_measured_as_pandas_does(planted):
    lines, run, _ = planted
    found = run.table("occasions").set_index("level")
    assert {level: sorted(found["items"][level]) for level in ("item", "type")} == {
        "item": ["i00", "i04", "i08"],
        "type": ["t0", "t2", "t4"],
    }
    for level, row in found.iterrows():
        assert (row.freq, row.revenue) == pytest.approx(oracle.occasion(lines, level, row["items"]))
    assert found.peak["item"] == "Saturdays"


def test_without_customers_or_amounts(spark, tmp_path):
    lines = shop(2, customers=0)
    with mba.Analysis(*saved(tmp_path, lines.drop(columns=["amount", "discount"])), spark=spark) as analysis:
        found, moved = (analysis.table(name).toPandas() for name in ("complements", "movers"))
        assert "No customers are known" in analysis.note("complements")
    for level in LEVELS[:2]:
        assert len(assert_complements(found[found.level == level], lines.merge(PRODUCTS), level)[0]) >= 4
    assert found.customers.isna().all() and found.excess_revenue.isna().all() and moved.revenue.isna().all()
    first = moved.query("level == 'item' and rank == 1").replace(np.nan, None).iloc[0]
    assert mover_sentence(first).startswith(f"Baskets with t1 (c0) (i02) are up: {first.freq}, against")


def test_what_only_looks_like_a_complement_is_none(spark, tmp_path):
    """A taste, one household's habit, another channel's range, and a few huge orders with no customer."""
    rng, baskets = random.Random(0), []
    filler = [f"f{n}" for n in range(30)]
    for _ in range(6000):
        customer = rng.randrange(100)
        items = set(rng.sample(filler, rng.randint(2, 5)))
        items |= {item for item in ("tofu", "kale") if rng.random() < (0.6 if customer < 15 else 0.01)}
        items |= {"cigar", "rum"} if customer == 20 and rng.random() < 0.5 else set()
        items |= {"pasta", "sauce"} if rng.random() < 0.05 else set()
        baskets.append((f"c{customer}", items))
    baskets += [(None, {*rng.sample(filler, 3), *["web1", "web2"] * (n % 4 == 0)}) for n in range(600)]
    bulk = [f"b{n}" for n in range(200)]
    huge = [(None, {*rng.sample(bulk, 110), *["x", "y"] * (n % 3 == 0)}) for n in range(90)]
    for name, chosen in (
        ("known", baskets),
        ("unknown", [(None, items) for _, items in baskets[:2000]] + huge),
    ):
        rows = [(number, item, customer) for number, (customer, items) in enumerate(chosen) for item in items]
        (tmp_path / name).mkdir()
        path, _ = saved(tmp_path / name, pd.DataFrame(rows, columns=["basket_id", "item", "customer"]))
        with mba.Analysis(path, spark=spark) as analysis:
            found = {frozenset(row[2:4]) for row in analysis.table("complements").collect()}
            with pytest.raises(InputError, match="time_col"):
                analysis.table("movers")
        seen_by_all = [] if name == "known" else [{"tofu", "kale"}, {"cigar", "rum"}]
        assert {"pasta", "sauce"} in found and found <= set(
            map(frozenset, [{"pasta", "sauce"}, *seen_by_all])
        )


@pytest.mark.slow
def test_the_demo_shop_has_a_case_of_each_and_its_placebo_none(spark, tmp_path):
    demo = LifelikeShop(20_000, seed=11)
    demo.write(tmp_path)
    settings = {"products": {"path": str(tmp_path / "products.parquet")}}
    with mba.Analysis(tmp_path / "lines", settings, spark=spark) as analysis:
        pairs, families, review, moved = (
            analysis.table(name).where("level = 'item'").toPandas() for name in TABLES.split()
        )
    assert {"Gin", "Tonic"} in [set(pair) for pair in zip(pairs["item"][:10], pairs.other, strict=False)]
    assert all(set(pattern.items) in map(set, families["items"]) for pattern in OCCASIONS)
    assert MOVERS.items() <= dict(zip(moved["item"], moved.change, strict=True)).items()
    assert list(review.set_index("item").substitutes["Cola"]) == ["Diet cola"]

    lines, rng = demo.lines().to_pandas().astype({"product": str}), np.random.default_rng(0)
    times = lines.groupby("basket_id").time.first()
    placebo = lines.assign(
        product=lines.groupby(lines.customer_id.fillna(-1))["product"].transform(rng.permutation),
        time=lines.basket_id.map(pd.Series(rng.permutation(times), times.index)),
    )
    placebo.to_parquet(tmp_path / "placebo.parquet", coerce_timestamps="us")
    with mba.Analysis(tmp_path / "placebo.parquet", settings, spark=spark) as analysis:
        assert [analysis.table(name).count() for name in ("complements", "occasions", "movers")] == [0, 0, 0]


def test_a_category_stands_for_its_items(spark, planted):
    lines, _, settings = planted
    baskets = lines.groupby("basket_id").agg(dict.fromkeys(LEVELS, set))
    with mba.Analysis(settings=settings, spark=spark) as analysis:
        rules = analysis.table("rules", {"rules": {"antecedent": "T2", "consequent": "c0"}}).toPandas()
        of_type, mixed = analysis.about("t2"), analysis.about(["c0", "i04"])
        with pytest.raises(ConfigError, match='"c9"'):
            analysis.about("c9")
        by_type = analysis.table("category_review", {"products": {"level": "type"}}).toPandas()
    assert len(rules) and all({"i04", "i05"} & set(items) for items in rules.antecedent)
    assert {items[0] for items in rules.consequent} <= {"i00", "i01", "i02", "i03"}
    with_type = baskets.type[baskets.type.map(lambda own: "t2" in own)]
    assert (of_type.level, of_type.freq, of_type.others["item"][0] in ("t0", "t4")) == (
        "type",
        len(with_type),
        True,
    )
    assert (
        of_type.others.set_index("item").freq.to_dict()
        == with_type.explode().value_counts().drop("t2").to_dict()
    )
    assert mixed.freq == sum("c0" in row.category and "i04" in row.item for row in baskets.itertuples())
    assert not mixed.others["item"].isin(["i00", "i01", "i04"]).any()
    margins = by_type.query("level == 'item'").set_index("item").margin.to_dict()
    assert margins == pytest.approx(oracle.review(lines, "type").margin.to_dict(), abs=0.0051)


def test_show_takes_levels_and_categories(planted, command):
    def shown(*options):
        status, out, _ = command("show", planted[1].folder, *options, "--format", "json")
        assert status == 0
        return json.loads(out)

    assert [row["item"] for row in shown("category_review", "--category", "T9")] == ["t9", "i18", "i19"]
    assert "i20" in [row["item"] for row in shown("items", "--category", "c4")]
    assert {row["level"] for row in shown("complements", "--item", "t2")} == {"type"}
    assert {row["item"] for row in shown("movers", "--level", "ITEM")} == {"i02", "i07", "i17"}
    assert {row["consequent"][0] for row in shown("rules", "--consequent", "t3")} == {"i06"}
    _, out, told = command("show", planted[1].folder, "complements")
    assert "t4" in out and "i04" not in out and "--level takes category, type, item" in told
    status, _, told = command("show", planted[1].folder, "movers", "--level", "aisle")
    assert status == 2 and "The levels are: category, type, item." in told


def test_the_summary_leads_with_decisions(planted, command, tmp_path):
    chosen = planted[2]
    options = "--products", chosen["products"]["path"], "--only", "complements,occasions,movers,findings"
    _, out, _ = command("run", chosen["input"]["path"], *options, "--output", tmp_path)
    marks = (
        "together by type",
        "also have t",
        "Occasions by",
        "on Saturdays",
        "13 April 2025",
        "of t1 (c0) are up",
        "Findings",
    )
    places = [out.index(mark) for mark in marks]
    assert places == sorted(places)
    findings = mba.load(tmp_path).table("findings").sort_values("rank")
    assert findings.is_cross_category.is_monotonic_decreasing and findings.is_cross_category.nunique() == 2


def test_a_value_is_shown_with_its_parent_only_where_it_needs_one():
    paths = [
        ("Sauce", "Mainstream"),
        ("Snacks", "Crisps"),
        ("Snacks", "Crisps"),
        ("Deli", "Crisps"),
        ("Fruit", "Pears"),
    ]
    hierarchy = Hierarchy(("category", "type"), dict(zip("abcde", paths, strict=True)))
    assert hierarchy.names(1) == {
        "Mainstream": "Mainstream (Sauce)",
        "Crisps (Snacks)": "Crisps",
        "Crisps (Deli)": "Crisps (Deli)",
        "Pears": "Pears",
    }


def test_the_week_passes_over_a_stray_date_and_a_closure():
    days = pd.date_range("2025-01-01", "2025-02-04").date
    by_day = {day: 100 for day in days if not 14 <= (days[-1] - day).days < 21}
    by_day[days[-17]] = 1
    weeks = Weeks.of(by_day | {pd.Timestamp("2031-01-01").date(): 1, pd.Timestamp("2001-01-01").date(): 1})
    assert (weeks.last_day, weeks.baseline.tolist()) == (days[-1], [1, 3, 4])
    assert Weeks.of(dict.fromkeys(days[:13], 100)) is None
    assert Weeks.of(dict.fromkeys([*days[:3], *days[7:14]], 100)) is None


def test_a_bare_value_stands_for_all_that_parents_tell_apart():
    names = {
        "Crisps (Snacks)": "Crisps",
        "Crisps (Deli)": "Crisps (Deli)",
        "Tea": "Tea",
        "Tea (loose)": "Loose",
    }
    assert values_called("crisps", names) == ["Crisps (Snacks)", "Crisps (Deli)"]
    assert [values_called(word, names) for word in ("crisps (deli)", "TEA", "x")] == [
        ["Crisps (Deli)"],
        ["Tea"],
        [],
    ]


def test_a_column_that_cuts_across_the_categories_is_no_level():
    rows = [(f"d{n // 40}", f"c{n // 10}", f"t{n // 2}", "ab"[n % 2], f"x{n % 20}") for n in range(120)]
    table = pa.table(
        pd.DataFrame(rows, columns=["department", "category", "type", "brand_type", "tax_class"])
    )
    assert inferred_levels(table, "category") == ["department", "category", "type"]


@pytest.mark.parametrize("n_weeks", [1, 2, 3, 4, 8])
def test_weeks_that_differ_by_more_than_chance_give_few_movers(n_weeks):
    rng = np.random.default_rng(n_weeks)
    counts = rng.poisson(5000 * rng.lognormal(0, 0.08, (300, 1 + n_weeks)))
    counts[7, 0] *= 2
    levels = Levels(
        ["item"],
        pa.table({key: [f"{n}" for n in range(300)] for key in ("level", "item", "name")}),
        np.zeros(300, int),
        None,
    )
    weeks = Weeks(FIRST_DAY.date(), counts.sum(axis=0), np.full(1 + n_weeks, 7))
    moved = movers(Sales(levels, None, weeks, counts, None), weeks)[0]["item"].to_pylist()
    assert moved[0] == "7" and len(moved) <= 8


def test_the_setting_caps_variants_in_a_stored_run(spark, planted, tmp_path):
    settings = planted[2] | {"recommendations": {"max_variants": 1}}
    run = mba.run(settings | {"output": {"path": str(tmp_path), "only": ["also_bought"]}}, spark=spark)
    type_of = PRODUCTS.set_index("item").type
    assert type_of[[one.item for one in run.recommend(["i00"], 11)]].is_unique
    assert (
        not run.table("also_bought")
        .assign(other=lambda rows: rows.other.map(type_of))
        .duplicated(["item", "other"])
        .any()
    )
