"""The scores of contexts that were lately asked about alone.

A pass through the model costs nearly as much for one context as for twenty, so it is most of a lone request's time.
Where the features are a few categories, the same contexts come again and again, and need no pass.
"""

from collections.abc import Callable, Hashable

from neuralcb.features.encoder import Encoded
from neuralcb.learners.scorer import Scores

_MOST_BYTES = 2**20
_ENTRY_BYTES = 800  # what Python takes to hold an entry, beyond its numbers
_ID_BYTES = 64


class RecentScores:
    """Of one model. Any thread may use it."""

    def __init__(self) -> None:
        self._scores: dict[Hashable, Scores] = {}
        self._bytes = 0

    def of(self, context: Encoded, is_catalogue: bool, ids: tuple[str, ...], score: Callable[[], Scores]) -> Scores:
        """The offers are the catalogue, these bare ids, or else all actions. The result is shared, and read-only."""
        inputs = context.inputs.tobytes()
        key = inputs, context.novelty.item(), context.is_foreign.item(), is_catalogue, ids
        if (scores := self._scores.get(key)) is None:
            scores = score()
            size = _ENTRY_BYTES + len(inputs) + sum(_ID_BYTES + len(action) for action in ids)
            for figures in scores.expected, scores.lower, scores.supported:
                figures.setflags(write=False)
                size += figures.nbytes
            if self._bytes + size > _MOST_BYTES:
                self._scores, self._bytes = {}, 0
            self._scores[key] = scores
            self._bytes += size
        return scores
