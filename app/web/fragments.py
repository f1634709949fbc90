"""The parts of pages that take a while to work out. A page asks for each, and shows its HTML when it comes."""

from collections.abc import Awaitable, Iterator
from typing import Annotated, Any, BinaryIO

import orjson
from anyio import to_thread
from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import StreamingResponse

from app.api.bodies import parse, read_body, receive_file
from app.api.routing import PolicyName
from app.api.service import Service, TheService
from app.services.lists.pool import ListOptions
from app.web import planning
from app.web.rendering import fragment, render
from neuralcb.answers import Comparison
from neuralcb.errors import Refusal
from neuralcb.policy.questions import CompareRequest

router = APIRouter(include_in_schema=False)

_MOST_OUTCOMES = 6  # compared unasked, since each takes as long as the reward
_BLOCK_BYTES = 2**18


@router.get("/ui/policies/{name}/versions/{version}/serving")
async def serving(
    service: TheService, name: PolicyName, version: Annotated[int, Path(ge=1, lt=2**31)], judged: bool = False
) -> Response:
    async def values() -> dict[str, Any]:
        return {
            "policy": await to_thread.run_sync(service.policies.status, name),
            "model": await to_thread.run_sync(service.models.get, name, version),
            "serving": await service.comparisons.serving(name, version, judged=judged),
            "is_judged_again": judged,
        }

    return await _answer("serving.html", values())


@router.get("/ui/policies/{name}/live/predictions")
async def predictions(service: TheService, name: PolicyName) -> Response:
    async def values() -> dict[str, Any]:
        return {"found": await service.comparisons.predictions(name)}

    return await _answer("predictions.html", values())


@router.post("/ui/policies/{name}/plan/comparison")
async def comparison(service: TheService, name: PolicyName, request: Request) -> Response:
    return await _answer("comparison.html", _compared(service, name, request))


@router.post("/ui/policies/{name}/plan/budget")
async def budget(service: TheService, name: PolicyName, request: Request) -> Response:
    return await _answer("budget.html", _compared(service, name, request))


@router.post("/ui/policies/{name}/plan/outcomes")
async def outcomes(service: TheService, name: PolicyName, request: Request) -> Response:
    """The same question, by each of the other outcomes."""

    async def values() -> dict[str, Any]:
        question = parse(await read_body(request), CompareRequest)
        names = await to_thread.run_sync(lambda: planning.outcomes_of(service, service.policies.status(name)))
        others = [outcome for outcome in [None, *names] if outcome != question.outcome]
        answers: dict[str | None, Comparison | Refusal] = {}
        for outcome in others[:_MOST_OUTCOMES]:
            try:
                asked = question.model_copy(update={"outcome": outcome, "by": None})
                answers[outcome] = await service.comparisons.compare(name, asked)
            except Refusal as refusal:
                answers[outcome] = refusal
        return {"answers": answers, "left_out": len(others) - len(answers)}

    return await _answer("outcomes.html", values())


@router.post("/ui/policies/{name}/plan/send-list")
async def send_list(
    service: TheService, name: PolicyName, request: Request, options: str = "{}", planned_for: int = 0
) -> Response:
    """The body is the list. The answer's first line is a summary in HTML, as a JSON string, and the rest is the CSV."""
    asked = parse(options.encode(), ListOptions)
    status = await to_thread.run_sync(service.policies.status, name)
    summary, file = await service.lists.decide(name, lambda path: receive_file(request, path), asked)
    html = fragment("fragments/send_list.html", policy=status, options=asked, summary=summary, planned_for=planned_for)
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return StreamingResponse(_followed_by(orjson.dumps(html) + b"\n", file), media_type="text/plain", headers=headers)


def _followed_by(first: bytes, file: BinaryIO) -> Iterator[bytes]:
    with file:
        yield first
        yield from iter(lambda: file.read(_BLOCK_BYTES), b"")


async def _compared(service: Service, name: str, request: Request) -> dict[str, Any]:
    question = parse(await read_body(request), CompareRequest)
    status = await to_thread.run_sync(service.policies.status, name)
    return {"policy": status, "question": question, "answer": await service.comparisons.compare(name, question)}


async def _answer(template: str, values: Awaitable[dict[str, Any]]) -> Response:
    """A refusal is an answer too, and stands in the same place."""
    try:
        return render(f"fragments/{template}", **await values)
    except Refusal as refusal:
        return render("fragments/refusal.html", refusal=refusal)
