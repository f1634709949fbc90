"""What users may set on a policy."""

import re
from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.policy.rules import Baseline, Line, Rule
from neuralcb.records.columns import Columns
from neuralcb.records.contexts import read_features
from neuralcb.records.values import FeatureType, Offer, feature_name, read_id, read_reward

Id = Annotated[
    str,
    PlainValidator(read_id, json_schema_input_type=str | float),
    WithJsonSchema({"type": "string"}, mode="serialization"),
]
Reward = Annotated[
    float,
    PlainValidator(read_reward, json_schema_input_type=float | bool),
    WithJsonSchema({"type": "number"}, mode="serialization"),
]
Amount = Annotated[float, Field(ge=0, le=limits.AMOUNT, strict=True, allow_inf_nan=False)]
Algorithm = Literal["neuralcb", "neuralcb_paper"]
JudgeOn = Literal["all", "holdout"]

DEFAULT_HOLDOUT = 0.15

NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,63}$"


def check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise Invalid(
            "A policy's name has up to 64 of a-z, 0-9, - and _, and starts with a letter or digit.",
            code="bad_policy_name",
        )
    return name


class CatalogueItem(BaseModel):
    """The long form of an action in the catalogue."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: Id
    features: dict[str, Any] | None = None
    cost: Amount | None = Field(None, description="What it takes of a batch's budget, unless the batch has its own.")

    @field_validator("features")
    @classmethod
    def _can_be_stored(cls, features: dict[str, Any] | None) -> dict[str, Any] | None:
        return features if features and read_features(features) else None

    def to_json(self) -> str | dict[str, Any]:
        return self.id if self.features is None and self.cost is None else self.model_dump(exclude_none=True)


def _in_long_form(item: object) -> object:
    return item if isinstance(item, dict | CatalogueItem) else {"id": item}


def _each_once(items: list[CatalogueItem]) -> list[CatalogueItem]:
    action, count = Counter(item.id for item in items).most_common(1)[0]
    if count > 1:
        raise ValueError(f"the action {action!r} is listed twice; list each action once")
    return items


Catalogue = Annotated[
    list[
        Annotated[
            CatalogueItem,
            BeforeValidator(_in_long_form, json_schema_input_type=str | float | CatalogueItem),
            PlainSerializer(CatalogueItem.to_json),
        ]
    ],
    Field(min_length=1, max_length=limits.ACTIONS, fail_fast=True),
    AfterValidator(_each_once),
]


class PolicySettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        frozen=True,
        json_schema_extra={"examples": [{"promotion": "proven", "baseline_action": "none"}]},
    )

    algorithm: Algorithm = Field("neuralcb", description="`neuralcb_paper` is the paper's Algorithm 1 as published.")
    beta: float = Field(1.0, ge=0, le=1000, description="Multiplies the whole penalty. 0 is greedy.")
    seed: int = Field(0, ge=0, lt=2**31, description="The same uploads and seed give the same model.")
    columns: Columns = Field(Columns(), description="What flat files call their columns. Learned from uploads.")
    features: dict[str, FeatureType] = Field(
        {}, max_length=limits.FEATURES, description="The type of a feature, where the learned one is wrong."
    )
    holdout: float = Field(
        DEFAULT_HOLDOUT, ge=0, le=0.5, description="The share kept for evaluation alone, if `judge_on` is `holdout`."
    )
    judge_on: JudgeOn = Field(
        "all",
        description="`all` learns from every record and judges on every record. Left out, it is `holdout` where "
        f"`holdout` is given. A `holdout` other than {DEFAULT_HOLDOUT} always makes it `holdout`.",
    )
    half_life_days: float | None = Field(
        None,
        ge=1e-6,
        le=1e6,
        description="A record's weight halves with this much age. Null leaves forgetting to the service.",
    )
    promotion: Literal["auto", "proven", "manual"] = Field("auto", description="When a new model goes live.")
    baseline_action: Id | None = Field(None, description="Served where the log cannot support the best action.")
    baseline_rule: Rule | None = Field(None, description="The old rule. It serves wherever `baseline_action` would.")
    control_share: float = Field(0.0, ge=0, le=1, description="The share of units that always get the baseline.")
    actions: Catalogue | None = Field(None, description="The catalogue: what is eligible when a request lists nothing.")
    exploration: float = Field(0.0, ge=0, lt=1, description="The share of decisions spent on other actions.")
    reward_window_seconds: int = Field(86_400, ge=1, le=366 * 86_400, description="How long a reward may take.")
    default_reward: Reward | None = Field(None, description="The reward of a tracked decision that gets none.")

    @model_validator(mode="before")
    @classmethod
    def _giving_a_holdout_asks_for_one(cls, given: Any) -> Any:
        return {"judge_on": "holdout"} | given if isinstance(given, dict) and "holdout" in given else given

    @field_validator("judge_on")
    @classmethod
    def _a_changed_holdout_is_used(cls, judge_on: JudgeOn, info: ValidationInfo) -> JudgeOn:
        """A program that predates `judge_on` may read the settings, change `holdout` and send them all back."""
        return judge_on if info.data.get("holdout") == DEFAULT_HOLDOUT else "holdout"

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "PolicySettings":
        """Schema 0001 had no `judge_on`, and stored the default `holdout` whether or not anybody had asked for it."""
        return cls.model_validate({"judge_on": "all"} | stored)

    @cached_property
    def baseline(self) -> Baseline:
        """`baseline_action` serves where the rule has no eligible action."""
        if self.baseline_rule is None or self.baseline_action is None:
            return self.baseline_rule or self.baseline_action
        return Rule((*self.baseline_rule.lines, Line({}, self.baseline_action)))

    @cached_property
    def catalogue(self) -> list[Offer] | None:
        return [Offer(item.id, item.features) for item in self.actions] if self.actions else None

    @cached_property
    def costs(self) -> dict[str, float]:
        return {item.id: item.cost for item in self.actions or () if item.cost is not None}

    def feature_types(self) -> dict[str, FeatureType]:
        """With the columns that are never features, so that naming one also holds for the records already stored."""
        types = {feature_name(name): kind for name, kind in self.features.items()}
        return types | dict.fromkeys(self.columns.never_features(), "ignore")

    def learns_like(self, other: "PolicySettings") -> bool:
        names = ("algorithm", "beta", "seed", "holdout", "judge_on", "half_life_days")
        return self.feature_types() == other.feature_types() and all(
            getattr(self, name) == getattr(other, name) for name in names
        )

    def is_judged_like(self, other: "PolicySettings") -> bool:
        return (self.baseline, self.promotion) == (other.baseline, other.promotion)

    def is_tried_like(self, other: "PolicySettings") -> bool:
        """Whether one trial can go on under both."""
        return (self.baseline, self.control_share) == (other.baseline, other.control_share)

    def patched(self, changes: dict[str, Any]) -> "PolicySettings":
        """Apply a JSON merge patch (RFC 7396): objects merge, and null restores the default."""
        # `holdout` and `judge_on` say one thing together, so a change of one must not be overruled by the old other.
        if "holdout" in changes:
            changes = {"judge_on": None} | changes
        elif changes.get("judge_on", "holdout") != "holdout":
            changes = {"holdout": None} | changes
        return PolicySettings.model_validate(_merge(self.model_dump(), changes, removable=False))


def _merge(old: dict[str, Any], changes: dict[str, Any], *, removable: bool) -> dict[str, Any]:
    merged = dict(old)
    for name, value in changes.items():
        if isinstance(value, dict) and isinstance(old.get(name), dict):
            merged[name] = _merge(old[name], value, removable=name in ("features", "rename"))
        elif value is None and (removable or name in old):
            merged.pop(name, None)
        else:
            merged[name] = value  # a mistyped name stays, even with null, for validation to refuse
    return merged
