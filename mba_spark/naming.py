"""Which item a person means by a word."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from mba_spark.arguments import normal_label


class Naming:
    def __init__(self, labels: Iterable[str], names: Mapping[str, str]) -> None:
        self._name_of = {label: names.get(label, label) for label in labels}

    def meant(self, word: str) -> list[str]:
        """By label, or else by name, or else by either in another letter case. Items may share a name."""
        text = normal_label(word)
        if text in self._name_of:
            return [text]
        alike = self._by_word.get(text.casefold(), [])
        return [label for label in alike if self._name_of[label] == text] or alike

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        labels: dict[str, list[str]] = {}
        for label, name in self._name_of.items():
            # The job tells products of one name apart as "Jam (A1)".
            words = (label, name, name.removesuffix(f" ({label})"))
            for word in {normal_label(word).casefold() for word in words}:
                labels.setdefault(word, []).append(label)
        return labels
