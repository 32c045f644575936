"""The job leaves the caller's SparkSession as it found it."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

import mba_spark as mba
from mba_spark.engine.blocks import Blocks
from mba_spark.engine.tuning import configured, size_shuffles, tuned

ADAPTIVE, PARTITIONS = "spark.sql.adaptive.enabled", "spark.sql.shuffle.partitions"


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met


@pytest.mark.parametrize("working", [tuned, lambda spark: configured(spark, {ADAPTIVE: "false"})])
def test_settings_hold_until_the_last_thread_leaves_and_are_then_put_back(spark, working):
    session, entered, first_left = spark.newSession(), Event(), Event()
    session.conf.unset(PARTITIONS)

    def second():
        # As from `getActiveSession`, it is another object for the same session.
        with working(type(session)(session.sparkContext, session._jsparkSession)):
            entered.set()
            assert first_left.wait(60)
            return session.conf.get(ADAPTIVE)

    with ThreadPoolExecutor(1) as pool:
        with working(session):
            if working is tuned:
                size_shuffles(session, 7)
            later = pool.submit(second)
            entered.wait(0.5)
        first_left.set()
        assert later.result() == "false"
    assert (session.conf.get(ADAPTIVE), session.conf.get(PARTITIONS)) == ("true", "200")


@pytest.mark.parametrize("call", ["run", "Analysis"])
def test_ctrl_c_cancels_our_jobs_and_none_of_the_callers(spark, tmp_path, monkeypatch, call):
    ours, theirs, go_on = (tmp_path / name for name in ("ours", "theirs", "go on"))
    handler, tracker = signal.getsignal(signal.SIGINT), spark.sparkContext.statusTracker()

    def waiting(mark):
        return Blocks.tasks(spark, 1).map(lambda _: mark.touch() or wait_for(go_on.exists)).collect()

    def press_ctrl_c():
        if wait_for(lambda: ours.exists() and theirs.exists()):
            os.kill(os.getpid(), signal.SIGINT)

    (lines := tmp_path / "lines.csv").write_text("basket_id,item\n1,Tea\n1,Milk\n")
    monkeypatch.setattr("mba_spark.analysis.shop.read_baskets", lambda *_, **__: waiting(ours))
    monkeypatch.setattr("mba_spark.pipeline.warm_up", lambda *_: None)
    settings = {"input": {"path": str(lines)}, "output": {"path": str(tmp_path / "out")}}
    with ThreadPoolExecutor(2) as pool:
        callers = pool.submit(waiting, theirs)
        pool.submit(press_ctrl_c)
        try:
            with pytest.raises(KeyboardInterrupt):
                getattr(mba, call)(settings=settings, spark=spark)
            assert wait_for(lambda: len(tracker.getActiveJobsIds()) == 1)
        finally:
            go_on.touch()
        assert callers.result() == [True]
    assert signal.getsignal(signal.SIGINT) is handler
