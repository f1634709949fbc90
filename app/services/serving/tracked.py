"""A decision as it is stored until its reward comes."""

import os
import time
from collections.abc import Sequence

from app.services.serving.live import ServedPolicy
from app.services.serving.tracked_size import too_large
from app.store.tracking import Tracked
from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.policy.decider import Answer, eligible_offers
from neuralcb.policy.requests import DecideRequest
from neuralcb.records.checks.cells import read_offers
from neuralcb.records.contexts import read_context, to_json, unit_in
from neuralcb.records.values import Offer


class Tracker:
    """For requests to one policy, after its settings were applied. Most have the same offers, which are read once."""

    def __init__(self, served: ServedPolicy) -> None:
        self._served, self._never_features = served, served.settings.columns.never_features()
        self._last_offers: list[Offer] = []
        self._offers_json, self._features_json = "", dict[str, str]()

    def of_batch(self, requests: Sequence[DecideRequest], answers: Sequence[Answer]) -> dict[int, Tracked]:
        """Those that are to be tracked, by their place."""
        tracked, total = {}, 0
        for index, request in enumerate(requests):
            if request.track:
                tracked[index] = self.of(request, answers[index], index=index)
                if (total := total + len(tracked[index].record)) > limits.TRACKED_BYTES:
                    raise too_large(index=index)
        return tracked

    def of(self, request: DecideRequest, answer: Answer, **place: int) -> Tracked:
        try:
            self._read_offers(eligible_offers(self._served, request))
            record = {
                "context": to_json(read_context(request.context, self._never_features)),
                "action": answer["action"],
                "unit": request.unit or unit_in(request.context, self._served.settings.columns.unit),
                "propensity": answer["probability"],
                "action_features": self._features_json.get(answer["action"]),
                "actions": self._offers_json,
            }
        except ValueError as error:
            raise Invalid(
                f"The decision cannot be tracked, because it would not make a good record: {error}.",
                code="untrackable_decision",
                **place,
            ) from None
        if request.timestamp is not None:
            record["timestamp"] = request.timestamp
        if len(text := to_json(record)) > limits.RECORD_BYTES:
            raise too_large(**place)
        answer = answer | {"event_id": request.event_id or _new_event_id()}
        trial_id = self._served.source.trial_id
        return Tracked(answer, text, request.event_id is None, trial_id, request.baseline_action is not None)

    def _read_offers(self, offers: list[Offer]) -> None:
        # Features that are equal may still be written differently, as 1 and true are.
        if offers is not self._last_offers and (self._features_json or offers != self._last_offers):
            read = read_offers([offer._asdict() if offer.features else offer.id for offer in offers])
            self._features_json = {each["id"]: to_json(each["features"]) for each in read if isinstance(each, dict)}
            self._last_offers, self._offers_json = offers, to_json(read)


def _new_event_id() -> str:
    """A UUID of version 7. It begins with the time, so that the ids of one commit lie on one page of the index."""
    now, noise = f"{time.time_ns() // 10**6:012x}", os.urandom(10).hex()
    return f"{now[:8]}-{now[8:]}-7{noise[:3]}-{'89ab'[int(noise[3], 16) % 4]}{noise[4:7]}-{noise[7:19]}"
