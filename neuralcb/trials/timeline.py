"""A trial's rewards by stretch of time, so that months of gains cannot hide that the model is losing today."""

from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate
from operator import add, sub
from typing import NamedTuple

_FEWEST_IN_A_STRETCH = 200  # decisions
_LONGEST = 0.3  # a stretch grows up to this share of the decisions after it, so there are only some dozens


class Totals(NamedTuple):
    """Of one group's answered decisions, with rewards in parts of `ONE`."""

    decisions: int = 0
    rewards: int = 0
    squares: int = 0

    def plus(self, other: "Totals") -> "Totals":
        return Totals(*map(add, self, other))

    def less(self, other: "Totals") -> "Totals":
        return Totals(*map(sub, self, other))


class Stretch(NamedTuple):
    """It lasts until the next one begins."""

    since: float
    model: Totals = Totals()
    control: Totals = Totals()

    @property
    def decisions(self) -> int:
        return self.model.decisions + self.control.decisions

    def joined(self, later: "Stretch") -> "Stretch":
        return Stretch(self.since, self.model.plus(later.model), self.control.plus(later.control))

    def until(self, end: "Stretch") -> "Stretch":
        """Without the stretch that it ends with."""
        return Stretch(self.since, self.model.less(end.model), self.control.less(end.control))


@dataclass
class Timeline:
    stretches: list[Stretch] = field(default_factory=list)  # the oldest first
    newest: float = 0.0

    def add(self, more: Stretch) -> None:
        """Decisions of one moment. Negative totals take them out again."""
        stretches = self.stretches
        if not stretches or (more.since > self.newest and stretches[-1].decisions >= _FEWEST_IN_A_STRETCH):
            self._join_old_stretches()
            stretches.append(Stretch(more.since))
        self.newest = max(self.newest, more.since)
        place = max(bisect_right(stretches, more.since, key=lambda stretch: stretch.since) - 1, 0)
        stretches[place] = stretches[place].joined(more)

    def endings(self) -> list[Stretch]:
        """From the start of each stretch up to now, the longest first."""
        return list(accumulate(reversed(self.stretches), lambda later, earlier: earlier.joined(later)))[::-1]

    def _join_old_stretches(self) -> None:
        stretches, after = self.stretches, 0
        for place in range(len(stretches) - 1, 0, -1):
            if stretches[place - 1].decisions + stretches[place].decisions <= _LONGEST * after:
                stretches[place - 1] = stretches[place - 1].joined(stretches.pop(place))
            else:
                after += stretches[place].decisions
