"""Training, model versions, comparisons, and which version is live."""

from typing import Annotated

from fastapi import Path, Response
from pydantic import BaseModel, ConfigDict

from app.api.routing import NumberCursor, PageSize, PolicyName, Router
from app.api.service import TheService
from app.services.paging import Page
from app.services.status import PolicyStatus
from neuralcb.answers import Comparison, ModelVersion
from neuralcb.policy.questions import CompareRequest
from neuralcb.policy.requests import Version

router = Router("models")

VersionInPath = Annotated[int, Path(ge=1, lt=2**31)]
_FILE = "application/octet-stream"


class Pin(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"version": 1}]})

    version: Version


@router.post("/policies/{name}/train", status_code=202)
def train(service: TheService, name: PolicyName) -> PolicyStatus:
    """Refit from scratch. The status shows the progress."""
    service.models.refit(name)
    return service.policies.status(name)


@router.post("/policies/{name}/catch-up", status_code=202)
def catch_up(service: TheService, name: PolicyName) -> PolicyStatus:
    """Learn from the rewards so far now, and not within five minutes. Without new ones it does nothing."""
    service.models.catch_up(name)
    return service.policies.status(name)


@router.get("/policies/{name}/models")
def list_models(
    service: TheService, name: PolicyName, cursor: NumberCursor = None, limit: PageSize = 100
) -> Page[ModelVersion]:
    """The versions that are kept, newest first."""
    return service.models.page(name, below=cursor, limit=limit)


@router.get("/policies/{name}/models/{version}")
def get_model(service: TheService, name: PolicyName, version: VersionInPath) -> ModelVersion:
    return service.models.get(name, version)


@router.get(
    "/policies/{name}/models/{version}/file", response_class=Response, responses={200: {"content": {_FILE: {}}}}
)
def get_model_file(service: TheService, name: PolicyName, version: VersionInPath) -> Response:
    """The model as a safetensors file, for `neuralcb.Model.load`."""
    file = service.models.file(name, version)
    disposition = f'attachment; filename="{name}-{version}.safetensors"'
    return Response(file, media_type=_FILE, headers={"Content-Disposition": disposition})


@router.post("/policies/{name}/compare")
async def compare(service: TheService, name: PolicyName, question: CompareRequest) -> Comparison:
    """Judge the model, a rule or one action against the log or a rule. It changes nothing."""
    return await service.comparisons.compare(name, question)


@router.put("/policies/{name}/pin")
def pin(service: TheService, name: PolicyName, body: Pin) -> PolicyStatus:
    """Make a version live and keep it so: promote, or roll back."""
    service.models.pin(name, body.version)
    return service.policies.status(name)


@router.delete("/policies/{name}/pin")
def unpin(service: TheService, name: PolicyName) -> PolicyStatus:
    """Return to the `promotion` setting."""
    service.models.unpin(name)
    return service.policies.status(name)
