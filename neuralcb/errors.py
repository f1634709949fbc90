"""Refusals that users see. Each message names the cause and the cure."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class RecordError:
    line: int  # from 1: the line of a file, or the place in an array
    field: str | None
    message: str


class Refusal(Exception):
    """Becomes an RFC 9457 answer. Programs go by its `code`, and find the facts of the case in `members`."""

    status = 400

    def __init__(self, detail: str, code: str, **members: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code
        self.members = members

    def __reduce__(self) -> tuple[Any, ...]:
        # Refusals cross from the process that reads an upload, and the default would call `__init__` with `args` alone.
        return type(self).__new__, (type(self), *self.args), vars(self)


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class Busy(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503


def describe_fields(faults: Sequence[tuple[str | None, str]]) -> str:
    """The message for a request's bad fields, each given as its path and what is wrong with it."""
    # More than one, since a mistyped name is also a missing one, and it is the typo that people need to see.
    return " ".join(f"{field or 'The body'}: {message}." for field, message in faults[:3])


def bad_records(count: int, errors: list[RecordError], at_least: bool = False) -> Invalid:
    """`at_least` says that reading stopped early, so more records may be bad."""
    first = errors[0]
    place = f"line {first.line}" + (f", field {first.field!r}" if first.field else "")
    return Invalid(
        f"Nothing was stored, because {'at least ' if at_least else ''}{count:,} "
        f"{'record is' if count == 1 else 'records are'} bad. "
        f"The first is at {place}: {first.message.rstrip('.')}. "
        "Mend the file, or add on_error=skip to store the good records.",
        code="bad_records",
        count=count,
        errors=[asdict(error) for error in errors],
        options={"on_error": "skip"},
    )
