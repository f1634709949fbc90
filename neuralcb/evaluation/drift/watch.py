"""What training remembers of changes in the world, from one run to the next.

An alarm is examined afresh in every run, by the model from before it, so a false one is taken back and a true one is
dated better. Once enough records have followed the change, it is settled, and the watch begins again from there.
"""

import math

from pydantic import BaseModel

from neuralcb.answers import Drift
from neuralcb.evaluation.drift.cuts import TO_KEEP, TO_RAISE
from neuralcb.evaluation.drift.effects import Shift, find_shift
from neuralcb.evaluation.drift.fall import Fall, find_fall
from neuralcb.evaluation.drift.scored import Scored
from neuralcb.evaluation.scope import FEWEST_TO_JUDGE
from neuralcb.evaluation.summary import rounded
from neuralcb.learners.scorer import Scorer
from neuralcb.records.chunked_log import ChunkedLog
from neuralcb.records.clock import Clock
from neuralcb.records.forgetting import Change, Forgetting
from neuralcb.records.tally import Tally
from neuralcb.wording import as_moment, moment_in_words, quoted

_GROWTH_TO_SETTLE = 3.0  # of the records since the change, from when it was found
# A change that has moved less than this is left as it was, which saves a refit.
_SAME_SHARE, _SAME_FACTOR = 0.1, 3.0  # of the records since the change; of the discount


class Alarm(BaseModel):
    since: float
    summary: str
    discount: float | None = None  # None for a fall, which is no reason to forget
    first_records: float = 0.0  # how many had followed the change when it was found


class Watch(BaseModel):
    settled: list[Change] = []
    alarm: Alarm | None = None

    @property
    def changes(self) -> list[Change]:
        alarm = self.alarm
        return [*self.settled, Change(alarm.since, alarm.discount)] if alarm and alarm.discount else self.settled

    @property
    def since(self) -> float | None:
        """When the newest period began, if the log has more than one."""
        return self.alarm.since if self.alarm else self.settled[-1].since if self.settled else None

    @property
    def drift(self) -> Drift | None:
        return Drift(since=as_moment(self.alarm.since), summary=self.alarm.summary) if self.alarm else None

    @property
    def without_alarm(self) -> "Watch":
        return Watch(settled=self.settled)

    def is_news_after(self, earlier: "Watch") -> bool:
        """Whether an alarm has been raised or settled."""
        return bool(self.alarm and not earlier.alarm) or self.settled != earlier.settled

    def within(self, clock: Clock) -> "Watch":
        """Without the changes that no longer have records on both sides."""

        def parts_the_log(since: float) -> bool:
            return clock.oldest is not None and clock.oldest < since <= clock.newest

        settled = [change for change in self.settled if parts_the_log(change.since)]
        return Watch(settled=settled, alarm=self.alarm if self.alarm and parts_the_log(self.alarm.since) else None)

    def warnings(self, half_life_days: float | None, worth: float, tally: Tally) -> list[str]:
        """For a model's report. `worth` is how many of the log's records are left by their discounts."""
        if half_life_days and not tally.clock.has_several_times and tally.records >= FEWEST_TO_JUDGE:
            return ["`half_life_days` has no effect, because the records are of one age. Give the log timestamps."]
        if half_life_days and worth < FEWEST_TO_JUDGE <= tally.records:
            return [
                f"The half-life leaves the log worth only {worth:,.0f} records. "
                "Raise `half_life_days`, or look for timestamps that lie far after the others."
            ]
        if half_life_days or not self.changes:
            return []
        moment = moment_in_words(self.changes[-1].since)
        return [f"The records from before {moment} count for less, because later ones contradict them."]

    def updated(self, witness: Scorer, unseen: ChunkedLog, by_hand: Forgetting, seed: int) -> "Watch":
        """The `witness` or its twins never saw the records of `unseen`. `by_hand` holds the half-life, if any."""
        since = max([by_hand.horizon, *(change.since for change in self.settled)])
        scored = Scored.of(witness, by_hand.applied_to(unseen), since, seed)
        if scored is None:
            return self.without_alarm
        standing = self.alarm if self.alarm and self.alarm.discount else None
        bar = TO_KEEP if self.alarm else TO_RAISE
        if shift := find_shift(scored, bar):
            return self._after_shift(shift, standing, scored)
        fall = find_fall(scored, bar)
        return Watch(settled=self.settled, alarm=fall and Alarm(since=fall.since, summary=_describe_fall(fall)))

    def _after_shift(self, shift: Shift, standing: Alarm | None, scored: Scored) -> "Watch":
        def records_since(time: float) -> float:
            return float(scored.weights[scored.times >= time].sum())

        newer, first_records = records_since(shift.since), records_since(shift.since)
        if standing and standing.discount:
            has_stayed = abs(records_since(standing.since) - newer) <= _SAME_SHARE * newer
            if has_stayed and abs(math.log(shift.discount / standing.discount)) <= math.log(_SAME_FACTOR):
                shift = shift._replace(since=standing.since, discount=standing.discount)
            first_records = min(standing.first_records, newer)
            is_most_of_the_log = newer > max(scored.weights.sum() / 2, (1 + _SAME_SHARE) * first_records)
            if is_most_of_the_log or newer >= _GROWTH_TO_SETTLE * first_records:
                return Watch(settled=[*self.settled, Change(shift.since, shift.discount)])
        summary = _describe_shift(shift)
        alarm = Alarm(since=shift.since, summary=summary, discount=shift.discount, first_records=first_records)
        return Watch(settled=self.settled, alarm=alarm)


def _describe_shift(shift: Shift) -> str:
    precision = max(shift.old_advantage, shift.regret) / 2
    before, now, regret = (
        rounded(amount, precision) for amount in (shift.old_advantage, shift.new_advantage, shift.regret)
    )
    cost = f"The choices that were best added {before} per decision to an average action, and now add {now}."
    if shift.regret > shift.old_advantage - shift.new_advantage:
        cost = f"Other choices now earn about {regret} more per decision than those that were best."
    return f"Since {moment_in_words(shift.since)}, the actions have not worked as they did before. {cost}"


def _describe_fall(fall: Fall) -> str:
    expected, realised = (rounded(each, (fall.expected - fall.realised) / 2) for each in (fall.expected, fall.realised))
    subject = "the model's choices have" if fall.action is None else f"{quoted(fall.action)} has"
    return (
        f"Since {moment_in_words(fall.since)}, {subject} earned {realised} per decision where {expected} was expected. "
        "Too few of those records took other actions to tell a poor season from a change in which actions work, so "
        "nothing has been forgotten. More `exploration`, or a `control_share`, would tell."
    )
