"""Product units: for each action a quadratic form zᵀQz of the inputs z = [1, x], fitted without gradient descent.

A ReLU network needs thousands of records to imitate one product of two features, and goes flat outside its data.
A quadratic form holds every such product exactly. Its many weights are tamed by preferring a low rank, that is,
few units (w·z)²: each round is a ridge regression whose prior favours the directions that the last round found.
"""

import numpy as np

from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.networks.descent import Report
from neuralcb.learners.networks.network import Doubles, Floats, with_constant

_MOST_INPUTS = 32
_MOST_ACTIONS = 128
_MOST_WORK = 1e10  # about the multiplications of one round
_MOST_EXAMPLES = 4_000  # of one action
_FEWEST_EXAMPLES = 8
_AMPLE_EXAMPLES = 6  # for each weight: with so many, the prior does not matter
# For each round, the scale left to unused directions.
_FLOORS = (0.25, 0.08)
_REFINING_FLOORS = (0.08, 0.04, 0.02)
_RIDGES = np.logspace(-6, 3, 28)[:, None]  # relative to the variance of the products


def are_affordable(examples: Examples, action_count: int) -> bool:
    inputs = examples.inputs.shape[1]
    weights = (inputs + 1) * (inputs + 2) // 2
    counts = np.bincount(examples.actions).clip(max=_MOST_EXAMPLES).astype(float)
    work = (np.minimum(counts, weights) ** 2 * np.maximum(counts, weights)).sum()
    return bool(0 < inputs <= _MOST_INPUTS and action_count <= _MOST_ACTIONS and work <= _MOST_WORK)


def fit_forms(examples: Examples, action_count: int, report: Report, rough: Floats | None = None) -> Floats:
    """(actions + 1, inputs + 1, inputs + 1). The last form, for any other action, is 0. It refines `rough` forms."""
    size = examples.inputs.shape[1] + 1
    forms = np.zeros((action_count + 1, size, size), np.float32)
    for action in range(action_count):
        own = examples.take(np.flatnonzero(examples.actions == action)[:_MOST_EXAMPLES])
        if own.size >= _FEWEST_EXAMPLES:
            inputs, start = with_constant(own.inputs).astype(float), None if rough is None else rough[action]
            forms[action] = _fit_form(inputs, own.rewards, own.weights / own.weights.mean(), start)
        report(action / action_count)
    return forms


def _fit_form(inputs: Doubles, rewards: Floats, weights: Doubles, rough: Floats | None) -> Doubles:
    size = inputs.shape[1]
    rows, columns = np.triu_indices(size)
    norms = np.where(rows == columns, 1, np.sqrt(2))  # makes the ridge penalty the same in every rotation

    def regress(basis: Doubles) -> tuple[Doubles, float]:
        turned = basis.T @ inputs.T  # (size, examples)
        slopes, intercept = _ridge((turned[rows] * turned[columns] * norms[:, None]).T, rewards, weights)
        form = np.zeros((size, size))
        form[rows, columns] = form[columns, rows] = slopes / norms
        return basis @ form @ basis.T, intercept

    floors = () if len(inputs) >= _AMPLE_EXAMPLES * len(rows) else _FLOORS if rough is None else _REFINING_FLOORS
    form, intercept = regress(np.eye(size)) if rough is None or not floors else (rough.astype(float), 0.0)
    for floor in floors:
        strengths, directions = np.linalg.eigh(form)
        strengths /= np.abs(strengths).max() + 1e-30
        form, intercept = regress(directions * (strengths**2 + floor**2) ** 0.25)
    form[0, 0] += intercept
    return form


def _ridge(products: Doubles, rewards: Floats, weights: Doubles) -> tuple[Doubles, float]:
    """Slopes and a free intercept, with the ridge that makes the rewards most likely."""
    count, size = products.shape
    product_means, reward_mean = weights @ products / count, weights @ rewards / count
    design, targets = (products - product_means) * np.sqrt(weights)[:, None], (rewards - reward_mean) * np.sqrt(weights)
    few = count < size  # the smaller of the two Gram matrices serves
    spreads, axes = np.linalg.eigh(design @ design.T if few else design.T @ design)
    spreads = spreads.clip(min=1e-9)
    along = targets @ axes if few else targets @ design @ axes / np.sqrt(spreads)
    ridges = _RIDGES * spreads.sum() / count
    unexplained = targets @ targets - (along**2 * spreads / (spreads + ridges)).sum(axis=1)
    log_likelihoods = -(count - 1) * np.log(unexplained.clip(min=1e-9)) - np.log1p(spreads / ridges).sum(axis=1)
    shrunk = along / (spreads + ridges[log_likelihoods.argmax()])
    slopes = (axes @ shrunk) @ design if few else axes @ (shrunk * np.sqrt(spreads))
    return slopes, float(reward_mean - product_means @ slopes)
