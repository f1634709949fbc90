from dataclasses import replace

import numpy as np
import pytest

from neuralcb.answers import Evaluation, Interval
from neuralcb.records.log import Records
from tests.evaluation.handmade import crossed, fixed_model, judged, repeated, sign_model

TRIAL = repeated((60, "a", 1, 0.25), (40, "a", 0, 0.25), (60, "b", 1, 0.75), (240, "b", 0, 0.75))


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def test_a_worked_example():
    judgement = judged(fixed_model(a=0.5, b=0.1), TRIAL)
    report = judgement.evaluation
    assert (report.records, report.propensities, report.verdict) == (400, "logged", "better")
    assert (report.effective_sample_size, report.unsupported_share, report.warnings) == (100, 0, [])
    assert report.estimators == pytest.approx(
        {"doubly_robust": 0.6, "ips": 0.6, "self_normalised_ips": 0.6, "direct": 0.5}
    )
    assert (report.logged_value.estimate, report.gain.estimate) == pytest.approx((0.3, 0.3))
    # 60 of 100 has the textbook interval 0.50 to 0.69.
    assert report.policy_value.model_dump() == pytest.approx({"estimate": 0.6, "low": 0.5, "high": 0.69}, abs=0.012)
    assert report.summary.startswith("The model is better than the logged decisions: it would earn about 0.600 per")
    assert judgement.gain_p_value < 1e-8
    assert Evaluation.model_validate_json(report.model_dump_json()) == report


def test_a_model_that_is_sure_of_the_wrong_action_is_worse():
    judgement = judged(fixed_model(a=0.1, b=0.9), TRIAL)
    assert judgement.evaluation.verdict == "worse"
    assert judgement.evaluation.policy_value.estimate == pytest.approx(0.2)
    assert "a loss of 0.0" in judgement.evaluation.summary
    assert judgement.gain_p_value > 0.5


def test_no_click_among_the_few_matches_is_no_proof_of_harm():
    log = repeated((40, "a", 0, 0.01), (20, "b", 1, 0.99), (3_940, "b", 0, 0.99))
    report = judged(fixed_model(a=0.006, b=0.005), log).evaluation
    assert report.verdict == "unclear"
    assert report.policy_value.high > 0.03


def test_fifty_successes_in_a_row_do_not_promise_the_next():
    report = judged(fixed_model(a=1, b=0), repeated((50, "a", 1, 0.5), (50, "b", 0, 0.5))).evaluation
    assert report.policy_value.low == pytest.approx(0.95, abs=0.01)


def test_held_out_records_without_a_click_borrow_its_size_from_the_training_records():
    silent = repeated((100, "a", 0), (100, "b", 0))
    report = judged(fixed_model(a=0.02, b=0.01), silent, repeated((999, "a", 0), (1, "b", 5))).evaluation
    assert report.verdict == "unclear"
    assert report.logged_value.high > 0.05


def test_a_model_that_copies_a_rule_gains_exactly_nothing():
    report = judged(fixed_model(a=0.3), repeated((70, "a", 0.1, 1), (50, "a", 0.7, 1))).evaluation
    assert (report.verdict, report.gain) == ("unclear", Interval(estimate=0, low=0, high=0))
    assert report.summary.startswith("The model earns the same")


def test_estimated_propensities_undo_the_loggers_preferences():
    held_out, training = (crossed(n, seed=n, follows_rule=0.8, logs_propensities=False) for n in (3_000, 6_000))
    # Always `right` earns 0.5. Its records average 0.34, since the logger mostly took it where it does badly.
    model = sign_model(held_out, "right", "left")
    model.rule = lambda inputs, offer: 0.34 * (offer.id == "right")
    judgement = judged(model, held_out, training)
    assert judgement.evaluation.propensities == "estimated"
    assert holds(judgement.evaluation.policy_value, 0.5)
    assert judgement.evaluation.policy_value.low > 0.4
    assert judgement == judged(model, held_out, training)


def test_records_with_and_without_propensities_mix():
    held_out = Records.joined([crossed(1_500, 0, follows_rule=0.6, logs_propensities=False), crossed(1_500, 1)])
    training = crossed(1_500, 2, follows_rule=0.6, logs_propensities=False)
    report = judged(sign_model(held_out, "right", "left"), held_out, training).evaluation
    assert (report.propensities, report.warnings) == ("mixed", [])
    assert holds(report.policy_value, 0.7)


@pytest.mark.parametrize("logs_propensities", [True, False])
def test_a_log_without_overlap_gives_no_number_even_if_the_model_claims_support(logs_propensities):
    held_out, training = (crossed(n, seed=n, follows_rule=1, logs_propensities=logs_propensities) for n in (600, 3_000))
    model = sign_model(held_out, "right", "left")
    model.rule = lambda inputs, offer: offer.id == "right"
    judgement = judged(model, held_out, training)
    report = judgement.evaluation
    assert report.verdict == "not_identifiable"
    assert report.unsupported_share == pytest.approx(0.5, abs=0.06)
    assert [report.policy_value, report.gain, report.estimators, report.best_single_action] == [None] * 4
    assert judgement.gain_p_value is None
    assert "never tried" in report.summary


def test_choices_that_the_model_calls_unsupported_give_no_number():
    model = fixed_model(a=0.5, b=0.1)
    model.supports = lambda inputs, offer: offer.id == "b"
    assert judged(model, TRIAL).evaluation.unsupported_share == 1
    assert judged(model, TRIAL, baseline_action="b").evaluation.policy_value.estimate == pytest.approx(0.2)


def test_too_few_matches_give_no_number():
    report = judged(fixed_model(a=1, b=0), repeated((5, "a", 1, 0.05), (95, "b", 0, 0.95))).evaluation
    assert (report.verdict, report.effective_sample_size) == ("not_identifiable", 5)
    assert "too few" in report.summary


def test_a_gain_that_rests_on_a_small_gap_alone_is_not_believed():
    covered = repeated((4_750, "a", 1, 1, ["a"]), (4_750, "a", 0, 1, ["a"]), (500, "a", 0, 1, ["a", "b"]))
    report = judged(fixed_model(a=0.5, b=0.9), covered).evaluation
    assert report.unsupported_share == pytest.approx(0.05)
    assert report.gain.estimate > 0.04
    assert report.verdict == "unclear"


def test_a_gap_that_only_the_model_sees_widens_the_interval_and_blames_no_propensity():
    log = Records.joined([TRIAL, repeated((20, "b", 0, 0.99, ["b", "c"]))])
    model = fixed_model(a=0.6, b=0.2, c=0.5)
    trusting = judged(model, log).evaluation
    model.supports = lambda inputs, offer: offer.id != "c"
    report = judged(model, log).evaluation
    assert (report.unsupported_share, report.warnings) == (pytest.approx(20 / 420), [])
    assert report.policy_value.low == pytest.approx(trusting.policy_value.low - 0.5 * 20 / 420)


def test_the_value_keeps_to_eligible_actions():
    both, low = ["low", "high"], ["low"]
    log = repeated((200, "low", 0.2, np.nan, both), (200, "high", 1, np.nan, both), (400, "low", 0.2, np.nan, low))
    report = judged(fixed_model(low=0.3, high=0.7), log).evaluation
    assert report.policy_value.estimate == pytest.approx(0.6)
    assert report.best_single_action.action == "low"
    assert report.best_single_action.gain.estimate == pytest.approx(0.4)


def test_personalising_pays_over_the_best_single_action():
    held_out = crossed(2_000, seed=0)
    gain = judged(sign_model(held_out, "right", "left"), held_out).evaluation.best_single_action.gain
    assert holds(gain, 0.2)
    assert gain.low > 0.1


def test_the_single_action_is_picked_on_training_records_and_never_on_held_out_ones():
    model, favours_b = fixed_model(a=0.5, b=0.4), repeated((300, "a", 0), (300, "b", 1))
    assert judged(model, favours_b).evaluation.best_single_action.action == "a"
    single = judged(model, TRIAL, training=favours_b).evaluation.best_single_action
    assert (single.action, single.gain.estimate) == ("b", pytest.approx(0.4))


def test_a_model_is_worse_than_its_rival_only_when_the_records_show_it():
    held_out = crossed(1_000, seed=0)
    good, bad = sign_model(held_out, "right", "left"), sign_model(held_out, "left", "right")
    assert judged(bad, held_out, rival=good).worse_than_rival
    assert not judged(good, held_out, rival=bad).worse_than_rival
    assert not judged(bad, held_out, rival=bad).worse_than_rival
    assert not judged(bad, held_out).worse_than_rival
    assert not judged(bad, crossed(1_000, seed=0, follows_rule=1), rival=good).worse_than_rival


def test_pairing_finds_a_loss_that_is_small_beside_the_noise_elsewhere():
    free = ["a", "b"]
    log = repeated(
        (1_000, "c", 50, 1, ["c"]), (1_000, "c", -50, 1, ["c"]), (200, "a", 10, 0.5, free), (200, "b", 0, 0.5, free)
    )
    assert judged(fixed_model(a=0, b=1, c=0), log, rival=fixed_model(a=1, b=0, c=0)).worse_than_rival


@pytest.mark.parametrize(
    ("log", "phrase"),
    [
        (repeated((900, "a", 1, 0.5), (100, "b", 0, 0.5)), "'a' was taken more often"),
        (repeated((500, "a", 1, 0.9), (500, "b", 0, 0.9)), "lacks the less likely actions"),
        (repeated((500, "a", 1, 1), (500, "b", 0, 1)), "could not have made 50%"),
        (repeated((20, "a", 1, 0.1), (180, "b", 0, 0.9)), "worth only 20"),
        (repeated((1, "a", 5_000), (99, "a", 1), (100, "b", 0)), "One reward, 5000"),
    ],
)
def test_doubts_are_named(log, phrase):
    assert any(phrase in warning for warning in judged(fixed_model(a=1, b=0), log).evaluation.warnings)


def test_rewards_that_are_plainly_errors_are_left_out_and_named():
    log = Records.joined([TRIAL, repeated((2, "b", 999_999_999, 0.75))])
    report, clean = (judged(fixed_model(a=0.5, b=0.1), each).evaluation for each in (log, TRIAL))
    assert (report.records, report.gain) == (400, clean.gain)
    assert report.warnings[0].startswith("The evaluation left out 2 records whose rewards, such as 999999999,")


def test_a_reward_that_training_took_as_real_is_no_error():
    model = replace(fixed_model(a=0.5, b=0.1), reward_range=(0, 999_999))
    log = Records.joined([TRIAL, repeated((1, "a", 999_999, 0.25))])
    assert judged(model, log).evaluation.records == 401


def test_held_out_records_without_a_sale_do_not_condemn_letters():
    log = repeated((200, "letter", -0.1, 0.5), (200, "none", 0, 0.5))
    model = replace(fixed_model(letter=0.5, none=0.1), reward_range=(-0.1, 100))
    judgement = judged(model, log, rival=fixed_model(letter=-0.1, none=0))
    assert (judgement.evaluation.verdict, judgement.worse_than_rival) == ("unclear", False)
    assert holds(judgement.evaluation.policy_value, 0.5)


def test_held_out_records_without_a_claim_do_not_prove_a_gain():
    log = repeated((200, "insure", 10, 0.5), (200, "decline", 0, 0.5))
    model = replace(fixed_model(insure=2, decline=0), reward_range=(-5_000, 10))
    assert judged(model, log).evaluation.verdict == "unclear"


@pytest.mark.parametrize("unit", [1e-300, 1e-6, 1e6, 1.7e308])
def test_the_unit_of_the_reward_does_not_matter(unit):
    plain = judged(fixed_model(a=0.2, b=-0.8), replace(TRIAL, rewards=2 * TRIAL.rewards - 1))
    scaled_log = replace(TRIAL, rewards=(2 * TRIAL.rewards - 1) * unit)
    scaled = judged(fixed_model(a=0.2 * unit, b=-0.8 * unit), scaled_log, scaled_log)
    assert scaled.evaluation.gain.low / unit == pytest.approx(plain.evaluation.gain.low)
    assert scaled.gain_p_value == pytest.approx(plain.gain_p_value, rel=1e-3, abs=0)
    assert len(scaled.evaluation.summary) < 200


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "log",
    [
        repeated((20, "a", 1.7e308, 0.1), (180, "b", -1.7e308, 0.9)),
        repeated((1, "a", 1, 5e-324), (100, "a", 0, 0.5), (100, "b", 0, 0.5)),
        repeated((100, "a", 0), (100, "b", 0)),
        repeated((100, "a", 5e-324), (100, "b", 0)),
        repeated((1, "a", 1), (100, "a", 0, 0.5), (100, "b", 0, 0.5)),
    ],
)
def test_absurd_logs_give_finite_figures(log):
    report = judged(fixed_model(a=1e308, b=-1e308), log, log, rival=fixed_model(a=0, b=1)).evaluation
    assert Evaluation.model_validate_json(report.model_dump_json()) == report
