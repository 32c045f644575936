"""Refusals whose advice is tried before it is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from mba_spark.errors import InputError, MbaError
from mba_spark.reading.column_names import with_value
from mba_spark.settings.input import ReadOptions
from mba_spark.settings.options import OPTIONS

T = TypeVar("T")
# New values for some fields of `ReadOptions`.
Change = Mapping[str, Any]

# A cure may lead to another refusal with a cure of its own. The user is told all steps at once.
_MOST_STEPS = 3
_OPTION_OF = {setting: option for option, setting, _, _ in OPTIONS["input"]}


class Cure(NamedTuple):
    """`sentence` has {} where the options go. Of cures with the same sentence, the first that works is offered."""

    sentence: str
    change: Change


class Misread(InputError):
    """The input would be misread with these options. `other_advice` is given whether or not a cure works."""

    def __init__(self, problem: str, cures: Sequence[Cure], other_advice: str = "") -> None:
        super().__init__(problem)
        self.cures, self.other_advice = cures, other_advice
        # The message's last line, which the planner adds.
        self.columns_taken = ""


def with_tried_cures(attempt: Callable[[ReadOptions], T], options: ReadOptions) -> T:
    """What `attempt` gives. If it is refused as a misread, the error offers the cures with which it succeeds."""
    try:
        return attempt(options)
    except Misread as misread:
        refusal = misread
    offered: dict[str, str] = {}
    obstacle = ""
    for sentence, change in refusal.cures:
        if sentence not in offered:
            try:
                offered[sentence] = sentence.format(_typed(_completed(attempt, options, change)))
            except MbaError as error:
                obstacle = obstacle or f"Read that way, it stops too: {error}"
    advice = " ".join(offered.values()) or ("" if refusal.other_advice else obstacle)
    raise InputError(
        "\n".join(filter(None, [str(refusal), advice, refusal.other_advice, refusal.columns_taken]))
    )


def _completed(
    attempt: Callable[[ReadOptions], object], options: ReadOptions, change: Change, n_steps: int = 1
) -> Change:
    """The change, with any further ones that `attempt` needs to succeed. It raises where there are none."""
    try:
        attempt(replace(options, **change))
    except Misread as refusal:
        further = next((cure.change for cure in refusal.cures if change.keys().isdisjoint(cure.change)), None)
        if further is None or n_steps == _MOST_STEPS:
            raise
        completed = _completed(attempt, options, {**change, **further}, n_steps + 1)
        # Where the next refusal leaves a choice, the user must hear it and make it.
        return completed if len(refusal.cures) == 1 else change
    return change


def _typed(change: Change) -> str:
    """A change as it would be typed on the command line."""
    return " ".join(
        with_value(_OPTION_OF.get(f"input.{key}", f"--set input.{key}="), _spelled(value))
        for key, values in change.items()
        for value in (values if isinstance(values, tuple) else [values])
    )


def _spelled(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
