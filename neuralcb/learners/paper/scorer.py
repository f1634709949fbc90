"""The policy after the last record: f(x_a) − β √(gᵀ Λ⁻¹ g / m), in the reward's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.encoder import Encoded, Encoder
from neuralcb.learners.paper.confidence import Confidence
from neuralcb.learners.paper.network import at_places, evaluate
from neuralcb.learners.paper.vectors import Floats, VectorLayout
from neuralcb.learners.scorer import Arrays, Scores
from neuralcb.records.values import Features, Offer

_GRADIENT_ENTRIES_AT_A_TIME = 2**20
_LARGEST_FIGURE = 1e308


@dataclass(frozen=True)
class PaperScorer:
    encoder: Encoder
    feature_encoder: Encoder  # for the features of actions
    latest_features: dict[str, Features | None]  # of every logged action, in the order of their blocks
    layers: list[Floats]
    confidence: Confidence
    beta: float
    reward_centre: float
    reward_scale: float
    effective_dimension: float
    reward_range: tuple[float, float] | None  # None in the files of the first release

    twins = ()
    kind = "neuralcb_paper"

    @cached_property
    def actions(self) -> list[str]:
        return list(self.latest_features)

    @cached_property
    def _blocks(self) -> dict[str, int]:
        return {action: block for block, action in enumerate(self.actions)}

    @cached_property
    def _layout(self) -> VectorLayout:
        return VectorLayout(len(self.actions), self.encoder.width, self.feature_encoder.width)

    def score(self, encoded: Encoded, offers: Sequence[Offer] | None = None) -> Scores:
        offers = [Offer(action) for action in self.actions] if offers is None else offers
        described = [offer.features or self.latest_features.get(offer.id) or {} for offer in offers]
        features = self.feature_encoder.encode(described, warn=False).inputs  # (offers, feature inputs)
        shape = len(encoded.inputs), len(offers)
        means, widths, supported = np.zeros(shape), np.zeros(shape), np.zeros(shape, np.bool_)
        unknown = []
        for column, offer in enumerate(offers):
            block = self._blocks.get(offer.id)
            if block is None and not (offer.features and self._layout.shared):
                unknown.append(column)
            else:
                estimates = self._estimate(encoded.inputs, features[column], block)
                means[:, column], widths[:, column], supported[:, column] = estimates
        lower = means - self.beta * widths
        # Nothing at all is known of these, so they go one unit of reward below the rest.
        lower[:, unknown] = lower.min(axis=1, keepdims=True, initial=0.0) - 1
        supported &= (encoded.novelty < 1)[:, None]
        return Scores(self._in_reward_units(means), self._in_reward_units(lower), supported)

    def _estimate(
        self, contexts: NDArray[np.float32], features: NDArray[np.float32], block: int | None
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """One action's f, width and support in each context."""
        places = self._layout.places(block)
        layers = at_places(self.layers, places)
        means, widths, supported = np.empty(len(contexts)), np.empty(len(contexts)), np.empty(len(contexts), np.bool_)
        step = max(1, _GRADIENT_ENTRIES_AT_A_TIME // layers[0].size)
        for start in range(0, len(contexts), step):
            rows = slice(start, start + step)
            entries = self._layout.entries(contexts[rows], features, has_block=block is not None)
            means[rows], gradients = evaluate(layers, entries)
            widths[rows] = self.confidence.widths(gradients, places)
            supported[rows] = self.confidence.is_supported(gradients, places)
        return means, widths, supported

    def _in_reward_units(self, figures: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return (self.reward_centre + self.reward_scale * figures).clip(-_LARGEST_FIGURE, _LARGEST_FIGURE)

    def effect_errors(self, encoded: Encoded, offers: Sequence[Offer] | None, versus: int) -> None:
        return None  # its widths rank actions, and are no standard errors

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        description = {
            "encoder": self.encoder.to_json(),
            "feature_encoder": self.feature_encoder.to_json(),
            "actions": list(self.latest_features.items()),
            "depth": len(self.layers),
            "regularisation": self.confidence.regularisation,
            "beta": self.beta,
            "reward_centre": self.reward_centre,
            "reward_scale": self.reward_scale,
            "effective_dimension": self.effective_dimension,
            "reward_range": self.reward_range,
        }
        arrays: Arrays = {f"layer.{number}": layer for number, layer in enumerate(self.layers)}
        arrays |= {f"diagonal.{number}": layer for number, layer in enumerate(self.confidence.diagonal)}
        if self.confidence.whitening is not None:
            arrays["whitening"] = self.confidence.whitening
        return description, arrays

    @classmethod
    def from_parts(cls, description: dict[str, Any], arrays: Arrays) -> Self:
        numbers = range(description["depth"])
        diagonal = [arrays[f"diagonal.{number}"] for number in numbers]
        return cls(
            Encoder.from_json(description["encoder"]),
            Encoder.from_json(description["feature_encoder"]),
            dict(description["actions"]),
            [arrays[f"layer.{number}"] for number in numbers],
            Confidence(description["regularisation"], diagonal, arrays.get("whitening")),
            description["beta"],
            description["reward_centre"],
            description["reward_scale"],
            description["effective_dimension"],
            tuple(ends) if (ends := description.get("reward_range")) else None,
        )
