"""When and among what each decision was made. Actions are compared within like circumstances.

None of this is in the context, yet it can go with both the action and the reward. A decision gets the mean of each.
"""

from dataclasses import dataclass

import numpy as np

from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.networks.network import Doubles
from neuralcb.records.periods import CYCLES, MOST_PERIODS, Periods, cycle_places

# All columns have the same prior, so a larger one lets its weight explain more.
_BROAD = 6.0
_MOST_SPANS = 3.0  # the trend is not followed further than this from the middle of the fitted log


@dataclass(frozen=True)
class Circumstances:
    periods: Periods
    middle: float  # of the times that the fit saw
    span: float
    has_cycles: bool
    watched: int  # actions whose eligibility has a column

    @classmethod
    def suiting(cls, examples: Examples, columns: int) -> "Circumstances":
        """`columns` is about the most that they may take."""
        watched = examples.eligible.shape[1]
        room = columns - watched - 2
        periods = Periods.of(examples.times, examples.weights, int(np.clip(room, 2, MOST_PERIODS)))
        start = periods.starts[0] if len(periods) else periods.end
        has_cycles = bool(len(periods)) and room >= MOST_PERIODS + sum(CYCLES.values())
        return cls(periods, (start + periods.end) / 2, periods.end - start, has_cycles, watched)

    def __len__(self) -> int:
        return 2 + self.watched + self.has_cycles * sum(CYCLES.values()) + len(self.periods)

    def columns(self, examples: Examples) -> Doubles:
        """(columns, examples). The periods come last, since later records add more."""
        # The periods' own luck averages out, so without a trend a steady rise would pass for whatever came later.
        spans = (examples.times - self.middle) / self.span if self.span else np.zeros(examples.size)
        trend = np.nan_to_num(spans).clip(-_MOST_SPANS, _MOST_SPANS)
        cycles = zip(CYCLES.values(), cycle_places(examples.times), strict=True) if self.has_cycles else ()
        return np.vstack(
            [
                _BROAD * (examples.propensities >= 1),  # where the logger had no choice, people may be of another kind
                _BROAD * examples.eligible.T,
                _BROAD * trend,
                *(np.arange(count)[:, None] == places for count, places in cycles),
                np.arange(len(self.periods))[:, None] == self.periods.places(examples.times),
            ]
        )
