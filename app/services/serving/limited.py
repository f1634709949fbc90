"""A batch under a budget or caps, some of whose decisions may have been tracked already."""

import random
from collections import Counter
from collections.abc import Sequence

from app.services.serving.live import ServedPolicy
from app.store.database import Database
from app.store.earlier_answers import actions_given
from neuralcb.answers import Totals
from neuralcb.errors import Invalid, describe_fields
from neuralcb.limits import BATCH_SCORES
from neuralcb.policy.allocation import Limits
from neuralcb.policy.decider import Answer
from neuralcb.policy.plan import Plan
from neuralcb.policy.requests import DecideRequest

_KEPT = "Some of the event ids were decided earlier. Those keep their actions, and count against the limits."


def decide_within(
    database: Database, served: ServedPolicy, requests: Sequence[DecideRequest], limits: Limits, draw: random.Random
) -> list[Answer]:
    """An event id that was decided before will get its first answer, so the others share what that leaves."""
    rows = _tracked_rows(requests)
    earlier = actions_given(database, served.id, list(rows)) if rows else {}
    plan = Plan(served, limits, draw)
    plan.add(requests)
    if len(requests) * len(plan.actions) > BATCH_SCORES:
        raise Invalid(
            f"With costs or caps, the requests times all the different actions among them may be {BATCH_SCORES:,}. "
            "Send fewer, or decide with the downloaded model.",
            code="batch_too_large",
            limit=BATCH_SCORES,
        )
    try:
        return next(plan.answers({rows[event_id]: action for event_id, action in earlier.items()}), [])
    except Invalid as refusal:
        if not earlier or refusal.code != "impossible_limits":
            raise
        raise Invalid(f"{refusal.detail} {_KEPT}", code=refusal.code) from None


def totals_of(served: ServedPolicy, answers: Sequence[Answer], limits: Limits) -> Totals:
    limits, taken = limits.priced(served.settings.costs), Counter(answer["action"] for answer in answers)
    # Another request may have stored some of the event ids since `decide_within` looked for them.
    if not limits.allow(taken):
        raise Invalid(f"The limits cannot be met. {_KEPT}", code="impossible_limits")
    return limits.totals(taken)


def _tracked_rows(requests: Sequence[DecideRequest]) -> dict[str, int]:
    """By event id. A repeated one would get the answer of its first row, whatever its own row was allocated."""
    rows: dict[str, int] = {}
    for row, request in enumerate(requests):
        if request.track and request.event_id and rows.setdefault(request.event_id, row) != row:
            field = f"requests.{row}.event_id"
            message = f"{request.event_id!r} is there twice. With costs or caps, each tracked decision needs its own id"
            errors = [{"field": field, "message": message}]
            raise Invalid(describe_fields([(field, message)]), code="invalid_request", errors=errors, index=row)
    return rows
