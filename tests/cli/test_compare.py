import json
from pathlib import Path

import pytest

BY_PLACE = json.dumps([{"when": {"place": "shop"}, "action": "gift"}, {"action": "discount"}])


def test_the_answer_is_told_in_sentences_and_tables(command, places):
    limits = ("--cost", "gift=2", "--budget", 50, "--list-size", 100)
    ran = command("compare", "-p", places.name, "--against", "discount", "--by", "place", *limits)
    assert ran.code == 0, ran.err
    lines = [line.split() for line in ran.out.splitlines()]
    assert "the model within the limits raises the reward by about 0.2" in ran.out
    assert "Over 100 decisions, the gain is 2" in ran.out
    assert "What each budget buys, over 100 decisions" in ran.out
    assert ["shop", "100", "better"] in [line[:3] for line in lines]


def test_a_rule_comes_as_text_or_from_a_file(command, places):
    Path("mine.json").write_text(BY_PLACE, "utf-8-sig")
    typed, saved = (command("compare", "-p", places.name, "--rule", rule, "--json") for rule in (BY_PLACE, "mine.json"))
    assert json.loads(typed.out) == json.loads(saved.out)
    assert json.loads(typed.out)["gain"]["estimate"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--rule", "[{"), "--rule is not valid JSON"),
        (("--against", "absent.json"), "absent.json"),
        (("--rule", "gfit"), "Did you mean 'gift'?"),
        (("--cost", "gift=1", "--budget", 5), "--list-size"),
    ],
)
def test_a_mistake_is_named(command, places, flags, words):
    ran = command("compare", "-p", places.name, *flags)
    assert ran.code == 1
    assert words in ran.err
