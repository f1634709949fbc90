"""What the service answers, and what the library tells of a model.

A newer service may add fields, which are kept as attributes, and values of enumerations, which are therefore text.
A model's report is stored as JSON for ever, so a new field of it needs a default.
"""

import sys
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema


def _one_of(*values: str) -> WithJsonSchema:
    """Lists today's values in the OpenAPI document, without refusing those of a newer service."""
    return WithJsonSchema({"type": "string", "enum": list(values)})


AlgorithmName = Annotated[str, _one_of("neuralcb", "neuralcb_paper")]
PropensitySource = Annotated[str, _one_of("logged", "estimated", "mixed")]
Verdict = Annotated[str, _one_of("better", "worse", "unclear", "not_identifiable")]


class _Answer(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, allow_inf_nan=False, defer_build=True)


class Settings(_Answer):
    algorithm: str
    beta: float
    seed: int
    columns: dict[str, Any]
    features: dict[str, str]
    holdout: float
    judge_on: str = "holdout"  # as a service does that lacks the setting
    half_life_days: float | None = None
    promotion: str
    baseline_action: str | None
    baseline_rule: list[dict[str, Any]] | None = None
    control_share: float = 0.0
    actions: list[str | dict[str, Any]] | None = None
    exploration: float
    reward_window_seconds: int
    default_reward: float | None


class Training(_Answer):
    state: Annotated[str, _one_of("idle", "queued", "running", "failed")] = Field(
        description="`idle` only when no run is under way or waiting."
    )
    progress: float | None = Field(description="From 0 to 1, while running.")
    error: str | None = Field(description="Why the last run failed.")
    starts_in_seconds: float | None = Field(default=None, description="While queued: 0 if the run is due already.")


class Interval(_Answer):
    """A mean reward for each record, or a difference of two, with its 95% interval."""

    estimate: float
    low: float
    high: float

    def times(self, count: float) -> "Interval":
        most = sys.float_info.max
        return Interval(**{end: min(max(getattr(self, end) * count, -most), most) for end in Interval.model_fields})


class TrialGroup(_Answer):
    records: int = Field(description="Its decisions that count, and have a reward.")
    units: int = Field(description="Whom those were about. A decision without a unit is one by itself.")
    value: float | None = Field(description="Their mean reward.")


class TrialOutcome(_Answer):
    name: str
    verdict: Verdict = Field(description="`better` means higher.")
    gain: Interval | None
    model: float | None = Field(description="Its mean, with 0 for a decision that did not report it.")
    control: float | None


class TrialPeriod(_Answer):
    """The newest part of a trial, after its gain or the world has changed."""

    since: datetime
    gain: Interval


class Trial(_Answer):
    """The model against the control group, in service. It may be read any number of times."""

    since: datetime | None = Field(description="When it began; null if none is running.")
    until: datetime | None = Field(description="The decisions made up to this time count.")
    verdict: Verdict = Field(description="On the `recent` period if there is one, and else on the whole trial.")
    summary: str = Field(description="The verdict in plain words.")
    gain: Interval | None = Field(description="For each decision of the whole trial; null where it cannot tell.")
    recent: TrialPeriod | None = Field(default=None, description="Null while the whole trial speaks for today.")
    model: TrialGroup
    control: TrialGroup
    outcomes: list[TrialOutcome]
    warnings: list[str]


class Drift(_Answer):
    """The newest records contradict the older ones."""

    since: datetime = Field(description="About when the change began.")
    summary: str


class PolicyStatus(_Answer):
    name: str
    settings: Settings
    records: int
    trained_records: int
    live_version: int | None
    latest_version: int | None
    pinned: bool
    verdict: str | None  # on the live model
    summary: str | None
    held_back: str | None  # why the latest version is not the live one
    warnings: list[str]
    training: Training
    trial: Trial | None = None
    drift: Drift | None = None


class BadInput(_Answer):
    """One fault in a record or a request."""

    line: int | None = None  # from 1: the line of a file, or the place among records
    field: str | None = None
    message: str


class ColumnPreview(_Answer):
    name: str
    role: str = Field(description="`context`, `ignored`, `action_feature`, or the record's field that it fills.")
    type: str
    examples: list[Any]


class FeatureReport(_Answer):
    name: str
    type: str = Field(description="`number`, `category`, `boolean`, `embedding`, `tags`, `date`, `text` or `ignore`.")
    note: str = Field(description="How it was read, or why it was ignored.")
    categories: list[str] | None = Field(default=None, description="Its commonest values or words.")


class Overlap(_Answer):
    """An earlier upload that holds rows of a file, beyond the equal rows that an honest log has."""

    upload_id: str
    share: float = Field(description="The share of the file's rows that it holds, estimated from a sample.")


class UploadResult(_Answer):
    upload_id: str | None  # None for a dry run
    accepted: int
    duplicates: int
    rejected: int
    errors: list[BadInput]  # the first 100
    warnings: list[str]
    overlaps: list[Overlap] = []  # the largest first
    columns: list[ColumnPreview] | None = None  # for a dry run
    features: list[FeatureReport] | None = None  # for a dry run: what training would make of each


class Upload(_Answer):
    upload_id: str
    created_at: datetime
    accepted: int
    duplicates: int
    rejected: int
    warnings: list[str]
    file_name: str | None = Field(default=None, description="Null if none was sent, or its records saw an erasure.")
    columns: dict[str, Any] | None = Field(
        default=None, description="The column choices that it was read with. Null if an earlier release stored it."
    )
    skipped_lines: list[int] = Field(default=[], description="The lines of its first 100 bad records.")
    errors: list[BadInput] = Field(default=[], description="What was wrong with them, until the next erasure.")
    overlaps: list[Overlap] = Field(default=[], description="As they were found when it was stored.")


class BestSingleAction(_Answer):
    """Tells whether personalising pays."""

    action: str = Field(description="The action that does best when always taken, picked on the training records.")
    gain: Interval = Field(description="The model's gain over always taking that action.")


_ESTIMATORS = {
    "doubly_robust": "`direct`, corrected by its weighted errors. This is `policy_value`.",
    "ips": "Rewards of the records that match the model's choice, over their propensities.",
    "self_normalised_ips": "`ips` over the mean weight, which keeps it among the rewards.",
    "direct": "What the model itself expects of its choices.",
}
_ESTIMATORS_SCHEMA = {
    "type": "object",
    "description": "The model's value by four methods. Where they disagree widely, trust each of them less.",
    "properties": {name: {"type": "number", "description": text} for name, text in _ESTIMATORS.items()},
    "required": list(_ESTIMATORS),
}
Estimators = Annotated[dict[str, float | None], WithJsonSchema(_ESTIMATORS_SCHEMA)]


class Evaluation(_Answer):
    """How the model would have done on records that it was neither fitted nor tuned on."""

    records: int = Field(description="The records that the model was judged on.")
    propensities: PropensitySource = Field(description="Whether they came with the records or had to be estimated.")
    verdict: Verdict = Field(description="The model against whatever wrote the log.")
    summary: str = Field(description="The verdict in one plain sentence.")
    logged_value: Interval = Field(description="The mean reward in the log.")
    policy_value: Interval | None = Field(description="The model's mean reward; null if `not_identifiable`.")
    gain: Interval | None = Field(description="`policy_value` less `logged_value`; null if `not_identifiable`.")
    best_single_action: BestSingleAction | None = Field(description="Null where the log cannot tell.")
    effective_sample_size: int = Field(description="How many records of equal weight the estimate is worth.")
    unsupported_share: float = Field(description="The share of the model's choices that the log cannot speak for.")
    estimators: Estimators | None = Field(description="Null if `not_identifiable`.")
    warnings: list[str] = Field(description="Reasons to doubt the figures.")


class ActionReport(_Answer):
    """One action in the log and under the model."""

    action: str
    records: int = Field(description="How often the log took it, with weights counted.")
    mean_reward: float | None = Field(description="Its mean reward in the log; null if the log never took it.")
    logged_share: float = Field(description="Its share of the log's choices.")
    model_share: float = Field(description="Its share of the model's choices in logged contexts.")


class FeatureImportance(_Answer):
    """How much one feature drives the decisions."""

    name: str
    importance: float = Field(description="The share of decisions that change when its values are shuffled.")


class AsRule(_Answer):
    """The model in a few lines."""

    rule: list[dict[str, Any]] = Field(description="At most eight lines, which a comparison takes as they are.")
    agreement: float = Field(description="The share of decisions on which the rule and the model agree.")
    gain: Interval | None = Field(description="The rule's own gain over the log; null where the log cannot tell.")


class Gap(_Answer):
    """A group in which the log hardly tried some actions."""

    when: dict[str, Any] = Field(description="The group, as the conditions of a rule's line.")
    actions: list[str]
    share: float = Field(description="The group's share of the log.")


class ModelReport(_Answer):
    """What training tells of a model."""

    algorithm: AlgorithmName
    records: int = Field(description="The records taken in, held-out ones too.")
    refit: bool = Field(description="Whether it was fitted from scratch, and did not continue the one before.")
    training_seconds: float
    effective_dimension: float = Field(description="How many directions the log has really informed.")
    evaluation: Evaluation | None = Field(description="Null for a log too small to judge, which is fitted whole.")
    actions: list[ActionReport]
    importances: list[FeatureImportance]
    features: list[FeatureReport]
    warnings: list[str] = Field(default=[], description="What training found amiss in the log, with the cure.")
    holdout: float | None = Field(default=None, description="The share held out of it; null for an old version.")
    as_rule: AsRule | None = Field(default=None, description="Null for a version from before rules were made.")
    gaps: list[Gap] | None = Field(default=None, description="The largest first. Null if none were looked for.")
    half_life_days: float | None = Field(default=None, description="The setting that it was trained with.")
    judged_since: datetime | None = Field(default=None, description="It was judged on no record from before this.")
    drift: Drift | None = Field(default=None, description="The alarm that stood when it was trained, if any.")


class ModelVersion(ModelReport):
    version: int
    created_at: datetime
    live: bool
    pinned: bool
    held_back: str | None = Field(description="Why promotion passed it over when it was trained.")
    learned_from_removed_records: bool


class RankedAction(_Answer):
    action: str
    expected_reward: float
    lower_bound: float = Field(description="At `beta` 1, the true mean reward reaches it nine times in ten or more.")
    supported: bool = Field(description="False where the log has next to no evidence for it in such a context.")
    effect: Interval | None = Field(default=None, description="Its reward less that of `versus`, if that was given.")


class Decision(_Answer):
    action: str
    expected_reward: float | None = Field(description="Null while no model is live.")
    lower_bound: float | None
    supported: bool
    reason: Annotated[str, _one_of("lower_bound", "exploration", "baseline", "budget", "control")]
    probability: float = Field(description="The chance that this request had of getting this action.")
    model_version: int | None
    event_id: str | None
    warnings: list[str]
    effect: Interval | None = Field(default=None, description="Its reward less that of `versus`, if that was given.")
    ranking: list[RankedAction] | None = Field(default=None, description="Present if `top` was asked for.")


class Totals(_Answer):
    """What a list of decisions comes to."""

    cost: float
    actions: dict[str, int] = Field(description="How many decisions took each.")


class GroupComparison(_Answer):
    value: Any = Field(description="The group, as a rule's condition: a value, a range, or null for missing.")
    records: int
    verdict: Verdict
    gain: Interval | None


class CurvePoint(_Answer):
    budget: float
    gain: Interval | None = Field(description="For each decision; null where the log cannot tell.")


class Comparison(_Answer):
    """One way of deciding against another, judged on the log."""

    records: int = Field(description="The records that it was judged on.")
    verdict: Verdict
    summary: str = Field(description="The verdict in one plain sentence.")
    gain: Interval | None = Field(description="For each decision; null if `not_identifiable`.")
    shares: dict[str, float] = Field(description="Each action's share of the candidate's decisions.")
    warnings: list[str]
    model_version: int | None = Field(default=None, description="The version that decided, or lent its estimates.")
    total_gain: Interval | None = Field(default=None, description="`gain` times `list_size`, if that was given.")
    groups: list[GroupComparison] | None = Field(default=None, description="If `by` was given.")
    curve: list[CurvePoint] | None = Field(default=None, description="If `costs` were given.")


class RewardOutcome(_Answer):
    event_id: str
    status: Annotated[str, _one_of("accepted", "duplicate", "conflict", "late", "unknown")]
