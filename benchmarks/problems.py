"""Offline bandit problems whose true rewards are known, so that a policy can be scored exactly.

A problem is a task (contexts, and the mean reward of each action in them) and a logger that chose the logged
actions. The tasks are those of arXiv:2111.13807.

    problem = make_problem("cosine", "greedy", records=2_000, seed=0)
    model = learner.fit(problem.task()).model
    problem.suboptimality(problem.scores(model).lower.argmax(axis=1))
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks.loggers import LOGGERS, World, action_probabilities
from neuralcb.learners.learner import Task
from neuralcb.learners.scorer import Scorer, Scores
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Context, Offer

__all__ = ["DATA_TASKS", "LOGGERS", "SYNTHETIC_TASKS", "TASKS", "Problem", "make_problem"]

SYNTHETIC_TASKS = ("quadratic", "quadratic2", "cosine")
DATA_TASKS = ("mushroom", "statlog", "adult", "mnist")
TASKS = SYNTHETIC_TASKS + DATA_TASKS

_DIMENSIONS, _ACTIONS, _NOISE = 20, 30, 0.1  # of the synthetic tasks


@dataclass(frozen=True)
class Problem:
    name: str  # of its task
    records: Records
    contexts: pl.DataFrame  # those of the records, as a table
    actions: list[str]  # all of the task's, logged or not, in the order of the columns below
    test_contexts: list[Context]  # none of them is in the log
    test_means: NDArray[np.float64]  # (test contexts, actions)
    logger_suboptimality: float  # of the logger as it was at the end of the log

    def task(self, seed: int = 0, beta: float = 1.0) -> Task:
        """The whole log, as a learner takes it."""
        return Task(MemoryLog(self.records), dict.fromkeys(sorted(set(self.records.actions))), beta, seed)

    def table(self, propensities: bool = True) -> pl.DataFrame:
        """The whole log, as a team would upload it, with the standard names for its columns."""
        records = self.records
        table = self.contexts.with_columns(action=pl.Series(records.actions), reward=records.rewards)
        if np.isfinite(records.timestamps).all():
            table = table.with_columns(timestamp=pl.from_epoch(pl.Series(records.timestamps.astype(np.int64))))
        return table.with_columns(propensity=records.propensities) if propensities else table

    def columns(self, actions: Iterable[str]) -> NDArray[np.intp]:
        return np.array([self.actions.index(action) for action in actions], np.intp)

    def scores(self, model: Scorer) -> Scores:
        """(test contexts, actions)."""
        encoded = model.encoder.encode(self.test_contexts, warn=False)
        return model.score(encoded, [Offer(action) for action in self.actions])

    def suboptimality(self, chosen: NDArray[np.intp]) -> float:
        """The mean reward lost against the best action, for one chosen column in each test context."""
        earned = np.take_along_axis(self.test_means, chosen[:, None], axis=1)
        return float(self.test_means.max(axis=1).mean() - earned.mean())

    @property
    def random_suboptimality(self) -> float:
        return float(self.test_means.max(axis=1).mean() - self.test_means.mean())

    def regret(self, chosen: NDArray[np.intp]) -> float:
        """Sub-optimality on a scale that all tasks share: 0 is the best policy, and 1 chooses at random."""
        return self.suboptimality(chosen) / self.random_suboptimality


def make_problem(
    task: str, logger: str, records: int, seed: int = 0, data: Path | None = None, test_contexts: int = 2_000
) -> Problem:
    """A task that is not synthetic is read from `data`, as TASK.csv or TASK.csv.gz with a `label` column.

    A table with too few rows gives a shorter log. For one seed, logs of every length share their test contexts.
    """
    task_rng, context_rng, noise_rng, logger_rng = np.random.default_rng(seed).spawn(4)
    if task in SYNTHETIC_TASKS:
        table, means = _synthetic(task, test_contexts + records, task_rng, context_rng)
        actions = [f"a{number:02}" for number in range(_ACTIONS)]
        rewards = means + noise_rng.normal(0, _NOISE, means.shape)
    else:
        table = _read_table(task, data)
        test_contexts = min(test_contexts, len(table) // 4)
        labels = table["label"].cast(pl.String)
        rows = context_rng.permutation(len(table))[: test_contexts + records]
        if task == "mushroom":
            actions, (means, rewards) = ["eat", "pass"], _mushroom_rewards(labels[rows], noise_rng)
        else:  # naming the right class pays 1
            actions = sorted(labels.unique())
            means = rewards = (labels[rows].to_numpy()[:, None] == np.array(actions)).astype(np.float64)
        table = table.drop("label")[rows]

    probabilities = action_probabilities(logger, World(table, means, rewards, test_contexts))
    tested, logged = slice(test_contexts), slice(test_contexts, None)
    draws = logger_rng.random((len(table) - test_contexts, 1))
    chosen = (probabilities[logged].cumsum(axis=1)[:, :-1] <= draws).sum(axis=1)
    cells = np.arange(test_contexts, len(table)), chosen
    contexts: list[Context] = list(table.to_dicts())
    logger_value = (probabilities[tested] * means[tested]).sum(axis=1).mean()
    return Problem(
        task,
        Records.of(contexts[logged], [actions[column] for column in chosen], rewards[cells], probabilities[cells]),
        table[logged],
        actions,
        contexts[tested],
        means[tested],
        float(means[tested].max(axis=1).mean() - logger_value),
    )


def _synthetic(
    task: str, rows: int, task_rng: np.random.Generator, context_rng: np.random.Generator
) -> tuple[pl.DataFrame, NDArray[np.float64]]:
    """Contexts u on the unit sphere. Each action has a unit vector a, or a matrix A of standard normal entries."""
    points = _on_sphere(rows, context_rng)
    if task == "quadratic2":  # ‖A u‖²
        matrices = task_rng.standard_normal((_ACTIONS, _DIMENSIONS, _DIMENSIONS))
        means = np.column_stack([np.square(points @ matrix).sum(axis=1) for matrix in matrices])
    else:  # 10 (aᵀu)², or cos(3 aᵀu)
        alignments = points @ _on_sphere(_ACTIONS, task_rng).T
        means = 10 * alignments**2 if task == "quadratic" else np.cos(3 * alignments)
    return pl.DataFrame(points, schema=[f"u{number}" for number in range(_DIMENSIONS)], orient="row"), means


def _on_sphere(count: int, rng: np.random.Generator) -> NDArray[np.float64]:
    points = rng.standard_normal((count, _DIMENSIONS))
    return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True))


def _mushroom_rewards(labels: pl.Series, rng: np.random.Generator) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Means and drawn rewards. Eating pays 5, but a poisonous mushroom costs 35 every other time; passing pays 0."""
    is_poisonous = labels.str.to_lowercase().str.starts_with("p").to_numpy()
    means, rewards = np.zeros((2, len(labels), 2))
    means[:, 0] = 5 - 20 * is_poisonous
    rewards[:, 0] = 5 - 40 * is_poisonous * (rng.random(len(labels)) < 0.5)
    return means, rewards


@cache
def _read_table(task: str, data: Path | None) -> pl.DataFrame:
    for path in (data / f"{task}.csv", data / f"{task}.csv.gz") if data else ():
        if path.exists():
            return pl.read_csv(path, infer_schema_length=1_000)
    raise FileNotFoundError(f"the task {task!r} needs a data folder with {task}.csv or {task}.csv.gz in it")
