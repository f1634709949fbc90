"""The methods that are compared, and one trial of each on one problem.

Every tuned method gets three fits, but for the set-up of the paper's experiments, which gets their learning rates. Each
fit is rescored for seven values of β. A greedy method is the same fits with β = 0.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch

from benchmarks.baselines.kernels import RadialKernel, TangentKernel
from benchmarks.baselines.learner import BaselineLearner
from benchmarks.baselines.linear import Linear
from benchmarks.problems import SYNTHETIC_TASKS, Problem, make_problem
from benchmarks.reproduce.experiments import Experiment, ExperimentSettings
from neuralcb.learners.learner import Learner
from neuralcb.learners.paper.algorithm import Algorithm1, PaperSettings
from neuralcb.learners.paper.learner import PaperLearner, current_policy
from neuralcb.learners.paper.preparation import Preparation
from neuralcb.learners.paper.vectors import Floats
from neuralcb.learners.scorer import Scorer

BETAS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
_STEPS = (0.1, 0.3, 0.6)
_REGULARISATIONS = (0.01, 0.1, 1.0)
_BANDWIDTHS = (0.5, 1.0, 2.0)
_DRAWN_POLICIES = 4
_LEARNING_RATES = (1e-4, 1e-3)
_KERNEL_CAP = 1_000


@dataclass(frozen=True)
class Trial:
    """One fit. The sub-optimalities are for β = 0, then for each of `BETAS`; the default has just its own."""

    suboptimalities: list[float]
    training_seconds: float | None = None  # of CPU time, with the encoding
    effective_dimension: float | None = None


@dataclass(frozen=True)
class Method:
    name: str
    learner: str  # a key of `LEARNERS`
    choices: slice  # the sub-optimalities of a trial that it may pick from


_PESSIMISTIC, _GREEDY, _UNTUNED = slice(1, None), slice(1), slice(1)
METHODS = (
    Method("Default, untuned", "default", _UNTUNED),
    Method("Algorithm 1, last", "paper", _PESSIMISTIC),
    Method("Algorithm 1, drawn", "paper-drawn", _PESSIMISTIC),
    Method("NeuralGreedy", "paper", _GREEDY),
    Method("NeuralLinLCB", "neural-linear", _PESSIMISTIC),
    Method("NeuralLinGreedy", "neural-linear", _GREEDY),
    Method("KernLCB", "kernel", _PESSIMISTIC),
    Method("LinLCB", "linear", _PESSIMISTIC),
    Method("NeuraLCB, S-mode", "s-mode", _PESSIMISTIC),
    Method("NeuralGreedy, S-mode", "s-mode", _GREEDY),
    Method("NeuraLCB, B-mode", "b-mode", _PESSIMISTIC),
    Method("NeuralGreedy, B-mode", "b-mode", _GREEDY),
    Method("NeuraLCB, short B-mode", "short-b-mode", _PESSIMISTIC),
    Method("NeuralGreedy, short B-mode", "short-b-mode", _GREEDY),
    Method("KernLCB, capped", "capped-kernel", _PESSIMISTIC),
)


# One method for each learner whose training is timed.
COSTED_METHODS = tuple(method for method in METHODS if "Greedy" not in method.name and method.learner != "paper-drawn")


def suboptimality_by_beta(problem: Problem, model: Scorer) -> list[float]:
    """`model` must have β = 1, so that its penalty is the width itself."""
    scores = problem.scores(model)
    expected = np.where(np.isin(problem.actions, model.actions), scores.expected, -np.inf)
    return _suboptimalities(problem, expected, scores.expected - scores.lower)


def _suboptimalities(problem: Problem, expected: Floats, widths: Floats) -> list[float]:
    return [problem.suboptimality((expected - beta * widths).argmax(axis=1)) for beta in (0, *BETAS)]


def _timed_fit(learner: Learner, problem: Problem, seed: int) -> tuple[Scorer, float]:
    started = time.process_time()
    model = learner.fit(problem.task(seed)).model
    return model, time.process_time() - started


def _tuned_trial(learner: Learner, problem: Problem, seed: int) -> Trial:
    model, seconds = _timed_fit(learner, problem, seed)
    return Trial(suboptimality_by_beta(problem, model), seconds, model.effective_dimension)


@cache
def _warm_default_learner() -> Learner:
    """Its first fit pays for further imports, so a small one comes before any timing."""
    from neuralcb.learners.effects.learner import DefaultLearner

    torch.set_num_threads(1)
    DefaultLearner().fit(make_problem("cosine", "uniform", records=100, test_contexts=10).task())
    return DefaultLearner()


def _default_trial(problem: Problem, seed: int) -> Trial:
    model, seconds = _timed_fit(_warm_default_learner(), problem, seed)
    lost = problem.suboptimality(problem.scores(model).lower.argmax(axis=1))
    return Trial([lost], seconds, model.effective_dimension)


def drawn_policy_trial(settings: PaperSettings, problem: Problem, seed: int) -> Trial:
    """The paper's output is one of its n policies, drawn uniformly. This averages a draw from each quarter."""
    preparation = Preparation.of(problem.task(seed))
    algorithm = Algorithm1.begin(settings, preparation.layout, seed)
    shares = (np.arange(_DRAWN_POLICIES) + np.random.default_rng(seed).random(_DRAWN_POLICIES)) / _DRAWN_POLICIES
    results = []
    for step in (shares * len(problem.records)).astype(int):
        if step > algorithm.records:  # the policy of a step has seen only the records before it
            algorithm.take_in(*preparation.arrays(problem.records.take(np.arange(algorithm.records, step))))
        results.append(suboptimality_by_beta(problem, current_policy(preparation, algorithm, beta=1)))
    return Trial(np.mean(results, axis=0).tolist())


def experiment_trial(settings: ExperimentSettings, problem: Problem, seed: int) -> Trial:
    """As in the paper's experiments, contexts have unit length and rewards keep their own scale."""
    started = time.process_time()
    records, encoder = problem.records, Preparation.of(problem.task(seed)).encoder
    logged, tested = (
        torch.nn.functional.normalize(torch.tensor(encoder.encode(contexts, warn=False).inputs, dtype=torch.float32))
        for contexts in (records.contexts, problem.test_contexts)
    )
    width = 20 if problem.name in SYNTHETIC_TASKS else 100
    experiment = Experiment(settings, encoder.width, len(problem.actions), width, seed)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # weight decay takes idle weights to denormal numbers, which are very slow
    try:
        experiment.fit(logged, torch.tensor(problem.columns(records.actions)), torch.tensor(records.rewards).float())
        seconds = time.process_time() - started
        means, widths = experiment.predict(tested)
    finally:
        torch.set_flush_denormal(False)
    return Trial(_suboptimalities(problem, means.numpy(), widths.numpy()), seconds)


def _capped_trial(learner: Learner, problem: Problem, seed: int) -> Trial:
    first = problem.records.take(np.arange(min(len(problem.records), _KERNEL_CAP)))
    return _tuned_trial(learner, replace(problem, records=first, contexts=problem.contexts.head(_KERNEL_CAP)), seed)


def _grid(*learners: Learner) -> list[Callable[[Problem, int], Trial]]:
    return [partial(_tuned_trial, learner) for learner in learners]


LEARNERS: dict[str, list[Callable[[Problem, int], Trial]]] = {
    "paper": _grid(*(PaperLearner(PaperSettings(step=step, beta=1)) for step in _STEPS)),
    "paper-drawn": [partial(drawn_policy_trial, PaperSettings(step=step, beta=1)) for step in _STEPS],
    "neural-linear": _grid(*(BaselineLearner(TangentKernel(value)) for value in _REGULARISATIONS)),
    "kernel": _grid(*(BaselineLearner(RadialKernel(bandwidth=value)) for value in _BANDWIDTHS)),
    "linear": _grid(*(BaselineLearner(Linear(value)) for value in _REGULARISATIONS)),
    "default": [_default_trial],
}
# The set-up of the paper's experiments. These run only when named, since B-mode takes days at the default sizes.
EXPERIMENTS: dict[str, list[Callable[[Problem, int], Trial]]] = {
    "s-mode": [partial(experiment_trial, ExperimentSettings(rate)) for rate in _LEARNING_RATES],
    "b-mode": [partial(experiment_trial, ExperimentSettings(rate, batch_steps=100)) for rate in _LEARNING_RATES],
    "short-b-mode": [partial(experiment_trial, ExperimentSettings(max(_LEARNING_RATES), batch_steps=5))],
    "capped-kernel": [partial(_capped_trial, BaselineLearner(RadialKernel(bandwidth=value))) for value in _BANDWIDTHS],
}
