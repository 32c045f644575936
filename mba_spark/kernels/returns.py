"""Matching returns to the purchases that they undo."""

from typing import NamedTuple

import numpy as np

from mba_spark.kernels.jit import kernel
from mba_spark.kernels.rows import Array

# Quantities may be weights, whose sums are not exact.
TINY = 1e-9
_ANONYMOUS_SECONDS = 24 * 3600
_LOOK_BACK = 10_000


class Entries(NamedTuple):
    """Net quantities by receipt, sorted by `account` (one customer's one item) and then by time."""

    account: Array
    anonymous: Array
    seconds: Array
    quantity: Array
    amount: Array


@kernel
def undone_shares(entries: Entries) -> Array:
    """For a purchase, the share that was returned later; for a return, the share that found a purchase.

    A return takes the latest purchase of the same quantity, or else eats into the latest purchases.
    With no customer, only a mirror image within a day counts: that is a cancelled order.
    """
    left = np.abs(entries.quantity)
    start = 0
    for entry in range(len(left)):
        if entries.account[entry] != entries.account[start]:
            start = entry
        if entries.quantity[entry] >= 0:
            continue
        for exact in (True, False):
            for bought in range(entry - 1, max(start, entry - _LOOK_BACK) - 1, -1):
                if left[entry] < TINY:
                    break
                if entries.quantity[bought] <= 0 or (exact and abs(left[bought] - left[entry]) > TINY):
                    continue
                if entries.anonymous[entry] and not (
                    exact
                    and abs(entries.amount[bought] + entries.amount[entry]) < 0.005
                    and entries.seconds[entry] - entries.seconds[bought] <= _ANONYMOUS_SECONDS
                ):
                    continue
                taken = min(left[bought], left[entry])
                left[bought] -= taken
                left[entry] -= taken
    for entry in range(len(left)):
        left[entry] = 1.0 if left[entry] < TINY else 1 - left[entry] / abs(entries.quantity[entry])
    return left
