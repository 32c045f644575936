"""`report`: the page and the workbook again from a stored run, without Spark."""

import json
import secrets
from argparse import Namespace
from contextlib import suppress
from typing import Any

from mba_spark.cli.terminal import printable
from mba_spark.errors import ConfigError, InputError
from mba_spark.report.building import SELECTION, build
from mba_spark.stored import file_system, load


def report(arguments: Namespace) -> None:
    run = load(arguments.output)
    try:
        selection = json.loads(run.read(SELECTION))
    except FileNotFoundError:
        raise InputError(
            f"{run.folder} has no {SELECTION} to draw a report from.\n"
            "Run again without --only, or with report among its names."
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"{run.folder}/{SELECTION} cannot be read: {error}") from None
    files = build(selection, run.manifest)
    try:
        system, folder = file_system(arguments.to) if arguments.to else (run.system, run.folder)
        system.create_dir(folder)
        for name, content in files.items():
            _replace(system, folder, name, content)
            print(printable(f"{folder}/{name}"))
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"The report cannot be written to {arguments.to or run.folder}: {error}\nChoose a folder with --to."
        ) from None


def _replace(system: Any, folder: str, name: str, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = f"{folder}/.{name}.{secrets.token_hex(4)}"
    try:
        with system.open_output_stream(draft) as stream:
            stream.write(content)
        system.move(draft, f"{folder}/{name}")
    except BaseException:
        with suppress(OSError):
            system.delete_file(draft)
        raise
