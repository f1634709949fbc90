import subprocess
import sys

import numpy as np
import pytest
from pydantic import BaseModel, ValidationError

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.policy.rules import Rule
from neuralcb.records.log import Records
from neuralcb.records.values import Offer

MARCH_2024 = 1_709_251_200.0
OTHERWISE = {"action": "none"}


class Question(BaseModel):
    rule: Rule


def records_of(contexts, eligible=None):
    count = len(contexts)
    return Records.of(
        contexts, ["none"] * count, np.zeros(count), eligible=eligible, timestamps=np.full(count, MARCH_2024)
    )


def calling(when):
    return Rule.read([{"when": when, "action": "call"}, OTHERWISE])


@pytest.fixture(scope="module")
def customers():
    return records_of(
        [
            {
                "region": ["north", "south"][n % 2],
                "tickets": n % 4,
                "vip": n % 3 == 0,
                "joined": f"2023-{n % 12 + 1:02}-15",
                "likes": ["golf", "tea"][: n % 3],
                "vector": [n % 5, 0.5],
                "email": f"{n}@example.com",
            }
            for n in range(60)
        ]
    )


@pytest.fixture(scope="module")
def encoder(customers):
    statistics = FeatureStatistics()
    statistics.add(customers.contexts)
    return statistics.encoder({})


@pytest.mark.parametrize(
    ("condition", "holds_for", "not_for"),
    [
        ("north", ["north", " north "], ["North", None, 1]),
        (["north", None], ["north", None, "n/a"], ["south"]),
        (None, [None, ""], [0, False, "unknown", []]),
        ("11", [11, 11.0, "11", "$11.00"], ["011", 12]),
        ("02134", ["02134"], [2134]),
        ("TRUE", [True], [False, None, "yes"]),
        (12345678901234567, ["12345678901234567"], ["12345678901234568"]),
        ({"from": "$5", "below": 10}, [5, "9.99"], [10, 4.9, None, "unknown"]),
        ({"below": "12%"}, ["11%", -3], [0.12]),
        ("golf", [["tea", "golf"], "golf"], [["tea"], [], None]),
        ({"from": "2024-01-31"}, ["2024-01-31", "13/02/2024", 20240201], ["30/01/2024", "never"]),
        ({"below": "30 days"}, ["2024-02-01", "2024-04-01"], ["2024-01-31", None]),
    ],
)
def test_a_condition_reads_values_as_the_log_does(condition, holds_for, not_for):
    records = records_of([{"x": value} for value in holds_for + not_for])
    assert calling({"X ": condition}).decide(records).tolist() == ["call"] * len(holds_for) + ["none"] * len(not_for)


@pytest.mark.parametrize("when", [{"Address.City": "Oslo"}, {"address": {"city": "Oslo"}}])
def test_a_nested_feature_has_either_spelling(when):
    records = records_of([{"address": {"city": "Oslo"}}, {"address": {"city": "Rome"}}])
    assert calling(when).decide(records).tolist() == ["call", "none"]


def test_the_first_line_that_holds_and_is_eligible_decides():
    rule = Rule.read([{"when": {"x": {"from": 2}, "y": "a"}, "action": "call"}, {"action": 10}, OTHERWISE])
    contexts = [{"x": 2, "y": "a"}, {"x": 2, "y": "b"}] + [{"x": 2, "y": "a"}] * 3
    eligible = [None, None, [Offer("none"), Offer("10")], [Offer("none")], [Offer("other")]]
    assert rule.decide(records_of(contexts, eligible)).tolist() == ["call", "10", "10", "none", None]
    assert not len(rule.decide(records_of([])))


def test_as_a_field_it_is_written_as_it_is_read():
    lines = [{"when": {"a": ["x", None], "b": {"from": 0.5}, "c": {"below": "7 days"}, "d": True}, "action": "call"}]
    question = Question(rule=[*lines, OTHERWISE])
    assert question.model_dump() == {"rule": [*lines, OTHERWISE]}
    assert Question.model_validate_json(question.model_dump_json()) == question
    assert Question(rule=7).model_dump() == {"rule": [{"action": "7"}]}
    for mode in ("validation", "serialization"):
        assert Question.model_json_schema(mode=mode)["properties"]["rule"]["anyOf"][0]["maxItems"] == limits.RULE_LINES


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("call", "expected an object"),
        ({"if": {"x": 1}, "action": "call"}, "'if' is unknown"),
        ({"when": {"x": 1}}, "needs an `action`"),
        ({"when": "x > 1", "action": "call"}, "`when` is an object"),
        ({"when": {"x": []}, "action": "call"}, "'x', the list is empty"),
        ({"when": {"x": {}}, "action": "call"}, "needs `from` or `below`"),
        ({"when": {"x": [{"from": 1}]}, "action": "call"}, "a line of its own"),
        ({"when": {"x": {"from": 1, "to": 2}}, "action": "call"}, "'to' is unknown"),
        ({"when": {"x": {"from": 2, "below": 2}}, "action": "call"}, "range is empty"),
        ({"when": {"x": {"from": "north"}}, "action": "call"}, "cannot end at 'north'"),
        ({"when": {"x": {"from": "01/02/2024"}}, "action": "call"}, "not a clear date"),
        ({"when": {"x": {"from": 1, "below": "2024-01-01"}}, "action": "call"}, "both ends"),
        ({"when": {"x": float("inf")}, "action": "call"}, "finite"),
        ({"when": {"x": 1, "X": 2}, "action": "call"}, "two conditions"),
    ],
)
def test_a_mistake_in_shape_names_its_line_and_cause(line, cause):
    with pytest.raises(ValidationError, match=f"line 2: .*{cause}"):
        Question(rule=[OTHERWISE, line, OTHERWISE])


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ([], "a list of lines"),
        (OTHERWISE, "a list of lines"),
        ([{"when": {"x": 1}, "action": "call"}], "line 1 is the last"),
        ([OTHERWISE] * (limits.RULE_LINES + 1), "at most 100 lines"),
        ([{"when": {"x": list(range(limits.RULE_VALUES)), "y": 1}, "action": "call"}, OTHERWISE], "at most 10,000"),
    ],
)
def test_a_rule_is_refused_for_its_whole_shape_or_size(rule, cause):
    with pytest.raises(ValidationError, match=cause):
        Question(rule=rule)


@pytest.mark.parametrize(
    ("when", "cause"),
    [
        ({"tikets": 2}, "'tikets'.*Did you mean 'tickets'"),
        ({"zzz": 2}, "The log has 'region', "),
        ({"tickets": {"above": 2}}, "'tickets.above'.*`from` and `below`"),
        ({"tickets": ">2"}, "never '>2'"),
        ({"vip": "yes"}, "true or false"),
        ({"region": {"from": 2}}, "holds text"),
        ({"tickets": {"from": "2024-01-01"}}, "holds numbers"),
        ({"joined": {"from": 30}}, "30 days"),
        ({"likes": {"from": 1}}, "no ranges"),
        ({"vector": 1}, "embedding"),
    ],
)
def test_a_condition_that_cannot_mean_anything_is_refused(encoder, when, cause):
    with pytest.raises(Invalid, match=f"Line 1 .*{cause}") as refusal:
        calling(when).check(encoder, ["call", "none"])
    assert (refusal.value.code, refusal.value.members) == ("bad_rule", {"line": 1})


def test_an_unknown_action_is_refused_with_the_nearest(encoder):
    with pytest.raises(Invalid, match=r"'cal'.*Did you mean 'call'"):
        Rule.read("cal").check(encoder, ["call", "none"])


def test_a_sound_rule_passes_in_silence_even_on_an_ignored_column(encoder, customers):
    rule = calling({"email": "4@example.com", "joined": {"from": "30 days"}, "likes": "golf", "vip": False})
    rule.check(encoder, ["call", "none"])
    assert rule.unmatched(customers) == []
    assert np.flatnonzero(rule.decide(customers) == "call").tolist() == [4]


def test_values_and_lines_that_match_no_record_get_warnings(customers):
    whens = [{"region": ["nort", "south"]}, {"tickets": {"from": 9}}, {"region": "south"}]
    typo, empty, hidden = Rule.read([*({"when": when, "action": "call"} for when in whens), OTHERWISE]).unmatched(
        customers
    )
    assert typo == "Line 1 of the rule: In no record is 'region' 'nort'. Did you mean 'north'?"
    assert "Line 2" in empty
    assert "No record meets" in empty
    assert "Line 3" in hidden
    assert "an earlier line" in hidden


def test_a_warning_does_not_give_an_id_away(customers):
    assert "Did you mean" not in calling({"email": "4@example.org"}).unmatched(customers)[0]


@pytest.mark.parametrize(("module", "heavy"), [("policy.rules", {"scipy", "torch"}), ("wording", {"numpy"})])
def test_it_imports_nothing_heavy(module, heavy):
    check = f"import sys, neuralcb.{module}; assert not sys.modules.keys() & {heavy}"
    subprocess.run([sys.executable, "-c", check], check=True)
