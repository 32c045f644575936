"""The running counts from which the audit is written."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from mba_spark.engine.arrays import to_numpy
from mba_spark.kernels.rows import Array

READ, KEPT, EXCLUDED, NO_DATE = "read", "kept", "excluded item", "no date"
STRAY_DATE, ABSURD_AMOUNT = "date far from all others", "amount too large to be money"
# Amounts are counted by their power of two: 9.99 under 3.
AMOUNT_EXPONENT = "amount exponent"
PLACEHOLDER_DATES = ("dates", "placeholder")


class Ledger(Counter[tuple[Any, ...]]):
    """Sums under keys such as `("lines", reason)` or `("day", day)`. Ledgers add up with `update`."""

    @staticmethod
    def merge(parts: "list[Ledger]") -> "Ledger":
        ledger = Ledger()
        for part in parts:
            ledger.update(part)
        return ledger

    def book(self, lines: pa.Table, outcome: str, chosen: Array | None = None) -> None:
        """Count some lines, and their revenue, as read, kept, or dropped for a reason."""
        n_lines = len(lines) if chosen is None else int(np.count_nonzero(chosen))
        if n_lines:
            self["lines", outcome] += n_lines
            if "amount" in lines.column_names:
                amounts = to_numpy(lines["amount"], np.float64)
                self["revenue", outcome] += float(
                    (amounts if n_lines == len(lines) else amounts[chosen]).sum()
                )  # type: ignore[assignment]

    def count_values(self, kind: str, values: Any) -> None:
        for entry in values.drop_null().value_counts().to_pylist():
            self[kind, entry["values"]] += entry["counts"]

    def of(self, kind: str) -> dict[Any, Any]:
        """The sums of one kind, by the rest of their key."""
        return {key[1]: value for key, value in self.items() if key[0] == kind}
