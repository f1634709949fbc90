import numpy as np

from neuralcb.evaluation.replay import Replay
from neuralcb.policy.rules import Rule
from neuralcb.records.log import Records
from neuralcb.records.values import Offer
from tests.evaluation.handmade import RuleModel, encoder_for, fixed_model


def replayed(model, lists, *wanted, baseline=None):
    eligible = [offers and [Offer(o) if isinstance(o, str) else o for o in offers] for offers in lists]
    records = Records.of([{}] * len(lists), ["a"] * len(lists), np.zeros(len(lists)), eligible=eligible)
    wanted = [np.array(actions, object) for actions in wanted]
    return Replay(model, records, baseline).run(model.encoder.encode(records.contexts), *wanted)


def test_each_record_gets_the_best_of_its_own_actions():
    [served] = replayed(fixed_model(a=1, b=2, c=3), [None, ["a", "b"], ["a"], ["c", "a"]])
    assert served.actions.tolist() == ["c", "b", "a", "c"]
    assert served.expected.tolist() == [3, 2, 1, 3]


def test_a_tie_goes_to_the_action_that_the_record_lists_first():
    [served] = replayed(fixed_model(a=1, b=1), [["a", "b"], ["b", "a"]])
    assert served.actions.tolist() == ["a", "b"]


def test_offers_are_scored_with_the_features_they_had():
    model = RuleModel(encoder_for([{}]), ["a", "b"], lambda inputs, offer: (offer.features or {"size": 5})["size"])
    lists = [[Offer("a", {"size": size}), "b"] for size in (9, 1, 7)]
    served, always_a = replayed(model, lists, ["a"] * 3)
    assert served.actions.tolist() == ["a", "b", "a"]
    assert always_a.expected.tolist() == [9, 1, 7]


def test_the_baseline_replaces_an_unsupported_winner_where_it_is_eligible():
    model = fixed_model(a=1, b=2, risky=3)
    model.supports = lambda inputs, offer: offer.id in ("a", "b")
    lists = [None, ["risky", "a"], ["risky", "b"], ["b", "a"]]
    [served] = replayed(model, lists, baseline="a")
    assert served.actions.tolist() == ["a", "a", "risky", "b"]
    assert served.supported.tolist() == [True, True, False, True]
    assert replayed(model, lists, baseline="call")[0].actions.tolist() == ["call", "risky", "risky", "b"]


def test_a_wanted_action_that_is_not_eligible_gives_way_to_the_served_one():
    _, wanted = replayed(fixed_model(a=1, b=2, c=3), [None, ["b", "c"], ["a", "c"], None], ["a", "a", "a", "new"])
    assert wanted.actions.tolist() == ["a", "c", "a", "c"]


def test_a_thousand_actions_are_scored_in_bounded_blocks():
    model = fixed_model(**{f"a{n}": n for n in range(1_000)})
    random = np.random.default_rng(0)
    subsets = [random.choice(1_000, 5, replace=False) for _ in range(1_000)]
    [served] = replayed(model, [[f"a{n}" for n in subset] for subset in subsets] + [None] * 1_000)
    assert served.expected.tolist() == [subset.max() for subset in subsets] + [999] * 1_000
    assert max(model.call_sizes) <= 250_000
    assert sum(model.call_sizes) < 1_200_000  # listed records do not pay for all actions


def test_a_baseline_rule_gives_each_record_its_own_fallback():
    model = fixed_model(a=1, b=2, risky=3)
    model.supports = lambda inputs, offer: offer.id != "risky"
    rule = Rule.read([{"when": {"x": 1}, "action": "b"}, {"action": "a"}])
    eligible = [None, None, [Offer("risky"), Offer("a")], [Offer("risky")]]
    records = Records.of([{"x": x} for x in (1, 0, 1, 1)], ["a"] * 4, np.zeros(4), eligible=eligible)
    [served] = Replay(model, records, rule).run(model.encoder.encode(records.contexts))
    assert served.actions.tolist() == ["b", "a", "a", "risky"]


def test_offers_that_are_too_many_to_hold_at_once_give_the_same_choices(monkeypatch):
    model = RuleModel(encoder_for([{}]), ["a", "b", "c"], lambda inputs, offer: (offer.features or {"size": 5})["size"])
    sizes = np.random.default_rng(0).integers(10, size=(40, 2)).tolist()
    lists = [[Offer("a", {"size": one}), Offer("b", {"size": other}), Offer("c")] for one, other in sizes]
    records = Records.of([{}] * 41, ["a"] * 41, np.zeros(41), eligible=[*lists, None])
    encoded, expected = model.encoder.encode(records.contexts), np.array([*([*pair, 5] for pair in sizes), [5] * 3])
    monkeypatch.setattr("neuralcb.evaluation.replay._MOST_OFFERS", 7)
    replay = Replay(model, records, None)
    for _ in range(2):
        assert replay.run(encoded)[0].expected.tolist() == expected.max(axis=1).tolist()
    assert replay.table(encoded).expected.tolist() == expected.tolist()
