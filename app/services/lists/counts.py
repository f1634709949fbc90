"""What the decisions for a list come to, for its summary."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from neuralcb.answers import Decision


@dataclass(kw_only=True)
class DecisionCounts:
    actions: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    unsupported: int = 0
    warned: int = 0  # rows, the first of which the next describes
    first_warning: str = ""

    def add(self, lines: Iterable[int], decisions: Iterable[Decision]) -> None:
        for line, decision in zip(lines, decisions, strict=True):
            self.actions[decision.action] += 1
            self.reasons[decision.reason] += 1
            self.unsupported += not decision.supported
            if decision.warnings:
                self.warned += 1
                self.first_warning = self.first_warning or f"line {line}: {decision.warnings[0]}"
