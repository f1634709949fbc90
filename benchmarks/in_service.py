"""Twenty weeks of a campaign through the real service, beside the old rule and Vowpal Wabbit.

    python -m benchmarks.in_service [--seeds 1] [--first-seed 100] [--plot docs/in-service.png]

A third of the rewards come a week late. An offer is launched, another is withdrawn, and then tastes reverse.
Gains are over the old rule. A wrong `better` is a week that ended with that verdict while the model earned less.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from benchmarks.speed.harness import service
from benchmarks.worlds import ACTIONS, OLD_RULE, Columns, Floats, Visits, World
from neuralcb import Client
from neuralcb.answers import Interval, PolicyStatus

_POLICY = "shop"
_HISTORY_WEEKS, _WEEKS, _WEEKLY_VISITS = 8, 20, 3_000
_LAUNCH, _WITHDRAWAL, _SHIFT = 4, 8, 12  # weeks in service
_OLD_EXPLORATION, _EXPLORATION, _CONTROL_SHARE, _LATE_SHARE = 0.5, 0.1, 0.1, 1 / 3


class Week(NamedTuple):
    """Gains are over the old rule, for each decision, and include the cost of exploring."""

    served: float  # the true gain of the decisions outside the control group
    loses: bool  # whether the model that is live after the week's rewards truly earns less than the old rule
    status: PolicyStatus  # after those rewards
    vowpal: float


def _means(world: World, weeks: Floats, who: Columns) -> Floats:
    return np.asarray(world.levels[who] + np.where(weeks < _HISTORY_WEEKS + _SHIFT, 1, -1) * world.taste[who])


def _catalogue(week: int) -> list[str]:
    left_out = ["points"] * (week < _LAUNCH) + ["call"] * (week >= _WITHDRAWAL)
    return [action for action in ACTIONS if action not in left_out]


class _Vowpal:
    """Learns online from the same history, with the same exploration and delays. It has no control group to pay for."""

    def __init__(self, world: World, history: pl.DataFrame) -> None:
        import vowpalwabbit

        self._world, self._random, self._late = world, np.random.default_rng(0), list[list[str]]()
        self._model = vowpalwabbit.Workspace(f"--cb_explore_adf --epsilon {_EXPLORATION} -q UA --quiet")
        self._level, self._spread = (float(each(history["reward"].to_numpy())) for each in (np.mean, np.std))
        numbers = [name for name, kind in world.table.schema.items() if kind.is_numeric()]
        features = [
            (f"{name}:" + ((pl.col(name) - pl.col(name).mean()) / pl.col(name).std()).cast(pl.String))
            if name in numbers
            else f"{name}=" + pl.col(name).cast(pl.String).str.replace_all(" ", "_")
            for name in world.table.columns
        ]
        self._features = pl.concat_str(features, separator=" ", ignore_nulls=True)
        self._people = world.table.select(self._features).to_series().to_list()
        for customer, *outcome in history.select("customer", "action", "reward", "propensity").rows():
            self._model.learn(self._example(customer, _catalogue(0), *outcome))

    def week(self, visits: Visits, actions: list[str], is_late: Any) -> Columns:
        chances = np.array([self._model.predict(self._example(who, actions)) for who in visits.customers.tolist()])
        picks = (chances.cumsum(axis=1)[:, :-1] < self._random.random((len(chances), 1))).sum(axis=1)
        chosen = _columns([actions[pick] for pick in picks])
        rewards = self._world.rewards(visits, chosen)
        examples = [
            self._example(who, actions, actions[pick], reward, own[pick])
            for who, pick, reward, own in zip(visits.customers.tolist(), picks, rewards, chances, strict=True)
        ]
        due, self._late = _split(examples, is_late, self._late)
        for example in due:
            self._model.learn(example)
        return chosen

    def _example(
        self, who: int, actions: list[str], taken: str = "", reward: float = 0, chance: float = 1
    ) -> list[str]:
        label = f"0:{(self._level - reward) / self._spread}:{chance} "
        return [f"shared |U one {self._people[who]}", *(f"{label * (each == taken)}|A {each}" for each in actions)]


def _columns(actions: list[str]) -> Columns:
    return np.array([ACTIONS.index(action) for action in actions])


def _split(items: list[Any], is_late: Any, earlier: list[Any]) -> tuple[list[Any], list[Any]]:
    """Those that arrive this week, and those that arrive in the next."""
    on_time, late = ([item for item, own in zip(items, is_late, strict=True) if own == side] for side in (False, True))
    return earlier + on_time, late


def _history(world: World) -> pl.DataFrame:
    logs = []
    for week in range(_HISTORY_WEEKS):
        visits = world.visits(week, _WEEKLY_VISITS)
        choices = world.explored(world.old_rule[visits.customers], _OLD_EXPLORATION, len(_catalogue(0)))
        logs.append(world.log(visits, *choices).with_columns(customer=visits.customers))
    return pl.concat(logs)


def campaign(client: Client, seed: int) -> Iterator[Week]:
    world, late = World("revenue", seed, _means), list[Any]()
    vowpal = _Vowpal(world, history := _history(world))
    client.set_settings(_POLICY, baseline_rule=OLD_RULE, exploration=_EXPLORATION, control_share=_CONTROL_SHARE)
    client.upload(_POLICY, history, unit="customer")
    client.wait(_POLICY)
    for week in range(_WEEKS):
        visits, actions = world.visits(_HISTORY_WEEKS + week, _WEEKLY_VISITS), _catalogue(week)
        client.update_settings(_POLICY, actions=actions)
        contexts, is_late = world.table[visits.customers].to_dicts(), world.random.random(_WEEKLY_VISITS) < _LATE_SHARE
        requests = [
            {"context": context, "unit": who, "timestamp": int(time)}
            for context, who, time in zip(contexts, visits.customers.tolist(), visits.times, strict=True)
        ]
        decisions = client.decide_batch(_POLICY, requests, track=True)
        chosen = _columns([decision.action for decision in decisions])
        rewards = list(zip([each.event_id for each in decisions], world.rewards(visits, chosen), strict=True))
        due, late = _split(rewards, is_late, late)
        client.reward_batch(_POLICY, due)
        status = client.wait(_POLICY)

        old = visits.earned(world.old_rule[visits.customers])
        in_model_group = np.array([decision.reason != "control" for decision in decisions])
        greedy = client.download(_POLICY).decide_batch(contexts, actions=actions)
        yield Week(
            served=float((visits.earned(chosen) - old)[in_model_group].mean()),
            loses=bool(visits.earned(_columns([each.action for each in greedy])).mean() < old.mean()),
            status=status,
            vowpal=float((visits.earned(vowpal.week(visits, actions, is_late)) - old).mean()),
        )


def _reported(status: PolicyStatus) -> Interval | None:
    """The gain that the trial's verdict rests on."""
    trial = status.trial
    return (trial.recent or trial).gain if trial else None


def _row(seed: int, weeks: list[Week]) -> str:
    alarms = [number for number, week in enumerate(weeks) if week.status.drift]
    by_trial = [week.status.trial is not None and week.status.trial.verdict == "better" for week in weeks]
    cells = [
        seed,
        *(f"{np.mean([getattr(week, name) for week in weeks]):+.1f}" for name in ("served", "vowpal")),
        sum(week.served < 0 for week in weeks),
        sum(week.loses and week.status.verdict == "better" for week in weeks),
        sum(week.loses and better for week, better in zip(weeks, by_trial, strict=True)),
        next((number - _SHIFT + 1 for number in alarms if number >= _SHIFT), "none"),
        sum(number < _SHIFT for number in alarms),
        by_trial.index(True) + 1 if any(by_trial) else "none",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def _plot(weeks: list[Week], path: Path) -> None:
    figure, numbers = Figure(figsize=(9, 4.5), layout="constrained"), np.arange(1, len(weeks) + 1)
    axes = figure.add_subplot(xlabel="week", ylabel="gain over the old rule, per decision", xticks=numbers)
    gains = (_reported(week.status) for week in weeks)
    low, estimate, high = np.array([(gain.low, gain.estimate, gain.high) if gain else [np.nan] * 3 for gain in gains]).T
    axes.axhline(0, color="grey", label="The old rule")
    axes.plot(numbers, [week.served for week in weeks], "o-", color="black", label="NeuraLCB, true")
    axes.plot(numbers, estimate, color="#0072B2", label="NeuraLCB, as its trial reports")
    axes.fill_between(numbers, low, high, color="#0072B2", alpha=0.15, linewidth=0)
    axes.plot(numbers, [week.vowpal for week in weeks], "s--", color="#009E73", label="Vowpal Wabbit, true")
    for place, number in enumerate(number for number, week in enumerate(weeks, 1) if week.status.drift):
        axes.axvspan(number - 0.5, number + 0.5, color="#D55E00", alpha=0.15, lw=0, label=None if place else "Alarm")
    for week, event in (_LAUNCH, "new offer"), (_WITHDRAWAL, "offer withdrawn"), (_SHIFT, "tastes reverse"):
        axes.axvline(week + 0.5, color="grey", linestyle=":")
        axes.text(week + 0.6, 0.96, event, transform=axes.get_xaxis_transform())
    axes.legend(loc="lower left", frameon=False)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--plot", type=Path, help="where to draw the first campaign")
    arguments = parser.parse_args()
    headings = "Seed", "True gain", "Vowpal Wabbit's", "Weeks lost", "Wrong `better`: status", "Trial"
    print(f"| {' | '.join(headings)} | Weeks to the alarm | False alarms | Weeks to proof |\n|{'--:|' * 9}")
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
        with tempfile.TemporaryDirectory() as folder, service(Path(folder), _POLICY) as server:
            weeks = list(campaign(Client(server.url), seed))
        print(_row(seed, weeks), flush=True)
        if arguments.plot and seed == arguments.first_seed:
            _plot(weeks, arguments.plot)


if __name__ == "__main__":
    main()
