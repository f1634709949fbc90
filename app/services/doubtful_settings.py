"""Settings that are valid, but do not fit the policy's log. They are warned of, since the log may yet change."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from app.store import policies, versions, vocabulary
from app.store.database import Connection
from app.store.rows import PolicyRow
from neuralcb.errors import NotFound
from neuralcb.options import ColumnRoles
from neuralcb.records.columns import Columns
from neuralcb.records.values import feature_name
from neuralcb.settings import PolicySettings
from neuralcb.wording import listed, quoted, suggestion

_MOST_FEATURES = 5  # that are warned of
_NOTABLE_SHARE = 0.05  # of a model's choices


def settings_warnings(connection: Connection, policy: PolicyRow) -> list[str]:
    @cache
    def report() -> dict[str, Any]:
        """Of the latest version, unless the settings or the log have changed under it."""
        with contextlib.suppress(NotFound):
            version, found = versions.get_with_report(connection, policy.id, policy.latest_version or 0)
            if version.generation == policy.generation:
                return found
        return {"actions": [], "features": []}

    settings = policies.settings_of(policy)
    warnings = list(_columns_named_twice(settings.columns))
    if (baseline := settings.baseline_action) is not None and policy.records:
        logged = vocabulary.read(connection, policy.id).actions
        if baseline not in logged:  # tracked decisions may have taken it, and only a report counts those
            logged |= {each["action"] for each in report()["actions"] if each["records"]}
        if logged and baseline not in logged:
            warnings.append(
                f"The baseline_action {quoted(baseline)} is not in the log, and is served as it is written."
                + suggestion(baseline, sorted(logged))
            )
    if settings.catalogue and policy.live_version:
        with contextlib.suppress(NotFound):
            warnings += withdrawal_warnings(
                settings, versions.get_with_report(connection, policy.id, policy.live_version)[1]
            )
    if settings.features and (features := report()["features"]):
        warnings += list(_unfit_types(settings, features))[:_MOST_FEATURES]
    return warnings


def withdrawal_warnings(settings: PolicySettings, report: dict[str, Any]) -> list[str]:
    """A model is judged with the actions that each record had, which the catalogue may no longer offer."""
    offered = {offer.id for offer in settings.catalogue or ()}
    shares = {each["action"]: each["model_share"] for each in report["actions"] if each["action"] not in offered}
    if not offered or (share := sum(shares.values())) < _NOTABLE_SHARE:
        return []
    return [
        "The model's gain on the log counts on actions that are not in the catalogue, such as "
        f"{quoted(max(shares, key=shares.__getitem__))}, for {share:.0%} of its choices. Without them it may gain less."
    ]


def _columns_named_twice(columns: Columns) -> Iterator[str]:
    roles: dict[str, list[str]] = defaultdict(list)
    for role in ColumnRoles.model_fields:
        is_needed = role == "action" or (role == "reward" and not columns.cost)
        if name := getattr(columns, role) or (is_needed and role):
            roles[feature_name(name)].append(role)
    for name, its_roles in roles.items():
        if len(its_roles) > 1:
            yield (
                f"The settings name the column {quoted(name)} for {listed(its_roles, 'and')}, but it can be only one "
                "of them. Correct `columns`."
            )


def _unfit_types(settings: PolicySettings, features: list[dict[str, Any]]) -> Iterator[str]:
    read_as = {feature["name"]: feature["type"] for feature in features}
    for name, wanted in settings.feature_types().items():
        if wanted == "number" and read_as.get(name) == "ignore":
            yield (
                f"The settings call {quoted(name)} a number, but it holds none, so the model does without it. "
                "Make it a category in `features`, or remove it there."
            )
        elif wanted != "ignore" and name not in read_as and (nearest := suggestion(name, read_as)):
            yield f"The settings give a type to {quoted(name)}, which is no feature of the log.{nearest}"
