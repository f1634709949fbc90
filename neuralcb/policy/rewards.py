"""What is told to `/rewards`."""

import math
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, RootModel, ValidationInfo, field_validator, model_validator

from neuralcb import limits
from neuralcb.records.contexts import checked_name
from neuralcb.settings import Id, Reward


class RewardReport(BaseModel):
    model_config = ConfigDict(extra="forbid")

    event_id: Id
    cost: Reward | None = Field(
        None, description="Subtracted from the reward. Alone, an outcome where lower is better."
    )
    reward: Reward | None = Field(None, validate_default=True, description="Needed unless there is a `cost`.")
    outcomes: dict[str, Reward | None] | None = Field(
        None, max_length=limits.OUTCOMES, description="Other results, which trials and comparisons can judge by."
    )

    @field_validator("reward")
    @classmethod
    def _makes_a_number(cls, reward: float | None, info: ValidationInfo) -> float | None:
        cost = info.data.get("cost", 0.0)  # it is absent if it was refused
        if reward is None and cost is None:
            raise ValueError("this is required, unless there is a `cost`")
        if not math.isfinite((reward or 0.0) - (cost or 0.0)):
            raise ValueError("the reward less its cost must be a finite number")
        return reward

    @field_validator("outcomes")
    @classmethod
    def _are_named_as_in_a_log(cls, given: dict[str, float | None] | None) -> dict[str, float | None]:
        named = {checked_name(key): value for key, value in (given or {}).items()}
        if len(named) < len(given or ()) or "" in named:
            raise ValueError("each outcome needs a name of its own, and case does not count; rename one")
        return {name: value for name, value in named.items() if value is not None}

    @property
    def net(self) -> float:
        return (self.reward or 0.0) - (self.cost or 0.0)


class RewardReports(RootModel[Annotated[list[RewardReport], Field(max_length=limits.BATCH_ITEMS, fail_fast=True)]]):
    """An array of rewards, or one alone."""

    model_config = ConfigDict(json_schema_extra={"examples": [[{"event_id": "order-1041", "reward": 12.5}]]})

    @model_validator(mode="before")
    @classmethod
    def _one_or_many(cls, sent: Any) -> Any:
        return sent if isinstance(sent, list) else [sent]
