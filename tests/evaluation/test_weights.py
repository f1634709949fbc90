import numpy as np
import pytest

from neuralcb.evaluation import weights as weighing
from neuralcb.evaluation.units import Units


def logged_weights(matches, propensities):
    return weighing.logged_weights(matches, propensities, Units.alone(len(matches)))


def calibrated_weights(matches, guesses):
    return weighing.calibrated_weights(matches, guesses, Units.alone(len(matches)))


def matching(*groups):
    """From (records, matches) pairs."""
    return np.concatenate([np.arange(records) < matches for records, matches in groups])


def test_logged_weights_are_inverse_propensities_of_the_matches():
    weights = logged_weights(np.array([True, False, True]), np.array([0.5, 0.1, 0.8]))
    assert weights.values == pytest.approx([2, 0, 1.25])
    assert not weights.uncovered.any()


def test_a_log_without_chance_covers_only_what_it_did():
    assert logged_weights(matching((100, 93)), np.ones(100)).uncovered.tolist() == [0] * 93 + [1] * 7


@pytest.mark.parametrize(("matches", "uncovered"), [(25, 0), (10, 0.75)])
def test_a_shortfall_of_matches_is_a_gap_only_beyond_chance(matches, uncovered):
    weights = logged_weights(matching((4_000, matches)), np.full(4_000, 0.01))  # 40 are due
    assert weights.uncovered.mean() == pytest.approx(uncovered)


def test_calibration_replaces_guesses_by_shares_of_matches():
    matches = matching((100, 10), (100, 50))
    weights = calibrated_weights(matches, np.repeat([0.6, 0.99], 100))
    assert weights.values == pytest.approx(matches * np.repeat([10, 2], 100))


def test_guesses_in_the_wrong_order_are_pooled():
    matches = matching((100, 30), (100, 10))
    assert calibrated_weights(matches, np.repeat([0.1, 0.9], 100)).values == pytest.approx(matches * 5)


@pytest.mark.parametrize(("unmatched", "uncovered"), [(20, 0), (300, 300)])
def test_low_guesses_without_a_match_are_a_gap_only_beyond_chance(unmatched, uncovered):
    weights = calibrated_weights(matching((unmatched, 0), (200, 20)), np.repeat([0.01, 0.1], [unmatched, 200]))
    assert weights.uncovered.sum() == uncovered
    assert weights.values.sum() == pytest.approx(200 + unmatched - uncovered)


def test_rounding_noise_in_a_sorted_log_is_no_gap():
    weights = calibrated_weights(matching((500, 0), (500, 500)), np.linspace(0.5, 0.500001, 1_000))
    assert not weights.uncovered.any()


def test_no_match_covers_nothing():
    none, half = np.zeros(50, bool), np.full(50, 0.5)
    for weights in (logged_weights(none, half), calibrated_weights(none, half)):
        assert weights.uncovered.all()
        assert weights.effective_sample_size == 0
