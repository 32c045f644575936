"""A kernel that is compiled ahead for other types than a run uses would be compiled twice."""

import numba
import pytest

import mba_spark as mba
from mba_spark.demo.lifelike import LifelikeShop
from mba_spark.engine.blocks import Blocks
from mba_spark.kernels import ahead


@pytest.mark.slow
def test_a_run_calls_each_kernel_with_the_types_that_were_compiled_ahead(spark, tmp_path):
    def others(_):
        """In a worker, which keeps the kernels that it has been asked for."""
        for kernel, arguments in ahead.examples().items():
            found = set(kernel.signatures) - {tuple(map(numba.typeof, arguments))}
            yield from ((kernel.__name__, str(types)) for types in found)

    LifelikeShop(6000).write(tmp_path)
    only = ["complements", "changes", "substitutes", "next_visit"]
    mba.run(
        {"input": {"path": str(tmp_path / "lines")}, "output": {"path": str(tmp_path), "only": only}},
        spark=spark,
    )
    assert Blocks.tasks(spark, 4).flat_map(others).collect() == []
