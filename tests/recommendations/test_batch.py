import json

import pyarrow.parquet as pq
import pytest

from mba_spark import load
from mba_spark.cli import main
from mba_spark.errors import InputError
from mba_spark.recommendations.batch import recommend_carts
from mba_spark.recommendations.fitting import fit
from tests.recommendations.shops import packed, themed_baskets


@pytest.fixture(scope="module")
def output(spark, tmp_path_factory):
    """A run's folder, with the recommender's tables alone."""
    folder = tmp_path_factory.mktemp("run")
    with packed(spark, themed_baskets(500, seed=3)) as baskets:
        tables = fit(baskets, names={"1-5": "Tea"}).tables
    for name, table in tables.items():
        (folder / name).mkdir()
        pq.write_table(table, folder / name / "part.parquet", row_group_size=20)
    manifest = {"format_version": 1, "tables": {name: len(table) for name, table in tables.items()}}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def test_the_command_load_and_spark_give_one_ranking(spark, output, capsys):
    run = load(output)
    cases = [(cart, [], []) for cart in themed_baskets(20, seed=4)]
    cases += [(["Tea", "caviar"], ["1-4"], ["7-0", "7-0"]), (["caviar"], [], [])]
    carts = spark.createDataFrame(cases, "`a.cart` array<string>, barred array<string>, before array<string>")
    scored = recommend_carts(carts, run, 7, items_col="a.cart", exclude_col="barred", history_col="before")
    rows = scored.collect()
    assert [tuple(row[:3]) for row in rows] == cases
    for cart, exclude, history, recommendations, unknown in rows:
        expected = run.recommend(cart, 7, exclude=exclude, history=history)
        assert len(expected) == 7
        assert (list(map(tuple, recommendations)), unknown) == (expected, expected.unknown)
        options = [f"--exclude={item}" for item in exclude] + [f"--history={item}" for item in history]
        assert main(["recommend", str(output), *cart, "--top=7", "--format=json", *options]) == 0
        assert json.loads(capsys.readouterr().out) == [one._asdict() for one in expected]


def test_null_carts_get_best_sellers_and_numbers_are_labels(spark, output):
    carts = spark.createDataFrame([(None,), ([7, None],)], "items array<int>")
    rows = recommend_carts(carts, load(output).recommender, 1).collect()
    assert [(row.recommendations[0].item, row.unknown) for row in rows] == [("bag", []), ("bag", ["7"])]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("item array<string>", "Did you mean items_col=item"),
        ("items string", "must name an array"),
        ("items array<string>, unknown int", "already have"),
    ],
)
def test_carts_of_another_shape_are_refused(spark, output, schema, message):
    with pytest.raises(InputError, match=message):
        recommend_carts(spark.createDataFrame([], schema), load(output))
