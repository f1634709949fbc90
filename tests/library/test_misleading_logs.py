"""Whole fits of logs that tempt a wrong action or a false verdict."""

import numpy as np
import polars as pl
import pytest

import neuralcb


def fit(log, **options):
    return neuralcb.fit(log, progress=False, **options)


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def customers(count, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(random.normal(size=(count, 4)).round(2), ["worth", "age", "visits", "returns"])


def coupon_effect(people):
    return np.where(people["age"].to_numpy() > 0.3, 0.3, -0.15)


def level(people):
    return 2 * np.tanh(people["worth"].to_numpy()) + 0.5 * people["visits"].to_numpy()


@pytest.fixture(scope="module")
def coupons():
    """Who a customer is decides most of the reward, and the old rule gave coupons to the best."""
    random, people = np.random.default_rng(1), customers(12_000, seed=0)
    given = random.random(12_000) < np.where(people["worth"] > 0, 0.8, 0.2)
    rewards = level(people) + given * coupon_effect(people) + random.normal(size=12_000)
    return fit(people.with_columns(action=np.where(given, "coupon", "none"), reward=rewards))


def test_a_small_effect_is_found_under_a_large_level_and_its_gain_is_proven(coupons):
    people = customers(2_000, seed=2)
    given = np.array([decision.action == "coupon" for decision in coupons.decide_batch(people)])
    effect, report = coupon_effect(people), coupons.evaluation
    assert (given == (effect > 0)).mean() > 0.9
    assert (report.verdict, report.records, report.propensities) == ("better", 12_000, "estimated")
    assert holds(report.gain, np.mean((given - 0.5) * effect))
    single = report.best_single_action
    assert holds(single.gain, np.mean(given * effect) - (single.action == "coupon") * effect.mean())


def test_bounds_and_the_intervals_of_effects_hold_the_truth(coupons):
    people = customers(2_000, seed=2)
    decisions, effect = coupons.decide_batch(people, actions=["coupon"], versus="none"), coupon_effect(people)
    assert np.mean(np.array([decision.lower_bound for decision in decisions]) <= level(people) + effect) > 0.9
    assert np.mean([holds(decision.effect, truth) for decision, truth in zip(decisions, effect, strict=True)]) > 0.9
    assert np.median([decision.effect.high - decision.effect.low for decision in decisions]) < 0.7


@pytest.mark.parametrize("known", ["timestamp", "propensity"])
def test_a_rollout_in_a_good_month_is_not_taken_for_an_effect(known):
    random, is_december = np.random.default_rng(0), np.arange(10_000) >= 5_000
    share = np.where(is_december, 0.85, 0.15)
    is_new = random.random(10_000) < share
    columns = {
        "timestamp": np.where(is_december, "2025-12-10", "2025-11-10"),
        "propensity": np.where(is_new, share, 1 - share),
    }
    rewards = random.normal(is_december - 0.2 * is_new)
    model = fit(pl.DataFrame({"action": np.where(is_new, "new", "old"), "reward": rewards, known: columns[known]}))
    decision = model.decide({}, versus="new")
    assert decision.action == "old"
    assert holds(decision.effect, 0.2)
    assert holds(model.evaluation.gain, 0.1)


def test_a_model_gets_no_credit_for_knowing_a_unit_by_heart():
    """Each shop has its own taste, which says nothing of other shops."""
    random, shops = np.random.default_rng(0), np.repeat(np.arange(60), 50)
    is_a = random.random(3_000) < 0.5
    rewards = random.normal(random.choice([-1, 1], 60)[shops] * is_a, 0.5)
    log = customers(60, seed=1)[shops].with_columns(shop=shops, action=np.where(is_a, "a", "b"), reward=rewards)
    assert fit(log.drop("shop")).evaluation.verdict == "better"
    assert fit(log, unit="shop").evaluation.verdict != "better"


def test_only_an_unseen_value_that_decisions_depend_on_calls_for_the_baseline():
    random = np.random.default_rng(0)
    plans, offers = random.choice(["basic", "plus"], 1_000), random.choice(["cheap", "dear"], 1_000)
    rewards = random.normal((plans == "plus") == (offers == "dear"), 0.3)
    log = pl.DataFrame(
        {"plan": plans, "town": random.choice(["Ayr", "Ely"], 1_000), "action": offers, "reward": rewards}
    )
    model = fit(log, baseline_action="cheap")
    new_plan, new_town = model.decide_batch([{"plan": "enterprise", "town": "Ayr"}, {"plan": "plus", "town": "Rye"}])
    assert (new_plan.action, new_plan.supported) == ("cheap", False)
    assert (new_town.action, new_town.supported) == ("dear", True)


def test_a_policy_that_asks_for_a_holdout_is_judged_on_that_alone():
    random = np.random.default_rng(0)
    log = pl.DataFrame({"action": random.choice(["a", "b"], 2_000), "reward": random.random(2_000)})
    assert fit(log, holdout=0.25).evaluation.records == pytest.approx(500, abs=60)


def effect_of_b(model, context):
    return model.decide(context, actions=["b"], versus="a").effect


def days(counts):
    return np.datetime64("2025-01-06") + (counts * 86_400).astype("timedelta64[s]").astype("timedelta64[ms]")


def test_a_switch_during_a_steady_rise_is_not_taken_for_an_effect():
    random = np.random.default_rng(0)
    day, worth = random.uniform(0, 360, 10_000), random.normal(size=10_000)
    rewards = worth + day / 360 - 0.1 * (day > 180) + random.normal(size=10_000)
    log = pl.DataFrame({"worth": worth, "action": np.where(day > 180, "b", "a"), "reward": rewards})
    model = fit(log.with_columns(timestamp=days(day)))
    effect = effect_of_b(model, {"worth": 0})
    assert holds(effect, -0.1)
    assert effect.estimate < 0.1
    assert model.evaluation.verdict != "better"


@pytest.mark.parametrize("is_busy", [lambda day: day % 7 >= 5, lambda day: day % 1 >= 2 / 3], ids=["weekend", "night"])
def test_an_action_that_was_favoured_at_busy_times_gets_no_credit_for_them(is_busy):
    random = np.random.default_rng(0)
    day, worth = random.uniform(0, 360, 8_000), random.normal(size=8_000)
    given = random.random(8_000) < np.where(is_busy(day), 0.8, 0.2)
    rewards = worth + 0.6 * is_busy(day) - 0.05 * given + random.normal(size=8_000)
    log = pl.DataFrame({"worth": worth, "action": np.where(given, "b", "a"), "reward": rewards})
    model = fit(log.with_columns(timestamp=days(day)))
    assert holds(effect_of_b(model, {"worth": 0}), -0.05)
    assert model.evaluation.gain.estimate < 0.06


@pytest.mark.parametrize("known", ["actions", "propensity"])
def test_an_action_that_only_better_customers_could_get_has_no_credit_for_them(known):
    random = np.random.default_rng(0)
    is_good, worth = random.random(6_000) < 0.4, random.normal(size=6_000)
    given = is_good & (random.random(6_000) < 0.5)
    log = {
        "worth": worth,
        "action": np.where(given, "b", "a"),
        "reward": worth + is_good - 0.2 * given + random.normal(size=6_000),
        known: np.where(is_good, "a|b", "a") if known == "actions" else np.where(is_good, 0.5, 1),
    }
    model = fit(pl.DataFrame(log))
    assert holds(effect_of_b(model, {"worth": 0}), -0.2)
    assert model.decide({"worth": 0}).action == "a"


def test_an_action_whose_price_has_doubled_is_judged_at_the_new_price():
    random, prices = np.random.default_rng(0), np.linspace(1, 2, 8)
    log = [
        {
            "context": {"worth": worth},
            "action": f"item{item}",
            "action_features": {"price": prices[item]},
            "reward": worth - prices[item] + random.normal(),
        }
        for worth, item in zip(random.normal(size=3_000), random.integers(8, size=3_000), strict=True)
    ]
    model, dearer = fit(log), {"id": "item0", "features": {"price": 2}}
    assert model.decide({"worth": 0}, actions=[dearer, "item4"]).action == "item4"
    assert model.decide({"worth": 0}, actions=[dearer]).expected_reward == pytest.approx(-2, abs=0.35)
    as_logged = model.decide({"worth": 0}, actions=[{"id": "item0", "features": {"price": 1}}])
    assert as_logged == model.decide({"worth": 0}, actions=["item0"])


def test_a_sample_of_weighted_rows_is_no_surer_than_the_records_that_it_holds(monkeypatch):
    monkeypatch.setattr("neuralcb.judging._MOST_RECORDS", 1_000)
    random, cells = np.random.default_rng(0), 600
    worth, parts = random.normal(size=cells).round(3), []
    for action in "ab":
        clicks = random.binomial(5_000, 0.2, cells)
        for reward, count in ((1, clicks), (0, 5_000 - clicks)):
            parts.append(pl.DataFrame({"worth": worth, "action": action, "reward": reward, "count": count}))
    report = fit(pl.concat(parts), weight="count").evaluation
    assert report.records == pytest.approx(1_000, rel=0.15)
    assert holds(report.gain, 0)
    assert report.gain.high - report.gain.low > 0.04
