"""Arrays that travel through Spark in blocks.

Spark is slow for each row and fast for each byte. So between our stages a row is a whole block of
arrays, pickled into binary cells. Only the DataFrame API is used, which keeps Spark Connect working.

Spark runs a task again when an executor is lost, and requires the same output. So a step must be a function of its
values alone, with no clock, chance or threads. `exchange` delivers those values in a fixed order.
"""

import gc
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from inspect import signature
from math import isqrt
from typing import Any, Generic, NamedTuple, TypeVar

import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from mba_spark.engine.application import context_of, is_local
from mba_spark.engine.pickling import ROW, joined, pickled, unpickled
from mba_spark.errors import InputError, SparkFailed, received_from_executors, sent_to_driver

T = TypeVar("T")
U = TypeVar("U")

_MOST_COLLECTED = 16
_GUESSED_CORES = 8
# Beyond this many partitions, a second shuffle costs less than a block for each pair of tasks.
_MOST_DIRECT = 256
# The routes of stored rows.
_VALUE, _NOTE, _FINGERPRINT = 0, 1, 2
# Unlike a task's partition id, this number does not shift when the partition is computed inside a union.
_PARTITION = "spark_partition_id() as partition"
_ROUTES: dict[int, list[int]] = {}


@dataclass(frozen=True)
class Blocks(Generic[T]):
    """A lazy, partitioned stream of Python values. Chained steps run in one Python worker."""

    frame: DataFrame
    read: Callable[[Iterator[pa.RecordBatch]], Iterable[T]]

    @staticmethod
    def of(frame: DataFrame) -> "Blocks[pa.RecordBatch]":
        """The rows of a DataFrame, as Arrow batches."""
        return Blocks(frame, iter)

    @staticmethod
    def tasks(spark: SparkSession, n_tasks: int) -> "Blocks[int]":
        """The numbers from 0, each in a partition of its own."""
        return Blocks.of(spark.range(n_tasks, numPartitions=n_tasks)).map(
            lambda batch: batch["id"][0].as_py()
        )

    @staticmethod
    def made_by(spark: SparkSession, make: Callable[[], Iterable[U]]) -> "Blocks[U]":
        """One partition of values, made on an executor."""
        return Blocks.tasks(spark, 1).flat_map(lambda _: make())

    @property
    def spark(self) -> SparkSession:
        return self.frame.sparkSession

    def pipe(self, step: Callable[[Iterator[T]], Iterable[U]]) -> "Blocks[U]":
        """Run `step` once over the values of each partition."""
        read = self.read
        return Blocks(self.frame, lambda batches: step(iter(read(batches))))

    def map(self, step: Callable[[T], U]) -> "Blocks[U]":
        return self.pipe(lambda values: map(step, values))

    def flat_map(self, step: Callable[[T], Iterable[U]]) -> "Blocks[U]":
        return self.pipe(lambda values: (result for value in values for result in step(value)))

    def to_frame(self: "Blocks[Any]", schema: StructType) -> DataFrame:
        """Values that are Arrow tables or batches, as rows."""
        read, target = self.read, arrow_schema(schema)

        def batches_out(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            _spare_imports_from_collection()
            with sent_to_driver():
                for value in read(batches):
                    yield from conformed(value, target).to_batches()

        return self.frame.mapInArrow(batches_out, schema)

    def store(self) -> "Stored[T]":
        """Keep the values once they are computed. A step may yield a `Note` among them for the driver."""
        # Spark answers a plan from the cache of an equal one, even if the input has changed since.
        # A condition that always holds makes this plan like no other, and costs nothing.
        rows = self._rows().where(f"'{secrets.token_hex(8)}' is not null")
        return Stored(rows.persist(StorageLevel.MEMORY_AND_DISK_DESER))

    def store_checked(self, fingerprint: Callable[[T], int]) -> "Stored[T]":
        """Compute and keep values that come from an input, and refuse to read them back if they have changed.

        Spark computes a stored block again when it is lost or released, and after an insert into its table. The
        driver's counts would then belong to other data. So the driver keeps each block's fingerprint.
        """
        stored = self.pipe(partial(_with_fingerprints, fingerprint)).store()
        try:
            with received_from_executors():
                found = (
                    stored.frame.where(f"route = {_FINGERPRINT}").selectExpr(_PARTITION, "slice").collect()
                )
        except BaseException:
            stored.unpersist()
            raise
        return Stored(stored.frame, frozenset((partition, bytes(mark)) for partition, mark in found))

    def unchecked(self) -> "Blocks[T]":
        """Values of `store_checked` that may follow a change of the input, since no earlier count is used."""
        return Blocks(self.frame.where(f"route != {_FINGERPRINT}"), self.read)

    def union(self, other: "Blocks[T]") -> "Blocks[T]":
        return Blocks(self._rows().union(other._rows()), unpickled)

    def collect(self) -> list[T]:
        rows = self._rows().select("left", "slice")
        with received_from_executors():
            # Only newer versions of Spark have the quicker way.
            has_arrow = hasattr(rows, "toArrow")
            return list(unpickled(rows.toArrow().to_batches()) if has_arrow else joined(rows.collect()))

    def fold(self, merge: Callable[[list[T]], T], *, partitions: int | None) -> T:
        """Merge all values into one, in a tree: no task, nor the driver, receives those of many partitions."""

        def merged(values: Iterator[T]) -> Iterator[T]:
            held: list[T] = []
            for value in values:
                held = [*held, value] if len(held) < _MOST_COLLECTED else [merge(held), value]
            if held:
                yield merge(held)

        few = self if self.read is unpickled else self.pipe(merged)
        partitions = partitions or _MOST_COLLECTED * cores(self.spark)
        while partitions > _MOST_COLLECTED:
            partitions = -(-partitions // _MOST_COLLECTED)
            few = exchange(few.map(partial(_by_origin, partitions)), partitions=partitions).pipe(merged)
        return merge(few.collect())

    def _rows(self) -> DataFrame:
        return self.frame if self.read is unpickled else self.map(_stored_row).pipe(pickled).to_frame(ROW)


@dataclass(frozen=True)
class Rows:
    """A stage's table, in the form that it was made in: blocks or a table of the driver's skip Spark's rows."""

    content: "Blocks[pa.Table] | DataFrame | pa.Table"
    schema: StructType

    @staticmethod
    def of(table: "DataFrame | pa.Table") -> "Rows":
        return Rows(table, _spark_schema(table.schema) if isinstance(table, pa.Table) else table.schema)


def as_frame(rows: Rows, spark: SparkSession | None = None) -> DataFrame:
    """Only a table of the driver's needs to be told the session."""
    if isinstance(rows.content, pa.Table):
        return frame_of(spark or SparkSession.active(), rows.content)
    return rows.content.to_frame(rows.schema) if isinstance(rows.content, Blocks) else rows.content


def arrow_schema(schema: StructType) -> pa.Schema:
    """Instants are in UTC. Only newer versions of Spark ask."""
    zone: dict[str, Any] = {"timezone": "UTC"} if "timezone" in signature(to_arrow_schema).parameters else {}
    return to_arrow_schema(schema, **zone)


def conformed(table: Any, schema: pa.Schema) -> pa.Table:
    """Columns are taken by name, and cast."""
    return pa.table([table[name] for name in schema.names], schema.names).cast(schema)


class Note(NamedTuple):
    """A small summary of a partition, stored beside its values so that it costs no second pass."""

    value: Any


class _Fingerprint(NamedTuple):
    value: int


@dataclass(frozen=True)
class Stored(Generic[T]):
    frame: DataFrame
    # Of `store_checked`: each fingerprint as it was first stored, with the number of its partition.
    fingerprints: frozenset[tuple[int, bytes]] | None = None

    @property
    def values(self) -> Blocks[Any]:
        if self.fingerprints is None:
            return Blocks(self.frame.where(f"route = {_VALUE}"), unpickled)
        rows = self.frame.where(f"route != {_NOTE}").selectExpr("*", _PARTITION)
        return Blocks(rows, partial(_unchanged, self.fingerprints))

    @property
    def notes(self) -> Blocks[Any]:
        return Blocks(self.frame.where(f"route = {_NOTE}"), unpickled)

    def unpersist(self) -> None:
        self.frame.unpersist()


def exchange(*sources: Blocks[tuple[int, Any]], partitions: int) -> Blocks[Any]:
    """Send each `(partition, value)` to exactly that partition.

    Values arrive in the order of their sources, then of the tasks that sent them, and then as they were sent.
    """
    routes = _routes(sources[0].spark, partitions)

    def send(turn: int, values: Iterator[tuple[int, Any]]) -> Iterator[pa.RecordBatch]:
        return pickled(((routes[to], value) for to, value in values), turn << 56 | _task_number() << 32)

    def check_route(batch: pa.RecordBatch) -> pa.RecordBatch:
        meant = zip(batch["partition"].to_pylist(), batch["route"].to_pylist(), strict=True)
        if any(routes[partition] != route for partition, route in meant):
            raise SparkFailed(
                "Spark sent a block to another partition than its function hash() names, so counts would be lost.\n"
                "Turn off any plug-in that replaces Spark's shuffle, and run again."
            )
        return batch

    frames = (source.pipe(partial(send, turn)).to_frame(ROW) for turn, source in enumerate(sources))
    # Spark fetches a shuffle in any order, which would change dictionaries and the last digits of sums.
    rows = reduce(DataFrame.union, frames).repartition(partitions, "route").sortWithinPartitions("place")
    return Blocks(rows.selectExpr("*", _PARTITION), lambda batches: unpickled(map(check_route, batches)))


def relayed(
    stream: Blocks[T],
    split: Callable[[T, int], Iterable[tuple[int, T]]],
    join: Callable[[Iterator[T]], Iterable[T]],
    partitions: int,
) -> Blocks[T]:
    """The same content, placed so that `split(value, partitions)` gives few parts.

    `split` must deal by ranges of a hash, and `join` must put the parts together again. With n tasks on each side
    an exchange makes n² blocks. Through relays that each serve √n targets, the two make 2n√n.
    """
    if partitions <= _MOST_DIRECT:
        return stream
    n_ranges = isqrt(partitions)
    n_lanes = partitions // n_ranges

    def send(value: T) -> Iterator[tuple[int, T]]:
        lane = _task_number() % n_lanes
        return ((number * n_lanes + lane, part) for number, part in split(value, n_ranges))

    return exchange(stream.flat_map(send), partitions=n_ranges * n_lanes).pipe(join)


def frame_of(spark: SparkSession, table: pa.Table) -> DataFrame:
    """A small table of the driver's as a DataFrame."""
    return Blocks.made_by(spark, lambda: [table]).to_frame(_spark_schema(table.schema))


def materialise(rows: Rows, spark: SparkSession | None = None) -> DataFrame:
    """Cache a result while the steps behind it are still cached, so that those can be released."""
    if isinstance(rows.content, pa.Table):
        return as_frame(rows, spark)
    result = in_few_partitions(as_frame(rows)).persist()
    try:
        with received_from_executors():
            result.count()
    except BaseException:
        result.unpersist()
        raise
    return result


def cores(spark: SparkSession) -> int:
    """How many tasks run at once. Spark Connect tells that only in the plan of a range."""
    if context := context_of(spark):
        return context.defaultParallelism
    splits = re.search(r"splits=(\d+)", spark.sql("EXPLAIN SELECT * FROM range(1000000)").collect()[0][0])
    return int(splits[1]) if splits else _GUESSED_CORES


def tasks_for(amount: float, most_in_task: int, n_cores: int) -> int:
    """The fewest tasks that hold the amount, in whole rounds of the cores."""
    return n_cores * max(1, int(-(-amount // (most_in_task * n_cores))))


def in_few_partitions(frame: DataFrame) -> DataFrame:
    """A DataFrame fit for Python on one machine, where Spark's usual 200 tasks would take a minute."""
    return frame.coalesce(cores(frame.sparkSession)) if is_local(frame.sparkSession) else frame


def is_shuffled(frame: DataFrame) -> bool:
    """Whether rows come through a shuffle other than `exchange`, and so in another order each time."""
    is_connect = context_of(frame.sparkSession) is None
    plan = frame._explain_string() if is_connect else frame._jdf.queryExecution().executedPlan().toString()  # type: ignore[operator]
    return re.search(r"\bExchange (?!hashpartitioning\(route#)", plan) is not None


def _spark_schema(schema: pa.Schema) -> StructType:
    return from_arrow_schema(schema, prefer_timestamp_ntz=True)


def _by_origin(partitions: int, value: T) -> tuple[int, T]:
    """Deal the partitions of a stage evenly to those of the next."""
    return _task_number() % partitions, value


def _task_number() -> int:
    """For the step before a shuffle alone. A stored block may be computed again by a task of another number."""
    task = TaskContext.get()
    assert task is not None
    return task.partitionId()


def _stored_row(value: object) -> tuple[int, object]:
    if isinstance(value, _Fingerprint):
        return _FINGERPRINT, value
    return (_NOTE, value.value) if isinstance(value, Note) else (_VALUE, value)


def _with_fingerprints(fingerprint: Callable[[Any], int], values: Iterator[Any]) -> Iterator[Any]:
    """Before each value, the sum of the fingerprints so far. A last one shows that no value is missing."""
    total = 0
    for value in values:
        if not isinstance(value, Note):
            yield _Fingerprint(total := total + fingerprint(value))
        yield value
    yield _Fingerprint(~total)


def _unchanged(first: frozenset[tuple[int, bytes]], batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    """The stored values, each once the fingerprint before it is found among those that were stored `first`."""

    def check(batch: pa.RecordBatch) -> pa.RecordBatch:
        for at, route in enumerate(batch["route"].to_pylist()):
            if (
                route == _FINGERPRINT
                and (batch["partition"][at].as_py(), batch["slice"][at].as_py()) not in first
            ):
                raise InputError(
                    "The input has changed since it was first read, and Spark had to read it again.\n"
                    "Start again: make a new Analysis, or repeat the call or the run. "
                    "If the input keeps changing, or its rows depend on chance, read a saved copy of it."
                )
        return batch

    return (value for value in unpickled(map(check, batches)) if not isinstance(value, _Fingerprint))


@cache
def _spare_imports_from_collection() -> None:
    """A worker collects garbage after each task, and would search all that it has imported each time."""
    gc.freeze()


def _routes(spark: SparkSession, partitions: int) -> list[int]:
    """For each partition, an integer that Spark's hash partitioning sends there."""
    n_keys = 8 * partitions
    while partitions not in _ROUTES:
        # Spark answers this on the driver, with no job.
        query = (
            f"SELECT transform(sequence(0, {n_keys}), key -> pmod(hash(key), {partitions})) FROM VALUES (0)"
        )
        key_of = {partition: key for key, partition in enumerate(spark.sql(query).collect()[0][0])}
        if len(key_of) == partitions:
            _ROUTES[partitions] = [key_of[partition] for partition in range(partitions)]
        n_keys *= 2
    return _ROUTES[partitions]
