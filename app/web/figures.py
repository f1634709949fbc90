"""Numbers and times as people read them, whether rewards are near 0.004 or near 40,000."""

import math
from collections.abc import Iterable
from datetime import datetime

from neuralcb.answers import Evaluation, Interval
from neuralcb.evaluation.phrasing import precision_for

NOTHING = "–"

_MOST_DECIMALS = 8
_SPARE_DECIMALS = 2
_LARGEST_IN_FULL = 1e12


def figure(value: float | None, precision: float, signed: bool = False) -> str:
    """Shows two digits of `precision`, so that figures with the same precision line up.

    A value that this would round to 0 gets its first digit, unless it is next to nothing. A 0 has no sign.
    """
    if value is None:
        return NOTHING
    decimals = max(0, 1 - math.floor(math.log10(precision))) if precision else 0
    if decimals > _MOST_DECIMALS or abs(value) >= _LARGEST_IN_FULL:
        return format(value, "+.3g" if signed and value else "z.3g").replace("-", "−")
    decimals = next((more for more in range(decimals, decimals + 1 + _SPARE_DECIMALS) if round(value, more)), decimals)
    return format(value, f"{'+' if signed and round(value, decimals) else ''}z,.{decimals}f").replace("-", "−")


def precision_of(evaluation: Evaluation) -> float:
    """So that figures have the digits of the verdict's sentence."""
    return precision_for(evaluation.logged_value, evaluation.gain)


def reach_of(interval: Interval | None) -> float:
    """Half its width, which is the precision of its figures."""
    return (interval.high / 2 - interval.low / 2 or abs(interval.estimate) / 100) if interval else 0.0


def amount(value: float) -> str:
    """Money or a count, which may be whole and may be a fraction of a cent."""
    if value >= _LARGEST_IN_FULL or 0 < value < 1:
        return f"{value:.3g}"
    return f"{value:,.2f}".removesuffix(".00")


def common_precision(values: Iterable[float | None]) -> float:
    """Gives the middle one of a column of figures three digits. The largest may be a freak."""
    sizes = sorted(abs(value) for value in values if value)
    return sizes[len(sizes) // 2] / 10 if sizes else 0.0


def percent(share: float) -> str:
    """Never rounds "hardly ever" to "never", or "nearly always" to "always"."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def setting_percent(share: float) -> str:
    """A share that somebody chose, such as 5% or 0.25%."""
    return f"{100 * share:.6g}%"


def count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}" if noun else f"{number:,}"


def moment(time: datetime) -> str:
    return f"{time.day} {time:%b %Y, %H:%M} UTC"
