"""The library raises the client's errors, so that a program can move between the two unchanged."""

import contextlib
from collections.abc import Iterator

import pydantic

from neuralcb.answers import BadInput
from neuralcb.client.errors import ServiceError, TrainingError
from neuralcb.errors import Refusal
from neuralcb.learners.learner import CannotLearn
from neuralcb.validation import invalid_fields


@contextlib.contextmanager
def as_client_errors() -> Iterator[None]:
    try:
        yield
    except pydantic.ValidationError as error:
        raise _as_service_error(invalid_fields(error)) from None
    except Refusal as refusal:
        raise _as_service_error(refusal) from None
    except CannotLearn as error:
        raise TrainingError(f"Training failed: {error}") from None


def _as_service_error(refusal: Refusal) -> ServiceError:
    facts = dict(refusal.members)
    errors = [BadInput.model_validate(error) for error in facts.pop("errors", ())]
    return ServiceError(refusal.detail, refusal.status, errors, code=refusal.code, facts=facts)
