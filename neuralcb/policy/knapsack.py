"""The best action for each row under one limit, which is the multiple-choice knapsack problem. It needs numpy alone.

At the right price for the limit, the rows' own best choices solve the linear program, but for one row that would have
to be split. What that leaves unspent is worth little in a long list. In a short one, a search makes the most of it.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Columns = NDArray[np.intp]

CLOSE_ENOUGH = 0.002  # the share of the gain that is not worth a search

_SEARCHED_ROWS = 400
_SEARCHED_STATES = 2_000


def solve(values: Floats, usual: Columns, weights: Floats, use: Floats, limit: float) -> Columns | None:
    """`use` is what each action takes of the limit, which `usual`, each row's best, exceeds. None if all choices do."""
    rows, floor = np.arange(len(values)), cheapest(values, use)

    def room(chosen: Columns) -> float:
        return float(limit - np.bincount(chosen, weights, len(use)) @ use)

    def gain(chosen: Columns, over: Columns) -> float:
        return float(weights @ (values[rows, chosen] - values[rows, over]))

    if room(floor) < 0:
        return None
    priced, price = _at_the_right_price(values, floor, usual, weights, use, room(floor))
    gap = price * room(priced)  # no answer gains more than this over `priced`
    negligible = CLOSE_ENOUGH * gain(priced, floor)
    if gap <= negligible / 100:
        return priced
    filled = _filled(values, priced, weights, use, room(priced))
    if (gap := gap - gain(filled, priced)) <= negligible:
        return filled
    searched = _searched(values, priced, weights, use, room(priced), price, gap)
    searched = _filled(values, searched, weights, use, room(searched))
    return searched if gain(searched, filled) > 0 else filled


def cheapest(values: Floats, use: Floats) -> Columns:
    """For each row, the best of the allowed actions that use least."""
    chosen, rows = np.zeros(len(values), np.intp), np.arange(len(values))
    for level in np.unique(use):
        columns = np.flatnonzero(use == level)
        block = values.take(columns, axis=1).take(rows, axis=0)
        best = block.argmax(axis=1)
        chosen[rows] = columns[best]
        if not (rows := rows[np.isneginf(block[np.arange(len(rows)), best])]).size:
            break
    return chosen


def nearest_rows(losses: Floats, chosen: Columns, count: int, below: float = np.inf) -> Columns:
    """The rows that lose least by another action, from each kind of change in turn, so that ties crowd out none."""
    rows, columns = np.nonzero((losses < below) & (np.arange(losses.shape[1]) != chosen[:, None]))
    kinds, loss = chosen[rows] * losses.shape[1] + columns, losses[rows, columns]
    order = np.lexsort((loss, kinds))
    rank = np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order])
    ranked = rows[order[np.lexsort((loss[order], rank))]]
    return ranked[np.sort(np.unique(ranked, return_index=True)[1])[:count]]


def _at_the_right_price(
    values: Floats, floor: Columns, usual: Columns, weights: Floats, use: Floats, room: float
) -> tuple[Columns, float]:
    """Narrows two answers, one within the limit and one over it, by trying the price at which they are worth the same.

    A row on which they agree is settled, so each step looks at fewer. Those left at the end are tied.
    """
    chosen, rows, within, over, price = floor.copy(), np.arange(len(values)), floor, usual, 0.0
    while (unsettled := np.flatnonzero(use[over] > use[within])).size:
        rows, within, over, weights = rows[unsettled], within[unsettled], over[unsettled], weights[unsettled]
        values, places = values.take(unsettled, axis=0), np.arange(len(rows))
        low, high = use[within], use[over]
        if not (extra := weights @ (high - low)):
            break
        price = float(weights @ (values[places, over] - values[places, within]) / extra)
        tried = (values - price * use).argmax(axis=1)
        # Rounding may break a tie outwards.
        tried = np.where(use[tried] <= low, within, np.where(use[tried] >= high, over, tried))
        if (tried == within).all() or (tried == over).all():
            served = np.cumsum(weights * (high - low)) <= room
            chosen[rows[served]] = over[served]
            break
        if (spent := float(weights @ (use[tried] - low))) <= room:
            chosen[rows] = within = tried
            room -= spent
        else:
            over = tried
    return chosen, price


def _filled(values: Floats, chosen: Columns, weights: Floats, use: Floats, room: float) -> Columns:
    """Spends the room that is left on the changes that fit, those first that earn most for what they use."""
    chosen, rows = chosen.copy(), np.arange(len(values))
    while True:
        current = chosen[rows]
        places, columns = np.nonzero(values.take(rows, axis=0) > values[rows, current][:, None])
        extra = use[columns] - use[current[places]]
        fits = np.flatnonzero((extra > 0) & (weights[rows[places]] * extra <= room))
        if not fits.size:
            return chosen
        rows, columns, extra = rows[places[fits]], columns[fits], extra[fits]
        order = np.argsort((values[rows, chosen[rows]] - values[rows, columns]) / extra, kind="stable")
        candidates, first = np.unique(rows[order], return_index=True)
        order = order[np.sort(first)]
        spent = np.cumsum(weights[rows[order]] * extra[order])
        order = order[spent <= room]
        chosen[rows[order]] = columns[order]
        rows, room = candidates, room - spent[len(order) - 1]


def _searched(
    values: Floats, priced: Columns, weights: Floats, use: Floats, room: float, price: float, gap: float
) -> Columns:
    """Dynamic programming over the rows nearest to another choice. It is exact for a short list.

    A state is what some changes use and gain. It is dropped if another gains more with less, or if at `price` it loses
    more than the `gap` that there is to win.
    """
    extras = weights[:, None] * (use - use[priced][:, None])  # (rows, actions), and so are the next two
    gains = weights[:, None] * (values - values[np.arange(len(values)), priced][:, None])
    losses = price * extras - gains
    used, gained, steps = np.zeros(1), np.zeros(1), []
    for row in nearest_rows(losses, priced, _SEARCHED_ROWS, gap):
        columns = np.flatnonzero(losses[row] < gap)
        used, gained = (
            (state[:, None] + step[row, columns]).ravel() for state, step in ((used, extras), (gained, gains))
        )
        kept = np.flatnonzero(price * used - gained < gap)
        kept = kept[np.lexsort((-gained[kept], used[kept]))]
        kept = kept[np.diff(np.maximum.accumulate(gained[kept]), prepend=-np.inf) > 0]
        kept = kept[:: 1 + len(kept) // _SEARCHED_STATES]
        used, gained = used[kept], gained[kept]
        steps.append((row, kept // len(columns), columns[kept % len(columns)]))
    chosen = priced.copy()
    if (state := int(np.searchsorted(used, room, side="right")) - 1) >= 0:
        for row, earlier, taken in reversed(steps):
            chosen[row], state = taken[state], earlier[state]
    return chosen
