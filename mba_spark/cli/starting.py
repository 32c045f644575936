"""`mba-spark init`: the files that a nightly job starts from."""

from argparse import Namespace
from importlib.resources import files
from pathlib import Path

from mba_spark.errors import ConfigError

_STARTERS = {
    "nightly.py": "nightly.py.txt",
    "nightly.toml": "nightly.toml",
    "cluster-requirements.txt": "cluster-requirements.txt",
}


def init(arguments: Namespace) -> None:
    folder = Path(arguments.folder)
    if taken := [name for name in _STARTERS if (folder / name).exists()]:
        raise ConfigError(
            f"{folder / taken[0]} exists already, and nothing was written. Name another folder."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, shipped in _STARTERS.items():
            (folder / name).write_bytes((files("mba_spark") / "starters" / shipped).read_bytes())
            print(folder / name)
    except OSError as error:
        raise ConfigError(f"{folder} cannot be written to: {error.strerror}.") from None
