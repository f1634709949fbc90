"""A sample of a file's rows as hashes, which tells whether another file holds the same records.

A sketch has every distinct row whose hash lies below a ceiling, so two files are sampled alike and can be compared
below the lower ceiling. Equal rows alone prove nothing, since honest logs have them. `shared_share` rules out the
two honest causes: rows that recur by chance, and the same customers on another day.
"""

import math
import struct
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.records.record_table import extra_weight
from neuralcb.records.row_hashes import row_hashes
from neuralcb.records.working_ahead import map_ahead

FEWEST_RECORDS = 5  # fewer say too little

_HEAD = struct.Struct("<QQ?")
_ENTRY = np.dtype(
    [
        ("row", "<u8"),
        ("situation", "<u4"),  # its context, unit and time; 0 if another row has them too
        ("count", "u1"),  # of equal rows, up to 255
        ("is_rare", "?"),  # whether its reward is other than its action's median
    ]
)
_NO_CEILING = 2**64 - 1
_MOST_IN_MEMORY = 2**20
_FEWEST_STORED, _MOST_STORED = 2**12, 2**16  # between these, an eighth of the rows
_MUCH = 0.1  # of the smaller file
_MUCH_OF_A_SUMMARY = 0.9  # it lists each combination once, so nothing in it shows how often they match by chance
_TIMES_CHANCE = 3
_BY_CHANCE = 5e-4
_AGREEMENT = 0.8
_DOUBT = 4  # rows. Once one customer has fared otherwise, a handful may well have fared alike by chance.


@dataclass(frozen=True)
class Sketch:
    entries: NDArray[np.void]  # of _ENTRY, by rising `row`
    ceiling: int
    records: int
    has_weights: bool

    @classmethod
    def of(cls, tables: Iterable[pl.DataFrame]) -> "Sketch":
        """Of tables of records. It is whole up to a million rows, so that a small file is found within a large one."""
        parts, ceiling, records, has_weights = [np.empty(0, _ENTRY)], _NO_CEILING, 0, False
        for table, entries in map_ahead(lambda table: (table, _entries(table)), filter(len, tables)):
            parts.append(entries[entries["row"] <= ceiling])
            records, has_weights = records + len(table), has_weights or extra_weight(table) > 0
            if sum(map(len, parts)) > 1.5 * _MOST_IN_MEMORY:
                parts = [_merged(parts)]
                if len(parts[0]) > _MOST_IN_MEMORY:
                    parts, ceiling = [parts[0][:_MOST_IN_MEMORY]], int(parts[0]["row"][_MOST_IN_MEMORY - 1])
        entries = _merged(parts)
        entries["situation"][pl.Series(entries["situation"]).is_duplicated().to_numpy() | (entries["count"] > 1)] = 0
        return cls(entries, ceiling, records, has_weights)

    def to_bytes(self) -> bytes:
        """Thinned to at most 0.9 MB."""
        kept = min(max(_FEWEST_STORED, len(self.entries) // 8), _MOST_STORED)
        thinned = self
        if kept < len(self.entries):
            thinned = replace(self, entries=self.entries[:kept], ceiling=int(self.entries["row"][kept - 1]))
        return _HEAD.pack(thinned.ceiling, self.records, self.has_weights) + thinned.entries.tobytes()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Sketch":
        return cls(np.frombuffer(content, _ENTRY, offset=_HEAD.size), *_HEAD.unpack_from(content))

    @cached_property
    def _rows(self) -> NDArray[np.uint64]:
        return np.ascontiguousarray(self.entries["row"])

    def _below(self, ceiling: int) -> NDArray[np.void]:
        return self.entries[: np.searchsorted(self._rows, np.uint64(ceiling), "right")]

    def shared_share(self, earlier: "Sketch") -> float:
        """The share of these records that the earlier file holds. 0 unless they are much of one file or the other."""
        ceiling = min(self.ceiling, earlier.ceiling)
        ours, theirs = self._below(ceiling), earlier._below(ceiling)
        if not len(ours) or not len(theirs):
            return 0.0
        places = np.searchsorted(self._rows[: len(ours)], earlier._rows[: len(theirs)]).clip(max=len(ours) - 1)
        is_shared = self._rows[places] == theirs["row"]
        pairs = np.stack([ours["count"][places[is_shared]], theirs["count"][is_shared]]).astype(int)  # (2, shared)
        if not self._is_beyond_chance(earlier, ours, theirs, pairs) or self._fared_otherwise(theirs, is_shared):
            return 0.0
        # Measured on the smaller file, of which the shared rows are the larger part.
        smaller, records = min((ours, self.records), (theirs, earlier.records), key=lambda side: side[1])
        return float(pairs.min(axis=0).sum() / smaller["count"].sum() * records / self.records)

    def _is_beyond_chance(
        self, earlier: "Sketch", ours: NDArray[np.void], theirs: NDArray[np.void], pairs: NDArray[np.int64]
    ) -> bool:
        """If rows recur by chance, two equal ones lie in one file about as often as in two. A copy parts them all."""
        parted = int((pairs == 1).all(axis=0).sum())
        alone = min(np.count_nonzero(side["count"] == 1) for side in (ours, theirs))
        much = _MUCH_OF_A_SUMMARY if self.has_weights or earlier.has_weights else _MUCH
        if parted < max(1, much * alone):
            return False
        # A row that each file has twice is what a copy looks like too.
        together = sum(int((side["count"] == 2).sum()) for side in (ours, theirs))
        together -= 2 * int((pairs == 2).all(axis=0).sum())
        expected = (together + 1) * 2 * self.records * earlier.records / (self.records**2 + earlier.records**2)
        poisson = parted * math.log(expected) - expected - math.lgamma(parted + 1)
        return parted >= _TIMES_CHANCE * expected and poisson < math.log(_BY_CHANCE)

    def _fared_otherwise(self, theirs: NDArray[np.void], is_shared: NDArray[np.bool_]) -> bool:
        """Whether customers that both files have often got another action or reward, as they would on another day.

        Where few buy, nearly all of them fare alike on any day, so those who bought are also looked at alone.
        """
        is_known = theirs["situation"] != 0
        differs = is_known & ~is_shared & np.isin(theirs["situation"], self.entries["situation"])
        for among, doubt in ((is_known, _DOUBT * differs.any()), (is_known & theirs["is_rare"], 0)):
            alike, unlike = (among & is_shared).sum(), (among & differs).sum() * 2.0**64 / self.ceiling
            if alike < _AGREEMENT * (alike + unlike + doubt):
                return True
        return False


def _entries(records: pl.DataFrame) -> NDArray[np.void]:
    entries = np.empty(len(records), _ENTRY)
    situations, entries["row"] = row_hashes(records)
    entries["situation"], entries["count"] = situations >> np.uint64(32), 1
    reward = pl.col("reward")
    entries["is_rare"] = records.select(reward != reward.median().over("action")).to_series().to_numpy()
    return entries


def _merged(parts: list[NDArray[np.void]]) -> NDArray[np.void]:
    """Sorted, with each row once."""
    entries = np.concatenate(parts)
    entries = entries.take(np.argsort(entries["row"]))
    is_first = np.ones(len(entries), bool)
    is_first[1:] = entries["row"][1:] != entries["row"][:-1]
    distinct = entries[is_first]
    distinct["count"] = np.bincount(is_first.cumsum() - 1, entries["count"]).clip(max=255)
    return distinct
