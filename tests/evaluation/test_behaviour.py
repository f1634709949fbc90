import numpy as np
import pytest

from neuralcb.evaluation.behaviour import Behaviour, describe_choices
from neuralcb.records.log import Records
from tests.evaluation.handmade import RuleModel, encoder_for, fixed_model, repeated


def noise(count, features):
    values = np.random.default_rng(0).normal(size=(count, features)).tolist()
    contexts = [{f"x{n}": value for n, value in enumerate(row)} for row in values]
    return Records.of(contexts, ["a"] * count, np.zeros(count))


def described(model, records, baseline_action=None, quick=False):
    return describe_choices(model, records, baseline_action=baseline_action, seed=0, quick=quick)


def test_a_feature_that_moves_every_action_alike_drives_no_decision():
    records = noise(1_000, 3)
    model = RuleModel(encoder_for(records.contexts), ["a", "b"], lambda x, o: 9 * x[:, 0] + (o.id == "a") * x[:, 2])
    behaviour = described(model, records)
    assert behaviour.model_shares == pytest.approx({"a": 0.5, "b": 0.5}, abs=0.05)
    assert [(feature.name, round(feature.importance, 1)) for feature in behaviour.importances] == [
        ("x2", 0.5),
        ("x0", 0),
        ("x1", 0),
    ]


@pytest.mark.parametrize(("quick", "most_rows"), [(False, 25_000), (True, 6_000)])
def test_two_features_are_found_among_a_thousand_at_a_bounded_cost(quick, most_rows):
    records = noise(200, 1_000)
    encoder = encoder_for(records.contexts)
    columns = encoder.columns["x17"] + encoder.columns["x803"]
    model = RuleModel(encoder, ["a", "b"], lambda inputs, offer: (offer.id == "a") * inputs[:, columns].sum(axis=1))
    assert {feature.name for feature in described(model, records, quick=quick).importances[:2]} == {"x17", "x803"}
    assert sum(model.call_sizes) < 2 * most_rows


def test_a_thousand_actions_have_a_bounded_cost():
    records = noise(2_000, 4)
    actions = [str(n) for n in range(1_000)]
    model = RuleModel(encoder_for(records.contexts), actions, lambda x, o: -abs(x[:, 1] - int(o.id) / 250 + 2))
    assert described(model, records).importances[0].name == "x1"
    assert sum(model.call_sizes) < 1_500_000


def test_shares_keep_to_eligible_actions_and_the_baseline():
    model = fixed_model(a=1, b=2)
    model.supports = lambda inputs, offer: offer.id == "a"
    records = repeated((3, "a", 0), (1, "a", 0, 1, ["a"]))
    assert described(model, records, "call") == Behaviour({"call": 0.75, "a": 0.25}, [])


def test_one_record_or_none_is_enough():
    records = noise(20, 2)
    model = RuleModel(encoder_for(records.contexts), ["a"], lambda inputs, offer: 1)
    assert described(model, records.take(np.arange(1))).model_shares == {"a": 1}
    assert described(model, records.take(np.arange(0))) == Behaviour({}, [])
