import pytest

from neuralcb.settings import PolicySettings


@pytest.mark.parametrize(
    ("stored", "judge_on"),
    [
        ({}, "all"),
        ({"holdout": 0.15}, "all"),
        ({"holdout": 0.0}, "holdout"),
        ({"holdout": 0.3}, "holdout"),
        ({"holdout": 0.15, "judge_on": "holdout"}, "holdout"),
    ],
    ids=str,
)
def test_stored_settings_hold_out_only_if_somebody_asked(stored, judge_on):
    assert PolicySettings.from_stored(stored).judge_on == judge_on


def test_another_way_of_judging_needs_a_refit():
    assert not PolicySettings().learns_like(PolicySettings(judge_on="holdout"))
