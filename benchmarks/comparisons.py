"""How often the 95% intervals of comparisons, and of the budget curve, hold the truth.

    python -m benchmarks.comparisons [--runs 50] [WORD ...]

The situations and the method are those of `benchmarks.coverage`. The truth of a budget is what the fitted model earns
when `decide_batch` shares that budget out among the whole population.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

import neuralcb
from benchmarks.comparison import markdown_table
from benchmarks.coverage import SITUATIONS, WORLDS, SimulatedWorld, Situation
from neuralcb.answers import Interval

_CHOSEN = ("A/B test", "skewed revenue", "weights of 10, estimated", "no effect", "no effect, estimated")
_RULE: list[dict[str, Any]] = [{"when": {"x0": {"from": 0}}, "action": "a1"}, {"action": "a0"}]
_CURVE_POINTS = (2, 5, 8)
_QUESTIONS = ("Rule against log", "Model against rule", "Groups", "Other outcome", "Budget", "Curve")

Finding = tuple[str, Interval | None, float]  # the question, its answer and the truth


def findings(world: SimulatedWorld, run: int) -> Iterator[Finding]:
    random, people = np.random.default_rng([2, run]), np.arange(len(world.means))
    places = {action: place for place, action in enumerate(world.actions.tolist())}
    costs = {action: float(place) for action, place in places.items() if place}
    log = world.draw(random)
    # The other outcome shares the reward's noise, as spend does with visits.
    taken = np.array([places[action] for action in log["action"]])
    log = log.with_columns(spend=2 * log["reward"].to_numpy() - 0.1 * taken + random.normal(0, 0.3, len(log)))
    spends = 2 * world.means - 0.1 * np.arange(len(places))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = neuralcb.fit(log, outcomes="spend", progress=False, seed=run)

    def chosen(**limits: Any) -> NDArray[np.intp]:
        return np.array([places[each.action] for each in model.decide_batch(world.contexts, **limits)])

    def gain_over_a0(budget: float) -> float:
        return float((world.means[people, chosen(costs=costs, budget=budget)] - world.means[:, 0]).mean())

    own, ruled = chosen(), (world.contexts["x0"].to_numpy() >= 0).astype(np.intp)
    gains = world.means[people, own] - world.means[people, ruled]
    yield "Rule against log", model.compare(rule=_RULE).gain, world.means[people, ruled].mean() - world.logged_value
    answer, by = model.compare(against=_RULE, by="x1"), world.contexts["x1"].to_numpy()
    yield "Model against rule", answer.gain, gains.mean()
    for group in answer.groups or ():
        inside = (by >= group.value.get("from", -np.inf)) & (by < group.value.get("below", np.inf))
        yield "Groups", group.gain, gains[inside].mean()
    spent = (spends[people, own] - spends[people, ruled]).mean()
    yield "Other outcome", model.compare(against=_RULE, outcome="spend").gain, spent
    answer = model.compare(against="a0", costs=costs, budget=len(people) / 4, list_size=len(people))
    yield "Budget", answer.gain, gain_over_a0(len(people) / 4)
    for point in (answer.curve[place] for place in _CURVE_POINTS if answer.curve):
        yield "Curve", point.gain, gain_over_a0(point.budget)


def _rows(situations: list[Situation], runs: int) -> Iterator[list[str]]:
    """A cell is the share of intervals that held the truth. In brackets is the share of questions that got none."""
    overall: dict[str, list[bool | None]] = defaultdict(list)
    for situation in situations:
        worlds, held = [SimulatedWorld(situation, seed) for seed in range(WORLDS)], defaultdict(list)
        for run in range(runs):
            for question, gain, truth in findings(worlds[run % WORLDS], run):
                held[question].append(gain.low <= round(truth, 12) <= gain.high if gain else None)
                overall[question].append(held[question][-1])
        yield [situation.name, *(_cell(held[question]) for question in _QUESTIONS)]
    yield ["All", *(_cell(overall[question]) for question in _QUESTIONS)]


def _cell(held: list[bool | None]) -> str:
    known = [each for each in held if each is not None]
    refused = f" ({1 - len(known) / len(held):.0%})" if len(known) < len(held) else ""
    return (f"{np.mean(known):.0%}" if known else "–") + refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=50, help="logs drawn for each situation")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    usual = [situation for situation in SITUATIONS if arguments.words or situation.name in _CHOSEN]
    situations = [situation for situation in usual if all(word in situation.name for word in arguments.words)]
    with threadpool_limits(1):
        print(markdown_table(["Situation", *_QUESTIONS], list(_rows(situations, arguments.runs))))


if __name__ == "__main__":
    main()
