"""`mba_spark.ml.FPGrowth` against MLlib's, which is its specification."""

import doctest
import random
import re
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pyspark.errors import IllegalArgumentException
from pyspark.ml import Pipeline, PipelineModel, fpm
from pyspark.ml.feature import Tokenizer
from pyspark.sql import types as T

from mba_spark.errors import InputError
from mba_spark.ml import FPGrowth, FPGrowthModel

MOMENTS = [datetime(2024, 3, 31, 1, 30, 0, micros, UTC) for micros in (1, 2)]
ITEMS = {
    "string": ["a", " a", "a ", "", "caf\u00e9", "cafe\u0301", "null", None, "007", "7"],
    "int": [0, -1, 7, 10, 2, 2**31 - 1, None],
    "struct<at:timestamp,price:decimal(20,2),size:double>": [
        (at, Decimal("123456789012345678.01"), size) for at in MOMENTS for size in (0.1, float("inf"), None)
    ],
    "struct<size:int not null,price:decimal(4,2) not null,at:timestamp not null,tags:array<map<date,int>>>": [
        (size, Decimal("1.50"), MOMENTS[0], tags)
        for size in (1, 2)
        for tags in (None, [], [{at.date(): 3} for at in MOMENTS])
    ],
    "map<int,string>": [{}, {1: "a"}, {1: None}, {2: "a", 10: "b"}, {-1: ""}, None],
}


def random_baskets(spark, kind, seed):
    lot = random.Random(seed)
    baskets = [[item for item in ITEMS[kind] if lot.random() < 0.45] for _ in range(60)] + [[], [], None]
    return spark.createDataFrame(list(enumerate(baskets)), f"id int, items array<{kind}>")


def contents(frame):
    """The schema, and the rows, with no order among rows or within arrays."""
    rows = [[sorted(map(repr, v)) if isinstance(v, list) else v for v in row] for row in frame.collect()]
    return frame.schema, sorted(rows)


def results(model, baskets):
    return [
        contents(frame) for frame in (model.freqItemsets, model.associationRules, model.transform(baskets))
    ]


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(ITEMS)))
@pytest.mark.slow
def test_itemsets_rules_and_predictions_equal_mllibs(spark, seed, kind):
    baskets = random_baskets(spark, kind, seed)
    settings = {"minSupport": [0.08, 0.0, 0.1][seed % 3], "minConfidence": [0.6, 0.5, 0.4][seed % 3]}
    model, theirs = FPGrowth(**settings).fit(baskets), fpm.FPGrowth(**settings).fit(baskets)
    assert repr(model) == repr(theirs).replace(theirs.uid, model.uid)
    expected = results(theirs, baskets)
    assert len(expected[1][1]) > 10
    assert results(model, baskets) == expected
    model.unpersist()


@pytest.mark.parametrize("support", [0.07, 1.0])
@pytest.mark.slow
def test_thresholds_round_as_mllibs_do(spark, support):
    # 0.07 x 100 is just above 7 in floating point, so ab is not frequent.
    schema = T.StructType().add("items", T.ArrayType(T.StringType(), containsNull=False))
    baskets = spark.createDataFrame([(["a", "b"],)] * 7 + [(["c"],)] * 93, schema)
    model = FPGrowth(minSupport=support).fit(baskets)
    assert results(model, baskets) == results(fpm.FPGrowth(minSupport=support).fit(baskets), baskets)
    model.unpersist()


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.slow
def test_mllibs_own_examples_pass(spark, tmp_path):
    text, data = fpm.FPGrowth.__doc__, tmp_path / "baskets.txt"
    # The examples begin by showing the file that they read.
    shown = next(one.want for one in doctest.DocTestParser().get_examples(text) if "data.show" in one.source)
    data.write_text("\n".join(row.replace(",", "") for row in re.findall(r"\[(.*)\]", shown)))
    names = {"spark": spark, "temp_path": str(tmp_path), "FPGrowth": FPGrowth, "FPGrowthModel": FPGrowthModel}
    examples = doctest.DocTestParser().get_doctest(
        re.sub(r"data/\S+txt", str(data), text), names, "MLlib", None, 0
    )
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    spark.catalog.clearCache()
    assert outcome.failed == 0
    assert outcome.attempted > 10


def test_equal_maps_are_one_item_in_any_order_of_their_keys(spark):
    baskets = spark.sql("values (array(map(1, 2, 3, 4))), (array(map(3, 4, 1, 2)))").toDF("items")
    model = FPGrowth(minSupport=1).fit(baskets)
    assert list(map(tuple, model.freqItemsets.collect())) == [([{1: 2, 3: 4}], 2)]
    model.unpersist()


def test_a_basket_may_pass_the_jobs_size_limit(spark):
    baskets = spark.createDataFrame([(list(range(10_001)),), ([7],)], "items array<long>")
    model = FPGrowth(minSupport=1).fit(baskets)
    assert list(map(tuple, model.freqItemsets.collect())) == [([7], 2)]
    model.unpersist()


def test_parameters_and_defaults_are_mllibs(spark):
    def described(estimator):
        methods = {name for name in dir(estimator) if not name.startswith("_")}
        return methods, estimator.explainParams()

    assert described(FPGrowth()) == described(fpm.FPGrowth())


@pytest.mark.parametrize(
    "settings",
    [
        {"minSupport": 2},
        {"minConfidence": -1},
        {"numPartitions": 0},
        {"itemsCol": "id"},
        {"predictionCol": "id"},
    ],
)
def test_what_mllib_refuses_is_refused(spark, settings):
    baskets = random_baskets(spark, "int", 0)
    for estimator in (fpm.FPGrowth, FPGrowth):
        with pytest.raises(IllegalArgumentException):
            estimator(**settings).fit(baskets)


@pytest.mark.slow
def test_a_saved_pipeline_predicts_and_takes_a_new_confidence(spark, tmp_path):
    # The repeated word, which MLlib refuses, counts once.
    texts = spark.createDataFrame([("a b b",), ("a b",), ("a",), ("a c",)], "text string")
    estimator = FPGrowth(minSupport=0.5, minConfidence=0.9, numPartitions=3).setItemsCol("words")
    estimator.save(str(tmp_path / "estimator"))
    stages = [Tokenizer(inputCol="text", outputCol="words"), FPGrowth.load(str(tmp_path / "estimator"))]
    fitted = Pipeline(stages=stages).fit(texts)
    fitted.write().overwrite().save(str(tmp_path / "model"))
    fitted.stages[1].unpersist()

    loaded = PipelineModel.load(str(tmp_path / "model"))
    model = loaded.stages[1]
    assert isinstance(model, FPGrowthModel)
    assert repr(model).endswith("numTrainingRecords=4")
    assert {"".join(row["items"]): row.freq for row in model.freqItemsets.collect()} == {
        "a": 4,
        "b": 2,
        "ab": 2,
    }
    assert [tuple(rule) for rule in model.associationRules.collect()] == [(["b"], ["a"], 1, 1, 0.5)]
    predicted = loaded.transform(texts, {model.minConfidence: 0.5})
    assert [row.prediction for row in predicted.collect()] == [[], [], ["b"], ["b"]]


def test_a_model_that_mllib_saved_is_refused_by_name(spark, tmp_path):
    baskets = spark.createDataFrame([([1, 2],)], "items array<int>")
    fpm.FPGrowth().fit(baskets).save(str(tmp_path / "old"))
    with pytest.raises(InputError, match="saved by MLlib"):
        FPGrowthModel.load(str(tmp_path / "old"))


def test_many_partitions_do_not_become_as_many_python_tasks(spark):
    baskets = spark.createDataFrame([([1, 2],), ([1],)], "items array<int>").repartition(200)
    predicted = FPGrowth(minConfidence=0.5).fit(baskets).transform(baskets)
    assert predicted.rdd.getNumPartitions() == 2
    assert sorted(row.prediction for row in predicted.collect()) == [[], [2]]
