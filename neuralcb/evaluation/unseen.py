"""The records that a stored model can be judged on, and who judges them. None of this needs torch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NoReturn

import numpy as np

from neuralcb import limits
from neuralcb.answers import ModelReport
from neuralcb.errors import Conflict
from neuralcb.evaluation.hearing import Panel
from neuralcb.evaluation.scope import Judged, Scope
from neuralcb.learners.effects.scorer import EffectScorer
from neuralcb.learners.scorer import Scorer
from neuralcb.records.chunked_log import Chunk, is_held_out, split
from neuralcb.records.folds import in_folds
from neuralcb.records.log import Records
from neuralcb.records.tally import Tally

_MOST_VALUES = 25_000_000  # records times inputs, which bounds the memory of wide logs
_MOST_SCORES = 5_000_000  # records times actions


def twin_panels(model: EffectScorer, records: Records, rival: Scorer | None, holdout: float) -> list[Panel]:
    """A rival from before there were twins has seen all records but those of the `holdout`."""
    records, folds = in_folds(records)
    panels = []
    for fold, twin in enumerate(model.twins):
        if len(own := records.take(np.flatnonzero(folds == fold))):
            if rival is None or rival.twins:
                panels.append(Panel(own, twin, twin.logger_odds, rival and rival.twins[fold]))
            else:
                panels.append(Panel(own, twin, twin.logger_odds, rival, ~is_held_out(own.sequence, holdout)))
    return panels


def most_to_compare(model: Scorer) -> int:
    return min(limits.COMPARED_RECORDS, _MOST_VALUES // (model.encoder.width + 1), _MOST_SCORES // len(model.actions))


def unseen_records(
    model: Scorer, report: ModelReport, chunks: Sequence[Chunk], most: int | None = None, *, is_history: bool = False
) -> Judged:
    """Those in the report's scope that its twins can judge, or that were held out of it. Of a long log, a sample."""
    if report.holdout is None:
        raise Conflict(
            "This model version is from an earlier release, and does not say which records it has seen. "
            "Train a new one, and compare with that.",
            code="cannot_compare",
        )
    if not chunks:
        return Judged(Records.joined([]), [])
    training, held_out = split(chunks, report.holdout)
    since, most = report.judged_since.timestamp() if report.judged_since else None, most or most_to_compare(model)
    tally = Tally() if since is None and not report.half_life_days else Tally().extended(chunks, lambda: None)
    if since is not None and tally.clock.first_dated is None and not tally.clock.newest:
        since = None  # a log that was given to the library without timestamps, and so has no time at all
    scope = Scope.of(training if model.twins else held_out, tally.clock, since, report.half_life_days)
    scope = replace(scope, is_history=is_history)
    return scope.judged(model, scope.sample(most, seed=0), most, seed=0)


def panels_for(model: Scorer, unseen: Records) -> list[Panel]:
    """One for each fold, also of held-out records, since a model of another outcome needs folds too."""
    if isinstance(model, EffectScorer) and model.twins:
        return twin_panels(model, unseen, None, 0)
    records, folds = in_folds(unseen)
    odds = model.logger_odds if isinstance(model, EffectScorer) else _no_odds
    return [Panel(records.take(np.flatnonzero(folds == fold)), model, odds) for fold in np.unique(folds)]


def _no_odds(_: object) -> NoReturn:
    raise Conflict(
        "Some records have no propensity, and `neuralcb_paper` keeps no model of the logger to estimate them with. "
        "Log propensities, or train with the default algorithm.",
        code="cannot_compare",
    )
