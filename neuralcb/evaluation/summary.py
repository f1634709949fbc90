"""A verdict as one sentence, for a reader who knows no statistics."""

import math
from collections.abc import Sequence

from neuralcb.answers import GroupComparison, Interval, Verdict
from neuralcb.evaluation.evaluator import MOST_UNSUPPORTED_SHARE
from neuralcb.evaluation.phrasing import THE_SAME, are_costs, is_vague, precision_for
from neuralcb.policy.questions import CompareRequest
from neuralcb.policy.rules import Rule
from neuralcb.wording import quoted

_FALSE_HARM = 0.025  # the chance that a group which neither gains nor loses is called `worse`


def summarise(verdict: Verdict, logged: Interval, value: Interval, gain: Interval, subject: str = "the model") -> str:
    precision = precision_for(logged, gain)
    sign, verb, benefit, harm = (1, "earn", "a gain", "a loss")
    if are_costs(logged, value):
        sign, verb, benefit, harm = (-1, "cost", "a saving", "an extra cost")
    own, log, low, high, least_loss, most_loss = (
        rounded(figure, precision)
        for figure in (sign * value.estimate, sign * logged.estimate, gain.low, gain.high, -gain.high, -gain.low)
    )
    earnings, name = f"it would {verb} about {own} per decision against the log's {log}", subject.capitalize()
    if verdict == "better":
        return f"{name} is better than the logged decisions: {earnings}, {benefit} of {low} to {high}."
    if verdict == "worse":
        return f"{name} is worse than the logged decisions: {earnings}, {harm} of {least_loss} to {most_loss}."
    if gain.low == gain.high:
        return f"{name} {verb}s {THE_SAME}, {log} per decision."
    unclear = f"It is unclear whether {subject} beats the logged decisions"
    if is_vague(logged, value, gain):
        least, most = (rounded(end, precision) for end in sorted([sign * value.low, sign * value.high]))
        return f"{unclear}: it could {verb} anything from {least} to {most} per decision, against the log's {log}."
    difference = "difference" if sign > 0 else "saving"
    return f"{unclear}: {earnings}, but the {difference} could be anywhere from {low} to {high}."


def explain_refusal(unsupported_share: float, subject: str = "the model") -> str:
    if unsupported_share > MOST_UNSUPPORTED_SHARE:
        return (
            f"The log cannot tell how good {subject} is, because {unsupported_share:.0%} of its choices "
            "were next to never tried in such contexts."
        )
    return f"The log cannot tell how good {subject} is, because too few records took the actions it chooses."


def summarise_comparison(question: CompareRequest, gain: Interval | None) -> str:
    one = (
        _named(question.rule, "the rule") if question.rule else "the model" + " within the limits" * question.is_limited
    )
    other = "the logged decisions"
    if question.against:
        other = _named(question.against, "the other rule" if question.rule else "the rule")
    if gain is None:
        return (
            f"The log cannot tell how {one} compares with {other}, because some of the choices in which they differ "
            "were next to never tried in such contexts, as far as this model version has seen."
        )
    what = "the reward" if question.outcome is None else quoted(question.outcome)
    if gain.low == gain.high == 0:
        return f"In {what}, there is no difference between {one} and {other}."
    precision = gain.high / 2 - gain.low / 2 or abs(gain.estimate) / 100
    sign = -1 if gain.high < 0 else 1
    ends = sorted([sign * gain.low, sign * gain.high])
    about, low, high = (rounded(figure, precision) for figure in (sign * gain.estimate, *ends))
    if gain.low <= 0 <= gain.high:
        return (
            f"It is unclear whether {one} raises {what} over {other}: "
            f"the difference per decision is about {about}, but could be anywhere from {low} to {high}."
        )
    verb = "raises" if sign > 0 else "lowers"
    return f"Compared with {other}, {one} {verb} {what} by about {about} per decision ({low} to {high})."


def chance_in_groups(groups: Sequence[GroupComparison], outcome: str | None) -> list[str]:
    """Said where a group looks harmed. More of another outcome may be the harm, as with unsubscribes."""
    tested = sum(group.gain is not None for group in groups)
    alarms = ["worse"] if outcome is None else ["better", "worse"]
    if tested < 2 or not any(group.verdict in alarms for group in groups):
        return []
    return [
        f"One of many groups may look harmed by chance. Among {tested} groups in which nothing changes, at least one "
        f"looks so up to {1 - (1 - _FALSE_HARM) ** tested:.0%} of the time. The further an interval lies from 0, "
        "the less likely that is."
    ]


def _named(rule: Rule, otherwise: str) -> str:
    return f"always taking {quoted(rule.lines[0].action)}" if len(rule.lines) == 1 else otherwise


def rounded(figure: float, precision: float) -> str:
    decimals = max(0, 1 - math.floor(math.log10(precision)))
    if decimals > 8 or abs(figure) >= 1e12:
        return f"{figure:z.3g}"
    return f"{figure:z,.{decimals}f}"
