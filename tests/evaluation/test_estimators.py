import numpy as np
import pytest

from neuralcb.evaluation.estimators import Unseen, WeightedRewards, gain_over_log, gain_over_other, value
from neuralcb.evaluation.units import Units
from neuralcb.evaluation.weights import Weights

UNSEEN = Unseen(errors=(-0.5, 0.5), rewards=(0.0, 1.0))


def weighted(rewards, expected, weights, uncovered=None):
    uncovered = np.zeros(len(rewards)) if uncovered is None else np.array(uncovered, float)
    return WeightedRewards(
        np.array(rewards, float),
        np.array(expected, float),
        Weights(np.array(weights, float), uncovered, Units.alone(len(rewards))),
    )


WORKED = weighted(rewards=[1, 0, 1, 0], expected=[0.5, 0.5, 0.2, 0.4], weights=[2, 0, 0, 4])


def test_a_worked_example():
    assert WORKED.direct == pytest.approx(1.6 / 4)
    assert WORKED.ips == pytest.approx(2 / 4)
    assert WORKED.self_normalised_ips == pytest.approx(2 / 6)
    assert WORKED.doubly_robust == pytest.approx(0.4 + (2 * 0.5 - 4 * 0.4) / 6)
    assert WORKED.weights.effective_sample_size == pytest.approx(36 / 20)


def test_terms_of_the_worked_example():
    # The correction is -0.1, and the weights scaled to average 1 are 4/3 and 8/3.
    assert WORKED.terms == pytest.approx([0.4 + 4 / 3 * 0.6, 0.4, 0.1, 0.3 - 8 / 3 * 0.3])
    assert value(WORKED, UNSEEN).estimate == pytest.approx(0.3)
    assert gain_over_log(WORKED, UNSEEN).estimate == pytest.approx(0.3 - 0.5)


def test_the_adverse_record_has_the_largest_weight_and_error():
    mean = value(WORKED, UNSEEN)
    assert (mean.lowest_term, mean.highest_term) == pytest.approx((0.3 - 4 / 3, 0.3 + 4 / 3))


def test_either_right_weights_or_right_expectations_are_enough():
    # The policy earns 1 in the first two contexts and 0 in the last four. The log matches it once in each kind.
    rewards, truth = [1, 9, 0, 9, 9, 9], [1, 1, 0, 0, 0, 0]
    right_weights, wrong_weights = [2, 0, 4, 0, 0, 0], [5, 0, 2, 0, 0, 0]
    assert weighted(rewards, [7, 7, 3, 3, 3, 3], right_weights).doubly_robust == pytest.approx(1 / 3)
    assert weighted(rewards, truth, wrong_weights).doubly_robust == pytest.approx(1 / 3)


def test_uncovered_choices_may_earn_anything_plausible():
    gapped = weighted([0.8, 0.8, 0.8, 0], [0.8] * 4, [1, 1, 1, 0], uncovered=[0, 0, 0, 1])
    assert gapped.bias((0.0, 1.0)) == pytest.approx((0.8 / 4, 0.2 / 4))


def test_records_on_which_two_policies_agree_dilute_the_gain():
    first, second = weighted([1, 0], [0.5, 0.5], [2, 0]), weighted([1, 0], [0.5, 0.5], [0, 2])
    assert gain_over_other(first, second, np.arange(2), Units.alone(10), UNSEEN).estimate == pytest.approx(2 / 10)
