"""The vector x_a of an action in a context.

    x_a = [ shared part | block of action 0 | block of action 1 | ... ],  scaled to unit length

The context, after a constant 1, fills the action's own block, and the other blocks are 0. The shared part exists
only where actions have features: it holds the context again, then the features. Since x_a is mostly 0, it is
never formed: only the entries that may differ from 0 are, along with their places.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class VectorLayout:
    actions: int
    context_inputs: int
    feature_inputs: int

    @property
    def block(self) -> int:
        # The network has no biases and sees only directions. The constant stands in for both bias and length.
        return 1 + self.context_inputs

    @property
    def shared(self) -> int:
        return self.block + self.feature_inputs if self.feature_inputs else 0

    @property
    def size(self) -> int:
        return self.shared + self.actions * self.block

    def places(self, action: int | None) -> NDArray[np.intp]:
        """Where an action's entries stand in x_a. `None` is an action that was never logged, and has no block."""
        if action is None:
            return np.arange(self.shared)
        return np.concatenate([np.arange(self.shared), self.shared + action * self.block + np.arange(self.block)])

    def entries(self, contexts: NDArray[Any], features: NDArray[Any], has_block: bool = True) -> Floats:
        """(contexts, places). `features` has one row for each context, or one for all."""
        block = np.hstack([np.ones((len(contexts), 1)), contexts])
        parts = [block, np.broadcast_to(features, (len(block), self.feature_inputs))] if self.shared else []
        entries = np.hstack([*parts, block] if has_block else parts)
        unit: Floats = entries / np.linalg.norm(entries, axis=1, keepdims=True)
        return unit

    def places_within(self, grown: "VectorLayout") -> NDArray[np.intp]:
        """Where each entry of x_a moves when actions or inputs are appended."""
        block = np.arange(self.block)
        shared = [block, grown.block + np.arange(self.feature_inputs)] if self.shared else []
        blocks = [grown.shared + action * grown.block + block for action in range(self.actions)]
        return np.concatenate(shared + blocks)
