"""From requests and a policy's model to decisions. No I/O."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from neuralcb.features.encoder import Encoded
from neuralcb.learners.scorer import Scorer, Scores
from neuralcb.policy.baselines import apply_settings, is_in_control, with_control
from neuralcb.policy.effects import check_versus, effect_errors
from neuralcb.policy.exploration import chance_of, explore
from neuralcb.policy.recent_scores import RecentScores
from neuralcb.policy.requests import DecideRequest
from neuralcb.policy.scored import Answer as Answer
from neuralcb.policy.scored import Scored
from neuralcb.records.values import Offer
from neuralcb.settings import PolicySettings

_SCORES_AT_ONCE = 250_000  # contexts times actions, which bounds the memory of one pass


@dataclass(frozen=True, eq=False)
class Policy:
    """What decisions are made from."""

    settings: PolicySettings
    version: int | None
    scorer: Scorer | None  # without one, every request must have a baseline
    name: str = field(default="", kw_only=True)  # with a unit, it settles who is in the control group
    recent_scores: RecentScores = field(default_factory=RecentScores, init=False, repr=False)


def decide(policy: Policy, requests: Sequence[DecideRequest], draw: random.Random) -> list[Answer]:
    """Applies the settings to the requests. Only one with `versus` can be refused, which raises Invalid."""
    apply_settings(policy.settings, requests)
    if policy.scorer is None:
        return [_without_model(policy, request, draw) for request in requests]
    answers: list[Answer] = [{}] * len(requests)
    for places, scored in score(policy, policy.scorer, requests):
        columns, reasons = scored.usual()
        probabilities = [1.0] * len(places)
        if policy.settings.exploration or policy.settings.control_share:
            for row, place in enumerate(places):
                drawn = _draw(policy, requests[place], columns[row], scored.baseline, scored.servable, draw)
                columns[row], reasons[row], probabilities[row] = drawn[0], drawn[1] or reasons[row], drawn[2]
        for place, answer in zip(places, scored.answers(columns, reasons, probabilities), strict=True):
            answers[place] = answer
    return answers


def _draw(
    policy: Policy, request: DecideRequest, usual: int, baseline: int | None, count: int, draw: random.Random
) -> tuple[int, str | None, float]:
    """One of `count` columns, the reason if chance decided, and the probability over both groups."""
    exploration, control_share = policy.settings.exploration, policy.settings.control_share
    reason: str | None
    if baseline is not None and is_in_control(policy.settings, policy.name, request, draw):
        column, reason, chance = baseline, "control", chance_of(baseline == usual, count, exploration)
    else:
        column, chance = explore(usual, count, exploration, draw)
        reason = None if column == usual else "exploration"
    if baseline is not None and control_share:
        chance = with_control(control_share, column == baseline, chance)
    return column, reason, chance


def score(policy: Policy, scorer: Scorer, requests: Sequence[DecideRequest]) -> Iterator[tuple[list[int], Scored]]:
    """Requests with the same eligible actions, baseline and `versus` are scored in one pass. With their places."""
    groups: dict[object, list[int]] = defaultdict(list)
    catalogue = policy.settings.catalogue
    for place, request in enumerate(requests):
        offers = request.actions and request.actions is not catalogue and _identity(request.actions)
        groups[offers, request.baseline_action, request.versus].append(place)
    for places in groups.values():
        if (versus := requests[places[0]].versus) is not None:
            check_versus(scorer, requests[places[0]].actions, versus, index=places[0])
        step = max(1, _SCORES_AT_ONCE // len(requests[places[0]].actions or scorer.actions))
        for start in range(0, len(places), step):
            some = places[start : start + step]
            yield some, _score_alike(policy, scorer, [requests[place] for place in some])


def eligible_offers(policy: Policy, request: DecideRequest) -> list[Offer]:
    """Every action that the request could have got, once the settings are applied to it."""
    if request.actions:
        return request.actions
    ids = [*(policy.scorer.actions if policy.scorer else ()), *filter(None, [request.baseline_action])]
    return [Offer(action) for action in dict.fromkeys(ids)]


def _identity(offers: list[Offer]) -> object:
    """Equal for the same bare ids, and for the one list that a whole batch shares."""
    return id(offers) if any(offer.features for offer in offers) else tuple(offers)


def _score_alike(policy: Policy, scorer: Scorer, requests: list[DecideRequest]) -> Scored:
    offers, baseline = requests[0].actions, requests[0].baseline_action
    ids = [offer.id for offer in offers] if offers else scorer.actions
    competing = len(ids)
    if baseline is not None and baseline not in ids:
        ids = [*ids, baseline]
        offers = [Offer(action) for action in ids]
    servable, versus = len(ids), requests[0].versus
    if versus is not None and versus not in ids:
        offers, ids = [*(offers or map(Offer, ids)), Offer(versus)], [*ids, versus]
    times = None
    if scorer.encoder.has_dates:
        for request in requests if "timestamp" not in scorer.encoder.columns else ():
            request.take_timestamp_from_context()
        times = [request.timestamp and request.timestamp / 1e6 for request in requests]
    encoded = scorer.encoder.encode([request.context for request in requests], times=times)
    return Scored(
        policy.version,
        ids,
        competing,
        servable,
        None if baseline is None else ids.index(baseline),
        _scores(policy, scorer, encoded, offers),
        None if versus is None else (ids.index(versus), effect_errors(scorer, encoded, offers, ids.index(versus))),
        encoded.warnings,
        [request.event_id for request in requests],
        [request.top for request in requests],
    )


def _scores(policy: Policy, scorer: Scorer, encoded: Encoded, offers: list[Offer] | None) -> Scores:
    is_catalogue = offers is not None and offers is policy.settings.catalogue
    own_offers = offers if offers and not is_catalogue else []
    if len(encoded.inputs) > 1 or any(offer.features for offer in own_offers):
        return scorer.score(encoded, offers)
    own_ids = tuple([offer.id for offer in own_offers])
    return policy.recent_scores.of(encoded, is_catalogue, own_ids, lambda: scorer.score(encoded, offers))


def _without_model(policy: Policy, request: DecideRequest, draw: random.Random) -> Answer:
    ids = [offer.id for offer in eligible_offers(policy, request)]
    baseline = ids.index(request.baseline_action or "")
    column, reason, probability = _draw(policy, request, baseline, baseline, len(ids), draw)
    return unscored_answer(request, ids[column], reason or "baseline", probability)


def unscored_answer(request: DecideRequest, action: str, reason: str, probability: float) -> Answer:
    answer: Answer = {
        "action": action,
        "expected_reward": None,
        "lower_bound": None,
        "supported": False,
        "reason": reason,
        "probability": probability,
        "model_version": None,
        "event_id": request.event_id,
        "warnings": [],
    }
    return answer | ({} if request.versus is None else {"effect": None}) | ({"ranking": []} if request.top else {})
