import sys

import numpy as np
import pandas as pd
import pytest

import neuralcb
from tests.support.campaign import CALL_ON_TICKETS, COSTS, campaign, customers, holds, lift

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(log, **options):
    return neuralcb.fit(log, outcomes="left", **options)


@pytest.fixture(scope="module")
def model():
    return fit(campaign())


def true_gain(model, **limits):
    people = customers(4000, seed=9)
    return lift(people, [decision.action for decision in model.decide_batch(people, **limits)]).mean()


def test_a_rule_against_one_action_and_against_the_log(model):
    answer = model.compare(rule=CALL_ON_TICKETS, against="none", list_size=1000)
    assert answer.verdict == "better"
    assert answer.records == 4000
    assert holds(answer.gain, 1.875, 0.5)
    assert answer.total_gain.low == pytest.approx(1000 * answer.gain.low)
    assert answer.shares == pytest.approx({"call": 0.5, "none": 0.5}, abs=0.03)
    assert answer.summary.startswith("Compared with always taking 'none', the rule raises the reward by about 1.")
    assert holds(model.compare(rule=CALL_ON_TICKETS).gain, 1.875 - (0.6 + 1.125) / 3, 0.5)


def test_the_plain_question_is_the_evaluation(model):
    assert model.compare().gain == model.evaluation.gain


def test_swapping_the_sides_mirrors_the_answer(model):
    there, back = model.compare(rule="call", against="none"), model.compare(rule="none", against="call")
    assert (back.gain.low, back.gain.high) == pytest.approx((-there.gain.high, -there.gain.low))
    assert back.verdict == "worse"
    assert "lowers the reward by about 1." in back.summary


def test_intervals_are_paired(model):
    same = model.compare(rule=CALL_ON_TICKETS, against=CALL_ON_TICKETS)
    assert (same.gain.low, same.gain.high, same.verdict) == (0, 0, "unclear")
    assert "no difference" in same.summary
    few = [{"when": {"usage": {"below": 0.1}}, "action": "coupon"}, {"action": "none"}]
    assert holds(model.compare(rule=few, against="none").gain, 0.3, 0.2)


def test_groups_show_who_is_harmed_and_add_up(model):
    answer = model.compare(rule=CALL_ON_TICKETS, against="none", by="region")
    verdicts = {group.value: group.verdict for group in answer.groups}
    assert verdicts == {"north": "worse", "south": "better", "east": "better", "west": "better"}
    whole = sum(group.records * group.gain.estimate for group in answer.groups) / answer.records
    assert whole == pytest.approx(answer.gain.estimate, abs=0.02)
    assert any("harmed by chance" in warning for warning in answer.warnings)


def test_another_outcome(model):
    answer = model.compare(rule="call", against="none", outcome="left")
    assert holds(answer.gain, 0.1, 0.06)
    assert "raises 'left'" in answer.summary


def test_records_without_the_outcome_are_left_out_and_counted():
    log = campaign(1000)
    answer = fit(log.assign(left=log.left.where(log.index % 4 > 0))).compare(outcome="left")
    assert answer.records == 750
    assert "250 in all" in answer.warnings[0]


def test_a_budget_is_judged_as_the_model_would_spend_it(model):
    answer = model.compare(against="none", costs=COSTS, budget=900, list_size=1000)
    assert holds(answer.gain, true_gain(model, costs=COSTS, budget=3600), 0.5)
    assert sum(COSTS.get(action, 0) * share for action, share in answer.shares.items()) == pytest.approx(0.9, abs=0.01)
    first, fourth, last = (answer.curve[place] for place in (0, 3, -1))
    assert len(answer.curve) >= 10
    assert (first.budget, first.gain.estimate) == (0, 0)
    assert holds(fourth.gain, true_gain(model, costs=COSTS, budget=4 * fourth.budget), 0.5)
    assert last.gain.estimate == pytest.approx(model.compare(against="none").gain.estimate, abs=0.05)


def test_a_cap_is_a_share_of_the_list(model):
    assert model.compare(caps={"call": 10}, list_size=100).shares["call"] == pytest.approx(0.1, abs=0.002)
    assert "call" not in model.compare(caps={"call": 0}, list_size=100).shares


def test_a_budget_keeps_to_what_was_eligible():
    log = campaign(
        2000, choose=lambda people, action: np.where((people.tickets < 3) & (action == "call"), "none", action)
    )
    log["actions"] = np.where(log.tickets < 3, "none|coupon", "none|coupon|call")
    answer = fit(log).compare(costs={"call": 1}, budget=1000, list_size=1000, against="none", by="tickets")
    assert answer.shares["call"] == pytest.approx(0.25 * 0.75, abs=0.03)
    assert [group.gain.high < 2 for group in answer.groups] == [True, True, True, False]


def test_the_model_stands_in_where_a_rule_has_no_eligible_action():
    log = campaign(
        3000, choose=lambda people, action: np.where((people.usage < 0.08) & (action == "call"), "none", action)
    )
    log["actions"] = np.where(log.usage < 0.08, "none|coupon", "none|coupon|call")
    log["propensity"] = np.where(log.usage < 0.08, np.where(log.action == "none", 2 / 3, 1 / 3), 1 / 3)
    answer = fit(log).compare(rule="call", against="none")
    assert holds(answer.gain, 0.925 * 1.125 + 0.075 * 3, 0.8)
    assert "no line that holds has an eligible action" in answer.warnings[0]


def test_the_log_cannot_speak_for_what_it_never_tried():
    def spare_the_north(people, action):
        return np.where((people.region == "north") & (action == "call"), "none", action)

    answer = fit(campaign(choose=spare_the_north)).compare(rule="call", against="none", by="region")
    assert (answer.verdict, answer.gain) == ("not_identifiable", None)
    assert {group.value for group in answer.groups if group.gain is None} == {"north"}


def test_a_rule_for_a_small_untried_group_gets_no_figure_and_a_wider_one_a_warning():
    model = fit(
        campaign(choose=lambda people, action: np.where((people.usage < 0.06) & (action == "call"), "none", action))
    )
    theirs = [{"when": {"usage": {"below": 0.06}}, "action": "call"}, {"action": "none"}]
    assert model.compare(rule=theirs, against="none").verdict == "not_identifiable"
    assert "hardly tried" in model.compare(rule="none", against="call").warnings[-1]


@pytest.mark.parametrize("holdout", [None, 0.5])
def test_an_outcome_of_counted_rows_is_that_of_their_records(holdout):
    cells = [
        (plan, action, won, left) for plan in "ab" for action in ("mail", "none") for won in (0, 1) for left in (0, 1)
    ]
    log = pd.DataFrame(cells, columns=["plan", "action", "reward", "left"])
    answer = fit(log.assign(n=np.where(log.left, 500, 4500)), weight="n", holdout=holdout).compare(
        rule="mail", against="none", outcome="left"
    )
    assert holds(answer.gain, 0, 0.025)


@pytest.mark.parametrize("outcome", [None, "left"])
def test_a_sale_that_began_with_a_new_logger_is_no_effect(outcome):
    draw = np.random.default_rng(0)
    days = np.sort(draw.uniform(0, 200, 3000))
    is_sale, earned = days > 87, 10.0 * (days > 87) + draw.normal(size=3000)
    action = np.where(draw.random(3000) < np.where(is_sale, 0.85, 0.15), "mail", "none")
    log = pd.DataFrame(
        {"timestamp": (1.7e9 + 86_400 * days).astype(int), "action": action, "reward": earned, "left": earned}
    )
    assert holds(fit(log).compare(rule="mail", against="none", outcome=outcome).gain, 0, 0.4)


@pytest.mark.parametrize("limits", [{"caps": {"call": 100, "coupon": 0}}, {"costs": COSTS, "budget": 500}])
def test_a_limit_that_comes_to_a_few_records_gets_no_figure(model, limits):
    answer = model.compare(against="none", list_size=10**7, **limits)
    assert answer.gain is None
    assert "a limit comes to only a few" in answer.summary


def test_an_outcome_that_never_varied_gets_no_figure():
    answer = fit(campaign(300).assign(left=0)).compare(rule="call", against="none", outcome="left")
    assert answer.verdict == "not_identifiable"


def test_a_vast_total_stays_a_number(model):
    assert model.evaluation.gain.times(1e308).high == sys.float_info.max


def test_copies_of_a_customer_do_not_narrow_an_interval():
    once = campaign(600).assign(customer=range(600))
    often = pd.concat([once] * 5)
    single, copied = (fit(log, unit="customer").compare(rule="call", against="none").gain for log in (once, often))
    assert copied.high - copied.low == pytest.approx(single.high - single.low, rel=0.25)


def test_a_model_is_not_judged_on_the_noise_that_it_learned():
    draw = np.random.default_rng(0)
    log = pd.DataFrame(draw.normal(size=(600, 40))).add_prefix("x")
    log = log.assign(action=draw.choice(["a", "b"], 600), reward=draw.normal(size=600))
    answer = neuralcb.fit(log, beta=0).compare(against="a", costs={"b": 1}, budget=50, list_size=100)
    assert all(point.gain.low <= 0 <= point.gain.high for point in answer.curve)


def test_with_a_holdout_only_its_records_judge():
    model = fit(campaign(2000), holdout=0.3)
    assert model.compare(against="none").records == model.evaluation.records < 700


def test_a_tiny_log_cannot_tell():
    answer = fit(campaign(50)).compare(rule="call")
    assert answer.verdict == "not_identifiable"
    assert "fewer than 100" in answer.summary


@pytest.mark.parametrize(
    ("question", "code", "words"),
    [
        ({"rule": "cal"}, "bad_rule", "Did you mean 'call'?"),
        ({"against": [{"when": {"tikets": 2}, "action": "call"}, {"action": "none"}]}, "bad_rule", "against: Line 1"),
        ({"by": "regoin"}, "bad_group", "Did you mean 'region'?"),
        ({"outcome": "lfet"}, "unknown_outcome", "Did you mean 'left'?"),
        ({"costs": {"call": -1}}, "invalid_request", "costs.call"),
        ({"costs": COSTS, "budget": 5}, "invalid_request", "list_size"),
        ({"costs": COSTS, "rule": "call"}, "invalid_request", "not for a `rule`"),
        ({"costs": COSTS | {"none": 1}, "budget": 5, "list_size": 10}, "impossible_limits", "Raise the budget"),
        ({"caps": {"call": 1, "none": 1, "coupon": 1}, "list_size": 10}, "impossible_limits", "the caps on"),
    ],
)
def test_a_mistaken_question_is_refused_with_its_cause(model, question, code, words):
    with pytest.raises(neuralcb.ServiceError) as refused:
        model.compare(**question)
    assert (refused.value.status, refused.value.code) == (422, code)
    assert words in str(refused.value)


def test_a_loaded_model_is_given_a_log_and_notices_another_one(model, tmp_path):
    model.save(tmp_path / "model")
    loaded, log = neuralcb.Model.load(tmp_path / "model"), campaign()
    with pytest.raises(ValueError, match="Pass the log"):
        loaded.compare()
    assert loaded.compare(log, outcome="left") == model.compare(outcome="left")
    assert "overstated" in loaded.compare(log[::-1]).warnings[-1]
    assert loaded.compare(log.rename(columns={"action": "offer"}), action="offer") == model.compare()
    assert "uses 'usage', which this log lacks" in loaded.compare(log.drop(columns="usage")).warnings[0]
    with pytest.raises(TypeError, match="agianst"):
        loaded.compare(log, agianst="none")
