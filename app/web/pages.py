"""The dashboard's pages. They ask the same services as the API's routes."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Path, Response

from app.api.access import Caller
from app.api.routing import NumberCursor, PolicyName
from app.api.service import Service, TheCaller, TheService
from app.services.roles import Role
from app.services.status import PolicyStatus
from app.web import planning, views
from app.web.rendering import render
from neuralcb.answers import ModelVersion

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 100


@router.get("/ui/policies/{name}")
def overview_page(service: TheService, caller: TheCaller, name: PolicyName) -> Response:
    status = service.policies.status(name)
    # A key that only uploads may follow the status, as in the API, but may not read models.
    model = _model(service, status) if caller.may(Role.read, name) else None
    return _policy_page("overview.html", caller, status, model, tab="overview")


@router.get("/ui/policies/{name}/versions/{version}")
def version_page(
    service: TheService, caller: TheCaller, name: PolicyName, version: Annotated[int, Path(ge=1, lt=2**31)]
) -> Response:
    return _policy_page(
        "overview.html", caller, service.policies.status(name), service.models.get(name, version), tab="versions"
    )


@router.get("/ui/policies/{name}/plan")
def plan_page(service: TheService, caller: TheCaller, name: PolicyName) -> Response:
    status = service.policies.status(name)
    model = _model(service, status)
    choices = model and planning.choices_for(model, status.settings, planning.outcomes_of(service, status))
    return _policy_page("plan.html", caller, status, model, tab="plan", choices=choices)


@router.get("/ui/policies/{name}/live")
def live_page(service: TheService, caller: TheCaller, name: PolicyName) -> Response:
    status, course = service.policies.status(name), service.policies.trial_course(name)
    return _policy_page("live.html", caller, status, _model(service, status), tab="live", course=course)


@router.get("/ui/policies/{name}/report")
def report_page(service: TheService, caller: TheCaller, name: PolicyName) -> Response:
    status, course = service.policies.status(name), service.policies.trial_course(name)
    return _policy_page("report.html", caller, status, _model(service, status), course=course, now=datetime.now(UTC))


@router.get("/ui/policies/{name}/try")
def try_page(service: TheService, caller: TheCaller, name: PolicyName, version: NumberCursor = None) -> Response:
    status = service.policies.status(name)
    return _policy_page("try.html", caller, status, _model(service, status, version), tab="try")


@router.get("/ui/policies/{name}/versions")
def versions_page(service: TheService, caller: TheCaller, name: PolicyName) -> Response:
    status, models = service.policies.status(name), service.models.page(name, limit=_PAGE_SIZE).items
    history = views.value_history(models)
    return _policy_page("versions.html", caller, status, tab="versions", models=models, history=history)


@router.get("/ui/policies/{name}/uploads")
def uploads_page(service: TheService, caller: TheCaller, name: PolicyName, cursor: NumberCursor = None) -> Response:
    uploads = service.logs.uploads(name, after=cursor, limit=_PAGE_SIZE)
    return _policy_page(
        "uploads.html", caller, service.policies.status(name), tab="uploads", uploads=uploads, cursor=cursor
    )


@router.get("/ui/policies/{name}/settings")
def settings_page(service: TheService, caller: TheCaller, name: PolicyName) -> Response:
    status = service.policies.status(name)
    return _policy_page("settings.html", caller, status, _model(service, status), tab="settings")


def _model(service: Service, status: PolicyStatus, version: int | None = None) -> ModelVersion | None:
    """The version that was asked for, or the live one, or else the newest that is kept."""
    if version := version or status.live_version:
        return service.models.get(status.name, version)
    return next(iter(service.models.page(status.name, limit=1).items), None)


def _policy_page(
    template: str, caller: Caller, status: PolicyStatus, model: ModelVersion | None = None, **values: Any
) -> Response:
    return render(template, caller=caller, policy=status, model=model, **values)
