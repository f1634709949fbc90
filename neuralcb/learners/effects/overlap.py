"""How many records an action has in contexts like a given one, and what it costs to have few."""

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.networks.network import Floats

ODDS_BANDS = 16  # each spans a factor of 2

_SUPPORTING_USAGE = 0.04  # of an even share
_SUPPORTING_RECORDS = 5
_RECORDS_PER_USAGE = 100  # lifts the cap where the logger's model sees the action in real use


def odds_band(odds: Floats) -> NDArray[np.intp]:
    bands: NDArray[np.intp] = np.frexp(np.maximum(odds, 2.0**-ODDS_BANDS))[1] + np.intp(ODDS_BANDS - 1)
    return np.minimum(bands, ODDS_BANDS - 1, out=bands)


def nearby_records(odds: Floats, usage: Floats, leverages: Floats, evidence: Floats) -> Floats:
    """(contexts, offers). One over a leverage counts the records in such contexts; for a category, exactly.

    A classifier's odds are never quite 0, which in a huge log would add up to records that do not exist. So the count
    is capped by `evidence` (offers, bands): the action's records in contexts where it was about as unlikely, or more.
    """
    cap = evidence.take(odds_band(odds) + np.arange(0, evidence.size, ODDS_BANDS)) + _RECORDS_PER_USAGE * usage
    nearby: Floats = np.minimum(np.minimum(odds / leverages, cap), evidence[:, -1])
    return nearby


def is_supported(usage: Floats, nearby: Floats) -> NDArray[np.bool_]:
    return (usage >= _SUPPORTING_USAGE) | (nearby >= _SUPPORTING_RECORDS)
