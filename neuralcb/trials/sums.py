"""All that a trial remembers of its decisions: sums of powers of its units' totals, and a timeline.

They are whole numbers, so taking a decision out again leaves no trace, however large its reward was.
Stored trials rely on `to_json` and `ONE` never changing.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from neuralcb import limits
from neuralcb.trials.timeline import Stretch, Timeline, Totals

ONE = 2**96  # amounts count in parts of this
REWARD = ""  # among the amounts, of which the others are outcomes, by name


def _in_parts(amount: float) -> int:
    numerator, denominator = amount.as_integer_ratio()
    return numerator * ONE // denominator


class Unit(NamedTuple):
    """The totals of one unit's decisions, or of a decision that has no unit."""

    is_control: bool
    decisions: int = 0
    answered: int = 0
    amounts: tuple[tuple[str, int], ...] = ()  # in order, and without zeros

    def plus(self, reward: float | None, outcomes: Mapping[str, float], sign: int = 1) -> "Unit":
        """With one more decision, or one less if `sign` is -1. One that closed unanswered has no reward."""
        amounts = dict(self.amounts)
        for name, value in (*outcomes.items(), (REWARD, reward or 0.0)):
            amounts[name] = amounts.get(name, 0) + sign * _in_parts(value)
        kept = tuple(sorted(pair for pair in amounts.items() if pair[1]))
        return Unit(self.is_control, self.decisions + sign, self.answered + sign * (reward is not None), kept)


@dataclass
class Powers:
    """Over the units of one group, where n is a unit's number of decisions and y its total of an amount."""

    sizes: list[int] = field(default_factory=lambda: [0] * 4)  # the sums of 1, n, n² and n³
    amounts: dict[str, list[int]] = field(default_factory=dict)  # by name, those of y, yn, yn², y², y²n and y³

    def add(self, n: int, amounts: Iterable[tuple[str, int]], times: int) -> None:
        if not n:
            return
        self.sizes = [old + times * n**power for power, old in enumerate(self.sizes)]
        for name, y in amounts:
            first, second = times * y, times * y * y
            powers = first, first * n, first * n * n, second, second * n, second * y
            self.amounts[name] = [old + new for old, new in zip(self.of(name), powers, strict=True)]

    def of(self, name: str) -> list[int]:
        return self.amounts.get(name) or [0] * 6


class Groups(NamedTuple):
    model: Powers
    control: Powers


@dataclass
class TrialSums:
    answered: Groups = field(default_factory=lambda: Groups(Powers(), Powers()))  # over the decisions with a reward
    closed: Groups = field(default_factory=lambda: Groups(Powers(), Powers()))  # over all, with 0 for silence
    outcomes: list[str] = field(default_factory=list)
    timeline: Timeline = field(default_factory=Timeline)

    def admit(self, outcomes: Mapping[str, float]) -> dict[str, float]:
        """Those that the trial follows: the first names to come, up to the limit."""
        new = [name for name in outcomes if name not in self.outcomes]
        self.outcomes += new[: limits.OUTCOMES - len(self.outcomes)]
        return {name: value for name, value in outcomes.items() if name in self.outcomes}

    def replace(self, before: Iterable[Unit], after: Iterable[Unit]) -> None:
        changes = Counter(after)
        changes.subtract(before)
        for unit, times in changes.items():
            self.answered[unit.is_control].add(unit.answered, unit.amounts, times)
            self.closed[unit.is_control].add(unit.decisions, unit.amounts, times)

    def note(self, time: float, is_control: bool, reward: float, sign: int = 1) -> None:
        """Put an answered decision on the timeline, or take it off."""
        totals = Totals(sign, sign * (parts := _in_parts(reward)), sign * parts**2)
        self.timeline.add(Stretch(time, control=totals) if is_control else Stretch(time, model=totals))

    def to_json(self) -> str:
        groups = [[vars(powers) for powers in pair] for pair in (self.answered, self.closed)]
        return json.dumps([*groups, self.outcomes, self.timeline.stretches, self.timeline.newest])

    @classmethod
    def from_json(cls, text: str | None) -> "TrialSums":
        if text is None:
            return cls()
        *groups, outcomes, stored, newest = json.loads(text)
        answered, closed = (Groups(*(Powers(**powers) for powers in pair)) for pair in groups)
        stretches = [Stretch(since, Totals(*model), Totals(*control)) for since, model, control in stored]
        return cls(answered, closed, outcomes, Timeline(stretches, newest))
