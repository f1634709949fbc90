"""KernLCB and NeuralLinLCB: ridge regression in a space too large to write down.

Both kernels have the form  k(x_a, x'_b) = [a = b] · own(x, x') + shared(x_a)ᵀ shared(x'_b),  with few shared
features. So one system for each action, and a small one that couples them (Woodbury's identity), give the exact
answer, and the log need not be cut at 1,000 records as in the paper.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular

from neuralcb.learners.paper.algorithm import PaperSettings
from neuralcb.learners.paper.network import Gradients, evaluate, starting_layers
from neuralcb.learners.paper.vectors import Floats, VectorLayout
from neuralcb.learners.scorer import Arrays


@dataclass(frozen=True)
class _KernelRidge(ABC):
    regularisation: float = 0.1

    def _draw(self, layout: VectorLayout, seed: int) -> Arrays:
        """Whatever is random in the kernel."""
        return {}

    @abstractmethod
    def _own(self, drawn: Arrays, action: int, left: Floats, right: Floats) -> Floats:
        """(left, right): the part of the kernel that joins only vectors of one action."""

    @abstractmethod
    def _own_diagonal(self, drawn: Arrays, action: int, entries: Floats) -> Floats: ...

    @abstractmethod
    def _shared(self, drawn: Arrays, action: int, entries: Floats) -> Floats:
        """(entries, shared features)."""

    def fit(
        self, layout: VectorLayout, entries: Floats, actions: NDArray[np.intp], rewards: Floats, seed: int
    ) -> tuple[Arrays, float]:
        fitted = self._draw(layout, seed)
        log_determinant = 0.0
        for action in range(layout.actions):
            own = entries[actions == action]
            kernel = self._own(fitted, action, own, own)
            kernel[np.diag_indices(len(own))] += self.regularisation
            factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
            log_determinant += np.log(factor.diagonal() ** 2 / self.regularisation).sum()
            fitted |= {
                f"entries.{action}": own,
                f"factor.{action}": factor,
                f"shared.{action}": _whiten(factor, self._shared(fitted, action, own)),
                f"rewards.{action}": _whiten(factor, rewards[actions == action]),
            }
        shared, whitened_rewards = (
            np.concatenate([fitted[f"{name}.{action}"] for action in range(layout.actions)])
            for name in ("shared", "rewards")
        )
        coupling = shared.T @ shared + np.eye(shared.shape[1])
        fitted["shared_covariance"] = np.linalg.inv(coupling)
        fitted["shared_weights"] = np.linalg.solve(coupling, shared.T @ whitened_rewards)
        return fitted, float(log_determinant + np.linalg.slogdet(coupling).logabsdet)

    def predict(self, fitted: Arrays, action: int, entries: Floats) -> tuple[Floats, Floats]:
        kernel = self._own(fitted, action, fitted[f"entries.{action}"], entries)
        whitened = _whiten(fitted[f"factor.{action}"], kernel).T  # (entries, the action's records)
        # The part of the shared features that the action's own records do not account for.
        rest = self._shared(fitted, action, entries) - whitened @ fitted[f"shared.{action}"]
        means = whitened @ fitted[f"rewards.{action}"] + rest @ fitted["shared_weights"]
        variances = self._own_diagonal(fitted, action, entries) - (whitened**2).sum(axis=1)
        variances += (rest @ fitted["shared_covariance"] * rest).sum(axis=1)
        return means, np.sqrt(variances.clip(min=0) / self.regularisation)


def _whiten(factor: Floats, columns: Floats) -> Floats:
    return np.asarray(solve_triangular(factor, columns, lower=True, check_finite=False))


@dataclass(frozen=True)
class RadialKernel(_KernelRidge):
    """exp(−‖x_a − x'_b‖² / 2σ²). Vectors of different actions are orthogonal, so there it is one constant."""

    bandwidth: float = 1.0

    @property
    def _between_actions(self) -> float:
        return math.exp(-1 / self.bandwidth**2)

    def _own(self, drawn: Arrays, action: int, left: Floats, right: Floats) -> Floats:
        return self._between_actions * np.expm1(left @ (right.T / self.bandwidth**2))

    def _own_diagonal(self, drawn: Arrays, action: int, entries: Floats) -> Floats:
        return np.full(len(entries), 1 - self._between_actions)

    def _shared(self, drawn: Arrays, action: int, entries: Floats) -> Floats:
        return np.full((len(entries), 1), math.sqrt(self._between_actions))


@dataclass(frozen=True)
class TangentKernel(_KernelRidge):
    """gᵀg′/m at Algorithm 1's starting weights. The first layer is each action's own, and the last is shared."""

    width: int = PaperSettings.width

    def _draw(self, layout: VectorLayout, seed: int) -> Arrays:
        first, last = starting_layers(layout.size, self.width, depth=2, rng=np.random.default_rng(seed))
        return {"first": first.reshape(layout.actions, layout.block, self.width), "last": last}

    def _gradients(self, drawn: Arrays, action: int, entries: Floats) -> Gradients:
        return evaluate([drawn["first"][action], drawn["last"]], entries)[1]

    def _own(self, drawn: Arrays, action: int, left: Floats, right: Floats) -> Floats:
        left_signals, right_signals = (self._gradients(drawn, action, side).signals[0] for side in (left, right))
        return (left @ right.T) * (left_signals @ right_signals.T)

    def _own_diagonal(self, drawn: Arrays, action: int, entries: Floats) -> Floats:
        return np.asarray((self._gradients(drawn, action, entries).signals[0] ** 2).sum(axis=1))

    def _shared(self, drawn: Arrays, action: int, entries: Floats) -> Floats:
        return self._gradients(drawn, action, entries).inputs[1]
