"""What differs between a session with a JVM of its own and one over Spark Connect, which has no `sparkContext`."""

import secrets
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

import pyspark
from pyspark import SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

T = TypeVar("T")

_DESCRIPTION = "spark.job.description"


def context_of(spark: SparkSession) -> SparkContext | None:
    try:
        return spark.sparkContext
    except (PySparkException, NotImplementedError):
        return None


def is_local(spark: SparkSession) -> bool:
    """Whether the driver is the only executor."""
    context = context_of(spark)
    return context is not None and str(context.master).partition("[")[0] == "local"


def application_id(spark: SparkSession) -> str | None:
    # Managed platforms hide some settings.
    with suppress(PySparkException):
        return spark.conf.get("spark.app.id", None)
    return None


def session_id(spark: SparkSession) -> str:
    """Several Python objects can stand for one session."""
    return str(spark._jsparkSession.sessionUUID() if context_of(spark) else spark.session_id)  # type: ignore[attr-defined]


def new_tag() -> str:
    return f"mba-spark-{secrets.token_hex(8)}"


def in_other_thread(spark: SparkSession, work: Callable[[], T], tag: str) -> Callable[[], T]:
    """`work`, with this thread's job group, pool and tags for its Spark jobs, and with one more tag."""
    context = context_of(spark)

    def tagged() -> T:
        context.addJobTag(tag) if context else spark.addTag(tag)
        return work()

    if context and pyspark.__version__.startswith("3."):
        return pyspark.inheritable_thread_target(tagged)
    return pyspark.inheritable_thread_target(spark)(tagged)


def cancel_jobs(spark: SparkSession, tag: str) -> None:
    if context := context_of(spark):
        context.cancelJobsWithTag(tag)
    else:
        spark.interruptTag(tag)


@contextmanager
def interrupting_own_jobs(spark: SparkSession) -> Iterator[None]:
    """Ctrl-C cancels the jobs of the block and no others. PySpark's own handler would cancel them all."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    context, tag, handler = context_of(spark), new_tag(), signal.getsignal(signal.SIGINT)
    is_pysparks = (getattr(handler, "__module__", None) or "").startswith("pyspark.")
    is_replaced = is_pysparks or handler is signal.default_int_handler

    def cancel() -> None:
        with suppress(Exception):
            cancel_jobs(spark, tag)

    def on_interrupt(*_: object) -> None:
        # PySpark waits for a job even after an exception. And this thread may be in the middle of a call to the JVM.
        threading.Thread(target=cancel, daemon=True).start()
        raise KeyboardInterrupt

    try:
        context.addJobTag(tag) if context else spark.addTag(tag)
        if is_replaced:
            signal.signal(signal.SIGINT, on_interrupt)
        yield
    except BaseException as error:
        # PySpark reports the cancelled job in place of the interrupt.
        if interrupt := _interrupt_behind(error):
            cancel()
            raise interrupt from None
        raise
    finally:
        if is_replaced:
            signal.signal(signal.SIGINT, handler)
        # After a failure, the session may be gone.
        with suppress(Exception):
            context.removeJobTag(tag) if context else spark.removeTag(tag)


def _interrupt_behind(error: BaseException | None) -> KeyboardInterrupt | None:
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error


@contextmanager
def described(spark: SparkSession, title: str) -> Iterator[None]:
    """Name the block's jobs in Spark's UI and event log. Connect describes jobs itself, so there it is a tag."""
    text, undo = f"mba-spark: {title}", ExitStack()
    if context := context_of(spark):
        undo.callback(context.setLocalProperty, _DESCRIPTION, context.getLocalProperty(_DESCRIPTION))  # type: ignore[arg-type]
        context.setJobDescription(text)
    else:
        undo.callback(spark.removeTag, tag := text.replace(",", ""))
        spark.addTag(tag)
    try:
        yield
    finally:
        # After a failure, the session may be gone.
        with suppress(Exception):
            undo.close()


def session_settings(spark: SparkSession) -> dict[str, str]:
    if context_of(spark) is None:
        return dict(spark.conf.getAll)
    # Spark 3.5 has no `getAll` in Python.
    pairs = spark._jsparkSession.conf().getAll().mkString("\0").split("\0")
    return dict(pair.split(" -> ", 1) for pair in pairs)
