"""One way of deciding against another, on the log: overall, by group, by another outcome, and under limits."""

import contextlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from neuralcb.answers import Comparison, CurvePoint, GroupComparison, Interval, ModelReport
from neuralcb.errors import Invalid
from neuralcb.evaluation.evaluator import verdict_on
from neuralcb.evaluation.groups import groups_by
from neuralcb.evaluation.hearing import Hearing
from neuralcb.evaluation.lost_records import lost_records_warning
from neuralcb.evaluation.outcome_model import with_outcome
from neuralcb.evaluation.rationing import Candidate, Rationing, as_lists
from neuralcb.evaluation.replay import Choices
from neuralcb.evaluation.scales import Scales
from neuralcb.evaluation.scope import Judged
from neuralcb.evaluation.summary import chance_in_groups, summarise_comparison
from neuralcb.evaluation.unseen import most_to_compare, panels_for
from neuralcb.learners.reward_tails import RewardTails
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.questions import CompareRequest
from neuralcb.policy.rules import Baseline, Rule, named_actions
from neuralcb.records.eligibility import Eligibility
from neuralcb.records.log import Records
from neuralcb.wording import quoted

_FEWEST_RECORDS = 100


@dataclass(frozen=True)
class Grounds:
    """What comparisons rest on. The model also lends its estimates to the comparison of two rules."""

    model: Scorer
    report: ModelReport
    baseline_action: Baseline
    unseen: Judged  # from `unseen_records`
    lost: Mapping[str, int] = field(default_factory=dict)  # by action, the records that never reached the log
    may_have_seen: str | None = None  # a warning, if the model may have learned from `unseen` in another order


def compare(grounds: Grounds, question: CompareRequest) -> Comparison:
    """Equal arguments give an equal answer. Raises Invalid for a mistaken question."""
    model = grounds.model
    _check_names(grounds, question)
    records, accepted, warnings = _records_to_judge(grounds, question.outcome)
    if question.by is not None and len(records):
        groups_by(model.encoder, records.take(np.arange(1)), question.by)  # a wrong name is refused before the work
    if records.counts.sum() < _FEWEST_RECORDS:
        return _no_answer(f"it has fewer than {_FEWEST_RECORDS} records to judge on", records, warnings)
    if question.outcome is not None and not np.ptp(records.rewards):
        return _no_answer(f"{quoted(question.outcome)} is the same in every record to judge on", records, warnings)

    panels = panels_for(model, records)
    if question.wants_totals:
        panels = as_lists(panels, most_to_compare(model))
    rules = _rules_of(question)
    hearing = Hearing.of(model, panels, Records.joined([]), grounds.baseline_action, list(rules.values()))
    ruled = {}
    for (side, rule), (actions, choices) in zip(rules.items(), hearing.rules, strict=True):
        ruled[side] = _as_ruled(actions, choices)
        warnings += [f"{side}: {warning}" for warning in _doubts_of_a_rule(rule, actions, hearing.records)]
    scales = Scales(hearing, accepted, question, ruled.get("against"))

    rationing = Rationing(model, hearing, question, question.list_size) if question.wants_totals else None
    if question.rule is not None:
        candidate = Candidate(ruled["rule"])
    elif rationing and question.is_limited:
        candidate = rationing.within(question.budget)
    else:
        candidate = Candidate(hearing.served, hearing.departure)

    if rationing and question.against and rationing.is_too_tight(candidate, ruled["against"]):
        cause = "a limit comes to only a few of its records. Ask with looser limits, or for a shorter list"
        return _no_answer(cause, records, warnings)

    gain = scales.gain(candidate)
    groups = None if question.by is None else _groups(scales, candidate, model, question.by)
    warnings += chance_in_groups(groups or [], question.outcome) + _of_the_outcome(
        scales.doubts(candidate, model), question.outcome
    )
    warnings += _doubts_of_the_log(grounds, question)
    return Comparison(
        records=round(hearing.records.counts.sum()),
        verdict=verdict_on(gain),
        summary=summarise_comparison(question, gain),
        gain=gain,
        shares=_shares(candidate.choices, hearing.records),
        warnings=warnings,
        total_gain=gain.times(question.list_size) if gain and question.list_size else None,
        groups=groups,
        curve=_curve(scales, rationing) if rationing and question.costs else None,
    )


def _no_answer(cause: str, records: Records, warnings: list[str]) -> Comparison:
    summary, count = f"The log cannot tell, because {cause}.", round(records.counts.sum())
    return Comparison(
        records=count, verdict="not_identifiable", summary=summary, gain=None, shares={}, warnings=warnings
    )


def _of_the_outcome(doubts: list[str], outcome: str | None) -> list[str]:
    """They speak of rewards."""
    return doubts if outcome is None else [f"With {quoted(outcome)} as the reward: {doubt}" for doubt in doubts]


def _rules_of(question: CompareRequest) -> dict[str, Rule]:
    return {side: rule for side, rule in (("rule", question.rule), ("against", question.against)) if rule}


def _check_names(grounds: Grounds, question: CompareRequest) -> None:
    model, unseen = grounds.model, grounds.unseen.records
    baseline = named_actions(grounds.baseline_action)
    actions = list(dict.fromkeys([*model.actions, *unseen.actions, *Eligibility(unseen.eligible).listed, *baseline]))
    question.check_actions(actions)
    for side, rule in _rules_of(question).items():
        try:
            rule.check(model.encoder, actions)
        except Invalid as error:
            raise Invalid(f"{side}: {error.detail}", error.code, field=side, **error.members) from None


def _records_to_judge(grounds: Grounds, outcome: str | None) -> tuple[Records, NDArray[np.float64], list[str]]:
    """With the outcome in the place of the reward. Also the rewards that training took as real, and warnings."""
    records, warnings = grounds.unseen.records, grounds.unseen.notes
    accepted = np.array(grounds.model.reward_range or [], np.float64)
    if outcome is not None and len(records):
        records, accepted = with_outcome(records, outcome), np.zeros(0)
        if lacking := round(grounds.unseen.records.counts.sum() - records.counts.sum()):
            warnings.append(
                f"Records without {quoted(outcome)} were left out, {lacking:,} in all. If an empty cell means 0, or "
                "if the action affects which cells are empty, the figures are wrong. Fill them in, and upload again."
            )
    tails = RewardTails.of(records.rewards, accepted, records.counts)
    if left_out := tails.error_warning("The comparison"):
        warnings += _of_the_outcome([left_out], outcome)
    return tails.without_errors(records), accepted, warnings


def _as_ruled(actions: NDArray[np.object_], replayed: Choices) -> Choices:
    """Nothing is known of an action that is newer than the model, nor of a record for which the rule has none."""
    is_silent = np.equal(actions, np.array(None))
    supported = replayed.supported & (replayed.actions == actions)
    return Choices(np.where(is_silent, replayed.actions, actions), replayed.expected, supported)


def _doubts_of_a_rule(rule: Rule, actions: NDArray[np.object_], records: Records) -> list[str]:
    if not (share := np.average(np.equal(actions, np.array(None)), weights=records.counts)):
        return rule.unmatched(records)
    silence = (
        f"In {share:.1%} of the records, no line that holds has an eligible action. The model's choice "
        "stands in there, as an unsupported one. To avoid that, end the rule with an action that is always eligible."
    )
    return [*rule.unmatched(records), silence]


def _groups(scales: Scales, candidate: Candidate, model: Scorer, name: str) -> list[GroupComparison]:
    groups = []
    for value, rows in groups_by(model.encoder, scales.records, name):
        gain, count = scales.gain(candidate, rows), round(scales.records.counts[rows].sum())
        groups.append(GroupComparison(value=value, records=count, verdict=verdict_on(gain), gain=gain))
    return groups


def _curve(scales: Scales, rationing: Rationing) -> list[CurvePoint]:
    budgets = rationing.budgets()
    gains: dict[float, Interval | None] = dict.fromkeys(budgets)
    for budget in gains:
        with contextlib.suppress(Invalid):  # caps can put a low budget out of reach
            gains[budget] = scales.gain(rationing.within(budget))
    return [CurvePoint(budget=budget, gain=gains[budget]) for budget in budgets]


def _doubts_of_the_log(grounds: Grounds, question: CompareRequest) -> list[str]:
    report = grounds.report
    found = [lost_records_warning(grounds.lost, {each.action: each.records for each in report.actions})]
    found.append(None if question.rule else grounds.may_have_seen)
    drawn = report.as_rule.rule if report.as_rule and not report.holdout else []
    if question.rule and len(drawn) > 1 and question.rule.to_json() == drawn:
        found.append(
            "The rule was drawn from these very records, so its gain may be overstated. "
            "The `gain` in the version's `as_rule` allows for that."
        )
    return [doubt for doubt in found if doubt]


def _shares(choices: Choices, records: Records) -> dict[str, float]:
    taken: Counter[str] = Counter()
    for action, count in zip(choices.actions.tolist(), records.counts.astype(np.int64).tolist(), strict=True):
        taken[action] += count
    return {action: count / total for total in [taken.total()] for action, count in taken.most_common()}
