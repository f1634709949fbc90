"""What the Plan page offers to choose from."""

from typing import Any

import orjson

from app.api.service import Service
from app.services.status import PolicyStatus
from app.web import views
from neuralcb.answers import ModelReport
from neuralcb.policy.rules import Rule, named_actions
from neuralcb.records.values import feature_name
from neuralcb.settings import PolicySettings

_SEARCHED_RECORDS = 100  # for the names of outcomes


def outcomes_of(service: Service, status: PolicyStatus) -> list[str]:
    """The settings name those of flat files. Nested records and reported rewards bring their own."""
    first_records = b"".join(service.logs.export(status.name, limit=_SEARCHED_RECORDS)).splitlines()
    names = [
        *map(feature_name, status.settings.columns.outcomes),
        *(name for line in first_records for name in orjson.loads(line).get("outcomes") or ()),
        *(outcome.name for outcome in (status.trial.outcomes if status.trial else ())),
    ]
    return list(dict.fromkeys(names))


def choices_for(model: ModelReport, settings: PolicySettings, outcomes: list[str]) -> dict[str, Any]:
    """As JSON, for the page's scripts too."""
    features = [each.report for each in views.ranked_features(model) if each.report.type != "embedding"]
    judged = list(dict.fromkeys([*(action.action for action in model.actions), *named_actions(settings.baseline)]))
    return {
        "features": [feature.model_dump(include={"name", "type", "categories"}) for feature in features],
        "actions": judged,  # which a comparison knows
        "new_actions": [item.id for item in settings.actions or () if item.id not in set(judged)],
        "outcomes": outcomes,
        "model_rule": model.as_rule and model.as_rule.rule,
        "baseline_rule": None if settings.baseline is None else Rule.read(settings.baseline).to_json(),
    }
