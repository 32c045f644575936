"""What the reader took an input to be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, kw_only=True)
class Reading:
    description: str
    roles: dict[str, list[str]]
    columns: list[str]
    kept: list[str] = field(default_factory=list)
    # Each column that got no role, with the roles that its values would fit.
    unused: dict[str, list[str]] = field(default_factory=dict)
    # The product table that the lines' own columns make, where they have categories.
    products: "pa.Table | None" = None
    notes: list[str] = field(default_factory=list)
    time_problem: str | None = None
    has_clock: bool = False
    has_offsets: bool = False
    estimated_lines: int = 0
    # The section [input] that would read it in the same way.
    settings: dict[str, Any] = field(default_factory=dict)
    # The version of each lake table that was read.
    versions: dict[str, str] = field(default_factory=dict)
    # How many files were found, read and skipped; and each file that repeats another, with that one.
    files: dict[str, Any] | None = None
    repeated_files: list[tuple[str, str]] = field(default_factory=list)


def described_unused(unused: Mapping[str, Sequence[str]]) -> str:
    return ", ".join(
        f"{name} (could be the {' or '.join(roles).replace('_', ' ')})" if roles else name
        for name, roles in unused.items()
    )


def described_roles(roles: Mapping[str, Sequence[str]]) -> str:
    return "; ".join(f"{role} = {' + '.join(names)}" for role, names in roles.items())
