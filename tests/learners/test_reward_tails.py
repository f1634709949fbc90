"""Which rewards are plainly errors, and what both algorithms do with them."""

import numpy as np
import pytest

from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.learner import OutdatedCheckpoint, Task
from neuralcb.learners.paper.learner import PaperLearner
from neuralcb.learners.reward_tails import RewardTails
from neuralcb.records.log import MemoryLog, Records

SPEND = np.linspace(0, 50, 3_000).tolist()
CLICKS = [0, 1] * 1_500
POSTAGE = [-0.1, 0] * 1_500
BOTH_ALGORITHMS = pytest.mark.parametrize("learner", [DefaultLearner(small_log_records=0), PaperLearner()])


def tails_of(rewards):
    return RewardTails().added(np.array(rewards, float))


@pytest.mark.parametrize(
    ("others", "errors"),
    [
        (SPEND, [999_999_999]),
        (SPEND, [123_456_789]),
        (SPEND, [1e30] * 20),
        (SPEND, [99_999] * 6),
        (SPEND, [-9_999] * 6),
        (SPEND, [-999_999] * 100),
        (SPEND, [1e30, 999_999_999, -1.7e308]),
        (SPEND[::500], [1e30]),
        (CLICKS, [1e9]),
        ([0] * 3_000, [2**31 - 1]),
        (POSTAGE + [100] * 30, [999_999_999]),
    ],
)
def test_errors_are_found(others, errors):
    tails = tails_of(others + errors)
    assert (tails.errors, tails.range) == (len(errors), (min(others), max(others)))


@pytest.mark.parametrize(
    "rewards",
    [
        pytest.param(POSTAGE + [99.9] * 40, id="sales"),
        pytest.param(POSTAGE + [99.9] * 3, id="three sales"),
        pytest.param(POSTAGE + [9_999] * 3, id="a price of nines"),
        pytest.param([*POSTAGE, 999_999, 1_200_000, 2_500_000], id="houses"),
        pytest.param(POSTAGE + [40_000_000] * 2, id="a small currency"),
        pytest.param([20] * 3_000 + [-2_500_000, -50_000_000], id="claims"),
        pytest.param([0] * 3_000 + [1e12] * 3, id="zeros"),
        pytest.param([0, 5.5e-17] * 1_500 + [100] * 3, id="rounding"),
        pytest.param(CLICKS + [999_999] * 500, id="too common for an accident"),
        pytest.param([0] * 3_000 + [999_999] * 70, id="the only gains"),
        pytest.param([7] * 3_000, id="constant"),
        pytest.param([1e30], id="one record"),
    ],
)
def test_rare_large_rewards_are_real(rewards):
    tails = tails_of(rewards)
    assert (tails.errors, tails.training_warnings()) == (0, [])


def test_heavy_tails_are_real():
    rng = np.random.default_rng(0)
    for _ in range(50):
        for rewards in rng.lognormal(0, 4, 2_000), rng.pareto(0.8, 2_000), rng.standard_cauchy(2_000):
            assert tails_of(rewards).errors == 0
            assert tails_of(rewards * (rng.random(2_000) < 0.005) - 0.1).errors == 0


def test_a_lone_large_reward_is_kept_and_pointed_out():
    tails = tails_of([*SPEND, 54_321])
    (warning,) = tails.training_warnings()
    assert tails.range == (0, 54_321)
    assert warning.startswith("One reward, 54321, is at least 100 times")


def test_a_few_rewards_that_dwarf_the_other_gains_are_pointed_out():
    (warning,) = tails_of([*SPEND, 54_321, 54_321, 12_345]).training_warnings()
    assert warning.startswith("3 rewards, up to 54321, are at least 100 times")


def test_tails_are_bounded_and_the_same_however_the_log_arrives():
    rewards = np.random.default_rng(0).permutation([*SPEND, 1e30, 1e30])
    in_parts = RewardTails()
    for part in np.array_split(rewards, 7):
        in_parts = RewardTails.from_json(in_parts.added(part).to_json())
    assert in_parts.to_json() == tails_of(rewards).to_json()
    assert (len(in_parts.values), in_parts.errors) == (512, 2)


def task_of(rows):
    actions, rewards = zip(*rows, strict=True)
    return Task(MemoryLog(Records.of([{}] * len(rows), actions, rewards), batch_size=200), {"a": None, "b": None})


def expected(fitted):
    return fitted.model.score(fitted.model.encoder.encode([{}])).expected[0]


USUAL = [("a", 1), ("b", 3)] * 200


@BOTH_ALGORITHMS
def test_errors_are_left_out_and_reported(learner):
    fitted = learner.fit(task_of(USUAL + [("a", 999_999_999)] * 3))
    assert expected(fitted) == pytest.approx([1, 3], abs=0.05)
    assert fitted.model.reward_range == pytest.approx((1, 3))
    assert fitted.warnings == [
        "Training left out 3 records whose rewards, such as 999999999, are plainly errors: the others lie between "
        "1 and 3. To correct the log, delete the upload and send it again mended."
    ]


@BOTH_ALGORITHMS
def test_an_update_leaves_out_new_errors_and_still_reports_old_ones(learner):
    rows, fitted = USUAL, learner.fit(task_of(USUAL))
    assert fitted.warnings == []
    for upload, errors in ([("a", 1e30)], "1 record"), (USUAL[:10], "1 record"), ([("b", -1e30)], "2 records"):
        fitted, rows = learner.update(task_of(rows + upload), fitted.checkpoint, after=len(rows)), rows + upload
        assert expected(fitted) == pytest.approx([1, 3], abs=0.05)
        assert errors in fitted.warnings[0]


def test_an_error_counts_again_once_later_rewards_show_it_to_be_real():
    first = [*USUAL, ("a", 999_999)]
    grown = task_of([*first, ("a", 500_000)])
    learner = DefaultLearner(small_log_records=0)
    fitted = learner.update(grown, learner.fit(task_of(first)).checkpoint, after=len(first))
    assert expected(fitted)[0] == pytest.approx(1_500_199 / 202, rel=0.25)  # two records are believed in part
    assert ["taken as real" in warning for warning in fitted.warnings] == [True]
    with pytest.raises(OutdatedCheckpoint, match="which of the old ones are errors"):
        PaperLearner().update(grown, PaperLearner().fit(task_of(first)).checkpoint, after=len(first))
