"""A policy's model versions: reading them, asking for a new one, and choosing the live one."""

from datetime import UTC, datetime
from typing import Any

from app.services.paging import Page
from app.store import leases, policies, versions
from app.store.database import Database
from app.store.rows import PolicyRow, VersionRow
from neuralcb.answers import ModelReport, ModelVersion
from neuralcb.policy.model_file import About, with_report


class ModelService:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str, version: int) -> ModelVersion:
        with self._database.read() as connection:
            policy = policies.get(connection, name)
            return _model_version(policy, *versions.get_with_report(connection, policy.id, version))

    def file(self, name: str, version: int) -> bytes:
        """The model with its report and the policy's baseline, catalogue and columns, as the library loads it."""
        with self._database.read() as connection:
            policy = policies.get(connection, name)
            _, report = versions.get_with_report(connection, policy.id, version)
            content = versions.content(connection, policy.id, version)
        settings = policies.settings_of(policy)
        about = About(
            report=ModelReport(**report),
            baseline_action=settings.baseline_action,
            baseline_rule=settings.baseline_rule,
            actions=settings.actions,
            version=version,
            columns=settings.columns,
        )
        return with_report(content, about)

    def page(self, name: str, *, below: int | None = None, limit: int) -> Page[ModelVersion]:
        """Newest first."""
        with self._database.read() as connection:
            policy = policies.get(connection, name)
            rows = versions.page(connection, policy.id, below=below, limit=limit + 1)
        models = [_model_version(policy, *row) for row in rows]
        return Page.of(models, [model.version for model in models], limit)

    def refit(self, name: str) -> None:
        leases.ask_for_refit(self._database, name)

    def catch_up(self, name: str) -> None:
        leases.catch_up(self._database, name)

    def pin(self, name: str, version: int) -> None:
        versions.pin(self._database, name, version)

    def unpin(self, name: str) -> None:
        versions.unpin(self._database, name)


def _model_version(policy: PolicyRow, model: VersionRow, report: dict[str, Any]) -> ModelVersion:
    return ModelVersion(
        **report,
        version=model.version,
        created_at=datetime.fromtimestamp(model.created_at, UTC),
        live=model.version == policy.live_version,
        pinned=model.version == policy.pinned_version,
        held_back=model.held_back,
        learned_from_removed_records=model.saw_removed,
    )
