"""What was unfamiliar about each context of a batch."""

from collections.abc import Collection

import numpy as np

from neuralcb.features.feature import Feature

MAX_WARNINGS = 10  # for one context
_OFTEN_MISSING = 0.01
_QUOTED_CHARACTERS = 60
_FOUND = {"embedding": "holds {:.6g}", "date": "is {:.6g} days before the decision"}


class Surprises:
    def __init__(self, contexts: int, warn: bool, decisive: Collection[str]) -> None:
        self.warn, self._decisive = warn, decisive
        self.is_foreign = np.zeros(contexts, np.bool_)
        self.novelty = np.zeros(contexts, np.float32)
        self.warnings: list[list[str]] = [[] for _ in range(contexts)]

    def missing(self, row: int, feature: Feature, found: object, expected: str) -> None:
        """`found` is what stood in the place of a readable value, if anything."""
        if not feature.missing_share:
            self._count(row, feature)
        if found is not None:
            self._add(row, feature.name, f"should be {expected}, so it counts as missing")
        elif feature.missing_share < _OFTEN_MISSING:
            self._add(row, feature.name, "is missing")

    def unseen(self, row: int, feature: Feature, value: object) -> None:
        self._count(row, feature)
        self._add(row, feature.name, f"is {_quoted(value)}, which the log never had")

    def far_out(self, row: int, feature: Feature, number: float, low: float, high: float) -> None:
        self._count(row, feature)
        found = _FOUND.get(feature.type, "is {:.6g}")
        self._add(row, feature.name, f"{found.format(number)}, far outside the log's range of {low:.6g} to {high:.6g}")

    def unknown(self, row: int, name: str) -> None:
        self._add(row, name, "is not a feature of this model, and was left out")

    def _count(self, row: int, feature: Feature) -> None:
        self.novelty[row] += 1
        self.is_foreign[row] |= feature.name in self._decisive

    def _add(self, row: int, name: str, complaint: str) -> None:
        warnings = self.warnings[row]
        if self.warn and len(warnings) < MAX_WARNINGS:
            is_last = len(warnings) == MAX_WARNINGS - 1
            warnings.append("Further warnings are left out." if is_last else f"{_quoted(name)} {complaint}.")


def _quoted(value: object) -> str:
    return repr(value[:_QUOTED_CHARACTERS] if isinstance(value, str) else value)
