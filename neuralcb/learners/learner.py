"""What every learner is given, and what it gives back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from neuralcb.learners.scorer import Scorer
from neuralcb.records.log import Log
from neuralcb.records.values import Features, FeatureType


class CannotLearn(Exception):
    """Training cannot give a sound model. Users read the message, which names cause and cure; programs the `code`."""

    def __init__(self, message: str, code: str = "cannot_learn") -> None:
        super().__init__(message)
        self.code = code


class Diverged(CannotLearn):
    def __init__(
        self, cure: str = "Look for extreme values among the features and rewards, or set another `seed`."
    ) -> None:
        super().__init__(f"Training diverged: the model's predictions grew without bound. {cure}", code="diverged")


class Interrupted(Exception):
    """Raised by whoever hears of a run's progress, to stop a run that is no longer wanted."""


class OutdatedCheckpoint(Exception):
    """The checkpoint cannot be continued, so the caller fits from scratch."""


@dataclass(frozen=True)
class Task:
    log: Log  # without the held-out records; never empty
    actions: Mapping[str, Features | None]  # of all records, held-out ones too, with their latest features
    beta: float = 1.0
    seed: int = 0
    feature_types: Mapping[str, FeatureType] = field(default_factory=dict)  # set by the user
    wants_twins: bool = False  # whether the model is to be judged on the records that it learns from
    fading: float = 1.0  # for an update: what the discounts of the checkpoint's records have been multiplied by
    # Called with the share done, at least every second or so. It may raise Interrupted.
    report_progress: Callable[[float], None] = lambda share: None


@dataclass(frozen=True)
class Fitted:
    model: Scorer
    checkpoint: bytes  # disposable, unlike the model
    warnings: list[str] = field(default_factory=list)  # for the model's report
    worth: float = math.inf  # how many records the discounted log amounts to, if the learner counts that
    refit: bool = True  # False only where a checkpoint was continued


class Learner(Protocol):
    def fit(self, task: Task) -> Fitted:
        """Learn from the whole log. The same task gives the same model."""

    def update(self, task: Task, checkpoint: bytes, after: int) -> Fitted:
        """Take in the records numbered above `after`, if any, at a cost that does not grow with those before.

        Where that will not do, it may return a fit from scratch.
        """
