"""The package as a zip file, as `--py-files` ships it. tests/deployed sends one to a cluster."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mba_spark

USE_A_KERNEL = """
import numpy as np
from mba_spark.engine.tuning import IN_LOCAL_MODE
from mba_spark.kernels import rows

assert ".zip" in rows.__file__ and "spark.python.daemon.module" not in IN_LOCAL_MODE
rows.tid_lists(np.array([0, 1], np.uint32), np.ones(2, bool))
print(sum(rows.tid_lists.stats.cache_hits.values()))
"""


@pytest.mark.slow
def test_kernels_compile_once_wherever_the_zip_file_is_put_and_need_no_cache(tmp_path):
    package = Path(mba_spark.__file__).parent
    archive = shutil.make_archive(tmp_path / "mba_spark", "zip", package.parent, package.name)

    def cache_hits(application, cache):
        (tmp_path / application).mkdir()
        env = {"PYTHONPATH": shutil.copy(archive, tmp_path / application), "XDG_CACHE_HOME": str(cache)}
        env = os.environ | env | {"NUMBA_CACHE_DIR": ""}
        return int(subprocess.check_output([sys.executable, "-c", USE_A_KERNEL], env=env, cwd=tmp_path))

    assert [cache_hits(night, tmp_path / "cache") for night in ("first", "second")] == [0, 1]
    assert cache_hits("no folder can be made in a file", archive) == 0
