"""A trial over time."""

from datetime import datetime
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from neuralcb.answers import Interval
from neuralcb.trials.report import widened_for_silence
from neuralcb.trials.sums import ONE, TrialSums
from neuralcb.trials.timeline import Totals
from neuralcb.trials.turns import gains_so_far
from neuralcb.wording import as_moment


class Period(NamedTuple):
    until: datetime
    decisions: int  # from the trial's start up to then, as is the gain
    gain: Interval | None
    model: float | None  # the group's mean reward within this period alone, as is the next
    control: float | None


def course_of(sums: TrialSums, whole: Interval | None) -> list[Period]:
    """The oldest first. `whole` is the trial's gain; while that cannot be told, neither can an earlier one."""
    stretches = sums.timeline.stretches
    ends = [*(stretch.since for stretch in stretches[1:]), sums.timeline.newest]
    counts = accumulate(stretch.decisions for stretch in stretches)
    return [
        Period(
            until=as_moment(end),
            decisions=count,
            gain=widened_for_silence(gain, sums, whole) if gain and whole else None,
            model=_mean(stretch.model),
            control=_mean(stretch.control),
        )
        for stretch, end, count, gain in zip(stretches, ends, counts, gains_so_far(sums), strict=False)
        if stretch.decisions
    ]


def _mean(group: Totals) -> float | None:
    return float(Fraction(group.rewards, group.decisions * ONE)) if group.decisions else None
