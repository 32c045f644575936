"""Columns that mark a line as no sale: voided, cancelled, failed or a refund."""

import re
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from mba_spark.engine.arrays import with_columns
from mba_spark.reading.column_names import name_key
from mba_spark.reading.dates import DAY, REAL_DAYS, moments_of
from mba_spark.reading.labels import parse_distinct
from mba_spark.reading.layouts import FLAGS
from mba_spark.reading.raw import Raw

# The column of the lines that says why each is no sale. The audit counts them by these reasons.
NO_SALE = "no_sale"
VOIDED, CANCELLED, FAILED = NO_SALE_REASONS = ("voided", "cancelled", "failed")

_REFUND = "refund"
# An order that is "refunded" or "returned" was bought first, and stays.
_MEANINGS = {
    VOIDED: re.compile("(post)?void(ed)?|deleted|trash|(checkout)?draft|storno|storniert"),
    CANCELLED: re.compile("(wc)?cancel(l?ed|l?ation)?|annulée?|(cancel|anul)ad[oa]"),
    FAILED: re.compile("(wc|payment)?(failed|declined)"),
    _REFUND: re.compile("refund|return"),
}
_WITHIN_A_STATUS = re.compile(r"(?i)^(?!.*\b(?:not?|non|un|part\w*)\b).*?\b(voided|cancell?ed)\b")
_OF_A_SALE = "(?:order|line|item|sales?|transaction|trans|txn|receipt|bill|ticket|invoice|payment|financial)"
# A customer's or a delivery's status says nothing of the sale.
_STATUS = re.compile(rf"{_OF_A_SALE}*status")
_MAYBE_STATUS = re.compile(rf"{_OF_A_SALE}*(?:state|type)")
_USUAL_STATUS = re.compile("sales?|purchase|paid|completed?|done")
_FLAG = re.compile(rf"(?:is|was)?{_OF_A_SALE}?(?:is)?(.+?){_OF_A_SALE}?(?:flag|ind|yn|at|on|date)?")


def status_columns(raw: Raw, free: list[str]) -> list[str]:
    """Those of the columns whose header says that they mark such lines. A type must also hold a status."""
    plain = [name for name in free if raw.kinds[name] not in ("list", "nested")]
    texts = [name for name in plain if raw.kinds[name] == "text"]
    found = {name for name in texts if _STATUS.fullmatch(name_key(name))} | set(filter(_flagged_as, plain))
    for name, values in raw.sample([n for n in texts if _MAYBE_STATUS.fullmatch(name_key(n))]).items():
        # A train ticket's type may be "Return" too, beside "Single".
        if any(
            _meaning(value) in NO_SALE_REASONS or _USUAL_STATUS.fullmatch(name_key(value))
            for value in set(values)
        ):
            found.add(name)
    return [name for name in plain if name in found]


def read_statuses(rows: pa.RecordBatch, names: list[str]) -> pa.Array:
    """For each row, what the first of these columns to mark it says, or null."""

    def meaning_of_yes(name: str) -> str | None:
        """In a column that the user named, and whose header tells nothing, a yes is taken to mark the line."""
        is_status = _STATUS.fullmatch(name_key(name)) or _MAYBE_STATUS.fullmatch(name_key(name))
        return None if is_status else _flagged_as(name) or VOIDED

    marks = (
        parse_distinct(
            rows[name], partial(_mark, meaning_of_yes(name)), pa.string(), where=name, excused=None
        )
        for name in names
    )
    return pc.coalesce(*marks)


def with_refunds_negative(lines: pa.Table) -> pa.Table:
    """Refunds become returns. So does a marked line with a negative amount, which takes back another line."""
    marks = lines[NO_SALE]
    is_refund = takes_back = pc.equal(marks, _REFUND).fill_null(False)
    columns = {NO_SALE: pc.dictionary_encode(pc.if_else(is_refund, None, marks))}
    if "amount" in lines.column_names:
        takes_back = pc.or_(
            is_refund, pc.and_(marks.is_valid(), pc.less(lines["amount"], 0).fill_null(False))
        )
        columns["amount"] = pc.if_else(is_refund, pc.negate(pc.abs(lines["amount"])), lines["amount"])
    quantity = lines["quantity"] if "quantity" in lines.column_names else pa.repeat(1.0, len(lines))
    columns["quantity"] = pc.if_else(takes_back, pc.negate(pc.abs(quantity.fill_null(1))), quantity)
    return with_columns(lines, **columns)


def _meaning(status: str) -> str | None:
    """Of a whole status, or else of one such as "Cancelled by customer"."""
    within = _WITHIN_A_STATUS.search(status.replace("_", " "))
    key = name_key(within[1] if within else status)
    return next((meaning for meaning, words in _MEANINGS.items() if words.fullmatch(key)), None)


def _flagged_as(header: str) -> str | None:
    """What a yes or a date means in a column such as "Void?" or "Cancelled at"."""
    # To a wholesaler, an order's "Cancel date" is a deadline.
    parts = None if name_key(header).endswith("canceldate") else _FLAG.fullmatch(name_key(header))
    meaning = parts and _meaning(parts[1])
    return meaning if meaning in (VOIDED, CANCELLED) else None


def _mark(meaning_of_yes: str | None, value: str) -> str | None:
    if (meaning := _meaning(value)) or not meaning_of_yes:
        return meaning
    is_date = any(moment.seconds // DAY in REAL_DAYS for moment in moments_of(value))
    # Access writes a yes as -1.
    return meaning_of_yes if FLAGS.get(value.lower()) or value == "-1" or is_date else None
