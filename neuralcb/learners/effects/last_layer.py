"""What serving keeps of the regression: the weights, Λ, and the counts that show overlap."""

from typing import NamedTuple

import numpy as np

from neuralcb.learners.effects.posterior import Posterior, solve
from neuralcb.learners.effects.priors import Sites
from neuralcb.learners.effects.regression import Regression
from neuralcb.learners.effects.sums import Sums
from neuralcb.learners.networks.network import Doubles, Floats

_DENSE_SHARE = 1.0  # of the effects' variance
_LEAST_DENSE_VARIANCE = 0.002  # of the noise's


class LastLayer(NamedTuple):
    """The row after those of the actions is for an action without records."""

    heads: Floats  # (actions + 1, features): θ + γ
    shared_heads: Floats  # the weight of the contrast, and then those of the controls
    whiteners: Floats  # (actions + 1, features, features): |whitener @ φ|² is gᵀ Λ⁻¹ g
    loadings: Floats  # (actions + 1, columns, features): two actions' errors have the covariance (Lφ)·(L'φ)
    deviations: Floats  # (2,): of the actions' rewards in a typical context, and of the noise
    odds_heads: Floats  # (actions + 1, features): what the records since the fit add to the logger's odds
    pooled_whitener: Floats  # (features, features): |whitener @ φ|² is a context's leverage
    evidence: Floats  # (actions + 1, bands): the action's records in this band of odds, the next, and all below

    @classmethod
    def of(cls, sums: Sums, regression: Regression) -> "LastLayer":
        solution, features = solve(sums, regression), sums.basis.size
        posterior = Posterior.of(solution.grams, solution.own, solution.shared)
        pooled, rest = sums.grams.sum(axis=0), features + 1 + 2 * regression.controlled_classes
        records = max(pooled[0, 0], 1e-9)
        heads = posterior.own + posterior.shared[:features]
        heads[:, 0] += pooled[0, rest:-1] @ posterior.shared[rest:] / records  # a decision has the mean circumstances

        # A sparse prior is sure that most features do not matter, and often wrong. So for the widths, each gets a
        # share of the variance that the effects have.
        shares = solution.grams[:, 0, 0] * solution.variances / records
        spread = _spread(posterior, shares, pooled / records, regression)
        dense = (_DENSE_SHARE * spread**2 + _LEAST_DENSE_VARIANCE * shares @ solution.variances) * records
        dense /= max(np.trace(pooled[1:features, 1:features]), records)
        wide_own, wide_shared = (sites.precisions.copy() for sites in (solution.own, solution.shared))
        for precisions in wide_own[:, 1:], wide_shared[1:features]:
            precisions[:] = 1 / (1 / precisions + dense)
        wide = Posterior.of(
            solution.grams, Sites(wide_own, solution.own.pulls), Sites(wide_shared, solution.shared.pulls)
        )

        leverage_precision = pooled[:features, :features] + np.eye(features) / regression.design_effect
        loadings = (_shared_columns(sums, leverage_precision) - wide.shifts) @ _root(wide.shared_covariance)
        evidence = np.pad(sums.evidence, ((0, 1), (0, 1))).cumsum(axis=1)[:, 1:] / regression.design_effect
        arrays = (
            heads,
            posterior.shared[features:rest],
            _root(wide.own_covariances + loadings @ loadings.mT).mT,
            loadings.mT,
            np.array([spread, np.sqrt(shares @ solution.variances)]),
            # Only what the classifier did not foresee is regressed. A regression of the choices themselves would
            # smear a sharp rule, and so claim support where the log has none.
            np.linalg.solve(leverage_precision, np.pad(sums.surprises, ((0, 1), (0, 0))).T).T,
            _root(np.linalg.inv(leverage_precision)).T,
            evidence,
        )
        return cls(*(array.astype(np.float32) for array in arrays))


def effective_dimension(sums: Sums) -> float:
    """The paper's log det(I + H/λ) / log(1 + nK/λ), for λ = 1 and the kernel of each action's φ."""
    features = sums.basis.size
    information = np.linalg.slogdet(sums.grams[:, :features, :features] + np.eye(features))[1].sum()
    return float(information / np.log1p(sums.evidence.sum() * len(sums.grams)))


def _shared_columns(sums: Sums, leverage_precision: Doubles) -> Doubles:
    """(actions + 1, features, columns): the columns that γ weighs enter the widths by what φ predicts of them."""
    features, grams = sums.basis.size, np.pad(sums.grams, ((0, 1), (0, 0), (0, 0)))
    columns = np.tile(np.linalg.solve(leverage_precision, grams[:, :features, :-1].sum(axis=0)), (len(grams), 1, 1))
    columns[:, :, :features] = np.eye(features)
    # The contrast differs by action. Where θ could stand in for it, each is uncertain, and their sum is not.
    contrast = np.s_[:, :features, features : features + 1]
    columns[contrast] = np.linalg.solve(grams[:, :features, :features] + np.eye(features), grams[contrast])
    return columns


def _spread(posterior: Posterior, shares: Doubles, moments: Doubles, regression: Regression) -> float:
    features = posterior.own.shape[1]
    differences = posterior.own - shares @ posterior.own
    variance = shares @ np.vecdot(differences @ moments[:features, :features], differences)
    return float(np.sqrt(max(variance, 0)) + abs(posterior.shared[features]) * regression.contrast_deviation)


def _root(covariances: Doubles) -> Doubles:
    """R with R Rᵀ equal to each. Unlike Cholesky's factor, it bears a matrix that rounding has made singular."""
    variances, axes = np.linalg.eigh(covariances)
    roots: Doubles = axes * np.sqrt(variances.clip(min=0))[..., None, :]
    return roots
