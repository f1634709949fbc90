"""The paper's network, f(u) = √m · W_L σ(W_{L-1} … σ(W_1 u)), and its gradient.

The paper gives the input twice, u = [x, x]/√2, so W_1 = [A, B] acts on x as the one matrix (A + B)/√2, and A − B
never gets a gradient. Keeping that one matrix gives the same outputs, steps and widths with half of the weights.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.paper.vectors import Floats


@dataclass(frozen=True)
class Gradients:
    """∇f / √m for some records. A record's gradient for layer l is inputs[l] ⊗ signals[l], so it is kept that way."""

    inputs: list[Floats]  # each (records, units in)
    signals: list[Floats]  # each (records, units out)

    def flat(self) -> Floats:
        """(records, weights): those of the first layer at the entries' places, then all later ones."""
        pairs = zip(self.inputs, self.signals, strict=True)
        return np.hstack([(given[:, :, None] * signal[:, None, :]).reshape(len(given), -1) for given, signal in pairs])

    def take(self, rows: NDArray[np.intp]) -> "Gradients":
        return Gradients([given[rows] for given in self.inputs], [signal[rows] for signal in self.signals])


def layer_shapes(inputs: int, width: int, depth: int) -> list[tuple[int, int]]:
    """(units in, units out) for each layer: the transpose of the paper's matrices."""
    return list(pairwise([inputs, *[width] * (depth - 1), 1]))


def starting_layers(inputs: int, width: int, depth: int, rng: np.random.Generator) -> list[Floats]:
    """Two equal halves whose outputs cancel, so that f is 0 everywhere."""
    half = width // 2
    first = rng.normal(0, math.sqrt(4 / width), (inputs, half))
    hidden = [np.kron(np.eye(2), rng.normal(0, math.sqrt(4 / width), (half, half))) for _ in range(depth - 2)]
    last = rng.normal(0, math.sqrt(2 / width), (half, 1))
    layers = [np.hstack([first, first]) / math.sqrt(2), *hidden, np.vstack([last, -last])]
    return [np.asarray(layer, np.float64) for layer in layers]


def evaluate(layers: list[Floats], entries: Floats) -> tuple[Floats, Gradients]:
    """f (records,) and its gradients. `layers[0]` holds only the rows at the places of the entries."""
    inputs = [entries]
    for layer in layers[:-1]:
        inputs.append(np.maximum(inputs[-1] @ layer, 0.0))
    signals = [np.ones((len(entries), 1))]
    for layer, given in zip(layers[:0:-1], inputs[:0:-1], strict=True):
        signals.append(signals[-1] @ layer.T * (given > 0))
    return math.sqrt(len(layers[-1])) * (inputs[-1] @ layers[-1])[:, 0], Gradients(inputs, signals[::-1])


def at_places(layers: list[Floats], places: NDArray[np.intp]) -> list[Floats]:
    return [layers[0][places], *layers[1:]]


def weight_numbers(layers: list[Floats], places: NDArray[np.intp]) -> NDArray[np.intp]:
    """Where the columns of `Gradients.flat` stand among all weights, counted layer by layer."""
    width = layers[0].shape[1]
    later = np.arange(layers[0].size, sum(layer.size for layer in layers))
    return np.concatenate([(places[:, None] * width + np.arange(width)).ravel(), later])
