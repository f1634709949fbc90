"""Records as arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.features.encoder import Encoder
from neuralcb.learners.networks.network import Doubles, Floats
from neuralcb.learners.reward_scale import RewardScale
from neuralcb.records.folds import in_folds
from neuralcb.records.log import Records
from neuralcb.records.values import Features

_BATCH_CELLS = 4_000_000


class Examples(NamedTuple):
    inputs: Floats  # (records, input columns)
    actions: NDArray[np.intp]
    action_inputs: Floats  # (records, columns of action features)
    rewards: Floats  # standardised
    counts: Doubles  # how many equal records each one is
    weights: Doubles  # how many records it stands for: more than its count in a sample, and less if it is discounted
    folds: NDArray[np.intp]
    units: NDArray[np.uint64]
    times: Doubles  # NaN where none was logged
    propensities: Doubles  # likewise
    eligible: NDArray[np.bool_]  # (records, watched actions)

    @property
    def size(self) -> int:
        return len(self.actions)

    @property
    def groups(self) -> NDArray[np.intp]:
        """Usually the actions: the last layer learns their means, so a network gets no credit for those.

        With action features it does, because it then carries the means over to rare and new actions.
        """
        return np.zeros_like(self.actions) if self.action_inputs.size else self.actions

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice) -> "Examples":
        return Examples(*(column[rows] for column in self))  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Reader:
    encoder: Encoder
    action_encoder: Encoder
    actions: Mapping[str, Features | None]  # in the model's order
    scale: RewardScale
    watched: Sequence[str] = ()  # actions that were eligible in some records and not in others

    def _read(self, records: Records, folds: NDArray[np.intp]) -> Examples:
        places = {action: place for place, action in enumerate(self.actions)}
        action_inputs = np.zeros((len(records), 0), np.float32)
        if self.action_encoder.width:
            logged = zip(records.actions, records.action_features, strict=True)
            described = [features or self.actions[action] or {} for action, features in logged]
            action_inputs = self.action_encoder.encode(described, warn=False).inputs
        return Examples(
            self.encoder.encode(records.contexts, warn=False).inputs,
            np.fromiter(map(places.__getitem__, records.actions), np.intp, len(records)),
            action_inputs,
            self.scale.standardise(records.rewards),
            records.counts,
            records.counts * records.discounts,
            folds,
            records.units,
            records.timestamps,
            records.propensities,
            self._eligible(records),
        )

    def _eligible(self, records: Records) -> NDArray[np.bool_]:
        eligible = np.ones((len(records), len(self.watched)), np.bool_)
        for row, offers in enumerate(records.eligible if self.watched else ()):
            if offers is not None:
                ids = {offer.id for offer in offers}
                eligible[row] = [action in ids for action in self.watched]
        return eligible

    def read_all(self, batches: Iterable[Records]) -> Iterator[Examples]:
        """Wide records are read a few at a time, to bound memory."""
        step = _BATCH_CELLS // self.cells_per_example
        for records, folds in map(in_folds, batches):
            for start in range(0, len(records), step):
                rows = np.arange(start, min(start + step, len(records)))
                yield self._read(records if len(records) <= step else records.take(rows), folds[rows])

    @property
    def cells_per_example(self) -> int:
        return self.encoder.width + self.action_encoder.width + 16

    def latest_action_inputs(self) -> Floats:
        """(actions, columns of action features)"""
        return self.action_encoder.encode([features or {} for features in self.actions.values()], warn=False).inputs
