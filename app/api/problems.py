"""Every error as an RFC 9457 problem."""

from http import HTTPStatus
from typing import Any

import orjson
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from neuralcb.errors import Refusal
from neuralcb.validation import invalid_request

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_SECONDS = 2

# What `problem_for` can explain to the caller.
EXPECTED = (Refusal, RequestValidationError, HTTPException)


class FieldProblem(BaseModel):
    line: int | None = None
    field: str | None
    message: str


class Problem(BaseModel):
    """Other fields hold the facts of the case, and depend on the code."""

    model_config = ConfigDict(extra="allow")

    type: str
    title: str
    status: int
    detail: str = Field(description="The cause and the cure, for people. Its wording may change.")
    code: str = Field(description="The cause, for programs. It never changes.", examples=["unknown_policy"])
    errors: list[FieldProblem] = []
    options: dict[str, Any] = Field({}, description="Upload options, any one of which would get the file past this.")
    index: int | None = Field(None, description="The item of a batch that is at fault, from 0.")


def _problem(status: int, detail: str, *, code: str, facts: dict[str, Any] | None = None) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "detail": detail, "code": code}
    response = Response(orjson.dumps(body | (facts or {})), status, media_type=MEDIA_TYPE)
    if status in (429, 503):
        response.headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def problem_for(error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = invalid_request(error.errors())
    if isinstance(error, Refusal):
        return _problem(error.status, error.detail, code=error.code, facts=error.members)
    if isinstance(error, HTTPException):
        response = _router_problem(error)
        response.headers.update(error.headers or {})
        return response
    return _problem(
        500, "The service failed. Its log has the place, under this answer's X-Request-Id.", code="internal_error"
    )


def _router_problem(error: HTTPException) -> Response:
    if error.status_code == 404:
        return _problem(404, "There is no such route. /docs lists them.", code="unknown_route")
    if error.status_code == 405:
        return _problem(405, "The route takes other methods. See /docs.", code="method_not_allowed")
    return _problem(error.status_code, error.detail, code="bad_request")
