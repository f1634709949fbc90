import json

import numpy as np
import pytest

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.evaluation.edges import round_edge
from neuralcb.evaluation.groups import groups_by
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.policy.rules import Rule
from neuralcb.records.log import Records

COUNT = 2_000
DRAW = np.random.default_rng(0)
DATES = (np.datetime64("2019-01-01") + DRAW.integers(0, 1_800, COUNT)).astype(str).tolist()


def grouped(values, name="X", types={}, timed=False):  # noqa: B006
    """The groups' values, having checked that they share out the records, as a rule would."""
    times = np.full(len(values), 1.71e9) if timed else None
    records = Records.of(
        [{"x": value} for value in values], ["a"] * len(values), np.zeros(len(values)), timestamps=times
    )
    statistics = FeatureStatistics()
    statistics.add(records.contexts)
    groups = groups_by(statistics.encoder(types), records, name)
    assert sorted(np.concatenate([rows for _, rows in groups])) == list(range(len(values)))
    for value, rows in groups:
        rule = Rule.read([{"when": {"x": json.loads(json.dumps(value))}, "action": "in"}, {"action": "out"}])
        assert len(rows)
        assert np.flatnonzero(rule.decide(records) == "in").tolist() == rows.tolist()
    return [value for value, _ in groups]


def test_values_are_spelled_as_in_the_log():
    assert grouped(["south", "north", "north", None]) == ["north", "south", None]
    assert json.dumps(grouped([3.0, 1.0, 3.0, 2.5])) == "[1, 2.5, 3]"
    assert json.dumps(grouped([True, False])) == "[false, true]"


@pytest.mark.parametrize("types", [{}, {"x": "ignore"}])
def test_many_numbers_fall_into_ranges_with_round_edges(types):
    ranges = [{"below": 0.2}, {"from": 0.2, "below": 0.4}, {"from": 0.4, "below": 0.6}, {"from": 0.6, "below": 0.8}]
    values = [*np.linspace(0, 1, COUNT).tolist(), None, "unknown"]
    assert grouped(values, types=types) == [*ranges, {"from": 0.8}, "unknown", None]


def test_a_number_that_most_records_share_is_kept_apart():
    assert grouped([0] * 1_900 + DRAW.integers(20, 500, 100).tolist())[0] in ({"below": 10}, {"below": 20})


def test_dates_fall_into_ranges_of_age_or_else_of_the_calendar():
    assert grouped(DATES, timed=True)[0] == {"below": "500 days"}
    assert grouped(DATES)[0] == {"below": "2020-01-01"}


def test_the_rarest_values_share_the_last_group():
    groups = grouped([f"city {n}" for n in range(70) for _ in range(100 - n)] + [None])
    assert len(groups) == limits.GROUPS
    assert groups[0] == "city 0"
    assert groups[-1] == [f"city {n}" for n in range(limits.GROUPS - 2, 70)]


@pytest.mark.parametrize(
    ("values", "name", "cause"),
    [
        ([1, 2], "xx", "'xx'.*Did you mean 'x'"),
        ([["a", "b"], ["a"]], "x", "arrays"),
        ([f"u{n}" for n in range(100)], "x", "like ids"),
    ],
)
def test_an_unknown_or_ungroupable_feature_is_refused(values, name, cause):
    with pytest.raises(Invalid, match=cause):
        grouped(values, name)


@pytest.mark.parametrize(
    ("low", "high", "edge"),
    [
        (0.27, 0.33, 0.3),
        (1, 2, 2),
        (-3, 7, 0),
        (-17, -12, -15),
        (930, 1_400, 1_000),
        (0, 1e-300, 1e-300),
        (1, 1e300, 1e100),
    ],
)
def test_an_edge_is_the_roundest_number_that_fits(low, high, edge):
    assert round_edge(low, high) == edge
