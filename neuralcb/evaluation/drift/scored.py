"""A sample of the log in the order of time, with what a model that never saw each record expected of it."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.evaluation.propensity import Propensities
from neuralcb.evaluation.replay import Replay, numbered
from neuralcb.evaluation.unseen import panels_for
from neuralcb.learners.effects.scorer import EffectScorer
from neuralcb.learners.reward_tails import RewardTails
from neuralcb.learners.scorer import Scorer
from neuralcb.records.chunked_log import ChunkedLog
from neuralcb.records.log import Records

Doubles = NDArray[np.float64]
Flags = NDArray[np.bool_]

FEWEST_ON_A_SIDE = 100  # records before a change, and after it
_MOST_RECORDS, _MOST_VALUES, _MOST_SCORES = 30_000, 3_000_000, 600_000  # the last two: times inputs, times actions
_RECENT_RECORDS = 5_000  # each doubling of a record's distance from the log's end, beyond this, gets as many draws
_LEAST_PROPENSITY = 0.005
_SURE_GUESS = 0.95  # an estimated propensity this high may be a rule that the classifier blurs
_SPLIT_INPUTS = 40


@dataclass(frozen=True)
class Scored:
    """Every field has one row for each record. Rewards are in units of `size`, so that no square overflows."""

    times: Doubles
    taken: NDArray[np.intp]  # the logged action's column
    rewards: Doubles
    expected: Doubles  # (records, actions)
    usable: Flags  # (records, actions): eligible, and supported by the log
    best: NDArray[np.intp]  # the column that the model would have chosen
    propensities: Doubles  # logged or estimated; 1 where the logger had no choice
    counts: Doubles
    weights: Doubles  # how many of the log's records it stands for
    units: NDArray[np.uint64]
    splits: Flags  # (records, inputs): whether an input is above its mean
    actions: list[str]
    size: float

    @classmethod
    def of(cls, model: Scorer, log: ChunkedLog, since: float, seed: int) -> "Scored | None":
        """The log is one that the model or its twins never saw, and has times. None if it has too few records."""
        most = min(_MOST_RECORDS, _MOST_VALUES // (model.encoder.width + 1), _MOST_SCORES // len(model.actions))
        # A record that the logger seldom writes says most about the actions, and a new one most about today.
        rarity = 1 / pl.col("propensity").fill_null(0.5).clip(_LEAST_PROPENSITY, 1)
        recency = 1 / (log.chunks[-1].last_sequence - pl.col("sequence") + _RECENT_RECORDS)
        importance = pl.when(pl.col("time") >= since).then(pl.col("discount") * rarity * recency).otherwise(0)
        drawn = log.favouring(importance, most, seed, most_scale=_RECENT_RECORDS * len(log))
        drawn = drawn.filter(pl.col("action").is_in(model.actions))
        if drawn["weight"].sum() < 2 * FEWEST_ON_A_SIDE or drawn["time"].n_unique() < 2:
            return None
        records = Records.from_table(drawn)
        tails = RewardTails.of(records.rewards, np.array(model.reward_range or [], np.float64), records.counts)
        scored = cls._from_panels(model, tails.without_errors(records), drawn)
        return scored.take(np.argsort(scored.times, kind="stable"))

    @classmethod
    def _from_panels(cls, model: Scorer, records: Records, drawn: pl.DataFrame) -> "Scored":
        panels, places = panels_for(model, records), {action: place for place, action in enumerate(model.actions)}
        records = Records.joined([panel.records for panel in panels])
        encoded, shape = model.encoder.encode(records.contexts, warn=False), (len(records), len(places) + 1)
        values, expected, usable = np.full(shape, -np.inf), np.zeros(shape), np.zeros(shape, np.bool_)
        odds = np.ones((len(records), len(places)), np.float32)
        ends = np.cumsum([len(panel.records) for panel in panels])
        for panel, rows in zip(panels, np.split(np.arange(len(records)), ends[:-1]), strict=True):
            own = encoded.take(rows)
            table = Replay(panel.model, panel.records, None).table(own)
            cells = rows[:, None], numbered(table.actions, places, len(places))  # the last takes unknown actions
            values[cells], expected[cells], usable[cells] = table.values, table.expected, table.supported
            if isinstance(model, EffectScorer):
                odds[rows] = panel.logger_odds(own)

        guesses = Propensities(records, model.actions, odds).of(np.arange(len(records)), records.actions)
        propensities = np.where(guesses > _SURE_GUESS, 1, guesses)
        np.copyto(propensities, records.propensities, where=~np.isnan(records.propensities))
        splits = encoded.inputs > encoded.inputs.mean(axis=0)
        evenest = np.argsort(np.abs(splits.mean(axis=0) - 0.5), kind="stable")[:_SPLIT_INPUTS]
        size = float(max(np.abs(records.rewards).max(), np.abs(expected).max())) or 1.0
        rows = np.searchsorted(drawn["sequence"].to_numpy(), records.sequence)
        return cls(
            times=drawn["time"].to_numpy()[rows],
            taken=numbered(records.actions, places, 0),
            rewards=records.rewards / size,
            expected=expected[:, :-1] / size,
            usable=(usable & np.isfinite(values))[:, :-1],
            best=values[:, :-1].argmax(axis=1),
            propensities=propensities.clip(_LEAST_PROPENSITY, 1),
            counts=records.counts,
            weights=records.counts * records.discounts / drawn["chance"].to_numpy()[rows],
            units=records.units,
            splits=splits[:, evenest],
            actions=model.actions,
            size=size,
        )

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: NDArray[np.intp] | Flags | slice) -> "Scored":
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        taken: dict[str, Any] = {name: array[rows] for name, array in arrays.items() if isinstance(array, np.ndarray)}
        return replace(self, **taken)

    def at_taken(self, table: NDArray[np.generic]) -> Doubles:
        """Of a (records, actions) table, each record's cell for the logged action."""
        return table[np.arange(len(self)), self.taken].astype(np.float64)

    def centred(self, table: Doubles) -> Doubles:
        """A (records, actions) table less its mean over each record's usable actions, and 0 for the others."""
        means = (table * self.usable).sum(axis=1) / np.maximum(self.usable.sum(axis=1), 1)
        centred: Doubles = (table - means[:, None]) * self.usable
        return centred

    @cached_property
    def effects(self) -> Doubles:
        """(records, actions): what the model expects each action to add to an average one."""
        return self.centred(self.expected)

    @cached_property
    def errors(self) -> Doubles:
        return self.rewards - self.at_taken(self.expected)
