"""Learning how likely the writer of a log is to take each action in a context."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax
from torch import Tensor
from torch.nn import functional

from neuralcb.learners.logger.model import Logger
from neuralcb.learners.networks.descent import MEMBERS, TEAMS, Ensemble, Objective, Report, Schedule, pick, train
from neuralcb.learners.networks.network import Doubles, Floats, Network, form_values

_UNITS = (64, 32)
_MOST_CLASSES = 512
_JUDGING_CHOICES = 3_000
_FORM_CHOICES = 30_000
_MOST_FORM_INPUTS = 32
_MOST_FORM_CLASSES = 128
_LEAST_GAIN = 0.02  # in log likelihood for each choice; less is not worth the time that scoring would take
_VARIANCE_FLOOR = 0.01


class LoggedChoices(NamedTuple):
    """What the logger saw and did, in random order."""

    inputs: Floats
    actions: NDArray[np.intp]
    weights: Doubles  # how many records each one stands for
    folds: NDArray[np.intp]

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice) -> "LoggedChoices":
        return LoggedChoices(*(column[rows] for column in self))  # type: ignore[arg-type]


def fit_loggers(choices: LoggedChoices, action_count: int, generator: torch.Generator, report: Report) -> list[Logger]:
    """One from all choices, and then for each fold one that left it out."""
    counts = np.bincount(choices.actions, choices.weights, action_count) + 0.01
    classes = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_CLASSES - 1)
    totals = np.bincount(classes, counts)
    log_priors = np.log(totals / totals.sum()).astype(np.float32)
    choices = choices._replace(actions=classes[choices.actions])

    objective, inputs = _Classifier(choices, log_priors, generator), choices.inputs.shape[1]
    if inputs:
        train(objective, choices.folds, choices.weights, Schedule.suiting(totals.sum(), inputs), generator, report)
    networks = [objective.ensemble.averaged(members) for members in TEAMS]

    network_weight, forms = 1.0, [np.zeros((len(totals), 0, 0), np.float32)] * len(TEAMS)
    fewest = np.bincount(choices.folds, minlength=MEMBERS).min()
    if 0 < inputs <= _MOST_FORM_INPUTS and len(totals) <= _MOST_FORM_CLASSES and fewest >= 10:
        some, judges = choices.take(slice(_FORM_CHOICES)), choices.take(slice(_JUDGING_CHOICES))
        densities = [_gaussian_forms(some.take(some.folds != fold), len(totals)) for fold in range(-1, MEMBERS)]
        logits = np.zeros((len(judges.actions), len(totals), 2), np.float32)
        for fold in range(MEMBERS):
            rows = judges.folds == fold
            logits[rows, :, 0] = networks[1 + fold].outputs(judges.inputs[rows])
            logits[rows, :, 1] = form_values(judges.inputs[rows], densities[1 + fold])
        if blend := _blend(judges, log_priors, logits):
            network_weight, forms = blend[0], [np.float32(blend[1]) * density for density in densities]

    return [
        Logger(
            _weighed(network, network_weight, log_priors),
            own_forms,
            np.append(classes, 0),
            np.append(counts / totals[classes], 0).astype(np.float32),
        )
        for network, own_forms in zip(networks, forms, strict=True)
    ]


def _weighed(network: Network, weight: float, log_priors: Floats) -> Network:
    heads, biases = weight * network.heads, weight * network.head_biases + log_priors
    # A randomised log leaves the heads at 0, and then no decision should pay for the units.
    return network._replace(heads=heads, head_biases=biases) if heads.any() else Network.constant(biases)


class _Classifier(Objective):
    """Its logits are added to `log_priors`, where weight decay cannot reach."""

    def __init__(self, choices: LoggedChoices, log_priors: Floats, generator: torch.Generator) -> None:
        super().__init__()
        self.inputs, self.actions = torch.from_numpy(choices.inputs), torch.from_numpy(choices.actions)
        self.log_priors = torch.from_numpy(log_priors)
        self.ensemble = Ensemble(choices.inputs.shape[1], _UNITS, len(log_priors), generator)

    def losses(self, rows: Tensor) -> Tensor:
        log_shares = functional.log_softmax(self.ensemble.forward(pick(self.inputs, rows)) + self.log_priors, dim=2)
        return -log_shares.gather(2, self.actions[rows][:, :, None])[:, :, 0]


def _gaussian_forms(choices: LoggedChoices, class_count: int) -> Floats:
    """The log density of a Gaussian fitted to each class's inputs, as a quadratic form of [1, inputs].

    It sees at once what a ReLU network finds slowly: that an action is taken where some quantity is near a value.
    """
    inputs, columns = choices.inputs.astype(float), choices.inputs.shape[1]
    overall_mean = inputs.mean(axis=0)
    overall = (inputs - overall_mean).T @ (inputs - overall_mean) / len(inputs)
    forms = np.zeros((class_count, columns + 1, columns + 1))
    for place, form in enumerate(forms):
        own, weights = inputs[choices.actions == place], choices.weights[choices.actions == place]
        # A few imagined records from all classes keep the Gaussian of a rare class wide.
        mean = (weights @ own + overall_mean) / (weights.sum() + 1)
        covariance = (((own - mean).T * weights) @ (own - mean) + 5 * overall) / (weights.sum() + 5)
        covariance += _VARIANCE_FLOOR * np.eye(columns)
        centring = np.column_stack([-mean, np.eye(columns)])
        form[:] = -0.5 * centring.T @ np.linalg.solve(covariance, centring)
        form[0, 0] -= 0.5 * np.linalg.slogdet(covariance)[1]
    return forms.astype(np.float32)


def _blend(judges: LoggedChoices, log_priors: Floats, logits: Floats) -> list[float] | None:
    """The best weights for two sets of logits (choices, classes, 2), or None if the first does as well alone."""
    rows, shares = np.arange(len(logits)), judges.weights / judges.weights.sum()

    def loss_and_gradient(blend: Doubles) -> tuple[float, Doubles]:
        log_shares = log_softmax(log_priors + logits @ blend, axis=1)
        slopes = np.einsum("nc,ncb->nb", np.exp(log_shares), logits) - logits[rows, judges.actions]
        return float(-shares @ log_shares[rows, judges.actions]), shares @ slopes

    alone = np.array([1.0, 0.0])
    best = minimize(loss_and_gradient, alone, jac=True, bounds=[(0, 1), (0, 1)], options={"maxiter": 15})
    return best.x.tolist() if best.fun < loss_and_gradient(alone)[0] - _LEAST_GAIN else None
