"""What a model's report says of it, beside the verdict."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from neuralcb.answers import ActionReport, AsRule, FeatureReport, Gap
from neuralcb.diagnostics import log
from neuralcb.errors import Refusal
from neuralcb.evaluation.as_rule import KeptRule, as_rule
from neuralcb.evaluation.behaviour import Behaviour, describe_choices
from neuralcb.evaluation.gaps import find_gaps
from neuralcb.evaluation.grid import Grid
from neuralcb.evaluation.judge import Judgement
from neuralcb.learners.effects.scorer import EffectScorer
from neuralcb.learners.learner import Interrupted
from neuralcb.learners.scorer import Scorer
from neuralcb.records.log import Records
from neuralcb.records.tally import Tally
from neuralcb.settings import PolicySettings

_DECISIVE = 0.005  # the share of decisions that a feature must change
_MOST_WARNINGS = 10  # of one kind


@dataclass
class Description:
    """A part that could not be made stays empty, and has a warning."""

    model: Scorer
    tally: Tally
    behaviour: Behaviour = field(default_factory=lambda: Behaviour({}, []))
    features: list[FeatureReport] = field(default_factory=list)
    rule: AsRule | None = None
    rules: dict[str, KeptRule] = field(default_factory=dict)  # for the next run
    gaps: list[Gap] | None = None
    warnings: list[str] = field(default_factory=list)

    def report_fields(self) -> dict[str, Any]:
        return {
            "actions": _action_reports(self.tally, self.behaviour),
            "importances": self.behaviour.importances,
            "features": self.features,
            "as_rule": self.rule,
            "gaps": self.gaps,
        }

    def model_knowing_what_decides(self) -> Scorer:
        """A value that the log never had leaves a decision unsupported only in a feature that decisions depend on."""
        if not isinstance(self.model, EffectScorer):
            return self.model
        decisive = [feature.name for feature in self.behaviour.importances if feature.importance >= _DECISIVE]
        return replace(self.model, encoder=self.model.encoder.with_decisive(decisive))


def describe(
    model: Scorer,
    sample: Records,
    tally: Tally,
    judgement: Judgement | None,
    earlier_rules: Mapping[str, KeptRule],
    settings: PolicySettings,
    quick: bool,
) -> Description:
    found, baseline, seed = Description(model, tally), settings.baseline, settings.seed
    grid = cache(lambda: Grid(model.encoder, sample))
    with noting_failure("tried on logged contexts, so its shares and importances are missing", found.warnings):
        found.behaviour = describe_choices(model, sample, baseline_action=baseline, seed=seed, quick=quick)
    with noting_failure("described feature by feature", found.warnings):
        found.features = [FeatureReport(**feature) for feature in model.encoder.describe()]
    with noting_failure("put into a rule of a few lines", found.warnings):
        found.rule, found.rules = as_rule(
            model, grid(), judgement, earlier_rules, baseline_action=baseline, seed=seed, quick=quick
        )
    with noting_failure("checked for groups in which the log hardly tried an action", found.warnings):
        found.gaps = find_gaps(grid(), tally.by_action, seed)
    return found


@contextlib.contextmanager
def noting_failure(step: str, warnings: list[str]) -> Iterator[None]:
    """A sound model is worth keeping though a part of its report is missing."""
    try:
        yield
    except (Refusal, Interrupted):
        raise
    except Exception as error:
        log("report_failed", logging.ERROR, error)
        warnings.append(f"The model was trained, but could not be {step}. The cause is a fault in NeuraLCB.")


def lost_features(scorer: Scorer, rival: Scorer) -> list[str]:
    """A later upload that writes a column differently can make it unreadable."""
    return [
        f"The live model uses {feature.name!r}, and this one does not. {feature.note}"
        for feature in scorer.encoder.features
        if feature.type == "ignore" and rival.encoder.columns.get(feature.name)
    ][:_MOST_WARNINGS]


def _action_reports(tally: Tally, behaviour: Behaviour) -> list[ActionReport]:
    records = tally.records
    logged = [
        ActionReport(
            action=action,
            records=counted.records,
            mean_reward=counted.mean_reward,
            logged_share=counted.records / records,
            model_share=behaviour.model_shares.get(action, 0.0),
        )
        for action, counted in sorted(tally.actions.items(), key=lambda item: -item[1].records)
    ]
    return logged + [
        ActionReport(action=action, records=0, mean_reward=None, logged_share=0.0, model_share=share)
        for action, share in behaviour.model_shares.items()
        if share and action not in tally.actions
    ]
