"""How often a model's 95% intervals hold the truth, and how often it finds a gain, on logs that are hard to judge.

    python -m benchmarks.coverage [--runs 60] [WORD ...]

Each situation has a fixed population of contexts with known mean rewards, so the truth is exact. A run draws a new log
from it, and gives that to `neuralcb.fit`. Words pick the situations whose name holds them.
"""

import argparse
import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import neuralcb
from benchmarks.comparison import Figures, markdown_table
from neuralcb.answers import Interval

_POPULATION = 5_000
_FEATURES = 5
WORLDS = 5  # the runs are spread over several, so that no lucky draw of a rule decides the result
# Each figure's heading and format. A run that cannot give a figure does not count towards it.
_COLUMNS = {
    "identified": ("Identified", ".0%"),
    "logged_value": ("Logged value", ".0%"),
    "policy_value": ("Policy value", ".0%"),
    "gain": ("Gain", ".0%"),
    "over_one_action": ("Over one action", ".0%"),
    "overstated": ("Overstated", ".0%"),
    "width": ("Width", ".2f"),
    "true_gain": ("True gain", ".2f"),
    "better": ("`better`", ".0%"),
}


@dataclass(frozen=True)
class Situation:
    name: str
    actions: int
    records: int
    exploration: float  # the share of the logger's choices that are random; the rest follow a rule
    rewards: Literal["normal", "clicks", "revenue"]
    rate: float = 0.2  # of clicks or purchases
    propensities: Literal["logged", "estimated"] = "logged"
    effect: float = 0.4  # how much the action matters


SITUATIONS = [
    Situation("A/B test", 2, 3_000, 1.0, "clicks"),
    Situation("small log", 3, 200, 1.0, "normal"),
    Situation("small log, estimated", 3, 200, 0.6, "clicks", propensities="estimated"),
    Situation("a dozen clicks", 2, 6_000, 1.0, "clicks", rate=0.002),
    Situation("few clicks, 30 actions", 30, 3_000, 1.0, "clicks", rate=0.005),
    Situation("skewed revenue", 3, 6_000, 1.0, "revenue", rate=0.03),
    Situation("weights of 70", 14, 3_000, 0.2, "clicks", rate=0.1),
    Situation("weights of 10, estimated", 3, 1_500, 0.3, "normal", propensities="estimated"),
    Situation("weights of 70, estimated", 14, 3_000, 0.2, "normal", propensities="estimated"),
    Situation("no effect", 3, 1_500, 1.0, "clicks", effect=0),
    Situation("no effect, estimated", 5, 1_500, 0.3, "normal", propensities="estimated", effect=0),
    Situation("no exploration, estimated", 5, 1_500, 0.0, "normal", propensities="estimated"),
]


class SimulatedWorld:
    """A population, and a logger whose rule gets the actions partly right."""

    def __init__(self, situation: Situation, seed: int) -> None:
        self.situation, count = situation, situation.actions
        random = np.random.default_rng(seed)
        values = random.normal(size=(_POPULATION, _FEATURES)).round(3)
        self.contexts = pl.DataFrame(values, [f"x{place}" for place in range(_FEATURES)])
        self.actions = np.array([f"a{place}" for place in range(count)])
        true, rule_error = random.normal(size=(2, _FEATURES, count)) / np.sqrt(_FEATURES)

        # The rule and the reward both depend on the first input, so a careless comparison is confounded.
        level = 1.0 if situation.rewards == "normal" else situation.rate
        self.means = level * (1 + situation.effect * np.tanh(values @ true) + 0.5 * np.tanh(values[:, :1]))
        rule = (values @ (true + 2 * rule_error)).argmax(axis=1)
        self.odds = (1 - situation.exploration) * np.eye(count)[rule] + situation.exploration / count
        self.logged_value = float((self.means * self.odds).sum(axis=1).mean())

    def draw(self, random: np.random.Generator) -> pl.DataFrame:
        count = self.situation.records
        people = random.integers(_POPULATION, size=count)
        taken = (self.odds[people].cumsum(axis=1) > random.random((count, 1))).argmax(axis=1)
        means = self.means[people, taken]
        if self.situation.rewards == "normal":
            rewards = random.normal(means, 0.5)
        else:
            rewards = (random.random(count) < means).astype(np.float64)
        if self.situation.rewards == "revenue":
            rewards *= random.lognormal(-0.5, 1, count)  # with mean 1
        log = self.contexts[people].with_columns(action=self.actions[taken], reward=rewards)
        return log.with_columns(propensity=self.odds[people, taken]) if self.situation.propensities == "logged" else log

    def value(self, actions: list[str]) -> float:
        """Of taking these, one for each context or one for all."""
        return float((self.means * (np.array(actions)[:, None] == self.actions)).sum(axis=1).mean())


def measure(world: SimulatedWorld, run: int) -> Figures:
    log = world.draw(np.random.default_rng([1, run]))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = neuralcb.fit(log, progress=False, seed=run)
    if (report := model.evaluation) is None:
        raise ValueError(f"{world.situation.name} has too few records to judge")
    value = world.value([decision.action for decision in model.decide_batch(world.contexts)])
    gain, deviation = value - world.logged_value, float(log["reward"].to_numpy().std())
    figures = {
        "identified": float(report.gain is not None),
        "logged_value": _holds(report.logged_value, world.logged_value),
        "true_gain": gain / deviation,
        "better": float(report.verdict == "better"),
    }
    if report.policy_value and report.gain:
        figures["policy_value"], figures["gain"] = _holds(report.policy_value, value), _holds(report.gain, gain)
        figures["overstated"] = float(gain < report.gain.low)
        figures["width"] = (report.gain.high - report.gain.low) / deviation
    if single := report.best_single_action:
        figures["over_one_action"] = _holds(single.gain, value - world.value([single.action]))
    return figures


def _holds(interval: Interval, truth: float) -> float:
    return float(interval.low <= round(truth, 12) <= interval.high)


def _row(situation: Situation, runs: int) -> list[str]:
    worlds = [SimulatedWorld(situation, seed) for seed in range(WORLDS)]
    results = [measure(worlds[run % WORLDS], run) for run in range(runs)]
    cells = [situation.name, f"{situation.records:,}"]
    for figure, (_, form) in _COLUMNS.items():
        known = [figures[figure] for figures in results if figure in figures]
        cells.append(format(np.mean(known), form) if known else "–")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=60, help="logs drawn for each situation")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    chosen = [situation for situation in SITUATIONS if all(word in situation.name for word in arguments.words)]
    with threadpool_limits(1):
        rows = [_row(situation, arguments.runs) for situation in chosen]
    print(markdown_table(["Situation", "Records", *(heading for heading, _ in _COLUMNS.values())], rows))


if __name__ == "__main__":
    main()
