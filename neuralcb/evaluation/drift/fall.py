"""A fall that the log cannot explain: the model's choices earn less, and too few records show what others earn now.

It may be a bad season, which changes no decision, or a change of taste, which does. It shows long before either is
proven, since it rests on all records and not on the few that explored.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.drift.cuts import Slopes, every_start, stretch_starts
from neuralcb.evaluation.drift.scored import Doubles, Flags, Scored
from neuralcb.evaluation.units import Units

_HIGHER_BAR = 1.0  # standard errors, since rewards move for many reasons
_FITS_AS_WELL = 4.0  # less in the squared z-score than the likeliest moment
_RISE = 3.0  # standard errors that show a recovery
_ALIKE = 2.0  # standard errors by which the other records must fall too, to show a season
_MOST_OTHERS = 1 / 3  # of the newest records. With more, a change of taste would show by itself.
_NOTABLE = 0.25  # of what the model's choices add to an average action
_MOST_ACTIONS = 8
_RHYTHMS = ((7 * 86_400, 7), (86_400, 8))  # a cycle's length in seconds, and its number of phases
_FEWEST_CYCLES = 3
_EXPLORING = 0.5  # the highest propensity of a record that explores


class Fall(NamedTuple):
    since: float
    action: str | None  # None if it is of all the model's choices
    expected: float
    realised: float


def find_fall(scored: Scored, bar: float) -> Fall | None:
    """`bar` is in standard errors."""
    totals = np.bincount(scored.best, scored.weights)
    common = np.argsort(-totals, kind="stable")[: min(_MOST_ACTIONS, np.count_nonzero(totals))].tolist()
    groups = {None: np.ones(len(scored), np.bool_)} | {scored.actions[each]: scored.best == each for each in common}
    errors = _without_rhythms(scored)
    falls = (_fall_in(scored, errors, group, action, bar + _HIGHER_BAR) for action, group in groups.items())
    return next(filter(None, falls), None)


def _without_rhythms(scored: Scored) -> Doubles:
    """The errors, less what each weekday and each time of day usually add. A quiet Sunday is no fall."""

    def means_by(labels: NDArray[np.intp], values: Doubles) -> Doubles:
        totals = np.bincount(labels, scored.counts)
        return np.asarray(np.bincount(labels, scored.counts * values)[labels] / totals[labels])

    errors = scored.errors
    for seconds, phases in _RHYTHMS:
        cycle = np.unique(scored.times // seconds, return_inverse=True)[1]
        phase, usual = (scored.times % seconds * phases // seconds).astype(np.intp), np.zeros(len(scored))
        if cycle.max() + 1 >= _FEWEST_CYCLES:
            for _ in range(3):  # the phases are set against their own cycles, whose levels are to stay in the errors
                usual = means_by(phase, errors - means_by(cycle, errors - usual))
        errors = errors - usual
    return errors


def _fall_in(scored: Scored, errors: Doubles, group: Flags, action: str | None, bar: float) -> Fall | None:
    if len(starts := stretch_starts(scored)) < 2:
        return None
    # What the logger took as a matter of course was an earlier model's choice, and says nothing of the alternatives.
    follows = scored.taken == scored.best
    explores = ~follows & (scored.propensities <= _EXPLORING)
    by_record, explored, the_rest = (
        Slopes.by_record(1.0 * rows, errors, scored.weights, scored.counts)
        for rows in (group & follows, group & explores, explores | ~group)
    )
    chosen, others = by_record.by_stretch(starts), explored.by_stretch(starts)
    inflation = Units(scored.counts, scored.units).design_effect(errors)
    sides = chosen.sides(inflation)
    cut = int(sides.z_scores.argmin())
    if sides.z_scores[cut] > -bar * np.sqrt(chosen.restlessness(cut + 1)):
        return None
    if _has_recovered(Slopes(*(each[cut + 1 :] for each in chosen)), sides.before[cut], inflation):
        return None

    followed, departed = (each.squares[cut + 1 :].sum() for each in (chosen, others))
    is_a_season = the_rest.by_stretch(starts).sides(inflation).z_scores[cut] < -_ALIKE
    if is_a_season or departed > _MOST_OTHERS * (followed + departed):
        return None

    starts = every_start(scored)
    by_moment = by_record.by_stretch(starts)
    sides = by_moment.sides(inflation)
    fits = by_moment.likeliest(inflation) * (sides.z_scores < 0)
    # The latest moment that fits, since a few records from before the fall could make a verdict by themselves.
    cut = int(np.flatnonzero(fits >= fits.max() - _FITS_AS_WELL)[-1])
    rows = np.arange(starts[cut + 1], len(scored))
    weights, fall = scored.weights[rows], sides.before[cut] - sides.after[cut]
    if fall * (weights @ group[rows]) < _NOTABLE * (weights @ scored.effects[rows, scored.best[rows]]):
        return None
    realised = np.average(scored.rewards[rows], weights=weights * (group & follows)[rows])
    return Fall(
        float(scored.times[rows[0]]), action, float((realised + fall) * scored.size), float(realised * scored.size)
    )


def _has_recovered(since_the_fall: Slopes, usual: float, inflation: float) -> bool:
    """Whether the newest records are back at least half of the way."""
    sides = since_the_fall.sides(inflation)
    if not len(sides.after):
        return False
    turn = int(sides.z_scores.argmax())
    return bool(sides.z_scores[turn] > _RISE and sides.after[turn] > (usual + sides.before[turn]) / 2)
