"""A claimed policy's run: hand its log to the engine, and publish the result in one transaction."""

import contextlib
from collections.abc import Callable

import pydantic

from app.store import chunks, leases, losses, policies, tables, versions
from app.store.changes import NewVerdict, WorldChange
from app.store.database import Connection, Database
from app.store.loading import load_version
from app.store.rows import CheckpointRow, PolicyRow
from neuralcb.describing import noting_failure
from neuralcb.errors import NotFound
from neuralcb.evaluation.drift.watch import Watch
from neuralcb.evaluation.proof import Looks
from neuralcb.learners.scorer import Scorer
from neuralcb.training import Checkpoint, Cursor, Trained, train
from workers.promotion import reason_to_hold_back


def train_and_publish(database: Database, claimed: PolicyRow, on_progress: Callable[[float], None]) -> int | None:
    """Take in every record that was stored before the claim. Return the new version, unless the log is empty."""
    if not claimed.records:
        _finish_without_records(database, claimed)
        return None
    with database.read() as connection:
        listed = chunks.in_log(connection, claimed.id, tables.chunks.c.first_sequence <= claimed.last_sequence)
        stored = versions.read_checkpoint(connection, claimed.id)
        lost = losses.by_action(connection, claimed.id)
        remembered = _remembered(connection, claimed)
    if not listed:
        raise leases.RunSuperseded
    log, settings = chunks.as_log(database, listed), policies.settings_of(claimed)
    reading = chunks.copied_log(database, listed) if leases.outlasts_erasures(claimed) else contextlib.nullcontext(log)
    with reading as log:
        checkpoint, rival = _checkpoint(stored, claimed), _rival(database, claimed)
        trained = train(log, settings, checkpoint, rival, on_progress, lost, remembered)
        change = _change(database, claimed, trained)
    return _publish(database, claimed, trained, change)


def _lineage(policy: PolicyRow) -> list[int]:
    """A checkpoint is continued only while this stays as it was."""
    return [policy.generation, policy.refits_asked]


def _checkpoint(stored: CheckpointRow | None, claimed: PolicyRow) -> Checkpoint | None:
    if stored and stored.cursor.get("lineage") == _lineage(claimed):
        with contextlib.suppress(pydantic.ValidationError):  # another version's checkpoint only costs a refit
            return Checkpoint.from_content(Cursor.model_validate(stored.cursor), stored.content)
    return None


def _taken_back(policy: PolicyRow) -> int:
    return policy.removals - policy.erasures


def _remembered(connection: Connection, claimed: PolicyRow) -> Watch | None:
    """What the world did outlasts erasures, refits and settings. An upload that was taken back may have faked it."""
    latest = versions.find(connection, claimed.id, claimed.latest_version)
    if latest and (change := WorldChange.known_to(latest)) and change.taken_back == _taken_back(claimed):
        with contextlib.suppress(pydantic.ValidationError):  # another release's only costs a new look
            return Watch.model_validate(change.watch)
    return None


def _rival(database: Database, claimed: PolicyRow) -> Scorer | None:
    """The promoted model, if it is a fair yardstick.

    One from before a removal or a change of settings may have seen a leak, and one that was not judged
    has seen all its records and has no twins. Either would win unfairly.
    """
    with contextlib.suppress(NotFound, versions.DamagedModel):
        with database.read() as connection:
            rival = versions.get(connection, claimed.id, claimed.promoted_version or 0)
        if rival.generation == claimed.generation and rival.verdict is not None:
            return load_version(database, claimed.id, rival.version)
    return None


def _change(database: Database, claimed: PolicyRow, trained: Trained) -> WorldChange | None:
    """The live version may well stay live, so after a change it is judged again, on the records that followed."""
    if trained.report.judged_since is None:
        return None
    change = WorldChange(
        since=trained.report.judged_since,
        alarm=trained.report.drift,
        watch=trained.checkpoint.cursor.watch.model_dump(),
        taken_back=_taken_back(claimed),
    )
    with database.read() as connection:
        live = versions.find(connection, claimed.id, claimed.live_version)
        before = versions.find(connection, claimed.id, claimed.latest_version)
    if before:
        known = WorldChange.known_to(before)
        change.calm_until = known.calm_until if known and (known.alarm or not change.alarm) else before.created_at
    if live and change.outdates(live) and not live.saw_removed:
        with (
            noting_failure("set beside the live one", trained.report.warnings),
            contextlib.suppress(NotFound, versions.DamagedModel),
        ):
            if found := trained.judging.of_another(load_version(database, claimed.id, live.version)):
                change.on_live = NewVerdict(version=live.version, verdict=found.verdict, summary=found.summary)
    return change


def _publish(database: Database, claimed: PolicyRow, trained: Trained, change: WorldChange | None) -> int:
    evaluation, cursor = trained.report.evaluation, trained.checkpoint.cursor
    with database.write() as connection:
        policy = leases.lock_if_current(connection, claimed)
        saw_erased = policy.erasures != claimed.erasures  # then another run is owed, and this version is purged
        promotion = policies.settings_of(policy).promotion
        looks = Looks(policy.proof_rounds, policy.proof_looks, policy.proof_sequence)
        if promotion == "proven" and trained.judgement and trained.judgement.gain_p_value is not None:
            looks = looks.one_more(claimed.last_sequence, claimed.records)
        held_back = reason_to_hold_back(
            promotion, trained.judgement, claimed.promoted_version, looks, judging_failed=trained.judging_failed
        )
        version = versions.add(
            connection,
            policy,
            trained.file,
            trained.report.model_dump(mode="json"),
            generation=claimed.generation,
            last_sequence=cursor.tally.sequence,
            verdict=evaluation.verdict if evaluation else None,
            summary=evaluation.summary if evaluation else None,
            held_back=held_back,
            change=change.model_dump(mode="json") if change else None,
            saw_removed=saw_erased,
            saw_erased=saw_erased,
        )
        stored_cursor = cursor.model_dump() | {"lineage": _lineage(claimed)}
        if not saw_erased:  # a checkpoint holds sampled records
            versions.write_checkpoint(connection, policy.id, stored_cursor, trained.checkpoint.content)
        _store_looks(connection, policy, looks if held_back else Looks())
        versions.set_live(connection, policy.id, promoted_version=policy.promoted_version if held_back else version)
        leases.finish(connection, claimed, trained.report.records)
    return version


def _store_looks(connection: Connection, policy: PolicyRow, looks: Looks) -> None:
    policies.change(
        connection,
        policy.id,
        proof_rounds=looks.rounds,
        proof_looks=looks.in_round,
        proof_sequence=looks.round_sequence,
    )


def _finish_without_records(database: Database, claimed: PolicyRow) -> None:
    """Every record was removed. A refit would have replaced the model, so nothing is left to promote."""
    with database.write() as connection:
        policy = leases.lock_if_current(connection, claimed)
        is_auto = policies.settings_of(policy).promotion == "auto"
        versions.set_live(connection, policy.id, promoted_version=None if is_auto else policy.promoted_version)
        leases.finish(connection, claimed, 0)
