"""A short run of `benchmarks/coverage.py`: whole fits, judged against the truth."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.coverage import SITUATIONS, SimulatedWorld, measure

BY_NAME = {situation.name: situation for situation in SITUATIONS}


def shares(name, runs):
    world = SimulatedWorld(replace(BY_NAME[name], records=1_200), seed=0)
    results = [measure(world, run) for run in range(runs)]
    return {figure: np.mean([found.get(figure, 0) for found in results]) for figure in set().union(*results)}


@pytest.mark.parametrize("name", ["A/B test", "weights of 10, estimated"])
def test_intervals_hold_the_truth_and_are_narrow_enough_to_use(name):
    found = shares(name, runs=12)
    assert min(found["logged_value"], found["policy_value"], found["gain"]) > 0.8
    assert found["width"] < 0.4
    assert found["true_gain"] < 0.15 or found["better"] > 0.8


def test_no_gain_is_claimed_where_actions_are_alike():
    assert shares("no effect, estimated", runs=12)["better"] < 0.1


def test_a_rule_written_log_is_not_identified():
    assert shares("no exploration, estimated", runs=3)["identified"] == 0
