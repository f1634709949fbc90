"""What the client raises."""

from collections.abc import Mapping, Sequence
from typing import Any

from neuralcb.answers import BadInput


class NeuraLCBError(Exception):
    """The base of the client's errors. `str(error)` names the cause and the cure."""


class ServiceError(NeuraLCBError):
    """The service refused a request, or failed on it."""

    def __init__(
        self,
        message: str,
        status: int,
        errors: Sequence[BadInput] = (),
        upload_id: str | None = None,
        request_id: str | None = None,
        *,
        code: str | None = None,
        facts: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message, status)  # both, so that the error can be pickled
        self.message = message
        self.status = status
        self.errors = list(errors)
        self.upload_id = upload_id  # the earlier upload, when a file is refused as a repeat of it
        self.request_id = request_id  # finds the request in the service's log
        self.code = code  # such as `unknown_policy`; None from a proxy, or from a service that predates codes
        self.facts = dict(facts or {})  # the answer's other fields, such as `options` and `index`

    def __str__(self) -> str:
        return self.message


class UnreachableError(NeuraLCBError):
    """No answer came."""


class TrainingError(NeuraLCBError):
    """A training run failed. The live model, if there is one, goes on serving."""
