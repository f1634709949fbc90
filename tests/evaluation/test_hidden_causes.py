import numpy as np
import pytest

import neuralcb
from neuralcb.evaluation.hidden_causes import hidden_cause_warnings
from neuralcb.records.context_columns import Column, ContextColumns


def warnings_of(columns, takes_b, rewards, *, used=None, units=None, counts=None, seed=0):
    """The models know only the mean, so all that `used` predicts is left for the check to allow for."""
    rows = len(rewards)
    counts = np.ones(rows) if counts is None else counts.astype(float)
    share = np.average(takes_b, weights=counts)
    columns = {name: each if type(each) is Column else Column(np.arange(rows), each) for name, each in columns.items()}
    return hidden_cause_warnings(
        ContextColumns(columns, np.full(rows, np.nan)),
        list(columns),
        inputs=np.zeros((rows, 0), np.float32) if used is None else used[:, None].astype(np.float32),
        actions=takes_b.astype(np.intp),
        odds=np.tile([1 - share, share], (rows, 1)),
        reward_residuals=rewards - np.average(rewards, weights=counts),
        units=np.zeros(rows, np.uint64) if units is None else units.astype(np.uint64),
        counts=counts,
        seed=seed,
    )


def targeted(rows, random):
    worth = random.random(rows)
    return worth, random.random(rows) < 0.2 + 0.6 * worth, random.normal(2 * worth)


def texts(pattern, numbers):
    return np.array([pattern.format(number) for number in numbers], object)


WRITTEN = {
    "number": lambda worth: worth,
    "boolean": lambda worth: worth > 0.5,
    "with a unit": lambda worth: texts("{:.2f} kg", 120 * worth),
    "date": lambda worth: texts("{}", np.datetime64("2024-01-01T00:00") + (500_000 * worth).astype(int)),
    "id in no order": lambda worth: (200 * worth).astype(int) * 7919 % 200.0,
    "present or not": lambda worth: Column(np.flatnonzero(worth > 0.6), np.ones((worth > 0.6).sum())),
}


@pytest.mark.parametrize("written", WRITTEN)
def test_a_column_that_decided_the_action_and_the_reward_is_named_among_many(written):
    random = np.random.default_rng(0)
    worth, takes_b, rewards = targeted(4000, random)
    columns = {f"noise{number}": random.random(4000) for number in range(30)} | {"worth": WRITTEN[written](worth)}
    (warning,) = warnings_of(columns, takes_b, rewards)
    assert "'worth'" in warning


def test_a_long_log_is_sampled_and_a_summed_one_counts_in_full():
    worth, takes_b, rewards = targeted(100_000, np.random.default_rng(0))
    assert warnings_of({"worth": worth}, takes_b, rewards)
    cells, counts = np.unique([worth > 0.5, takes_b, rewards > 1], axis=1, return_counts=True)
    assert warnings_of({"worth": cells[0]}, cells[1], 1.0 * cells[2], counts=counts)
    assert not warnings_of({"worth": cells[0]}, cells[1], 1.0 * cells[2])


def unrelated(random, seed):
    _, takes_b, rewards = targeted(1000, random)
    return warnings_of({f"c{number}": random.random(1000) for number in range(100)}, takes_b, rewards, seed=seed)


def each_predicts_one(random, seed):
    """The hardest case for chance, since one of the two tests always passes."""
    for_action, for_reward = random.normal(size=(2, 1000))
    columns = {f"c{number}": (for_action, for_reward)[number % 2] + random.normal(size=1000) for number in range(40)}
    return warnings_of(columns, random.normal(for_action) > 0, random.normal(for_reward), seed=seed)


def moves_the_reward_only_through_the_action(random, seed):
    worth, takes_b, _ = targeted(2000, random)
    return warnings_of({"worth": worth}, takes_b, random.normal(3.0 * takes_b), seed=seed)


def echoes_a_used_feature(random, seed):
    worth, takes_b, rewards = targeted(2000, random)
    return warnings_of({"echo": random.normal(worth, 0.05)}, takes_b, rewards, used=worth, seed=seed)


def rare_clicks(random, seed):
    store = random.integers(40, size=3000)
    takes_b, clicks = random.random(3000) < store / 40, random.random(3000) < 0.005
    return warnings_of({"store": 1.0 * store}, takes_b, 1.0 * clicks, seed=seed)


def few_units(random, seed):
    unit = random.integers(60, size=2000)
    columns = {f"c{number}": random.random(60)[unit] for number in range(10)}
    takes_b, rewards = random.random(2000) < random.random(60)[unit], random.normal(random.normal(size=60)[unit])
    return warnings_of(columns, takes_b, rewards, units=1 + unit, seed=seed)


def summed_rows(random, seed):
    store = random.integers(5, size=20_000)
    log = [store, random.random(20_000) < 0.2 + store / 8, random.random(20_000) < 0.1]
    cells, counts = np.unique(log, axis=1, return_counts=True)
    return warnings_of({"store": 1.0 * cells[0]}, cells[1], 1.0 * cells[2], counts=counts, seed=seed)


HARMLESS = [
    unrelated,
    each_predicts_one,
    moves_the_reward_only_through_the_action,
    echoes_a_used_feature,
    rare_clicks,
    few_units,
    summed_rows,
]


@pytest.mark.parametrize("situation", HARMLESS)
def test_chance_seldom_raises_a_warning(situation):
    assert sum(bool(situation(np.random.default_rng(1000 + seed), seed)) for seed in range(50)) <= 2


@pytest.mark.parametrize("rows", [1, 2, 5])
def test_a_few_records_raise_nothing(rows):
    worth, takes_b, rewards = targeted(rows, np.random.default_rng(0))
    assert warnings_of({"worth": worth}, takes_b, rewards) == []


def test_the_verdict_carries_the_warning_unless_propensities_were_logged():
    worth, takes_b, rewards = targeted(8000, np.random.default_rng(0))
    log = [
        {"worth": each, "action": "ab"[is_b], "reward": reward, "chance": 0.2 + 0.6 * (each if is_b else 1 - each)}
        for each, is_b, reward in zip(worth.tolist(), takes_b.tolist(), rewards.tolist(), strict=True)
    ]
    estimated = neuralcb.fit(log, ignore=["chance"], features={"worth": "ignore"})
    logged = neuralcb.fit(log, propensity="chance", features={"worth": "ignore"})
    assert "'worth' is ignored" in " ".join(estimated.evaluation.warnings)
    assert "'worth'" not in " ".join(logged.evaluation.warnings)
