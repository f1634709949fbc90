"""The served model: expected rewards and lower bounds, in numpy."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.encoder import Encoded, Encoder
from neuralcb.learners.format_1.body import Body
from neuralcb.learners.format_1.penalty import Coverage, Penalty
from neuralcb.learners.networks.network import Floats, form_values
from neuralcb.learners.reward_scale import RewardScale
from neuralcb.learners.scorer import Arrays, Scores
from neuralcb.records.values import Offer

_CELLS_AT_A_TIME = 2**18  # contexts × offers × features: a pass this size stays in the processor's cache
_FEWEST_CONTEXTS_AT_A_TIME = 32
_CAP_PER_USAGE = 100  # in records: lifts the cap on `nearby` where the classifier sees the action in real use


class LastLayer(NamedTuple):
    """The row after those of the actions is for an action without records."""

    heads: Floats  # (actions + 1, features)
    whiteners: Floats  # (actions + 1, features, features): |whitener @ g|² is gᵀ Λ⁻¹ g
    share_heads: Floats  # (actions + 1, features): what the records since the fit add to the action's share
    counts: Floats  # (actions + 1,)
    pooled_whitener: Floats  # (features, features): for the Λ of all actions together
    extremes: Floats  # (2,): the lowest and highest reward, between which every expected reward stays


class _OfferColumns(NamedTuple):
    """What scoring needs of each offer, laid out for matrix products."""

    head_weights: Floats  # (hidden units, offers)
    head_biases: Floats  # (offers,)
    forms: Floats  # (offers, size, size)
    last_layer: Floats  # (features, 2 * offers): heads, then share heads
    whiteners: Floats  # (features, (offers + 1) * features), the pooled one last
    classes: NDArray[np.intp]  # (offers,)
    class_parts: Floats  # (offers,): the action's share of its class
    counts: Floats  # (offers,)
    availability: Floats  # (offers,)
    novelty: Floats  # (offers,)
    logged: NDArray[np.bool_]  # (offers,)


@dataclass(frozen=True, eq=False)
class EnsembleScorer:
    encoder: Encoder
    action_encoder: Encoder
    actions: list[str]
    action_inputs: Floats  # (actions, columns): the latest features of each
    availability: Floats  # (actions + 1,): the share of records in which it was eligible
    body: Body
    last_layer: LastLayer
    penalty: Penalty
    scale: RewardScale
    effective_dimension: float

    kind = "neuralcb"
    twins = ()

    @property
    def reward_range(self) -> tuple[float, float]:
        lowest, highest = (self.scale.mean + self.scale.spread * end for end in self.last_layer.extremes.tolist())
        return lowest, highest

    def score(self, encoded: Encoded, offers: Sequence[Offer] | None = None) -> Scores:
        if offers is None:
            return self._score(encoded, self._all_columns)
        scores = self._score(encoded, self._offered_columns(offers))
        blank = [offer.id not in self._places and not self._is_described(offer) for offer in offers]
        if any(blank):  # nothing at all is known of these, so they rank last even when beta is 0
            floor = np.minimum(self.score(encoded).lower.min(axis=1), scores.lower.min(axis=1))
            scores.lower[:, blank] = floor[:, None] - self.scale.spread
        return scores

    def effect_errors(self, encoded: Encoded, offers: Sequence[Offer] | None, versus: int) -> None:
        return None  # its widths rank actions, and are no standard errors

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        description = {
            "encoder": self.encoder.to_json(),
            "action_encoder": self.action_encoder.to_json(),
            "actions": self.actions,
            "penalty": self.penalty.to_json(),
            "scale": asdict(self.scale),
            "effective_dimension": self.effective_dimension,
        }
        arrays = {f"last_layer.{name}": array for name, array in self.last_layer._asdict().items()}
        arrays |= {"action_inputs": self.action_inputs, "availability": self.availability}
        return description, arrays | self.body.to_arrays()

    @classmethod
    def from_parts(cls, description: dict[str, Any], arrays: Arrays) -> Self:
        return cls(
            encoder=Encoder.from_json(description["encoder"]),
            action_encoder=Encoder.from_json(description["action_encoder"]),
            actions=description["actions"],
            action_inputs=arrays["action_inputs"],
            availability=arrays["availability"],
            body=Body.from_arrays(arrays),
            last_layer=LastLayer(*(arrays[f"last_layer.{name}"] for name in LastLayer._fields)),
            penalty=Penalty.from_json(description["penalty"]),
            scale=RewardScale(**description["scale"]),
            effective_dimension=description["effective_dimension"],
        )

    def _score(self, encoded: Encoded, columns: _OfferColumns) -> Scores:
        shape = len(encoded.inputs), len(columns.counts)
        scores = Scores(np.empty(shape), np.empty(shape), np.empty(shape, np.bool_))
        step = max(_FEWEST_CONTEXTS_AT_A_TIME, _CELLS_AT_A_TIME // columns.whiteners.shape[1])
        for start in range(0, shape[0], step):
            rows = slice(start, start + step)
            scores.expected[rows], scores.lower[rows], scores.supported[rows] = self._score_part(
                encoded.inputs[rows], encoded.novelty[rows], columns
            )
        for figures in scores.expected, scores.lower:
            figures *= self.scale.spread
            figures += self.scale.mean
        return scores

    def _score_part(
        self, inputs: Floats, novelty: Floats, columns: _OfferColumns
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Expected rewards and lower bounds in standard units, and support. Each is (contexts, offers)."""
        body, offers = self.body, len(columns.counts)
        hidden = body.reward.hidden(inputs)
        features = body.features(inputs, hidden)
        last_layer = features @ columns.last_layer
        expected = body.linked(hidden @ columns.head_weights + columns.head_biases) + last_layer[:, :offers]
        if columns.forms.size:
            expected += form_values(inputs, columns.forms)
        lowest, highest = self.last_layer.extremes
        np.minimum(np.maximum(expected, lowest, out=expected), highest, out=expected)

        whitened = (features @ columns.whiteners).reshape(len(inputs), offers + 1, -1)
        leverages = np.einsum("nkf,nkf->nk", whitened, whitened)  # gᵀ Λ⁻¹ g
        shares = body.logger.class_shares(inputs)[:, columns.classes] * columns.class_parts
        if self._has_later_records:
            shares = np.minimum(np.maximum(shares + last_layer[:, offers:], 0), 1)
        own, pooled, usage = leverages[:, :offers], leverages[:, offers:], shares * len(self.actions)
        # One over a leverage counts the records in such contexts; for a category, exactly. A classifier's share is
        # never quite 0, which in a huge log would add up to evidence, so the action's own Λ caps the count there.
        nearby = np.minimum(np.minimum(shares / pooled, columns.counts), 2 / own + _CAP_PER_USAGE * usage)
        novelty = novelty[:, None] + columns.novelty
        coverage = Coverage(np.sqrt(own), nearby, columns.counts, usage, columns.availability, novelty)
        return expected, expected - self.penalty.of(coverage), coverage.is_enough() & columns.logged

    @cached_property
    def _places(self) -> dict[str, int]:
        return {action: place for place, action in enumerate(self.actions)}

    @cached_property
    def _has_later_records(self) -> bool:
        return bool(self.last_layer.share_heads.any())

    @cached_property
    def _all_columns(self) -> _OfferColumns:
        places = np.arange(len(self.actions))
        return self._columns(places, places, self.action_inputs, np.zeros(len(places), np.float32))

    def _is_described(self, offer: Offer) -> bool:
        return bool(offer.features and self.action_encoder.width)

    def _offered_columns(self, offers: Sequence[Offer]) -> _OfferColumns:
        unknown = len(self.actions)
        places = np.array([self._places.get(offer.id, unknown) for offer in offers], np.intp)
        witnesses, novelty = places.copy(), np.zeros(len(offers), np.float32)
        action_inputs = self.action_inputs[np.minimum(places, unknown - 1)]
        action_inputs[places == unknown] = 0
        if described := [column for column, offer in enumerate(offers) if self._is_described(offer)]:
            encoded = self.action_encoder.encode([offers[column].features or {} for column in described], warn=False)
            action_inputs[described], novelty[described] = encoded.inputs, encoded.novelty
            # A new action borrows the evidence of the likest logged one, and pays for the distance between them.
            if new := [column for column in described if places[column] == unknown]:
                witnesses[new], distances = _nearest(self.action_inputs, action_inputs[new])
                novelty[new] += distances
        return self._columns(places, witnesses, action_inputs, novelty)

    def _columns(
        self, places: NDArray[np.intp], witnesses: NDArray[np.intp], action_inputs: Floats, novelty: Floats
    ) -> _OfferColumns:
        """`witnesses` are the actions whose records count as evidence: for a logged action, itself."""
        body, last = self.body, self.last_layer
        head_weights, head_biases = body.heads(places, action_inputs)
        whiteners = np.concatenate([last.whiteners[witnesses], last.pooled_whitener[None]])
        return _OfferColumns(
            head_weights=np.ascontiguousarray(head_weights.T),
            head_biases=head_biases,
            forms=body.forms[body.places(witnesses)],
            last_layer=np.vstack([last.heads[witnesses], last.share_heads[witnesses]]).T.copy(),
            whiteners=whiteners.reshape(-1, whiteners.shape[2]).T.copy(),
            classes=body.logger.classes[body.places(witnesses)],
            class_parts=body.logger.class_parts[body.places(witnesses)],
            counts=last.counts[witnesses],
            availability=self.availability[witnesses],
            novelty=novelty,
            logged=(places < len(self.actions)) & (last.counts[places] > 0),
        )


def _nearest(logged: Floats, new: Floats) -> tuple[NDArray[np.intp], Floats]:
    """For each row of `new`, the nearest row of `logged`, and its distance in units of their spread."""
    half_squares = np.vecdot(logged, logged) / 2
    nearest = np.array([(logged @ inputs - half_squares).argmax() for inputs in new])
    spread = max(1.0, float(logged.var(axis=0).sum())) ** 0.5
    return nearest, np.linalg.norm(logged[nearest] - new, axis=1) / spread
