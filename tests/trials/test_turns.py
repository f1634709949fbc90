import numpy as np
import pytest

from neuralcb.trials.report import report
from neuralcb.trials.sums import TrialSums, Unit


def trial_after(*gains, weekly=600):
    """A week for each gain."""
    sums, random = TrialSums(), np.random.default_rng(0)
    for week, gain in enumerate(gains):
        for number, noise in enumerate(random.normal(0, 1, weekly).tolist()):
            decide(sums, week, is_control := number % 3 == 0, noise + gain * (not is_control))
    return sums


def decide(sums, week, is_control, reward):
    sums.note(1e9 + week, is_control, reward)
    sums.replace([], [Unit(is_control).plus(reward, {})])


def test_old_gains_do_not_hide_that_the_model_is_losing():
    trial = report(TrialSums.from_json(trial_after(*[0.5] * 10, -0.6).to_json()), 1 / 3)
    assert (trial.verdict, trial.recent.since.timestamp(), trial.gain.low > 0) == ("worse", 1e9 + 10, True)
    assert trial.recent.gain.low < -0.6 < trial.recent.gain.high
    assert "losing" in trial.warnings[0]


def test_a_recovery_ends_the_warning():
    trial = report(trial_after(*[0.5] * 6, -1, -1, -1, 0.5, 0.5), 1 / 3)
    assert (trial.verdict, trial.recent.since.timestamp(), trial.warnings) == ("better", 1e9 + 9, [])


@pytest.mark.parametrize("whale", [0.0, 1e6])
def test_neither_a_steady_gain_nor_one_huge_reward_is_a_turn(whale):
    sums = trial_after(*[0.5] * 10)
    decide(sums, 9, True, whale)
    assert report(sums, 1 / 3).recent is None


@pytest.mark.parametrize(("calm_weeks", "verdict"), [(0, "better"), (8, "better"), (9, "unclear"), (10, "unclear")])
def test_during_drift_only_later_decisions_can_praise_the_model(calm_weeks, verdict):
    trial = report(trial_after(*[0.5] * 8, 0.6, 0.2), 1 / 3, calm_until=1e9 + calm_weeks - 0.5)
    assert (trial.verdict, trial.gain.low > 0) == (verdict, True)


def test_the_timeline_stays_short_and_whole():
    timeline = trial_after(*[0] * 150, weekly=200).timeline
    assert (len(timeline.stretches) < 30, timeline.endings()[0].decisions) == (True, 30_000)
