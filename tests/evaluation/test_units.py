"""Rows that stand for many records, and units whose records depend on each other."""

from dataclasses import replace

import numpy as np
import pytest

from neuralcb.evaluation.behaviour import describe_choices
from neuralcb.evaluation.intervals import Mean
from neuralcb.evaluation.units import Units
from neuralcb.evaluation.weights import calibrated_weights
from neuralcb.records.log import Records
from tests.evaluation.handmade import crossed, encoder_for, fixed_model, judged, repeated, sign_model

MODEL = fixed_model(a=0.5, b=0.4)


def spelled_out(records):
    rows = np.arange(len(records)).repeat(records.counts.astype(int))
    return replace(records.take(rows), counts=np.ones(len(rows)))


def counted(*groups):
    """From (count, action, reward) and perhaps a propensity, with one row for each."""
    rows = repeated(*((1, *group[1:]) for group in groups))
    return replace(rows, counts=np.array([group[0] for group in groups], float))


def figures(value):
    if isinstance(value, dict):
        return [figure for part in value.values() for figure in figures(part)]
    return [pytest.approx(value, rel=1e-4, abs=1e-9) if isinstance(value, float) else value]


def assert_same(first, second):
    for figure, other in zip(*(figures(each.evaluation.model_dump()) for each in (first, second)), strict=True):
        assert figure == getattr(other, "expected", other)
    assert first.gain_p_value == pytest.approx(second.gain_p_value, rel=1e-2)
    assert first.worse_than_rival == second.worse_than_rival


def households(sizes, seed, *, keeps_action=True, lift=0.0):
    """Each has its own level of spending. `a` adds `lift`, so always taking it gains half of that."""
    random = np.random.default_rng(seed)
    unit = np.arange(len(sizes)).repeat(sizes)
    takes_a = random.random(len(sizes))[unit] < 0.5 if keeps_action else random.random(len(unit)) < 0.5
    rewards = random.normal(0.5, 1, len(sizes))[unit] + random.normal(0, 0.3, len(unit)) + lift * takes_a
    actions, propensities = np.where(takes_a, "a", "b").tolist(), np.full(len(unit), 0.5)
    return Records.of([{}] * len(unit), actions, rewards, propensities, units=unit.astype(np.uint64) + 1)


@pytest.mark.parametrize(
    "log",
    [
        counted((60, "a", 1, 0.25), (40, "a", 0, 0.25), (60, "b", 1, 0.75), (240, "b", 0, 0.75)),
        counted((10, "a", 1), (990, "a", 0), (50, "b", 1), (950, "b", 0)),
        counted((500, "a", 1, 1), (430, "a", 0, 1), (70, "b", 1, 1)),  # a gap
        counted((300, "a", 1, 0.1), (100, "b", 0, 0.9)),  # propensities that are too low
        counted((300, "a", 1, 0.8), (100, "b", 0, 0.8)),  # and too high
        counted((2, "a", 90), (100, "a", 1), (100, "b", 0)),  # no single reward outweighs the others
        counted((2, "a", 999_999), (100, "a", 1), (100, "b", 0)),  # errors
    ],
)
def test_a_weighted_log_is_judged_as_if_it_were_spelled_out(log):
    assert_same(judged(MODEL, log), judged(MODEL, spelled_out(log)))


@pytest.mark.parametrize("units", [1, 60])
def test_so_is_one_with_contexts_units_a_rival_and_unsupported_choices(units):
    random = np.random.default_rng(0)
    log = replace(
        crossed(400, seed=0, follows_rule=0.4),
        counts=random.integers(1, 12, 400).astype(float),
        units=random.integers(0, units, 400).astype(np.uint64),
    )
    first_input = encoder_for(log.contexts).encode(log.contexts).inputs[:, 0]
    model = replace(
        sign_model(log, "right", "left"), supports=lambda inputs, offer: inputs[:, 0] < np.quantile(first_input, 0.95)
    )
    model.rule = lambda inputs, offer: 0.5 + 0.1 * (offer.id == "right") * np.where(inputs[:, 0] > 0, 3, -1)
    rival = sign_model(log, "left", "right")
    weighted, whole = (judged(model, records, rival=rival) for records in (log, spelled_out(log)))
    assert weighted.evaluation.best_single_action
    assert weighted.evaluation.unsupported_share > 0
    assert_same(weighted, whole)
    described = [
        describe_choices(model, records, baseline_action=None, seed=0, quick=True)
        for records in (log, spelled_out(log))
    ]
    assert described[0] == described[1]


def test_rows_may_stand_for_more_records_than_memory_holds():
    log = counted((1e10, "a", 1), (99e10, "a", 0), (5e10, "b", 1), (95e10, "b", 0))
    report = judged(MODEL, log).evaluation
    assert (report.records, report.verdict) == (2e12, "worse")
    assert report.policy_value.high - 0.01 == pytest.approx(1.96 * (0.01 * 0.99 / 1e12) ** 0.5, rel=0.01)
    assert describe_choices(MODEL, log, baseline_action=None, seed=0, quick=True).model_shares == {"a": 1}


def test_units_of_one_record_change_nothing():
    log = households([1] * 300, seed=0)
    assert_same(judged(MODEL, log), judged(MODEL, replace(log, units=np.zeros(300, np.uint64))))


def test_copies_within_a_unit_add_no_certainty():
    once = households([1] * 300, seed=0)
    first, copied = (judged(MODEL, log).evaluation for log in (once, replace(once, counts=np.full(300, 40.0))))
    assert copied.gain.model_dump() == pytest.approx(first.gain.model_dump(), abs=0.002)
    assert (copied.records, copied.effective_sample_size) == (12_000, first.effective_sample_size)


@pytest.mark.parametrize(
    ("sizes", "keeps_action", "widest"),
    [
        ([10] * 200, True, 0.35),
        ([30] * 30, True, 1.1),
        ([60] * 12, False, 0.45),
        (np.geomspace(1, 40, 100).astype(int), True, 0.85),
    ],
)
def test_intervals_hold_the_truth_though_a_units_records_are_alike(sizes, keeps_action, widest):
    logs = [households(sizes, seed, keeps_action=keeps_action, lift=0.2) for seed in range(100)]
    reports = [judged(MODEL, log).evaluation for log in logs]
    gains = [report.gain for report in reports if report.gain]
    assert len(gains) >= 90
    assert np.mean([gain.low <= 0.1 <= gain.high for gain in gains]) >= 0.9
    assert np.median([gain.high - gain.low for gain in gains]) < widest
    assert np.mean([report.logged_value.low <= 0.6 <= report.logged_value.high for report in reports]) >= 0.9
    assert sum("propensities" in warning for report in reports for warning in report.warnings) <= 4


@pytest.mark.parametrize("sizes", [[50] * 3, [50] * 6, [500] + [5] * 20])
def test_a_few_units_or_one_that_holds_most_records_give_wide_intervals(sizes):
    logs = [households(sizes, seed) for seed in range(200)]
    means = [Mean(log.rewards, Units.of(log), log.rewards.min(), log.rewards.max()) for log in logs]
    assert np.mean([mean.low <= 0.5 <= mean.high for mean in means]) >= 0.92


def test_one_unit_proves_nothing():
    report = judged(MODEL, households([500], seed=0, keeps_action=False, lift=1)).evaluation
    assert (report.verdict, report.effective_sample_size) == ("not_identifiable", 1)
    assert report.logged_value.high - report.logged_value.low > 2
    assert "more units" in report.warnings[0]


def test_three_units_without_a_match_are_no_gap():
    unit = np.arange(23).repeat(100)
    matches, guesses = (unit >= 3) & (unit % 2 == 1), np.where(unit < 3, 0.4, 0.5)
    assert calibrated_weights(matches, guesses, Units.alone(2_300)).uncovered.any()
    assert not calibrated_weights(matches, guesses, Units(np.ones(2_300), unit.astype(np.uint64) + 1)).uncovered.any()
