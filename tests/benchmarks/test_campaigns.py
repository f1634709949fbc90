import numpy as np
import pytest

from benchmarks.campaigns import EFFECTS, KINDS, LOGGERS, REWARDS, make_campaign


def test_every_kind_has_the_stated_sizes():
    for kind in KINDS[::4]:
        campaign = make_campaign(*kind)
        assert 3_000 <= len(campaign.records) <= 30_000
        assert 2 <= len(campaign.actions) <= 6
        difference = np.sqrt(2 * campaign.test_means.var(axis=1, ddof=1).mean()) / campaign.reward_deviation
        assert difference == pytest.approx(campaign.effect_size, rel=0.25, abs=1e-9)
        assert campaign.effect_size == 0 if kind[0] == "none" else 0.1 <= campaign.effect_size <= 0.3
        assert campaign.test_means.mean(axis=1).std() > difference * campaign.reward_deviation


@pytest.mark.parametrize(("reward", "logger"), list(zip(REWARDS, LOGGERS, strict=True)))
def test_the_log_agrees_with_the_truth(reward, logger):
    campaign = make_campaign("flat", reward, logger, records=60_000, actions=2, effect_size=0.3, test_contexts=20_000)
    records, close = campaign.records, 0.04 * campaign.reward_deviation
    assert records.rewards.std() == pytest.approx(campaign.reward_deviation, rel=0.1)
    for column, action in enumerate(campaign.actions):
        weights = (np.array(records.actions) == action) / records.propensities
        assert weights.mean() == pytest.approx(1, abs=0.03)
        value = np.average(records.rewards, weights=weights)
        assert value == pytest.approx(campaign.test_means[:, column].mean(), abs=close)
        assert value - records.rewards.mean() == pytest.approx(campaign.gain(np.full(20_000, column)), abs=close)


@pytest.mark.parametrize("logger", ["targeted", "rollout"])
def test_plain_means_mislead_unless_the_logger_is_random(logger):
    def apparent_effect(logger):
        table = make_campaign("none", "score", logger, records=20_000, actions=2).table()
        return np.ptp(table.select("action", "reward").group_by("action").mean()["reward"].to_numpy())

    assert apparent_effect(logger) > 0.12 > 2 * apparent_effect("random")


@pytest.mark.parametrize("effect", EFFECTS)
def test_another_draw_is_another_log_from_the_same_truth(effect):
    first, second = (make_campaign(effect, "click", "targeted", draw=draw, records=500 + draw) for draw in (0, 1))
    assert np.array_equal(first.test_means, second.test_means)
    assert first.logger_suboptimality == second.logger_suboptimality
    assert first.records.actions != second.records.actions[:500]
    assert first.table().equals(make_campaign(effect, "click", "targeted", records=500).table())
    if effect != "none":
        assert (len(set(first.test_means.argmax(axis=1))) == 1) == (effect == "flat")
