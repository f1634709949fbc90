"""The short list of lines that loses least, given what each action would lose in each row."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from neuralcb.evaluation.boxes import Box, Boxes, Floats
from neuralcb.features.column_values import Mask

MOST_LINES = 8

# What each must save, where 1 is the mean loss of a blind choice.
_LINE_PRICE = 0.008
_CONDITION_PRICE = 0.004
_ENOUGH_ROWS = 400  # with fewer the prices rise, or a line would be made for a row or two
_ROUNDS = 10
_TRIED_FIRST, _TRIED_LAST = 3, 6  # new lines in one round, at each of the two places


class Line(NamedTuple):
    action: int
    box: Box
    decides: Mask  # where it holds and its action is eligible
    price: float


class _Opening(NamedTuple):
    """A place for a line with this action."""

    before: list[Line]
    action: int
    after: list[Line]
    start: Box


def _places_of(lines: list[Line]) -> list[_Opening]:
    return [_Opening(lines[:n], line.action, lines[n + 1 :], line.box) for n, line in enumerate(lines[:-1])]


class RuleSearch:
    """Adds the line that saves most, fits the others again, and drops those that no longer pay, until nothing helps."""

    def __init__(self, boxes: Boxes, losses: Floats, eligible: Mask, undecided: Floats) -> None:
        """`losses` and `eligible` are (actions, rows). `undecided` is what a row loses if it gets no action."""
        self._boxes, self._eligible = boxes, eligible
        rows = np.float32(len(undecided))
        self._losses: Floats = losses / rows
        self._undecided: Floats = undecided / rows
        self._scarcity = max(1, _ENOUGH_ROWS / len(undecided))
        self._defaults = [self._line(action, boxes.everything) for action in range(len(losses))]

    def run(self) -> list[Line]:
        lines = [min(self._defaults, key=lambda line: self._cost([line]))]
        for _ in range(_ROUNDS):
            new = self._new_openings(lines) if len(lines) < MOST_LINES else []
            if not (openings := new + _places_of(lines)):
                break
            filled = self._filled(openings)
            longer = [[*each.before, line, *each.after] for each, line in zip(new, filled, strict=False)]
            best = self._refitted(min([lines, *longer], key=self._cost), lines, filled[len(new) :])
            is_done = self._cost(best) > self._cost(lines) - _CONDITION_PRICE / 4
            lines = best
            if is_done:
                break
        return min(lines, self._turned(lines), key=self._cost)

    def _turned(self, lines: list[Line]) -> list[Line]:
        """With the last line's group on top, where the other lines need no condition to keep it out."""
        if len(lines) < 3:
            return lines
        rest = [*lines[:-2], self._defaults[lines[-2].action]]
        turned = self._filled([_Opening([], lines[-1].action, rest, self._boxes.everything)]) + rest
        return self._refitted(turned, turned, self._filled(_places_of(turned)))

    def _refitted(self, lines: list[Line], old: list[Line], refitted: list[Line]) -> list[Line]:
        """Each old line gives way to its refitted one where that pays."""
        for was, now in zip(old, refitted, strict=False):
            lines = min(lines, [now if line is was else line for line in lines], key=self._cost)
        return self._pruned(lines)

    def _new_openings(self, lines: list[Line]) -> list[_Opening]:
        """On top, or above a last line that may change too: of each, those where a perfect group would save most."""
        actions, start = range(len(self._losses)), self._boxes.everything
        losses, is_open = self._row_losses(lines), self._reaches(lines[:-1])
        savings = (np.maximum(losses - self._losses, 0) * self._eligible).sum(axis=1)
        firsts = np.argsort(-savings, kind="stable")[: _TRIED_FIRST if lines[:-1] else 0].tolist()
        left = np.where(self._eligible, self._losses, self._undecided)[:, is_open]
        floors = np.minimum(left[:, None], left).sum(axis=2)
        pairs = sorted(permutations(actions, 2), key=lambda pair: floors[pair])[:_TRIED_LAST]
        return [_Opening([], action, lines, start) for action in firsts] + [
            _Opening(lines[:-1], action, [self._defaults[last]], start) for action, last in pairs
        ]

    def _filled(self, openings: list[_Opening]) -> list[Line]:
        savings = [
            (self._row_losses(after) - self._losses[action]) * (self._reaches(before) & self._eligible[action])
            for before, action, after, _ in openings
        ]
        starts = [each.start for each in openings]
        boxes = self._boxes.best(np.stack(savings, axis=1), starts, self._scarcity * _CONDITION_PRICE)
        return [self._line(each.action, box) for each, box in zip(openings, boxes, strict=True)]

    def _pruned(self, lines: list[Line]) -> list[Line]:
        shorter = [lines[:n] + lines[n + 1 :] for n in range(len(lines) - 1)]
        shorter += [[*lines[:-2], self._defaults[line.action]] for line in lines[-2:-1]]
        best = min([lines, *shorter], key=self._cost)
        return lines if best is lines else self._pruned(best)

    def _line(self, action: int, box: Box) -> Line:
        price = self._scarcity * (_LINE_PRICE + _CONDITION_PRICE * self._boxes.size(box))
        return Line(action, box, self._boxes.holds(box) & self._eligible[action], price)

    def _reaches(self, lines: list[Line]) -> Mask:
        """The rows that these lines leave to later ones."""
        is_open = np.ones(len(self._undecided), np.bool_)
        for line in lines:
            is_open &= ~line.decides
        return is_open

    def _row_losses(self, lines: list[Line]) -> Floats:
        losses = self._undecided
        for line in reversed(lines):
            losses = np.where(line.decides, self._losses[line.action], losses)
        return losses

    def _cost(self, lines: list[Line]) -> float:
        return float(self._row_losses(lines).sum()) + sum(line.price for line in lines)
