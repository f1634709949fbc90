"""The default learner: a fit from scratch, and an update that costs only what is new."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from neuralcb.learners.effects.bodies import fit_bodies
from neuralcb.learners.effects.body import Body
from neuralcb.learners.effects.checkpoint import Knowledge
from neuralcb.learners.effects.examples import Examples, Reader
from neuralcb.learners.effects.profile import LogProfile
from neuralcb.learners.effects.regression import MOST_CONTROLLED_CLASSES, Readings, Regression
from neuralcb.learners.effects.sampling import sample
from neuralcb.learners.effects.selection import choose_bases
from neuralcb.learners.effects.sums import Sums
from neuralcb.learners.learner import Fitted, Task
from neuralcb.learners.networks.descent import Report
from neuralcb.learners.reward_scale import RewardScale
from neuralcb.learners.reward_tails import RewardTails
from neuralcb.learners.seen_rewards import SeenRewards
from neuralcb.records.log import Log, Records
from neuralcb.records.periods import MOST_PERIODS

_SAMPLE_CELLS = 20_000_000  # examples × input columns
_KEPT_CELLS = 25_000_000  # likewise, of a log that is kept encoded between passes
_LARGE_UPDATE = 0.25  # of the log so far: a fit then costs a small multiple of what is new
_FEATURES = 24, 64  # the fewest and the most
_SPARE_FEATURES = 16  # for input columns that appear between fits
_MOST_WATCHED = 8  # actions whose eligibility is controlled for
_SCORED_ENTRIES = 40_000  # of Λ, for one decision: what takes about as long as the networks
_KEPT_ENTRIES = 1_200_000  # of one model's sums at a fit; updates may add half as many columns again


@dataclass(frozen=True)
class DefaultLearner:
    sample_records: int = 120_000  # the most that the networks train on; the last layer and Λ take every record
    small_log_records: int = 3_000  # up to here an update is a fit, which is better and has a bounded cost

    def fit(self, task: Task) -> Fitted:
        seed = task.seed % 2**63
        profile, rewards = LogProfile(), SeenRewards()
        for records in _reporting(task.log.batches(), len(task.log), _stage(task, 0.0, 0.1)):
            profile.add(records)
            rewards.add(records.rewards, records.counts)
        reader = Reader(
            profile.contexts.encoder(task.feature_types),
            profile.action_features.encoder(task.feature_types),
            task.actions,
            RewardScale.of(*rewards.sound(profile.rewards)),
            _watched(profile, list(task.actions)),
        )
        log, rng = _EncodedLog(task.log, profile.rewards, reader, seed), np.random.default_rng(seed)
        capacity = min(self.sample_records, _SAMPLE_CELLS // reader.cells_per_example)
        examples = sample(log.batches(_stage(task, 0.1, 0.3)), capacity, len(task.actions), rng)
        bodies = fit_bodies(examples, reader.latest_action_inputs(), seed, _stage(task, 0.3, 0.8))

        regression, sums = set_up_last_layers(examples, bodies, len(task.actions))
        knowledge = Knowledge(profile, reader, regression, bodies, sums if task.wants_twins else sums[:1])
        for batch in log.batches(_stage(task, 0.8, 1.0)):
            knowledge.add(batch, after_the_fit=False)
        return _fitted(knowledge, task)

    def update(self, task: Task, checkpoint: bytes, after: int) -> Fitted:
        known = Knowledge.from_bytes(checkpoint)
        if task.wants_twins != (len(known.sums) > 1):
            return self.fit(task)
        new_records = len(task.log) - known.profile.rows
        old_records = min(known.profile.rows, known.worth)
        worth_a_fit = len(task.log) <= self.small_log_records or new_records > _LARGE_UPDATE * old_records
        if worth_a_fit and any(map(len, task.log.batches(after))):
            return self.fit(task)
        streamed = _stream(known, task, after, new_records)
        return replace(_fitted(streamed, task), refit=False) if streamed else self.fit(task)


def set_up_last_layers(examples: Examples, bodies: list[Body], actions: int) -> tuple[Regression, list[Sums]]:
    """The regression that suits a sample, and empty sums for the served model and each twin."""
    features, columns = _sizes(actions)
    readings = Readings.of(examples, bodies[1:], min(len(bodies[0].logger.forms), MOST_CONTROLLED_CLASSES))
    regression = Regression.suiting(examples, readings, bodies[1:], columns - features - 2)
    bases = choose_bases(examples, regression.rows(examples, readings), regression.trust, features)
    return regression, [Sums.empty(*chosen, actions, regression.other_columns) for chosen in bases]


def _sizes(actions: int) -> tuple[int, int]:
    """How many features, and how many columns in all, the last layer of so many actions can afford."""
    columns = int((_KEPT_ENTRIES / actions) ** 0.5)
    return min(int(np.clip((_SCORED_ENTRIES / actions) ** 0.5, *_FEATURES)), columns // 2), columns


def _watched(profile: LogProfile, actions: list[str]) -> list[str]:
    return profile.restricted(actions, min(_MOST_WATCHED, _sizes(len(actions))[1] // 8))


@dataclass
class _EncodedLog:
    """Passes over a log in a random order. One that fits in memory is read and encoded only once."""

    log: Log
    tails: RewardTails
    reader: Reader
    seed: int
    _kept: list[Examples] = field(default_factory=list)

    def batches(self, report: Report) -> Iterator[Examples]:
        if self._kept:
            for done, examples in enumerate(self._kept):
                report(done / len(self._kept))
                yield examples
            return
        fits = len(self.log) * self.reader.cells_per_example <= _KEPT_CELLS
        records = _reporting(self.log.batches(shuffle_seed=self.seed), len(self.log), report)
        for examples in self.reader.read_all(map(self.tails.without_errors, records)):
            if fits:
                self._kept.append(examples)
            yield examples


def _stream(known: Knowledge, task: Task, after: int, new_records: int) -> Knowledge | None:
    """Add the new records to the last layer and Λ. None if they hold something that needs new networks."""
    earlier, rewards, circumstances = known.profile.rewards, SeenRewards(), known.regression.circumstances
    periods = circumstances.periods
    for records in _reporting(task.log.batches(after), new_records, _stage(task, 0.0, 0.3)):
        known.profile.add(records)
        rewards.add(records.rewards, records.counts)
        if not periods.reach_back_to(records.timestamps):
            return None
        periods = periods.extended(records.timestamps)
    tails = known.profile.rewards
    reader = replace(
        known.reader,
        encoder=known.profile.contexts.encoder(task.feature_types, previous=known.reader.encoder),
        actions={**known.reader.actions, **task.actions},  # old actions keep their places
    )
    inputs = range(known.reader.encoder.width, reader.encoder.width)
    more_periods, (features, columns) = len(periods) - len(circumstances.periods), _sizes(len(reader.actions))
    is_full = (
        known.sums[0].basis.size + len(inputs) > features + _SPARE_FEATURES
        or len(periods) > 2 * MOST_PERIODS
        or known.sums[0].grams.shape[1] + len(inputs) + more_periods > 1.5 * columns
    )
    rewards_changed = not (tails.agrees_with(earlier) and reader.scale.suits(*rewards.sound(tails), tails.records))
    actions_gained_features = (
        not reader.action_encoder.width and known.profile.action_features.encoder(task.feature_types).width
    )
    is_newly_restricted = len(_watched(known.profile, list(reader.actions))) > len(reader.watched)
    if is_full or rewards_changed or actions_gained_features or is_newly_restricted:
        return None
    sums = [sums.faded(task.fading).grown(len(reader.actions), inputs, more_periods) for sums in known.sums]
    regression = replace(known.regression, circumstances=replace(circumstances, periods=periods))
    knowledge = replace(known, reader=reader, regression=regression, sums=sums)
    batches = _reporting(task.log.batches(after), new_records, _stage(task, 0.3, 1.0))
    for batch in reader.read_all(map(tails.without_errors, batches)):
        knowledge.add(batch, after_the_fit=True)
    return knowledge


def _fitted(knowledge: Knowledge, task: Task) -> Fitted:
    warnings = knowledge.profile.rewards.training_warnings()
    return Fitted(knowledge.model(task.beta), knowledge.to_bytes(), warnings, knowledge.worth)


def _stage(task: Task, start: float, end: float) -> Report:
    return lambda share: task.report_progress(start + (end - start) * min(share, 1.0))


def _reporting(batches: Iterable[Records], total: int, report: Report) -> Iterator[Records]:
    done = 0
    for records in batches:
        if len(records):
            yield records
            done += len(records)
            report(done / max(total, 1))
