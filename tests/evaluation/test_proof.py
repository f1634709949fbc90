import numpy as np
from scipy.special import ndtr

from neuralcb.evaluation.proof import Looks
from neuralcb.records.log import Records
from tests.evaluation.handmade import fixed_model, judged

MODEL = fixed_model(a=0.31, b=0.3)
SIZES = np.geomspace(100, 3_000, 15).astype(int)


def p_values_of_a_growing_log(lift, seed):
    random = np.random.default_rng(seed)
    takes_a = random.random(3_000) < 0.5
    rewards = random.random(3_000) < 0.3 + lift * takes_a
    log = Records.of([{}] * 3_000, np.where(takes_a, "a", "b").tolist(), rewards, np.full(3_000, 0.5))
    return [judged(MODEL, log.take(np.arange(size))).gain_p_value for size in SIZES]


def looks_at(sizes, kept=np.inf):
    """At a log that has received this many records, and keeps the newest."""
    looks = Looks()
    return [looks := looks.one_more(size, min(size, kept)) for size in sizes]


def ever_proven(p_values):
    return any(looks.proves(p_value or 1) for looks, p_value in zip(looks_at(SIZES), p_values, strict=True))


def test_looking_again_and_again_at_noise_proves_nothing():
    histories = [p_values_of_a_growing_log(lift=0, seed=seed) for seed in range(40)]
    assert sum(map(ever_proven, histories)) <= 2
    assert (
        sum(min(p_value or 1 for p_value in history) < 0.025 for history in histories) >= 4
    )  # a fixed threshold would have been fooled


def test_a_real_gain_is_proven():
    assert all(ever_proven(p_values_of_a_growing_log(lift=0.12, seed=seed)) for seed in range(3))


HOURLY_FOR_A_YEAR = range(1_000, 877_000, 100)


def false_promotions(z_scores):
    """The share of these histories, (policies, looks), in which some look passes."""
    p_values, looks = ndtr(-z_scores), looks_at(HOURLY_FOR_A_YEAR)
    return np.mean([any(looks[n].proves(history[n]) for n in np.flatnonzero(history < 0.05)) for history in p_values])


def test_a_year_of_hourly_looks_seldom_promotes_a_model_that_gains_nothing():
    """Independent looks, as at fresh samples of a long log, are the luckiest kind."""
    noise, sizes = np.random.default_rng(0).normal(size=(1_000, len(HOURLY_FOR_A_YEAR))), np.array(HOURLY_FOR_A_YEAR)
    assert 0.03 < false_promotions(noise) < 0.065
    on_the_same_records = np.cumsum(noise * np.sqrt(np.diff(sizes, prepend=0)), axis=1) / np.sqrt(sizes)
    assert false_promotions(on_the_same_records) < 0.05


def test_after_a_year_of_looks_a_clear_gain_can_still_be_proven():
    for kept in (np.inf, 100_000):
        assert any(looks.proves(ndtr(-4.5)) for looks in looks_at(HOURLY_FOR_A_YEAR, kept)[-2_500:])


def test_looks_at_nearly_the_same_records_share_a_round():
    counted = [(looks.rounds, looks.in_round) for looks in looks_at([900, 900, 1_199, 1_200])]
    assert counted == [(1, 1), (1, 2), (1, 3), (2, 1)]
    assert [Looks(1, 1).proves(p_value) for p_value in (0.012, 0.013)] == [True, False]
