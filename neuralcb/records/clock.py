"""How old each record is, also where the log does not say."""

import polars as pl
from pydantic import BaseModel

from neuralcb.records.record_table import WEIGHT

# Ages count from this many records before the very newest, so that a mistyped year does not make all others ancient.
_NEWEST_RECORDS = 20
_MOST_OF_ONE_ROW = 5  # of those. A log of totals has few rows in a period, and one of them may be mistyped too.

_DATED = pl.col("timestamp").dt.epoch("us") / 1e6


class Clock(BaseModel):
    """What it takes to give every record a time, in seconds since 1970. It is kept with a checkpoint."""

    newest_times: list[float] = []  # the newest first
    oldest: float | None = None
    first_dated: tuple[int, float] | None = None  # that record's sequence number, and the earliest time beside it

    @property
    def newest(self) -> float:
        return self.newest_times[-1]

    @property
    def has_several_times(self) -> bool:
        return self.oldest is not None and self.oldest < self.newest

    def times(self, records: pl.DataFrame) -> pl.Series:
        """A record without a timestamp is as old as the dated ones that came with it, or else as its upload.

        An undated history may be followed by decisions that carry earlier dates than its upload. It is older still.
        """
        uploaded = pl.col("arrival").dt.epoch("us") / 1e6 if "arrival" in records.columns else pl.col("sequence") * 0.0
        undated = arrival = uploaded.fill_null(0)  # the library's records were never uploaded
        if self.first_dated:
            sequence, time = self.first_dated
            undated = pl.when(pl.col("sequence") < sequence).then(arrival.clip(None, time - 1)).otherwise(arrival)
        dated = records["timestamp"].count()
        mixed = pl.coalesce(_DATED, _DATED.median().over(arrival), undated)  # several times slower than the others
        return records.select(time=undated if not dated else _DATED if dated == len(records) else mixed).to_series()

    def extended(self, records: pl.DataFrame) -> "Clock":
        """With the records that come next in the log."""
        first_dated, known = self.first_dated, [*self.newest_times, *([] if self.oldest is None else [self.oldest])]
        if first_dated is None and len(dated := records.select("sequence", _DATED).drop_nulls()):
            sequence, time = dated.min().row(0)
            first_dated, known = (sequence, time), [min(each, time - 1) for each in known]
        times = Clock(first_dated=first_dated).times(records)
        newest = records.select(times, WEIGHT.clip(None, _MOST_OF_ONE_ROW)).top_k(_NEWEST_RECORDS, by="time")
        by_record = [time for time, weight in newest.rows() for _ in range(weight)]
        newest_times = sorted([*known[:-1], *by_record], reverse=True)[:_NEWEST_RECORDS]
        oldest = min([*known, *times.bottom_k(1)], default=None)
        return Clock(newest_times=newest_times, oldest=oldest, first_dated=first_dated)

    def continues(self, earlier: "Clock") -> bool:
        """Whether the records that `earlier` knew still have the same times."""
        if earlier.first_dated or not self.first_dated or not earlier.newest_times:
            return True
        return earlier.newest_times[0] <= self.first_dated[1] - 1
