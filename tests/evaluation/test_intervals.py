import numpy as np
import pytest
from scipy import stats

from neuralcb.evaluation.intervals import Mean
from neuralcb.evaluation.units import Units


def mean_of(terms, *ends, **options):
    return Mean(terms, Units.alone(len(terms)), *ends, **options)


def clicks(clicked, records):
    return mean_of(np.repeat([1.0, 0.0], [clicked, records - clicked]), 0, 1)


@pytest.mark.parametrize(("clicked", "records"), [(1, 100), (3, 6_000), (12, 6_000), (50, 100), (97, 100)])
def test_clicks_get_the_quantiles_of_a_beta_distribution(clicked, records):
    mean, silent = clicks(clicked, records), records - clicked
    assert mean.low == pytest.approx(stats.beta.ppf(0.025, clicked, silent + 0.5), rel=0.04)
    assert mean.high == pytest.approx(stats.beta.ppf(0.975, clicked + 0.5, silent), rel=0.04)


def test_no_clicks_do_not_mean_that_there_never_are_any():
    mean = clicks(0, 1_000)
    assert mean.low == 0
    assert mean.high == pytest.approx(stats.beta.ppf(0.975, 0.5, 1_000), rel=0.1)


def test_many_mild_terms_get_the_normal_interval():
    terms = np.random.default_rng(0).normal(0, 0.2, 20_000)
    mean, reach = mean_of(terms, -1, 1), 1.96 * stats.sem(terms)
    assert (mean.estimate - mean.low, mean.high - mean.estimate) == pytest.approx((reach, reach), rel=0.03)


def test_equal_terms_give_a_point():
    mean = mean_of(np.full(100, 0.3), 0.3, 0.3)
    assert (mean.low, mean.high, mean.p_value) == (0.3, 0.3, 0)
    assert mean_of(np.zeros(100), 0, 0).p_value == 1


def test_bias_widens_each_end_and_weakens_the_p_value():
    terms = np.random.default_rng(0).normal(0.03, 0.2, 1_000)
    plain, biased = mean_of(terms, -1, 1), mean_of(terms, -1, 1, bias_down=0.01, bias_up=0.02)
    assert (biased.low, biased.high) == pytest.approx((plain.low - 0.01, plain.high + 0.02))
    assert biased.p_value > 10 * plain.p_value


def test_widening_stretches_the_interval_and_the_p_value_alike():
    terms = np.random.default_rng(0).exponential(0.1, 2_000)
    plain, wide = (mean_of(terms, 0, 1, bias_down=0.001, widening=factor) for factor in (1, 1.5))
    assert wide.estimate == plain.estimate
    assert wide.estimate - wide.low == pytest.approx(1.5 * (plain.estimate - plain.low))
    assert wide.high - wide.estimate == pytest.approx(1.5 * (plain.high - plain.estimate))
    assert 0.025 < mean_of(terms - wide.low, -wide.low, 1, bias_down=0.001, widening=1.5).p_value < 0.03


def test_the_p_value_is_a_little_stricter_than_the_interval():
    terms = np.random.default_rng(0).exponential(0.1, 200)
    low = mean_of(terms, 0, 1).low
    assert 0.025 < mean_of(terms - low, -low, 0.5).p_value < 0.03


@pytest.mark.parametrize("rate", [0.005, 0.03, 0.5, 0.97, 0.995])
def test_p_values_hold_far_into_the_tail_however_skewed_the_terms(rate):
    """Every possible sample of two-valued terms with a true mean of 0, each with its exact chance."""
    records = 400
    counts = np.arange(records + 1)
    chances = stats.binom.pmf(counts, records, rate)
    counts, chances = counts[chances > 1e-14], chances[chances > 1e-14]
    p_values = np.array([mean_of(clicks(count, records).terms - rate, -rate, 1 - rate).p_value for count in counts])
    for level in (1e-2, 1e-4, 1e-6, 1e-9):
        assert chances[p_values < level].sum() < 1.1 * level
