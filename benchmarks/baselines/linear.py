"""LinLCB: ridge regression on x_a. The actions' blocks do not overlap, so each is a regression of its own."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, solve_triangular

from neuralcb.learners.paper.vectors import Floats, VectorLayout
from neuralcb.learners.scorer import Arrays


@dataclass(frozen=True)
class Linear:
    regularisation: float = 0.1

    def fit(
        self, layout: VectorLayout, entries: Floats, actions: NDArray[np.intp], rewards: Floats, seed: int
    ) -> tuple[Arrays, float]:
        fitted: Arrays = {}
        log_determinant = 0.0
        for action in range(layout.actions):
            own = entries[actions == action]
            factor = np.linalg.cholesky(own.T @ own + self.regularisation * np.eye(layout.block))
            fitted[f"factor.{action}"] = factor
            fitted[f"weights.{action}"] = cho_solve((factor, True), own.T @ rewards[actions == action])
            log_determinant += np.log(factor.diagonal() ** 2 / self.regularisation).sum()
        return fitted, float(log_determinant)

    def predict(self, fitted: Arrays, action: int, entries: Floats) -> tuple[Floats, Floats]:
        whitened = solve_triangular(fitted[f"factor.{action}"], entries.T, lower=True, check_finite=False)
        return entries @ fitted[f"weights.{action}"], np.linalg.norm(whitened, axis=0)
