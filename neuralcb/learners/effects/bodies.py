"""From a sample of examples to the networks: those that are served, and for each fold those that never saw it."""

from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import nnls

from neuralcb.learners.effects import quadratics
from neuralcb.learners.effects.body import Body
from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.effects.regression import centred
from neuralcb.learners.effects.reward_network import RewardObjective
from neuralcb.learners.logger.fitting import LoggedChoices, fit_loggers
from neuralcb.learners.networks.descent import TEAMS, Report, Schedule, train
from neuralcb.learners.networks.network import Doubles, Floats, Network, form_values
from neuralcb.records.folds import FOLDS

_BLENDED_EXAMPLES = 40_000
_JUDGING_EXAMPLES = 1_500  # enough to see whether product units are worth fitting for the other folds
_LEAST_GAIN = 0.01  # of the squared error


def fit_bodies(examples: Examples, action_inputs: Floats, seed: int, report: Report) -> list[Body]:
    """The served body, and then each fold's. `action_inputs` are the latest features of every action."""
    generator, action_count = torch.Generator().manual_seed(seed), len(action_inputs)
    objective = RewardObjective(examples, action_count, generator)
    if examples.inputs.size or examples.action_inputs.size:  # otherwise the last layer learns all there is to learn
        schedule = Schedule.suiting(examples.weights.sum(), examples.inputs.shape[1])
        train(objective, examples.folds, examples.weights, schedule, generator, lambda share: report(0.4 * share))
    choices = LoggedChoices(examples.inputs, examples.actions, examples.weights, examples.folds)
    loggers = fit_loggers(choices, action_count, generator, lambda share: report(0.4 + 0.3 * share))

    low, high = objective.two_values or (0, 0)
    link = np.array([low, not objective.two_values, high - low], np.float32)
    no_forms = np.zeros((action_count + 1, 0, 0), np.float32)
    bodies = []
    for members, logger in zip(TEAMS, loggers, strict=True):
        body = Body(objective.network(members), objective.action_network(members), link, no_forms, logger, link)
        heads = body.heads(np.arange(action_count), action_inputs) * logger.class_parts[:-1, None]
        class_heads = np.zeros((len(logger.forms), heads.shape[1]), np.float32)
        np.add.at(class_heads, logger.classes[:-1], heads)
        bodies.append(replace(body, class_heads=class_heads.T.copy()))
    return _blended(bodies, examples, lambda share: report(0.7 + 0.3 * share))


def _blended(bodies: list[Body], examples: Examples, report: Report) -> list[Body]:
    """Weigh the networks, and product units where they help, by their predictions for examples that they never saw."""
    action_count, judges = len(bodies[0].forms) - 1, examples.take(slice(_BLENDED_EXAMPLES))
    predictions = np.zeros((judges.size, 2))  # of the network, and of the product units
    for fold, body in enumerate(bodies[1:]):
        own = judges.take(judges.folds == fold)
        predictions[judges.folds == fold, 0] = body.logged_rewards(
            body.view(own.inputs), own.actions, own.action_inputs
        )

    forms = []
    for fold in range(FOLDS) if quadratics.are_affordable(examples, action_count) else ():
        forms.append(quadratics.fit_forms(examples.take(examples.folds != fold), action_count, lambda _: report(0.0)))
        for action in range(action_count):
            rows = (judges.folds == fold) & (judges.actions == action)
            predictions[rows, 1] = form_values(judges.inputs[rows], forms[fold][action, None])[:, 0]
        judged = judges.folds <= fold
        can_tell = fold == FOLDS - 1 or judged.sum() >= _JUDGING_EXAMPLES
        if can_tell and not _second_helps(judges.take(judged), predictions[judged]):
            forms = []
            break
    if not forms:
        (weight,), _ = _blend(judges, predictions[:, :1])
        return [_weighed(body, weight) for body in bodies]
    (weight, form_weight), _ = _blend(judges, predictions)
    forms.insert(0, quadratics.fit_forms(examples, action_count, report, rough=np.mean(forms, axis=0)))
    return [replace(_weighed(body, weight), forms=form_weight * own) for body, own in zip(bodies, forms, strict=True)]


def _weighed(body: Body, weight: float) -> Body:
    """A network of no weight is dropped, so that no decision pays for it."""
    if not weight:
        nothing = Network.constant(np.zeros_like(body.reward.head_biases))
        body = replace(body, reward=nothing, describer=None, class_heads=np.zeros_like(body.class_heads[-1:]))
    return replace(body, link=weight * body.link)


def _second_helps(examples: Examples, predictions: Doubles) -> bool:
    errors = _blend(examples, predictions)[1]
    gains = _blend(examples, predictions[:, :1])[1] - errors
    return bool(gains.mean() > max(1.5 * gains.std() / np.sqrt(len(gains)), _LEAST_GAIN * errors.mean()))


def _blend(examples: Examples, predictions: Doubles) -> tuple[list[float], Doubles]:
    """The best weights, none negative and together at most 1, and each example's weighted squared error."""
    design = np.column_stack([_centred(examples, values) for values in predictions.T])
    rewards = _centred(examples, examples.rewards.astype(float))
    blend = nnls(design, rewards)[0]
    blend /= max(1.0, blend.sum())
    return blend.tolist(), (rewards - design @ blend) ** 2


def _centred(examples: Examples, values: Doubles) -> Doubles:
    """Scaled for a weighted regression."""
    scaled: Doubles = centred(values, examples.groups, examples.weights) * np.sqrt(examples.weights)
    return scaled
