"""What is asked of `/compare`."""

from collections.abc import Collection, Mapping
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from neuralcb.policy.allocation import Limits
from neuralcb.policy.requests import Version
from neuralcb.policy.rules import Rule

Name = Annotated[str, Field(min_length=1, max_length=1_000)]


class CompareRequest(Limits):
    """One way of deciding against another. The model decides under the limits, as it would for a list."""

    model_config = ConfigDict(json_schema_extra={"examples": [{}, {"against": "none", "by": "plan"}]})

    rule: Rule | None = Field(None, description="The candidate. Left out, it is the model.")
    against: Rule | None = Field(None, description="Left out, it is whatever wrote the log.")
    model_version: Version | None = Field(None, description="Left out, it is the live one, or else the latest.")
    by: Name | None = Field(None, description="A feature. The answer then has the gain in each of its groups.")
    outcome: Name | None = Field(None, description="One of the `outcomes`, in place of the reward.")
    list_size: int | None = Field(
        None, ge=1, le=10**12, strict=True, description="How many decisions the limits and `total_gain` are for."
    )

    def priced_for(self, actions: Collection[str], catalogue_costs: Mapping[str, float]) -> Self:
        """The catalogue may also list actions that the model cannot be judged on."""
        return self.priced({action: catalogue_costs[action] for action in actions if action in catalogue_costs})

    @model_validator(mode="after")
    def _limits_can_be_applied(self) -> Self:
        if self.rule is not None and self.wants_totals:
            raise ValueError("costs, a budget and caps hold for the model, and not for a `rule`; leave one of them out")
        if self.is_limited and self.list_size is None:
            raise ValueError("a budget or caps need `list_size`, the number of decisions that they are for")
        return self
