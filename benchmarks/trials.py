"""How often a trial that is read again and again gives a false verdict, and how soon it finds a true gain.

python -m benchmarks.trials [--runs N]
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.answers import Trial
from neuralcb.trials.report import report
from neuralcb.trials.sums import ONE, REWARD, Groups, Powers, TrialSums
from neuralcb.trials.timeline import Stretch, Timeline, Totals

Floats = NDArray[np.float64]
Random = np.random.Generator

DECISIONS = 50_000
LOOKS = np.geomspace(20, DECISIONS, 40).astype(int)


class Situation(NamedTuple):
    name: str
    mean: float  # of the control group's rewards
    lift: float  # where there is a gain, as a share of that
    rewards: Callable[[Floats, Random], Floats]  # from their means
    control_share: float = 0.25
    units: int = 0  # 0 where each decision is about a new one
    busyness: float = 0.0  # how unequal the units' numbers of decisions are, as a standard deviation of logarithms
    silent: tuple[float, float] = (0.0, 0.0)  # the share of unanswered decisions under the model and in control


def _clicks(means: Floats, random: Random) -> Floats:
    return (random.random(len(means)) < means).astype(np.float64)


def _purchases(means: Floats, random: Random) -> Floats:
    """One in a thousand is some hundred times the median."""
    return _clicks(means, random) * random.lognormal(-(1.5**2) / 2, 1.5, len(means))


def _amounts(means: Floats, random: Random) -> Floats:
    return random.normal(means, 20)


SITUATIONS = [
    Situation("Clicks, 10%", 0.1, 0.2, _clicks),
    Situation("Clicks, 10%, with 2% in control", 0.1, 0.6, _clicks, control_share=0.02),
    Situation("Rare clicks, 0.2%", 0.002, 1.5, _clicks),
    Situation("Purchases with a heavy tail", 0.1, 0.8, _purchases, control_share=0.1),
    Situation("Amounts of 90 ± 20", 90, 0.02, _amounts),
    Situation("Amounts, with 5% and 10% unanswered", 90, 0.02, _amounts, silent=(0.05, 0.1)),
    Situation("2,000 returning customers", 0.1, 0.4, _clicks, units=2_000),
    Situation("2,000 customers, some far busier", 0.1, 0.6, _clicks, units=2_000, busyness=1.0),
    Situation("100 shops", 0.1, 1.0, _clicks, control_share=0.5, units=100),
]


def looks(situation: Situation, lift: float, random: Random) -> Iterator[tuple[int, Trial, bool]]:
    """The decisions so far, the trial's answer, and whether a usual 95% interval would exclude 0."""
    count = situation.units or DECISIONS
    shares = random.lognormal(0, situation.busyness, count)
    unit = random.choice(count, DECISIONS, p=shares / shares.sum()) if situation.units else np.arange(count)
    habits = 2 * random.beta(2, 2, count) if situation.units else np.ones(count)
    in_control = random.random(count) < situation.control_share
    rewards = situation.rewards(situation.mean * (habits * np.where(in_control, 1, 1 + lift))[unit], random)
    is_answered = random.random(DECISIONS) >= np.take(situation.silent, in_control[unit])
    timeline, start = Timeline(), 0
    for end in LOOKS.tolist():
        for rows in np.array_split(np.arange(start, end), 1 + (end - start) // 200):
            sides = (rewards[rows][is_answered[rows] & (in_control[unit[rows]] == side)] for side in (False, True))
            timeline.add(Stretch(float(rows[0]), *map(_totals_of, sides)))
        start = end
        totals, answered, closed = (
            np.bincount(unit[:end], each[:end]).astype(np.float64)
            for each in (rewards * is_answered, is_answered, np.ones(end))
        )
        groups = [np.flatnonzero(in_control[: len(totals)] == is_control) for is_control in (False, True)]
        of_answered = Groups(*(powers_of(answered[own], totals[own]) for own in groups))
        of_closed = Groups(*(powers_of(closed[own], totals[own]) for own in groups)) if any(situation.silent) else None
        trial = report(TrialSums(of_answered, of_closed or of_answered, timeline=timeline), situation.control_share)
        kept = is_answered[:end]
        yield end, trial, _differ_at_one_look(rewards[:end][kept], in_control[unit[:end][kept]])


def powers_of(decisions: Floats, totals: Floats) -> Powers:
    """What the service adds up a unit at a time, for all units at once."""
    n, y = decisions, totals
    nn, yy = n * n, y * y
    sums = [(y.sum(), 1), (y @ n, 1), (y @ nn, 1), (y @ y, 2), (yy @ n, 2), (yy @ y, 3)]
    sizes = [np.count_nonzero(n), n.sum(), n @ n, nn @ n]
    return Powers(list(map(int, sizes)), {REWARD: [int(total * float(ONE**power)) for total, power in sums]})


def _totals_of(rewards: Floats) -> Totals:
    return Totals(len(rewards), int(rewards.sum() * float(ONE)), int(rewards @ rewards * float(ONE**2)))


def _differ_at_one_look(rewards: Floats, in_control: NDArray[np.bool_]) -> bool:
    model, control = rewards[~in_control], rewards[in_control]
    if min(len(model), len(control)) < 30:
        return False
    error = np.sqrt(model.var() / len(model) + control.var() / len(control))
    return bool(abs(model.mean() - control.mean()) > 1.96 * error)


def measure(situation: Situation, runs: int) -> list[str]:
    random = np.random.default_rng(0)
    false = usual_false = missed = turned = 0
    needed: list[float] = []
    for _ in range(runs):
        seen = list(looks(situation, 0, random))
        false += any(trial.verdict != "unclear" for _, trial, _ in seen)
        usual_false += any(differ for _, _, differ in seen)
        seen, gain = list(looks(situation, situation.lift, random)), situation.mean * situation.lift
        missed += any(trial.gain and not trial.gain.low <= gain <= trial.gain.high for _, trial, _ in seen)
        turned += any(trial.recent for _, trial, _ in seen)
        needed.append(next((end for end, trial, _ in seen if trial.verdict == "better"), np.inf))
    median = statistics.median(needed)
    shares = [f"{count / runs:.1%}" for count in (false, usual_false, missed, turned)]
    return [
        situation.name,
        *shares[:2],
        f"+{situation.lift:.0%}",
        *shares[2:],
        f"{round(median, -2):,.0f}" if median < np.inf else f"over {DECISIONS:,}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="trials of each situation, with a gain and without")
    runs = parser.parse_args().runs
    print("| Situation | False verdicts | By a usual interval | Gain | Missed | False turns | Decisions to `better` |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for situation in SITUATIONS:
        print(f"| {' | '.join(measure(situation, runs))} |", flush=True)


if __name__ == "__main__":
    main()
