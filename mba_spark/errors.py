"""Errors that a user can cure. Each message names the place, the cause and the cure."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@\s]*:[^@\s]*@(?:[^/@\s]*@)*|(?<=:thin:)[^/@\s]+/[^@\s]+(?=@)")
# After a slash, a name such as store_key is a partition's.
_SECRET_PARAMETER = re.compile(
    r"(?i)((?:[?&;][\w.-]*(?:password|pwd|secret|token|sig|signature|credential|key)|[:,/](?:password|pwd))=)"
    r"(?:\{[^}]*\}|[^&;\s\"']+)"
)
# After a slash, the same shape is a part of a URI.
_EMAIL = re.compile(r"(?<![\w.+/-])[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-zA-Z]{2,}")


def without_password(text: str) -> str:
    """Some text, less the user and password of each URI in it, and less parameters such as `token`."""
    return _SECRET_PARAMETER.sub(r"\1***", _USER_AND_PASSWORD.sub("", text))


class MbaError(Exception):
    """A problem that is told in plain lines, with no stack trace."""

    exit_status = 2

    def __init__(self, message: str) -> None:
        # Messages end up in logs and status records, and a misplaced cell may hold a customer's address.
        super().__init__(_EMAIL.sub("***", without_password(message)))


class ConfigError(MbaError, ValueError):
    """A setting or argument is wrong."""


class InputError(MbaError, ValueError):
    """The input cannot be read as asked."""


class EmptyWindow(InputError):
    """No part of the input belongs to the window's days."""

    def __init__(self, place: str, days: tuple[date, date], detail: str) -> None:
        super().__init__(
            f"{place} gives no basket from {days[0]} to {days[1]}. {detail}\nCheck --run-date and --window-days."
        )


class LimitExceeded(MbaError):
    """The work would pass a stated limit."""

    exit_status = 3


class GateFailed(MbaError):
    """A quality gate stopped the run."""

    exit_status = 3


class SparkFailed(MbaError):
    """Spark could not finish, for a reason outside the settings and the input."""

    exit_status = 1


def unreadable(file: str, cause: str) -> InputError:
    return InputError(
        f"{file} cannot be read: {cause}\n"
        "Check that it is whole, and has the same columns and types as the other files."
    )


_KINDS = {kind.__name__: kind for kind in (ConfigError, InputError, LimitExceeded, SparkFailed)}
_IN_TRANSIT = re.compile(r"mba-spark (\w+) <([0-9a-f]+)>")


@contextmanager
def sent_to_driver() -> Iterator[None]:
    """On an executor: mark our errors so that they survive Spark, which passes on only their text."""
    try:
        yield
    except MbaError as error:
        payload = str(error).encode(errors="replace").hex()
        raise RuntimeError(f"{error}\nmba-spark {type(error).__name__} <{payload}>") from None


@contextmanager
def received_from_executors() -> Iterator[None]:
    """On the driver: raise again the error that `sent_to_driver` marked."""
    try:
        yield
    except Exception as error:
        if marked := _IN_TRANSIT.search(str(error)):
            raise _KINDS[marked[1]](bytes.fromhex(marked[2]).decode()) from None
        raise
