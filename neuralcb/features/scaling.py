"""A scale for numbers that one absurd value cannot wreck, and that keeps heavy tails apart."""

import math

from neuralcb.features.feature import CLIP, Scale
from neuralcb.features.summaries import Band, NumberSummary

_TAIL_SHARE = 0.05  # on each side of the core
_ABSURD_GAP = 50  # in spans of the values further in
_HEAVY_TAILS = 3  # the deviation of all values, in typical distances
_SMALLEST_DEVIATION = 1e-100  # keeps every scaled number finite
_FAMILIAR_COUNT = 10  # an absurd value that comes this often is a code, such as 999999, and no surprise


def scale_for(summary: NumberSummary) -> Scale:
    """A scale without a column yet. Its gain is 0 if the numbers never varied."""
    bands = summary.in_order()
    if not bands:
        return Scale(None, 0.0, 0.0, 0.0, 0.0, 0.0)
    first, last = _core_of(bands)
    core = Band.joined(bands[first : last + 1])
    plausible = _without_absurd(bands, first, last)
    whole = Band.joined(plausible)
    seen = Band.joined(bands) if summary.size - whole.size >= _FAMILIAR_COUNT else whole
    if whole.deviation < _SMALLEST_DEVIATION:
        return Scale(None, whole.mean, 0.0, 0.0, seen.low, seen.high)
    typical = core.deviation or _typical_distance(plausible, core.mean)
    if whole.deviation > _HEAVY_TAILS * typical > _SMALLEST_DEVIATION:
        # A linear scale would press the typical values into a single point.
        squares = sum(band.size * math.asinh(_distance(band, core.mean) / typical) ** 2 for band in plausible)
        farthest = math.asinh(max(whole.high - core.mean, core.mean - whole.low) / typical)
        squash = min(1.0, math.sqrt(whole.size / squares), CLIP / farthest)
        return Scale(None, core.mean, 1 / typical, squash, seen.low, seen.high)
    return Scale(None, whole.mean, 1 / whole.deviation, 0.0, seen.low, seen.high)


def _distance(band: Band, centre: float) -> float:
    return math.hypot(band.mean - centre, band.deviation)


def _typical_distance(bands: list[Band], usual: float) -> float:
    """For a column that is nearly always `usual`: about the median distance of its other values."""
    others = sorted((_distance(band, usual), band.size) for band in bands if not band.low <= usual <= band.high)
    remaining = sum(size for _, size in others) / 2
    for distance, size in others:
        if (remaining := remaining - size) <= 0:
            return distance
    return 0.0


def _core_of(bands: list[Band]) -> tuple[int, int]:
    """The first and last of the bands that are left without the tails."""
    total = sum(band.size for band in bands)
    tail = max(_TAIL_SHARE * total, 1 if total >= 8 else 0)

    def bands_in_tail(from_outside: list[Band]) -> int:
        count = passed = 0
        while (passed := passed + from_outside[count].size) <= tail:
            count += 1
        return count

    return bands_in_tail(bands), len(bands) - 1 - bands_in_tail(bands[::-1])


def _without_absurd(bands: list[Band], first: int, last: int) -> list[Band]:
    """Grow outwards from the core, nearest band first, until a gap dwarfs everything inside it."""
    while first > 0 or last < len(bands) - 1:
        span = bands[last].high - bands[first].low
        below = bands[first].low - bands[first - 1].high if first > 0 else math.inf
        above = bands[last + 1].low - bands[last].high if last < len(bands) - 1 else math.inf
        if min(below, above) > _ABSURD_GAP * span > 0:
            break
        first, last = (first - 1, last) if below < above else (first, last + 1)
    return bands[first : last + 1]
