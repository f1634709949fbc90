"""Λ = λI + Σ g gᵀ / m, and the widths √(gᵀ Λ⁻¹ g / m) that it gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.paper.network import Gradients, at_places, weight_numbers
from neuralcb.learners.paper.vectors import Floats

_SUPPORTING_RECORDS = 3
_SUPPORTED_SHARE = 0.8


@dataclass
class GradientGram:
    """Σ g gᵀ / m over the records so far."""

    diagonal: list[Floats]  # shaped like the layers
    whole: Floats | None  # (weights, weights), or None for a network with too many

    @classmethod
    def none_yet(cls, layers: list[Floats], is_whole: bool) -> "GradientGram":
        weights = sum(layer.size for layer in layers)
        return cls([np.zeros_like(layer) for layer in layers], np.zeros((weights, weights)) if is_whole else None)

    def add(self, gradients: Gradients, places: NDArray[np.intp]) -> None:
        """Take in records of one action."""
        first, *later = (
            (given**2).T @ signal**2 for given, signal in zip(gradients.inputs, gradients.signals, strict=True)
        )
        self.diagonal[0][places] += first
        for total, part in zip(self.diagonal[1:], later, strict=True):
            total += part
        if self.whole is not None:
            flat, weights = gradients.flat(), weight_numbers(self.diagonal, places)
            self.whole[np.ix_(weights, weights)] += flat.T @ flat

    def moved_into(self, layers: list[Floats], places: NDArray[np.intp], is_whole: bool) -> "GradientGram":
        """The same sums for a network with more inputs, in which the old ones stand at `places`."""
        grown = GradientGram.none_yet(layers, is_whole and self.whole is not None)
        grown.diagonal[0][places] = self.diagonal[0]
        grown.diagonal[1:] = self.diagonal[1:]
        if grown.whole is not None:
            weights = weight_numbers(layers, places)
            grown.whole[np.ix_(weights, weights)] = self.whole
        return grown

    def confidence(self, regularisation: float, records: int) -> tuple["Confidence", float]:
        """What scoring needs of Λ, and log det(Λ / λ). From the diagonal alone, the latter is an upper bound."""
        diagonal = [layer.copy() for layer in self.diagonal]
        if self.whole is None:
            entries = np.concatenate([layer.ravel() for layer in diagonal]) / regularisation
            by_diagonal = np.log1p(entries).sum()  # Hadamard's inequality
            by_rank = records * np.log1p(entries.sum() / max(records, 1))  # each record adds one direction at most
            return Confidence(regularisation, diagonal, None), float(min(by_diagonal, by_rank))
        factor = np.linalg.cholesky(self.whole + regularisation * np.eye(len(self.whole)))
        log_determinant = np.log(factor.diagonal() ** 2 / regularisation).sum()
        whitening = np.ascontiguousarray(np.linalg.inv(factor).T, np.float32)
        return Confidence(regularisation, diagonal, whitening), float(log_determinant)


@dataclass(frozen=True)
class Confidence:
    regularisation: float
    diagonal: list[Floats]  # of Σ g gᵀ / m
    whitening: NDArray[np.float32] | None  # R with R Rᵀ = Λ⁻¹, where Λ is kept whole

    def widths(self, gradients: Gradients, places: NDArray[np.intp]) -> Floats:
        if self.whitening is not None:
            whitened = gradients.flat() @ self.whitening[weight_numbers(self.diagonal, places)]
            return np.asarray(np.linalg.norm(whitened, axis=1), np.float64)
        diagonal = at_places(self.diagonal, places)
        # One weight of our first layer stands for two of the paper's, which have half of its evidence each.
        diagonal[0] = diagonal[0] / 2
        squares = np.zeros(len(gradients.inputs[0]))
        for given, signal, sums in zip(gradients.inputs, gradients.signals, diagonal, strict=True):
            squares += (given**2 @ (1 / (self.regularisation + sums)) * signal**2).sum(axis=1)
        return np.sqrt(squares)

    def is_supported(self, gradients: Gradients, places: NDArray[np.intp]) -> NDArray[np.bool_]:
        """Whether most of a gradient lies on weights for which Λ holds as much as a few such records would add.

        Only the first layer counts, since the later ones gather evidence from every action.
        """
        given, signal = gradients.inputs[0].astype(np.float32), gradients.signals[0].astype(np.float32)
        squares = given[:, :, None] ** 2 * signal[:, None, :] ** 2  # (records, places, width)
        is_known = squares <= (self.diagonal[0][places] / _SUPPORTING_RECORDS).astype(np.float32)
        return np.asarray((squares * is_known).sum(axis=(1, 2)) > _SUPPORTED_SHARE * squares.sum(axis=(1, 2)))
