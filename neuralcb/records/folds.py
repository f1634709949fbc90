"""Which fold of a log each record belongs to. Stored models rely on this never changing.

A hash of the unit, or else of the record's number, keeps a unit whole and equal records from all falling on one side.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neuralcb.records.log import Records

FOLDS = 4


def in_folds(records: Records) -> tuple[Records, NDArray[np.intp]]:
    """The records and their folds.

    A unit's records share a fold. A row that stands for many records is shared out as those records would be.
    """
    has_unit = records.units != 0
    # Keys are turned over so that the folds have nothing in common with the split that `holdout` makes.
    keys = ~np.where(has_unit, records.units, records.sequence.astype(np.uint64))
    folds = (uniform(keys) * FOLDS).astype(np.intp)
    shared = np.flatnonzero((records.counts > 1) & ~has_unit)
    if not len(shared):
        return records, folds
    counts = np.zeros((len(records), FOLDS))
    counts[np.arange(len(records)), folds] = records.counts
    counts[shared] = _shared_out(records.counts[shared], keys[shared])
    rows, folds = counts.nonzero()
    return replace(records.take(rows), counts=counts[rows, folds]), folds


def uniform(keys: NDArray[np.uint64]) -> NDArray[np.float64]:
    """A number in [0, 1) for each key."""
    numbers: NDArray[np.float64] = (mixed(keys) >> np.uint64(11)) / 2.0**53
    return numbers


def mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A hash of each key, by SplitMix64."""
    bits = keys * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def binomial(counts: NDArray[np.float64], share: float, keys: NDArray[np.uint64]) -> NDArray[np.float64]:
    """How many of each row's records fall into a part that takes `share` of all. A row's key fixes its draw."""
    from scipy.stats import binom  # slow to import, and only weighted logs need it

    drawn: NDArray[np.float64] = binom.ppf(uniform(keys), counts, share).clip(min=0)
    return drawn


def _shared_out(counts: NDArray[np.float64], keys: NDArray[np.uint64]) -> NDArray[np.float64]:
    """(rows, folds): a multinomial draw."""
    parts = np.zeros((len(counts), FOLDS))
    for place in range(FOLDS - 1):
        left = counts - parts.sum(axis=1)
        rows = np.flatnonzero(left)
        parts[rows, place] = binomial(left[rows], 1 / (FOLDS - place), keys[rows] ^ np.uint64((place + 1) << 56))
    parts[:, -1] = counts - parts.sum(axis=1)
    return parts
