"""A file's rows as requests for decisions, and a refusal of one of those as a fault of its line."""

from typing import TYPE_CHECKING, Any, NamedTuple

from neuralcb.client.errors import ServiceError
from neuralcb.errors import Invalid, describe_fields

if TYPE_CHECKING:
    from neuralcb.records.reading import ContextRow


class RowRoles(NamedTuple):
    """The kept columns that say something of the request."""

    event_id: str | None = None
    unit: str | None = None

    def request_for(self, row: "ContextRow", has_shared_time: bool = False) -> dict[str, Any]:
        request: dict[str, Any] = {"context": row.context} | ({"actions": row.actions} if row.actions else {})
        if self.event_id:
            if not row.kept.get(self.event_id, "").strip():
                raise Invalid(
                    f"Line {row.line} has no event id in the column {self.event_id!r}.",
                    code="bad_input_file",
                    line=row.line,
                )
            request["event_id"] = row.kept[self.event_id]
        if self.unit and self.unit in row.kept:
            request["unit"] = row.kept[self.unit]
        if row.timestamp and not has_shared_time:
            request["timestamp"] = row.timestamp
        return request


def no_contexts() -> Invalid:
    return Invalid("The file holds no contexts. It needs a header and at least one row.", code="bad_input_file")


def at_line(error: ServiceError, index: int, line: int) -> Invalid:
    """The service knows a request's index in the batch, and the user its line in the file."""
    faults = [((fault.field or "").removeprefix(f"requests.{index}."), fault.message) for fault in error.errors]
    message = f"Line {line}, {describe_fields(faults)}" if faults else f"Line {line}: {error.message}"
    return Invalid(message, code="bad_input_file", line=line)
