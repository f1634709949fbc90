import pytest

from neuralcb.wording import describe_condition, describe_line


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        (None, "missing"),
        (False, "false"),
        (["north", "east", None], "north, east or missing"),
        (list(range(100)), "0, 1, 2, 3, 4, 5 or 94 others"),
        ({"from": 0.1, "below": 0.4}, "at least 0.1 but below 0.4"),
        ({"below": "2024-01-01"}, "before 2024-01-01"),
        ({"from": "30 days"}, "at least 30 days ago"),
    ],
)
def test_a_condition_in_words(condition, words):
    assert describe_condition(condition) == words


def test_a_line_in_words():
    line = {"when": {"plan": "plus", "tickets": {"from": 2}}, "action": "call"}
    assert describe_line(line) == "if plan is plus, and tickets is at least 2: call"
    assert describe_line({"action": "none"}) == "otherwise: none"
