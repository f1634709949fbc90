import random
import warnings
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given

import neuralcb
from neuralcb import training
from neuralcb.evaluation.as_rule import as_rule
from neuralcb.evaluation.grid import MISSING, OTHER, SLOTS, Grid
from neuralcb.features.column_values import ColumnValues
from neuralcb.library.logs import opened
from neuralcb.options import UploadOptions
from neuralcb.policy.conditions import read_condition
from neuralcb.policy.rule_checks import find_feature
from neuralcb.policy.rules import Rule
from neuralcb.records.chunked_log import Chunk, split
from neuralcb.records.columns import Columns
from neuralcb.records.log import Records
from neuralcb.records.values import Offer
from neuralcb.settings import PolicySettings
from tests.evaluation.handmade import RuleModel, encoder_for
from tests.support.searching import examples
from tests.support.tables import as_ndjson, tables

ACTIONS = ["call", "coupon", "none"]


def fit(log, **options):
    with warnings.catch_warnings(action="ignore"):
        model = neuralcb.fit(log, **options)
    assert [warning for warning in model.warnings if "a fault in NeuraLCB" in warning] == []
    return model


def log_of(contexts, best, seed=0, noise=0.2):
    """A randomised log in which the best action earns 1 and the others 0, so that it earned a third."""
    draw = random.Random(1000 + seed)
    return [
        context | {"action": action, "propensity": 1 / 3, "reward": (action == best(context)) + draw.gauss(0, noise)}
        for context, action in zip(contexts, draw.choices(ACTIONS, k=len(contexts)), strict=True)
    ]


def points(count, seed=0):
    draw = random.Random(seed)
    return [
        {"x": draw.gauss(0, 1), "y": draw.gauss(0, 1), "plan": draw.choice(["basic", "plus"])} for _ in range(count)
    ]


def slanted(context):
    """No rule of a few lines says this exactly."""
    return "call" if context["x"] + context["y"] > 0.5 else "coupon" if context["plan"] == "plus" else "none"


def records_of(contexts, **fields):
    return Records.of(contexts, ["none"] * len(contexts), [0] * len(contexts), **fields)


def rule_for(records, value, actions=ACTIONS, earlier=None, baseline_action=None, **fields):
    """Of a model that expects `value(inputs by feature, action)`."""
    encoder = encoder_for(records.contexts)

    def expected(inputs, offer):
        return value({name: inputs[:, places] for name, places in encoder.columns.items()}, offer.id)

    model, grid = RuleModel(encoder, actions, expected, **fields), Grid(encoder, records)
    return as_rule(model, grid, None, earlier or {}, baseline_action=baseline_action, seed=0, quick=False)


def calls_where_x_is_high(inputs, action):
    return {"call": np.sign(inputs["x"][:, 0]), "coupon": -2, "none": 0}.get(action, -9)


def test_the_rule_is_in_the_log_s_own_columns_and_units():
    draw, now = random.Random(0), datetime(2024, 6, 1)
    people = [(draw.choice([20, 45, 80, 1200, 1900]), draw.randrange(200), draw.random() < 0.5) for _ in range(1500)]
    contexts = [
        {"Spend": f"${spend:,.2f}", "joined": f"{now - timedelta(days):%d/%m/%Y}", "member": member, "timestamp": now}
        for spend, days, member in people
    ]
    best = ["call" if spend > 1000 else "coupon" if days < 100 and member else "none" for spend, days, member in people]
    by_context = dict(zip(map(id, contexts), best, strict=True))
    model = fit(log_of(contexts, lambda context: by_context[id(context)]))
    assert model.as_rule.rule == [
        {"when": {"spend": {"from": 1000}}, "action": "call"},
        {"when": {"joined": {"below": "100 days"}, "member": True}, "action": "coupon"},
        {"action": "none"},
    ]
    assert model.as_rule.gain.low < 2 / 3 < model.as_rule.gain.high
    assert model.compare(rule=model.as_rule.rule).verdict == "better"
    assert model.gaps == []


@pytest.mark.parametrize("options", [{}, {"holdout": 0.4}], ids=["by twins", "on a holdout"])
def test_agreement_and_gain_hold_on_new_contexts(options):
    model, new = fit(log_of(points(2000), slanted), **options), points(4000, seed=1)
    by_rule = Rule.read(model.as_rule.rule).decide(records_of(new))
    agreement = np.mean(by_rule == [decision.action for decision in model.decide_batch(new)])
    assert 0.85 < agreement < 0.97
    assert model.as_rule.agreement == pytest.approx(agreement, abs=0.03)
    gain = model.as_rule.gain
    assert gain.low < np.mean(by_rule == list(map(slanted, new))) - 1 / 3 < gain.high
    assert gain.estimate < model.evaluation.gain.estimate


def test_a_rule_drawn_from_noise_claims_no_gain():
    models = [fit(log_of(points(300, seed), lambda _: None, seed, noise=1), beta=0) for seed in range(6)]
    assert not any(model.as_rule.gain.low > 0 for model in models)
    honest = np.mean([model.as_rule.gain.estimate for model in models])
    on_its_own_records = np.mean([model.compare(rule=model.as_rule.rule).gain.estimate for model in models])
    assert honest < 0.06 < 0.1 < on_its_own_records


def test_the_paper_s_model_gets_a_rule_too():
    log = log_of(points(800), lambda context: "coupon" if context["plan"] == "plus" else "none")
    model = fit(log, algorithm="neuralcb_paper")
    decided = Rule.read(model.as_rule.rule).decide(records_of([{"plan": "plus"}, {"plan": "basic"}]))
    assert decided.tolist() == ["coupon", "none"]
    assert model.as_rule.gain.low > 0.3


@pytest.mark.parametrize("contexts", [points(1), points(2), [{}] * 40], ids=["one record", "two", "no features"])
def test_a_log_with_little_to_tell_gets_one_line_and_no_gain(contexts):
    model = fit([context | {"action": "call", "reward": 1} for context in contexts])
    assert model.as_rule.model_dump() == {"rule": [{"action": "call"}], "agreement": 1, "gain": None}
    assert model.gaps == []


def test_a_line_names_the_missing_values_and_not_all_the_others():
    draw = random.Random(0)
    for gets_call in (True, False):
        records = records_of([{"age": draw.choice([None, *draw.sample(range(18, 80), 2)])} for _ in range(900)])

        def value(inputs, action, gets_call=gets_call):
            return (inputs["age"][:, 1] > 0) == ((action == "call") == gets_call)

        assert [line.get("when") for line in rule_for(records, value, ["call", "none"])[0].rule] == [
            {"age": None},
            None,
        ]


def test_a_model_with_many_actions_is_cut_to_eight_lines_and_says_how_much_is_lost():
    records = records_of([{"shelf": f"shelf {row % 16}"} for row in range(3200)])
    found, _ = rule_for(records, lambda inputs, action: inputs["shelf"][:, int(action)], list(map(str, range(16))))
    assert len(found.rule) == 8
    assert found.agreement == pytest.approx(0.5, abs=0.05)


def test_the_feature_that_decides_is_found_among_many():
    rows = np.random.default_rng(0).normal(size=(1000, 60)).tolist()
    records = records_of([{f"f{place}": number for place, number in enumerate(row)} | {"x": sum(row)} for row in rows])
    found, _ = rule_for(records, calls_where_x_is_high)
    assert [list(line.get("when", ())) for line in found.rule] == [["x"], []]
    assert found.agreement > 0.97


def test_later_lines_serve_those_for_whom_an_action_is_not_eligible():
    lists = [[Offer("call"), Offer("coupon"), Offer("none")], [Offer("none"), Offer("coupon")], [Offer("coupon")]]
    records = records_of(points(900), eligible=lists * 300)
    found, _ = rule_for(records, lambda _, action: -ACTIONS.index(action) if action != "coupon" else -5)
    assert found.rule == [{"action": "call"}, {"action": "none"}, {"action": "coupon"}]
    assert found.agreement == 1


def test_the_rule_names_the_baseline_where_the_model_falls_back_on_it():
    records = records_of([{"x": row % 2} for row in range(400)])
    options = {"baseline_action": "wait", "supports": lambda inputs, _: inputs[:, 0] > 0}
    found, _ = rule_for(records, calls_where_x_is_high, **options)
    assert Rule.read(found.rule).decide(records)[:2].tolist() == ["wait", "call"]


def test_agreement_counts_rows_by_their_weight():
    contexts = [{"x": x, "tags": tags} for x in (0, 1) for tags in (["a"], ["b"], ["a", "b"])]
    records = records_of(contexts, counts=np.array([4500.0, 4500, 1000] * 2))
    # One condition cannot ask for two tags at once.
    found, _ = rule_for(records, lambda inputs, action: (inputs["tags"] > 0).all(axis=1) == (action == "call"))
    assert found.rule == [{"action": "coupon"}]
    assert found.agreement == pytest.approx(0.9, abs=0.02)


def test_an_earlier_rule_is_kept_only_while_it_fits():
    records = records_of(points(900))
    first, kept = rule_for(records, calls_where_x_is_high)
    idle_line = '[{"when": {"y": {"from": 99}}, "action": "coupon"}, '
    marked = {"model": kept["model"].model_copy(update={"text": idle_line + kept["model"].text[1:]})}
    assert rule_for(records, calls_where_x_is_high, earlier=marked)[0].rule[1:] == first.rule
    assert rule_for(records, lambda _, action: action == "none", earlier=marked)[0].rule == [{"action": "none"}]
    assert rule_for(records, calls_where_x_is_high, ["call", "none"], earlier=marked)[0].rule == first.rule


def test_a_small_update_keeps_the_rule_and_sees_a_new_action(monkeypatch):
    log = log_of(points(3000), slanted)
    with opened([*log, log[0] | {"action": "visit"}], UploadOptions(), Columns()) as read:
        table = pl.concat(chunk.read() for chunk in read.chunks)
    chunks = [Chunk(1, 3000, 3000, lambda: table[:3000]), Chunk(3001, 1, 1, lambda: table[3000:])]
    first = training.train(chunks[:1], PolicySettings())
    stored = training.Cursor.model_validate_json(first.checkpoint.cursor.model_dump_json())
    assert len(stored.rules) > 1  # the model's, and those of its twins

    monkeypatch.setattr("neuralcb.evaluation.as_rule.RuleSearch", None)
    report = training.train(
        chunks, PolicySettings(), training.Checkpoint.from_content(stored, first.checkpoint.content)
    ).report
    assert (report.refit, report.warnings) == (False, [])
    assert report.as_rule.rule == first.report.as_rule.rule
    assert report.as_rule.gain.estimate == pytest.approx(first.report.as_rule.gain.estimate, abs=0.02)
    assert [(gap.when, gap.actions) for gap in report.gaps] == [({}, ["visit"])]


def test_a_failed_search_costs_only_the_rule(monkeypatch):
    monkeypatch.setattr("neuralcb.evaluation.as_rule.RuleSearch", None)
    with pytest.warns(UserWarning, match="could not be put into a rule"):
        model = neuralcb.fit(log_of(points(30), slanted))
    assert (model.as_rule, model.gaps) == (None, [])


@examples(40)
@given(tables())
def test_a_written_condition_holds_for_exactly_the_records_that_the_search_meant(table):
    with opened(as_ndjson(table.records()), UploadOptions(), Columns()) as read:
        records = split(read.chunks, 0.0)[0].sample(table.rows, seed=0)
    encoder = encoder_for(records.contexts)
    for axis in Grid(encoder, records).all_axes():
        column, slots = ColumnValues(records.contexts, axis.name), np.arange(SLOTS)
        if column.has_arrays and find_feature(encoder, axis.name).type != "tags":
            continue  # a stray array holds two values, of which the search sees one
        choices = [slots == slot for slot in set(axis.codes.tolist()) - {OTHER}]
        choices += [slots < MISSING] if axis.edges else [axis.listable]
        for chosen in choices:
            condition = axis.condition(chosen)
            assert (read_condition(condition).holds(column) == chosen[axis.codes]).all(), (axis.name, condition)
            Rule.read([{"when": {axis.name: condition}, "action": "a"}, {"action": "a"}]).check(encoder, ["a"])
