"""What a policy's owner is told about it."""

from typing import Literal

from pydantic import BaseModel, Field

from app.services.doubtful_settings import settings_warnings
from app.services.serving.live import ServedPolicy
from app.services.standing import Standing, standing_of
from app.store import policies, tracking, trials, versions
from app.store.database import Connection
from app.store.rows import PolicyRow, VersionRow
from neuralcb.answers import Drift, Training, Trial, Verdict
from neuralcb.errors import Invalid
from neuralcb.policy.baselines import check_baseline_rule
from neuralcb.settings import PolicySettings

TrainingState = Literal["idle", "queued", "running", "failed"]

_OVERDUE_SECONDS = 120
_MANY_INTERRUPTIONS = 3
_FEWEST_CLOSED = 20  # below this, a share of unanswered decisions says little


class PolicyStatus(BaseModel):
    name: str
    settings: PolicySettings
    records: int
    trained_records: int = Field(description="Those that finished runs took in, held-out ones too.")
    live_version: int | None
    latest_version: int | None
    pinned: bool
    verdict: Verdict | None = Field(description="On the live model; null if there is none, or too small a log.")
    summary: str | None = Field(description="That verdict in one sentence.")
    held_back: str | None = Field(description="Why the latest version is not the live one.")
    warnings: list[str]
    training: Training
    trial: Trial | None = Field(description="Null if none is running.")
    drift: Drift | None = Field(description="Set while the newest records contradict the older ones.")


def training_state(policy: PolicyRow) -> TrainingState:
    if policy.lease_until is not None:
        return "running" if policy.lease_until > policy.now else "queued"
    if policy.error and (policy.due_at is None or policy.due_at > policy.now):
        return "failed"
    return "idle" if policy.due_at is None else "queued"


def policy_status(connection: Connection, policy: PolicyRow, served: ServedPolicy | None = None) -> PolicyStatus:
    live, latest = (versions.find(connection, policy.id, each) for each in (policy.live_version, policy.latest_version))
    held_back, standing = _held_back(policy, latest), standing_of(live, latest)
    state = training_state(policy)
    settings = policies.settings_of(policy)
    trial, due_at = trial_of(connection, policy, standing), policy.lease_until or policy.due_at or policy.now
    warnings = [standing.drift.summary] if standing.drift else []
    warnings += _model_warnings(live, standing, served.damaged_version if served else None)
    warnings += _flow_warnings(connection, policy) + _rule_warnings(settings, served) + trial.warnings
    warnings += settings_warnings(connection, policy)
    return PolicyStatus(
        name=policy.name,
        settings=settings,
        records=policy.records,
        trained_records=policy.trained_records,
        live_version=policy.live_version,
        latest_version=policy.latest_version,
        pinned=policy.pinned_version is not None,
        verdict=standing.verdict,
        summary=standing.summary,
        drift=standing.drift,
        held_back=held_back,
        warnings=[held_back, *warnings] if held_back else warnings,
        training=Training(
            state=state,
            progress=policy.progress if state == "running" else None,
            error=policy.error,
            starts_in_seconds=max(0, due_at - policy.now) if state == "queued" else None,
        ),
        trial=trial if trial.since else None,
    )


def trial_of(connection: Connection, policy: PolicyRow, standing: Standing) -> Trial:
    trial = trials.read(connection, policy, standing.calm_until)
    left_out, recent = trials.recently_left_out(connection, policy) if trial.since else (0, 0)
    warning = (
        f"{left_out:,} of the last {recent:,} tracked decisions had no eligible baseline, and stay out of the trial. "
        "Set a baseline that is among their actions."
    )
    return trial.model_copy(update={"warnings": [*trial.warnings, warning]}) if left_out else trial


def _held_back(policy: PolicyRow, latest: VersionRow | None) -> str | None:
    if latest is None or latest.version == policy.live_version:
        return None
    reason = f"version {policy.pinned_version} is pinned" if policy.pinned_version else latest.held_back
    return f"Version {policy.latest_version} is held back: {reason}." if reason else None


def _model_warnings(live: VersionRow | None, standing: Standing, damaged_version: int | None) -> list[str]:
    if live is None:
        return []
    faults = []
    if standing.verdict == "worse":
        faults.append("is judged worse than whatever wrote the log. Read its evaluation, and consider pinning another.")
    if live.saw_removed:
        faults.append("learned from records that have since been removed. That ends when a later version goes live.")
    if live.version == damaged_version:
        faults.append("is damaged, so the last good one is serving, if there is one. Train again, or pin another.")
    return [f"The live model, version {live.version}, {fault}" for fault in faults]


def _rule_warnings(settings: PolicySettings, served: ServedPolicy | None) -> list[str]:
    """A rule that was set before there was a model could not be checked then."""
    try:
        if served and served.scorer:
            check_baseline_rule(settings, served.scorer)
    except Invalid as fault:
        return [fault.detail]
    return []


def _flow_warnings(connection: Connection, policy: PolicyRow) -> list[str]:
    warnings = []
    waiting_since = policy.lease_until or policy.due_at or policy.now
    if training_state(policy) == "queued" and policy.now - waiting_since > _OVERDUE_SECONDS:
        warnings.append("Training has been waiting for minutes. Check that a worker is running, or start another.")
    if policy.lease_until and policy.interruptions >= _MANY_INTERRUPTIONS:
        warnings.append(f"{policy.interruptions} workers in a row have died during this run. Check their memory limit.")
    unanswered, closed = tracking.recently_unanswered(connection, policy)
    if closed >= _FEWEST_CLOSED and unanswered > 0.1 * closed:
        warnings.append(
            f"{unanswered:,} of the last {closed:,} tracked decisions got no reward in time and made no record, "
            "which biases the log. If silence means no reward, set default_reward to 0."
        )
    return warnings
