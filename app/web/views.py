"""What a page picks out of a model's report and a policy's status, which may hold thousands of actions and features."""

from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from app.services.status import PolicyStatus
from neuralcb.answers import ActionReport, Evaluation, FeatureReport, Interval, ModelReport, ModelVersion
from neuralcb.evaluation.findings import Serving, Share
from neuralcb.evaluation.phrasing import THE_SAME, are_costs, is_vague
from neuralcb.settings import CatalogueItem, PolicySettings

FEW_RECORDS = 30  # fewer say little about an action's mean reward, let alone about where it works

_CHARTED_ACTIONS = 12
_THIN_EVIDENCE = 100  # records of equal weight


@dataclass(frozen=True)
class RankedFeature:
    report: FeatureReport
    importance: float | None  # None where it is ignored, or one of very many and not among the leading ones


def ranked_features(model: ModelReport) -> list[RankedFeature]:
    """The most important first, and the ignored ones last."""
    importances = {feature.name: feature.importance for feature in model.importances}
    ranked = [RankedFeature(feature, importances.get(feature.name)) for feature in model.features]
    return sorted(
        ranked,
        key=lambda feature: (feature.report.type == "ignore", feature.importance is None, -(feature.importance or 0)),
    )


def action_shares(model: ModelReport, serving: Serving | None) -> list[ActionReport]:
    """The favourites first. Both shares are those of `serving`, if there is one, and so of the same contexts."""
    actions = model.actions
    if serving:
        logged = {action.action: action for action in actions}
        actions = [
            ActionReport(
                action=name,
                records=logged[name].records if name in logged else 0,
                mean_reward=logged[name].mean_reward if name in logged else None,
                logged_share=share.logged,
                model_share=share.served,
            )
            for name, share in (dict.fromkeys(logged, Share(0, 0)) | serving.shares).items()
        ]
    return sorted(actions, key=lambda action: (-action.model_share, -action.logged_share))


def charted_actions(ranked: list[ActionReport]) -> list[ActionReport]:
    """The model's favourites, however rare they are in the log, and then the log's."""
    favourites = [action for action in ranked if action.model_share][: _CHARTED_ACTIONS * 2 // 3]
    by_share = sorted(ranked, key=lambda action: -max(action.model_share, action.logged_share))
    return list({action.action: action for action in chain(favourites, by_share)}.values())[:_CHARTED_ACTIONS]


def rarely_tried_actions(model: ModelReport) -> list[ActionReport]:
    return [action for action in action_shares(model, None) if action.records < FEW_RECORDS]


def withdrawn_actions(model: ModelReport, settings: PolicySettings) -> list[ActionReport]:
    offered = {item.id for item in settings.actions or ()}
    return [
        action for action in action_shares(model, None) if offered and action.records and action.action not in offered
    ]


class Offered(NamedTuple):
    item: CatalogueItem
    logged: ActionReport | None


def catalogue(model: ModelReport | None, settings: PolicySettings) -> list[Offered]:
    logged = {action.action: action for action in (model.actions if model else ()) if action.records}
    return [Offered(item, logged.get(item.id)) for item in settings.actions or ()]


def is_served_as_judged(model: ModelVersion | None, policy: PolicyStatus) -> bool:
    """Whether the verdict from training surely speaks for what the version serves.

    A change of the baseline owes a run, so only the newest version of an idle policy surely knows today's.
    None stands for the live version where its report is not at hand, and then any catalogue may differ from the log.
    """
    settings, version = policy.settings, model.version if model else policy.live_version
    logged = {action.action: None for action in (model.actions if model else ()) if action.records}
    offered = {item.id: item.features for item in settings.actions or ()}
    return (
        (version, policy.training.state) == (policy.latest_version, "idle")
        and not (settings.exploration or settings.control_share)
        and offered in ({}, logged)
    )


class Earnings(NamedTuple):
    """A verdict's two values, as costs where that is what they are."""

    are_costs: bool
    logged: Interval
    expected: Interval | None
    is_vague: bool
    is_thin: bool


def earnings(judged: Evaluation) -> Earnings:
    logged, value, gain = judged.logged_value, judged.policy_value, judged.gain
    vague = bool(value and gain and is_vague(logged, value, gain))
    thin = bool(value) and (vague or judged.effective_sample_size < min(_THIN_EVIDENCE, judged.records / 2))
    if are_costs(logged, value):
        return Earnings(True, _negated(logged), value and _negated(value), vague, thin)
    return Earnings(False, logged, value, vague, thin)


def _negated(interval: Interval) -> Interval:
    return Interval(estimate=-interval.estimate, low=-interval.high, high=-interval.low)


def is_tie(summary: str | None) -> bool:
    """The verdict is then `unclear`, though nothing is. A policy's status has the summary, and not the gain."""
    return THE_SAME in (summary or "")


def value_history(models: list[ModelVersion]) -> list[dict[str, Any]]:
    """For the chart of versions: the oldest first, without those whose value the log cannot tell."""
    return [
        {"version": model.version, "live": model.live, "logged": judged.logged_value.estimate}
        | judged.policy_value.model_dump()
        for model in reversed(models)
        if (judged := model.evaluation) and judged.policy_value
    ]


def without_field(detail: str) -> str:
    """A refusal of a question begins with the field at fault, whose name means nothing on a page."""
    field, _, fault = detail.partition(": ")
    if field not in ("rule", "against", "costs", "budget", "caps", "The body"):
        return detail
    return fault[:1].upper() + fault[1:]


def spending(shares: dict[str, float], costs: dict[str, float], decisions: int) -> float:
    return decisions * sum(share * costs.get(action, 0) for action, share in shares.items())
