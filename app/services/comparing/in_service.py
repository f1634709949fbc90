"""A policy in service, from what is stored: what it serves, and whether its decisions earn what was expected."""

import contextlib
from dataclasses import replace
from functools import partial

from app.services.comparing.stored import StoredModel
from app.store import policies, tracking
from app.store.database import Database
from neuralcb.errors import Conflict
from neuralcb.evaluation.findings import Predictions, Serving
from neuralcb.evaluation.in_service import describe_serving, judge_serving
from neuralcb.evaluation.predictions import Outturn
from neuralcb.evaluation.unseen import most_to_compare
from neuralcb.records.chunked_log import LogChanged, split
from neuralcb.records.eligibility import Eligibility
from neuralcb.wording import as_moment

# Somebody waits for a page, so these are fewer than a comparison may take.
_DESCRIBED_RECORDS = 20_000
_PEEKED_RECORDS = 200
_JUDGED_RECORDS = 60_000
_CHECKED_DECISIONS = 20_000
_MOST_SCORES = 2_000_000  # records times actions


def serving_of(database: Database, name: str, version: int, judged: bool) -> Serving | None:
    """None if the log is empty by now, or loses records meanwhile."""
    stored = StoredModel.load(database, name, lambda _: version)
    with contextlib.suppress(LogChanged):
        return _serving(stored, judged) if stored.log else None
    return None


def _serving(stored: StoredModel, judged: bool) -> Serving:
    model, settings = stored.model, stored.settings
    log = split(stored.log, 0)[0]
    listed = Eligibility(log.sample(_PEEKED_RECORDS, seed=0).eligible).listed  # some may never have been taken
    actions = {*model.actions, *listed, *(item.id for item in settings.actions or ())}
    most = min(most_to_compare(model), _MOST_SCORES // len(actions))
    sample = log.sample(min(most, _DESCRIBED_RECORDS), seed=0)
    found, most = describe_serving(model, sample, settings, stored.report.as_rule), min(most, _JUDGED_RECORDS)
    if not (judged and stored.report.evaluation):
        return found
    history = partial(stored.unseen, most, is_history=True)
    with contextlib.suppress(Conflict):  # some versions cannot be judged again, and can still be described
        if evaluation := judge_serving(model, stored.unseen(most), history, settings, most):
            warnings = evaluation.warnings + stored.doubts()
            return replace(found, evaluation=evaluation.model_copy(update={"warnings": warnings}))
    return found


def predictions_of(database: Database, name: str) -> Predictions | None:
    """None until a tracked decision of a model has its final reward."""
    with database.read() as connection:
        closed = tracking.newest_closed(connection, policies.get(connection, name).id, _CHECKED_DECISIONS)
    predicted = [each for each in closed if each.answer["expected_reward"] is not None]
    if not (answered := [each for each in predicted if each.reward is not None]):
        return None
    outturn = Outturn(
        [each.answer["action"] for each in answered],
        [each.answer["expected_reward"] for each in answered],
        [each.reward or 0.0 for each in answered],
    )
    return Predictions(
        since=as_moment(predicted[-1].decided_at),
        until=as_moment(predicted[0].decided_at),
        unanswered=len(predicted) - len(answered),
        overall=outturn.overall(),
        by_action=outturn.by_action(),
        by_expectation=outturn.by_expectation(),
    )
