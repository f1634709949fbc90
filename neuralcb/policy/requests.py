"""What is asked of `/decide`, and what it answers."""

import contextlib
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator

from neuralcb import limits
from neuralcb.answers import Decision, Totals
from neuralcb.policy.allocation import Limits
from neuralcb.records.contexts import check_context, check_features
from neuralcb.records.dates import read_timestamp
from neuralcb.records.values import Context, Features, Offer, read_id, read_unit
from neuralcb.settings import Id
from neuralcb.wording import quoted

Version = Annotated[int, Field(ge=1, lt=2**31, strict=True)]


class ActionWithFeatures(BaseModel):
    """Describes the long form of an eligible action in the OpenAPI document."""

    model_config = ConfigDict(extra="forbid")

    id: Id
    features: dict[str, Any] | None = None


def _read_offer(item: object) -> Offer:
    if not isinstance(item, dict):
        return Offer(read_id(item))
    if "id" not in item or not item.keys() <= ActionWithFeatures.model_fields.keys():
        raise ValueError('an action is an id, or an object like {"id": "off15", "features": {"pct": 15}}')
    features: Features | None = None if item.get("features") is None else check_features(item["features"])
    return Offer(read_id(item["id"]), features or None)


def _without_repeats(offers: list[Offer]) -> list[Offer]:
    seen = set()
    for offer in offers:
        if offer.id in seen:
            raise ValueError(f"the action {offer.id!r} is listed twice; list each eligible action once")
        seen.add(offer.id)
    return offers


Offers = Annotated[
    list[Annotated[Offer, PlainValidator(_read_offer, json_schema_input_type=str | float | ActionWithFeatures)]],
    Field(min_length=1, max_length=limits.ACTIONS),
    AfterValidator(_without_repeats),
]


def _read_time(value: object) -> int:
    """In microseconds since 1970."""
    try:
        return read_timestamp(value.strip() if isinstance(value, str) else str(value))
    except ValueError:
        cure = "write it in ISO 8601, such as 2024-01-31T09:30:00Z, or as Unix time"
        raise ValueError(f"{quoted(str(value))} cannot be read as a time; {cure}") from None


Time = Annotated[int, PlainValidator(_read_time, json_schema_input_type=str | float)]

Unit = Annotated[str | None, PlainValidator(read_unit, json_schema_input_type=str | float)]


class _Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    actions: Offers | None = Field(
        None, description="The eligible actions. Left out, the catalogue, or all logged ones."
    )
    top: int | None = Field(None, ge=1, le=limits.ACTIONS, strict=True, description="Rank this many actions.")
    versus: Id | None = Field(None, description="An action, eligible or not, to give each action's `effect` over.")
    track: bool | None = Field(None, strict=True, description="Store the decision, so that its reward makes a record.")
    baseline_action: Id | None = Field(None, description="Your old rule's choice, for where the log has no evidence.")
    model_version: Version | None = Field(None, description="Ask this version, and not the live one.")
    unit: Unit | None = Field(None, description="Whom the decision is about. A tracked decision's record keeps it.")
    timestamp: Time | None = Field(
        None, description="When the decision is made; now, if left out. Dates in the context count from it."
    )


class DecideRequest(_Options):
    model_config = ConfigDict(json_schema_extra={"examples": [{"context": {"plan": "plus", "orders": 4}, "top": 2}]})

    context: Annotated[Context, PlainValidator(check_context, json_schema_input_type=dict[str, Any] | list[float])]
    event_id: Id | None = Field(None, description="Echoed. A tracked decision is stored under it.")

    def take_timestamp_from_context(self) -> None:
        """A flat row of a log or a frame has its time among its other columns."""
        if isinstance(self.context, dict) and "timestamp" in self.context:
            with contextlib.suppress(ValueError):
                time = _read_time(self.context["timestamp"])
                self.timestamp = time if self.timestamp is None else self.timestamp
                self.context = {name: value for name, value in self.context.items() if name != "timestamp"}


class RequestList(Limits, _Options):
    """A batch of any length, for the library."""

    requests: list[DecideRequest] = Field(fail_fast=True)

    def spelled_out(self) -> list[DecideRequest]:
        for name in _Options.model_fields:
            if (shared := getattr(self, name)) is not None:
                for request in self.requests:
                    if getattr(request, name) is None:
                        setattr(request, name, shared)
        return self.requests


class BatchRequest(RequestList):
    """Options beside `requests` hold for every request that does not set its own. Limits hold for them all."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"requests": [{"context": {"plan": "plus"}}, {"context": {"plan": "free"}}]}]}
    )

    requests: list[DecideRequest] = Field(max_length=limits.BATCH_ITEMS, fail_fast=True)


class Decisions(BaseModel):
    decisions: list[Decision]
    totals: Totals | None = Field(None, description="Present if `costs`, `budget` or `caps` were given.")
