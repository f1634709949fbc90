"""Small logs that mislead bandit learners, each with the answer that a user expects."""

import numpy as np
import pytest

from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.learner import Task
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Offer

LEARNER = DefaultLearner(sample_records=2_000)  # so that the larger logs here are sampled, and quick


def outcomes(action, counts, **context):
    """Records of one action in one context, from {reward: how often}."""
    return [(context, action, reward) for reward, count in counts.items() for _ in range(count)]


def learn(rows, shuffle=True, **settings):
    if shuffle:
        rows = [rows[place] for place in np.random.default_rng(0).permutation(len(rows))]
    records = Records.of(*zip(*rows, strict=True))
    return LEARNER.fit(Task(MemoryLog(records), dict.fromkeys(records.actions), **settings)).model


class Answer:
    def __init__(self, model, context=None, offers=None):
        offers = [Offer(offer) if isinstance(offer, str) else offer for offer in offers or model.actions]
        scores, ids = model.score(model.encoder.encode([context or {}]), offers), [offer.id for offer in offers]
        assert np.isfinite([scores.expected, scores.lower]).all()
        self.expected = dict(zip(ids, scores.expected[0], strict=True))
        self.lower = dict(zip(ids, scores.lower[0], strict=True))
        self.supported = dict(zip(ids, scores.supported[0], strict=True))
        self.penalty = {action: self.expected[action] - self.lower[action] for action in ids}
        self.action = max(ids, key=self.lower.get)


DRINKS = [
    *outcomes("tea", {1: 80}, weather="cold"),
    *outcomes("soda", {0: 80}, weather="cold"),
    *outcomes("tea", {0: 80}, weather="hot"),
    *outcomes("soda", {1: 80}, weather="hot"),
]


@pytest.fixture(scope="module")
def drinks():
    return learn(DRINKS)


def test_the_context_decides(drinks):
    assert [Answer(drinks, {"weather": weather}).action for weather in ("cold", "hot")] == ["tea", "soda"]
    assert Answer(drinks, {"weather": "hot"}).expected == pytest.approx({"soda": 1, "tea": 0}, abs=0.05)


def test_an_unseen_category_lowers_every_bound(drinks):
    known, unseen = Answer(drinks, {"weather": "hot"}), Answer(drinks, {"weather": "foggy"})
    assert min(unseen.penalty.values()) > 2 * max(known.penalty.values())
    assert max(unseen.lower.values()) < max(known.lower.values())


def test_an_action_is_unsupported_where_a_rule_never_took_it():
    rows = outcomes("gift", {1: 140, 0: 280}, plan="pro") + outcomes("wait", {1: 40, 0: 380}, plan="free")
    answer = Answer(learn(rows), {"plan": "free"})
    assert (answer.action, answer.supported) == ("wait", {"wait": True, "gift": False})


def test_a_large_log_does_not_turn_a_rule_into_evidence():
    rows = outcomes("gift", {1: 30_000}, plan="pro") + outcomes("wait", {0: 30_000}, plan="free")
    answer = Answer(learn(rows), {"plan": "free"})
    assert (answer.action, answer.supported) == ("wait", {"wait": True, "gift": False})


@pytest.mark.parametrize("misses", [700, 20_000])
def test_one_lucky_record_does_not_win(misses):
    rows = outcomes("red", {1: 70, 0: misses}) + outcomes("blue", {1: 150, 0: misses}) + outcomes("green", {1: 1})
    answer = Answer(learn(rows))
    assert answer.action == "blue"
    assert answer.penalty["green"] > answer.penalty["blue"] > 0


def test_beta_scales_the_whole_penalty_and_zero_is_greedy():
    rows = outcomes("red", {1: 70, 0: 730}) + outcomes("green", {1: 2})
    greedy, usual, careful = (Answer(learn(rows, beta=beta)) for beta in (0, 1, 3))
    assert greedy.action == "green"
    assert greedy.lower == greedy.expected
    assert careful.penalty == pytest.approx({action: 3 * size for action, size in usual.penalty.items()}, rel=1e-3)


@pytest.mark.parametrize("beta", [0, 1])
@pytest.mark.parametrize("shift", [-10, 10])
def test_an_action_never_logged_ranks_last(shift, beta):
    model = learn(outcomes("slow", {shift: 150}) + outcomes("fast", {shift + 1: 150}), beta=beta)
    answer = Answer(model, offers=["untried", "slow"])
    assert (answer.action, answer.supported["untried"]) == ("slow", False)


@pytest.mark.parametrize("unit", [0.01, 1_000])
def test_revenue_that_is_mostly_zero_keeps_its_mean(unit):
    rows = outcomes("small", {10 * unit: 250, 0: 1_750}) + outcomes("large", {150 * unit: 60, 0: 1_940})
    answer = Answer(learn(rows))
    assert answer.action == "large"
    assert answer.expected == pytest.approx({"small": 1.25 * unit, "large": 4.5 * unit}, rel=0.02)


@pytest.mark.parametrize(("sales", "letters"), [(60, 10_000), (3, 1_000)])
def test_rare_sales_pay_for_many_letters(sales, letters):
    rows = outcomes("letter", {99.9: sales, -0.1: letters - sales}) + outcomes("none", {0: letters})
    answer = Answer(learn(rows))
    error = 100 * sales**0.5 / letters  # of the letters' mean; the prior may take a small part of it
    assert answer.expected == pytest.approx({"letter": 100 * sales / letters - 0.1, "none": 0}, abs=0.2 * error)
    assert answer.action == "letter"


def test_rare_claims_outweigh_many_premiums():
    rows = outcomes("insure", {10: 1_500, 12: 1_488, -5_000: 12}) + outcomes("decline", {0: 3_000})
    answer = Answer(learn(rows))
    assert (answer.action, answer.expected["insure"]) == ("decline", pytest.approx(-9.048, rel=0.05))


def test_rare_clicks_are_told_apart():
    answer = Answer(learn(outcomes("dull", {1: 30, 0: 14_970}) + outcomes("bright", {1: 75, 0: 14_925})))
    assert answer.action == "bright"
    assert answer.expected["bright"] == pytest.approx(0.005, rel=0.02)


@pytest.mark.parametrize("rate", [0.01, 0.95])
def test_a_small_share_of_a_large_log_is_enough(rate):
    def clicks(action, count, rate):
        return outcomes(action, {1: round(count * rate), 0: round(count * (1 - rate))})

    answer = Answer(learn(clicks("old", 48_000, rate) + clicks("pilot", 2_500, rate + 0.03)))
    assert (answer.action, answer.supported["pilot"]) == ("pilot", True)
    assert answer.lower["pilot"] > rate


def test_penalties_fall_with_the_count_of_evidence():
    def penalty(times):
        rows = outcomes("old", {1: 180 * times, 0: 20 * times}) + outcomes("pilot", {1: 9 * times, 0: times})
        return Answer(learn(rows)).penalty["pilot"]

    assert penalty(100) < penalty(1) / 8


def test_the_order_of_the_log_does_not_matter():
    rows = outcomes("first", {1: 550, 0: 350}) + outcomes("second", {0: 550, 1: 350})
    assert [Answer(learn(ordered, shuffle=False)).action for ordered in (rows, rows[::-1])] == ["first", "first"]


def test_an_id_column_does_no_harm():
    rows = [(context | {"user": f"u{place}"}, *rest) for place, (context, *rest) in enumerate(DRINKS * 5)]
    assert Answer(learn(rows), {"weather": "hot", "user": "stranger"}).action == "soda"


@pytest.mark.parametrize("absurd", [1e9, -1.7e308])
def test_an_absurd_reward_does_no_harm(absurd):
    model = learn(DRINKS * 3 + outcomes("tea", {absurd: 1}, weather="hot"))
    assert [Answer(model, {"weather": weather}).action for weather in ("cold", "hot")] == ["tea", "soda"]


def test_an_absurd_feature_value_does_no_harm():
    rng = np.random.default_rng(0)
    ages, actions = rng.uniform(20, 60, 600).tolist(), rng.choice(["app", "post"], 600).tolist()
    rows = [({"age": age}, action, (age < 40) == (action == "app")) for age, action in zip(ages, actions, strict=True)]
    model = learn([*rows, ({"age": 1e30}, "app", True)])
    assert [Answer(model, {"age": age}).action for age in (25, 55)] == ["app", "post"]
    assert Answer(model, {"age": 1e300}).penalty["post"] > Answer(model, {"age": 55}).penalty["post"]


@pytest.mark.parametrize(
    "rows",
    [
        outcomes("only", {7: 1}),
        outcomes("only", {7: 1}, size=3, colour="red"),
        outcomes("only", {7: 30}, size=3) + outcomes("other", {7: 30}, size=4),
    ],
    ids=["one record", "one record with features", "constant rewards"],
)
def test_logs_with_nothing_to_learn(rows):
    answer = Answer(learn(rows), rows[0][0])
    assert answer.expected["only"] == pytest.approx(7, abs=1e-3)
    assert answer.penalty["only"] > 0


def test_an_action_with_only_held_out_records_loses():
    records = Records.of([{}] * 50, ["seen"] * 50, np.arange(50.0))
    model = DefaultLearner().fit(Task(MemoryLog(records), {"hidden": None, "seen": None})).model
    answer = Answer(model)
    assert (answer.action, answer.supported["hidden"]) == ("seen", False)


def test_features_reach_actions_that_were_never_logged():
    rng = np.random.default_rng(0)
    doses, needs = (10 * rng.integers(0, 9, 3_000)).tolist(), rng.choice([25, 65], 3_000).tolist()
    rewards = -np.abs(np.subtract(doses, needs)) + rng.normal(0, 1, 3_000)
    features = [{"mg": dose} for dose in doses]
    records = Records.of([{"need": need} for need in needs], list(map(str, doses)), rewards, action_features=features)
    model = DefaultLearner().fit(Task(MemoryLog(records), dict(zip(records.actions, features, strict=True)))).model
    offers = [Offer(f"new {dose}", {"mg": dose}) for dose in (25, 65, 900)]
    assert [Answer(model, {"need": need}, offers).action for need in (25, 65)] == ["new 25", "new 65"]
    answer = Answer(model, {"need": 25}, [*offers, "0", "50"])
    assert (answer.action, answer.supported["new 25"]) == ("new 25", False)
    assert answer.expected["new 25"] > -8
    assert answer.penalty["new 900"] > 3 * answer.penalty["new 25"]


def test_actions_with_few_records_learn_from_each_other_through_features():
    rng = np.random.default_rng(0)
    ratings = rng.uniform(1, 5, 400).round(3).repeat(2)
    features = [{"rating": rating} for rating in ratings.tolist()]
    books = [f"book {place // 2}" for place in range(800)]
    records = Records.of([{}] * 800, books, ratings + rng.normal(0, 1, 800), action_features=features)
    model = DefaultLearner().fit(Task(MemoryLog(records), dict(zip(books, features, strict=True)))).model
    answer = Answer(model, offers=[Offer(str(rating), {"rating": rating}) for rating in np.linspace(1, 5, 41).tolist()])
    errors = [expected - float(rating) for rating, expected in answer.expected.items()]
    assert np.std(errors) < 0.45  # the mean of two records is off by 0.7


def test_one_click_in_a_rare_context_proves_nothing_where_clicks_are_rare():
    log = outcomes("usual", {1: 8, 0: 992}, segment="many") + outcomes("usual", {0: 20}, segment="few")
    log += outcomes("lucky", {1: 1, 0: 799}, segment="many") + outcomes("lucky", {1: 1, 0: 3}, segment="few")
    answer = Answer(learn(log), {"segment": "few"})
    assert answer.expected["lucky"] < 0.125  # half of what its four records earned
    assert answer.lower["lucky"] < 0.01
