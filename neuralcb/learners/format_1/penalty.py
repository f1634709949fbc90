"""What is taken off an expected reward to give its lower bound."""

from dataclasses import asdict, dataclass, fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.networks.network import Floats

_NAMES_IN_A_FILE = {
    "overlap": "void",
    "confounding": "trust",
    "confounding_floor": "trust_floor",
    "confounding_records": "trust_records",
    "outlier": "luck",
}

_SUPPORTING_SHARE = 0.04  # of an even share
_SUPPORTING_RECORDS = 5


class Coverage(NamedTuple):
    """How well the log covers each offer in each context. The arrays broadcast to (contexts, offers)."""

    widths: Floats  # √(gᵀ Λ⁻¹ g)
    nearby: Floats  # the action's records in such contexts
    counts: Floats  # its records in all contexts
    usage: Floats  # its share of the records in such contexts, where 1 is an even share
    availability: Floats  # the share of all records in which it was eligible
    novelty: Floats  # unseen categories, far-out numbers, and a new action's distance from the logged ones

    def is_enough(self) -> NDArray[np.bool_]:
        return (self.usage >= _SUPPORTING_SHARE) | (self.nearby >= _SUPPORTING_RECORDS)


@dataclass(frozen=True)
class Penalty:
    """The weight of each term, in standard deviations of the reward. A stored model keeps all of these numbers."""

    width: float = 0.0
    support: float = 0.0
    overlap: float = 0.0
    confounding: float = 0.0
    outlier: float = 0.0
    novelty: float = 0.0
    support_floor: float = 0.3  # in records: keeps the term finite where there are none
    confounding_floor: float = 5.0  # likewise
    confounding_records: float = 300.0  # with more records than this in such contexts, rewards speak for themselves

    def to_json(self) -> dict[str, float]:
        return {_NAMES_IN_A_FILE.get(name, name): weight for name, weight in asdict(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, float]) -> "Penalty":
        return cls(*(stored[_NAMES_IN_A_FILE.get(field.name, field.name)] for field in fields(cls)))

    def of(self, coverage: Coverage) -> Floats:
        """(contexts, offers)"""
        widths, nearby, counts, usage, availability, novelty = coverage
        total: Floats = self.width * widths + self.support / np.sqrt(nearby + self.support_floor)
        total += self.overlap / (1 + np.square(usage / _SUPPORTING_SHARE) + np.square(nearby / _SUPPORTING_RECORDS))
        # The logger cannot be said to avoid an action in records where it was not eligible.
        total += self.confounding * np.log(
            1 + np.square(self.confounding_records / (nearby / availability + self.confounding_floor))
        )
        total += self.outlier / np.maximum(counts, 1) + self.novelty * novelty
        return total
