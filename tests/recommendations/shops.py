"""Small shops to fit on."""

import random

from mba_spark.baskets.frames import pack_frame

T = [list(word) for word in ("abc", "abc", "ab", "ac", "d")]


def packed(spark, rows, schema="items array<string>", partitions=2):
    """Rows are lists of items, or tuples that follow `schema`."""
    rows = [row if isinstance(row, tuple) else (row,) for row in rows]
    frame = spark.createDataFrame(rows, schema).coalesce(partitions)
    return pack_frame(frame, use=("time", "day", "customer"))


def themed_baskets(n_baskets, seed):
    """Each basket draws on one of eight themes of six items, and may add the item `bag`."""
    lot = random.Random(seed)
    baskets = []
    for _ in range(n_baskets):
        theme = lot.randrange(8)
        items = {f"{theme}-{lot.choices(range(6), range(1, 7))[0]}" for _ in range(lot.randint(1, 4))}
        baskets.append(sorted(items) + ["bag"] * (lot.random() < 0.3))
    return baskets
