"""A model's verdict, from those records of its log that tell most about it."""

from dataclasses import dataclass, replace

from neuralcb.answers import Evaluation
from neuralcb.evaluation.judge import AMPLE_POWER, Judgement, judge
from neuralcb.evaluation.scope import FEWEST_TO_JUDGE, Scope
from neuralcb.evaluation.unseen import twin_panels
from neuralcb.learners.effects.scorer import EffectScorer
from neuralcb.learners.scorer import Scorer
from neuralcb.panels import held_out_panel
from neuralcb.records.log import Log, Records
from neuralcb.settings import PolicySettings

_MOST_RECORDS = 60_000
_MOST_RECORDS_QUICKLY = 10_000  # after a run that added under a tenth of the log
_MOST_VALUES = 8_000_000  # records times inputs, which bounds the memory of wide logs
_MOST_SCORES = 40_000_000  # records times actions
_CHECKED_RECORDS = 3_000  # of those learned from, to check the pick of a single action
_PLAIN_P_VALUE = 0.001  # a gain this plain needs no more records


def most_to_judge(model: Scorer, quick: bool) -> int:
    most = min(_MOST_VALUES // (model.encoder.width + 1), _MOST_SCORES // len(model.actions))
    return min(most, _MOST_RECORDS_QUICKLY if quick else _MOST_RECORDS)


@dataclass(frozen=True)
class Judging:
    model: Scorer
    scope: Scope  # of records that the model, or one of its twins, never saw
    training: Log
    settings: PolicySettings
    rival: Scorer | None = None
    is_in_service: bool = False  # whether the service made a good part of the log's decisions

    def judgement(self, sample: Records, quick: bool) -> Judgement:
        """`sample` is of the scope, and as large as `most_to_judge` says."""
        few, many = most_to_judge(self.model, quick), most_to_judge(self.model, quick=False)
        found = self._most_telling(sample, few)
        # A verdict must not fade because a small update was judged on a small sample.
        if few < min(many, len(self.scope.log)) and (found.gain_p_value or 0) > _PLAIN_P_VALUE:
            return self._most_telling(self.scope.sample(many, self.settings.seed), many)
        return found

    def of_another(self, model: Scorer) -> Evaluation | None:
        """An earlier model on the same scope. None if it has no twins, since it may have seen any of the records."""
        sample = self.scope.sample(most_to_judge(model, quick=False), self.settings.seed)
        if not model.twins or sample.counts.sum() < FEWEST_TO_JUDGE:
            return None
        return replace(self, model=model, rival=None).judgement(sample, quick=False).evaluation

    def _most_telling(self, sample: Records, most: int) -> Judgement:
        """Against its own earlier versions a model gains next to nothing, however far ahead of the old way it is.

        So the service's own decisions are left out, unless the model foresees that they tell more than the others.
        """
        whole = self._on(sample, most)
        if not self.is_in_service or whole.evaluation.verdict == "worse":
            return whole
        without = replace(self, scope=replace(self.scope, is_history=True), rival=None)
        if (history := without.scope.sample(most, self.settings.seed)).counts.sum() < FEWEST_TO_JUDGE:
            return whole
        older = without._on(history, most)
        if older.power <= min(whole.power, AMPLE_POWER):
            return whole
        return replace(older, worse_than_rival=whole.worse_than_rival)

    def _on(self, sample: Records, most: int) -> Judgement:
        model, seed = self.model, self.settings.seed
        judged = self.scope.judged(model, sample, most, seed)
        if isinstance(model, EffectScorer) and model.twins:
            panels, others = twin_panels(model, judged.records, self.rival, self.settings.holdout), Records.joined([])
        else:
            panels = [held_out_panel(model, judged.records, self.training, self.rival, seed)]
            others = self.training.sample(_CHECKED_RECORDS, seed)
        found = judge(model, panels, others, baseline_action=self.settings.baseline, seed=seed)
        summary = " ".join([found.evaluation.summary, *judged.notes])
        return replace(found, evaluation=found.evaluation.model_copy(update={"summary": summary}))
