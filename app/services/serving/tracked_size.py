"""How much may be stored for tracked decisions."""

from collections import Counter
from collections.abc import Sequence

from neuralcb import limits
from neuralcb.errors import TooLarge
from neuralcb.policy import decider
from neuralcb.policy.requests import DecideRequest
from neuralcb.records.checks.cells import read_offers
from neuralcb.records.contexts import to_json


def too_large(**place: int) -> TooLarge:
    return TooLarge(
        f"With its eligible actions, a tracked decision may take {limits.RECORD_BYTES // 2**20} MiB, and a "
        f"batch of them {limits.TRACKED_BYTES // 2**20} MiB. Send fewer requests, features or actions.",
        code="tracked_too_large",
        **place,
    )


def refuse_early(policy: decider.Policy, requests: Sequence[DecideRequest]) -> None:
    """Before anything is scored, where the eligible actions alone are past the limit.

    A small body can ask for that much, since a list that is sent once is stored with every decision.
    """
    tracked = {index: request for index, request in enumerate(requests) if request.track}
    uses = Counter(id(request.actions) for request in tracked.values())
    by_list = {id(request.actions): request for request in tracked.values()}
    sizes = {key: _size_of_actions(policy, request) for key, request in by_list.items() if uses[key] > 1}
    total = 0
    for index, request in tracked.items():
        if (total := total + sizes.get(id(request.actions), 0)) > limits.TRACKED_BYTES:
            raise too_large(index=index)


def _size_of_actions(policy: decider.Policy, request: DecideRequest) -> int:
    """As JSON within JSON, which is how they are stored."""
    logged = list(policy.scorer.actions) if policy.scorer else []
    listed = request.actions or policy.settings.catalogue or ()
    offers = [offer._asdict() if offer.features else offer.id for offer in listed]
    try:
        return len(to_json(to_json(read_offers(offers) if offers else logged)))
    except ValueError:
        return 0  # tracking refuses it, with the cause
