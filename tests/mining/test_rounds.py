from types import SimpleNamespace

import pyarrow as pa

from mba_spark.mining import counting


def test_each_candidate_is_in_one_round_though_its_table_is_made_again_in_another_order():
    itemsets = [[first, second] for first in range(10) for second in range(first)]

    def share(turn, in_order):
        table = pa.table({"codes": pa.array(in_order, pa.list_(pa.int32()))})
        return counting._share(SimpleNamespace(map=lambda step: step(table)), turn, 2)["codes"].to_pylist()

    first, second = share(0, itemsets), share(1, itemsets[::-1])
    assert first and second and sorted(first + second) == itemsets
