"""Picking the features φ: of all lines, steps and products, those in which the actions seem to differ most."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from neuralcb.features.feature import CLIP
from neuralcb.learners.effects.basis import CALM, CONSTANT, FIRST_INPUT, LEVEL, Basis
from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.effects.regression import Rows, centred
from neuralcb.learners.networks.network import Doubles, Floats
from neuralcb.records.folds import FOLDS

# Between which quantiles of a trait each ramp rises: seven steps, and a line that tails cannot pull.
_RAMPS = [(place / 8 - 0.04, place / 8 + 0.04) for place in range(1, 8)] + [(0.15, 0.85)]
_FEWER_RAMPS = _RAMPS[1::2]
_MOST_TRAITS_WITH_ALL_RAMPS = 200
_QUANTILE_EXAMPLES = 5_000
_TESTED_ACTIONS = 64  # the commonest; the records of the others could show little
_PRODUCT_SHARE = 0.2  # of the features
_PRODUCT_EXAMPLES = 40_000
_LEADERS, _CHIEFS, _PAIRED_LINES = 6, 2, 16
_CELLS = 4_000_000


def choose_bases(examples: Examples, rows: Rows, trust: float, size: int) -> list[tuple[Basis, int]]:
    """The served model's basis, and then each twin's, chosen without its fold. Each has how many it was picked from."""
    errors = centred((rows.others[-1] - trust * rows.others[0]).astype(float), examples.actions, rows.weights)
    lines, ramps = _candidates(rows.traits, examples.weights)
    candidates = lines.joined(ramps)
    test = _ScoreTest(examples, rows.weights * errors)
    step = max(1, _CELLS // examples.size)
    parts = (candidates.take(slice(start, start + step)) for start in range(0, candidates.size, step))
    scores = np.hstack([test.scores(part.plain_values(rows.traits)) for part in parts])
    # Where nothing stands out, a trait's line is the best bet for what later records will bring.
    scores[:, : lines.size] += 0.5
    scores[:, np.flatnonzero(lines.traits < FIRST_INPUT)] = np.inf

    some = slice(_PRODUCT_EXAMPLES)
    test = _ScoreTest(examples.take(some), (rows.weights * errors)[some])
    products, bases = int(_PRODUCT_SHARE * size), []
    for model, own_scores in enumerate(scores):
        kept = np.argsort(-own_scores, kind="stable")[: size - products]
        basis = candidates.take(kept)
        pairs = np.array(sorted(set(_pairs(basis.traits, own_scores[kept], kept < lines.size))), np.intp).reshape(-1, 2)
        values = basis.plain_values(rows.traits[:, some])
        best = np.argsort(-test.scores(values[pairs[:, 0]] * values[pairs[:, 1]])[model], kind="stable")[:products]
        factors = basis.take(pairs[best, 0])._replace(partners=pairs[best, 1])
        factors.ramps[2:] *= 2  # two centred steps differ by a half from corner to corner
        bases.append((basis.joined(factors), candidates.size + len(best)))
    return bases


def _candidates(traits: Floats, weights: Doubles) -> tuple[Basis, Basis]:
    """The constant with each trait's line, and the other ramps. All but the constant are centred."""
    lines, ramps = [(CONSTANT, 0.0, 1.0, 1.0)], []
    for trait, values in enumerate(traits):
        lowest, highest = float(values.min()), float(values.max())
        if highest - lowest < 1e-3:
            continue
        if not ((values > lowest) & (values < highest)).any():
            lines.append((trait, lowest, highest, 1 / (highest - lowest)))
            continue
        lines.append((trait, -CLIP, CLIP, 1 / 3))
        wanted = _FEWER_RAMPS if trait == LEVEL or len(traits) > _MOST_TRAITS_WITH_ALL_RAMPS else _RAMPS
        spans = _spans(np.sort(values[:_QUANTILE_EXAMPLES]), wanted) if trait != CALM else []
        ramps += [(trait, start, end, 1 / (end - start)) for start, end in spans]
    both = Basis.of(lines), Basis.of(ramps)
    shares = (weights[:_QUANTILE_EXAMPLES] / weights[:_QUANTILE_EXAMPLES].sum()).astype(np.float32)
    for basis in both:
        basis.ramps[3, :, 0] += basis.plain_values(traits[:, :_QUANTILE_EXAMPLES]) @ shares * (basis.traits != CONSTANT)
    return both


def _spans(ordered: Floats, quantiles: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Where many values are equal, the ramp rises from that value to the next."""
    distinct = np.unique(ordered)
    places = distinct.searchsorted(ordered[(np.array(quantiles) * (len(ordered) - 1)).astype(np.intp)])
    starts = places[:, 0].clip(max=len(distinct) - 2)
    spans = zip(distinct[starts].tolist(), distinct[np.maximum(places[:, 1], starts + 1)].tolist(), strict=True)
    return sorted({(start, end) for start, end in spans if end - start > 1e-3})


def _pairs(traits: NDArray[np.intp], scores: Doubles, is_line: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """Features worth multiplying: the leaders among themselves, the chiefs with all, and lines with lines."""
    ranked = [place for place in range(len(traits)) if np.isfinite(scores[place])]
    leaders = list({traits[place]: place for place in reversed(ranked)}.values())
    leaders = sorted(leaders)[:_LEADERS]
    pairs = [(chief, place) for chief in leaders[:_CHIEFS] for place in ranked]
    pairs += [
        *combinations(leaders, 2),
        *combinations([place for place in ranked if is_line[place]][:_PAIRED_LINES], 2),
    ]
    return ((min(pair), max(pair)) for pair in pairs if traits[pair[0]] != traits[pair[1]])


class _ScoreTest:
    """Whether a feature goes with the errors of some action's records more than with those of the others."""

    def __init__(self, examples: Examples, weighted_errors: Doubles) -> None:
        totals = np.bincount(examples.actions, examples.weights)
        tested = np.argsort(-totals, kind="stable")[:_TESTED_ACTIONS]
        self._shares = totals[tested, None] / totals[tested].sum()
        self._errors = weighted_errors.astype(np.float32)
        squares = weighted_errors**2 / examples.counts
        self._squares, self._floor = squares.astype(np.float32), float(squares.mean()) + 1e-9
        self._cells = [
            [np.flatnonzero((examples.folds == fold) & (examples.actions == action)) for action in tested]
            for fold in range(FOLDS)
        ]

    def scores(self, values: Floats) -> Doubles:
        """(models, features): about the log of the evidence, from all folds and then without each."""
        sums = np.empty((2, FOLDS, len(self._shares), len(values)))
        for fold, cells in enumerate(self._cells):
            for action, rows in enumerate(cells):
                own = values.take(rows, axis=1)
                sums[:, fold, action] = own @ self._errors[rows], np.square(own) @ self._squares[rows]
        total = sums.sum(axis=1, keepdims=True)
        shifts, variances = np.concatenate([total, total - sums], axis=1)
        shifts -= self._shares * shifts.sum(axis=1, keepdims=True)
        variances = (1 - 2 * self._shares) * variances + self._shares**2 * variances.sum(axis=1, keepdims=True)
        evidence: Doubles = logsumexp(shifts**2 / (variances.clip(min=0) + self._floor) / 2.5, axis=1)
        return evidence
