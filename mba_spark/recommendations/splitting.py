"""Dividing baskets into those to fit on and those to test on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mba_spark.baskets.census import NO_DAY
from mba_spark.baskets.cleaning import key_columns
from mba_spark.baskets.packed import Baskets
from mba_spark.engine.arrays import stable_hash, to_numpy
from mba_spark.recommendations.links import Array


@dataclass(frozen=True)
class Split:
    """Each function flags some of a block's baskets. `how` says which, in words."""

    is_earlier: Callable[[pa.Table], Array]
    is_later: Callable[[pa.Table], Array]
    how: str


def split_baskets(baskets: Baskets, test_share: float, seed: int) -> Split:
    """By whole days where most baskets have a date and there are several days; otherwise by lot."""
    by_day = dict(sorted(baskets.ledger.of("day").items()))
    so_far = np.cumsum(list(by_day.values()))
    if len(by_day) < 2 or 2 * so_far[-1] < baskets.census.n_baskets:
        return Split(
            lambda block: draws(block, seed) >= test_share,
            lambda block: draws(block, seed) < test_share,
            f"at random, seed {seed}",
        )
    first = list(by_day)[1 + int(np.abs(1 - so_far[:-1] / so_far[-1] - test_share).argmin())]
    number = int(np.datetime64(first, "D").astype(np.int64))
    # A basket with no date may be a later one, so it is on neither side.
    return Split(
        lambda block: to_numpy(block["day"], np.int32, number) < number,
        lambda block: to_numpy(block["day"], np.int32, NO_DAY) >= number,
        f"by day, tested from {first}",
    )


def draws(block: pa.Table, seed: int, *, salt: int = 0) -> Array:
    """A number in [0, 1) for each basket, from its key alone. Another `salt` gives independent ones."""
    constants = [pa.array(np.full(len(block), value % 2**63, np.int64)) for value in (seed, salt)]
    # As text, since one receipt number is text in a CSV file and an integer in Parquet.
    keys = [block[name].cast(pa.string()) for name in key_columns(block)]
    hashes = stable_hash([*keys, *constants])
    return (hashes >> np.uint64(11)) / 2.0**53
