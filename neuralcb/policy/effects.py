"""What an action earns over another in one context, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralcb.errors import Invalid
from neuralcb.features.encoder import Encoded
from neuralcb.learners.scorer import Scorer, Scores
from neuralcb.records.values import Offer

_STANDARD_ERRORS = 1.96  # on each side of a 95% interval


@dataclass(frozen=True)
class Effects:
    figures: NDArray[np.float64]  # (contexts, offers, 3)

    @classmethod
    def of(cls, scores: Scores, versus: int, errors: NDArray[np.float64]) -> "Effects":
        """Of each offer over the one in column `versus`."""
        with np.errstate(over="ignore", invalid="ignore"):  # rewards may be as large as a float
            estimates, reach = scores.expected - scores.expected[:, [versus]], _STANDARD_ERRORS * errors
            figures = np.nan_to_num(np.stack([estimates, estimates - reach, estimates + reach], axis=-1))
        figures[:, versus] = 0
        return cls(figures)

    def interval(self, row: int, column: int) -> dict[str, float]:
        estimate, low, high = self.figures[row, column].tolist()
        return {"estimate": estimate, "low": low, "high": high}


def effect_errors(scorer: Scorer, encoded: Encoded, offers: Sequence[Offer] | None, versus: int) -> NDArray[np.float64]:
    """Raises Invalid if the model gives none."""
    if (errors := scorer.effect_errors(encoded, offers, versus)) is None:
        raise Invalid(
            "This model gives no effects, so it cannot answer `versus`. "
            "A model trained by this release with the default algorithm does.",
            code="no_effects",
        )
    return errors


def check_versus(scorer: Scorer, offers: Sequence[Offer] | None, versus: str, index: int) -> None:
    """`index` is the request's place in its batch."""
    if versus not in scorer.actions and not any(offer.id == versus and offer.features for offer in offers or ()):
        raise Invalid(
            f"`versus` is {versus!r}, an action that the log never had. "
            "Name a logged action, or list this one with its features among `actions`.",
            code="unknown_versus",
            action=versus,
            index=index,
        )
