"""Policies: their status, their settings, and deleting them."""

from collections.abc import Callable, Collection
from typing import Any

from app.services.paging import Page
from app.services.serving.live import LiveState
from app.services.standing import standing_in
from app.services.status import PolicyStatus, policy_status, trial_of
from app.store import policies, removal, trials
from app.store.database import Connection, Database
from app.store.rows import PolicyRow
from neuralcb.answers import Trial
from neuralcb.policy.baselines import check_baseline_rule
from neuralcb.settings import PolicySettings
from neuralcb.trials.course import Period, course_of


class PolicyService:
    def __init__(self, database: Database, live: LiveState) -> None:
        self._database, self._live = database, live

    def status(self, name: str) -> PolicyStatus:
        with self._database.read() as connection:
            status = self._status_of(connection, policies.get(connection, name))
        # Whoever is told of a model or setting here finds /decide using it, without waiting for the next poll.
        served = self._live.policies.get(name)
        if served is None or (served.damaged_version or served.version, served.settings) != (
            status.live_version,
            status.settings,
        ):
            self._live.refresh(name)
        return status

    def trial(self, name: str) -> Trial:
        with self._database.read() as connection:
            policy = policies.get(connection, name)
            return trial_of(connection, policy, standing_in(connection, policy))

    def trial_course(self, name: str) -> list[Period]:
        with self._database.read() as connection:
            policy = policies.get(connection, name)
            return course_of(trials.sums_of(connection, policy), trials.read(connection, policy, None).gain)

    def page(self, *, after: str | None, limit: int, only: Collection[str] | None) -> Page[PolicyStatus]:
        """By name."""
        with self._database.read() as connection:
            rows = policies.page(connection, after=after or "", limit=limit + 1, only=only)
            return Page.of([self._status_of(connection, row) for row in rows], [row.name for row in rows], limit)

    def put_settings(self, name: str, settings: PolicySettings) -> bool:
        """Return whether the policy is new. Left out, `columns` stays as uploads taught it."""

        def replace(old: PolicySettings) -> PolicySettings:
            is_given = "columns" in settings.model_fields_set
            return settings if is_given else settings.model_copy(update={"columns": old.columns})

        return self._edit(name, replace, create=True)

    def patch_settings(self, name: str, changes: dict[str, Any]) -> None:
        """Raises pydantic's ValidationError if the changes make the settings wrong."""
        self._edit(name, lambda old: old.patched(changes), create=False)

    def delete(self, name: str) -> None:
        removal.delete_policy(self._database, name)
        self._live.refresh(name)

    def _edit(self, name: str, edit: Callable[[PolicySettings], PolicySettings], *, create: bool) -> bool:
        self._live.refresh(name)
        served = self._live.policies.get(name)

        def checked(old: PolicySettings) -> PolicySettings:
            new = edit(old)
            if served and served.scorer and new.baseline_rule != old.baseline_rule:
                check_baseline_rule(new, served.scorer)
            return new

        return policies.edit_settings(self._database, name, checked, create=create)

    def _status_of(self, connection: Connection, policy: PolicyRow) -> PolicyStatus:
        return policy_status(connection, policy, self._live.policies.get(policy.name))
