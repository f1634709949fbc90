"""What every trained model offers. Scoring needs numpy alone, so API processes never import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.encoder import Encoded, Encoder
from neuralcb.records.values import Offer

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Scores:
    """Each array is (contexts, offers). The figures are finite, and in the reward's units."""

    expected: NDArray[np.float64]
    lower: NDArray[np.float64]
    supported: NDArray[np.bool_]


class Scorer(Protocol):
    @property
    def kind(self) -> str:
        """Names the class in a stored file."""

    @property
    def encoder(self) -> Encoder: ...

    @property
    def actions(self) -> list[str]:
        """Every logged action."""

    @property
    def effective_dimension(self) -> float: ...

    @property
    def reward_range(self) -> tuple[float, float] | None:
        """The lowest and highest reward that it learned from, if it knows them."""

    @property
    def twins(self) -> Sequence["Scorer"]:
        """For each fold of the log, the same kind of model learned without it. Empty if it has none."""

    def score(self, encoded: Encoded, offers: Sequence[Offer] | None = None) -> Scores:
        """Score the offers, or else `actions` in that order, in every context. Safe to call from any thread.

        An offer that was never logged and has no features gets a lower bound below that of every logged one.
        """

    def effect_errors(
        self, encoded: Encoded, offers: Sequence[Offer] | None, versus: int
    ) -> NDArray[np.float64] | None:
        """(contexts, offers): the standard error of each offer's expected reward less that in column `versus`.

        It is finite, and in the reward's units. A model that has no calibrated errors gives None.
        """

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        """Everything that scoring needs, as JSON and arrays."""

    @classmethod
    def from_parts(cls, description: dict[str, Any], arrays: Arrays) -> Self: ...
