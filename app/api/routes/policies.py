"""Policies and their settings."""

from typing import Annotated, Any

from fastapi import Body, Query, Response
from pydantic import ValidationError

from app.api.routing import PageSize, PolicyName, Router
from app.api.service import TheCaller, TheService
from app.services.paging import Page
from app.services.status import PolicyStatus
from neuralcb.answers import Trial
from neuralcb.settings import NAME_PATTERN, PolicySettings
from neuralcb.validation import invalid_fields

router = Router("policies")


@router.get("/policies")
def list_policies(
    service: TheService,
    caller: TheCaller,
    cursor: Annotated[str | None, Query(pattern=NAME_PATTERN, description="`next` of the page before.")] = None,
    limit: PageSize = 100,
) -> Page[PolicyStatus]:
    """The policies that the key may see, by name."""
    return service.policies.page(after=cursor, limit=limit, only=caller.policies)


@router.get("/policies/{name}")
def get_status(service: TheService, name: PolicyName) -> PolicyStatus:
    return service.policies.status(name)


@router.get("/policies/{name}/trial")
def get_trial(service: TheService, name: PolicyName) -> Trial:
    """The model against the control group. It may be read any number of times."""
    return service.policies.trial(name)


@router.put("/policies/{name}", responses={201: {"model": PolicyStatus, "description": "Created"}})
def put_settings(service: TheService, name: PolicyName, settings: PolicySettings, response: Response) -> PolicyStatus:
    """Create the policy, or replace its settings. One that is left out returns to its default, except `columns`."""
    if service.policies.put_settings(name, settings):
        response.status_code = 201
    return service.policies.status(name)


@router.patch("/policies/{name}")
def patch_settings(
    service: TheService,
    name: PolicyName,
    changes: Annotated[dict[str, Any], Body(examples=[{"exploration": 0.05, "features": {"zip": "category"}}])],
) -> PolicyStatus:
    """Change some settings. `columns` and `features` are merged key by key, and null restores a default."""
    try:
        service.policies.patch_settings(name, changes)
    except ValidationError as error:
        raise invalid_fields(error) from None
    return service.policies.status(name)


@router.delete("/policies/{name}", status_code=204)
def delete_policy(service: TheService, name: PolicyName) -> None:
    """Remove the policy with its records, models and tracked decisions."""
    service.policies.delete(name)
