import gzip

import numpy as np
import pytest

from benchmarks.problems import LOGGERS, SYNTHETIC_TASKS, make_problem


@pytest.fixture
def data(tmp_path):
    rows = "".join(f"{number},{'xy'[number % 2]},{['edible', 'poisonous'][number % 2]}\n" for number in range(2_000))
    (tmp_path / "adult.csv").write_text(f"number,word,label\n{rows}")
    (tmp_path / "mushroom.csv.gz").write_bytes(gzip.compress(f"number,word,label\n{rows}".encode()))
    return tmp_path


@pytest.mark.parametrize("task", SYNTHETIC_TASKS)
def test_regret_is_zero_for_the_best_policy_and_one_at_random(task):
    problem = make_problem(task, "uniform", 10)
    assert problem.regret(problem.test_means.argmax(axis=1)) == pytest.approx(0)
    assert problem.regret(np.random.default_rng(0).integers(30, size=2_000)) == pytest.approx(1, abs=0.06)


def test_a_longer_log_continues_a_shorter_one():
    short, long = (make_problem("cosine", "changing", records, test_contexts=20) for records in (300, 600))
    assert short.test_contexts == long.test_contexts
    assert short.records.actions == long.records.actions[:300]
    np.testing.assert_allclose(short.records.rewards, long.records.rewards[:300])


@pytest.mark.parametrize("logger", LOGGERS)
def test_the_logged_rewards_are_those_of_the_stated_logger(logger):
    problem = make_problem("quadratic", logger, 3_000)
    value = problem.test_means.max(axis=1).mean() - problem.logger_suboptimality
    assert problem.records.rewards.mean() == pytest.approx(value, abs=0.1)
    assert (problem.records.propensities == 1).all() == (logger == "fixed")


def test_propensities_are_the_true_chances():
    records = make_problem("cosine", "greedy", 20_000, test_contexts=10).records
    assert (1 / records.propensities).mean() == pytest.approx(30, rel=0.1)


def test_the_changing_logger_improves(data):
    propensities = make_problem("adult", "changing", 1_500, data=data).records.propensities
    assert (propensities[:250] == 1).mean() < 0.7 < 0.95 < (propensities[-250:] == 1).mean()


def test_a_table_is_split_and_its_label_hidden(data):
    problem = make_problem("adult", "uniform", 10_000, data=data)
    numbers = [*problem.records.contexts.columns["number"].values, *(each["number"] for each in problem.test_contexts)]
    assert sorted(numbers) == list(range(2_000))
    assert set(problem.test_contexts[0]) == {"number", "word"}
    assert problem.test_means.argmax(axis=1).tolist() == [context["number"] % 2 for context in problem.test_contexts]


def test_only_poisonous_mushrooms_cost(data):
    records = make_problem("mushroom", "uniform", 500, data=data).records
    outcomes = set(zip(records.contexts.columns["word"].values, records.actions, records.rewards, strict=True))
    assert outcomes == {("x", "eat", 5), ("y", "eat", 5), ("y", "eat", -35), ("x", "pass", 0), ("y", "pass", 0)}


def test_a_missing_table_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"mnist\.csv"):
        make_problem("mnist", "uniform", 10, data=tmp_path)
