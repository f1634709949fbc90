"""Requests that were scored in one pass, and their answers once it is settled which action each gets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.scorer import Scores
from neuralcb.policy.choice import choose
from neuralcb.policy.effects import Effects

Answer = dict[str, Any]  # a `Decision`, as a plain dict because building models would double the cost


@dataclass(slots=True)
class Scored:
    """It holds no contexts, so a long list can wait in memory until its limits are shared out."""

    version: int | None
    ids: list[str]  # of the columns: the eligible actions, then the baseline and `versus` if they are not among them
    competing: int  # how many columns are eligible
    servable: int  # with the baseline
    baseline: int | None
    scores: Scores
    versus: tuple[int, NDArray[np.float64]] | None  # its column, and the standard errors of the effects over it
    warnings: list[list[str]]
    event_ids: list[str | None]
    tops: list[int | None]

    def usual(self) -> tuple[list[int], list[str]]:
        """The column for each request where nothing limits it or explores, and the reason."""
        chosen, falls_back = choose(self.scores, self.competing, self.baseline)
        return chosen.tolist(), ["baseline" if is_baseline else "lower_bound" for is_baseline in falls_back.tolist()]

    def answers(self, columns: list[int], reasons: list[str], probabilities: list[float]) -> list[Answer]:
        scores, ids, version = self.scores, self.ids, self.version
        cells = np.array([row * len(ids) + column for row, column in enumerate(columns)])
        figures = (part.take(cells).tolist() for part in (scores.expected, scores.lower, scores.supported))
        answers = [
            {
                "action": ids[column],
                "expected_reward": expected,
                "lower_bound": lower,
                "supported": supported,
                "reason": reason,
                "probability": probability,
                "model_version": version,
                "event_id": event_id,
                "warnings": warnings,
            }
            for column, expected, lower, supported, reason, probability, event_id, warnings in zip(
                columns, *figures, reasons, probabilities, self.event_ids, self.warnings, strict=True
            )
        ]
        effects = None if self.versus is None else Effects.of(scores, *self.versus)
        for row, top in enumerate(self.tops) if effects or any(self.tops) else ():
            if effects:
                answers[row]["effect"] = effects.interval(row, columns[row])
            if top:
                answers[row]["ranking"] = self._ranking(effects, row, top)
        return answers

    def _ranking(self, effects: Effects | None, row: int, top: int) -> list[Answer]:
        scores = self.scores
        columns = np.argsort(-scores.lower[row, : self.competing], kind="stable")[:top].tolist()
        ranking: list[Answer] = [
            {
                "action": self.ids[column],
                "expected_reward": float(scores.expected[row, column]),
                "lower_bound": float(scores.lower[row, column]),
                "supported": bool(scores.supported[row, column]),
            }
            for column in columns
        ]
        if effects:
            for ranked, column in zip(ranking, columns, strict=True):
                ranked["effect"] = effects.interval(row, column)
        return ranking
