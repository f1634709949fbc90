"""Noisy logs whose true rewards are known: who a person is decides most of the reward, and the action adds a little.

    campaign = make_campaign("threshold", "click", "targeted", seed=0)
    model = neuralcb.fit(campaign.table())              # or learner.fit(campaign.task())
    chosen = campaign.columns(decision.action for decision in model.decide_batch(campaign.test_contexts))
    campaign.regret(chosen), campaign.gain(chosen)

The true reward and the logger's odds depend only on what the log shows, so nothing hidden confounds it.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, softmax

from benchmarks.people import People, draw_people
from benchmarks.problems import Problem
from neuralcb.records.log import Records
from neuralcb.records.values import Context

Floats = NDArray[np.float64]

EFFECTS = {
    "none": "every action does the same",
    "flat": "one action is best for everybody",
    "threshold": "an action works above a cut in one number, and for some actions only below a cut in another",
    "smooth": "an action's effect rises or falls with up to four numbers",
    "interaction": "an action's effect is a product of two numbers, or a slope that differs by category",
    "peak": "an action works best in the middle of one number's range",
    "category": "an action's effect differs by the values of two categories",
}
REWARDS = {
    "click": "0 or 1",
    "revenue": "mostly 0, and otherwise a skewed amount that is larger for some people",
    "score": "a number with heavy-tailed noise",
}
LOGGERS = {
    "random": "fixed, unequal shares",
    "targeted": "a rule that goes by the person's prospects and by a segment, and leaves 15% to chance",
    "rollout": "shares that shift over the year, while the season moves the reward of every action",
}
KINDS = list(product(EFFECTS, REWARDS, LOGGERS))

_REFERENCE_PEOPLE = 4_000
_YEAR_START, _YEAR_SECONDS = datetime(2025, 1, 1, tzinfo=UTC).timestamp(), 365 * 86_400
_MONTHS = (np.arange(12) + 0.5) / 12
_SEASON_CHANCE, _SEASON_SCORE = 0.04, 0.3  # how far the season moves a chance, or a score, either way
_BASKET_SHAPE = 1.5  # of the gamma distribution of a purchase around the person's usual basket


@dataclass(frozen=True)
class Campaign(Problem):
    """The means of the test contexts, and the logger's value, are averages over the year that the log covers."""

    reward_deviation: float  # the standard deviation of one reward, by which effects and widths are measured
    effect_size: float  # the root mean square difference between two actions for one person, in those deviations

    def gain(self, chosen: NDArray[np.intp]) -> float:
        """How much more than the logger these choices earn, for each decision."""
        return self.logger_suboptimality - self.suboptimality(chosen) if self.effect_size else 0.0

    def regret(self, chosen: NDArray[np.intp]) -> float:
        """NaN where the actions do not differ."""
        return super().regret(chosen) if self.effect_size else np.nan


def make_campaign(
    effect: str,
    reward: str,
    logger: str,
    seed: int = 0,
    *,
    draw: int = 0,
    records: int | None = None,
    actions: int | None = None,
    effect_size: float | None = None,
    test_contexts: int = 2_000,
) -> Campaign:
    """The seed settles the truth and the test contexts. Each `draw` is another log from that same truth.

    Unless they are given, it also picks 3,000 to 30,000 records, 2 to 6 actions and an effect size of 0.1 to 0.3.
    """
    if (effect, reward, logger) not in KINDS:
        raise ValueError(f"a campaign needs one each of {list(EFFECTS)}, {list(REWARDS)} and {list(LOGGERS)}")
    name = f"{effect}/{reward}/{logger}"
    key = [seed, zlib.crc32(name.encode())]
    rng, test_rng, log_rng = (np.random.default_rng([*key, stream]) for stream in (0, 1, 2 + draw))
    picked = round(3_000 * 10 ** rng.random()), int(rng.integers(2, 7)), rng.uniform(0.1, 0.3)
    records, actions = records or picked[0], actions or picked[1]
    effect_size = 0.0 if effect == "none" else picked[2] if effect_size is None else effect_size

    groups = [(_REFERENCE_PEOPLE, rng), (test_contexts, test_rng), (records, log_rng)]
    people = People(pl.concat(draw_people(*group) for group in groups), _REFERENCE_PEOPLE)
    tested, logged = slice(_REFERENCE_PEOPLE, -records), slice(-records, None)
    prospects = _prospects(people, rng)
    outcome = _Outcome(reward, prospects, 60 * np.exp(0.3 * prospects + 0.3 * people.number(rng)))
    lifts = np.column_stack([_lift(effect, people, rng) for _ in range(actions)])
    lifts = outcome.scaled(lifts - lifts.mean(axis=1, keepdims=True), effect_size)
    odds = _logger(logger, people, prospects, actions, rng)

    moments = np.sort(log_rng.random(records))  # as shares of the year
    season = np.cos(2 * np.pi * (moments - rng.uniform(0.6, 0.9))) * (logger == "rollout")
    logged_odds = odds(logged, moments)
    taken = (logged_odds.cumsum(axis=1)[:, :-1] <= log_rng.random((records, 1))).sum(axis=1)
    cells = np.arange(records), taken
    rewards = outcome.draw(logged, lifts[logged][cells], season, log_rng)

    names = [f"offer_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"[:actions]]
    contexts: list[Context] = list(people.table[_REFERENCE_PEOPLE:].to_dicts())
    means = outcome.means(tested, lifts[tested])
    yearly_odds = np.mean([odds(tested, np.full(test_contexts, month)) for month in _MONTHS], axis=0)
    return Campaign(
        name=name,
        records=Records.of(
            contexts[test_contexts:],
            [names[column] for column in taken],
            rewards,
            logged_odds[cells],
            timestamps=np.floor(_YEAR_START + moments * _YEAR_SECONDS),
        ),
        contexts=people.table[logged],
        actions=names,
        test_contexts=contexts[:test_contexts],
        test_means=means,
        logger_suboptimality=float((means.max(axis=1) - (yearly_odds * means).sum(axis=1)).mean()),
        reward_deviation=outcome.deviation(lifts),
        effect_size=effect_size,
    )


def _prospects(people: People, rng: np.random.Generator) -> Floats:
    """How well each person does whatever the action, standardised."""
    parts = [people.number(rng) for _ in range(4)] + [people.category(rng) for _ in range(2)]
    parts += [np.abs(people.number(rng)), np.maximum(people.number(rng), 0) * people.category(rng)]
    return people.standardised(rng.normal(size=len(parts)) @ parts)


def _lift(effect: str, people: People, rng: np.random.Generator) -> Floats:
    """What one action adds for each person, on no particular scale."""
    average, sign = rng.normal(0, 0.4), rng.choice([-1, 1])
    shape: Floats
    match effect:
        case "none" | "flat":
            return np.full(len(people.table), average)
        case "threshold":
            is_above, is_below = people.number(rng) > rng.uniform(-0.8, 0.8), people.number(rng) < rng.uniform(0, 0.8)
            shape = (is_above & (is_below | (rng.random() < 0.5))).astype(np.float64)
        case "smooth":
            terms = [rng.normal() * np.arcsinh(people.number(rng)) for _ in range(rng.integers(1, 5))]
            shape = np.sum(terms, axis=0)
        case "interaction":
            shape = people.number(rng) * (people.number(rng) if rng.random() < 0.5 else people.category(rng))
        case "peak":
            shape = np.exp(-np.square((people.number(rng) - rng.uniform(-0.6, 0.6)) / rng.uniform(0.6, 1.2)))
        case _:
            shape = people.category(rng) + 0.5 * people.category(rng)
    return np.asarray(average + sign * people.standardised(shape))


def _logger(
    logger: str, people: People, prospects: Floats, actions: int, rng: np.random.Generator
) -> Callable[[slice, Floats], Floats]:
    """Gives the odds, as (people, actions), for some people at their moments of the year."""
    shares = rng.normal(0, 0.3, actions)
    if logger == "random":
        return lambda rows, moments: softmax(np.tile(shares, (len(moments), 1)), axis=1)
    if logger == "rollout":
        trends = rng.permutation(np.linspace(-3, 3, actions))
        return lambda rows, moments: _explored(softmax(shares + np.outer(moments - 0.5, trends), axis=1))
    # Each action is meant for a band of prospects, as when a team sorts its customers into tiers by a rough score.
    score = people.standardised(prospects + 0.5 * people.number(rng))
    tiers = rng.permutation(np.linspace(-1, 1, actions))
    liking = shares - np.square(score[:, None] - tiers)
    liking[:, rng.integers(actions)] += people.category(rng) > 0
    return lambda rows, moments: _explored(softmax(liking[rows], axis=1))


def _explored(odds: Floats) -> Floats:
    return np.asarray(0.85 * odds + 0.15 / odds.shape[1])


@dataclass(frozen=True)
class _Outcome:
    """Turns prospects and lifts into rewards. The season adds the same to every action, and 0 over a year."""

    reward: str
    prospects: Floats
    baskets: Floats  # what each person spends on average, if they buy

    def means(self, rows: slice, lifts: Floats) -> Floats:
        """(people, actions)."""
        if self.reward == "score":
            return self.prospects[rows, None] + lifts
        return self._chances(rows, lifts) * (self.baskets[rows, None] if self.reward == "revenue" else 1)

    def draw(self, rows: slice, lifts: Floats, season: Floats, rng: np.random.Generator) -> Floats:
        count = len(lifts)
        if self.reward == "score":
            noise = rng.standard_t(5, count) * np.sqrt(3 / 5)  # with variance 1
            return np.asarray(self.prospects[rows] + lifts + _SEASON_SCORE * season + noise).round(3)
        responded = rng.random(count) < self._chances(rows, lifts[:, None])[:, 0] + _SEASON_CHANCE * season
        if self.reward == "click":
            return responded.astype(np.float64)
        return np.asarray(responded * self.baskets[rows] * rng.gamma(_BASKET_SHAPE, 1 / _BASKET_SHAPE, count)).round(2)

    def deviation(self, lifts: Floats) -> float:
        """Of one reward, when actions are taken at random."""
        rows = slice(_REFERENCE_PEOPLE)
        means = self.means(rows, lifts[rows])
        if self.reward == "score":
            return float(np.sqrt(means.var() + 1))
        squares = means if self.reward == "click" else means * self.baskets[rows, None] * (1 + 1 / _BASKET_SHAPE)
        return float(np.sqrt(squares.mean() - means.mean() ** 2))

    def scaled(self, lifts: Floats, effect_size: float) -> Floats:
        """The multiple of `lifts` that has this effect size."""
        rows = slice(_REFERENCE_PEOPLE)

        def excess(factor: float) -> float:
            spread = self.means(rows, factor * lifts[rows]).var(axis=1, ddof=1).mean()
            return float(np.sqrt(2 * spread) / self.deviation(factor * lifts[rows])) - effect_size

        return lifts * (float(brentq(excess, 0, 1_000 / np.abs(lifts[rows]).max())) if effect_size else 0.0)

    def _chances(self, rows: slice, lifts: Floats) -> Floats:
        """They keep clear of 0 and 1 by as much as the season can move them."""
        return np.asarray(_SEASON_CHANCE + (1 - 2 * _SEASON_CHANCE) * expit(self.prospects[rows, None] + lifts - 1.8))
