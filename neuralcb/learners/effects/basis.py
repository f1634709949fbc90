"""The features φ that an action's effect is a weighted sum of. Arrays here have one row for each feature."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.feature import CLIP
from neuralcb.learners.networks.network import Floats

# The traits of a context are these three, and then its inputs.
CONSTANT, LEVEL, CALM, FIRST_INPUT = range(4)

_CURVED_LEVELS = 2.5  # standard deviations; beyond, the noise stays as it is there
_NOISE_RANGE = 0.3, 3.0


class NoiseCurve(NamedTuple):
    """How the noise, and with it the size of effects, varies with the level. Revenue is noisier for good customers."""

    mean_level: float
    level_deviation: float
    coefficients: list[float]  # of the log variance, as a parabola in the standardised level

    def powers(self, level: Floats) -> Floats:
        """(3, contexts)"""
        curved = self._standardised(level).clip(-_CURVED_LEVELS, _CURVED_LEVELS)
        return np.array([np.ones_like(curved), curved, curved**2])

    def traits(self, inputs: Floats, level: Floats) -> Floats:
        """(traits, contexts). `CALM` is one over the noise, which is about 1 in a typical context."""
        traits = np.empty((FIRST_INPUT + inputs.shape[1], len(inputs)), np.float32)
        traits[CONSTANT], traits[LEVEL], traits[FIRST_INPUT:] = 1, self._standardised(level), inputs.T
        curved = clipped(traits[LEVEL], -_CURVED_LEVELS, _CURVED_LEVELS)
        constant, slope, bend = self.coefficients
        traits[CALM] = 1 / clipped(np.exp(constant / 2 + curved * (slope / 2 + bend / 2 * curved)), *_NOISE_RANGE)
        return traits

    def _standardised(self, level: Floats) -> Floats:
        return clipped((level - self.mean_level) / self.level_deviation, -CLIP, CLIP)


class Basis(NamedTuple):
    """Each feature is a ramp in one trait, times its partner's ramp. The first is the constant 1.

    A short ramp is a step, and a long one a straight line. Most rise by 1, so a weight is the size of a change.
    """

    traits: NDArray[np.intp]  # (features,)
    ramps: Floats  # (4, features, 1): where each starts and ends, its slope, and what is taken off to centre it
    partners: NDArray[np.intp]  # (features,): 0 where the feature is no product

    @classmethod
    def of(cls, rows: list[tuple[int, float, float, float]]) -> "Basis":
        """From each ramp's trait, start, end and slope. It is 0 at its start."""
        traits, starts, ends, slopes = np.array(rows).reshape(-1, 4).T
        ramps = np.array([starts, ends, slopes, starts * slopes], np.float32)[:, :, None]
        return cls(traits.astype(np.intp), ramps, np.zeros(len(rows), np.intp))

    @property
    def size(self) -> int:
        return len(self.traits)

    @property
    def is_line(self) -> NDArray[np.bool_]:
        """Or a category, whose ramp also spans all its values."""
        starts, ends = self.ramps[:2, :, 0]
        lines: NDArray[np.bool_] = ((starts == -CLIP) | ((starts == 0) & (ends == 1))) & (self.partners == 0)
        return lines

    def plain_values(self, traits: Floats) -> Floats:
        """(features, contexts), without the partners."""
        starts, ends, slopes, offsets = self.ramps
        values = clipped(traits[self.traits], starts, ends)
        values *= slopes
        values -= offsets
        return values

    def values(self, traits: Floats) -> Floats:
        """(features, contexts)"""
        values, products = self.plain_values(traits), self.partners.nonzero()[0]
        values[products] *= values[self.partners[products]]
        return values

    def take(self, features: NDArray[np.intp] | slice) -> "Basis":
        return Basis(self.traits[features], self.ramps[:, features], self.partners[features])

    def joined(self, other: "Basis") -> "Basis":
        return Basis(
            np.append(self.traits, other.traits),
            np.concatenate([self.ramps, other.ramps], axis=1),
            np.append(self.partners, other.partners),
        )

    def with_inputs(self, columns: range) -> "Basis":
        """With a feature for each of these input columns, which were 0 in all records so far."""
        lines = Basis.of([(FIRST_INPUT + column, -CLIP, CLIP, 1) for column in columns])
        lines.ramps[3] = 0
        return self.joined(lines)


def controls(odds: Floats, traits: Floats) -> Floats:
    """(2 * classes, contexts): the logger's odds, alone and times the level.

    Whatever the level misses that goes with the logger's choice is laid to these, and not to the action.
    """
    return np.concatenate([odds.T, odds.T * traits[LEVEL]])


def clipped(values: Floats, lowest: Floats | float, highest: Floats | float) -> Floats:
    """On the few values of one request, this takes a third of the time of `clip`."""
    raised: Floats = np.maximum(values, lowest)
    return np.minimum(raised, highest, out=raised)
