"""The defaults and bounds that the settings and the Python functions share."""

from typing import Final

MIN_CONFIDENCE = 0.1
MIN_CUSTOMERS = 5
NEIGHBOURS = 20
RECOMMENDED = 5
SEGMENT_ITEMS = 20

SUBSTITUTE_ITEMS = 3_000
SUBSTITUTE_MAX_LIFT = 0.7

CLUSTER_ITEMS = 40
MOST_CLUSTER_ITEMS = 2_000
CLUSTER_METHOD: Final = "ward"
N_CLUSTERS = 8

TEST_SHARE = 0.2
EVALUATED_TOP_K = 10

# The audit names a day that differs from the same weekday by more than this share.
DAY_SWING = 0.4

BASKET_ITEMS = 10_000
# What a table that the user did not size may hold before it raises its threshold.
BUDGET = 1_000_000
LIMIT = 50_000_000
# A task numbers its tree's records with 32 bits.
HIGHEST_LIMIT = 2_000_000_000
