"""What a Python caller brings: a session or none, and DataFrames of Spark or of pandas."""

import os
import sys
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession

from mba_spark.engine.tuning import AT_START, IN_LOCAL_MODE, driver_memory
from mba_spark.errors import InputError
from mba_spark.settings.model import Settings

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "DataFrame | pd.DataFrame"

_COLLECTIONS = (list, tuple, set, frozenset)


def running_session() -> SparkSession | None:
    """The caller's session, also where another thread started it."""
    active = SparkSession.getActiveSession()
    return active or (SparkSession.builder.getOrCreate() if SparkContext._active_spark_context else None)


def find_session(lines: Any, settings: Settings | None = None) -> SparkSession:
    """The session of a DataFrame, or the running one, or else a new one, which is left running."""
    if session := lines.sparkSession if hasattr(type(lines), "sparkSession") else running_session():
        return session
    settings = settings or Settings()
    wanted, conf = settings.spark, {}
    if os.environ.keys().isdisjoint({"PYSPARK_GATEWAY_PORT", "SPARK_REMOTE"}):
        master = str(wanted.conf.get("spark.master") or wanted.master or "local[*]")
        conf = {**AT_START, "spark.master": master, "spark.driver.memory": wanted.memory or driver_memory()}
        conf["spark.app.name"] = "mba-spark"
        conf |= catalog_conf(lines if isinstance(lines, str) else settings.input.path, settings)
        if master.startswith("local"):
            conf |= IN_LOCAL_MODE | {"spark.log.level": "ERROR"}
            # Workers must find this package even where its virtual environment is not activated.
            os.environ["PYSPARK_PYTHON"] = sys.executable
    return SparkSession.builder.config(map={**conf, **wanted.conf}).getOrCreate()


def catalog_conf(location: str | None, settings: Settings) -> dict[str, str]:
    """Hive's catalog where tables are read or written. Spark's own forgets them when the session ends."""
    tables = (location, settings.input.headers, settings.products.path)
    is_needed = bool(settings.input.query) or any((name or "").startswith("table:") for name in tables)
    is_needed |= (settings.output.catalog_prefix, settings.output.history_prefix) != (None, None)
    return {"spark.sql.catalogImplementation": "hive"} if is_needed else {}


def as_spark_frame(spark: SparkSession, frame: Any) -> DataFrame:
    """A named index of pandas counts as columns. A list of lists is the column `items`."""
    if hasattr(type(frame), "sparkSession"):
        return frame
    if isinstance(frame, list | tuple) and frame and all(isinstance(row, _COLLECTIONS) for row in frame):
        import pandas as pd

        frame = pd.DataFrame({"items": frame})
    if not hasattr(frame, "iloc") or not hasattr(frame, "columns"):
        raise InputError(f"A DataFrame of Spark or pandas is needed here, and not a {type(frame).__name__}.")
    frame = (
        frame.reset_index()
        if any(frame.index.names) and not set(frame.index.names) & set(frame.columns)
        else frame
    )
    columns = [_as_arrow(frame.iloc[:, at]) for at in range(frame.shape[1])]
    # It brings numba, which the command loads while the JVM starts.
    from mba_spark.engine.blocks import frame_of

    return frame_of(spark, pa.table(columns, list(map(str, frame.columns))))


def _as_text(value: object) -> str | list[str]:
    if isinstance(value, _COLLECTIONS):
        return sorted(str(item) for item in value if item is not None and item == item)
    return str(value)


def _as_arrow(column: "pd.Series") -> pa.Array:
    """In a type that every Spark takes."""
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Such as frozensets, or a spreadsheet's codes, of which some are numbers and some text.
        values = pa.array(column.map(_as_text, na_action="ignore").astype(object), from_pandas=True)
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if isinstance(values, pa.ExtensionArray):  # Such as UUIDs, for which Spark has no type.
        return pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
    if pa.types.is_timestamp(values.type):
        return values.cast(pa.timestamp("us", values.type.tz and "UTC"), safe=False)
    if pa.types.is_unsigned_integer(values.type) and values.type != pa.uint64():
        return values.cast(pa.int64())
    as_text = (
        pa.types.is_null,
        pa.types.is_time,
        pa.types.is_duration,
        pa.types.is_large_string,
        pa.types.is_uint64,
    )
    return values.cast(pa.string()) if any(test(values.type) for test in as_text) else values
