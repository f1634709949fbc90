"""What a policy's settings make of its requests: the eligible actions, the baseline, and the control group."""

import contextlib
import hashlib
import random
import time
from collections.abc import Sequence

import numpy as np

from neuralcb.errors import Invalid
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.requests import DecideRequest
from neuralcb.policy.rules import Rule
from neuralcb.records.context_columns import ContextColumns
from neuralcb.records.contexts import as_object, flatten, unit_in
from neuralcb.records.values import Context, Features, Offer, read_value
from neuralcb.settings import PolicySettings


def apply_settings(settings: PolicySettings, requests: Sequence[DecideRequest]) -> None:
    """Give each request the catalogue's actions, and as its `baseline_action` the one that holds for it, or None."""
    if settings.catalogue:
        _apply_catalogue(settings.catalogue, requests)
    baseline, lacking = settings.baseline, []
    for request in requests:
        own = request.baseline_action
        if own is not None and not _is_eligible(own, request.actions):
            request.baseline_action = own = None
        if own is None and baseline is not None:
            lacking.append(request)
    if isinstance(baseline, Rule) and lacking:
        actions = baseline.decide_among(_columns_for(baseline, lacking), [request.actions for request in lacking])
        for request, action in zip(lacking, actions.tolist(), strict=True):
            request.baseline_action = action
    elif isinstance(baseline, str):
        for request in lacking:
            request.baseline_action = baseline if _is_eligible(baseline, request.actions) else None


def check_baseline_rule(settings: PolicySettings, model: Scorer) -> None:
    """Raises Invalid if the rule names a feature or an action that neither the log nor the other settings have."""
    if settings.baseline_rule is not None:
        named = [*(offer.id for offer in settings.catalogue or ()), *filter(None, [settings.baseline_action])]
        try:
            settings.baseline_rule.check(model.encoder, [*model.actions, *named])
        except Invalid as error:
            raise Invalid(
                f"baseline_rule: {error.detail}", error.code, field="baseline_rule", **error.members
            ) from None


def is_in_control(settings: PolicySettings, name: str, request: DecideRequest, draw: random.Random) -> bool:
    """For a request that has had `apply_settings`, to the policy of this name."""
    if not settings.control_share or request.baseline_action is None:
        return False
    unit = request.unit
    with contextlib.suppress(ValueError):  # what is no id is no unit, and tracking refuses it
        unit = unit or unit_in(request.context, settings.columns.unit)
    return (draw.random() if unit is None else lot_of(name, unit)) < settings.control_share


def lot_of(policy_name: str, unit: str) -> float:
    """From 0 to 1. The control group is the units whose lots lie below its share, so this must never change."""
    digest = hashlib.blake2b(f"{policy_name}\0{unit}".encode(), digest_size=8, person=b"control").digest()
    return (int.from_bytes(digest, "big") >> 11) / 2**53


def with_control(share: float, is_baseline: bool, model_chance: float) -> float:
    """The chance of an action before it is known which group the request falls into."""
    return 1 - (1 - share) * (1 - model_chance) if is_baseline else (1 - share) * model_chance


def _is_eligible(action: str, offers: list[Offer] | None) -> bool:
    return not offers or any(offer.id == action for offer in offers)


def _apply_catalogue(catalogue: list[Offer], requests: Sequence[DecideRequest]) -> None:
    """A bare id in a request's own list gets the catalogue's features."""
    lists = {id(request.actions): request.actions for request in requests if request.actions}  # a batch may share one
    described = {offer.id: offer for offer in catalogue if offer.features} if lists else {}
    filled = {
        key: [offer if offer.features else described.get(offer.id, offer) for offer in offers] if described else offers
        for key, offers in lists.items()
    }
    for request in requests:
        request.actions = filled[id(request.actions)] if request.actions else catalogue


def _columns_for(rule: Rule, requests: Sequence[DecideRequest]) -> ContextColumns:
    names, now = {name for line in rule.lines for name in line.when}, time.time()
    times = np.array([now if request.timestamp is None else request.timestamp / 1e6 for request in requests])
    return ContextColumns.of([_as_logged(request.context, names) for request in requests], times)


def _as_logged(context: Context, names: set[str]) -> Features:
    """Only these features, read as a log would store them, so that a rule holds here where it does there."""
    values = ((name, value) for name, value in flatten(as_object(context)).items() if name in names)
    return {name: value if isinstance(value, list) else read_value(value) for name, value in values}
