"""How a verdict's figures are put, so that its sentence and a page that shows them agree."""

from neuralcb.answers import Interval

THE_SAME = "the same as the logged decisions"  # in the summary where the gain is exactly 0


def precision_for(logged: Interval, gain: Interval | None) -> float:
    """Figures show two digits of this: all that the records can vouch for, but enough to show a small logged reward."""
    interval = gain or logged
    reach = interval.high / 2 - interval.low / 2 or abs(logged.estimate) / 100 or 1.0
    return min(reach, abs(logged.estimate)) if logged.low > 0 or logged.high < 0 else reach


def are_costs(logged: Interval, value: Interval | None) -> bool:
    """A cost is stored as a negative reward, and nobody says that a decision earns −4.99."""
    return logged.estimate < 0 and (value is None or value.estimate < 0)


def is_vague(logged: Interval, value: Interval, gain: Interval) -> bool:
    """Whether the doubt is larger than the reward itself, so that "about" some figure would mislead."""
    return gain.low < 0 < gain.high and value.high / 2 - value.low / 2 > abs(logged.estimate)
