"""A decision for a person to look at. Nothing is drawn at random, stored or counted."""

import random
from dataclasses import replace

from app.services.serving.live import LiveState
from neuralcb.errors import Conflict
from neuralcb.policy import decider
from neuralcb.policy.baselines import with_control
from neuralcb.policy.exploration import chance_of
from neuralcb.policy.requests import DecideRequest


def try_decision(live: LiveState, name: str, request: DecideRequest) -> decider.Answer:
    """The model's own choice, and under `chances` how often `/decide` would answer this request with each action."""
    served = live.fresh(name)
    if request.model_version not in (None, served.version):
        served = live.at_version(served, request.model_version or 0)
    if served.scorer is None:
        raise Conflict(f"No model is live for {name!r} yet.", code="no_live_model", policy=name)
    exploration, control_share = served.settings.exploration, served.settings.control_share
    certain = replace(served, settings=served.settings.model_copy(update={"exploration": 0, "control_share": 0}))
    [answer] = decider.decide(certain, [request], random.Random())

    baseline, offers = request.baseline_action, decider.eligible_offers(served, request)
    control_share = 0 if baseline is None else control_share
    chances = [
        (
            id_,
            with_control(control_share, id_ == baseline, chance_of(id_ == answer["action"], len(offers), exploration)),
        )
        for id_ in (offer.id for offer in offers)
    ]
    return answer | {
        "chances": chances,
        "exploration": exploration if len(offers) > 1 else 0,
        "control_share": control_share,
        "baseline_action": baseline,
    }
