"""Finding the rules that a basket fires, without trying each rule."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class RuleTree:
    """The path to a node is an antecedent; the node holds the confidence of each of its consequents."""

    children: dict[str, "RuleTree"] = field(default_factory=dict)
    concluded: dict[str, float] = field(default_factory=dict)

    def add(self, antecedent: list[str], consequent: str, confidence: float) -> None:
        node = self
        for item in antecedent:
            if item not in node.children:
                node.children[item] = RuleTree()
            node = node.children[item]
        node.concluded[consequent] = confidence

    def predict(self, basket: list[str] | None) -> list[str]:
        """What the fired rules conclude and the basket lacks, the most confident first."""
        held, reached = set(basket or ()), [self]
        best: dict[str, float] = {}
        while reached:
            node = reached.pop()
            reached += [node.children[item] for item in node.children.keys() & held]
            for item, confidence in node.concluded.items():
                if item not in held and confidence > best.get(item, 0):
                    best[item] = confidence
        return sorted(best, key=lambda item: (-best[item], item))
