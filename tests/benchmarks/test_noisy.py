from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.campaigns import make_campaign
from benchmarks.comparison import kept
from benchmarks.noisy import METHODS, Result, effect_figures, main, measure_product, report, verdict_figures
from neuralcb.answers import Interval


@pytest.fixture(scope="module")
def campaign():
    return make_campaign("smooth", "score", "targeted", records=3_000, actions=3, effect_size=0.6, test_contexts=300)


def evaluation(verdict, low, high):
    return SimpleNamespace(verdict=verdict, gain=Interval(estimate=(low + high) / 2, low=low, high=high))


def test_a_verdict_is_held_against_the_true_gain(campaign):
    best, worst = campaign.test_means.argmax(axis=1), campaign.test_means.argmin(axis=1)
    claim = evaluation("better", 0.001, 2 * campaign.gain(best))
    found, invented = verdict_figures(campaign, best, claim), verdict_figures(campaign, worst, claim)
    assert (found["gain_found"], found["gain_held"], found.get("gain_invented")) == (1, 1, None)
    assert (invented.get("gain_found"), invented["gain_held"], invented["gain_invented"]) == (None, 0, 1)
    assert verdict_figures(campaign, best, None) == {"gain_missing": 1, "gain_found": 0}


def test_an_effect_is_held_against_the_first_action_whose_own_column_does_not_count(campaign):
    true, margin = campaign.test_means - campaign.test_means[:, :1], 0.1 * campaign.reward_deviation
    missed = true + np.array([0, 0, 2 * margin])
    figures = effect_figures(campaign, missed - margin, missed + margin)
    assert figures == pytest.approx({"effect_held": 0.5, "effect_width": 0.2})


def test_a_campaign_counts_only_towards_the_figures_that_it_gives():
    results = [
        Result(("none", "click"), {"neuralcb": {"regret": np.nan, "effect_held": 1.0}}),
        Result(("flat", "click"), {"neuralcb": {"regret": 0.2, "effect_held": 0.5, "gain_found": 1.0}}),
        Result(("peak", "score"), {"neuralcb": {"regret": 0.4, "effect_held": 0.0}}),
    ]
    lines = report(results).splitlines()
    assert {"| **All** | 2 | 0.300 |", "| Reward: click | 1 | 0.200 |"} <= set(lines)
    assert "| A true gain is called `better` | 1 | 100% |" in lines
    assert "| An effect's interval holds the truth | 3 | 50% |" in lines


def test_the_product_is_measured_through_the_library(campaign):
    figures = measure_product(campaign, propensities=True)
    assert figures["regret"] < 0.6
    assert figures["bound_width"] > 0
    assert 0 < figures["gain_width"] < 1


def test_figures_are_kept_until_the_log_changes(campaign, tmp_path):
    other = make_campaign("flat", "click", "random", records=100)
    assert kept(tmp_path, "tool", campaign, lambda: {"regret": 0.1}) == {"regret": 0.1}
    assert kept(tmp_path, "tool", campaign, lambda: {"regret": 0.2}) == {"regret": 0.1}
    assert kept(tmp_path, "tool", other, lambda: {"regret": 0.3}) == {"regret": 0.3}


def test_every_other_tool_finds_a_large_effect(campaign):
    pytest.importorskip("econml")
    from benchmarks.peers.uplift import UpliftPeers

    peers = UpliftPeers(campaign)
    choices = [peers.t_learner(), peers.s_learner(), peers.doubly_robust_ridge(), peers.causal_forest()[0].argmax(1)]
    assert max(map(campaign.regret, choices)) < 0.4
    assert set(peers.single_action()) == {campaign.test_means.mean(axis=0).argmax()}


def test_the_command_has_a_column_for_each_method(tmp_path, capsys):
    pytest.importorskip("econml")
    main(["flat", "click", "rollout", "--records", "600", "--out", str(tmp_path)])
    assert f"| Mean regret | Logs | {' | '.join(METHODS.values())} |" in capsys.readouterr().out
