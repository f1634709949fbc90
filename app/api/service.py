"""The parts of one API process, as routes reach them."""

from dataclasses import dataclass, field
from typing import Annotated

from anyio import CapacityLimiter
from fastapi import Depends, Request

from app.api.access import Access, Caller
from app.api.metrics import Metrics
from app.services.comparing.pool import ComparisonPool
from app.services.lists.pool import ListPool
from app.services.logs import LogService
from app.services.models import ModelService
from app.services.policies import PolicyService
from app.services.serving.decisions import DecisionService
from app.services.serving.live import LiveState
from app.services.uploading.pool import UploadPool


@dataclass(frozen=True)
class Service:
    live: LiveState
    access: Access
    metrics: Metrics
    decisions: DecisionService
    uploads: UploadPool
    comparisons: ComparisonPool
    lists: ListPool
    logs: LogService
    policies: PolicyService
    models: ModelService
    # Their own few threads: this bounds their memory, and requests stuck on the database cannot take them.
    batch_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(4))


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


TheService = Annotated[Service, Depends(_service)]
TheCaller = Annotated[Caller, Depends(_caller)]
