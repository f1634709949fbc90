"""The library beside a causal forest and Vowpal Wabbit: the time of each, and what it loses."""

import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import threadpoolctl
from numpy.typing import NDArray

import neuralcb
from benchmarks.campaigns import Campaign, make_campaign
from benchmarks.peers.inputs import input_matrices
from benchmarks.speed import yardsticks
from benchmarks.speed.harness import Rows

_KINDS = [("threshold", "click", "targeted"), ("smooth", "revenue", "random"), ("interaction", "score", "rollout")]
_SEED = 200  # which chose no constant
_VOWPAL_RATE = 0.03  # the best of four on seed 7; its default of 0.5 suits noisy rewards badly

_Decide = Callable[[], NDArray[np.intp]]
_Fit = Callable[[], _Decide]


def library(folder: Path) -> Rows:
    """Each tool gets the log in the form that it reads, and that is not timed."""
    tools = {"NeuraLCB": _neuralcb, "EconML's causal forest": _causal_forest, "Vowpal Wabbit": _vowpal}
    figures: dict[str, list[list[float]]] = {name: [] for name in tools}
    for kind in _KINDS:
        campaign = make_campaign(*kind, _SEED, records=100_000, actions=4, test_contexts=100_000)
        for name, prepare in tools.items():
            figures[name].append(_measured(campaign, prepare(campaign, folder)))
    yield "100,000 records and contexts", "Fitting", "Deciding", "Regret on each log"
    for name, own in figures.items():
        fitting, deciding, _ = (np.array(own) / figures["NeuraLCB"]).T
        regrets = ", ".join(f"{regret:.2f}" for *_, regret in own)
        yield name, f"{statistics.median(fitting):.2f}", f"{statistics.median(deciding):.2f}", regrets


def _measured(campaign: Campaign, fit: _Fit) -> list[float]:
    with threadpoolctl.threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        decide = fit()
        fitted = time.perf_counter()
        chosen = decide()
        return [fitted - started, time.perf_counter() - fitted, campaign.regret(chosen)]


def _neuralcb(campaign: Campaign, _: Path) -> _Fit:
    log, contexts, learn = (
        campaign.table(),
        pl.DataFrame(campaign.test_contexts, campaign.contexts.schema),
        neuralcb.fit,
    )

    def fit() -> _Decide:
        model = learn(log, progress=False)
        return lambda: campaign.columns(decision.action for decision in model.decide_batch(contexts))

    return fit


def _causal_forest(campaign: Campaign, _: Path) -> _Fit:
    from benchmarks.peers.uplift import UpliftPeers  # which the other parts do without

    peers, (_logged, tested) = UpliftPeers(campaign), input_matrices(campaign)

    def fit() -> _Decide:
        forest = peers.forest
        return lambda: np.pad(forest.predict(tested), ((0, 0), (1, 0))).argmax(axis=1)

    return fit


def _vowpal(campaign: Campaign, folder: Path) -> _Fit:
    matrices = input_matrices(campaign)
    logged, tested = (pl.DataFrame((each - matrices[0].mean(axis=0)) / matrices[0].std(axis=0)) for each in matrices)
    records = campaign.records
    rewards = (records.rewards - records.rewards.mean()) / records.rewards.std()
    log = logged.with_columns(action=pl.Series(records.actions), reward=rewards)
    log_file = yardsticks.in_vowpal_format(log, folder / "log.vw", records.propensities)
    list_file = yardsticks.in_vowpal_format(tested, folder / "list.vw")
    columns = campaign.columns(sorted(campaign.actions))

    def fit() -> _Decide:
        model = yardsticks.train_vowpal(log_file, len(campaign.actions), learning_rate=_VOWPAL_RATE)
        return lambda: columns[yardsticks.ask_vowpal(model, list_file)]

    return fit
