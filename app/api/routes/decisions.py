"""Decisions and their rewards."""

from typing import Any

import orjson
from anyio import to_thread
from fastapi import Request, Response
from pydantic import BaseModel

from app.api.bodies import parse, read_body
from app.api.long_lists import refuse_long_lists
from app.api.routing import NameOrDefault, Router
from app.api.service import TheService
from neuralcb import limits
from neuralcb.answers import Decision, RewardOutcome
from neuralcb.policy.requests import BatchRequest, DecideRequest, Decisions
from neuralcb.policy.rewards import RewardReport, RewardReports

router = Router("decisions")


class RewardOutcomes(BaseModel):
    items: list[RewardOutcome]


# These routes parse their own bodies, which is several times faster than FastAPI's way.
OWN_BODIES = (DecideRequest, BatchRequest, RewardReports)


def _takes(*shapes: type[BaseModel]) -> dict[str, Any]:
    choices = [{"$ref": f"#/components/schemas/{shape.__name__}"} for shape in shapes]
    schema = {"oneOf": choices} if len(choices) > 1 else choices[0]
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


@router.post_to_policy("/decide", _takes(DecideRequest), response_model=Decision)
async def decide(service: TheService, name: NameOrDefault, request: Request) -> Response:
    """The eligible action with the highest lower confidence bound."""
    answer = await service.decisions.decide(name, parse(await read_body(request), DecideRequest))
    return Response(orjson.dumps(answer), media_type="application/json")


@router.post_to_policy("/decide/batch", _takes(BatchRequest), response_model=Decisions)
async def decide_batch(service: TheService, name: NameOrDefault, request: Request) -> Response:
    """Many decisions, in order, from one model version. With a budget or caps, the best within them.

    The control group keeps its baselines, and the other rows share what those leave. An event id that was decided
    before keeps its action, and counts against the limits.
    """

    def answer(body: bytes) -> bytes:
        refuse_long_lists(body, max(limits.BATCH_ITEMS, limits.ACTIONS))
        return orjson.dumps(service.decisions.decide_batch(name, parse(body, BatchRequest)))

    body = await read_body(request, limits.BATCH_BYTES)
    return Response(
        await to_thread.run_sync(answer, body, limiter=service.batch_threads), media_type="application/json"
    )


@router.post_to_policy("/rewards", _takes(RewardReports, RewardReport), response_model=RewardOutcomes)
async def report_rewards(service: TheService, name: NameOrDefault, request: Request) -> Response:
    """Join outcomes to tracked decisions. Repeating one is harmless."""
    reports = parse(await read_body(request), RewardReports).root
    statuses = await service.decisions.report_rewards(name, reports)
    items = [{"event_id": each.event_id, "status": status} for each, status in zip(reports, statuses, strict=True)]
    return Response(orjson.dumps({"items": items}), media_type="application/json")
