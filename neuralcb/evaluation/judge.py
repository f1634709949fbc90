"""Judge a model on records that it, or a twin, never saw: its value, its gain, and whether it may go live."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neuralcb.answers import BestSingleAction, Estimators, Evaluation, Interval, PropensitySource
from neuralcb.evaluation.doubts import doubts
from neuralcb.evaluation.estimators import WeightedRewards, gain_over_log, value
from neuralcb.evaluation.evaluator import Evaluator, is_identifiable, unsupported_share, verdict_on
from neuralcb.evaluation.hearing import Hearing, Panel
from neuralcb.evaluation.hidden_causes import MOST_ACTIONS, hidden_cause_warnings
from neuralcb.evaluation.intervals import Mean
from neuralcb.evaluation.replay import Choices
from neuralcb.evaluation.summary import explain_refusal, summarise
from neuralcb.learners.reward_tails import RewardTails
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.rules import Baseline
from neuralcb.records.log import Records

AMPLE_POWER = 1.0  # a gain as large as its interval is wide: about four standard errors


@dataclass(frozen=True)
class Judgement:
    evaluation: Evaluation
    gain_p_value: float | None  # one-sided, for "the gain over the log is above 0"; None if not identifiable
    worse_than_rival: bool  # shown on the same records; False with no rival, or where the log cannot tell
    # For judging other choices on the same records.
    hearing: Hearing = field(compare=False, repr=False)
    evaluator: Evaluator = field(compare=False, repr=False)

    @property
    def power(self) -> float:
        """The gain that the model expects here, in widths of its interval. What the records earned plays no part."""
        hearing, gain = self.hearing, self.evaluation.gain
        if gain is None:
            return -np.inf
        expected = np.average(hearing.served.expected / 2 - hearing.logged.expected / 2, weights=hearing.records.counts)
        return float(expected) / (gain.high / 2 - gain.low / 2 or np.inf)


def judge(
    model: Scorer, panels: Sequence[Panel], others: Records, *, baseline_action: Baseline, seed: int
) -> Judgement:
    """Evaluate what `model` would serve. Equal arguments give an equal judgement.

    `others` are a sample of the log's records that are in no panel. They may be none.
    """
    training_range = np.array(model.reward_range or [], np.float64)
    rewards, counts = np.hstack([[panel.records.rewards, panel.records.counts] for panel in panels])
    tails = RewardTails.of(rewards, training_range, counts)
    others = RewardTails.of(others.rewards, training_range, others.counts).without_errors(others)
    panels = [panel.take(np.flatnonzero(~tails.is_error(panel.records.rewards))) for panel in panels]
    hearing = Hearing.of(model, [panel for panel in panels if len(panel.records)], others, baseline_action)
    evaluator = Evaluator(hearing.records, hearing.logged.expected, others, training_range, hearing.propensities)

    against_rival = evaluator.compare(hearing.served, hearing.rival).gain
    is_worse = against_rival is not None and replace(against_rival, widening=hearing.departure.widening()).high < 0
    best_single_action = None
    if hearing.single_action is not None and (against_single := evaluator.compare(hearing.served, hearing.single).gain):
        gain = evaluator.interval(_of_the_model(against_single, hearing, evaluator))
        best_single_action = BestSingleAction(action=hearing.single_action, gain=gain)
    evaluation, p_value = evaluate(hearing, evaluator, best_single_action)
    warnings = hidden_causes(model, hearing, seed)
    if left_out := tails.error_warning("The evaluation"):
        warnings.append(left_out)
    evaluation = evaluation.model_copy(update={"warnings": [*warnings, *evaluation.warnings]})
    return Judgement(evaluation, p_value, is_worse, hearing, evaluator)


def gain_of(judgement: Judgement, choices: Choices, lead: float) -> Interval | None:
    """The gain over the log of a policy for which the panels made these choices, or None where the log cannot tell.

    `lead` is what the policy is expected to earn over them. The interval reaches that much further on its side.
    """
    evaluator = judgement.evaluator
    if (mean := evaluator.over_log(choices).gain) is None:
        return None
    mean = mean.reaching(lead / evaluator.in_units(1))
    return evaluator.interval(replace(mean, widening=judgement.hearing.departure.widening()))


def _of_the_model(mean: Mean, hearing: Hearing, evaluator: Evaluator) -> Mean:
    """A figure that twins earned, with the doubt that comes of taking it for the model's."""
    return replace(mean, widening=hearing.departure.widening()).reaching(hearing.departure.lead / evaluator.in_units(1))


def evaluate(
    hearing: Hearing, evaluator: Evaluator, best_single_action: BestSingleAction | None, subject: str = "the model"
) -> tuple[Evaluation, float | None]:
    """The hearing's served choices, which `subject` made. Also the p-value of their gain."""
    held_out, served = hearing.records, hearing.served
    weighted = evaluator.weigh(served)
    unsupported, size = unsupported_share(weighted, served), weighted.weights.effective_sample_size
    refusal = Evaluation(
        records=round(evaluator.units.records),
        propensities=_propensity_source(held_out),
        verdict="not_identifiable",
        summary=explain_refusal(unsupported, subject),
        logged_value=evaluator.interval(evaluator.logged_value(), within=(evaluator.lowest, evaluator.highest)),
        policy_value=None,
        gain=None,
        best_single_action=None,
        effective_sample_size=round(size),
        unsupported_share=unsupported,
        estimators=None,
        warnings=doubts(held_out, weighted, subject),
    )
    if not is_identifiable(weighted, served):
        return refusal, None

    gain_mean = _of_the_model(gain_over_log(weighted, evaluator.unseen), hearing, evaluator)
    gain = evaluator.interval(gain_mean)
    value_mean = _of_the_model(value(weighted, evaluator.unseen), hearing, evaluator)
    policy_value = evaluator.interval(value_mean, within=(evaluator.lowest, evaluator.highest))
    verdict = verdict_on(gain)
    findings = {
        "verdict": verdict,
        "summary": summarise(verdict, refusal.logged_value, policy_value, gain, subject),
        "policy_value": policy_value,
        "gain": gain,
        "best_single_action": best_single_action,
        "estimators": _estimators(weighted, evaluator),
    }
    return refusal.model_copy(update=findings), gain_mean.p_value


def hidden_causes(model: Scorer, hearing: Hearing, seed: int) -> list[str]:
    ignored = [feature.name for feature in model.encoder.features if feature.type == "ignore"]
    held_out, encoded, logged, logger = hearing.records, hearing.encoded, hearing.logged, hearing.propensities
    if not ignored or logger is None:
        return []
    rows = np.flatnonzero(np.isnan(held_out.propensities))
    records = held_out.take(rows)
    common = {action: place for place, (action, _) in enumerate(Counter(records.actions).most_common(MOST_ACTIONS))}
    return hidden_cause_warnings(
        records.contexts,
        ignored,
        inputs=encoded.inputs[rows],
        actions=np.array([common.get(action, -1) for action in records.actions], np.intp),
        odds=np.stack([logger.of(rows, [action] * len(rows)) for action in common], axis=1),
        reward_residuals=records.rewards / 2 - logged.expected[rows] / 2,  # halved, so that none overflows
        units=records.units,
        counts=records.counts,
        seed=seed,
    )


def _estimators(weighted: WeightedRewards, evaluator: Evaluator) -> Estimators:
    return {
        "doubly_robust": evaluator.in_units(round(weighted.doubly_robust, 12)),
        "ips": evaluator.in_units(weighted.ips),
        "self_normalised_ips": evaluator.in_units(weighted.self_normalised_ips),
        "direct": evaluator.in_units(weighted.direct),
    }


def _propensity_source(records: Records) -> PropensitySource:
    missing = np.isnan(records.propensities)
    return "estimated" if missing.all() else "mixed" if missing.any() else "logged"
