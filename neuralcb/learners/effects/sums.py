"""Sums over the records, from which a model's last layer and Λ follow.

Sums do not care how a log is ordered or cut into uploads, and adding a record costs the same however many came before.
"""

from dataclasses import dataclass, replace

import numpy as np

from neuralcb.learners.effects.basis import Basis
from neuralcb.learners.effects.body import Body
from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.effects.overlap import ODDS_BANDS, odds_band
from neuralcb.learners.effects.regression import Readings, Rows
from neuralcb.learners.networks.network import Doubles
from neuralcb.learners.scorer import Arrays

_CHUNK = 2_048  # examples whose features fit in the processor's cache
_SUMS = ("grams", "evidence", "surprises")


@dataclass(frozen=True)
class Sums:
    basis: Basis
    candidates: int  # how many features the basis was picked from
    grams: Doubles  # (actions, columns, columns): Σ w u uᵀ, where u is φ and then the row's other columns
    evidence: Doubles  # (actions, bands): the action's records, by the odds that the logger had of taking it
    surprises: Doubles  # (actions, features): Σ w φ (taken − odds), over the records since the fit

    @classmethod
    def empty(cls, basis: Basis, candidates: int, actions: int, other_columns: int) -> "Sums":
        columns = basis.size + other_columns
        shapes = (actions, columns, columns), (actions, ODDS_BANDS), (actions, basis.size)
        return cls(basis, candidates, *map(np.zeros, shapes))

    def grown(self, actions: int, inputs: range, periods: int) -> "Sums":
        """With room for all `actions`, and for more inputs and periods, which were 0 in all records so far."""
        rows, grams = (0, actions - len(self.grams)), self.grams
        places = [self.basis.size] * len(inputs) + [grams.shape[1] - 1] * periods
        grams = np.insert(np.insert(grams, places, 0, axis=1), places, 0, axis=2)
        return replace(
            self,
            basis=self.basis.with_inputs(inputs),
            grams=np.pad(grams, (rows, (0, 0), (0, 0))),
            evidence=np.pad(self.evidence, (rows, (0, 0))),
            surprises=np.pad(self.surprises, (rows, (0, len(inputs)))),
        )

    def faded(self, factor: float) -> "Sums":
        """As if every record so far had counted for that much less."""
        return replace(self, **{name: factor * getattr(self, name) for name in _SUMS})

    def add(self, examples: Examples, readings: Readings, rows: Rows, without_fold: int) -> None:
        order = np.flatnonzero(examples.folds != without_fold)
        np.add.at(
            self.evidence, (examples.actions[order], odds_band(readings.own_odds[order])), examples.weights[order]
        )
        order = order[np.argsort(examples.actions[order], kind="stable")]
        for start in range(0, len(order), _CHUNK):
            some = order[start : start + _CHUNK]
            columns = np.vstack([self.basis.values(rows.traits.take(some, axis=1)), rows.others.take(some, axis=1)])
            weighted = columns * np.sqrt(rows.weights[some])
            actions, starts = np.unique(examples.actions[some], return_index=True)
            for action, own in zip(actions, np.split(weighted, starts[1:], axis=1), strict=True):
                self.grams[action] += own @ own.T

    def add_surprises(self, examples: Examples, readings: Readings, rows: Rows, without_fold: int, body: Body) -> None:
        """For records that came after the fit. `readings` have the odds of all the logger's classes."""
        weighted = (self.basis.values(rows.traits) * rows.weights * (examples.folds != without_fold)).T
        np.add.at(self.surprises, examples.actions, weighted)
        places, logger = body.places(np.arange(len(self.surprises))), body.logger
        self.surprises[:] -= (readings.odds.T @ weighted)[logger.classes[places]] * logger.class_parts[places, None]

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {name: getattr(self, name) for name in _SUMS} | self.basis._asdict()
        return arrays | {"candidates": np.array([self.candidates])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Sums":
        basis = Basis(*(arrays[name] for name in Basis._fields))
        return cls(basis, int(arrays["candidates"][0]), *(arrays[name] for name in _SUMS))
