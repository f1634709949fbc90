"""The default model, as it is stored and served."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.encoder import Encoded, Encoder
from neuralcb.learners.effects.basis import CALM, Basis, NoiseCurve, clipped, controls
from neuralcb.learners.effects.body import Body, View
from neuralcb.learners.effects.last_layer import LastLayer
from neuralcb.learners.effects.offers import LoggedActions, Offered
from neuralcb.learners.effects.overlap import is_supported, nearby_records
from neuralcb.learners.effects.penalty import Penalty
from neuralcb.learners.networks.network import Doubles, Floats
from neuralcb.learners.packing import nested, nested_under
from neuralcb.learners.reward_scale import RewardScale
from neuralcb.learners.scorer import Arrays, Scores
from neuralcb.records.values import Offer

_CELLS_AT_A_TIME = 2**18  # contexts × offers × features: a pass this size stays in the processor's cache
_FEWEST_CONTEXTS_AT_A_TIME = 32


@dataclass(frozen=True, eq=False)
class Estimator:
    """What one model has learned. Its twins have their own."""

    body: Body
    basis: Basis
    last_layer: LastLayer
    penalty: Penalty

    def to_arrays(self) -> Arrays:
        figures = {"penalty": np.array(self.penalty)}
        return self.body.to_arrays() | self.basis._asdict() | self.last_layer._asdict() | figures

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Estimator":
        return cls(
            Body.from_arrays(arrays),
            Basis(*(arrays[name] for name in Basis._fields)),
            LastLayer(*(arrays[name] for name in LastLayer._fields)),
            Penalty(*arrays["penalty"].tolist()),
        )


class _Contexts(NamedTuple):
    rows: slice
    view: View
    traits: Floats  # (traits, contexts)
    features: Floats  # (contexts, features): φ
    noise: Floats  # (contexts, 1)


class _Columns(NamedTuple):
    """What scoring needs of each offer, laid out for matrix products."""

    offered: Offered
    network_heads: Floats  # (offers, hidden units + 1)
    anchor_heads: Floats | None  # the same at the offers' anchors, if any differs
    heads: Floats  # (features, 2 * offers): those of the reward, then those of the odds
    whiteners: Floats  # (features, (offers + 1) * features), the pooled one last
    classes: NDArray[np.intp]
    class_parts: Floats  # the action's share of its class
    evidence: Floats  # (offers, bands)
    availability: Floats
    is_logged: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class EffectScorer:
    encoder: Encoder
    logged_actions: LoggedActions
    availability: Floats  # (actions + 1,): the share of records in which it was eligible
    scale: RewardScale
    reward_range: tuple[float, float]
    noise: NoiseCurve
    effective_dimension: float
    estimator: Estimator
    # Stored with the model, so that a later version can be compared with it on records that neither has seen.
    twin_estimators: Sequence[Estimator] = field(default=())

    kind = "effects"

    @property
    def actions(self) -> list[str]:
        return self.logged_actions.ids

    @cached_property
    def twins(self) -> list["EffectScorer"]:
        return [replace(self, estimator=estimator, twin_estimators=()) for estimator in self.twin_estimators]

    def score(self, encoded: Encoded, offers: Sequence[Offer] | None = None) -> Scores:
        columns = self._columns_for(offers)
        shape = len(encoded.inputs), len(columns.classes)
        scores = Scores(np.empty(shape), np.empty(shape), np.empty(shape, np.bool_))
        for contexts in self._in_parts(encoded, columns):
            rows = contexts.rows
            scores.expected[rows], scores.lower[rows], scores.supported[rows] = self._score(
                contexts, encoded.novelty[rows], columns
            )
        scores.supported[encoded.is_foreign] = False
        for figures in scores.expected, scores.lower:
            figures *= self.scale.spread
            figures += self.scale.mean
        if offers and any(blank := self.logged_actions.are_blank(offers)):  # they rank last even when beta is 0
            floor = np.minimum(self.score(encoded).lower.min(axis=1), scores.lower.min(axis=1))
            scores.lower[:, blank] = floor[:, None] - self.scale.spread
        return scores

    def effect_errors(self, encoded: Encoded, offers: Sequence[Offer] | None, versus: int) -> Doubles:
        columns, estimator = self._columns_for(offers), self.estimator
        loadings = estimator.last_layer.loadings[columns.offered.witnesses]
        crossed = (loadings[versus].T @ loadings).transpose(1, 0, 2).reshape(loadings.shape[2], -1)
        errors = np.empty((len(encoded.inputs), len(loadings)))
        for contexts in self._in_parts(encoded, columns):
            features = contexts.features
            variances, leverages = self._variances(features, columns)
            covariances = np.vecdot((features @ crossed).reshape(*variances.shape, -1), features[:, None])
            variance = estimator.penalty.widened(np.maximum(variances + variances[:, [versus]] - 2 * covariances, 0))
            # Where the log hardly tried an action, or never held such a context, the effect is mostly a guess.
            is_guess = (
                ~is_supported(*self._overlap(contexts, leverages, columns)) | encoded.is_foreign[contexts.rows, None]
            )
            guesses = estimator.last_layer.deviations[0] * is_guess + columns.offered.novelty
            errors[contexts.rows] = np.sqrt(variance * contexts.noise**2 + guesses**2 + guesses[:, [versus]] ** 2)
        return errors * self.scale.spread

    def logger_odds(self, encoded: Encoded) -> Floats:
        """(contexts, actions): how likely the writer of the log was to take each."""
        columns = self._all_columns
        if not self._has_later_records:
            return self.estimator.body.logger.odds(encoded.inputs)[
                :, self.estimator.body.places(columns.offered.places)
            ]
        return np.vstack([self._odds(contexts, columns) for contexts in self._in_parts(encoded, columns)])

    def to_parts(self) -> tuple[dict[str, Any], Arrays]:
        description = {
            "encoder": self.encoder.to_json(),
            "action_encoder": self.logged_actions.encoder.to_json(),
            "actions": self.actions,
            "scale": asdict(self.scale),
            "reward_range": self.reward_range,
            "noise": list(self.noise),
            "effective_dimension": self.effective_dimension,
        }
        arrays = nested("estimators", [each.to_arrays() for each in (self.estimator, *self.twin_estimators)])
        arrays |= {"action_inputs": self.logged_actions.inputs, "leeway": self.logged_actions.leeway}
        return description, arrays | {"availability": self.availability}

    @classmethod
    def from_parts(cls, description: dict[str, Any], arrays: Arrays) -> Self:
        action_encoder = Encoder.from_json(description["action_encoder"])
        estimator, *twins = map(Estimator.from_arrays, nested_under("estimators", arrays))
        return cls(
            encoder=Encoder.from_json(description["encoder"]),
            logged_actions=LoggedActions(
                description["actions"], action_encoder, arrays["action_inputs"], arrays["leeway"]
            ),
            availability=arrays["availability"],
            scale=RewardScale(**description["scale"]),
            reward_range=tuple(description["reward_range"]),
            noise=NoiseCurve(*description["noise"]),
            effective_dimension=description["effective_dimension"],
            estimator=estimator,
            twin_estimators=twins,
        )

    def _in_parts(self, encoded: Encoded, columns: _Columns) -> Iterator[_Contexts]:
        step = max(_FEWEST_CONTEXTS_AT_A_TIME, _CELLS_AT_A_TIME // max(columns.whiteners.shape[1], 512))
        for start in range(0, len(encoded.inputs), step):
            rows = slice(start, start + step)
            view = self.estimator.body.view(encoded.inputs[rows])
            traits = self.noise.traits(encoded.inputs[rows], view.level)
            yield _Contexts(
                rows, view, traits, self.estimator.basis.values(traits).T, np.reciprocal(traits[CALM, :, None])
            )

    def _score(
        self, contexts: _Contexts, novelty: Floats, columns: _Columns
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Expected rewards and lower bounds in standard units, and support. Each is (contexts, offers)."""
        variances, leverages = self._variances(contexts.features, columns)
        usage, nearby = self._overlap(contexts, leverages, columns)
        expected, novelty = self._expected(contexts, columns), novelty[:, None] + columns.offered.novelty
        # The logger cannot be said to avoid an action in records where it was not eligible.
        penalty = self.estimator.penalty.of(variances, contexts.noise, nearby / columns.availability, novelty)
        return expected, expected - penalty, is_supported(usage, nearby) & columns.is_logged

    def _expected(self, contexts: _Contexts, columns: _Columns) -> Floats:
        view, shared_heads = contexts.view, self.estimator.last_layer.shared_heads
        expected = contexts.features @ columns.heads[:, : len(columns.classes)]
        expected += (shared_heads[1:] @ controls(view.odds[:, : len(shared_heads) // 2], contexts.traits))[:, None]
        expected *= contexts.noise
        guesses = self.estimator.body.rewards(view, columns.offered.witnesses, columns.network_heads)
        expected += shared_heads[0] * guesses + (1 - shared_heads[0]) * view.level[:, None]
        if columns.anchor_heads is not None:  # beyond the anchors no record can correct the networks
            at_anchors = self.estimator.body.rewards(view, columns.offered.witnesses, columns.anchor_heads)
            expected += (1 - shared_heads[0]) * (guesses - at_anchors)
        lowest, highest = self._standard_range
        return clipped(expected, lowest, highest)

    def _variances(self, features: Floats, columns: _Columns) -> tuple[Floats, Floats]:
        """gᵀ Λ⁻¹ g for each offer, and each context's leverage."""
        whitened = (features @ columns.whiteners).reshape(len(features), len(columns.classes) + 1, -1)
        squares = np.einsum("nkf,nkf->nk", whitened, whitened)
        return squares[:, :-1], squares[:, -1:]

    def _odds(self, contexts: _Contexts, columns: _Columns) -> Floats:
        odds: Floats = contexts.view.odds[:, columns.classes] * columns.class_parts
        if self._has_later_records:
            odds = clipped(odds + contexts.features @ columns.heads[:, len(columns.classes) :], 0, 1)
        return odds

    def _overlap(self, contexts: _Contexts, leverages: Floats, columns: _Columns) -> tuple[Floats, Floats]:
        """Each action's share of the records in such contexts, where 1 is an even share, and their number."""
        odds = self._odds(contexts, columns)
        usage = odds * len(self.actions)
        return usage, nearby_records(odds, usage, leverages, columns.evidence)

    @cached_property
    def _standard_range(self) -> Floats:
        return self.scale.standardise(np.array(self.reward_range))

    @cached_property
    def _has_later_records(self) -> bool:
        return bool(self.estimator.last_layer.odds_heads.any())

    @cached_property
    def _all_columns(self) -> _Columns:
        return self._columns(self.logged_actions.all())

    def _columns_for(self, offers: Sequence[Offer] | None) -> _Columns:
        return self._all_columns if offers is None else self._columns(self.logged_actions.offered(offers))

    def _columns(self, offered: Offered) -> _Columns:
        body, last, witnesses = self.estimator.body, self.estimator.last_layer, offered.witnesses
        whiteners = np.concatenate([last.whiteners[witnesses], last.pooled_whitener[None]])
        has_moved = not np.array_equal(offered.inputs, offered.anchors)
        return _Columns(
            offered=offered,
            network_heads=body.heads(offered.places, offered.inputs),
            anchor_heads=body.heads(offered.places, offered.anchors) if has_moved else None,
            heads=np.vstack([last.heads[witnesses], last.odds_heads[witnesses]]).T.copy(),
            whiteners=whiteners.reshape(-1, whiteners.shape[2]).T.copy(),
            classes=body.logger.classes[body.places(witnesses)],
            class_parts=body.logger.class_parts[body.places(witnesses)],
            evidence=last.evidence[witnesses],
            availability=self.availability[witnesses],
            is_logged=last.evidence[offered.places, -1] > 0,
        )
