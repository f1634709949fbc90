"""False alarms in worlds that stay as they are, and the delay of the alarm in worlds that change.

    python -m benchmarks.drift [--seeds 3] [--first-seed 200] [SITUATION...]

Each run trains on a history, and then serves, logs and trains week by week, as a worker would.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
import threadpoolctl
import torch

from benchmarks.worlds import ACTIONS, Columns, Floats, RewardKind, Visits, World
from neuralcb.learners.scorer import Scorer
from neuralcb.library.logs import opened
from neuralcb.options import UploadOptions
from neuralcb.policy.model_file import load_model
from neuralcb.records.chunked_log import Chunk
from neuralcb.records.columns import Columns as ColumnNames
from neuralcb.records.values import Offer
from neuralcb.settings import PolicySettings
from neuralcb.training import train

_HISTORY_WEEKS, _WEEKS, _CHANGE_WEEK = 8, 18, 11
_WEEKLY_RECORDS = 3_000
_ACTIONS = 4
_OLD_EXPLORATION = 0.5

Means = Callable[[World, Floats, Columns], Floats]


def _steady(world: World, weeks: Floats, who: Columns) -> Floats:
    return np.asarray(world.levels[who] + world.taste[who])


def _towards(changed: Callable[[World], Floats], weeks_taken: float = 1e-9) -> Means:
    def means(world: World, weeks: Floats, who: Columns) -> Floats:
        share = ((weeks - _CHANGE_WEEK) / weeks_taken).clip(0, 1)
        return np.asarray(world.levels[who] + (1 - share) * world.taste[who] + share * changed(world)[who])

    return means


def _coupons_catch_on(world: World) -> Floats:
    is_young = (world.table["age"] < 44).to_numpy()[:, None]
    return np.asarray(world.taste + 3 * world.taste.std() * is_young * (np.array(ACTIONS) == "coupon"))


def _seasonal(added: float = 0.0, factor: float = 1.0) -> Means:
    def means(world: World, weeks: Floats, who: Columns) -> Floats:
        usual = _steady(world, weeks, who)
        return np.where((weeks >= _CHANGE_WEEK) & (weeks < _CHANGE_WEEK + 4), factor * usual + added, usual)

    return means


def _weekends(world: World, weeks: Floats, who: Columns) -> Floats:
    return np.asarray(_steady(world, weeks, who) * np.where(weeks % 1 > 5 / 7, 0.7, 1))


@dataclass(frozen=True)
class Situation:
    means: Means
    changes: bool = False
    reward: RewardKind = "revenue"
    exploration: float = 0.1


SITUATIONS = {
    "steady": Situation(_steady),
    "steady, clicks": Situation(_steady, reward="click"),
    "steady, no exploration": Situation(_steady, exploration=0),
    "no effects": Situation(lambda world, weeks, who: world.levels[who] + 0 * world.taste[who]),
    "a good month": Situation(_seasonal(added=0.3)),
    "a bad month, by a third": Situation(_seasonal(factor=2 / 3)),
    "quiet weekends": Situation(_weekends),
    "quiet weekends, no exploration": Situation(_weekends, exploration=0),
    "reversed taste": Situation(_towards(lambda world: -world.taste), True),
    "reversed taste, clicks": Situation(_towards(lambda world: -world.taste), True, "click"),
    "reversed taste, no exploration": Situation(_towards(lambda world: -world.taste), True, exploration=0),
    "another taste": Situation(_towards(lambda world: world.other_taste), True),
    "another taste, over six weeks": Situation(_towards(lambda world: world.other_taste, 6), True),
    "one offer catches on": Situation(_towards(_coupons_catch_on), True),
}


class Week(NamedTuple):
    """After training on that week's records."""

    has_alarm: bool
    has_forgotten: bool
    verdict: str | None
    regret: float  # of the model, as a share of that of a random choice


def run(situation: Situation, seed: int) -> list[Week]:
    """The weeks after the history."""
    world, chunks, weeks = World(situation.reward, seed, situation.means), list[Chunk](), []
    for week in range(_HISTORY_WEEKS):
        visits = world.visits(week, _WEEKLY_RECORDS)
        choices = world.explored(world.old_rule[visits.customers], _OLD_EXPLORATION, _ACTIONS)
        _append(chunks, world.log(visits, *choices))
    trained = train(chunks, PolicySettings())
    for week in range(_HISTORY_WEEKS, _WEEKS):
        visits, model = world.visits(week, _WEEKLY_RECORDS), load_model(trained.file)
        choices = world.explored(_choices(model, world, visits), situation.exploration, _ACTIONS)
        _append(chunks, world.log(visits, *choices))
        trained = train(chunks, PolicySettings(), trained.checkpoint)
        means, report = visits.means[:, :_ACTIONS], trained.report
        lost = means.max(axis=1).mean() - visits.earned(_choices(load_model(trained.file), world, visits)).mean()
        regret = lost / max(means.max(axis=1).mean() - means.mean(), 1e-9)
        verdict = report.evaluation.verdict if report.evaluation else None
        weeks.append(Week(report.drift is not None, bool(trained.checkpoint.cursor.watch.changes), verdict, regret))
    return weeks


def _choices(model: Scorer, world: World, visits: Visits) -> Columns:
    encoded = model.encoder.encode(world.table[visits.customers].to_dicts(), warn=False)
    return np.asarray(model.score(encoded, [Offer(action) for action in ACTIONS[:_ACTIONS]]).lower.argmax(axis=1))


def _append(chunks: list[Chunk], log: pl.DataFrame) -> None:
    before = chunks[-1].last_sequence if chunks else 0
    with opened(log, UploadOptions(), ColumnNames()) as read:
        for chunk in read.chunks:
            records = chunk.read().with_columns(pl.col("sequence") + before)
            chunks.append(replace(chunk, first_sequence=chunk.first_sequence + before, read=partial(records.clone)))


def _row(name: str, runs: list[list[Week]]) -> str:
    start = _CHANGE_WEEK - _HISTORY_WEEKS if SITUATIONS[name].changes else len(runs[0])
    calm = [week for weeks in runs for week in weeks[:start]]
    delays = [next((str(n + 1) for n, week in enumerate(weeks[start:]) if week.has_alarm), "none") for weeks in runs]
    cells = [
        name,
        f"{sum(week.has_alarm for week in calm)} of {len(calm)}",
        ", ".join(delays) if SITUATIONS[name].changes else "–",
        f"{sum(any(week.has_forgotten for week in weeks) for weeks in runs)} of {len(runs)}",
        f"{np.mean([weeks[_CHANGE_WEEK - _HISTORY_WEEKS - 1].regret for weeks in runs]):.2f}",
        f"{np.mean([weeks[-1].regret for weeks in runs]):.2f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("situations", nargs="*", metavar="SITUATION", help=f"of: {'; '.join(SITUATIONS)}")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=200)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| World | Weeks with a false alarm | Weeks to the alarm | Forgot | Regret before | At the end |")
    print("|---|---:|---:|---:|---:|---:|")
    for name in arguments.situations or SITUATIONS:
        # Each situation has worlds of its own, so that their calm weeks are not the same weeks.
        seeds = (arguments.first_seed + np.arange(arguments.seeds)) * len(SITUATIONS) + list(SITUATIONS).index(name)
        with threadpoolctl.threadpool_limits(1):
            print(_row(name, [run(SITUATIONS[name], int(seed)) for seed in seeds]), flush=True)


if __name__ == "__main__":
    main()
