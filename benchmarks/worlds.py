"""A made-up shop that goes on from week to week, and whose true rewards are known whatever happens to it."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from benchmarks.people import People, draw_people

Floats = NDArray[np.float64]
Columns = NDArray[np.intp]
RewardKind = Literal["revenue", "click"]

ACTIONS = ["none", "coupon", "gift", "call", "points"]
OLD_RULE = [{"when": {"plan": ["plus", "premium"]}, "action": "gift"}, {"action": "coupon"}]
WEEK_SECONDS = 7 * 86_400

_START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
_CUSTOMERS = 50_000
_MEANS = {"revenue": 80.0, "click": 0.12}
_REVENUE_SHAPE = 4.0  # of a gamma distribution, so the noise is half the mean
# How far one action's effect varies over people, as a share of the mean reward.
_EFFECTS = {"revenue": 0.08, "click": 0.25}


@dataclass(frozen=True)
class Visits:
    """The customers of one week, in the order of their coming."""

    customers: Columns
    times: Floats
    means: Floats  # (visits, actions): the true mean rewards

    def earned(self, chosen: Columns) -> Floats:
        return self.means[np.arange(len(chosen)), chosen]


class World:
    """`means(world, weeks, customers)` gives the true rewards as shares of the usual mean. Weeks are fractional."""

    def __init__(self, reward: RewardKind, seed: int, means: Callable[["World", Floats, Columns], Floats]) -> None:
        self.reward, self.random, self._means = reward, np.random.default_rng([seed, 14]), means
        self.table = draw_people(_CUSTOMERS, self.random)
        people, rng = People(self.table, _CUSTOMERS), self.random
        self.levels = np.exp(0.2 * people.number(rng) + 0.1 * people.category(rng))[:, None]
        lifts = [0.7 * people.number(rng) + 0.7 * people.category(rng) + rng.normal(0, 0.3) for _ in range(10)]
        # (customers, actions): what each action adds, and what it adds under quite another taste
        self.taste, self.other_taste = np.split(_EFFECTS[reward] * np.transpose(lifts).clip(-3, 3), 2, axis=1)
        is_upmarket = self.table["plan"].is_in(["plus", "premium"]).to_numpy()
        self.old_rule = np.where(is_upmarket, ACTIONS.index("gift"), ACTIONS.index("coupon"))

    def visits(self, week: int, count: int) -> Visits:
        weeks = np.sort(week + self.random.random(count))
        customers = self.random.integers(_CUSTOMERS, size=count)
        means = _MEANS[self.reward] * self._means(self, weeks[:, None], customers).clip(min=0.02)
        return Visits(customers, np.floor(_START + weeks * WEEK_SECONDS), means)

    def rewards(self, visits: Visits, chosen: Columns) -> Floats:
        if self.reward == "click":
            return (self.random.random(len(chosen)) < visits.earned(chosen)).astype(np.float64)
        return self.random.gamma(_REVENUE_SHAPE, visits.earned(chosen) / _REVENUE_SHAPE).round(2)

    def explored(self, usual: Columns, share: float, actions: int) -> tuple[Columns, Floats]:
        """`share` is spent evenly on the others of the first `actions`. Gives the choices and their propensities."""
        explores = self.random.random(len(usual)) < share
        others = (usual + self.random.integers(1, actions, len(usual))) % actions
        return np.where(explores, others, usual), np.where(explores, share / (actions - 1), 1 - share)

    def log(self, visits: Visits, chosen: Columns, propensities: Floats) -> pl.DataFrame:
        return self.table[visits.customers].with_columns(
            action=pl.Series(np.array(ACTIONS)[chosen]),
            reward=self.rewards(visits, chosen),
            propensity=propensities,
            timestamp=pl.from_epoch(pl.Series(visits.times.astype(np.int64))).dt.replace_time_zone("UTC"),
        )
