"""Algorithm 1 on arrays: for each record in order, add its gradient to Λ, then take one SGD step."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.learner import CannotLearn, Diverged
from neuralcb.learners.paper.confidence import GradientGram
from neuralcb.learners.paper.network import Gradients, evaluate, layer_shapes, starting_layers
from neuralcb.learners.paper.vectors import Floats, VectorLayout

MAX_WEIGHTS = 4_000_000
_DIVERGED = 1e6  # a prediction this large, for rewards of about 1, never recovers


@dataclass(frozen=True)
class PaperSettings:
    width: int = 32  # m, even
    depth: int = 2  # L, the number of weight matrices
    regularisation: float = 1e-3  # λ, in Λ and in the loss alike
    step: float = 0.3  # m η at the first record: ‖∇f‖² grows with m, so a stable η shrinks with it
    steady_records: int = 2_000  # after about this many, η falls as 1/√t, as the paper's theorem has it
    beta: float = 0.3  # β where the policy's `beta` is 1
    whole_up_to_weights: int = 2_048  # Λ is kept whole up to here, and its diagonal beyond

    def step_size(self, record: int) -> float:
        """η_t, with t counted from 0."""
        return self.step / self.width / math.sqrt(1 + record / self.steady_records)


@dataclass
class Algorithm1:
    settings: PaperSettings
    layout: VectorLayout
    start: list[Floats]  # W at the start
    moved: list[Floats]  # W − W at the start
    gram: GradientGram
    records: int = 0

    @classmethod
    def begin(cls, settings: PaperSettings, layout: VectorLayout, seed: int | list[int]) -> "Algorithm1":
        weights = sum(math.prod(shape) for shape in layer_shapes(layout.size, settings.width, settings.depth))
        if weights > MAX_WEIGHTS:
            raise CannotLearn(
                f"The log has too many actions and features for neuralcb_paper: {layout.actions:,} actions with "
                f"{layout.block:,} inputs each need {weights:,} weights, and it allows {MAX_WEIGHTS:,}. "
                "Ignore some features, or set `algorithm` to neuralcb.",
                code="model_too_large",
            )
        start = starting_layers(layout.size, settings.width, settings.depth, np.random.default_rng(seed))
        gram = GradientGram.none_yet(start, is_whole=weights <= settings.whole_up_to_weights)
        return cls(settings, layout, start, [np.zeros_like(layer) for layer in start], gram)

    @property
    def layers(self) -> list[Floats]:
        return [start + moved for start, moved in zip(self.start, self.moved, strict=True)]

    def grown(self, layout: VectorLayout, seed: int) -> "Algorithm1":
        """With more actions or inputs. Earlier records were 0 there, so the new weights are as at the start."""
        if layout == self.layout:
            return self
        fresh = Algorithm1.begin(self.settings, layout, [seed, layout.size])
        places = self.layout.places_within(layout)
        for new, old in ((fresh.start, self.start), (fresh.moved, self.moved)):
            new[0][places] = old[0]
            new[1:] = old[1:]
        fresh.gram = self.gram.moved_into(fresh.start, places, is_whole=fresh.gram.whole is not None)
        fresh.records = self.records
        return fresh

    def take_in(self, entries: Floats, actions: NDArray[np.intp], rewards: Floats) -> None:
        """Learn from some hundred records: `entries` is (records, places), `actions` numbers their blocks."""
        places = {action: self.layout.places(action) for action in np.unique(actions).tolist()}
        gradients = self._descend(entries, [places[action] for action in actions.tolist()], rewards.tolist())
        # The steps do not depend on Λ, so the gradients that they saw can be added to it afterwards, together.
        for action, its_places in places.items():
            self.gram.add(gradients.take(np.flatnonzero(actions == action)), its_places)

    def _descend(self, entries: Floats, places: list[NDArray[np.intp]], rewards: list[float]) -> Gradients:
        """One step on ½ (f − r)² + (mλ/2) ‖W − W_start‖² for each record. Returns the gradients before each step."""
        width, start, moved = self.settings.width, self.start, self.moved
        seen = []
        # The penalty shrinks all of `moved` at every step. As one factor, that leaves other actions' blocks alone.
        shrunk = 1.0
        for row, (own, reward) in enumerate(zip(places, rewards, strict=True)):
            layers = [start[0][own] + shrunk * moved[0][own]]
            layers += [begun + shrunk * change for begun, change in zip(start[1:], moved[1:], strict=True)]
            prediction, gradient = evaluate(layers, entries[row : row + 1])
            error = prediction.item() - reward
            if not abs(error) < _DIVERGED:
                raise Diverged("Look for extreme rewards in the log, or set `algorithm` to neuralcb.")
            seen.append(gradient)
            step = self.settings.step_size(self.records)
            shrunk *= 1 - step * width * self.settings.regularisation
            pull = step * error * math.sqrt(width) / shrunk
            moved[0][own] -= gradient.inputs[0].T * (pull * gradient.signals[0])
            for change, given, signal in zip(moved[1:], gradient.inputs[1:], gradient.signals[1:], strict=True):
                change -= given.T * (pull * signal)
            self.records += 1
        for change in moved:
            change *= shrunk
        return Gradients(
            [np.concatenate(layer) for layer in zip(*(gradient.inputs for gradient in seen), strict=True)],
            [np.concatenate(layer) for layer in zip(*(gradient.signals for gradient in seen), strict=True)],
        )
