import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import trials
from neuralcb import limits
from neuralcb.trials.report import report
from neuralcb.trials.sums import REWARD, TrialSums, Unit


def unit(is_control, *rewards):
    totals = Unit(is_control)
    for reward in rewards:
        totals = totals.plus(reward, {})
    return totals


def sums_of(units):
    sums = TrialSums()
    sums.replace([], units)
    return sums


def trial_of(model, control, share=0.5):
    """Each reward is a unit's only one."""
    return report(sums_of([unit(False, each) for each in model] + [unit(True, each) for each in control]), share)


@pytest.mark.parametrize("level", [0.0, 1e9])
def test_a_gain_is_found_whatever_the_level_of_the_rewards(level):
    noise = [level + each for each in np.random.default_rng(0).normal(0, 1, 4_000).tolist()]
    trial = trial_of([each + 0.3 for each in noise[:2_000]], noise[2_000:])
    assert (trial.verdict, trial.warnings) == ("better", [])
    assert 0.15 < trial.gain.low < 0.3 < trial.gain.high < 0.45


def test_a_losing_model_is_warned_of():
    trial = trial_of([0.0] * 100, [1.0] * 100)
    assert (trial.verdict, trial.gain.estimate) == ("worse", -1)
    assert trial.gain.high > -0.97  # no exception among a hundred does not show that there is none
    assert "losing" in trial.warnings[0]


@pytest.mark.parametrize(
    ("model", "control"), [([], []), ([1.0] * 8, [0.0] * 8), ([0.0] * 500, [0.0] * 500), ([0.1] * 500, [0.1] * 500)]
)
def test_tiny_groups_and_rewards_that_never_varied_give_no_interval(model, control):
    trial = trial_of(model, control)
    assert (trial.verdict, trial.gain) == ("unclear", None)


def test_a_small_group_that_had_no_click_yet_is_not_taken_for_a_steady_one():
    assert trial_of([1.0] * 20 + [0.0] * 1_880, [0.0] * 100, share=0.05).verdict == "unclear"


def test_one_busy_unit_is_not_a_gain():
    others = [unit(bool(number % 2), float(number % 10 < 2)) for number in range(400)]
    assert report(sums_of([unit(False, *[1.0] * 1_000), *others]), 0.5).verdict == "unclear"


def test_groups_that_do_not_fit_the_share_get_no_verdict():
    trial = trial_of([1.0, 2.0] * 500, [0.0, 1.0] * 50, share=0.25)
    assert (trial.verdict, trial.gain) == ("not_identifiable", None)
    assert "100 of 1,100 units" in trial.warnings[0]


def test_reporting_only_purchases_does_not_condemn_a_model_that_wins_small_ones():
    trial = trial_of([10.0] * 300 + [2.0] * 300 + [None] * 400, [10.0] * 300 + [None] * 700)
    assert trial.verdict == "unclear"
    assert trial.gain.low < trial.gain.estimate == -4 < 0.6 < trial.gain.high
    assert "default_reward" in trial.warnings[0]


REWARDS = st.none() | st.floats(allow_nan=False, allow_infinity=False)
UNITS = st.lists(st.tuples(st.booleans(), st.lists(REWARDS, min_size=1, max_size=3)), max_size=5)


@given(UNITS, REWARDS)
def test_any_decision_can_be_stored_and_taken_out_without_a_trace(drawn, reward):
    units = [unit(is_control, *rewards) for is_control, rewards in drawn]
    units += [unit(bool(number % 2), float(number % 3)) for number in range(100)]
    sums, grown = sums_of(units), units[0].plus(reward, {})
    sums.replace(units[:1], [grown])
    sums = TrialSums.from_json(sums.to_json())
    assert report(sums, 0.5) == report(sums_of([grown, *units[1:]]), 0.5)
    sums.replace([grown], [grown.plus(reward, {}, sign=-1)])
    assert report(sums, 0.5) == report(sums_of(units), 0.5)


def test_a_trial_follows_a_limited_number_of_outcomes():
    sums = TrialSums()
    assert len(sums.admit({f"o{number}": 1.0 for number in range(limits.OUTCOMES)})) == limits.OUTCOMES
    assert sums.admit({"late": 1.0, "o0": 2.0}) == {"o0": 2.0}


def test_the_benchmark_adds_up_as_the_service_does():
    draw = random.Random(0)
    rewards = [[float(draw.randrange(9)) for _ in range(draw.randrange(1, 4))] for _ in range(50)]
    powers = trials.powers_of(np.array([len(own) for own in rewards], float), np.array(list(map(sum, rewards))))
    expected = sums_of([unit(False, *own) for own in rewards]).answered.model
    assert (powers.sizes, powers.of(REWARD)) == (expected.sizes, expected.of(REWARD))


@pytest.mark.parametrize("situation", trials.SITUATIONS, ids=lambda situation: situation.name)
def test_looking_often_proves_nothing(situation):
    random = np.random.default_rng(0)
    runs = [{trial.verdict for _, trial, _ in trials.looks(situation, 0, random)} for _ in range(8)]
    assert sum(verdicts != {"unclear"} for verdicts in runs) <= 1
