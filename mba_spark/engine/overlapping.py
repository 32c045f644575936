"""Several pieces of work at once, so that the executors go on with one while the driver plans another."""

from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import TypeVar

from pyspark.sql import SparkSession

from mba_spark.engine.application import cancel_jobs, in_other_thread, new_tag

T = TypeVar("T")

# The driver holds what each piece holds, and more gain nothing on few cores.
_AT_ONCE = 3
_CANCEL_EVERY_SECONDS = 0.1


def overlapped(
    spark: SparkSession, work: Callable[[str], T], waits_for: Mapping[str, Collection[str]]
) -> dict[str, T]:
    """`work` of each name. Names start in their order, each once those among them that it waits for are done.

    The first error ends the Spark jobs of the others, and is raised when they have all stopped.
    """
    tag, waiting = new_tag(), list(waits_for)
    running: dict[Future[T], str] = {}
    done: dict[str, T] = {}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            while waiting or running:
                unfinished = {*waiting, *running.values()}
                ready = [name for name in waiting if unfinished.isdisjoint(waits_for[name])]
                for name in ready[: _AT_ONCE - len(running)]:
                    running[pool.submit(in_other_thread(spark, partial(work, name), tag))] = name
                    waiting.remove(name)
                assert running, "some names wait for each other"
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    done[running.pop(future)] = future.result()
        finally:
            # A piece that is between two jobs starts the next, so once is not enough.
            while not all(future.done() for future in running):
                with suppress(Exception):
                    cancel_jobs(spark, tag)
                wait(running, _CANCEL_EVERY_SECONDS)
    return {name: done[name] for name in waits_for}
