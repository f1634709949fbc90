"""One action for each row of a list, within a budget and caps. Serving and evaluation share this.

A limit puts a price on the actions that use it, and each row takes what is worth most after paying. So a scarce action
goes to the rows that gain most over their next best one. `knapsack` finds the price of one limit, and `prices` those
of several.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from neuralcb import limits
from neuralcb.answers import Totals
from neuralcb.errors import Invalid
from neuralcb.learners.scorer import Scores
from neuralcb.policy import knapsack
from neuralcb.policy.choice import choose
from neuralcb.policy.knapsack import Columns, Floats
from neuralcb.settings import Amount, Id
from neuralcb.wording import listed, quoted, suggestion

# The solvers add floats, so they first get a hair more than each limit, which lets 3 times 0.1 fit into 0.3.
# An answer that exact arithmetic then finds over a limit is sought again with less.
_MARGINS = (1e-13, -1e-13, -1e-9, -1e-5)
_BUDGET = -1  # among the limits, of which the others go by their action's column
_LAST_RESORT = 1e4  # the penalty on an unsupported action, in spans of the lower bounds
_LARGEST = limits.AMOUNT  # of a value too


class Limits(BaseModel):
    """What a list of decisions may use up."""

    model_config = ConfigDict(extra="forbid")

    costs: dict[Id, Amount] | None = Field(
        None, max_length=limits.ACTIONS, description="What each action costs, in the budget's units. 0 if left out."
    )
    budget: Amount | None = Field(None, description="The most that the whole list may cost.")
    caps: dict[Id, Amount] | None = Field(
        None, max_length=limits.ACTIONS, description="The most decisions that may take an action."
    )

    def priced(self, catalogue_costs: Mapping[str, float]) -> Self:
        """With the catalogue's costs for the actions that `costs` leaves out. Raises Invalid if a budget has none."""
        costs = {**catalogue_costs, **(self.costs or {})}
        if self.budget is not None and not costs:
            cure = 'such as {"call": 5}, here or in the catalogue, since every action is otherwise free'
            raise _bad_field("budget", f"a budget needs `costs`, {cure}.")
        return self.model_copy(update={"costs": costs}) if costs and self.wants_totals else self

    @property
    def wants_totals(self) -> bool:
        return self.costs is not None or self.caps is not None or self.budget is not None

    @property
    def is_limited(self) -> bool:
        """Costs alone limit nothing."""
        return self.budget is not None or bool(self.caps)

    def check_actions(self, known: Sequence[str]) -> None:
        """A misspelt action would be free and uncapped, so it raises Invalid."""
        among = set(known)
        for field, amounts in (("costs", self.costs), ("caps", self.caps)):
            for action in amounts or ():
                if action not in among:
                    cure = suggestion(action, known) or f" The actions are {_listed(dict.fromkeys(known))}."
                    raise _bad_field(field, f"there is no action {quoted(action)}.{cure}")

    def arrays(self, actions: Sequence[str]) -> tuple[Floats, float, Floats]:
        """The costs, the budget and the caps, as `allocate` takes them."""
        costs, caps = self.costs or {}, self.caps or {}
        return (
            np.array([costs.get(action, 0) for action in actions], float),
            np.inf if self.budget is None else self.budget,
            np.array([caps.get(action, np.inf) for action in actions], float),
        )

    def totals(self, taken: Mapping[str, int]) -> Totals:
        cost = total_cost(self.arrays(list(taken))[0], np.array(list(taken.values())))
        return Totals(cost=float(cost), actions=dict(taken))

    def allow(self, taken: Mapping[str, int]) -> bool:
        return _is_within(np.arange(len(taken)), np.array(list(taken.values()), float), *self.arrays(list(taken)))


def _bad_field(field: str, message: str) -> Invalid:
    return Invalid(f"{field}: {message}", code="invalid_request", errors=[{"field": field, "message": message}])


def span_of(scores: Scores) -> float:
    return float(np.ptp(np.clip(scores.lower, -_LARGEST, _LARGEST)))


def values_of(scores: Scores, eligible: int, baseline: int | None, span: float | None = None) -> Floats:
    """(contexts, offers): the lower bounds, changed so that the highest in each row is the one that `choose` takes.

    Where there is a baseline, any other unsupported action is a last resort. Parts of one list share a `span`.
    """
    values = np.clip(scores.lower, -_LARGEST, _LARGEST)
    barred = [column for column in range(eligible, values.shape[1]) if column != baseline]
    if baseline is not None and values.size:
        avoided = ~scores.supported
        avoided[:, baseline] = False
        values -= avoided * (_LAST_RESORT * (span or span_of(scores) or 1.0))
    values[:, barred] = -np.inf
    usual = choose(scores, eligible, baseline)[0]
    outbid = np.flatnonzero(values.argmax(axis=1) != usual)
    values[outbid, usual[outbid]] = np.nextafter(values[outbid].max(axis=1), np.inf)
    return values


def allocate(
    values: Floats,
    costs: Floats,
    budget: float,
    caps: Floats,
    counts: NDArray[Any] | None = None,
    *,
    names: Sequence[str] | None = None,
) -> Columns:
    """The column for each row that gives the highest sum of `values` within the limits, to a fraction of a percent.

    `values` is (rows, actions), with -inf where an action may not be given. `costs` and `caps` are (actions,), and a
    limit that does not exist is inf. A row stands for `counts` equal customers, more than 0, and is not split. Limits
    that cannot be met raise Invalid, which calls the actions by their `names`.
    """
    weights = np.ones(len(values)) if counts is None else np.asarray(counts, float)
    costs, caps = np.asarray(costs, float), np.asarray(caps, float)
    if is_whole := (weights == np.floor(weights)).all():
        caps = np.floor(caps)
    usual: Columns = values.argmax(axis=1)
    if _is_within(usual, weights, costs, budget, caps):
        return usual
    for margin in _MARGINS:
        near_caps = caps if is_whole else caps * (1 + margin)  # floats add whole numbers exactly
        chosen = _solve(values, usual, weights, costs, budget * (1 + margin), near_caps)
        if chosen is None:
            break
        if _is_within(chosen, weights, costs, budget, caps):
            return chosen
    raise _impossible(values, weights, costs, budget, caps, names or [str(column) for column in range(len(costs))])


def as_decimal(number: float) -> Fraction:
    """The number that a float prints as, which is the one that the user wrote."""
    return Fraction(str(number))


def total_cost(costs: Floats, taken: NDArray[Any]) -> Fraction:
    """Of so many of each action, without rounding."""
    pairs = zip(costs.tolist(), taken.tolist(), strict=True)
    return sum((as_decimal(cost) * as_decimal(count) for cost, count in pairs if cost and count), Fraction(0))


def _is_within(chosen: Columns, weights: Floats, costs: Floats, budget: float, caps: Floats) -> bool:
    taken = np.bincount(chosen, weights, len(costs))
    return bool((taken <= caps).all()) and (budget == np.inf or total_cost(costs, taken) <= as_decimal(budget))


def _solve(
    values: Floats, usual: Columns, weights: Floats, costs: Floats, budget: float, caps: Floats
) -> Columns | None:
    """None if the limits cannot be met."""
    lightest = weights.min()
    if (out_of_reach := (costs * lightest > budget) | (lightest > caps)).any():
        values = np.where(out_of_reach, -np.inf, values)
        usual = values.argmax(axis=1)
        if np.isneginf(values[np.arange(len(values)), usual]).any():
            return None

    def broken(chosen: Columns) -> list[int]:
        """The budget if it is exceeded, and then the columns whose caps are."""
        taken = np.bincount(chosen, weights, len(costs))
        return [_BUDGET] * bool(taken @ costs > budget) + [int(column) for column in np.flatnonzero(taken > caps)]

    if not (exceeded := broken(usual)):
        return usual
    # The best answer under one limit is the best under all, if it happens to meet the others.
    for one in exceeded[:2]:
        use, limit = (costs, budget) if one == _BUDGET else ((np.arange(len(caps)) == one) * 1.0, caps[one])
        chosen = knapsack.solve(values, usual, weights, use, limit)
        if chosen is None or set(broken(chosen)) <= {one}:
            return chosen
    from neuralcb.policy import prices  # scipy is slow to load, and only several limits at once need it

    return prices.solve(values, weights, costs, budget, caps)


def _impossible(
    values: Floats, weights: Floats, costs: Floats, budget: float, caps: Floats, names: Sequence[str]
) -> Invalid:
    allowed = values > -np.inf
    cheapest = knapsack.cheapest(values, costs)
    least = total_cost(costs, np.bincount(cheapest, weights, len(costs)))
    if budget < np.inf and least > as_decimal(budget):
        cause = (
            f"the cheapest eligible action for each decision costs {float(least):,.15g} in all, and the budget is "
            f"{budget:,.15g}. Raise the budget, or make a cheaper action eligible"
        )
    elif _solve(values, values.argmax(axis=1), weights, costs, np.inf, caps) is None:
        cause = _short_of_room(allowed, weights, caps, names)
    else:
        capped = _listed(itertools.compress(names, caps < weights @ allowed))
        cause = (
            f"the caps on {capped} leave only actions that cost more than the budget of {budget:,.15g}. "
            "Raise the budget or a cap"
        )
    return Invalid(f"The limits cannot be met: {cause}.", code="impossible_limits")


def _short_of_room(allowed: NDArray[np.bool_], weights: Floats, caps: Floats, names: Sequence[str]) -> str:
    stuck = ~allowed[:, np.isinf(caps)].any(axis=1)
    alone = weights @ (allowed & (allowed.sum(axis=1) == 1)[:, None])
    if (overfull := np.flatnonzero(alone > caps)[:1]).size:
        columns, need = overfull, alone[overfull].sum()
    else:
        columns, need = np.flatnonzero(allowed[stuck].any(axis=0)), weights[stuck].sum()
    room = caps[columns].sum()
    fit = f"allow {room:,.15g}" if room < need else "leave no room for some of them"
    return (
        f"{need:,.15g} of the decisions can only take {_listed([names[column] for column in columns.tolist()], 'or')}, "
        f"and the caps {fit}. Raise a cap, or make another action eligible"
    )


def _listed(names: Iterable[str], joint: str = "and") -> str:
    return listed([*map(quoted, names)], joint)
