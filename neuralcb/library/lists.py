"""Deciding in the caller's own process for a list of any length, with few of its rows in memory at a time."""

import itertools
import random
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

from pydantic import BaseModel

from neuralcb.answers import Decision
from neuralcb.client.decisions import batch_items, counted_from
from neuralcb.client.values import plain
from neuralcb.library.failures import as_client_errors
from neuralcb.policy import decider
from neuralcb.policy.decider import Answer, Policy
from neuralcb.policy.plan import Plan
from neuralcb.policy.requests import DecideRequest, RequestList

_ROWS_AT_A_TIME = 5_000


def decide_list(
    policy: Policy, contexts: Any, timestamp: date | str | None, options: dict[str, Any], draw: random.Random
) -> Iterator[Decision]:
    """`options` are the fields beside a batch's `requests`. Whatever is refused is refused before this returns."""
    options = plain(options)
    with as_client_errors():
        limits = RequestList.model_validate({"requests": [], **options})
        plan, unlimited = Plan(policy, limits, draw), list[Decision]()
    items = batch_items(contexts, timestamp)
    for start in itertools.count(0, _ROWS_AT_A_TIME):
        if not (part := list(itertools.islice(items, _ROWS_AT_A_TIME))):
            break
        with counted_from(start), as_client_errors():
            requests = RequestList.model_validate({"requests": part, **options}).spelled_out()
            _check_needs_no_service(policy, requests)
            if limits.wants_totals:
                plan.add(requests)
            else:
                unlimited += _decisions(decider.decide(policy, requests, draw))
    if not limits.wants_totals:
        return iter(unlimited)
    with as_client_errors():
        return itertools.chain.from_iterable(map(_decisions, plan.answers()))


def _check_needs_no_service(policy: Policy, requests: list[DecideRequest]) -> None:
    if any(request.track or request.model_version not in (None, policy.version) for request in requests):
        raise ValueError("`track` and `model_version` need the service. Ask it with `Client.decide_batch`.")


def _decisions(answers: Iterable[Answer]) -> Iterator[Decision]:
    decisions, effects = _Compactor(), _Compactor()
    for decision in map(Decision.model_validate, answers):
        decisions.compact(decision)
        if decision.effect:
            effects.compact(decision.effect)
        yield decision


class _Compactor:
    """Most of an answer's memory is the names of its fields, held twice. Answers are frozen, so they can share them."""

    def __init__(self) -> None:
        self._given: set[str] = set()
        self._no_extras: dict[str, Any] = {}
        self._holder = type("Holder", (), {})  # Python keeps the names of a class's attributes once for all instances

    def compact(self, answer: BaseModel) -> None:
        holder = self._holder()
        for name, value in vars(answer).items():
            setattr(holder, name, value)
        if self._given != answer.model_fields_set:
            self._given = answer.model_fields_set
        object.__setattr__(answer, "__dict__", vars(holder))
        object.__setattr__(answer, "__pydantic_fields_set__", self._given)
        object.__setattr__(answer, "__pydantic_extra__", answer.model_extra or self._no_extras)
