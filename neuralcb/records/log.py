"""Records as learners and evaluation read them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Protocol

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.records.checks.distinct import Distinct
from neuralcb.records.context_columns import ContextColumns, parse_all
from neuralcb.records.offer_lists import OfferList, packed, packed_from_json
from neuralcb.records.record_table import outcome_columns, weights_of
from neuralcb.records.values import Context, Features, Offer, feature_name


@dataclass(frozen=True)
class Records:
    """Some records, field by field. Every field has one entry for each record."""

    sequence: NDArray[np.int64]  # the place in the log, from 1; removed and held-out records leave gaps
    contexts: ContextColumns
    actions: list[str]
    rewards: NDArray[np.float64]
    propensities: NDArray[np.float64]  # NaN where none was logged
    action_features: list[Features | None]
    offers: list[OfferList | None]  # the eligible actions; None where every action was
    event_ids: list[str | None]
    units: NDArray[np.uint64]  # a hash of whom the record is about; 0 where the log does not say
    counts: NDArray[np.float64]  # the `weight`: how many equal records it stands for, a whole number from 1
    outcomes: dict[str, NDArray[np.float64]]  # other results, by `feature_name`; NaN where a record lacks one
    discounts: NDArray[np.float64]  # what it counts for in learning: 1, or less if it is being forgotten

    def __len__(self) -> int:
        return len(self.actions)

    @property
    def timestamps(self) -> NDArray[np.float64]:
        """In seconds since 1970, and NaN where none was logged."""
        return self.contexts.times

    @cached_property
    def eligible(self) -> list[list[Offer] | None]:
        """The `offers` without their features."""
        return [offers.bare if offers else None for offers in self.offers]

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> "Records":
        """From a table of records that has their `sequence` numbers."""
        offers = packed_from_json(table["actions"])
        return cls(
            sequence=table["sequence"].to_numpy(),
            contexts=ContextColumns.from_table(table),
            actions=table["action"].to_list(),
            rewards=table["reward"].to_numpy(writable=True),
            propensities=table["propensity"].to_numpy(writable=True),
            action_features=logged_action_features(table, offers),
            offers=offers,
            event_ids=table["event_id"].to_list(),
            units=unit_hashes(table["unit"]),
            counts=weights_of(table).astype(np.float64),
            outcomes={name: column.to_numpy(writable=True) for name, column in outcome_columns(table).items()},
            discounts=table["discount"].to_numpy() if "discount" in table.columns else np.ones(len(table)),
        )

    @classmethod
    def of(
        cls,
        contexts: Sequence[Context],
        actions: Sequence[str],
        rewards: Sequence[float] | NDArray[np.float64],
        propensities: Sequence[float] | NDArray[np.float64] | None = None,
        action_features: Sequence[Features | None] | None = None,
        eligible: Sequence[list[Offer] | None] | None = None,
        *,
        timestamps: NDArray[np.float64] | None = None,
        units: NDArray[np.uint64] | None = None,
        counts: NDArray[np.float64] | None = None,
        outcomes: Mapping[str, Sequence[float] | NDArray[np.float64]] | None = None,
    ) -> "Records":
        """Records numbered from 1."""
        count = len(actions)
        return cls(
            np.arange(1, count + 1),
            ContextColumns.of(contexts, timestamps),
            list(actions),
            np.asarray(rewards, np.float64),
            np.full(count, np.nan) if propensities is None else np.asarray(propensities, np.float64),
            list(action_features or [None] * count),
            packed(eligible or [None] * count),
            [None] * count,
            np.zeros(count, np.uint64) if units is None else units,
            np.ones(count) if counts is None else counts,
            {feature_name(name): np.asarray(values, np.float64) for name, values in (outcomes or {}).items()},
            np.ones(count),
        )

    @classmethod
    def joined(cls, parts: Sequence["Records"]) -> "Records":
        if not parts:
            return cls.of([], [], [])
        return cls(
            np.concatenate([part.sequence for part in parts]),
            ContextColumns.joined([part.contexts for part in parts]),
            list(chain.from_iterable(part.actions for part in parts)),
            np.concatenate([part.rewards for part in parts]),
            np.concatenate([part.propensities for part in parts]),
            list(chain.from_iterable(part.action_features for part in parts)),
            list(chain.from_iterable(part.offers for part in parts)),
            list(chain.from_iterable(part.event_ids for part in parts)),
            np.concatenate([part.units for part in parts]),
            np.concatenate([part.counts for part in parts]),
            {
                name: np.concatenate([part.outcomes.get(name, np.full(len(part), np.nan)) for part in parts])
                for name in sorted({name for part in parts for name in part.outcomes})
            },
            np.concatenate([part.discounts for part in parts]),
        )

    def take(self, rows: NDArray[np.intp]) -> "Records":
        places = rows.tolist()
        return Records(
            self.sequence[rows],
            self.contexts.take(rows),
            [self.actions[place] for place in places],
            self.rewards[rows],
            self.propensities[rows],
            [self.action_features[place] for place in places],
            [self.offers[place] for place in places],
            [self.event_ids[place] for place in places],
            self.units[rows],
            self.counts[rows],
            {name: values[rows] for name, values in self.outcomes.items()},
            self.discounts[rows],
        )

    def thinned(self, share: float, random: np.random.Generator) -> "Records":
        """Each record stays with this chance, also where a row stands for many."""
        if share >= 1:
            return self
        counts = random.binomial(self.counts.astype(np.int64), share).astype(np.float64)
        return replace(self, counts=counts).take(np.flatnonzero(counts))


def unit_hashes(units: pl.Series) -> NDArray[np.uint64]:
    """0 for a missing unit, and for no other. Stored models rely on this never changing."""
    if units.null_count() == len(units):
        return np.zeros(len(units), np.uint64)
    distinct = Distinct.of(units)
    texts = distinct.cells.drop_nulls().cast(pl.Binary).to_list()
    hashes = np.frombuffer(b"".join([hashlib.blake2b(text, digest_size=8).digest() for text in texts]), "<u8")
    by_record: NDArray[np.uint64] = np.insert(hashes.clip(min=1), 0, 0)[distinct.places.to_numpy()]
    return by_record


def logged_action_features(table: pl.DataFrame, offers: list[OfferList | None] | None = None) -> list[Features | None]:
    """Of each logged action: the record's own, or else those it has among the eligible actions."""
    features = parse_all(table["action_features"])
    is_listed = table["action_features"].is_null() & table["actions"].str.contains('"features"', literal=True)
    if rows := is_listed.arg_true().to_list():
        offers, actions = offers or packed_from_json(table["actions"]), table["action"].to_list()
        for row in rows:
            features[row] = own.features_of(actions[row]) if (own := offers[row]) else None
    return features


class Log(Protocol):
    """A fixed set of records that may be far larger than memory."""

    def __len__(self) -> int: ...

    def batches(self, after: int = 0, shuffle_seed: int | None = None) -> Iterator[Records]:
        """Each record with a sequence number above `after`, once, in runs of some thousand neighbours.

        The runs come in the log's order, or with `shuffle_seed` in a random one.
        """

    def sample(self, count: int, seed: int) -> Records:
        """A uniform sample without replacement, in the log's order; everything if there is no more than `count`."""


@dataclass(frozen=True)
class MemoryLog:
    """A log that is held whole, for simulations."""

    records: Records
    batch_size: int = 8_192

    def __len__(self) -> int:
        return len(self.records)

    def batches(self, after: int = 0, shuffle_seed: int | None = None) -> Iterator[Records]:
        rows = np.flatnonzero(self.records.sequence > after)
        starts = np.arange(0, len(rows), self.batch_size)
        if shuffle_seed is not None:
            np.random.default_rng(shuffle_seed).shuffle(starts)
        for start in starts:
            yield self.records.take(rows[start : start + self.batch_size])

    def sample(self, count: int, seed: int) -> Records:
        return self.records.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:count]))
