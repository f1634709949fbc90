"""Whether other kinds of context came with a change, such as the customers of a new region.

A model that never met them errs on them, though no record contradicts another.
"""

import numpy as np
import polars as pl

from neuralcb.features.encoder import Encoder
from neuralcb.records.chunked_log import ChunkedLog
from neuralcb.records.log import Records

_RECORDS = 2_000  # on each side
_BAR_FOR_ONE, _BAR_FOR_ALL = 5.0, 10.0  # in standard errors: of one input's mean, and of the sum over the inputs


def has_newcomers(encoder: Encoder, log: ChunkedLog, since: float, seed: int) -> bool:
    """Whether the contexts were steady up to that time, and have been otherwise since. The log has times.

    A feature that has always moved, like a week's number or a campaign's name, would explain any change away.
    """
    time = pl.col("time")
    before, after = (
        log.favouring(side, _RECORDS, seed).sort(time, "sequence") for side in (time < since, time >= since)
    )
    if not (half := len(before) // 2) or not len(after):
        return False
    return _differ(encoder, before, after) and not _differ(encoder, before[:half], before[half:])


def _differ(encoder: Encoder, one: pl.DataFrame, other: pl.DataFrame) -> bool:
    means, variances = [], []
    for records in map(Records.from_table, (one, other)):
        inputs = encoder.encode(records.contexts, warn=False).inputs
        means.append(mean := np.average(inputs, axis=0, weights=records.counts))
        variances.append(np.average((inputs - mean) ** 2, axis=0, weights=records.counts) / records.counts.sum())
    squares = (means[1] - means[0]) ** 2 / (variances[0] + variances[1] + 1e-12)
    by_chance = len(squares) + _BAR_FOR_ALL * np.sqrt(2 * len(squares))
    return bool((squares > _BAR_FOR_ONE**2).any() or squares.sum() > by_chance)
