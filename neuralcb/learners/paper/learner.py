"""Algorithm 1 as a learner: one pass over the log, in order, that a later run continues."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace

import numpy as np
from safetensors import SafetensorError

from neuralcb.learners.learner import Fitted, OutdatedCheckpoint, Task
from neuralcb.learners.packing import pack, unpack
from neuralcb.learners.paper.algorithm import Algorithm1, PaperSettings
from neuralcb.learners.paper.confidence import GradientGram
from neuralcb.learners.paper.preparation import Preparation
from neuralcb.learners.paper.scorer import PaperScorer
from neuralcb.records.folds import uniform
from neuralcb.records.log import Records

_CHECKPOINT_FORMAT = "neuralcb_paper 2"
_RECORDS_AT_A_TIME = 1_024
_PREPARATION_SHARE = 0.1  # of the progress bar


@dataclass(frozen=True)
class PaperLearner:
    """It needs a log in which rewards do not depend on the order: plain SGD follows the latest records."""

    settings: PaperSettings = field(default_factory=PaperSettings)

    def fit(self, task: Task) -> Fitted:
        preparation = Preparation.of(task, on_batch=_progress(task, len(task.log), 0, _PREPARATION_SHARE))
        algorithm = Algorithm1.begin(self.settings, preparation.layout, task.seed)
        return self._continue(task, preparation, algorithm, after=0)

    def update(self, task: Task, checkpoint: bytes, after: int) -> Fitted:
        earlier, algorithm = self._restore(checkpoint)
        on_batch = _progress(task, len(task.log) - algorithm.records, 0, _PREPARATION_SHARE)
        preparation = Preparation.of(task, earlier, after, on_batch)
        fitted = self._continue(task, preparation, algorithm.grown(preparation.layout, task.seed), after)
        return replace(fitted, refit=False)

    def _continue(self, task: Task, preparation: Preparation, algorithm: Algorithm1, after: int) -> Fitted:
        advance = _progress(task, len(task.log) - algorithm.records, _PREPARATION_SHARE, 1)
        for batch in map(preparation.tails.without_errors, map(_remembered, task.log.batches(after))):
            for start in range(0, len(batch), _RECORDS_AT_A_TIME):
                records = batch.take(np.arange(start, min(start + _RECORDS_AT_A_TIME, len(batch))))
                algorithm.take_in(*preparation.arrays(records))
                advance(len(records))
        model = current_policy(preparation, algorithm, task.beta)
        return Fitted(model, self._checkpoint(preparation, algorithm), preparation.tails.training_warnings())

    def _checkpoint(self, preparation: Preparation, algorithm: Algorithm1) -> bytes:
        description = {
            "format": _CHECKPOINT_FORMAT,
            "settings": asdict(self.settings),
            "preparation": preparation.to_json(),
            "records": algorithm.records,
        }
        groups = {"start": algorithm.start, "moved": algorithm.moved, "diagonal": algorithm.gram.diagonal}
        arrays = {f"{name}.{number}": layer for name, layers in groups.items() for number, layer in enumerate(layers)}
        whole = algorithm.gram.whole
        return pack(description, arrays if whole is None else arrays | {"whole": whole})

    def _restore(self, checkpoint: bytes) -> tuple[Preparation, Algorithm1]:
        try:
            description, arrays = unpack(checkpoint)
        except (SafetensorError, KeyError, ValueError) as error:
            raise OutdatedCheckpoint("the checkpoint cannot be read") from error
        if (description.get("format"), description.get("settings")) != (_CHECKPOINT_FORMAT, asdict(self.settings)):
            raise OutdatedCheckpoint("the checkpoint is from another learner or version")
        start, moved, diagonal = (
            [arrays[f"{name}.{number}"] for number in range(self.settings.depth)]
            for name in ("start", "moved", "diagonal")
        )
        preparation = Preparation.from_json(description["preparation"])
        gram = GradientGram(diagonal, arrays.get("whole"))
        return preparation, Algorithm1(self.settings, preparation.layout, start, moved, gram, description["records"])


def _remembered(records: Records) -> Records:
    """Algorithm 1 has no weights, so a record that counts for a tenth is taken in one time in ten."""
    keys = records.sequence.astype(np.uint64) + np.uint64(2**62)  # apart from the keys that hold records out
    return records.take(np.flatnonzero(uniform(keys) < records.discounts))


def current_policy(preparation: Preparation, algorithm: Algorithm1, beta: float) -> PaperScorer:
    """The policy after the records taken in so far. `beta` multiplies the β of the settings."""
    regularisation = algorithm.settings.regularisation
    confidence, log_determinant = algorithm.gram.confidence(regularisation, algorithm.records)
    vectors = max(1, algorithm.records) * len(preparation.actions)
    return PaperScorer(
        preparation.encoder,
        preparation.feature_encoder,
        preparation.actions,
        algorithm.layers,
        confidence,
        beta * algorithm.settings.beta,
        preparation.reward_centre,
        preparation.reward_scale,
        effective_dimension=log_determinant / math.log1p(vectors / regularisation),
        reward_range=preparation.tails.range,
    )


def _progress(task: Task, records: int, first: float, last: float) -> Callable[[int], None]:
    """A function to call with each count of records done, which takes the progress from `first` to `last`."""
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        task.report_progress(first + (last - first) * done / max(records, done, 1))

    return advance
