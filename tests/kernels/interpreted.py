"""Runs pytest with the kernels as plain Python, and fails if one of them is never called.

python -m tests.kernels.interpreted TEST...
"""

import os
import sys
from functools import wraps
from importlib import import_module
from pkgutil import iter_modules

import pytest

never_called = set()


def watched(function):
    """Stands in for the decorators that compile a function."""
    never_called.add(name := f"{function.__module__}.{function.__name__}")

    @wraps(function)
    def call(*arguments, **named):
        never_called.discard(name)
        return function(*arguments, **named)

    return call


def main(tests):
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    from mba_spark import kernels
    from mba_spark.kernels import jit

    jit.kernel = jit.step = watched
    for module in iter_modules(kernels.__path__):
        import_module(f"{kernels.__name__}.{module.name}")
    assert "mba_spark.kernels.eclat.walk_prefixes" in never_called, "the kernels were imported too early"
    assert pytest.main(["-q", "-p", "no:cacheprovider", *tests]) == pytest.ExitCode.OK
    assert not never_called, f"No test called {', '.join(sorted(never_called))}"


if __name__ == "__main__":
    main(sys.argv[1:])
