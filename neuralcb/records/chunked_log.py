"""A log that lies in chunks, in a database or in files, and is read a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.errors import Conflict
from neuralcb.records.folds import binomial, uniform
from neuralcb.records.log import Records, unit_hashes
from neuralcb.records.offer_lists import size_in_bytes
from neuralcb.records.record_table import PART_BYTES, PART_RECORDS, concat, weights_of, with_arrays
from neuralcb.records.working_ahead import map_ahead

_BISECTIONS = 12
_MOST_LIST_BYTES = 64 * 2**20  # of eligible actions in one sample, which is smaller than was asked if they take more
_THINNING = 0.9


class LogChanged(Conflict):
    def __init__(self) -> None:
        super().__init__("Records were removed while the log was being read. Ask again.", code="log_changed")


@dataclass(frozen=True)
class Chunk:
    first_sequence: int
    span: int  # how many sequence numbers it covers; removed records leave gaps
    records: int
    read: Callable[[], pl.DataFrame]  # a table of records, with their `sequence` numbers
    extra_weight: int = 0  # how many more records its rows stand for than there are rows
    has_units: bool = False

    @property
    def last_sequence(self) -> int:
        return self.first_sequence + self.span - 1


def read_runs(chunks: Iterable[Chunk]) -> Iterator[pl.DataFrame]:
    """The chunks' records, with small chunks joined."""
    return _in_runs(map_ahead(lambda chunk: chunk.read(), chunks))


def _in_runs(tables: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    run: list[pl.DataFrame] = []
    records = size = 0.0
    for table in tables:
        run.append(table)
        records, size = records + len(table), size + table.estimated_size()
        if records >= PART_RECORDS / 2 or size >= PART_BYTES / 4:
            yield concat(run)
            run, records, size = [], 0, 0
    if run:
        yield concat(run)


@dataclass(frozen=True)
class ChunkedLog:
    """One side of the split between training and evaluation."""

    chunks: Sequence[Chunk]
    counts: list[int]  # of this side's rows in each chunk
    total_weight: int  # how many records those rows stand for on this side
    holdout: float
    is_held_out_side: bool

    def __len__(self) -> int:
        return sum(self.counts)

    def batches(self, after: int = 0, shuffle_seed: int | None = None) -> Iterator[Records]:
        chunks = [chunk for chunk in self.chunks if chunk.last_sequence > after]
        if shuffle_seed is not None:
            chunks = [chunks[place] for place in np.random.default_rng(shuffle_seed).permutation(len(chunks))]
        for run in read_runs(chunks):
            if len(records := self._on_this_side(run.filter(pl.col("sequence") > after))):
                yield Records.from_table(records)

    def sample(self, count: int, seed: int) -> Records:
        random = np.random.default_rng(seed)
        if count < len(self) < self.total_weight:
            return _within_memory(self._thinned(count / self.total_weight, random), seed)
        wanted = random.multivariate_hypergeometric(self.counts, min(count, len(self)))
        picks = (
            (chunk, there, np.sort(random.permutation(there)[:taken]))
            for chunk, there, taken in zip(self.chunks, self.counts, wanted, strict=True)
            if taken
        )
        picked = map_ahead(lambda pick: self._picked(*pick), picks)
        return _within_memory(map(Records.from_table, _in_runs(picked)), seed)

    def _picked(self, chunk: Chunk, there: int, rows: NDArray[np.int64]) -> pl.DataFrame:
        records = self._on_this_side(chunk.read())
        if len(records) != there:
            raise LogChanged
        return records[rows]

    def favouring(self, importance: pl.Expr, count: int, seed: int, most_scale: float = 1.0) -> pl.DataFrame:
        """About `count` rows at most, in one pass. Each record is drawn with a `chance` in step with its importance.

        The chance is at most 1, and at most `most_scale` times the importance.
        """
        random, scale = np.random.default_rng(seed), most_scale
        parts, list_bytes = list[pl.DataFrame](), 0

        def weighed(chunk: Chunk) -> pl.DataFrame:
            return self._on_this_side(chunk.read()).with_columns(importance=importance.cast(pl.Float64), chance=1.0)

        for records in _in_runs(map_ahead(weighed, self.chunks)):
            parts.append(_thinned_to(scale, records, random))
            list_bytes += _list_bytes(parts[-1])
            if sum(map(len, parts)) > 2 * count or list_bytes > 2 * _MOST_LIST_BYTES:
                scale = _scale_for(count, drawn := concat(parts), scale)
                parts = [_thinned_to(scale, drawn, random)]
                list_bytes = _list_bytes(parts[0])
        drawn = concat(parts)
        return _thinned_to(_scale_for(count, drawn, scale), drawn, random)

    def _thinned(self, share: float, random: np.random.Generator) -> Iterator[Records]:
        """A sample of records and not of rows. A row that was drawn with its whole weight would pass for many draws."""
        for records in map_ahead(lambda chunk: self._on_this_side(chunk.read()), self.chunks):
            weights = random.binomial(records["weight"].to_numpy(), share)
            if weights.any():
                yield Records.from_table(records.with_columns(weight=weights).filter(weights > 0))

    def _on_this_side(self, records: pl.DataFrame) -> pl.DataFrame:
        weights = _weights_by_side(records, self.holdout)[self.is_held_out_side]
        records = with_arrays(records, weight=weights)
        return records if weights.all() else records[np.flatnonzero(weights)]


def _within_memory(parts: Iterable[Records], seed: int) -> Records:
    """All of them, or an even share where their lists of eligible actions are long and differ."""
    random, share = np.random.default_rng([seed, 1]), 1.0
    kept, size = list[Records](), 0
    for part in parts:
        kept.append(part.thinned(share, random))
        size += size_in_bytes(kept[-1].offers)
        while size > _MOST_LIST_BYTES:
            kept, share = [each.thinned(_THINNING, random) for each in kept], share * _THINNING
            size = sum(size_in_bytes(each.offers) for each in kept)
    return Records.joined(kept)


def _list_bytes(records: pl.DataFrame) -> int:
    lists = records["actions"]
    return int(lists.unique().str.len_bytes().cast(pl.Int64).sum()) if lists.null_count() < len(lists) else 0


def _thinned_to(scale: float, drawn: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    chances = np.minimum(scale * drawn["importance"].to_numpy(), drawn["chance"].to_numpy())
    weights = random.binomial(drawn["weight"].to_numpy(), chances / drawn["chance"].to_numpy())
    kept = np.flatnonzero(weights)
    return with_arrays(drawn[kept], weight=weights[kept], chance=chances[kept])


def _scale_for(count: int, drawn: pl.DataFrame, scale: float) -> float:
    """The highest scale, up to this one, at which about `count` of the rows would stay, and their lists would fit."""
    if (list_bytes := _list_bytes(drawn)) > _MOST_LIST_BYTES:
        count = min(count, len(drawn) * _MOST_LIST_BYTES // list_bytes)
    if len(drawn) <= count:
        return scale
    odds, weights = (drawn["importance"] / drawn["chance"]).to_numpy(), drawn["weight"].to_numpy()
    low, high = np.log([count / (odds @ weights), scale])
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_too_many = np.minimum(np.minimum(np.exp(middle) * odds, 1) * weights, 1).sum() > count
        low, high = (low, middle) if is_too_many else (middle, high)
    return float(np.exp(low))


def split(chunks: Sequence[Chunk], holdout: float) -> tuple[ChunkedLog, ChunkedLog]:
    """The training side and the held-out side. A row that stands for many records may be on both."""
    sizes = np.array([_sizes(chunk, holdout) for chunk in chunks], np.int64).reshape(-1, 2, 2)
    training, held_out = (
        ChunkedLog(chunks, sizes[:, side, 0].tolist(), int(sizes[:, side, 1].sum()), holdout, bool(side))
        for side in (0, 1)
    )
    return training, held_out


def _sizes(chunk: Chunk, holdout: float) -> list[tuple[int, int]]:
    """The rows and the total weight of each side. The chunk is read only where nothing else can tell them."""
    if not holdout:
        return [(chunk.records, chunk.records + chunk.extra_weight), (0, 0)]
    if chunk.records < chunk.span or chunk.has_units or chunk.extra_weight:
        return [(int(np.count_nonzero(side)), int(side.sum())) for side in _weights_by_side(chunk.read(), holdout)]
    held_out = int(is_held_out(np.arange(chunk.first_sequence, chunk.last_sequence + 1), holdout).sum())
    return [(count, count) for count in (chunk.records - held_out, held_out)]


def _weights_by_side(records: pl.DataFrame, holdout: float) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """How much of each row's weight is for training, and how much is held out. A unit is never parted."""
    weights = weights_of(records)
    if not holdout:
        return weights, np.zeros_like(weights)
    units = unit_hashes(records["unit"])
    keys = np.where(units != 0, units, records["sequence"].to_numpy().astype(np.uint64))
    held_out = weights * is_held_out(keys, holdout)
    if (shared := (weights > 1) & (units == 0)).any():
        held_out[shared] = binomial(weights[shared].astype(np.float64), holdout, keys[shared])
    return weights - held_out, held_out


def is_held_out(keys: NDArray[np.int64] | NDArray[np.uint64], share: float) -> NDArray[np.bool_]:
    """Which records are kept for evaluation alone. Stored models rely on this never changing.

    A record's key is its unit's hash, or else its place. It is not its content, so equal records part ways.
    """
    return uniform(keys.astype(np.uint64)) < share
