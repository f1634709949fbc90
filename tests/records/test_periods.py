import numpy as np

from neuralcb.records.periods import Periods

DAY = 86_400.0


def test_periods_hold_equally_many_records_and_undated_ones_stand_apart():
    times = np.append(DAY * np.arange(400) ** 2, [np.nan] * 7)
    periods = Periods.of(times, np.ones(407), most=4)
    assert np.abs(np.bincount(periods.places(times)) - [100, 100, 100, 100, 7]).max() <= 1


def test_later_times_get_periods_of_their_own_and_earlier_ones_keep_theirs():
    times, later = DAY * np.arange(41), DAY * np.array([41, 42, 55, 900])
    periods = Periods.of(times, np.ones(41), most=4)
    extended = periods.extended(later)
    assert extended.places(times).tolist() == periods.places(times).tolist()
    assert extended.places(later).tolist() == [4, 4, 5, 6]
    assert extended.extended(later) == extended


def test_a_log_without_times_has_no_periods():
    times = np.full(3, np.nan)
    assert len(Periods.of(times, np.ones(3)).extended(times)) == 0
