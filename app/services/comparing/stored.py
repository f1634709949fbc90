"""One comparison, from what is stored. Nothing is kept between two, so an erased record is in none that follows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from app.services.doubtful_settings import withdrawal_warnings
from app.store import chunks, losses, policies, versions
from app.store.changes import WorldChange
from app.store.database import Database
from app.store.loading import load_version
from app.store.rows import PolicyRow, VersionRow
from neuralcb.answers import Comparison, ModelReport
from neuralcb.errors import Conflict
from neuralcb.evaluation.comparison import Grounds, compare
from neuralcb.evaluation.lost_records import lost_records_warning
from neuralcb.evaluation.scope import Judged
from neuralcb.evaluation.unseen import unseen_records
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.questions import CompareRequest
from neuralcb.records.chunked_log import Chunk
from neuralcb.settings import PolicySettings

_SAW_REMOVED = (
    "This version learned from records that were since removed. If they were uploaded again, it is judged on records "
    "that it saw, and its gain may be overstated. Compare with a newer version."
)


@dataclass(frozen=True)
class StoredModel:
    """A version, with today's log and settings."""

    version: VersionRow
    model: Scorer
    report: ModelReport
    settings: PolicySettings
    log: list[Chunk]
    lost: dict[str, int]  # by action, the records that never reached the log
    change: WorldChange | None

    @classmethod
    def load(cls, database: Database, name: str, version_of: Callable[[PolicyRow], int]) -> "StoredModel":
        with database.read() as connection:
            policy = policies.get(connection, name)
            version, report = versions.get_with_report(connection, policy.id, version_of(policy))
            latest = versions.find(connection, policy.id, policy.latest_version)
            listed, lost = chunks.in_log(connection, policy.id), losses.by_action(connection, policy.id)
        return cls(
            version=version,
            model=load_version(database, policy.id, version.version),
            report=ModelReport(**report),
            settings=policies.settings_of(policy),
            log=chunks.as_log(database, listed),
            lost=lost,
            change=WorldChange.known_to(latest) if latest else None,
        )

    def unseen(self, most: int | None = None, *, is_history: bool = False) -> Judged:
        """Whichever version is asked about, it is today's world that counts."""
        since = self.change.since if self.change else None
        today: dict[str, Any] = {"judged_since": since, "half_life_days": self.settings.half_life_days}
        return unseen_records(self.model, self.report.model_copy(update=today), self.log, most, is_history=is_history)

    @property
    def may_have_seen(self) -> str | None:
        return _SAW_REMOVED if self.version.saw_removed else None

    def doubts(self) -> list[str]:
        """Of any verdict on it, whichever records are drawn."""
        lost = lost_records_warning(self.lost, {each.action: each.records for each in self.report.actions})
        return [doubt for doubt in (lost, self.may_have_seen) if doubt]


def compare_stored(database: Database, name: str, question: CompareRequest) -> Comparison:
    stored = StoredModel.load(database, name, lambda policy: _version_for(policy, question))
    model, report, settings = stored.model, stored.report, stored.settings
    priced = question.priced_for(model.actions, settings.costs)
    grounds = Grounds(
        model=model,
        report=report,
        baseline_action=settings.baseline,
        unseen=stored.unseen(),
        lost=stored.lost,
        may_have_seen=stored.may_have_seen,
    )
    answer = compare(grounds, priced)
    warnings = answer.warnings + ([] if question.rule else withdrawal_warnings(settings, report.model_dump()))
    return answer.model_copy(update={"model_version": stored.version.version, "warnings": warnings})


def _version_for(policy: PolicyRow, question: CompareRequest) -> int:
    """A rule only borrows a model's estimates, and the latest knows most of the log's columns and actions."""
    usual = policy.latest_version if question.rule else policy.live_version or policy.latest_version
    if (version := question.model_version or usual) is None:
        message = "The policy has no model yet, which every comparison needs. Upload a log, and wait for its training."
        raise Conflict(message, code="cannot_compare")
    return version
