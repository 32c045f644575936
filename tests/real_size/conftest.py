import pytest

pytest.register_assert_rewrite("tests.real_size.cases")

import mba_spark as mba  # noqa: E402
from tests.real_size import files  # noqa: E402
from tests.real_size.cases import Case  # noqa: E402


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Where the shop's files are written."""
    return tmp_path_factory.mktemp("real_size")


@pytest.fixture(scope="module")
def analysis(spark, folder):
    with mba.Analysis(settings={"input.path": files.parquet(folder)}, spark=spark) as opened:
        yield opened


@pytest.fixture
def case(request):
    """See `cases`. A setting counts as tested only if it reached the job."""
    case = Case(request.param, request)
    yield case
    unused = {key for key, value in request.param.items() if value is not None} - case.passed
    assert not unused, f"The case never gave the job {sorted(unused)}."
