import json
from types import SimpleNamespace

import pytest

from app.cli.explaining import show_explanation
from neuralcb.answers import AsRule, Gap, Interval
from tests.support.records import two_places

RULE = [
    {"when": {"plan": ["basic", None], "joined": {"below": "30 days"}}, "action": "off10"},
    {"action": "none"},
]


def rows_in(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def around(estimate):
    return None if estimate is None else Interval(estimate=estimate, low=estimate - 0.5, high=estimate + 0.5)


@pytest.fixture
def explained(capsys):
    def explain(rule=RULE, agreement=0.9, of_rule=1.5, of_model=2, gaps=()):
        as_rule = rule and AsRule(rule=rule, agreement=agreement, gain=around(of_rule))
        evaluation = SimpleNamespace(gain=around(of_model))
        show_explanation(SimpleNamespace(version=3, live=False, as_rule=as_rule, evaluation=evaluation, gaps=gaps))
        return "\n".join(rows_in(capsys.readouterr().out))

    return explain


def test_explain_shows_the_live_model_and_gives_the_same_as_json(command, places):
    ran, answer = command("explain", "-p", places.name), json.loads(command("explain", "-p", places.name, "--json").out)
    assert answer.keys() == {"version", "as_rule", "gaps"}
    first, last = answer["as_rule"]["rule"]
    assert {(first["when"]["place"], first["action"])} < {("shop", "gift"), ("phone", "discount")}
    assert ran.code == 0
    assert {
        "Who gets what under version 1 (live)",
        f"1 place is {first['when']['place']} {first['action']}",
        f"2 anyone else {last['action']}",
        "The rule agrees with the model on 100.0% of decisions.",
        "By these estimates, the rule keeps all of the model's gain.",
        "No group was found in which the log hardly tried an eligible action.",
    } <= set(rows_in(ran.out))


def test_a_gap_in_an_uploaded_log_is_shown(command, policy):
    policy.learn([each for each in two_places(400) if (each["context"]["place"], each["action"]) != ("phone", "gift")])
    assert "place is phone 33.3% gift" in rows_in(command("explain", 1, "-p", policy.name).out)


def test_a_policy_without_a_model_is_told_what_to_do(command, server):
    ran = command("explain", "-p", server.policy(promotion="manual").name)
    assert (ran.code, ran.out) == (1, "")
    assert "has no model to explain yet" in ran.err


def test_lines_and_gaps_are_put_in_words(explained):
    text = explained(
        gaps=[Gap(when={}, actions=["a", "b"], share=1), Gap(when={"vip": True}, actions=["c"], share=0.3)]
    )
    assert "version 3 (not live)" in text
    assert "1 plan is basic or missing, and joined is below 30 days ago off10\n2 anyone else none" in text
    assert "everyone 100.0% a and b\nvip is true 30.0% c" in text


def test_a_first_line_without_conditions_is_for_everyone(explained):
    assert "1 everyone call\n2 anyone else none" in explained([{"action": "call"}, {"action": "none"}])


@pytest.mark.parametrize(
    ("of_rule", "of_model", "words"),
    [
        (1.5, 2, "keeps 75% of"),
        (2.5, 2, "keeps all of"),
        (-1, 2, "keeps none of"),
        (0.2, 0.4, "no share of its gain to state"),
        (1, None, "no share of its gain to state"),
        (None, 2, "cannot tell what the rule would gain"),
    ],
)
def test_a_share_of_the_gain_is_stated_only_where_there_is_a_gain(explained, of_rule, of_model, words):
    assert words in explained(of_rule=of_rule, of_model=of_model)


def test_a_rule_that_often_disagrees_is_called_a_sketch(explained):
    assert ["sketch" in explained(agreement=agreement) for agreement in (0.6, 0.9)] == [True, False]


def test_a_version_from_before_there_were_gaps_is_no_all_clear(explained):
    text = explained(rule=None, gaps=None)
    assert "This version has no rule." in text
    assert "This version has no list of gaps." in text
    assert "No group was found" not in text
