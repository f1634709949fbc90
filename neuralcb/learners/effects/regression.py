"""From examples to the rows of the last layer's regression.

    (reward − level) / noise  =  θ[action] · φ  +  γ · (φ, contrast / noise, controls, circumstances)  +  error

The level is the mean reward under the logger, and the contrast what the networks think the action adds to it.
Both come from networks that never saw the example, so no network gets credit for noise that it learned by heart.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.effects.basis import CALM, NoiseCurve, controls
from neuralcb.learners.effects.body import Body
from neuralcb.learners.effects.circumstances import Circumstances
from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.networks.network import Doubles, Floats
from neuralcb.records.periods import Periods

_CHUNK = 1_024  # examples whose hidden units fit in the processor's cache
MOST_CONTROLLED_CLASSES = 4
_NOISE_RIDGES = 0, 5, 50  # in records of typical scatter: they keep the noise curve flat until a slope shows
_PROPENSITY_RATIOS = 0.02, 50
_CHANCE_OF_NEEDLESS_WEIGHTS = 0.01
_LEEWAY_DEVIATIONS = 6  # from one end of a feature's range to the other
_LUCK = 0.2  # of the kurtosis


class Readings(NamedTuple):
    """What the networks say of each example."""

    level: Floats
    contrast: Floats
    odds: Floats  # (examples, classes): the logger's
    own_odds: Floats  # of the logged action; 0 for one that the fit never saw

    @classmethod
    def of(cls, examples: Examples, twins: Sequence[Body], classes: int) -> "Readings":
        """`twins` are each fold's networks. Only the odds of the first `classes` are kept."""
        level, contrast, own_odds = np.empty((3, examples.size), np.float32)
        odds = np.empty((examples.size, classes), np.float32)
        for fold, body in enumerate(twins):
            in_fold = np.flatnonzero(examples.folds == fold)
            for start in range(0, len(in_fold), _CHUNK):
                rows = in_fold[start : start + _CHUNK]
                view, actions = body.view(examples.inputs[rows]), examples.actions[rows]
                level[rows], odds[rows], places = view.level, view.odds[:, :classes], body.places(actions)
                contrast[rows] = body.logged_rewards(view, actions, examples.action_inputs[rows]) - view.level
                own_odds[rows] = view.odds[np.arange(len(rows)), body.logger.classes[places]]
                own_odds[rows] *= body.logger.class_parts[places]
        return cls(level, contrast, odds, own_odds)


class Rows(NamedTuple):
    traits: Floats  # (traits, examples), from which each model makes its own φ
    others: Floats  # (columns, examples): the contrast, the controls, the circumstances, and last the target
    weights: Doubles  # how many independent records each row is worth


@dataclass(frozen=True)
class Regression:
    """What a fit settles about the regression. None of it says which action is better."""

    noise: NoiseCurve
    kurtosis: float  # the excess, of the errors: about how many records it takes to see a rare large reward
    trust: float  # the prior mean of the contrast's weight
    contrast_deviation: float  # between the actions in one context, by the networks
    level_error: float  # the standard error of the level, where the noise is 1
    insight: float  # from 0 to 1: how much the logger seems to know that the contexts do not hold
    controlled_classes: int
    circumstances: Circumstances
    leeway: list[float]  # how far each input of the action features has varied within one action
    design_effect: float  # how many records it takes to be worth an independent one
    propensity_weight: float  # 0 unless the logged propensities tell of the rewards what the contexts do not

    @classmethod
    def suiting(cls, examples: Examples, readings: Readings, twins: Sequence[Body], columns: int) -> "Regression":
        """`columns` is about the most that the controls and circumstances may take."""
        weights, rewards = examples.weights, examples.rewards.astype(float)
        unexplained, total = (
            np.average(centred(values, examples.groups, weights) ** 2, weights=weights)
            for values in (rewards - readings.level - readings.contrast, rewards)
        )
        # Networks that explain nearly all of the reward are right about the actions too, even where the log
        # cannot show it. Those that explain little have mostly learned the level.
        trust = float(max(0.0, 1 - unexplained / total) ** 2) if total else 0.0
        errors = centred(rewards - readings.level - trust * readings.contrast, examples.actions, weights)
        noise = _noise_curve(readings.level, errors, examples)
        errors *= noise.traits(examples.inputs[:, :0], readings.level)[CALM]
        variance = float(np.average(errors**2, weights=weights)) or 1.0
        classes = min(readings.odds.shape[1], MOST_CONTROLLED_CLASSES, max(1, columns // 6))
        return cls(
            noise,
            kurtosis=max(0.0, float(np.average(errors**4, weights=weights)) / variance**2 - 3),
            trust=trust,
            contrast_deviation=_contrast_deviation(examples, twins[0]),
            level_error=_level_error(examples, twins, noise),
            insight=_insight(examples, twins[0]),
            controlled_classes=classes,
            circumstances=Circumstances.suiting(examples, columns - 2 * classes),
            leeway=_leeway(examples),
            design_effect=_design_effect(errors, examples),
            propensity_weight=_propensity_weight(errors, _propensity_ratios(examples, readings), examples),
        )

    @property
    def luck(self) -> float:
        """How many records' worth of evidence one extreme reward could feign."""
        return _LUCK * self.kurtosis

    @property
    def other_columns(self) -> int:
        return 2 + 2 * self.controlled_classes + len(self.circumstances)

    def rows(self, examples: Examples, readings: Readings) -> Rows:
        traits = self.noise.traits(examples.inputs, readings.level)
        others = np.vstack(
            [
                readings.contrast * traits[CALM],
                controls(readings.odds[:, : self.controlled_classes], traits),
                self.circumstances.columns(examples),
                (examples.rewards - readings.level) * traits[CALM],
            ]
        )
        weights = examples.weights / self.design_effect
        if self.propensity_weight:
            weights *= self.propensity_weight * _propensity_ratios(examples, readings)
        return Rows(traits, others, weights)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"noise": list(self.noise)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Regression":
        fields = stored["circumstances"] | {"periods": Periods(**stored["circumstances"]["periods"])}
        parts: dict[str, Any] = {"noise": NoiseCurve(*stored["noise"]), "circumstances": Circumstances(**fields)}
        return cls(**stored | parts)


def centred(values: Doubles, groups: NDArray[np.intp], weights: Doubles) -> Doubles:
    """The values less the weighted mean of their group."""
    means: Doubles = np.bincount(groups, weights * values)[groups] / np.bincount(groups, weights)[groups]
    return values - means


def _noise_curve(level: Floats, errors: Doubles, examples: Examples) -> NoiseCurve:
    """A gamma regression of the squared errors, by Fisher scoring."""
    weights = examples.weights * examples.counts.sum() / examples.weights.sum()
    mean = float(np.average(level, weights=weights))
    deviation = float(np.sqrt(np.average((level - mean) ** 2, weights=weights)))
    curve, variance = NoiseCurve(mean, deviation + 1e-3, [0.0, 0.0, 0.0]), np.average(errors**2, weights=weights)
    if variance < 1e-8:
        return curve
    powers, squares, coefficients = curve.powers(level).astype(float), errors**2 / variance, np.zeros(3)
    ridge = np.diag(_NOISE_RIDGES) * max(1.0, np.average((squares - 1) ** 2, weights=weights))
    information = (powers * weights) @ powers.T + ridge
    for _ in range(8):
        slopes = powers @ (weights * (squares * np.exp(-coefficients @ powers) - 1)) - ridge @ coefficients
        coefficients += np.linalg.solve(information, slopes).clip(-0.5, 0.5)
    return curve._replace(coefficients=coefficients.tolist())


def _contrast_deviation(examples: Examples, body: Body) -> float:
    """Each context is given another record's action, so that actions which a rule kept apart are compared too."""
    some = examples.take(slice(_CHUNK))
    view, others = body.view(some.inputs), some.take(np.roll(np.arange(some.size), 1))
    own, other = (body.logged_rewards(view, taken.actions, taken.action_inputs) for taken in (some, others))
    return float(np.sqrt(np.average((own - other) ** 2, weights=some.weights) / 2))


def _leeway(examples: Examples) -> list[float]:
    moves = (centred(inputs.astype(float), examples.actions, examples.weights) for inputs in examples.action_inputs.T)
    return [_LEEWAY_DEVIATIONS * float(np.average(move**2, weights=examples.weights)) ** 0.5 for move in moves]


def _level_error(examples: Examples, twins: Sequence[Body], noise: NoiseCurve) -> float:
    """The jackknife's, from how the twins disagree."""
    some = examples.take(slice(_CHUNK))
    levels = np.array([body.view(some.inputs).level for body in twins])
    calm = noise.traits(some.inputs[:, :0], levels.mean(axis=0))[CALM]
    return float(np.sqrt((len(twins) - 1) * np.average(levels.var(axis=0) * calm**2, weights=some.weights)))


def _insight(examples: Examples, body: Body) -> float:
    """It shows where the logger nearly always succeeds, with choices that the contexts do not predict."""
    some = examples.take(slice(_CHUNK))
    odds = body.logger.class_shares(some.inputs)
    # For rewards of 0 and 1 this is the rate of success. It is 0.5 or less where rewards are symmetric.
    success = 1 / (1 + max(0.0, float(examples.rewards.max())) ** 2)
    return success**4 * max(0.0, 1 - float(np.average(np.vecdot(odds, odds), weights=some.weights)))


def _design_effect(errors: Doubles, examples: Examples) -> float:
    """From how alike the errors are of records that share a unit and an action."""
    named = examples.units != 0
    _, cells = np.unique(examples.units[named] + examples.actions[named].astype(np.uint64), return_inverse=True)
    totals, squares = (examples.weights * errors)[named], examples.weights * errors**2
    # Weights make the sum over pairs stand for the whole log, where a sample holds few pairs.
    pairs = (np.bincount(cells, totals) ** 2).sum() - (totals**2).sum() + (squares * (examples.counts - 1))[named].sum()
    return max(1.0, 1 + float(pairs / squares.sum())) if squares.any() else 1.0


def _propensity_ratios(examples: Examples, readings: Readings) -> Doubles:
    """Weights under which the action depends on nothing but the context. A sure choice tells nothing, and gets 1."""
    is_known = (examples.propensities < 1) & (readings.own_odds > 0)
    return np.where(is_known, (readings.own_odds / examples.propensities.clip(1e-9)).clip(*_PROPENSITY_RATIOS), 1)


def _propensity_weight(errors: Doubles, ratios: Doubles, examples: Examples) -> float:
    """Weights cost precision, so they are used only if they would move the actions' means beyond chance."""
    from scipy.special import chdtrc  # slow to import, and a loaded model does without it

    terms = examples.weights * centred(ratios, examples.actions, examples.weights) * errors
    shifts, variances = np.bincount(examples.actions, terms), np.bincount(examples.actions, terms**2 / examples.counts)
    tested = variances > 1e-9
    if not tested.any():
        return 0.0
    if chdtrc(tested.sum(), (shifts[tested] ** 2 / variances[tested]).sum()) > _CHANCE_OF_NEEDLESS_WEIGHTS:
        return 0.0
    return float(examples.weights @ ratios / (examples.weights @ ratios**2))  # so that they sum to Kish's number
