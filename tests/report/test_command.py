import shutil
import subprocess
import sys

import pytest

from mba_spark.cli import main

WITHOUT_SPARK = "import sys; sys.modules['pyspark'] = None; from mba_spark.cli import main; sys.exit(main())"


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run.folder, tmp_path / "run")


def test_the_same_page_is_built_again_without_spark(run, tmp_path):
    command = [sys.executable, "-c", WITHOUT_SPARK, "report", run.folder, "--to", tmp_path / "new"]
    subprocess.run(command, check=True)
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["report.html", "report.xlsx"]
    assert (tmp_path / "new" / "report.html").read_bytes() == run.read("report.html")


def test_the_files_of_the_run_are_replaced(run, copy):
    before = set(copy.iterdir())
    (copy / "report.html").write_text("old")
    assert main(["report", str(copy)]) == 0
    assert (copy / "report.html").read_bytes() == run.read("report.html")
    assert set(copy.iterdir()) == before


def test_a_run_without_a_selection_says_how_to_get_one(copy, capsys):
    (copy / "report.json").unlink()
    assert main(["report", str(copy)]) == 2
    assert "--only" in capsys.readouterr().err


def test_a_place_that_cannot_be_written_is_named(copy, capsys):
    assert main(["report", str(copy), "--to", str(copy / "manifest.json")]) == 2
    assert "cannot be written to" in capsys.readouterr().err
