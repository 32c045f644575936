"""Is an association stronger in one set of baskets than in another?"""

import numpy as np

from mba_spark.kernels.rows import Array
from mba_spark.kernels.tails import binomial_tails


def stronger_here(freq: Array, expected: Array, freq_elsewhere: Array, expected_elsewhere: Array) -> Array:
    """One-sided p-values. With equal lifts, each basket falls here in proportion to the expected counts."""
    total = expected + expected_elsewhere
    share = np.divide(expected, total, np.ones(len(total)), where=total > 0)
    return binomial_tails(freq.astype(np.float64), (freq + freq_elsewhere).astype(np.float64), share)
