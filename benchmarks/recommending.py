"""How often the recommender names a hidden item, and how fast it is fitted and asked."""

import statistics
import sys
import time
from pathlib import Path

from pyspark.ml import fpm

from benchmarks import inputs
from benchmarks.timing import heading, our_job, row, session, timed
from mba_spark import load, ml, to_baskets
from mba_spark.baskets.frames import pack_frame
from mba_spark.recommendations.batch import recommend_carts
from mba_spark.recommendations.evaluation import BEST_SELLERS, METHODS, RECOMMENDER, RULES, evaluate
from mba_spark.recommendations.exports import exports
from mba_spark.recommendations.fitting import fit

DATED, UNDATED = ("time", "day", "customer"), ("customer",)
JOURNEY_TRIALS = {
    DATED: [{"commonest": n} for n in (500, 1000, 2500, 5000)] + [{"commonest": 2500, "test_share": 0.1}, {}],
    UNDATED: [{"commonest": 2500}],
}
N_CARTS = 20_000
MLLIB_COUNT, MLLIB_CONFIDENCE = 20, 0.3


def clocked(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def shops(spark, data: Path):
    """Each shop's name, its baskets, and the trials to run with and without its dates."""
    journey = spark.read.parquet(str(inputs.journey_file("transactions")))
    roles = {"time_col": "transaction_timestamp", "customer_col": "household_id"}
    journey = journey.select("basket_id", "product_id", *roles.values())
    yield "Complete Journey", to_baskets(journey, "basket_id", "product_id", **roles), JOURNEY_TRIALS

    read = spark.read.options(header=True, escape='"').csv
    retail = read(str(data / "online_retail" / "online_retail.csv.gz"))
    sold = retail.where("int(Quantity) > 0 and InvoiceNo not like 'C%' and Description is not null")
    sold = sold.select("InvoiceNo", "StockCode", "InvoiceDate", "CustomerID")
    yield "Online Retail", to_baskets(sold, "InvoiceNo", "StockCode"), {DATED: [{}]}

    bakery = read(str(data / "bakery" / "BreadBasket_DMS.csv"))
    yield "Bakery", to_baskets(bakery, "Transaction", "Item", exclude_items="NONE"), {DATED: [{}]}


def quality(spark, data: Path) -> None:
    ratios = ("Against rules", "Against best sellers")
    heading("Shop", "Products", "Split", "Tested", *(method.capitalize() for method in METHODS), *ratios)
    for name, frame, trials in shops(spark, data):
        for columns, settings in trials.items():
            with pack_frame(frame, use=columns) as baskets:
                for options in settings:
                    results = evaluate(baskets, **options).to_pylist()
                    rates = {result["method"]: result["hit_rate"] for result in results}
                    row(
                        name,
                        f"{options['commonest']:,}" if "commonest" in options else "all",
                        results[0]["split"],
                        f"{results[0]['baskets_tested']:,}",
                        *(f"{rates[method]:.3f}" if method in rates else "" for method in METHODS),
                        *(f"{rates[RECOMMENDER] / rates[other]:.2f}x" for other in (RULES, BEST_SELLERS)),
                    )


def baskets_in(spark, path: Path):
    return to_baskets(spark.read.parquet(str(path)), "basket_id", "item")


def fitting(spark, data: Path, work: Path) -> None:
    heading("Input", "Baskets", "Products", "Fit, s", "Exports, s", "Links", "Model, MB")
    for name, path in [
        ("Bakery", inputs.bakery(work, data)),
        ("Complete Journey", inputs.journey_products(work)),
        ("generated", inputs.generated(work, 1_000_000)),
        ("generated", inputs.generated(work, 1_000_000, n_products=100_000)),
    ]:
        with pack_frame(baskets_in(spark, path)) as baskets:
            fits = [clocked(fit, baskets) for _ in range(3)]
        tables = fits[0][1].tables
        row(
            name,
            f"{baskets.census.n_baskets:,}",
            f"{len(baskets.census.labels):,}",
            f"{statistics.median(seconds for seconds, _ in fits):.1f}",
            f"{clocked(exports, tables['also_bought'])[0]:.1f}",
            f"{len(tables['recommender_weights']):,}",
            f"{(tables['recommender_items'].nbytes + tables['recommender_weights'].nbytes) / 1e6:.1f}",
        )


def answering(spark, work: Path, output: Path) -> None:
    run = load(output)
    baskets = baskets_in(spark, inputs.journey_products(work)).cache()
    carts = baskets.orderBy("basket_id").limit(N_CARTS).repartition(2).cache()
    listed = [cart["items"] for cart in carts.collect()]
    heading("Complete Journey, all products", "Time")
    row("`load` and the first cart", f"{clocked(lambda: load(output).recommend(listed[0]))[0]:.2f} s")
    each = sorted(1e3 * clocked(run.recommend, cart)[0] for cart in listed)
    row(
        "a cart after that: median, 99th percentile",
        f"{each[N_CARTS // 2]:.2f} ms, {each[-N_CARTS // 100]:.2f} ms",
    )
    command = [sys.executable, "-m", "mba_spark", "recommend", output, *listed[0]]
    calls = [timed(command).seconds for _ in range(5)]
    row("`mba-spark recommend`, whole process, median of 5", f"{statistics.median(calls):.2f} s")

    def scoring_seconds(score):
        """After a few carts, so that neither side pays for starting up."""
        for some in (carts.limit(100), carts):
            seconds, _ = clocked(lambda some=some: score(some).write.format("noop").mode("overwrite").save())
        return seconds

    ours = scoring_seconds(lambda some: recommend_carts(some, run))
    row(f"`recommend_carts`, {N_CARTS:,} carts", f"{ours:.1f} s")
    settings = {"minSupport": (MLLIB_COUNT - 0.5) / baskets.count(), "minConfidence": MLLIB_CONFIDENCE}
    for name, estimator in (("mba_spark.ml", ml.FPGrowth), ("pyspark.ml.fpm", fpm.FPGrowth)):
        model = estimator(**settings, numPartitions=2).fit(baskets)
        # Cached, or MLlib's transform would mine again.
        model.freqItemsets.cache()
        n_rules = model.associationRules.cache().count()
        seconds = scoring_seconds(model.transform)
        row(f"`transform` of `{name}`, {n_rules:,} rules, the same carts", f"{seconds:.1f} s")
    print(f"\n`recommend_carts` is {seconds / ours:.1f} times as fast as MLlib's `transform`.")


def main(data: Path, work: Path) -> None:
    our_job(work, inputs.journey_products(work), "--only", "also_bought")
    with session() as spark:
        quality(spark, data)
        fitting(spark, data, work)
        answering(spark, work, work / "out")
