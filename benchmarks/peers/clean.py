"""The tools to beat where the action decides the reward. Each gives one set of choices for each of its settings."""

import tempfile
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import vowpalwabbit
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.peers.inputs import Floats, input_matrices
from benchmarks.problems import Problem

Choices = NDArray[np.intp]

_ESTIMATORS = ("dr", "dm")
_MOST_INPUTS_TO_PAIR = 30  # that differ from 0 in a record; beyond that, their products take minutes


def copy_logger(problem: Problem) -> list[Choices]:
    """A network that predicts the logged action, and never sees a reward."""
    logged, tested = (inputs.astype(np.float32) for inputs in _scaled_inputs(problem))
    network = MLPClassifier((128,), learning_rate_init=0.005, max_iter=20, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(logged, problem.columns(problem.records.actions))
    return [network.predict(tested)]


def boosted_trees(problem: Problem) -> list[Choices]:
    """LightGBM, with one regression for each action, stopped after 15 trees or after 50."""
    (logged, tested), actions = input_matrices(problem), problem.columns(problem.records.actions)
    settings = {"num_leaves": 15, "min_data_in_leaf": 10, "max_bin": 31, "num_threads": 1, "verbose": -1}
    means = np.full((2, *problem.test_means.shape), -np.inf)
    for action in np.unique(actions):
        own = lightgbm.Dataset(logged[actions == action], problem.records.rewards[actions == action])
        model = lightgbm.train(settings | {"learning_rate": 0.15}, own, 50)
        means[:, :, action] = [model.predict(tested, num_iteration=trees) for trees in (15, 50)]
    return list(means.argmax(axis=2))


def vowpal_wabbit(problem: Problem) -> list[Choices]:
    """`--cb` with the true propensities: first its defaults, then two estimators for three passes each."""
    (logged, tested), records = _scaled_inputs(problem), problem.records
    costs = (records.rewards.mean() - records.rewards) / records.rewards.std()
    labels = zip(problem.columns(records.actions) + 1, costs, records.propensities, _as_text(logged), strict=True)
    # The legacy reduction is the quicker one, which matters with the products of the inputs.
    pairs = " -q xx" * bool(np.count_nonzero(logged, axis=1).mean() <= _MOST_INPUTS_TO_PAIR)
    settings = [""] + [
        f"--cb_force_legacy --cb_type {estimator} --passes 3 --holdout_off -c{pairs}" for estimator in _ESTIMATORS
    ]
    requests, choices = _as_text(tested), []
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        log.write_text("".join(f"{action}:{cost}:{chance} {inputs}\n" for action, cost, chance, inputs in labels))
        for setting in settings:
            arguments = ["--cb", str(len(problem.actions)), "-d", str(log), "--quiet", *setting.split()]
            vowpalwabbit.Workspace(arg_list=[*arguments, "-f", f"{log}.model"]).finish()
            model = vowpalwabbit.Workspace(arg_list=["-t", "-i", f"{log}.model", "--quiet"])
            choices.append(np.array([model.predict(request) for request in requests], np.intp) - 1)
            model.finish()
    return choices


def _scaled_inputs(problem: Problem) -> tuple[Floats, Floats]:
    """Dense columns are standardised. The others are only scaled, which keeps pixels and flags sparse."""
    logged, tested = input_matrices(problem)
    is_dense = (logged != 0).mean(axis=0) > 0.95
    centres = logged.mean(axis=0) * is_dense
    scales = np.where(is_dense, logged.std(axis=0), np.abs(logged).max(axis=0))
    return (logged - centres) / scales, (tested - centres) / scales


def _as_text(inputs: Floats) -> list[str]:
    rows = (" ".join(f"{place}:{value:.4g}" for place, value in enumerate(row) if value) for row in inputs.tolist())
    return [f"|x {row}" for row in rows]
