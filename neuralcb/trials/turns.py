"""Whether a trial's gain has turned: its newest decisions show another gain than those before them."""

from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from neuralcb.answers import Interval
from neuralcb.trials.sequences import as_interval, squared_reach
from neuralcb.trials.sums import REWARD, TrialSums
from neuralcb.trials.timeline import Stretch, Totals

_FEWEST_IN_A_GROUP = 100  # decisions, on each side of a turn
_SQUARED_BAR = Fraction(13, 10) ** 2  # in half-widths of the interval: about 4 standard errors, since many are tried


class Turn(NamedTuple):
    since: float
    gain: Interval  # from then on


def latest_turn(sums: TrialSums) -> Turn | None:
    if not (widening := _widening(sums)):
        return None
    period = whole = (endings := sums.timeline.endings())[0]
    while later := _strongest_turn(period, endings, whole, widening):
        period = later
    return None if period is whole else period_since(sums, period.since)


def period_since(sums: TrialSums, time: float) -> Turn | None:
    """From the first stretch that begins then or later. None if that leaves too few decisions."""
    endings, widening = sums.timeline.endings(), _widening(sums)
    period = next((each for each in endings if each.since >= time), None)
    if not (widening and period and _is_large_enough(period)):
        return None
    return Turn(period.since, as_interval(_gain(period), widening * _variance(period, endings[0])))


def gains_so_far(sums: TrialSums) -> list[Interval | None]:
    """The gain from the trial's start to the end of each stretch. None while a group has too few decisions."""
    widening, so_far = _widening(sums), list(accumulate(sums.timeline.stretches, Stretch.joined))
    return [
        as_interval(_gain(each), widening * _variance(each, so_far[-1]))
        if widening and _is_large_enough(each)
        else None
        for each in so_far
    ]


def _widening(sums: TrialSums) -> Fraction | None:
    """How much the trial's units, its skew and its being read again and again multiply the variance of a gain."""
    endings = sums.timeline.endings()
    if not endings or not _is_large_enough(whole := endings[0]) or not (variance := _variance(whole, whole)):
        return None
    return (squared_reach(sums.answered, REWARD) or 0) / variance


def _strongest_turn(period: Stretch, endings: list[Stretch], whole: Stretch, widening: Fraction) -> Stretch | None:
    strongest, found = _SQUARED_BAR * widening, None
    for after in endings:
        if after.since > period.since and _is_large_enough(after) and _is_large_enough(before := period.until(after)):
            surprise = (_gain(after) - _gain(before)) ** 2 / (_variance(after, whole) + _variance(before, whole))
            if surprise > strongest:
                strongest, found = surprise, after
    return found


def _is_large_enough(stretch: Stretch) -> bool:
    return min(stretch.model.decisions, stretch.control.decisions) >= _FEWEST_IN_A_GROUP


def _gain(stretch: Stretch) -> Fraction:
    model, control = (Fraction(group.rewards, group.decisions) for group in (stretch.model, stretch.control))
    return model - control


def _variance(stretch: Stretch, whole: Stretch) -> Fraction:
    """Of its gain, were decisions independent. A group that had no large reward is no steadier than the trial."""
    usual = _spread(whole.model.plus(whole.control))
    model, control = (max(_spread(group), usual) / group.decisions for group in (stretch.model, stretch.control))
    return model + control


def _spread(group: Totals) -> Fraction:
    return Fraction(group.squares * group.decisions - group.rewards**2, group.decisions**2)
