"""Weighs any candidate against a question's other side, by the question's outcome."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from neuralcb.answers import Interval
from neuralcb.evaluation.doubts import doubts
from neuralcb.evaluation.evaluator import MOST_UNSUPPORTED_SHARE, Contrast, Evaluator
from neuralcb.evaluation.hearing import Hearing
from neuralcb.evaluation.judge import hidden_causes
from neuralcb.evaluation.outcome_model import OutcomeModel
from neuralcb.evaluation.rationing import Candidate
from neuralcb.evaluation.replay import Choices
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.questions import CompareRequest
from neuralcb.records.log import Records

_NOTABLE_SHARE = 0.01  # of the decisions; the interval has room for fewer unsupported ones


class Scales:
    def __init__(
        self, hearing: Hearing, accepted: NDArray[np.float64], question: CompareRequest, against: Choices | None
    ) -> None:
        """`accepted` holds the ends of the rewards that training took as real, if they are known."""
        self.records, self._subject = hearing.records, "the model" if question.rule is None else "the rule"
        self._outcome_model = None if question.outcome is None else OutcomeModel(hearing)
        self._hearing = replace(hearing, logged=self._expecting(hearing.logged))
        self._evaluator = Evaluator(
            hearing.records, self._hearing.logged.expected, Records.joined([]), accepted, hearing.propensities
        )
        self._against = against and self._expecting(against)

    def gain(self, candidate: Candidate, group: NDArray[np.intp] | None = None) -> Interval | None:
        """None where the log cannot tell."""
        mean, differing, unsupported = self._contrast(candidate, group)
        # A rule for a small group stands or falls by that group, however well the log knows all the others.
        if mean is None or unsupported > max(_NOTABLE_SHARE, MOST_UNSUPPORTED_SHARE * differing):
            return None
        departure, evaluator = candidate.departure, self._evaluator
        lead = self._outcome_model.lead(departure) if self._outcome_model else departure.lead
        widening = departure.widening() if self._against is None else departure.widening(differing)
        return evaluator.interval(replace(mean, widening=widening).reaching(lead / evaluator.in_units(1)))

    def doubts(self, candidate: Candidate, model: Scorer) -> list[str]:
        weighted = self._evaluator.weigh(self._expecting(candidate.choices))
        found = hidden_causes(model, self._hearing, seed=0) + doubts(self.records, weighted, self._subject)
        if (unsupported := self._contrast(candidate, None).unsupported) >= _NOTABLE_SHARE:
            found.append(
                f"In {unsupported:.0%} of the decisions, one side takes an action that the log hardly tried in such "
                "contexts. Figures assume that it does nothing extreme there. The version's `gaps` may tell where."
            )
        return found

    def _contrast(self, candidate: Candidate, group: NDArray[np.intp] | None) -> Contrast:
        choices = self._expecting(candidate.choices)
        if self._against is None:
            return self._evaluator.over_log(choices, group)
        return self._evaluator.compare(choices, self._against, group)

    def _expecting(self, choices: Choices) -> Choices:
        return self._outcome_model.applied_to(choices) if self._outcome_model else choices
