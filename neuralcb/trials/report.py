"""What a trial's sums show, as its answer."""

from datetime import datetime

from neuralcb.answers import Interval, Trial, TrialGroup, TrialOutcome, TrialPeriod
from neuralcb.trials.sequences import fits_share, gain_of, has_enough_units, mean_of
from neuralcb.trials.sums import REWARD, Powers, TrialSums
from neuralcb.trials.turns import latest_turn, period_since
from neuralcb.wording import as_moment, moment_in_words

_NOBODY = TrialGroup(records=0, units=0, value=None)

NO_TRIAL = Trial(
    since=None,
    until=None,
    verdict="unclear",
    summary="No trial is running. Set control_share and a baseline, and track decisions.",
    gain=None,
    model=_NOBODY,
    control=_NOBODY,
    outcomes=[],
    warnings=[],
)


def report(
    sums: TrialSums,
    share: float,
    since: datetime | None = None,
    until: datetime | None = None,
    calm_until: float | None = None,
) -> Trial:
    """`calm_until` is given during drift: the decisions made before it may be from another world."""
    is_sound = fits_share(sums.closed, share)
    (verdict, gain), (model, control) = _judged(sums, REWARD, is_sound), sums.answered
    outcomes = [
        TrialOutcome(name=name, verdict=said, gain=own, model=mean_of(model, name), control=mean_of(control, name))
        for name in sorted(sums.outcomes)
        for said, own in [_judged(sums, name, is_sound)]
    ]
    verdict, summary, recent = _today(sums, gain, calm_until) or (verdict, _summary(sums, verdict, gain), None)
    return Trial(
        since=since,
        until=until,
        verdict=verdict,
        summary=summary,
        gain=gain,
        recent=recent,
        model=_group(model),
        control=_group(control),
        outcomes=outcomes,
        warnings=_warnings(sums, share, verdict),
    )


def _group(powers: Powers) -> TrialGroup:
    return TrialGroup(records=powers.sizes[1], units=powers.sizes[0], value=mean_of(powers, REWARD))


def _judged(sums: TrialSums, name: str, is_sound: bool) -> tuple[str, Interval | None]:
    """Silence may mean a lost report or no reward at all, so the interval spans both readings."""
    if not is_sound:
        return "not_identifiable", None
    gain = gain_of(sums.answered, name)
    if gain and sums.closed != sums.answered:
        if (if_zero := gain_of(sums.closed, name)) is None:
            return "unclear", None
        gain = Interval(estimate=gain.estimate, low=min(gain.low, if_zero.low), high=max(gain.high, if_zero.high))
    return _verdict(gain), gain


def _verdict(gain: Interval | None) -> str:
    return "better" if gain and gain.low > 0 else "worse" if gain and gain.high < 0 else "unclear"


def _today(
    sums: TrialSums, gain: Interval | None, calm_until: float | None
) -> tuple[str, str, TrialPeriod | None] | None:
    """The verdict, the summary and their period, where the whole trial does not speak for today."""
    if gain is None:
        return None
    turn, so_far = latest_turn(sums), f"Over the whole trial it is {_in_words(gain)}."
    start = turn.since if turn else next((each.since for each in sums.timeline.stretches), 0)
    # Drift is often found first, from all records. The trial must not go on praising the model meanwhile.
    if calm_until and start < calm_until and (turn.gain if turn else gain).low > 0:
        turn, doubt = period_since(sums, calm_until), "The world has changed, and the trial cannot tell the gain since."
        if turn is None:
            return "unclear", f"{doubt} {so_far}", None
    if turn is None:
        return None
    recent = TrialPeriod(since=as_moment(turn.since), gain=widened_for_silence(turn.gain, sums, gain))
    summary = (
        f"Things have changed. Since {moment_in_words(turn.since)}, the model's gain over the control group is "
        f"{_in_words(recent.gain)} for each decision. {so_far}"
    )
    return _verdict(recent.gain), summary, recent


def widened_for_silence(gain: Interval, sums: TrialSums, whole: Interval) -> Interval:
    """That of a part of the trial, by as much as the whole trial's interval was."""
    narrow = gain_of(sums.answered, REWARD) or whole
    ends = {"low": gain.low + (whole.low - narrow.low), "high": gain.high + (whole.high - narrow.high)}
    return gain.model_copy(update=ends).times(1)


def _in_words(gain: Interval) -> str:
    return f"{gain.estimate:+.3g} ({gain.low:+.3g} to {gain.high:+.3g})"


def _summary(sums: TrialSums, verdict: str, gain: Interval | None) -> str:
    if verdict == "not_identifiable":
        return "The trial cannot tell, because the sizes of its groups do not fit control_share."
    if not any(powers.sizes[0] for powers in sums.closed):
        return "No decision counts yet. One does once it, and every one before it, has its final reward."
    if gain is None and not has_enough_units(sums.answered):
        return "The trial cannot tell yet: a group has too few units with rewards, or a few have most of its decisions."
    if gain is None:
        return "The trial cannot tell yet, because rewards have not varied."
    ends = f"{gain.low:+.3g} to {gain.high:+.3g}"
    if verdict == "unclear":
        return f"The trial cannot tell yet: the model's gain over the control group is {ends} for each decision."
    amount = f"{abs(gain.estimate):.3g} {'more' if verdict == 'better' else 'less'}"
    return f"So far the model has earned {amount} for each decision than the control group ({ends})."


def _warnings(sums: TrialSums, share: float, verdict: str) -> list[str]:
    warnings = []
    if verdict == "worse":
        warnings.append("The model is losing to the control group. Pin another version, or raise control_share.")
    if verdict == "not_identifiable":
        model, control = (powers.sizes[0] for powers in sums.closed)
        warnings.append(
            f"The control group has {control:,} of {model + control:,} units, which does not fit a control_share of "
            f"{share:g}. Check that callers track every decision, and send the same unit whatever the answer."
        )
    answered, closed = ([powers.sizes[1] for powers in groups] for groups in (sums.answered, sums.closed))
    if answered != closed:
        silent = [f"{all_ - some:,} of {all_:,}" for some, all_ in zip(answered, closed, strict=True)]
        is_uneven = verdict != "not_identifiable" and not fits_share(sums.answered, share)
        uneven = " The sizes of the groups that are left do not fit control_share." * is_uneven
        if is_uneven or sum(answered) < 0.99 * sum(closed):
            warnings.append(
                f"In the trial, {silent[0]} of the model's decisions got no reward in time, and {silent[1]} of the "
                f"control group's, which widens the interval.{uneven} "
                "If silence means no reward, set default_reward to 0."
            )
    return warnings
