"""pydantic's findings as a refusal in plain words, for a request to the service and a call to the library alike."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from neuralcb import limits
from neuralcb.errors import Invalid, describe_fields


def invalid_fields(error: ValidationError) -> Invalid:
    return invalid_request(error.errors(include_input=False, include_url=False))


def invalid_request(errors: Sequence[Any]) -> Invalid:
    """The input is never echoed: it may be huge, or something that JSON cannot hold."""
    errors = errors[: limits.REPORTED_ERRORS]
    faults = [(_field(error["loc"]), _message(error)) for error in errors]
    facts: dict[str, Any] = {"errors": [{"field": field, "message": message} for field, message in faults]}
    if indexes := [index for error in errors if (index := _index(error["loc"])) is not None]:
        facts["index"] = indexes[0]
    return Invalid(describe_fields(faults), code="invalid_request", **facts)


def _index(place: Sequence[str | int]) -> int | None:
    """A batch of decisions has its items under `requests`, and one of rewards is itself the array."""
    match place:
        case [int(index), *_] | ["requests", int(index), *_]:
            return index
    return None


def _field(place: Sequence[str | int]) -> str | None:
    parts = place[1:] if place and place[0] in ("body", "query", "path", "header") else place
    return ".".join(str(part)[:80] for part in parts) or None


def _message(error: Any) -> str:
    if error["type"] == "too_long":
        return f"there may be at most {error['ctx']['max_length']:,} items; send fewer, or use several calls"
    if error["type"] == "string_too_long":
        return f"there may be at most {error['ctx']['max_length']:,} characters; shorten it"
    plainer = {
        "extra_forbidden": "this field is unknown; check its spelling against /docs",
        "missing": "this is required",
        "model_type": "expected a JSON object",
        "model_attributes_type": "expected a JSON object",
    }
    # pydantic puts words of its own before the message of a validator's ValueError.
    message = error["ctx"]["error"] if error["type"] == "value_error" else plainer.get(error["type"], error["msg"])
    return str(message).rstrip(".")
