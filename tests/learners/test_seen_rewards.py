from dataclasses import astuple

import numpy as np
import pytest

from neuralcb.learners import seen_rewards
from neuralcb.learners.reward_scale import RewardScale
from neuralcb.learners.reward_tails import RewardTails

REWARDS = {
    "clicks": lambda draw: (draw.random(30_000) < 0.01).astype(float),
    "sales": lambda draw: draw.lognormal(3, 1, 30_000) * (draw.random(30_000) < 0.2),
    "far from 0": lambda draw: draw.normal(1e4, 1, 30_000),
    "huge": lambda draw: draw.normal(0, 1e140, 30_000),
}


@pytest.mark.parametrize("kind", REWARDS)
def test_a_long_log_gets_its_scale_from_few_values(monkeypatch, kind):
    monkeypatch.setattr(seen_rewards, "_MOST_ROWS", 2_000)
    draw, seen = np.random.default_rng(0), seen_rewards.SeenRewards()
    rewards, counts = REWARDS[kind](draw), draw.integers(1, 4, 30_000).astype(float)
    rewards[7] = 1e10 * np.abs(rewards).max()
    tails = RewardTails().added(rewards, counts)
    assert tails.errors == counts[7]
    for part in zip(np.split(rewards, 30), np.split(counts, 30), strict=True):
        seen.add(*part)
    assert len(seen.sound(tails)[0]) < 4_000
    whole = RewardScale.of(np.delete(rewards, 7), np.delete(counts, 7))
    assert astuple(RewardScale.of(*seen.sound(tails))) == pytest.approx(astuple(whole), rel=1e-9)
