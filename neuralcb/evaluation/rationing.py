"""What the model would have chosen for a hearing's records within a budget and caps.

Each panel's records pass for one long list, which gets its share of the limits.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from neuralcb.errors import Invalid
from neuralcb.evaluation.hearing import Hearing, Panel
from neuralcb.evaluation.replay import Choices, Replay, Table
from neuralcb.evaluation.twins import Departure, compared_rows
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.allocation import Limits, allocate
from neuralcb.policy.knapsack import cheapest
from neuralcb.wording import listed, quoted

_CURVE_POINTS = 11
_FEWEST_SERVED = 20


@dataclass(frozen=True)
class Candidate:
    """A way of deciding, as the panels would."""

    choices: Choices
    departure: Departure = field(default_factory=Departure)


def as_lists(panels: list[Panel], most: int) -> list[Panel]:
    """One row for each record, shuffled, and thinned to about `most` in all.

    Equal rows are served in order, and a row is not split. In a sorted or weighted log, who is served would otherwise
    depend on the logged action or its reward.
    """
    random = np.random.default_rng(0)
    share = min(1.0, most / sum(panel.records.counts.sum() for panel in panels))
    lists = []
    for panel in panels:
        counts = random.binomial(panel.records.counts.astype(np.int64), share)
        rows = random.permutation(np.arange(len(counts)).repeat(counts))
        lists.append(replace(panel, records=replace(panel.records.take(rows), counts=np.ones(len(rows)))))
    return [panel for panel in lists if len(panel.records)]


class Rationing:
    """For a hearing of panels that `as_lists` made. Without a `list_size`, a budget is for each decision."""

    def __init__(self, model: Scorer, hearing: Hearing, limits: Limits, list_size: int | None) -> None:
        self._hearing, self._list_size = hearing, list_size
        baseline = hearing.baseline_action
        self._tables = [Replay(panel.model, panel.records, baseline).table(own) for panel, _, own in hearing.parts]
        self._limits = limits
        self._compared = compared_rows(len(hearing.records))
        replay = Replay(model, hearing.records.take(self._compared), baseline)
        self._own = replay.table(hearing.encoded.take(self._compared))
        self._has_twins = hearing.parts[0].panel.model is not model
        self._least = float(np.concatenate([self._least_costs(table) for table in self._tables]).mean()) * (
            list_size or 1
        )

    def within(self, budget: float | None) -> Candidate:
        """Raises Invalid if the limits cannot be met."""
        if budget is not None and budget * (1 + 1e-9) < self._least:
            raise self._impossible(f"the cheapest eligible actions cost about {self._least:,.6g}. Raise the budget")
        choices = Choices.joined([self._allocated(table, budget) for table in self._tables])
        choices = choices.raised_by(self._hearing.seasons)
        if not self._has_twins:
            return Candidate(choices)
        own = self._allocated(self._own, budget, is_strict=False)
        columns = [self._own.actions.index(action) for action in choices.actions[self._compared]]
        return Candidate(choices, Departure.of(own, self._own.take(np.array(columns)), np.ones(len(columns))))

    def budgets(self) -> list[float]:
        """Evenly from the least that a list can cost to what the model spends without a budget."""
        costs = self._limits.costs or {}
        most = np.mean([costs.get(action, 0) for action in self.within(None).choices.actions])
        return [float(budget) for budget in np.linspace(self._least, most * (self._list_size or 1), _CURVE_POINTS)]

    def is_too_tight(self, candidate: Candidate, other: Choices) -> bool:
        """Whether the two differ only where a limit comes to so few of the records that rounding decides how many."""
        if np.count_nonzero(candidate.choices.actions != other.actions) >= _FEWEST_SERVED:
            return False
        costs, budget, caps = self._limits.arrays(self._own.actions)
        spare, cheapest_cost = budget - self._least, costs[costs > 0].min(initial=np.inf)
        decisions = np.append(np.floor(caps), spare / cheapest_cost if cheapest_cost < np.inf else np.inf)
        allowed = decisions[decisions >= 1]
        return bool((allowed * len(self._hearing.records) / (self._list_size or 1) < _FEWEST_SERVED).any())

    def _least_costs(self, table: Table) -> NDArray[np.float64]:
        costs = self._limits.arrays(table.actions)[0]
        return costs[cheapest(table.values, costs)]

    def _allocated(self, table: Table, budget: float | None, is_strict: bool = True) -> Choices:
        costs, _, caps = self._limits.arrays(table.actions)
        budget = np.inf if budget is None else budget
        lists = len(table.values) / (self._list_size or 1)
        caps = np.ceil(np.floor(caps) * lists)
        if self._list_size:
            caps[costs > budget] = 0  # however many lists there are, none can afford one
        # Where eligibility differs between records, chance makes one panel's cheapest choices dearer than another's.
        least = self._least_costs(table).sum() * (1 + 1e-9)
        try:
            return table.take(allocate(table.values, costs, max(budget * lists, least), caps))
        except Invalid:
            if not is_strict:
                return table.take(table.values.argmax(axis=1))
            capped = listed([quoted(action) for action in self._limits.caps or ()], "and")
            cause = f"the caps on {capped} leave" if capped else "the budget leaves"
            raise self._impossible(f"{cause} some decisions with no action. Raise a limit") from None

    def _impossible(self, cause: str) -> Invalid:
        message = f"The limits cannot be met for a list of {self._list_size or 1:,} like the log's records: {cause}."
        return Invalid(message, code="impossible_limits")
