"""The search for a group of a few conditions in which some weights add up to the most.

A box is (axes, slots): the slots that it lets through, which on most axes are all. Boxes are sought several at a time,
stacked along a last dimension. Each step gives one axis the best condition that it can have beside the others.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from neuralcb.evaluation.grid import BINS, SLOTS, Axis
from neuralcb.features.column_values import Mask
from neuralcb.records.context_columns import Rows

Box = NDArray[np.bool_]
Floats = NDArray[np.float32]

MOST_CONDITIONS = 3
_STEPS = 8
_SECOND_END, _FURTHER_VALUE = 0.5, 0.1  # what each costs, in conditions


class Boxes:
    """Over some rows of a grid."""

    def __init__(self, axes: Sequence[Axis], rows: Rows) -> None:
        self._axes, count = axes, len(axes)
        self._codes = np.array([axis.codes[rows] for axis in axes], np.int32).reshape(count, len(rows))
        slots = (self._codes.T + SLOTS * np.arange(count, dtype=np.int32)).ravel()
        ones = np.ones(len(slots), np.float32), slots, count * np.arange(len(rows) + 1, dtype=np.int32)
        self._one_hot = csr_array(ones, shape=(len(rows), count * SLOTS))
        self._by_slot = self._one_hot.T
        ranges = np.array([len(axis.edges) for axis in axes], np.intp)[:, None]
        self._is_ranged, self._is_range = ranges > 0, (np.arange(BINS) < ranges)[..., None]
        self._listable = np.array([axis.listable for axis in axes], np.bool_).reshape(count, SLOTS, 1)
        names = np.array([axis.name for axis in axes], object)
        self._siblings = (names[:, None] == names) & ~np.eye(count, dtype=np.bool_)  # tags of one feature
        self.everything: Box = np.ones((count, SLOTS), np.bool_)

    def holds(self, box: Box) -> Mask:
        inside = np.ones(self._codes.shape[1], np.bool_)
        for place in np.flatnonzero(~box.all(axis=1)):
            inside &= box[place].take(self._codes[place])
        return inside

    def size(self, box: Box) -> float:
        """In conditions."""
        return float(self._sizes(box[..., None]).sum())

    def conditions(self, box: Box) -> list[tuple[Axis, Mask]]:
        return [(axis, slots) for axis, slots in zip(self._axes, box, strict=True) if not slots.all()]

    def when(self, box: Box) -> dict[str, Any]:
        return {axis.name: axis.condition(slots) for axis, slots in self.conditions(box)}

    def best(self, weights: Floats, starts: Sequence[Box], price: float) -> list[Box]:
        """For each column of `weights` (rows, boxes), a box near its start. Each condition costs `price`."""
        if not self._axes:
            return list(starts)
        boxes = np.stack(starts, axis=-1)
        gains, losses = np.maximum(weights, 0), np.maximum(-weights, 0)
        is_growing, is_moving = boxes.all(axis=(0, 1)), np.ones(len(starts), np.bool_)
        ones = np.ones(len(weights), np.float32)
        for step in range(_STEPS):
            failures = self._one_hot @ (~boxes).reshape(-1, len(starts)).astype(np.float32)
            inside, beside = failures == 0, failures == 1
            # Amid mostly losses, the best single condition is the one that lets hardly anything through.
            # So while a box grows, its losses are scaled down until they only balance its gains.
            is_growing &= step < MOST_CONDITIONS
            eased = weights
            if is_growing.any():
                balance = (ones @ (gains * inside)) / np.maximum(ones @ (losses * inside), 1e-30)
                is_growing &= balance < 1
                eased = gains - np.where(is_growing, balance, 1) * losses
            # A row that fails one condition alone counts for the slot that it fails on.
            within, without = ((self._by_slot @ (eased * rows)).reshape(boxes.shape) for rows in (inside, beside))
            has_moved = self._improve(boxes, np.where(boxes, within, without), price)
            is_moving, is_growing = has_moved | is_growing, is_growing & has_moved
            if not is_moving.any():
                break
        return list(boxes.transpose(2, 0, 1))

    def _improve(self, boxes: Box, sums: Floats, price: float) -> Mask:
        """Change each box on the axis where that pays most, and tell which were changed."""
        lists = (sums > _FURTHER_VALUE * price) & self._listable
        options = np.stack([boxes, np.ones_like(boxes), lists, _best_runs(sums, self._is_range, _SECOND_END * price)])
        worths = np.einsum("oasb,asb->oab", options.astype(np.float32), sums) - price * self._sizes(options)
        is_used = ~boxes.all(axis=1)
        is_free = is_used | ((is_used.sum(axis=0) < MOST_CONDITIONS) & ~(self._siblings @ is_used))
        worths[2, ~(is_free & lists.any(axis=1))] = worths[3, ~(is_free & self._is_ranged)] = -np.inf
        each = np.arange(boxes.shape[2])
        gains = (worths - worths[0]).reshape(-1, len(each))
        option, axis = np.divmod(gains.argmax(axis=0), len(boxes))
        boxes[axis, :, each] = options[option, axis, :, each]
        has_moved: Mask = option > 0
        return has_moved

    def _sizes(self, boxes: Box) -> NDArray[np.float64]:
        """(…, axes, boxes) from (…, axes, slots, boxes)."""
        slots = boxes.sum(axis=-2)
        has_two_ends = ~(boxes[..., 0, :] | boxes[..., BINS - 1, :] | boxes[..., BINS, :])
        # "Any number" must be written as a range with a made-up end, so a line about the missing ones is preferred.
        has_no_end = boxes[..., 0, :] & boxes[..., BINS - 1, :]
        extras = np.where(self._is_ranged, _SECOND_END * (has_two_ends | has_no_end), _FURTHER_VALUE * (slots - 1))
        sizes: NDArray[np.float64] = (slots < SLOTS) * (1 + extras)
        return sizes


def _best_runs(sums: Floats, can_start: Mask, price_of_an_end: float) -> Box:
    """On each axis, the neighbouring bins with the highest sum. An end costs nothing where it is open."""
    through = sums[:, :BINS].cumsum(axis=1)
    before = np.where(can_start, through - sums[:, :BINS], np.inf)
    before[:, 1:] += price_of_an_end
    through[:, :-1] -= price_of_an_end
    slots = np.arange(SLOTS)[:, None]
    last = (through - np.minimum.accumulate(before, axis=1)).argmax(axis=1)[:, None]
    first = np.where(slots[:BINS] <= last, before, np.inf).argmin(axis=1)[:, None]
    runs: Box = (slots >= first) & (slots <= last)
    return runs
