"""What is found out about a policy in service. These types cross processes, so they need none of the estimators."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from neuralcb.answers import Evaluation, Interval


class Share(NamedTuple):
    """Of the decisions in the same contexts."""

    logged: float
    served: float


@dataclass(frozen=True)
class Serving:
    """What a model and today's settings do in a sample of the log's contexts."""

    contexts: int
    shares: dict[str, Share]  # by action
    changed: float  # the share of the decisions that take another action than the log did
    control: float  # the share that is in the control group, as the next is that of those which explore
    exploring: float
    without_choice: float  # the share of the contexts in which the log supports at most one of several actions
    rule: list[dict[str, Any]]  # for the decisions that neither explore nor are in the control group
    line_shares: list[float]  # of the contexts that each of its lines decides
    agreement: float
    evaluation: Evaluation | None = None  # of all that is served, if it was asked for and there are records enough


class Prediction(NamedTuple):
    """Some tracked decisions: what the model expected of them, and what they earned."""

    decisions: int
    expected: float
    realised: float
    interval: Interval | None  # of `realised`; None for too few decisions


@dataclass(frozen=True)
class Predictions:
    since: datetime
    until: datetime
    unanswered: int  # in that time, and left out
    overall: Prediction
    by_action: dict[str, Prediction]  # the most taken first
    by_expectation: list[Prediction]  # from the decisions of which least was expected to those of which most was
