import pytest

from mba_spark.engine import blocks
from mba_spark.engine.blocks import Blocks, exchange
from mba_spark.engine.pickling import joined
from mba_spark.errors import InputError, SparkFailed


def test_values_arrive_by_source_and_then_by_task_and_then_as_they_were_sent(spark):
    def sent(source):
        return Blocks.tasks(spark, 2).flat_map(lambda task: [(1, (source, task, n)) for n in range(2)])

    arrived = exchange(sent("a"), sent("b"), partitions=2).collect()
    assert arrived == [(source, task, n) for source in "ab" for task in range(2) for n in range(2)]


def test_a_platform_that_shuffles_by_another_hash_is_an_error(spark, monkeypatch):
    frame = type(spark.range(0))
    repartition = frame.repartition
    monkeypatch.setattr(frame, "repartition", lambda rows, n, key: repartition(rows, n, rows[key] * 0))
    sent = Blocks.made_by(spark, lambda: [(0, "first"), (1, "second")])
    with pytest.raises(SparkFailed, match="another partition"):
        exchange(sent, partitions=2).pipe(list).collect()


@pytest.mark.parametrize("partitions", [1, 2, 1000])
def test_each_partition_has_a_key_that_spark_sends_there(spark, partitions):
    keys = blocks._routes(spark, partitions)
    query = f"select pmod(hash(key), {partitions}) from (select explode(array({str(keys)[1:-1]})) as key)"
    assert [row[0] for row in spark.sql(query).collect()] == list(range(partitions))


@pytest.mark.parametrize("lefts", [(2, 0, 1), (1, 1, 0, 0), (1,)])
def test_slices_that_are_missing_or_out_of_order_are_not_joined(lefts):
    with pytest.raises(EOFError):
        list(joined((left, b"") for left in lefts))


@pytest.mark.parametrize("later", ["1 2|", "1 3|", "1|", "|", "1 2|4"])
def test_stored_values_that_are_made_again_must_be_the_same_in_each_partition(spark, tmp_path, later):
    (file := tmp_path / "values").write_text("1 2|")
    values = Blocks.tasks(spark, 2).flat_map(lambda task: map(int, file.read_text().split("|")[task].split()))
    stored = values.store_checked(lambda value: value)
    file.write_text(later)
    assert stored.values.collect() == [1, 2]
    stored.unpersist()
    if later == "1 2|":
        # In a union, other tasks make them.
        assert Blocks.made_by(spark, lambda: [0]).union(stored.values).collect() == [0, 1, 2]
    else:
        with pytest.raises(InputError, match="has changed"):
            stored.values.collect()
