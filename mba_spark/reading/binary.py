"""Columns of bytes as text, by one rule that is written twice: for Arrow and for Spark.

Bytes that are plain UTF-8 are that text, since old Hive and Impala files store all text so. Any other 16 bytes are
spelled as a UUID, and the rest in hexadecimal. Each value is judged by itself, so an id has one spelling everywhere.
"""

import re
from contextlib import suppress
from typing import Any
from uuid import UUID

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructField

from mba_spark.engine.arrays import dictionary_encode
from mba_spark.reading.column_names import quoted

# Text may hold tabs and line breaks, but no other control character.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def spell(value: Any) -> str | None:
    """One value as text: bytes and UUIDs by the module's rule, and anything else as Python prints it."""
    value = value.bytes if isinstance(value, UUID) else value
    if not isinstance(value, bytes):
        return None if value is None else str(value)
    with suppress(UnicodeDecodeError):
        if not _CONTROL.search(text := value.decode()):
            return text
    return str(UUID(bytes=value)) if len(value) == 16 else value.hex()


def spell_array(values: pa.Array) -> pa.Array:
    """An array in which bytes have become text, also within lists and dictionaries."""
    if isinstance(values, pa.ExtensionArray):
        return pa.array(map(spell, values.to_pylist()), pa.string())
    if not _holds_bytes(values.type):
        return values
    if isinstance(values, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        lists = values.cast(pa.list_(values.type.value_type))
        offsets = pa.array(lists.offsets.to_numpy(), pa.int32())
        return pa.ListArray.from_arrays(offsets, spell_array(lists.values), mask=lists.is_null())
    encoded = dictionary_encode(values)
    return pa.array(map(spell, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)


def spell_frame(frame: DataFrame) -> DataFrame:
    """A DataFrame in which bytes have become text, also within arrays."""
    binary = [field for field in frame.schema if field.dataType.simpleString() in ("binary", "array<binary>")]
    return frame.withColumns({field.name: spell_column(field) for field in binary}) if binary else frame


def spell_column(field: StructField) -> Column:
    """One column of `spell_frame`."""
    column, type = F.col(quoted(field.name)), field.dataType.simpleString()
    if type == "array<binary>":
        return F.transform(column, _spell_in_spark)
    return _spell_in_spark(column) if type == "binary" else column


def _spell_in_spark(value: Column) -> Column:
    text, digits = value.cast("string"), F.lower(F.hex(value))
    # Java replaces what is not UTF-8 as it searches, so only plain text comes back unchanged.
    is_text = F.regexp_replace(text, _CONTROL.pattern, "").cast("binary") == value
    as_uuid = F.regexp_replace(digits, "(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    return F.when(is_text, text).when(F.length(value) == 16, as_uuid).otherwise(digits)


def _holds_bytes(type: pa.DataType) -> bool:
    if hasattr(type, "value_type"):
        return _holds_bytes(type.value_type)
    return type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(type)
