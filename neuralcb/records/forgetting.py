"""Old records count for less: by a half-life, or because the world has changed since."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.records.chunked_log import Chunk, ChunkedLog
from neuralcb.records.clock import Clock
from neuralcb.records.record_table import with_arrays

_DAY = 86_400.0
_HALF_LIVES = 7
_LEAST_DISCOUNT = 1e-12  # a weight of 0 would leave an action's mean undefined


class Change(NamedTuple):
    since: float  # in seconds since 1970
    discount: float  # of the records before that


@dataclass(frozen=True)
class Forgetting:
    clock: Clock
    half_life_days: float | None = None
    changes: Sequence[Change] = ()

    def __bool__(self) -> bool:
        return bool(self.half_life_days or self.changes)

    @property
    def horizon(self) -> float:
        """Records from before this count for under a hundredth by the half-life."""
        return self.clock.newest - _HALF_LIVES * self.half_life_days * _DAY if self.half_life_days else -np.inf

    def discounts(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        """What a record of each time counts for, above 0 and up to 1."""
        discounts = np.ones(len(times))
        if self.half_life_days:
            discounts *= np.exp2(np.minimum(times - self.clock.newest, 0) / (self.half_life_days * _DAY))
        for since, discount in self.changes:
            discounts[times < since] *= discount
        return discounts.clip(min=_LEAST_DISCOUNT)

    def fading_since(self, earlier: Clock) -> float:
        """By how much the discounts of all records have fallen since the log had that clock."""
        return float(replace(self, changes=()).discounts(np.array([earlier.newest]))[0])

    def applied_to(self, log: ChunkedLog) -> ChunkedLog:
        """The same log, whose records also have a `time` and a `discount`."""
        return replace(log, chunks=[replace(chunk, read=partial(self._read, chunk)) for chunk in log.chunks])

    def _read(self, chunk: Chunk) -> pl.DataFrame:
        records = chunk.read()
        times = self.clock.times(records).to_numpy()
        return with_arrays(records, time=times, discount=self.discounts(times))
