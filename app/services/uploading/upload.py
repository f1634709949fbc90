"""One upload, from a body on disk to records in the log: all of them or none."""

import contextlib
import hashlib
from dataclasses import dataclass, replace

import polars as pl

from app.services.uploading import doubts, repeats
from app.services.uploading.request import UploadAnswer, UploadRequest
from app.services.uploading.staging import NewRecords
from app.services.uploading.stored_events import StoredEvents
from app.store import chunks, column_choices, events, policies, removal, sketches, uploads, vocabulary
from app.store.database import Connection, Database, read_clock
from app.store.rows import PolicyRow
from app.store.vocabulary import Vocabulary
from neuralcb import limits
from neuralcb.answers import ColumnPreview, Overlap
from neuralcb.errors import Busy, Invalid, Refusal, bad_records
from neuralcb.features.preview import preview_features
from neuralcb.options import COLUMN_LISTS, split_names
from neuralcb.records.checks.duplicates import Duplicates, find_duplicates
from neuralcb.records.formats.table import listed
from neuralcb.records.reading import ReadLog, ReadOptions, read_log
from neuralcb.records.values import feature_name
from neuralcb.records.working_ahead import map_ahead
from neuralcb.settings import PolicySettings

_ATTEMPTS = 8


class _Overtaken(Exception):
    """Another change to the log got in first, so what counts as a duplicate must be worked out again."""


class _Retried(Exception):
    def __init__(self, answer: UploadAnswer) -> None:
        self.answer = answer


@dataclass(frozen=True)
class _Seen:
    """The policy as the checks saw it. The last transaction looks only at what has changed since."""

    policy_id: int | None = None
    position: int = 0
    removals: int = 0
    replaced: int | None = None


def store_upload(database: Database, request: UploadRequest) -> UploadAnswer:
    try:
        return _UploadRun(database, request).run()
    except _Retried as retried:
        return retried.answer


class _UploadRun:
    def __init__(self, database: Database, request: UploadRequest) -> None:
        self.database, self.request, self.options = database, request, request.options
        self.request_hashes = _request_hashes(request) if request.idempotency_key else [None]
        self.log = self._read()
        self.actions = _actions(self.log)

    def run(self) -> UploadAnswer:
        self._check_actions()
        for _ in range(_ATTEMPTS):
            seen = self._check_against_log()
            duplicates = Duplicates()
            if self.log.has_event_ids:
                in_log = StoredEvents(self.database, seen.policy_id or 0, seen.replaced, self.log.is_parquet)
                duplicates = find_duplicates(self.log.parts, in_log.find if seen.policy_id else None)
            new = NewRecords(self.log, duplicates)
            answer = self._answer(duplicates, new)
            with self.database.read() as connection:
                earlier = _earlier_sketches(connection, seen, new, after=0)
            # Between the transactions, since it may have to sketch the whole file.
            answer = answer.model_copy(update={"overlaps": _overlaps(new, earlier)})
            with self.database.read() as connection:
                with_doubts = self._with_doubts(connection, seen, answer)
            if self.options.dry_run:
                return with_doubts.model_copy(update=self._preview())
            with contextlib.suppress(_Overtaken):
                return self._store(seen, answer, new)
        raise Busy(
            "Nothing was stored, because other uploads kept adding the same event ids. Send it again.",
            code="upload_overtaken",
        )

    def _preview(self) -> dict[str, object]:
        with self.database.read() as connection:
            policy = policies.find(connection, self.request.policy)
        settings = self._with_named_columns(policies.settings_of(policy) if policy else PolicySettings())
        return {
            "columns": [ColumnPreview(**column) for column in self.log.preview],
            "features": preview_features(self.log.parts, settings.feature_types()),
        }

    def _read(self) -> ReadLog:
        settings, known = PolicySettings(), Vocabulary()
        with self.database.read() as connection:
            if policy := policies.find(connection, self.request.policy):
                self._replay_if_retried(connection, policy.id)
                settings, known = policies.settings_of(policy), vocabulary.read(connection, policy.id)
        options = ReadOptions.of(self.options, settings.columns, known.flat_columns)
        log = read_log(self.request.body, self.request.body.parent, options)
        still_listed = set(map(feature_name, [*log.columns.ignore, *log.columns.outcomes]))
        for option in COLUMN_LISTS:
            if dropped := [
                name for name in getattr(settings.columns, option) if feature_name(name) not in still_listed
            ]:
                log.warnings.append(
                    f"The list given for {option} replaces the earlier one, which also had {listed(dropped)}."
                )
        return log

    def _with_named_columns(self, settings: PolicySettings) -> PolicySettings:
        named = self.log.columns.model_dump(include=self._named_now())
        return settings.model_copy(update={"columns": settings.columns.overlaid(named)})

    def _named_now(self) -> set[str]:
        return {*self.options.named_columns(), *(() if self.options.rename is None else ["rename"])}

    def _with_doubts(self, connection: Connection, seen: _Seen, answer: UploadAnswer) -> UploadAnswer:
        if (policy := policies.find(connection, self.request.policy)) is None:
            return answer
        # An upload may have been taken back since its overlap was found.
        sizes = uploads.records_of(connection, policy.id, [int(overlap.upload_id) for overlap in answer.overlaps])
        overlaps = doubts.largest([overlap for overlap in answer.overlaps if int(overlap.upload_id) in sizes])
        warnings = doubts.overlap_warnings(overlaps, answer.accepted, sizes, self.options)
        used = self.log.used_columns
        warnings += doubts.reward_warnings(connection, policy, used, seen.replaced, self.options)
        if self.options.replaces is not None:
            replaced = uploads.get(connection, policy.id, self.options.replaces)
            if uploads.has_earlier(connection, policy.id, replaced):
                warnings += doubts.inherited_warnings(replaced, used, self._named_now())
        return answer.model_copy(update={"overlaps": overlaps, "warnings": warnings + answer.warnings})

    def _replay_if_retried(self, connection: Connection, policy_id: int) -> None:
        key = self.request.idempotency_key
        if not key or self.options.dry_run or not (first := uploads.with_key(connection, policy_id, key)):
            return
        if first.request_hash not in self.request_hashes:
            raise Invalid(
                f"Upload {first.id} had this Idempotency-Key with another body or parameters. Use a new key.",
                code="idempotency_key_reused",
                upload_id=str(first.id),
            )
        raise _Retried(UploadAnswer.model_validate(uploads.answer_of(first)))

    def _check_against_log(self) -> _Seen:
        with self.database.read() as connection:
            policy = policies.find(connection, self.request.policy)
            if policy is None and self.options.replaces is not None:
                raise policies.unknown_policy(self.request.policy)
            if policy is None:
                return _Seen()
            seen = _Seen(policy.id, removals=policy.removals)
            return replace(self._check_since(connection, policy, seen), position=policy.last_position)

    def _check_since(self, connection: Connection, policy: PolicyRow, seen: _Seen) -> _Seen:
        self._replay_if_retried(connection, policy.id)
        if self.options.replaces is not None:
            seen = replace(seen, replaced=uploads.get(connection, policy.id, self.options.replaces).id)
        if not self.options.repeat:
            body = self.log.comparable
            earlier = uploads.fingerprinted(connection, policy.id, after=seen.position, most_bytes=body.stat().st_size)
            repeats.refuse_repeat(body, [upload for upload in earlier if upload.id != seen.replaced])
        return seen

    def _check_actions(self) -> None:
        with self.database.read() as connection:
            policy = policies.find(connection, self.request.policy)
            known = vocabulary.read(connection, policy.id) if policy else Vocabulary()
        if policy and policy.removals and len(self.actions) <= limits.ACTIONS < len(known.actions.union(self.actions)):
            vocabulary.recount_actions(self.database, policy.id)
            with self.database.read() as connection:
                known = vocabulary.read(connection, policy.id)
        self._extended(known)
        earlier = events.spelled_as_in_format_1(pl.Series(self.actions, dtype=pl.String))
        if self.log.is_parquet and (respelled := sorted(known.actions.intersection(earlier.drop_nulls()))):
            self.log.warnings.append(
                f"An earlier release stored some of these actions in another spelling ({listed(respelled[:3])}), so "
                "they now count as two. Send the earlier files again, each with replaces=UPLOAD_ID."
            )

    def _extended(self, known: Vocabulary) -> Vocabulary:
        extended = known.extended(self.log.flat_columns, self.actions)
        if len(extended.actions) > limits.ACTIONS:
            raise Invalid(
                f"The policy would have more than {limits.ACTIONS:,} actions. Check that the action column is not "
                "an id or a free number; group such actions into fewer.",
                code="too_many_actions",
                limit=limits.ACTIONS,
            )
        return extended

    def _answer(self, duplicates: Duplicates, new: NewRecords) -> UploadAnswer:
        if duplicates.conflicts and self.options.on_error != "skip":
            raise bad_records(duplicates.conflicts, duplicates.errors)
        return UploadAnswer(
            upload_id=None,
            accepted=new.count,
            duplicates=duplicates.count,
            rejected=self.log.rejected + duplicates.conflicts,
            errors=sorted(self.log.errors + duplicates.errors, key=lambda error: error.line)[: limits.REPORTED_ERRORS],
            warnings=self.log.warnings,
        )

    def _store(self, seen: _Seen, answer: UploadAnswer, new: NewRecords) -> UploadAnswer:
        with self.database.write() as connection:
            policies.create_if_missing(connection, self.request.policy)
            policy_id = policies.lock_named(connection, self.request.policy).id
            if seen.policy_id not in (None, policy_id):
                raise _Overtaken
            upload_id, arrival = uploads.begin(connection, policy_id), read_clock(connection)
        answer = answer.model_copy(update={"upload_id": str(upload_id)})
        try:
            event_ids = new.stage(self.database, policy_id, upload_id, arrival)
            answer = self._commit(policy_id, upload_id, replace(seen, policy_id=policy_id), answer, event_ids, new)
        except Exception:
            # A commit whose reply was lost has left the stage, so this cannot undo it. The sweeper is the backstop.
            with contextlib.suppress(Refusal):
                with self.database.write() as connection:
                    uploads.change_staged(connection, upload_id, state="discarded")
                removal.clear_upload(self.database, upload_id)
            raise
        if seen.replaced:
            with contextlib.suppress(Refusal):  # the upload is stored, whether or not the tidying succeeds
                removal.clear_upload(self.database, seen.replaced)
        return answer

    def _newly_skipped(self, answer: UploadAnswer) -> dict[str, int]:
        """Where files overlap, bad rows come again as often as good ones do, and must not count each time."""
        new_share = 1 - answer.duplicates / max(1, self.log.records)
        return {action: new for action, count in self.log.skipped.items() if (new := round(count * new_share))}

    def _commit(
        self,
        policy_id: int,
        upload_id: int,
        seen: _Seen,
        answer: UploadAnswer,
        event_ids: int,
        new: NewRecords,
    ) -> UploadAnswer:
        sketch = new.sketch and new.sketch.to_bytes()
        facts = {
            "state": "stored",
            "event_ids": event_ids,
            "idempotency_key": self.request.idempotency_key,
            "request_hash": self.request_hashes[0],
            "flat_columns": self.log.flat_columns,
            "skipped": self._newly_skipped(answer) or None,
            "file_name": self.request.file_name,
            "columns": self.log.used_columns.model_dump(exclude_defaults=True),
        }
        if not self.log.has_event_ids and self.log.records >= repeats.FEWEST_RECORDS:
            facts["body_bytes"], facts["body_hash"] = repeats.fingerprint(self.log.comparable)
        with self.database.write() as connection:
            policy = policies.lock(connection, policy_id)
            self._check_since(connection, policy, seen)
            if answer.duplicates and policy.removals != seen.removals:
                raise _Overtaken  # what it took for a duplicate may be gone
            others = uploads.with_event_ids(connection, policy_id, after=seen.position) if event_ids else {}
            for other, its_event_ids in others.items():
                by_size = (upload_id, other) if event_ids < its_event_ids else (other, upload_id)
                if events.clash(connection, *by_size):
                    raise _Overtaken
            meanwhile = _overlaps(new, _earlier_sketches(connection, seen, new, after=seen.position))
            overlaps = {overlap.upload_id: overlap for overlap in (*answer.overlaps, *meanwhile)}
            answer = self._with_doubts(connection, seen, answer.model_copy(update={"overlaps": [*overlaps.values()]}))
            before = policies.settings_of(policy)
            policies.store_settings(connection, policy, after := self._with_named_columns(before))
            facts["column_changes"] = column_choices.changes(
                before.columns, after.columns, self.options.named_columns()
            )
            vocabulary.write(connection, policy_id, self._extended(vocabulary.read(connection, policy_id)))
            uploads.commit(connection, policy, upload_id, answer.accepted, **facts, **_kept_of(answer))
            if sketch:
                sketches.add(connection, policy_id, upload_id, policy.last_position + 1, sketch, new.have_ids)
            if answer.accepted:
                policies.change(connection, policy_id, due_at=policies.due_within(0))
            if self.options.replaces is not None:
                replaced = uploads.get(connection, policy_id, self.options.replaces)
                removal.withdraw(connection, policy_id, replaced, replacement=upload_id)
            # Last, so that a record and its replacement never share a chunk.
            chunks.join_if_small(connection, policy_id, policy.last_sequence + 1)
        return answer


def _earlier_sketches(connection: Connection, seen: _Seen, new: NewRecords, after: int) -> dict[int, bytes]:
    """Of the uploads past a position that the new records could repeat unnoticed."""
    if not (seen.policy_id and new.are_enough_to_sketch):
        return {}
    earlier = sketches.by_upload(connection, seen.policy_id, after=after, without_ids=new.have_ids)
    earlier.pop(seen.replaced or 0, None)
    return earlier


def _overlaps(new: NewRecords, earlier: dict[int, bytes]) -> list[Overlap]:
    return doubts.find_overlaps(new.sketch, earlier) if earlier and new.sketch else []


def _kept_of(answer: UploadAnswer) -> dict[str, object]:
    """Messages quote the file, so they are kept apart, where an erasure can clear them."""
    remarks = answer.model_dump(include={"errors", "warnings"})
    counts = answer.model_dump(exclude=set(remarks)) | {"skipped_lines": [error.line for error in answer.errors]}
    return {"answer": counts, "remarks": remarks if any(remarks.values()) else None}


def _actions(log: ReadLog) -> list[str]:
    """The distinct actions, or enough of them to pass the limit."""
    actions: set[str] = set()
    for some in map_ahead(lambda file: pl.read_parquet(file, columns=["action"])["action"].unique(), log.parts):
        actions.update(some)
        if len(actions) > limits.ACTIONS:
            break
    return sorted(actions)


def _request_hashes(request: UploadRequest) -> list[str]:
    """The request's hash, and the one that it has from a client that joins `ignore` with commas, as older ones do."""
    with request.body.open("rb") as body:
        of_body = hashlib.file_digest(body, "sha256")
    ignore, hashes = request.options.ignore, []
    for spelling in (ignore, ignore and [",".join(split_names(ignore))]):
        digest, options = of_body.copy(), request.options.model_copy(update={"ignore": spelling, "on_doubt": "warn"})
        # Without defaults, so that an option added by a later version does not change it.
        digest.update(options.model_dump_json(exclude_defaults=True).encode())
        hashes.append(digest.hexdigest())
    return hashes
