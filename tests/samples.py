"""Small inputs, and ways to read results back."""

import csv
import random

T = ["abc", "abc", "ab", "ac", "d"]


def frame(spark, baskets, partitions=2):
    """Baskets as a DataFrame. A letter of a word is an item."""
    rows = [(None if basket is None else list(basket),) for basket in baskets]
    return spark.createDataFrame(rows, "items array<string>").coalesce(partitions)


def random_baskets(seed, n_baskets=60, items="abcdefg", planted=()):
    """Baskets of varied size. With each planted word, its first letter mostly brings the others."""
    rng = random.Random(seed)
    baskets = []
    for _ in range(n_baskets):
        density = rng.uniform(0.05, 0.5)
        basket = {item for item in items if rng.random() < density} or {rng.choice(items)}
        for word in planted:
            if word[0] in basket and rng.random() < 0.8:
                basket |= set(word)
        baskets.append("".join(sorted(basket)))
    return baskets


def counts(itemsets):
    rows = itemsets.collect()
    found = {tuple(row["items"]): row["freq"] for row in rows}
    assert len(found) == len(rows)
    return found


def by_rule(rules):
    rows = rules.collect()
    found = {(tuple(row["antecedent"]), tuple(row["consequent"])): row for row in rows}
    assert len(found) == len(rows)
    return found


def rule_counts(rules):
    return {key: (row.freq, row.antecedent_freq, row.consequent_freq) for key, row in by_rule(rules).items()}


def reference(data, name):
    return list(csv.DictReader((data / "expected" / f"{name}.csv").read_text().splitlines()))


def labels(text):
    return tuple(sorted(text.split("|")))


def write_lines(path, baskets):
    lines = [f"{number},{item}" for number, basket in enumerate(baskets) for item in basket]
    path.write_text("\n".join(["basket_id,item", *lines]) + "\n")
    return path
