"""A change of taste: the actions differ from each other otherwise than they did.

Each record's error is regressed on a pattern over the actions, which averages 0 in every context, with weights that
undo the logger's preferences. So neither a season nor a new logger moves the slope. The patterns are the model's own
effects and each common action against the rest, in everybody and in the two halves of each input.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.drift.cuts import TO_RAISE, Sides, Slopes, every_start, stretch_starts
from neuralcb.evaluation.drift.scored import FEWEST_ON_A_SIDE, Doubles, Flags, Scored
from neuralcb.evaluation.units import Units

_MOST_ACTIONS = 12  # that have a pattern of their own
_CANDIDATES = 12
_LEAST_COVERAGE = 0.5  # of a group's records, on each side, by those that took the pattern's action
_LEEWAY = 1.0  # in standard errors, where a season that scales all rewards might explain the change
_NOTABLE_REGRET, _NOTABLE_LOSS = 0.1, 0.5  # of what the best actions add to an average one
_NEGLIGIBLE = 0.005  # standard deviations of the noise
_UNKNOWNS = 12  # about how many numbers it takes to say how the actions differ
_HIGHEST_DISCOUNT = 0.25


class Shift(NamedTuple):
    """The last three are for each decision, in the reward's units, and of the choices that used to be best."""

    since: float
    discount: float  # at which the older records help as much as they mislead
    old_advantage: float  # over an average action
    new_advantage: float
    regret: float  # against the choices that are best now


def find_shift(scored: Scored, bar: float) -> Shift | None:
    """The latest change that sets the newest records against all before them. `bar` is in standard errors."""
    scored = scored.take((scored.propensities < 1) & (scored.at_taken(scored.usable) > 0))
    shift, latest = _strongest(scored, bar), None
    while shift and (later := _strongest(scored.take(scored.times >= shift.since), TO_RAISE)):
        shift = latest = later
    # After a holiday, things are as they were before it, and no record should be forgotten.
    return _strongest(scored, bar, earliest=latest.since) if latest else shift


def _strongest(scored: Scored, bar: float, earliest: float = -np.inf) -> Shift | None:
    if scored.counts.sum() < 2 * FEWEST_ON_A_SIDE:
        return None
    starts = stretch_starts(scored)
    if earliest > -np.inf:
        starts = np.union1d(starts, scored.times.searchsorted(earliest))
    if len(starts) < 2:
        return None
    scan = _Scan(scored, starts)
    surprises = np.where((scored.times[starts[1:]] >= earliest)[:, None, None], scan.surprises(), 0)
    strongest = surprises.max(axis=0)
    for place in np.argsort(-strongest, axis=None, kind="stable")[:_CANDIDATES]:
        group, pattern = map(int, np.unravel_index(place, strongest.shape))
        if strongest[group, pattern] < bar**2:
            break
        if shift := scan.confirmed(group, pattern, int(surprises[:, group, pattern].argmax()), bar, earliest):
            return shift
    return None


@dataclass(frozen=True)
class _Scan:
    """Pattern 0 is the model's effects, and group 0 is everybody."""

    scored: Scored
    starts: NDArray[np.intp]

    def surprises(self) -> Doubles:
        """(cuts, groups, patterns): the squared z-score, less what it costs to have looked in so many places."""
        scored = self.scored
        by_record = Slopes.by_record(self._values, self._errors, self._weights, scored.counts)
        z_scores = Slopes(*map(self._in_groups, by_record)).sides(self._design_effects).z_scores

        # An action that was launched or withdrawn has records on one side only, and contradicts nothing.
        covered = self._in_groups((scored.taken[:, None] == self._common) * self._weights[:, None])
        needed = self._in_groups(scored.usable[:, self._common] * scored.weights[:, None]) * _LEAST_COVERAGE
        spare = (covered - needed).cumsum(axis=0)
        z_scores[:, :, 1:] *= (spare[:-1] > 0) & (spare[-1] > spare[:-1])
        surprises: Doubles = z_scores**2 - self._prices
        return surprises

    def confirmed(self, group: int, pattern: int, cut: int, bar: float, earliest: float) -> Shift | None:
        """The change, if it is beyond the usual ups and downs, and matters to decisions."""
        scored, values = self.scored, self._values[pattern] * self._groups[:, group]
        slopes = Slopes.by_record(values, self._errors, self._weights, scored.counts)
        inflation = self._design_effects[pattern] * slopes.by_stretch(self.starts).restlessness(cut + 1)
        needed = np.sqrt(bar**2 + self._prices[group, pattern])
        if abs(slopes.by_stretch(self.starts).sides(inflation).z_scores[cut]) < needed:
            return None

        starts = every_start(scored)
        by_moment = slopes.by_stretch(starts)
        finest = int((by_moment.likeliest(inflation) * (scored.times[starts[1:]] >= earliest)).argmax())
        start, sides = int(starts[finest + 1]), Sides(*(each[finest] for each in by_moment.sides(inflation)))
        if abs(sides.z_scores - self._by_scaling(start, values, float(sides.before)) / sides.error) < needed - _LEEWAY:
            return None
        return self._if_notable(start, self._pattern(pattern) * self._groups[:, [group]], sides)

    def _by_scaling(self, start: int, values: Doubles, before: float) -> float:
        """How far the slope would move from `before` if all rewards had grown or shrunk by one factor."""
        scored, ratios = self.scored, []
        for side in slice(start), slice(start, None):
            rewards, weights = scored.rewards[side], scored.weights[side]
            ratios.append(float(weights @ rewards) / max(float(weights @ (rewards - scored.errors[side])), 1e-12))
        if scored.rewards.min() < 0 or not ratios[0]:
            return 0.0
        leverage = (self._weights * values)[start:]
        # What scales is the true effect. A model that has learned from both sides has only a blend of the two.
        effect = (leverage @ self._values[0, start:]) / (leverage @ values[start:]) + before
        return float((ratios[1] / ratios[0] - 1) * effect)

    def _if_notable(self, start: int, pattern: Doubles, sides: Sides) -> Shift | None:
        scored, pattern = self.scored.take(slice(start, None)), pattern[start:]
        old, new = (np.where(scored.usable, scored.effects + slope * pattern, -np.inf) for slope in sides[:2])
        was_best = new[np.arange(len(new)), old.argmax(axis=1)]
        had, has, could = (np.average(each, weights=scored.weights) for each in (old.max(1), was_best, new.max(1)))
        noise = np.average(self._errors**2, weights=self.scored.counts)
        floor = _NEGLIGIBLE * np.sqrt(noise)
        if could - has <= max(_NOTABLE_REGRET * could, floor) and had - has <= max(_NOTABLE_LOSS * had, floor):
            return None

        # Old records are worth as many new ones as would leave an error of the change's own size.
        moved = np.average((pattern**2).sum(axis=1) / scored.usable.sum(axis=1), weights=scored.weights)
        worth = _UNKNOWNS * noise / (moved * (sides.after - sides.before) ** 2)
        informative = (self.scored.weights * np.minimum(2 - 2 * self.scored.propensities, 1))[:start].sum()
        amounts = (float(each * scored.size) for each in (had, has, could - has))
        return Shift(float(scored.times[0]), float(min(worth / informative, _HIGHEST_DISCOUNT)), *amounts)

    def _in_groups(self, by_record: Doubles) -> Doubles:
        """From (records, patterns) to sums as (stretches, groups, patterns)."""
        parts = zip(np.split(self._groups, self.starts[1:]), np.split(by_record, self.starts[1:]), strict=True)
        return np.array([groups.T @ terms for groups, terms in parts])

    def _pattern(self, pattern: int) -> Doubles:
        """(records, actions)"""
        if not pattern:
            return self.scored.effects
        return self.scored.centred(np.eye(1, len(self.scored.actions), self._common[pattern - 1]))

    @cached_property
    def _common(self) -> NDArray[np.intp]:
        totals = np.bincount(self.scored.taken, self.scored.counts)
        return np.argsort(-totals, kind="stable")[: min(_MOST_ACTIONS, np.count_nonzero(totals))]

    @cached_property
    def _values(self) -> Doubles:
        """(patterns, records): at the logged action."""
        scored = self.scored
        shares = scored.usable[:, self._common].T / scored.usable.sum(axis=1)
        return np.vstack([scored.at_taken(scored.effects), (scored.taken == self._common[:, None]) - shares])

    @cached_property
    def _groups(self) -> Flags:
        """(records, groups)"""
        scored = self.scored
        return np.hstack([np.ones((len(scored), 1), np.bool_), scored.splits, ~scored.splits])

    @cached_property
    def _prices(self) -> Doubles:
        """(groups, patterns): one of n equally likely places needs a squared z-score that is 2 log n higher."""
        groups, patterns = (
            np.full(count, max(count - 1.0, 1.0)) for count in (self._groups.shape[1], len(self._values))
        )
        groups[0] = patterns[0] = 0.5
        return np.asarray(2 * np.log(4 * np.outer(groups, patterns)))

    @cached_property
    def _weights(self) -> Doubles:
        return self.scored.weights / self.scored.propensities

    @cached_property
    def _errors(self) -> Doubles:
        """Less what each stretch of time adds to everybody, and to good prospects more than to poor ones."""
        scored, errors = self.scored, self.scored.errors.copy()
        levels = scored.at_taken(scored.expected) - scored.at_taken(scored.effects)
        for rows in np.split(np.arange(len(scored)), self.starts[1:]):
            shares = scored.counts[rows] / scored.counts[rows].sum()
            level = levels[rows] - shares @ levels[rows]
            errors[rows] -= shares @ errors[rows]
            errors[rows] -= level * (shares * level @ errors[rows]) / (shares @ level**2 + 1e-12)
        return errors

    @cached_property
    def _design_effects(self) -> Doubles:
        units = Units(self.scored.counts, self.scored.units)
        return np.array(
            [units.design_effect(terms) for terms in self._values * self._weights * self._errors / units.counts]
        )
