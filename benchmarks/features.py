"""What each table adds to a run of itemsets and rules, and how soon an exploding support is refused."""

from pathlib import Path

from benchmarks import inputs
from benchmarks.timing import heading, last_manifest, mining, our_job, row


def main(data: Path, work: Path) -> None:
    shop = inputs.shop(work, 1_000_000)
    journey = (
        "--products",
        inputs.journey_file("products"),
        "--amount-col",
        "sales_value",
        "--discount-col",
        "retail_disc",
    )
    cases = {
        "Complete Journey, count 20": (inputs.journey_file("transactions"), 20, journey),
        "1 million generated, count 50": (shop / "lines", 50, ("--products", shop / "products.parquet")),
    }
    columns: list[dict[str, float]] = []
    for lines, min_count, options in cases.values():
        times = {
            "Whole run of itemsets and rules": our_job(work, lines, *options, *mining(min_count)).seconds
        }
        times["Whole default run"] = our_job(work, lines, *options, *mining(min_count)[:-2]).seconds
        columns.append(times | last_manifest(work)["timings"])
    heading("Seconds", *cases)
    for stage in columns[0]:
        row(stage, *(times.get(stage, "") for times in columns))

    heading("Findings", "Itemsets and rules, s", "With findings, s", "Added")
    with_all_columns = [(title, lines, min_count) for title, (lines, min_count, _) in cases.items()]
    for title, lines, min_count in [
        *with_all_columns,
        ("Complete Journey, basket and item alone", inputs.journey_products(work), 20),
        ("1 million, basket and item alone", inputs.generated(work, 1_000_000), 50),
    ]:
        plain, more = (
            our_job(work, lines, *mining(min_count, only)).seconds
            for only in ("itemsets,rules", "itemsets,rules,findings")
        )
        row(title, plain, more, f"{more / plain - 1:.0%}")

    heading("Segments by store", "Segments", "Support", "Rules", "Unsegmented run, s", "Segmented run, s")
    for (title, (lines, _, _)), store, support in zip(
        cases.items(), ("store_id", "store"), (0.01, 0.005), strict=True
    ):
        options = "--min-support", support, "--min-confidence", 0.3, "--only"
        plain = our_job(work, lines, *options, "itemsets,rules").seconds
        split = our_job(work, lines, *options, "segment_rules", "--segment-by", store).seconds
        manifest = last_manifest(work)
        row(
            title.split(",")[0],
            len(manifest["audit"]["stores"]),
            str(support),
            f"{manifest['tables']['segment_rules']:,}",
            plain,
            split,
        )

    heading("Refusal", "Seconds")
    row(
        "For comparison: Bakery, itemsets and rules",
        our_job(work, inputs.bakery(work, data), *mining(24)).seconds,
    )
    row(
        "Online Retail at count 5",
        our_job(work, inputs.online_retail(work, data), *mining(5), status=3).seconds,
    )
    chess = data / "fimi" / "chess.dat"
    row("Chess at count 300", our_job(work, chess, "--layout", "baskets", *mining(300), status=3).seconds)
