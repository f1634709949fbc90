"""The groups in which a log hardly tried an action that was eligible there."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from neuralcb.answers import Gap
from neuralcb.evaluation.boxes import Boxes
from neuralcb.evaluation.grid import SLOTS, Axis, Grid
from neuralcb.features.column_values import Mask
from neuralcb.features.values import Numbers
from neuralcb.records.context_columns import Rows
from neuralcb.records.eligibility import Eligibility

MOST_GAPS = 8
MOST_ACTIONS = 20  # in one gap

_HARDLY = 0.04  # of an even share, below which the default model does not count on an action either
_OF_ITS_RATE_ELSEWHERE = 0.1  # or else the action is merely rare
_FEW_RECORDS = 30  # in the whole log; a small share with more is a test group, and no gap
_LEAST_SHARE = 0.02
# The log of the odds against chance. It rises with each condition, as does the number of groups to choose from.
_SURPRISE, _SURPRISE_PER_CONDITION = 6.0, 4.5
_DEPENDENCE = 4.0  # standard deviations by which an action must depend on a feature to be looked into
_SEARCHED_ACTIONS, _GROUPS_PER_ACTION = 12, 3
_SEARCHED_ROWS = 2_000  # of those that took an action, and of those that did not
# In rows that took the action. The first adds no condition to dodge a few exceptions; the second finds small groups.
_CONDITION_PRICES = 2.0, 0.2


class _Condition(NamedTuple):
    axis: Axis
    slots: Mask
    holds: Mask
    choice: float  # the log of the number of such conditions that it was picked from

    @classmethod
    def of(cls, axis: Axis, slots: Mask) -> "_Condition":
        lists = math.comb(len(axis.values), int(slots[: len(axis.values)].sum()))
        return cls(axis, slots, slots.take(axis.codes), max(_SURPRISE_PER_CONDITION, math.log(lists)))


class _Found(NamedTuple):
    when: dict[str, Any]
    inside: Mask
    actions: list[int]


def find_gaps(grid: Grid, logged: Mapping[str, int], seed: int) -> list[Gap]:
    """The largest first. `logged` counts each action's records in the whole log, of which the grid holds a sample."""
    log, random = _Log(grid, logged), np.random.default_rng(seed)
    axes = log.axes(random)
    everyone = _Found({}, np.ones(len(log.counts), np.bool_), log.hardly_tried_anywhere())
    found = [everyone, *(group for action in log.dependent(axes) for group in log.groups(axes, action, random))]
    kept: list[_Found] = []
    for group in sorted(found, key=lambda group: -log.share(group.inside)):
        if len(kept) < MOST_GAPS and any(_adds_to(kept, group, action, log) for action in group.actions):
            kept.append(group)
    return [
        Gap(when=when, actions=[log.actions[action] for action in actions], share=log.share(inside))
        for when, inside, actions in kept
    ]


def _adds_to(kept: list[_Found], group: _Found, action: int, log: "_Log") -> bool:
    is_new = group.inside.copy()
    for other in kept:
        is_new &= ~other.inside | (action not in other.actions)
    return log.share(is_new) >= max(_LEAST_SHARE, 0.2 * log.share(group.inside))


class _Log:
    """Who could have got which action, and who did. Actions go by their place in `actions`."""

    def __init__(self, grid: Grid, logged: Mapping[str, int]) -> None:
        self._grid, self._eligibility = grid, Eligibility(grid.records.eligible)
        self.actions = list(dict.fromkeys([*logged, *self._eligibility.listed]))
        places = {action: place for place, action in enumerate(self.actions)}
        self._taken = np.fromiter(map(places.__getitem__, grid.records.actions), np.intp, len(grid.records))
        self.counts = grid.records.counts
        self._even = self.counts / self._eligibility.sizes(len(logged))  # each eligible action's part of a row
        self._logged = np.array([logged.get(action, 0) for action in self.actions], np.float64)
        self._all_taken = np.bincount(self._taken, self.counts, len(self.actions)).astype(np.float64)
        self._all_chances = self._eligibility.totals(self.actions, self.counts)

    def share(self, rows: Mask) -> float:
        return float(self.counts[rows].sum() / self.counts.sum())

    def hardly_tried_anywhere(self) -> list[int]:
        # An action that only lists name was not on offer in the records that have none.
        even = self._eligibility.totals(self.actions, self._even * self._eligibility.has_list)
        even += (self._logged > 0) * (self._even @ ~self._eligibility.has_list)
        even *= self._logged.sum() / self.counts.sum()
        is_rare = (self._logged < np.minimum(_HARDLY * even, _FEW_RECORDS)) & (even >= _FEW_RECORDS)
        return _leading(np.where(is_rare, even / (self._logged + 1), 0), MOST_ACTIONS)

    def axes(self, random: np.random.Generator) -> list[Axis]:
        if not self._grid.is_wide:
            return self._grid.all_axes()
        rows = random.permutation(len(self.counts))[:_SEARCHED_ROWS]
        inputs = self._grid.encoder.encode(self._grid.records.contexts.take(rows), warn=False).inputs
        took = self._taken[rows, None] == _leading(self._all_taken, 50)
        return self._grid.axes_for(inputs, (took * np.sqrt(self.counts[rows, None])).astype(np.float32))

    def dependent(self, axes: list[Axis]) -> list[int]:
        """The actions that depend most on some feature, by a chi-squared test. In a randomised log, hardly any do."""
        scores = np.zeros(len(self.actions))
        rates = self._all_taken[:, None] / self.counts.sum()
        for axis in axes:
            table = np.bincount(self._taken * SLOTS + axis.codes, self.counts, len(scores) * SLOTS).reshape(-1, SLOTS)
            sizes = table.sum(axis=0)
            squares = ((table - rates * sizes) ** 2 / np.maximum(rates * (1 - rates) * sizes, 1)).sum(axis=1)
            freedom = max(1, int(np.count_nonzero(sizes)) - 1)
            scores = np.maximum(scores, (squares - freedom) / np.sqrt(2 * freedom))
        return _leading(scores * (scores > _DEPENDENCE), _SEARCHED_ACTIONS)

    def groups(self, axes: list[Axis], action: int, random: np.random.Generator) -> Iterator[_Found]:
        """A row that took the action counts against a group, and any other a little for it."""
        took = self._taken == action
        could = self._eligibility.of(self.actions[action]) & ~took
        (against, hits), (others, misses) = (self._sampled(np.flatnonzero(side), random) for side in (took, could))
        rows = np.concatenate([against, others])
        allowed = _HARDLY * self._even[others] / self.counts[others]
        weights = np.concatenate([-hits, misses * allowed]).astype(np.float32)
        scale = max(1, float(self._all_taken[action]) / _SEARCHED_ROWS)
        everywhere, prices = Boxes(axes, rows), list(_CONDITION_PRICES)

        def search(boxes: Boxes) -> list[_Condition]:
            [box] = boxes.best(weights[:, None], [boxes.everything], scale * prices[0])
            found = [_Condition.of(axis, slots) for axis, slots in boxes.conditions(box)]
            if len(found) > 1 and (idle := self._explained_by_chance(found, took, could)):
                return search(Boxes([each.axis for each in found if each is not idle], rows))
            return found

        for _ in range(_GROUPS_PER_ACTION + len(prices) - 1):
            conditions = search(everywhere)
            inside = self._within(conditions)
            if action in (actions := self._hardly_tried(inside, sum(each.choice for each in conditions), first=action)):
                yield _Found({each.axis.name: each.axis.condition(each.slots) for each in conditions}, inside, actions)
                weights[inside[rows] & (weights > 0)] = 0
            elif not (prices := prices[1:]):
                return

    def _within(self, conditions: Iterable[_Condition]) -> Mask:
        return reduce(np.logical_and, (each.holds for each in conditions), np.ones(len(self.counts), np.bool_))

    def _explained_by_chance(self, conditions: list[_Condition], took: Mask, could: Mask) -> _Condition | None:
        """One without which the group would hardly differ. Where an action is merely uncommon, some corner lacks it."""

        def rate(rows: Mask) -> float:
            return float(self.counts[rows & took].sum() / max(1, self.counts[rows & (took | could)].sum()))

        def margin(condition: _Condition) -> float:
            wider = rate(self._within(each for each in conditions if each is not condition))
            return float(_surprise(draws, rate(inside), wider)) - condition.choice - _SURPRISE

        inside = self._within(conditions)
        draws = self._grid.people(np.flatnonzero(inside & (took | could)))
        weakest = min(conditions, key=margin)
        return weakest if margin(weakest) < 0 else None

    def _sampled(self, rows: Rows, random: np.random.Generator) -> tuple[Rows, Numbers]:
        """Some of the rows, and how many records each then stands for."""
        some = random.choice(rows, min(len(rows), _SEARCHED_ROWS), replace=False)
        return some, self.counts[some] * len(rows) / max(1, len(some))

    def _hardly_tried(self, inside: Mask, choice: float, first: int) -> list[int]:
        """By the counts of all the grid's records: the actions that chance does not explain the lack of."""
        if not _LEAST_SHARE <= self.share(inside) < 1:
            return []
        counts = self.counts * inside
        taken = np.bincount(self._taken, counts, len(self.actions))
        chances, even = (self._eligibility.totals(self.actions, each) for each in (counts, self._even * inside))
        rates, overall = taken / chances.clip(min=1), self._all_taken / self._all_chances.clip(min=1)
        elsewhere = (self._all_taken - taken) / (self._all_chances - chances).clip(min=1)
        # One customer's records may share one draw.
        draws = chances * self._grid.people(np.flatnonzero(inside)) / counts.sum()
        surprise = _surprise(draws, rates, overall)
        needed = _SURPRISE + choice + np.log(len(self.actions))
        is_gap = (taken <= _HARDLY * even) & (rates <= _OF_ITS_RATE_ELSEWHERE * elsewhere) & (surprise >= needed)
        surprise[first] = np.inf
        return sorted(_leading(np.where(is_gap, surprise, 0), MOST_ACTIONS))


def _surprise(draws: Numbers | float, rate: Numbers | float, usual: Numbers | float) -> Numbers:
    """The log of the odds against so many draws showing this rate, where their chance is the usual one."""
    with np.errstate(invalid="ignore"):
        return np.asarray(draws * (rel_entr(rate, usual) + rel_entr(1 - rate, 1 - usual)))


def _leading(scores: NDArray[np.float64], most: int) -> list[int]:
    """The places of the highest scores above 0."""
    return [place for place in np.argsort(-scores, kind="stable")[:most].tolist() if scores[place] > 0]
