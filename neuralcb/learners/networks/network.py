"""Trained networks, in numpy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.scorer import Arrays

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]


class Network(NamedTuple):
    """Several ReLU networks side by side (the members), under one linear layer with a head for each output."""

    weights: tuple[Floats, ...]  # for each hidden layer: (members, inputs, units)
    biases: tuple[Floats, ...]  # (members, 1, units)
    heads: Floats  # (outputs, members * units)
    head_biases: Floats  # (outputs,)

    @classmethod
    def constant(cls, outputs: Floats) -> "Network":
        """Without units, so it costs next to nothing to run."""
        layer = (np.zeros((1, 0, 0), np.float32),), (np.zeros((1, 1, 0), np.float32),)
        return cls(*layer, np.zeros((len(outputs), 0), np.float32), outputs)

    def hidden(self, inputs: Floats) -> Floats:
        """(contexts, members * units). Input columns that appeared after training are not read."""
        signal = inputs[:, : self.weights[0].shape[1]]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            signal = signal @ weights  # (members, contexts, units)
            signal += biases
            np.maximum(signal, 0, out=signal)
        return signal.transpose(1, 0, 2).reshape(len(inputs), self.heads.shape[1])

    def outputs(self, inputs: Floats) -> Floats:
        return self.hidden(inputs) @ self.heads.T + self.head_biases

    def to_arrays(self, name: str) -> Arrays:
        arrays = {f"{name}.heads": self.heads, f"{name}.head_biases": self.head_biases}
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"{name}.weights.{layer}": weights, f"{name}.biases.{layer}": biases}
        return arrays

    @classmethod
    def from_arrays(cls, name: str, arrays: Arrays) -> "Network":
        layers = range(sum(key.startswith(f"{name}.weights.") for key in arrays))
        return cls(
            tuple(arrays[f"{name}.weights.{layer}"] for layer in layers),
            tuple(arrays[f"{name}.biases.{layer}"] for layer in layers),
            arrays[f"{name}.heads"],
            arrays[f"{name}.head_biases"],
        )


def sigmoid(logits: Floats) -> Floats:
    shares: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)  # unlike exp, tanh cannot overflow
    return shares


def with_constant(inputs: Floats) -> Floats:
    return np.concatenate([np.ones((len(inputs), 1), np.float32), inputs], axis=1)


def form_values(inputs: Floats, forms: Floats) -> Floats:
    """(contexts, forms): zᵀQz for z = [1, inputs] and each Q of `forms`, which is (forms, size, size)."""
    count, size, _ = forms.shape
    extended = with_constant(inputs[:, : size - 1])
    halves = (extended @ forms.reshape(-1, size).T).reshape(len(inputs), count, size)
    values: Floats = (halves @ extended[:, :, None])[:, :, 0]
    return values
