"""Round numbers and dates at which to cut a feature into ranges."""

import math
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from neuralcb.features.column_values import Measure
from neuralcb.features.values import LARGEST_NUMBER, Numbers
from neuralcb.records.values import Value, plain_number

_DAY = 86_400


def round_edge(low: float, high: float, measure: Measure = "number") -> float:
    """The roundest edge above `low` and no higher than `high`; of equally round ones, the nearest to the middle."""
    low, high = max(float(low), -LARGEST_NUMBER), min(float(high), LARGEST_NUMBER)
    if low >= high:
        return high
    if measure != "date" and low < 0 <= high:
        return 0.0
    edges = _dates_near((low + high) / 2) if measure == "date" else _numbers_near(low, high)
    return next((edge for edge in edges if low < edge <= high), high)


def _numbers_near(low: float, high: float) -> Iterator[float]:
    middle, largest = (low + high) / 2, math.ceil(math.log10(max(abs(low), abs(high))))
    for power in range(largest, max(largest - 17, -300), -1):
        for digit in (10, 5):
            step = Decimal(digit).scaleb(power - 1)  # in decimals, since 3 × 0.1 is not 0.3
            below = math.floor(middle / float(step))
            yield from sorted((float(below * step), float((below + 1) * step)), key=lambda edge: abs(edge - middle))


def _dates_near(middle: float) -> Iterator[float]:
    for unit in ("Y", "M", "D", "h", "s"):
        start = np.datetime64(int(middle), "s").astype(f"datetime64[{unit}]")
        edges = (float((start + later).astype("datetime64[s]").astype(np.int64)) for later in (0, 1))
        yield from sorted(edges, key=lambda edge: abs(edge - middle))


def even_edges(numbers: Numbers, counts: Numbers, parts: int, measure: Measure, slack: float) -> list[float]:
    """Round edges that cut finite numbers into about so many equal parts, none of them empty.

    To be round, an edge may move by `slack` parts.
    """
    distinct, places = np.unique(numbers, return_inverse=True)
    shares = np.cumsum(np.bincount(places, counts)) / counts.sum()
    middles, reach = np.arange(1, parts) / parts, slack / parts
    lows, highs = (np.searchsorted(shares, middles + side).clip(max=len(distinct) - 1) for side in (-reach, reach))
    edges: dict[int, float] = {}
    for low, high in zip(lows.tolist(), highs.tolist(), strict=True):
        # A value that fills the whole window, such as a spend of 0, is cut off on both sides.
        for start, end in [(low, high)] if low < high else [(low - 1, low), (low, low + 1)]:
            if start >= 0 and end < len(distinct):
                edge = round_edge(distinct[start], distinct[end], measure)
                edges.setdefault(int(distinct.searchsorted(edge)), edge)
    return sorted(edge for below, edge in edges.items() if 0 < below < len(distinct))


def written_range(low: float, high: float, measure: Measure) -> dict[str, Value]:
    """As a rule's condition. An infinite end is left open."""
    ends = {"from": low, "below": high}
    return {end: _written(edge, measure) for end, edge in ends.items() if math.isfinite(edge)}


def _written(edge: float, measure: Measure) -> Value:
    if measure == "date":
        return str(np.datetime64(math.ceil(edge), "s").astype("datetime64[s]" if edge % _DAY else "datetime64[D]"))
    if measure == "days":
        return f"{np.format_float_positional(edge, trim='-')} day{'s' * (edge != 1)}"
    return plain_number(edge)
