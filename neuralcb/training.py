"""One training run, for the library and for the service's worker alike."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from neuralcb import limits
from neuralcb.answers import ModelReport
from neuralcb.describing import describe, lost_features, noting_failure
from neuralcb.diagnostics import log
from neuralcb.errors import Refusal
from neuralcb.evaluation.as_rule import KeptRule
from neuralcb.evaluation.drift.newcomers import has_newcomers
from neuralcb.evaluation.drift.watch import Watch
from neuralcb.evaluation.judge import Judgement
from neuralcb.evaluation.lost_records import lost_records_warning
from neuralcb.evaluation.scope import FEWEST_TO_JUDGE, Scope
from neuralcb.judging import Judging, most_to_judge
from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.learner import CannotLearn, Diverged, Fitted, Interrupted, Learner, OutdatedCheckpoint, Task
from neuralcb.learners.paper.learner import PaperLearner
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.model_file import dump_model, load_model
from neuralcb.records.chunked_log import Chunk, ChunkedLog, split
from neuralcb.records.forgetting import Forgetting
from neuralcb.records.log import Records
from neuralcb.records.tally import Tally
from neuralcb.settings import PolicySettings
from neuralcb.wording import as_moment

LEARNERS: dict[str, Callable[[], Learner]] = {"neuralcb": DefaultLearner, "neuralcb_paper": PaperLearner}

_LEARNING_SHARE = 0.9  # of the progress bar
_IN_SERVICE_SHARE = 0.2  # of the log


class Cursor(BaseModel):
    """How far training has come."""

    holdout: float  # 0 if no records are held out
    next_refit: float  # at this many records, as much is new as the last refit learned from
    tally: Tally  # of held-out records too
    watch: Watch
    rules: dict[str, KeptRule] = {}


@dataclass(frozen=True)
class Checkpoint:
    """Lets the next run take in only what is new. It holds while the settings stay and no record is removed."""

    cursor: Cursor
    learner_state: bytes
    witness: bytes  # the earlier model that new records are scored by; during an alarm, one from before it

    @property
    def content(self) -> bytes:
        """All but the cursor, which is JSON."""
        return len(self.witness).to_bytes(8) + self.witness + self.learner_state

    @classmethod
    def from_content(cls, cursor: Cursor, content: bytes) -> "Checkpoint":
        end = 8 + int.from_bytes(content[:8])
        return cls(cursor, content[end:], content[8:end])


@dataclass(frozen=True)
class Trained:
    file: bytes  # the model
    report: ModelReport
    checkpoint: Checkpoint
    judgement: Judgement | None  # None for a log too small to judge, and where judging failed
    judging_failed: bool
    judging: Judging  # for judging another model on the same records


def train(
    chunks: Sequence[Chunk],
    settings: PolicySettings,
    checkpoint: Checkpoint | None = None,
    rival: Scorer | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
    lost: Mapping[str, int] = {},
    remembered: Watch | None = None,
) -> Trained:
    """Learn from a log, and judge the model on records that it or a twin never saw. Raises CannotLearn.

    `rival` is an earlier model to compare with. `on_progress` hears the share done, and may raise Interrupted.
    `lost` counts, by action, the records that never reached the log. `remembered` is what an earlier run knew of
    changes in this log, for when its checkpoint is gone.
    """
    started, warnings = time.monotonic(), list[str]()
    known = checkpoint.cursor.tally if checkpoint else Tally()
    tally = known.extended(chunks, on_batch=lambda: on_progress(0))
    if len(tally.actions) > limits.ACTIONS:
        message = f"The log has more than {limits.ACTIONS:,} actions. Delete records, or group the actions."
        raise CannotLearn(message, code="too_many_actions")
    run = _Run(*_sides(chunks, settings), tally, settings, on_progress, warnings)
    if checkpoint and not run.can_follow(checkpoint.cursor):
        checkpoint = None

    # Score the new records before learning from them. Where they contradict the old ones, those are discounted.
    earlier = checkpoint.cursor.watch if checkpoint else (remembered or Watch()).within(tally.clock)
    watch, witness = earlier, checkpoint.witness if checkpoint else b""
    if checkpoint and tally.rows > known.rows:
        watch = run.watched(watch, witness)

    # Learn. A model is its own witness if it is a log's first, or the first after the log has doubled. So it is where
    # a change came with other kinds of context, which the old witness may simply not know.
    fitted = run.learned(watch, checkpoint) if checkpoint else None
    if fitted is None or (watch.is_news_after(earlier) and run.came_with_newcomers(fitted.model, watch)):
        fitted, watch, witness = run.witnessed(run.learned(earlier.without_alarm, None), earlier)
    elif tally.rows >= 2 * known.rows and not watch.alarm:
        fitted, watch, witness = run.witnessed(fitted, watch)
    scorer = load_model(dump_model(fitted.model))  # what is judged is what will be served
    warnings += fitted.warnings + watch.warnings(settings.half_life_days, fitted.worth, tally)
    on_progress(_LEARNING_SHARE)

    # Judge it.
    quick = not fitted.refit and known.rows > 0.9 * tally.rows
    most, scope = most_to_judge(scorer, quick), run.scope(watch, run.held_out or run.training)
    judged = scope.sample(most, settings.seed)
    sample = run.scope(watch, split(chunks, 0.0)[0]).sample(most, settings.seed) if run.held_out else judged
    _check_finite(scorer, sample)
    judging = Judging(scorer, scope, run.training, settings, rival, tally.served >= _IN_SERVICE_SHARE * tally.rows)
    judgement, can_judge = None, bool(run.held_out or scorer.twins) and judged.counts.sum() >= FEWEST_TO_JUDGE
    if can_judge:
        with noting_failure("judged on records that it never saw", warnings):
            judgement = judging.judgement(judged, quick)
    if warning := lost_records_warning(lost, tally.by_action):
        (judgement.evaluation.warnings if judgement else warnings).append(warning)
    on_progress((1 + _LEARNING_SHARE) / 2)

    # Describe it.
    earlier_rules = checkpoint.cursor.rules if checkpoint and quick else {}
    description = describe(scorer, sample, tally, judgement, earlier_rules, settings, quick)
    report = ModelReport(
        algorithm=settings.algorithm,
        records=tally.rows,
        refit=fitted.refit,
        training_seconds=round(time.monotonic() - started, 2),
        effective_dimension=scorer.effective_dimension,
        evaluation=judgement.evaluation if judgement else None,
        warnings=warnings + description.warnings + (lost_features(scorer, rival) if rival else []),
        holdout=run.training.holdout,
        half_life_days=settings.half_life_days,
        judged_since=None if watch.since is None else as_moment(watch.since),
        drift=watch.drift,
        **description.report_fields(),
    )

    file = dump_model(description.model_knowing_what_decides())
    next_refit = tally.rows * (1 + min(fitted.worth / tally.records, 1))
    cursor = Cursor(
        holdout=run.training.holdout,
        next_refit=checkpoint.cursor.next_refit if checkpoint and not fitted.refit else next_refit,
        tally=tally,
        watch=watch,
        rules=description.rules,
    )
    if not watch.alarm and (fitted.refit or not checkpoint or _outdates_witness(checkpoint.cursor, cursor)):
        witness = file
    checkpoint = Checkpoint(cursor, fitted.checkpoint, witness)
    return Trained(file, report, checkpoint, judgement, bool(can_judge and not judgement), judging)


def _outdates_witness(before: Cursor, now: Cursor) -> bool:
    """A witness outlasts other updates. One that had learned part of a change would be slower to show it."""
    return now.watch.settled != before.watch.settled or len(now.tally.actions) > len(before.tally.actions)


def _is_judged_by_twins(settings: PolicySettings) -> bool:
    return settings.judge_on == "all" and settings.algorithm == "neuralcb"


def _sides(chunks: Sequence[Chunk], settings: PolicySettings) -> tuple[ChunkedLog, ChunkedLog]:
    """Twins judge the default model on every record. Otherwise some are held out, unless they would be too few."""
    training, held_out = split(chunks, 0.0 if _is_judged_by_twins(settings) else settings.holdout)
    return (training, held_out) if held_out.total_weight >= FEWEST_TO_JUDGE else split(chunks, 0.0)


@dataclass(frozen=True)
class _Run:
    training: ChunkedLog
    held_out: ChunkedLog
    tally: Tally
    settings: PolicySettings
    on_progress: Callable[[float], None]
    warnings: list[str]

    def can_follow(self, cursor: Cursor) -> bool:
        """Not if the split has changed, or the times by which records were discounted."""
        minds_times = self.settings.half_life_days or cursor.watch.since is not None
        has_same_times = self.tally.clock.continues(cursor.tally.clock)
        return cursor.holdout == self.training.holdout and (has_same_times or not minds_times)

    def forgetting(self, watch: Watch) -> Forgetting:
        """A half-life takes the place of the service's own forgetting."""
        half_life_days = self.settings.half_life_days
        return Forgetting(self.tally.clock, half_life_days, () if half_life_days else tuple(watch.changes))

    def scope(self, watch: Watch, side: ChunkedLog) -> Scope:
        return Scope.of(side, self.tally.clock, watch.since, self.settings.half_life_days)

    def watched(self, watch: Watch, witness: bytes) -> Watch:
        with noting_failure("checked for drift", self.warnings):
            model = load_model(witness)
            if self.tally.clock.has_several_times and (unseen := self.training if model.twins else self.held_out):
                return watch.updated(model, unseen, self.forgetting(Watch()), self.settings.seed)
        return watch

    def witnessed(self, fitted: Fitted, earlier: Watch) -> tuple[Fitted, Watch, bytes]:
        """Look for a change with a model that has heeded no alarm, and learn again if its records count otherwise."""
        watch = self.watched(earlier, witness := dump_model(fitted.model))
        counts_alike = self.forgetting(watch) == self.forgetting(earlier.without_alarm)
        return fitted if counts_alike else self.learned(watch, None), watch, witness

    def came_with_newcomers(self, model: Scorer, watch: Watch) -> bool:
        log = self.forgetting(Watch()).applied_to(self.training)
        return watch.since is not None and has_newcomers(model.encoder, log, watch.since, self.settings.seed)

    def learned(self, watch: Watch, checkpoint: Checkpoint | None) -> Fitted:
        """Goes on from the checkpoint, unless its records count otherwise now, or as many again have come."""
        settings, forgetting = self.settings, self.forgetting(watch)
        task = Task(
            log=forgetting.applied_to(self.training) if forgetting else self.training,
            actions={action: counted.features for action, counted in self.tally.actions.items()},
            beta=settings.beta,
            seed=settings.seed,
            feature_types=settings.feature_types(),
            wants_twins=_is_judged_by_twins(settings) and self.training.total_weight >= FEWEST_TO_JUDGE,
            fading=forgetting.fading_since(checkpoint.cursor.tally.clock) if checkpoint else 1.0,
            report_progress=lambda share: self.on_progress(_LEARNING_SHARE * share),
        )
        learner, updated = LEARNERS[settings.algorithm](), None
        counts_alike = checkpoint and forgetting == self.forgetting(checkpoint.cursor.watch)
        if checkpoint and counts_alike and self.tally.rows < checkpoint.cursor.next_refit:
            updated = _update(learner, task, checkpoint)
        return updated or learner.fit(task)


def _update(learner: Learner, task: Task, checkpoint: Checkpoint) -> Fitted | None:
    """None if the checkpoint cannot be continued, which only costs a refit."""
    try:
        return learner.update(task, checkpoint.learner_state, after=checkpoint.cursor.tally.sequence)
    except (Refusal, Interrupted):
        raise
    except OutdatedCheckpoint:
        return None
    except Exception as error:  # a damaged checkpoint must not stop training for good
        log("update_failed", logging.WARNING, error)
        return None


def _check_finite(scorer: Scorer, records: Records) -> None:
    contexts = records.contexts.take(np.arange(min(200, len(records))))
    scores = scorer.score(scorer.encoder.encode(contexts, warn=False))
    if not (np.isfinite(scores.expected).all() and np.isfinite(scores.lower).all()):
        raise Diverged
