"""Spark's failures in a few lines. Its own messages run to hundreds."""

import os
import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import pyspark
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from mba_spark.engine.application import session_settings
from mba_spark.errors import ConfigError, InputError, MbaError, SparkFailed, unreadable, without_password

_UNREADABLE = re.compile(r"(?:error while reading file|cannot be converted in file) (\S+?)\.?\s")
_BAD_VALUE = re.compile(r"\[(?:CAST_INVALID_INPUT|DIVIDE_BY_ZERO|CANNOT_PARSE_TIMESTAMP)\] (.*?\.)\s")
_QUOTED_DATA = re.compile(
    r"(?:(?<=The value )|(?<=Text )|(?<=Unrecognized token ))'.*?'(?=[ :])"
    r"|(?:(?<=in record parsing: )|(?<=\[Source: )).*"
)
_NAMES_A_SECRET = re.compile(
    r"(?i)(secret|password|passwd|token|credential|key|authorization)$|\.(account\.key|secret|fixed\.token|sas)\."
)
# A shorter value, such as "true", would be found in many a harmless word.
_SHORTEST_SECRET = 6


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    """Some faults of the input show only once Spark reads that far."""
    try:
        yield
    except (Py4JError, PySparkException) as error:
        if file := _UNREADABLE.search(str(error)):
            raise unreadable(file[1], _root_cause(error)) from None
        if value := _BAD_VALUE.search(str(error)):
            raise InputError(
                f"cleaning.keep_where or input.query fails on a line: {without_data(value[1])}\n"
                "Use try_cast or try_divide."
            ) from None
        raise


@contextmanager
def explaining_failures(*, in_full: bool) -> Iterator[None]:
    """A Java error can be read only while its JVM runs, so it becomes text here."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (Py4JError, PySparkException, OSError) as error:
        refuse_newer_java(str(error))
        cause = _root_cause(error)
        cure = "Give Spark more memory with spark.memory. " if "OutOfMemory" in cause else ""
        more = traceback.format_exc().expandtabs() if in_full else "Run with --verbose for the whole error."
        what = "The run" if isinstance(error, OSError) else "Spark"
        raise SparkFailed(f"{what} failed: {cause}\n{cure}{more}") from None


@contextmanager
def hiding_credentials(spark: SparkSession | None, conf: Mapping[str, object]) -> Iterator[None]:
    """Drivers and servers quote what they were given. Take each secret that is configured out of our errors.

    An error of another kind is not ours to change, and is only given the words that `cause_of` will use.
    """
    try:
        yield
    except Exception as error:
        known = [*os.environ.items(), *conf.items()]
        with suppress(Exception):
            known += session_settings(spark).items() if spark else ()
        found = {str(value) for key, value in known if _NAMES_A_SECRET.search(key)}
        is_ours = isinstance(error, MbaError)
        text = str(error) if is_ours else _described(error)
        for secret in sorted(found, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) >= _SHORTEST_SECRET else text
        if is_ours:
            error.args = (text,)
        else:
            vars(error)["mba_spark_cause"] = text
        raise


def cause_of(error: BaseException) -> str:
    """Why a run ended, in a few lines."""
    return (
        str(error) if isinstance(error, MbaError) else vars(error).get("mba_spark_cause") or _described(error)
    )


def refuse_newer_java(said: str) -> None:
    """The Hadoop of older Sparks calls a method that Java 23 turned off."""
    if "UnsupportedOperationException: getSubject" in said:
        raise ConfigError(
            f"This Java is too new for Spark {pyspark.__version__}. Install Java 17, and set JAVA_HOME to it."
        ) from None


def _described(error: BaseException) -> str:
    is_sparks = isinstance(error, Py4JError | PySparkException)
    return without_password(
        _root_cause(error) if is_sparks else f"{type(error).__name__}: {error}".strip(": ")
    )


def _root_cause(error: BaseException) -> str:
    # Spark Connect ends its message with the bare name of a class, which says less.
    text = re.sub(r"\nJVM stacktrace:\n.*", "", str(error))
    causes = re.findall(r"^(?:Caused by)?: (.+)$|^([\w.]+(?:Error|Exception)\b.*)$", text, re.MULTILINE)
    return without_data("".join(causes[-1]) if causes else text.strip().partition("\n")[0])[:400]


def without_data(message: str) -> str:
    """Spark quotes the value or the record that it cannot read, which may name a customer."""
    return _QUOTED_DATA.sub("***", message)
