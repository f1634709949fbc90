"""Which records a model is judged on: those of today's world, and of these the ones that can speak for it.

No choice here looks at a reward, so none favours a verdict.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from neuralcb.evaluation.replay import Replay
from neuralcb.learners.scorer import Scorer
from neuralcb.records.chunked_log import ChunkedLog
from neuralcb.records.clock import Clock
from neuralcb.records.forgetting import Forgetting
from neuralcb.records.log import Records
from neuralcb.wording import listed, moment_in_words

FEWEST_TO_JUDGE = 100  # records
_NOTABLE_SHARE = 0.05  # fewer idle records than this drown nothing
_SCORES_AT_A_TIME = 500_000

_HAD_A_CHOICE = pl.col("propensity").fill_null(0) < 1


class Judged(NamedTuple):
    records: Records
    traits: list[str]  # what sets them apart from the rest of the log

    @property
    def notes(self) -> list[str]:
        """A sentence that says which they are, unless they stand for the whole log."""
        return [f"This rests on the records that {listed(self.traits, 'and')}."] if self.traits else []


@dataclass(frozen=True)
class Scope:
    log: ChunkedLog  # with times and discounts, if either of the next two is set
    since: float | None = None
    has_half_life: bool = False
    is_history: bool = False  # whether it leaves out what the service itself decided

    @classmethod
    def of(cls, log: ChunkedLog, clock: Clock, since: float | None, half_life_days: float | None) -> "Scope":
        if since is None and not half_life_days:
            return cls(log)
        return cls(Forgetting(clock, half_life_days).applied_to(log), since, bool(half_life_days))

    def sample(self, most: int, seed: int, condition: pl.Expr | None = None) -> Records:
        """Under a half-life, a record's chance is its discount."""
        factors = [
            condition,
            None if self.since is None else pl.col("time") >= self.since,
            pl.col("discount") if self.has_half_life else None,
            pl.col("reason").is_null() if self.is_history else None,
        ]
        if not (factors := [factor.cast(pl.Float64) for factor in factors if factor is not None]):
            return self.log.sample(most, seed)
        return Records.from_table(self.log.favouring(pl.reduce(lambda one, other: one * other, factors), most, seed))

    def judged(self, model: Scorer, sample: Records, most: int, seed: int) -> Judged:
        """The `sample` of this scope, or another without the records that could only drown the rest.

        A record with a propensity of 1 says nothing of any other action. Where other records tried several actions in
        such contexts, they stand in for it. Elsewhere it stays, so that a gap in the log still shows.
        """
        traits = [] if self.since is None else [f"are from {moment_in_words(self.since)} or later"]
        traits += ["the half-life has left"] * self.has_half_life + ["the service did not decide"] * self.is_history
        sure, total = sample.take(np.flatnonzero(sample.propensities >= 1)), sample.counts.sum()
        if sure.counts.sum() <= _NOTABLE_SHARE * total:
            return Judged(sample, traits)
        needed = sure.take(np.flatnonzero(~_has_alternatives(model, sure)))
        if sure.counts.sum() - needed.counts.sum() <= _NOTABLE_SHARE * total:
            return Judged(sample, traits)
        explored = self.sample(most, seed, _HAD_A_CHOICE)
        if explored.counts.sum() < FEWEST_TO_JUDGE:
            return Judged(sample, traits)

        # The two kinds of context keep the shares that they have in the log.
        share, random = needed.counts.sum() / total, np.random.default_rng(seed)
        size = min(explored.counts.sum() / (1 - share), total if share > _NOTABLE_SHARE else np.inf)
        parts = _thinned(explored, (1 - share) * size, random), _thinned(needed, share * size, random)
        return Judged(Records.joined(parts), [*traits, "were not served with a propensity of 1"])


def _has_alternatives(model: Scorer, records: Records) -> NDArray[np.bool_]:
    """Whether the log supports several of the actions that each record could have had."""
    found, step = [], max(1, _SCORES_AT_A_TIME // len(model.actions))
    for start in range(0, len(records), step):
        some = records.take(np.arange(start, min(start + step, len(records))))
        table = Replay(model, some, None).table(model.encoder.encode(some.contexts, warn=False))
        found.append((table.supported & np.isfinite(table.values)).sum(axis=1) > 1)
    return np.concatenate(found)


def _thinned(records: Records, count: float, random: np.random.Generator) -> Records:
    return records if count >= records.counts.sum() else records.thinned(count / records.counts.sum(), random)
