"""What a log holds of each action. It is kept with a checkpoint, so that an update counts only what is new."""

from collections.abc import Callable, Sequence

import polars as pl
from pydantic import BaseModel

from neuralcb.records.chunked_log import Chunk, read_runs
from neuralcb.records.clock import Clock
from neuralcb.records.log import logged_action_features
from neuralcb.records.record_table import WEIGHT, extra_weight
from neuralcb.records.values import Features


class ActionTally(BaseModel):
    records: int = 0  # with weights counted
    mean_reward: float = 0.0
    features: Features | None = None  # the latest


class Tally(BaseModel):
    sequence: int = 0  # of the last record that was counted
    actions: dict[str, ActionTally] = {}
    extra_weight: int = 0  # `records` less `rows`
    clock: Clock = Clock()
    served: int = 0  # rows that were made from the service's own decisions

    @property
    def records(self) -> int:
        """How many the log stands for, with weights counted."""
        return sum(tally.records for tally in self.actions.values())

    @property
    def rows(self) -> int:
        return self.records - self.extra_weight

    @property
    def by_action(self) -> dict[str, int]:
        return {action: tally.records for action, tally in self.actions.items()}

    def extended(self, chunks: Sequence[Chunk], on_batch: Callable[[], None]) -> "Tally":
        """The tally at the end of these chunks."""
        extended = self.model_copy(deep=True, update={"sequence": chunks[-1].last_sequence})
        for run in read_runs(chunk for chunk in chunks if chunk.last_sequence > self.sequence):
            on_batch()
            extended._count(run.select(pl.exclude("^.*:.*$")).filter(pl.col("sequence") > self.sequence))
        return extended

    def _count(self, records: pl.DataFrame) -> None:
        # Divided before it is summed, so that no finite rewards overflow.
        mean_reward = (pl.col("reward") / WEIGHT.sum() * WEIGHT).sum()
        self.extra_weight += extra_weight(records)
        self.clock = self.clock.extended(records)
        self.served += records["reason"].count()
        by_action = records.group_by("action", maintain_order=True).agg(WEIGHT.sum(), mean_reward)
        for action, count, mean in by_action.rows():
            tally = self.actions.setdefault(action, ActionTally())
            tally.records += count
            share = count / tally.records
            tally.mean_reward = tally.mean_reward * (1 - share) + mean * share
        for action, features in zip(records["action"], logged_action_features(records), strict=True):
            if features:
                self.actions[action].features = features
