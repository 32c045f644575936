"""Labels that hold a count, such as "2 x Tea". Left in, it would make several items of one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import pyarrow as pa

from mba_spark.errors import InputError
from mba_spark.reading.cures import Cure, Misread
from mba_spark.settings.input import ReadOptions

_COUNT, _ITEM, _TIMES = (
    r"(?P<count>(?:(?<!\S)-)?\d{1,3}(?:[.,]\d+)?)",
    r"(?P<item>.*[^\W\d].*?)",
    "[xX\u00d7*]",
)
# The spellings with a times sign come first, and win a tie.
_SPELLINGS = (
    rf"{_COUNT}\s*{_TIMES}(?<![xX](?=[a-z]))(?!\d)\s*{_ITEM}",
    rf"{_ITEM}\s*[(\[]?(?<![a-zA-Z](?=[xX])){_TIMES}\s*{_COUNT}[)\]]?",
    rf"{_ITEM}\s*[(\[]{_COUNT}\s*{_TIMES}?[)\]]",
    rf"{_ITEM}\s*[:=]\s*{_COUNT}",
    rf"[(\[]?{_COUNT}[)\]]?\s+{_ITEM}",
    rf"{_ITEM}\s+{_COUNT}{_TIMES}?",
)


def count_spelling(baskets: Sequence[Sequence[str]], options: ReadOptions, place: str) -> str | None:
    """The pattern by which counts are taken out of labels. Labels that seem to have them need a setting."""
    if options.counts_in_labels is False:
        return None
    labels = {label for basket in baskets for label in basket}
    spelling = max(_SPELLINGS, key=lambda one: _evidence(labels, one))
    if options.counts_in_labels:
        return spelling
    if _are_counts(baskets, spelling):
        example = next(label.strip() for label in sorted(labels) if _split(label, spelling)[1] != "1")
        raise Misread(
            f'{place} seems to have counts within its labels, as in "{example}".',
            [
                Cure("To read the items without them, use {}.", {"counts_in_labels": True}),
                Cure("If they belong to the names, use {}.", {"counts_in_labels": False}),
            ],
        )
    return None


def without_counts(items: pa.DictionaryArray, spelling: str) -> pa.DictionaryArray:
    labels = []
    for label in items.dictionary.to_pylist():
        item, count = _split(label or "", spelling)
        if count.startswith("-"):
            raise InputError(
                f'The label "{label.strip()}" has a count below zero, and counts in labels are not netted.\n'
                "Export a row for each item, with its quantity in a column of its own."
            )
        labels.append(item)
    return pa.array(labels, pa.string()).dictionary_encode().take(items.indices)


def _split(label: str, spelling: str) -> tuple[str, str]:
    """The item and its count, which is 1 where none is written."""
    found = re.fullmatch(spelling, label.strip()) if len(label) < 200 else None
    return (found["item"].strip(), found["count"]) if found else (label.strip(), "1")


def _evidence(labels: set[str], spelling: str) -> tuple[int, int]:
    """How many items come with several counts, and how many labels have one."""
    counts = defaultdict(set)
    for label in labels:
        item, count = _split(label, spelling)
        counts[item].add(count)
    return sum(len(found) > 1 for found in counts.values()), len(labels - counts.keys())


def _are_counts(baskets: Sequence[Sequence[str]], spelling: str) -> bool:
    """Unlike sizes, counts vary for many items, and let no item stand twice in a basket.

    With no times sign, they must also stand on nearly all labels, and be mostly 1.
    """
    split = [[_split(label, spelling) for label in set(basket)] for basket in baskets]
    counts = Counter(count for basket in split for _, count in basket)
    n_recurring = sum(n > 1 for n in Counter(item for basket in split for item, _ in basket).values())
    labels = {label.strip() for basket in baskets for label in basket}
    n_varying, n_counted = _evidence(labels, spelling)
    n_twice = sum(len(dict(basket)) < len(basket) for basket in split)
    is_plain = spelling in _SPELLINGS[:2] or (
        n_counted >= 0.8 * len(labels) and counts["1"] == max(counts.values(), default=0)
    )
    return is_plain and n_varying >= max(2, n_recurring / 4) and 50 * n_twice <= len(baskets)
