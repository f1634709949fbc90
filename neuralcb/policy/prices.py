"""The best action for each row under several limits at once, by column generation.

A linear program with a variable for each row and action would be too large. So rows that chose alike at the last few
prices form a group, a small program shares each group among those choices, and its duals are the next prices. Any
prices also bound what can be reached, which tells when to stop. An integer program then settles the rows at the edges.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse

from neuralcb.policy.knapsack import CLOSE_ENOUGH, Columns, Floats, cheapest, nearest_rows

_LARGEST_REGRET = 1e5  # the solver's tolerances are absolute, and suit this scale
_ROUNDING = 1e-7  # the solver's tolerance
_REMEMBERED = 4  # choices that go on dividing the groups when the earlier ones are forgotten
_ROUNDS = 300  # a few dozen are usual
_SMALL_PROGRAM = 1_000  # variables
_SEARCHED_ROWS = 64
_SEARCHED_NODES = 200  # a limit on time would make the answer depend on the machine


@dataclass(frozen=True)
class _Problem:
    regrets: Floats  # (rows, actions): how far each falls short of the row's best, or inf
    weights: Floats
    uses: sparse.csc_array  # (limits, actions)
    limits: Floats

    def regret(self, chosen: Columns) -> float:
        return float(self.weights @ self.regrets[np.arange(len(chosen)), chosen])

    def room(self, chosen: Columns, weights: Floats) -> Floats:
        room: Floats = self.limits - self.uses @ np.bincount(chosen, weights, self.regrets.shape[1])
        return room


@dataclass(frozen=True)
class _Shares:
    """How many customers of each group take an action. The last three are alike in length, and sorted by group."""

    group_of: Columns  # for each row
    groups: Columns
    actions: Columns
    amounts: Floats

    def choices(self) -> list[Columns]:
        """For each row, the first action that its group takes, then the second, and so on."""
        sizes = np.bincount(self.groups)
        firsts = np.cumsum(sizes) - sizes
        return [self.actions[firsts + np.minimum(place, sizes - 1)][self.group_of] for place in range(sizes.max())]


def solve(values: Floats, weights: Floats, costs: Floats, budget: float, caps: Floats) -> Columns | None:
    """None if the limits cannot be met."""
    capped = np.flatnonzero(caps < weights.sum())
    uses, limits = sparse.eye_array(len(caps), format="csr")[capped], caps[capped]
    if budget < np.inf and (unit := costs[costs * weights.min() <= budget].max()):
        uses, limits = sparse.vstack([uses, (costs / unit)[None]]), np.append(limits, budget / unit)
    regrets = values.max(axis=1, keepdims=True) - values
    regrets *= _LARGEST_REGRET / (regrets.max(where=regrets < np.inf, initial=0) or 1)
    problem = _Problem(regrets, weights, sparse.csc_array(uses), limits)
    return _relaxed_and_rounded(problem)


def _relaxed_and_rounded(problem: _Problem) -> Columns | None:
    regrets, weights = problem.regrets, problem.weights
    worst = float(weights @ regrets.max(axis=1, where=regrets < np.inf, initial=0))
    frugal = problem.regret(cheapest(-regrets, problem.uses.sum(axis=0)))
    # A limit may be exceeded for a fine, which grows until it is not. That also keeps early prices from swinging.
    fine = max(frugal / weights.sum() / 8, 1.0)
    best_prices, bound = np.zeros(len(problem.limits)), 0.0
    choices, recent, last_gap = [regrets.argmin(axis=1)], list[Columns](), np.inf
    for _ in range(_ROUNDS):
        shares, regret, prices, excess = _share_out(problem, [*choices, *recent], fine)
        for tried in (prices, (prices + best_prices) / 2):
            chosen = (regrets + problem.uses.T @ tried).argmin(axis=1)
            recent.append(chosen)
            if (least := problem.regret(chosen) - float(tried @ problem.room(chosen, weights))) > bound:
                best_prices, bound = tried, least
        if bound > worst * (1 + _ROUNDING) + _ROUNDING:
            return None
        negligible = CLOSE_ENOUGH * min(abs(frugal - bound), bound) + _ROUNDING * weights.sum()
        if excess.max() <= _ROUNDING and regret - bound <= negligible / 2:
            break
        if excess.max() > _ROUNDING:
            fine = min(2 * fine, _LARGEST_REGRET / _ROUNDING)
        # Forgetting keeps the program small, but without progress it would let the prices go round in a circle.
        if negligible / 2 < regret - bound < last_gap / 2:
            choices, recent, last_gap = shares.choices(), recent[-_REMEMBERED:], regret - bound
    if excess.max() > _ROUNDING:
        return None
    return _rounded(problem, shares, best_prices, bound, negligible)


def _share_out(problem: _Problem, choices: list[Columns], fine: float) -> tuple[_Shares, float, Floats, Floats]:
    """The best shares, their regret, the price of each limit, and by how much each is exceeded."""
    count, fines = problem.regrets.shape[1], np.full(len(problem.limits), fine)
    keys = np.zeros(len(problem.weights), np.int64)
    for chosen in choices:
        keys = (keys if keys.max() < 2**62 // count else np.unique(keys, return_inverse=True)[1]) * count + chosen
    _, examples, group_of = np.unique(keys, return_index=True, return_inverse=True)
    sizes = np.bincount(group_of, problem.weights)
    sums = sparse.csr_array((problem.weights, (group_of, np.arange(len(keys))))) @ problem.regrets  # (groups, actions)
    # Equal rows all choose alike, and would otherwise find the actions that they need one in each round.
    offered = sums < (np.inf if sums.size <= _SMALL_PROGRAM else 0)
    for chosen in choices:
        offered[np.arange(len(sizes)), chosen[examples]] = True
    groups, actions = np.nonzero(offered)
    found = optimize.linprog(
        np.concatenate([sums[offered] / sizes[groups], fines]),
        A_ub=sparse.hstack([problem.uses[:, actions], -sparse.eye_array(len(fines))]),
        b_ub=problem.limits,
        A_eq=_memberships(groups, len(groups) + len(fines)),
        b_eq=sizes,
        method="highs-ds",  # a vertex splits few groups
    )
    amounts, excess = np.split(found.x, [len(groups)])
    taken = amounts > _ROUNDING * np.minimum(sizes[groups], 1)
    shares = _Shares(group_of, groups[taken], actions[taken], amounts[taken])
    return shares, found.fun, np.maximum(-found.ineqlin.marginals, 0), excess


def _memberships(owners: Columns, variables: int) -> sparse.csr_array:
    """(owners, variables): ones that add up each owner's variables."""
    return sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))), (owners[-1] + 1, variables))


def _rounded(problem: _Problem, shares: _Shares, prices: Floats, bound: float, negligible: float) -> Columns | None:
    """Frees more and more rows until they fit. Where each row is one customer, the split ones are enough for that."""
    laid_out, split = _laid_out(problem, shares)
    best = _settled(problem, laid_out, split, problem.regrets[split] < np.inf, negligible)
    if best is not None and problem.regret(best) - bound <= negligible:
        return best
    losses = problem.regrets + problem.uses.T @ prices
    losses -= losses.min(axis=1, keepdims=True)
    losses *= problem.weights[:, None]
    gap, count = np.inf if best is None else problem.regret(best) - bound, _SEARCHED_ROWS
    while True:
        free = np.union1d(split, nearest_rows(losses, laid_out, count, gap))
        allowed = losses[free] < gap
        if best is not None:
            ranks = losses[free].argsort(axis=1, kind="stable").argsort(axis=1)
            allowed &= (ranks - 1) * len(free) < _SMALL_PROGRAM
            allowed[np.arange(len(free)), best[free]] = True
        found = _settled(problem, laid_out, free, allowed, negligible)
        if answers := [answer for answer in (best, found) if answer is not None]:
            return min(answers, key=problem.regret)
        if count >= len(laid_out):
            return None
        count *= 4


def _laid_out(problem: _Problem, shares: _Shares) -> tuple[Columns, Columns]:
    """Gives each action of a group its share of the rows. Also returns those that straddle two shares."""
    chosen, split = shares.choices()[0], [np.zeros(0, np.intp)]
    for group in np.flatnonzero(np.bincount(shares.groups) > 1):
        rows = np.flatnonzero(shares.group_of == group)
        actions, amounts = shares.actions[shares.groups == group], shares.amounts[shares.groups == group]
        rows = rows[np.argsort(problem.regrets[rows, actions[0]] - problem.regrets[rows, actions[-1]], kind="stable")]
        ends, edges = np.cumsum(problem.weights[rows]), np.cumsum(amounts)[:-1]
        first = np.searchsorted(edges, ends - problem.weights[rows] + _ROUNDING)
        chosen[rows] = actions[first]
        split.append(rows[first != np.searchsorted(edges, ends - _ROUNDING)])
    return chosen, np.concatenate(split)


def _settled(
    problem: _Problem, chosen: Columns, free: Columns, allowed: NDArray[np.bool_], negligible: float
) -> Columns | None:
    """With the best `allowed` actions for the `free` rows, or None if none fit."""
    if not free.size:
        return chosen
    places, actions = np.nonzero(allowed)
    weights = problem.weights[free][places]
    room = problem.room(np.delete(chosen, free), np.delete(problem.weights, free))
    regrets = weights * problem.regrets[free[places], actions]
    found = optimize.milp(
        regrets,
        integrality=1,
        bounds=(0, 1),
        constraints=[(_memberships(places, len(places)), 1, 1), (problem.uses[:, actions] * weights, -np.inf, room)],
        options={
            "presolve": False,  # undoing it is one cause of HiGHS printing to standard output
            "node_limit": _SEARCHED_NODES,
            "mip_rel_gap": negligible / max(problem.regret(chosen), negligible) / 2,
        },
    )
    if found.x is None:
        return None
    chosen = chosen.copy()
    chosen[free[places[found.x > 0.5]]] = actions[found.x > 0.5]
    return chosen
