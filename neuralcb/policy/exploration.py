"""Spending a share of decisions on other actions, and knowing the chance that each had.

Under limits, rows cannot explore one by one, since too many might draw a scarce action. So rows with the same eligible
actions form a pool, which each enters with the chance `share`. What they were allocated is exchanged for as even a mix
of actions as the limits allow, and dealt out at random. A pool has only a few possible sizes, so the chances are exact.
"""

import bisect
import math
import random
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralcb.policy.allocation import as_decimal, total_cost
from neuralcb.policy.knapsack import Columns, Floats


def explore(usual: int, count: int, share: float, draw: random.Random) -> tuple[int, float]:
    """Spend `share` evenly on the other actions. Return the one drawn, and the chance that it had."""
    is_usual = count == 1 or not share or draw.random() >= share
    return usual if is_usual else (usual + draw.randrange(1, count)) % count, chance_of(is_usual, count, share)


def chance_of(is_usual: bool, count: int, share: float) -> float:
    """The chance that `explore` gives the usual action, or one of the others."""
    if count == 1:
        return 1.0
    return 1.0 - share if is_usual else share / (count - 1)


@dataclass(frozen=True)
class _Room:
    """What a pool may use beyond what its rows were allocated. Money is in whole numbers of a small unit."""

    costs: list[int]  # for each eligible action, as is `seats`
    seats: list[int]
    money: int


def explore_within(
    allocated: Columns,
    allowed: NDArray[np.bool_],
    limits: tuple[Floats, float, Floats],
    share: float,
    draw: random.Random,
    asked: Columns | None = None,
) -> tuple[Columns, Floats]:
    """Each row's column, and its chance of that, or of its column in `asked`.

    `allowed` is (rows, actions), and `limits` are as in `allocate`.
    """
    costs, budget, caps = limits
    costs, budget = (costs, budget) if budget < np.inf else (0 * costs, 0.0)
    chosen, chances = allocated.copy(), np.ones(len(allocated))
    allowed = allowed & (caps >= 1) & (costs <= budget)
    dearest = np.bincount(np.where(allowed, costs, -1).argmax(axis=1), minlength=len(costs))
    cannot_bind = (allowed.sum(axis=0) <= caps).all() and total_cost(costs, dearest) <= as_decimal(budget)

    taken, exact_costs = np.bincount(allocated, minlength=len(costs)), [*map(as_decimal, costs.tolist())]
    unit = math.lcm(*(cost.denominator for cost in exact_costs))
    whole_costs = [int(cost * unit) for cost in exact_costs]
    money = int((as_decimal(budget) - total_cost(costs, taken)) * unit)
    seats = np.minimum(caps - taken, len(allocated)).astype(int)
    claims = allowed.sum(axis=0)  # on an action's spare seats, which pools share by their size as they do the money
    generator = np.random.default_rng(draw.getrandbits(128))
    for rows in _alike(allowed):
        columns = np.flatnonzero(allowed[rows[0]])
        held = np.searchsorted(columns, allocated[rows])
        meant = None if asked is None else np.searchsorted(columns, asked[rows]).clip(max=len(columns) - 1)
        if cannot_bind:
            dealt = np.array([explore(each, len(columns), share, draw)[0] for each in held.tolist()])
            either = (chance_of(is_usual, len(columns), share) for is_usual in (True, False))
            chances[rows] = np.where(held == (dealt if meant is None else meant), *either)
        else:
            own_seats = (seats[columns] * len(rows) // claims[columns]).tolist()
            room = _Room([whole_costs[column] for column in columns], own_seats, money * len(rows) // len(allocated))
            dealt, chances[rows] = _pooled(held, room, share, generator, meant)
        chosen[rows] = columns[dealt]
    return chosen, chances if asked is None else chances * allowed[np.arange(len(asked)), asked]


def _alike(allowed: NDArray[np.bool_]) -> list[Columns]:
    """The rows of each set of eligible actions."""
    packed = np.ascontiguousarray(np.packbits(allowed, axis=1))
    kinds = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    return np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])


def _pooled(
    held: Columns, room: _Room, share: float, generator: np.random.Generator, meant: Columns | None
) -> tuple[Columns, Floats]:
    """One draw from 0 to 1 rounds every action's entrants up or down, so there is a case for each remainder."""
    actions, holders = np.unique(held, return_counts=True)
    whole, parts = np.divmod(share * holders, 1)
    edges = np.unique([0, *parts, 1])
    entrants = np.zeros((len(edges) - 1, len(room.costs)), int)  # (cases, actions), as are the mixes
    entrants[:, actions] = whole + (parts > edges[:-1, None])
    mixes = np.array([_evened(case, room) for case in entrants.tolist()])
    enters = np.diff(edges)[:, None] * entrants[:, actions] / holders
    chances = enters.T @ (mixes / np.maximum(mixes.sum(axis=1, keepdims=True), 1))  # (held actions, actions)
    chances[np.arange(len(actions)), actions] += 1 - share

    case = np.searchsorted(edges, generator.random(), side="right") - 1
    pool = [generator.choice(np.flatnonzero(held == each), entrants[case, each], replace=False) for each in actions]
    dealt = held.copy()
    dealt[np.concatenate(pool)] = generator.permutation(np.repeat(np.arange(len(room.costs)), mixes[case]))
    return dealt, np.minimum(chances[np.searchsorted(actions, held), dealt if meant is None else meant].round(14), 1)


def _evened(entrants: list[int], room: _Room) -> list[int]:
    """As many of every action as can be afforded, and the cheapest for the rest. Failing that, what was allocated."""

    def cost_of(mix: list[int]) -> int:
        return sum(count * cost for count, cost in zip(mix, room.costs, strict=True))

    size, allowance = sum(entrants), cost_of(entrants) + room.money
    most = [
        min(count + seats, allowance // cost if cost else size)
        for count, seats, cost in zip(entrants, room.seats, room.costs, strict=True)
    ]
    cheapest_first = sorted(range(len(most)), key=room.costs.__getitem__)

    def mix_at(level: int) -> list[int]:
        mix = [min(level, each) for each in most]
        rest = max(size - sum(mix), 0)
        for action in cheapest_first:
            more = min(rest, most[action] - mix[action])
            mix[action], rest = mix[action] + more, rest - more
        return mix

    def is_too_high(level: int) -> bool:
        return sum(mix := mix_at(level)) > size or cost_of(mix) > allowance

    level = bisect.bisect_left(range(1, size + 1), True, key=is_too_high)
    return mix_at(level) if level else entrants
