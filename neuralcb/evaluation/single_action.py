"""The action that does best when it is always taken, picked without a look at the held-out rewards."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.evaluator import MOST_UNSUPPORTED_SHARE
from neuralcb.evaluation.replay import Replay
from neuralcb.features.encoder import Encoded
from neuralcb.learners.scorer import Scorer
from neuralcb.records.log import Records

_CONTEXTS = 1_000
_SCORES = 250_000
_LEAST_RECORDS_TO_CORRECT = 10


def pick_single_action(model: Scorer, held_out: Records, encoded: Encoded, training: Records) -> str | None:
    """The best of the actions that are eligible and supported nearly everywhere, if there is one.

    The model's mean expected reward ranks them, since it rests on the whole log. Where a sample of the `training`
    records shows that the model misjudges an action, that is corrected, or a poor model would pick a weak opponent.
    """
    count = min(len(held_out), _CONTEXTS, max(100, _SCORES // len(model.actions)))
    rows = np.linspace(0, len(held_out) - 1, count).astype(np.intp)
    scores = model.score(encoded.take(rows))
    lists = [offers for row in rows if (offers := held_out.eligible[row]) is not None]
    listed = Counter(offer.id for offers in lists for offer in offers)
    barred = np.array([len(lists) - listed[action] for action in model.actions]) / count
    usable = np.maximum(barred, (~scores.supported).mean(axis=0)) <= MOST_UNSUPPORTED_SHARE
    if not usable.any():
        return None
    unit = max(np.abs(scores.expected).max(), np.abs(training.rewards).max(initial=0)) or 1.0
    values = (scores.expected / unit).T @ (held_out.counts[rows] / held_out.counts[rows].sum()) + _clear_errors(
        model, training, unit
    )
    return model.actions[int(np.where(usable, values, -np.inf).argmax())]


def _clear_errors(model: Scorer, records: Records, unit: float) -> NDArray[np.float64]:
    """The model's mean error on each action's records, or 0 where that is within three standard errors."""
    places = {action: place for place, action in enumerate(model.actions)}
    if not len(records):
        return np.zeros(len(places))
    encoded = model.encoder.encode(records.contexts, warn=False)
    _, logged = Replay(model, records, None).run(encoded, np.array(records.actions, object))
    errors = records.rewards / unit - logged.expected / unit
    codes = np.array([places[action] for action in logged.actions])
    counts = np.bincount(codes, minlength=len(places))
    means = np.bincount(codes, errors, len(places)) / np.maximum(counts, 1)
    # An action's own records may lack the rare large reward, and those of all actions may be calmer than its own.
    squares = (errors - means[codes]) ** 2
    variances = np.maximum(np.bincount(codes, squares, len(places)) / np.maximum(counts, 1), squares.mean())
    return np.where((counts >= _LEAST_RECORDS_TO_CORRECT) & (counts * means**2 > 9 * variances), means, 0)
