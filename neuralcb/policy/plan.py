"""Decisions for a whole list under a budget and caps. No I/O."""

import random
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralcb.errors import Invalid
from neuralcb.learners.scorer import Scores
from neuralcb.policy import decider
from neuralcb.policy.allocation import Limits, allocate, span_of, values_of
from neuralcb.policy.baselines import apply_settings, is_in_control, with_control
from neuralcb.policy.exploration import explore_within
from neuralcb.policy.knapsack import Columns, Floats
from neuralcb.policy.requests import DecideRequest
from neuralcb.policy.rules import named_actions
from neuralcb.policy.scored import Answer, Scored

_CONTROL_COUNTS = "The control group keeps its baseline, which counts against the limits."


@dataclass
class _Unscored:
    """Stands in for `Scored` while no model is live. Nothing is supported, so all keep the baseline that can."""

    request: DecideRequest
    ids: list[str]
    baseline: int

    def __post_init__(self) -> None:
        self.competing = self.servable = len(self.ids)
        nothing = np.zeros((1, len(self.ids)))
        self.scores = Scores(nothing, nothing, nothing.astype(np.bool_))

    def usual(self) -> tuple[list[int], list[str]]:
        return [self.baseline], ["baseline"]

    def answers(self, columns: list[int], reasons: list[str], probabilities: list[float]) -> list[Answer]:
        return [decider.unscored_answer(self.request, self.ids[columns[0]], reasons[0], probabilities[0])]


@dataclass
class _Part:
    start: int  # its first row in the whole list
    size: int
    groups: list[tuple[Columns, Scored | _Unscored]]  # with their rows in the whole list


class Plan:
    """Takes a list a part at a time, keeps only its scores, and then answers in the same parts. It is used once."""

    def __init__(self, policy: decider.Policy, limits: Limits, draw: random.Random) -> None:
        """Raises Invalid for a budget without costs."""
        self._policy, self._limits, self._draw = policy, limits.priced(policy.settings.costs), draw
        self._in_control: list[bool] = []  # for each row
        self._parts: deque[_Part] = deque()
        self._columns: dict[str, int] = {}  # of every action that some request could get
        self._rows = 0
        self._knows_actions = policy.scorer is not None

    @property
    def actions(self) -> list[str]:
        """Those that some request could get."""
        return list(self._columns)

    def add(self, requests: Sequence[DecideRequest]) -> None:
        settings, name = self._policy.settings, self._policy.name
        apply_settings(settings, requests)
        self._in_control += [is_in_control(settings, name, request, self._draw) for request in requests]
        part = _Part(self._rows, len(requests), [])
        for places, group in self._groups(requests):
            part.groups.append((part.start + np.array(places), group))
            for action in group.ids[: group.servable]:
                self._columns.setdefault(action, len(self._columns))
        self._parts.append(part)
        self._rows += len(requests)
        self._knows_actions = self._knows_actions or any(request.actions for request in requests)

    def answers(self, settled: Mapping[int, str] | None = None) -> Iterator[list[Answer]]:
        """`settled` has the rows whose action was given earlier, which count against the limits.

        Raises Invalid at once if the limits name an unknown action, or cannot be met.
        """
        settled, scorer, settings = settled or {}, self._policy.scorer, self._policy.settings
        for action in settled.values():
            self._columns.setdefault(action, len(self._columns))
        if self._knows_actions:
            named = [*named_actions(settings.baseline), *(offer.id for offer in settings.catalogue or ())]
            self._limits.check_actions([*(scorer.actions if scorer else ()), *self._columns, *named])
        if not self._rows:
            return iter([])
        (values, baselines), limits = self._values(), self._limits.arrays(self.actions)
        fixed = np.where(self._in_control, baselines, -1)
        fixed[list(settled)] = [self._columns[action] for action in settled.values()]
        control = np.array(self._in_control)
        control[list(settled)] = False
        unsettled = control | (fixed < 0)
        as_if_free = values[unsettled] if control.any() else None
        rows = np.flatnonzero(fixed >= 0)
        values[rows] = -np.inf
        values[rows, fixed[rows]] = 0
        try:
            allocated, chosen, chances = self._deal(values, limits)
        except Invalid as refusal:
            raise Invalid(f"{refusal.detail} {_CONTROL_COUNTS}", refusal.code) if control.any() else refusal from None
        if as_if_free is not None:
            of_all = self._chances_if_free(as_if_free, fixed, unsettled, limits)
            chances[control] = of_all[control[unsettled]]
        if share := settings.control_share:
            rows = np.flatnonzero(baselines >= 0)
            pairs = zip((chosen == baselines)[rows].tolist(), chances[rows].tolist(), strict=True)
            chances[rows] = [with_control(share, *pair) for pair in pairs]
        return self._answers(allocated, chosen, chances)

    def _deal(
        self, values: Floats, limits: tuple[Floats, float, Floats], asked: Columns | None = None
    ) -> tuple[Columns, Columns, Floats]:
        """What each row is allocated, what it gets after exploration, and its chance of that or of `asked`."""
        allocated = allocate(values, *limits, names=self.actions)
        if share := self._policy.settings.exploration:
            return allocated, *explore_within(allocated, values > -np.inf, limits, share, self._draw, asked)
        return allocated, allocated, np.ones(len(values)) if asked is None else (allocated == asked) * 1.0

    def _chances_if_free(
        self, values: Floats, fixed: Columns, unsettled: NDArray[np.bool_], limits: tuple[Floats, float, Floats]
    ) -> Floats:
        """How likely the model would have been to give the control group's rows their baselines.

        They join the model's rows, and the limits grow in proportion, so that scarce actions keep their prices.
        """
        (costs, budget, caps), asked = limits, fixed[unsettled].clip(min=0)
        if free := np.count_nonzero(fixed < 0):
            used, growth = np.bincount(fixed[fixed >= 0], minlength=len(costs)), len(values) / free
            budget, caps = max(budget - float(used @ costs), 0) * growth, (caps - used) * growth
        try:
            return self._deal(values, (costs, budget, caps), asked)[2]
        except Invalid:  # they can take only actions that the model's rows cannot afford
            return self._deal(values, Limits().arrays(self.actions), asked)[2]

    def _groups(self, requests: Sequence[DecideRequest]) -> Iterator[tuple[list[int], Scored | _Unscored]]:
        if self._policy.scorer is not None:
            yield from decider.score(self._policy, self._policy.scorer, requests)
            return
        for place, request in enumerate(requests):
            ids = [offer.id for offer in decider.eligible_offers(self._policy, request)]
            yield [place], _Unscored(request, ids, ids.index(request.baseline_action or ""))

    def _values(self) -> tuple[Floats, Columns]:
        """Also each row's baseline, or -1."""
        groups = [group for part in self._parts for group in part.groups]
        # One penalty for the whole list, or a row's place in it would decide who is pushed off the evidence.
        span = max((span_of(group.scores) for _, group in groups), default=0.0)
        values, baselines = np.full((self._rows, len(self._columns)), -np.inf), np.full(self._rows, -1)
        for rows, group in groups:
            own = values_of(group.scores, group.competing, group.baseline, span)
            values[rows[:, None], self._columns_of(group)] = own[:, : group.servable]
            if group.baseline is not None:
                baselines[rows] = self._columns[group.ids[group.baseline]]
        return values, baselines

    def _columns_of(self, group: Scored | _Unscored) -> list[int]:
        return [self._columns[action] for action in group.ids[: group.servable]]

    def _answers(self, allocated: Columns, chosen: Columns, chances: Floats) -> Iterator[list[Answer]]:
        while self._parts:
            part = self._parts.popleft()  # so that its scores make room for the answers
            answers: list[Answer] = [{}] * part.size
            for rows, group in part.groups:
                own = {column: place for place, column in enumerate(self._columns_of(group))}
                columns, reasons = group.usual()
                for place, (row, planned, given) in enumerate(
                    zip(rows.tolist(), allocated[rows].tolist(), chosen[rows].tolist(), strict=True)
                ):
                    # A settled action may no longer be eligible. The caller has the answer that gave it.
                    if (column := own.get(given, columns[place])) != columns[place] or given != planned:
                        columns[place], reasons[place] = column, "budget" if given == planned else "exploration"
                    if self._in_control[row]:
                        reasons[place] = "control"
                made = group.answers(columns, reasons, chances[rows].tolist())
                for place, answer in zip((rows - part.start).tolist(), made, strict=True):
                    answers[place] = answer
            yield answers
