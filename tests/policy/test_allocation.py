"""Allocation, against scipy's solution of the whole program."""

import itertools

import numpy as np
import pydantic
import pytest
from scipy import optimize, sparse

from neuralcb.errors import Invalid
from neuralcb.learners.scorer import Scores
from neuralcb.policy.allocation import Limits, allocate, values_of
from neuralcb.policy.choice import choose

INF = np.inf
SHAPES = ["smooth", "tied", "shifted", "proportional", "sparse", "heavy"]


def made_up(seed, rows, actions, shape, limited):
    """Action 0 is free and uncapped, and only in a sparse list can it be barred."""
    draw = np.random.default_rng(seed)
    costs = np.append(0, draw.integers(1, 60, actions - 1) / 10)
    values = {
        "tied": lambda: draw.normal(0.5, 1, (4, actions))[draw.integers(0, 4, rows)],
        "shifted": lambda: np.tile(draw.normal(0.5, 1, actions), (rows, 1)),
        "proportional": lambda: draw.random((rows, 1)) * np.sqrt(costs),
        "heavy": lambda: draw.lognormal(0, 2, (rows, actions)),
    }.get(shape, lambda: draw.normal(0.5, 1, (rows, actions)))()
    values = values + draw.normal(1000, 50, (rows, 1))
    if shape == "sparse":
        barred = draw.random((rows, actions)) < np.append(0.1, np.full(actions - 1, 0.5))
        barred[np.arange(rows), draw.integers(0, actions, rows)] = False
        values[barred] = -INF
    usual = values.argmax(axis=1)
    budget = round(costs[usual].sum() * draw.uniform(0.2, 0.9), 1) if "budget" in limited else INF
    caps = np.full(actions, INF)
    if "caps" in limited:
        caps[1:] = draw.integers(rows // (4 * actions), rows // actions + 2, actions - 1)
    return values, costs, budget, caps


def relaxed_optimum(values, costs, budget, caps, counts):
    rows, columns = np.nonzero(values > -INF)
    uses, limits = np.vstack([costs, np.eye(len(costs))]), np.append(budget, caps)
    found = optimize.linprog(
        -values[rows, columns],
        A_ub=uses[limits < INF][:, columns],
        b_ub=limits[limits < INF],
        A_eq=sparse.csr_array((np.ones(len(rows)), (rows, np.arange(len(rows))))),
        b_eq=counts,
    )
    return -found.fun if found.success else None


def worth(values, chosen, counts):
    return values[np.arange(len(values)), chosen] @ counts


def is_within(chosen, costs, budget, caps, counts):
    taken = np.bincount(chosen, counts, len(costs))
    return round(taken @ costs, 9) <= budget and (taken <= caps).all()


@pytest.mark.parametrize("limited", ["budget", "caps", "budget and caps"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("seed", "actions"), [(0, 3), (1, 6), (2, 10)])
def test_a_long_list_is_within_a_percent_of_the_linear_program(seed, actions, shape, limited):
    values, costs, budget, caps = made_up(seed, 1500, actions, shape, limited)
    counts = np.random.default_rng(seed).integers(1, 4, len(values)) if seed == 1 else np.ones(len(values))
    optimum = relaxed_optimum(values, costs, budget, caps, counts)
    if optimum is None:
        with pytest.raises(Invalid):
            allocate(values, costs, budget, caps, counts)
        return
    chosen = allocate(values, costs, budget, caps, counts)
    floor = worth(values, np.where(values > -INF, costs, INF).argmin(axis=1), counts)
    assert is_within(chosen, costs, budget, caps, counts)
    assert optimum - worth(values, chosen, counts) <= 0.01 * abs(optimum - floor) + 1e-6
    assert (chosen == allocate(values, costs, budget, caps, counts)).all()


@pytest.mark.parametrize("limited", ["budget", "caps", "budget and caps"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_short_list_gets_the_best_whole_answer_and_is_refused_only_if_there_is_none(shape, limited):
    for seed in range(8):
        values, costs, budget, caps = made_up(seed, 5, 4, shape, limited)
        counts = np.random.default_rng(seed).integers(1, 2 + seed % 2, 5)
        caps[0] = 2 if "caps" in limited and seed % 4 > 1 else INF
        every = (np.array(each) for each in itertools.product(range(4), repeat=5))
        worths = [worth(values, each, counts) for each in every if is_within(each, costs, budget, caps, counts)]
        if not (worths := [each for each in worths if each > -INF]):
            with pytest.raises(Invalid):
                allocate(values, costs, budget, caps, counts)
            continue
        chosen = allocate(values, costs, budget, caps, counts)
        assert is_within(chosen, costs, budget, caps, counts)
        assert max(worths) - worth(values, chosen, counts) <= 0.01 * (max(worths) - min(worths)) + 1e-9


@pytest.mark.parametrize(("budget", "served"), [(0.3, 3), (0.7 - 0.4, 2), (0, 0), (0.09, 0), (1e9, 10)])
def test_costs_add_up_as_decimals_and_equal_rows_are_served_in_order(budget, served):
    chosen = allocate(np.tile([0.0, 1.0], (10, 1)), np.array([0, 0.1]), budget, np.full(2, INF))
    assert chosen.tolist() == [1] * served + [0] * (10 - served)


def test_equal_rows_fill_many_caps_that_leave_no_room():
    values = np.tile(np.random.default_rng(0).normal(size=60), (300, 1))
    assert np.bincount(allocate(values, np.zeros(60), INF, np.full(60, 5))).tolist() == [5] * 60


def test_a_budget_is_told_from_a_cap_on_the_only_action_that_costs_one():
    values = np.column_stack([np.zeros(10), np.arange(1.0, 11)])
    assert allocate(values, np.array([0, 1]), 5, np.array([INF, 3])).tolist() == [0] * 7 + [1] * 3


def test_a_budget_of_nothing_still_buys_the_best_free_action():
    values = np.array([[0, 1, 9.0], [1, 0, 9], [-INF, -5, 9]])
    assert allocate(values, np.array([0, 0, 0.01]), 0, np.full(3, INF)).tolist() == [1, 0, 1]


def test_a_cap_counts_the_next_best_action_and_may_be_a_fraction():
    values = np.array([[0, 8, 9.0], [0, 0, 5], [0, 0, 4]])
    assert allocate(values, np.zeros(3), INF, np.array([INF, INF, 1.9])).tolist() == [1, 2, 0]


@pytest.mark.parametrize(
    ("budget", "caps", "words"),
    [
        (2, [INF, INF], "costs 3 in all, and the budget is 2"),
        (INF, [1, 1], "3 of the decisions can only take 'mail' or 'call', and the caps allow 2"),
        (7, [1, INF], "the caps on 'mail' leave only actions that cost more than the budget of 7"),
    ],
)
def test_a_refusal_names_the_limit(budget, caps, words):
    with pytest.raises(Invalid, match=words) as refusal:
        allocate(np.zeros((3, 2)), np.array([1.0, 5]), budget, np.array(caps), names=["mail", "call"])
    assert refusal.value.code == "impossible_limits"


@pytest.mark.parametrize(("eligible", "baseline"), [(4, None), (3, None), (4, 1), (3, 3), (2, 2)])
def test_limits_that_do_not_bind_change_nothing(eligible, baseline):
    draw = np.random.default_rng(0)
    lower = draw.integers(0, 4, (500, 4)) * 1.0
    scores = Scores(lower, lower, draw.random((500, 4)) < 0.7)
    chosen = allocate(values_of(scores, eligible, baseline), np.ones(4), 500, np.full(4, 500))
    assert (chosen == choose(scores, eligible, baseline)[0]).all()


def test_with_a_baseline_an_unsupported_action_is_the_last_resort():
    lower = np.tile([0.0, 5, 9], (3, 1))
    values = values_of(Scores(lower, lower, np.tile([True, False, True], (3, 1))), 3, baseline=0)
    assert sorted(allocate(values, np.zeros(3), INF, np.array([INF, INF, 1]))) == [0, 0, 2]
    assert sorted(allocate(values, np.zeros(3), INF, np.array([1, INF, 1]))) == [0, 1, 2]


@pytest.mark.parametrize(
    "given",
    [
        {"costs": {"a": -1}},
        {"costs": {"a": 1}, "budget": INF},
        {"caps": {"a": np.nan}},
        {"caps": {"a": True}},
    ],
)
def test_senseless_limits_are_refused(given):
    with pytest.raises(pydantic.ValidationError):
        Limits.model_validate(given)
