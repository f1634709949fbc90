import numpy as np
import polars as pl
import pytest

from tests.records.reader import read

ROWS = 3_000
draw = np.random.default_rng(0)
ACTION = draw.choice(["a", "b", "c"], ROWS)
VISIT = (draw.random(ROWS) < 0.15).astype(int)
BOUGHT = VISIT * (draw.random(ROWS) < 0.1)
FLAG = (draw.random(ROWS) < 0.2).astype(int)
SIZE = draw.uniform(10, 100, ROWS).round(2)


def warnings(reward, action=ACTION, **columns):
    return read(pl.DataFrame({**columns, "action": action, "reward": reward}).write_csv()).warnings


@pytest.mark.parametrize(
    ("reward", "name", "column"),
    [
        (VISIT, "amount", BOUGHT * SIZE),
        (VISIT, "order", np.where(BOUGHT, "A-1", "")),
        (VISIT, "state", np.where(VISIT, "won", "lost")),
        (SIZE, "cents", SIZE * 100),
        (BOUGHT, "visited", VISIT),
    ],
)
def test_an_outcome_in_the_context_is_warned_of(reward, name, column):
    found = warnings(reward, flag=FLAG, **{name: column})
    assert f"'{name}' looks like an outcome" in found
    assert "'flag'" not in found


@pytest.mark.parametrize(
    ("reward", "action"),
    [
        ((ACTION == "a") == FLAG, ACTION),
        (FLAG * (ACTION == "a"), ACTION),
        (FLAG * VISIT, ACTION),
        (draw.random(ROWS) < np.where(FLAG, 0.9, 0.02), ACTION),
        (SIZE * np.where(ACTION == "a", 1, 0.95), ACTION),
        (FLAG, np.where(FLAG, "a", "b")),
    ],
    ids=["decides the action", "one action", "a condition", "strong", "scales the reward", "a rule wrote the log"],
)
def test_an_honest_strong_feature_is_not(reward, action):
    assert "outcome" not in warnings(reward, action, flag=FLAG, size=SIZE)


@pytest.mark.parametrize(
    "column", [ACTION != "a", np.char.upper(ACTION), np.where(ACTION == "a", "", SIZE.astype(str))]
)
def test_a_column_that_restates_the_action_is_warned_of(column):
    found = warnings(VISIT, flag=FLAG, treated=column)
    assert "'treated' restates the action" in found
    assert "'flag'" not in found


def test_a_rule_with_exceptions_and_actions_that_never_repeat_are_not():
    assert not warnings(VISIT, np.where(FLAG | BOUGHT, "a", "b"), flag=FLAG)
    assert not warnings(VISIT, np.arange(ROWS), flag=FLAG, same=np.ones(ROWS))
