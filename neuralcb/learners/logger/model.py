"""The share of the log that each action has in a context, in numpy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.networks.network import Floats, Network, form_values
from neuralcb.learners.scorer import Arrays


class Logger(NamedTuple):
    """A classifier of the logged action. Where actions are many, the rarest share one class."""

    network: Network  # a logit for each class
    forms: Floats  # (classes, size, size): product units, added to the logits. Without any, size is 0.
    classes: NDArray[np.intp]  # (actions + 1,): the last entry is for actions that the fit never saw
    class_parts: Floats  # (actions + 1,): the action's share of its class

    def class_shares(self, inputs: Floats) -> Floats:
        """(contexts, classes)"""
        odds = self.network.outputs(inputs)
        if self.forms.size:
            odds += form_values(inputs, self.forms)
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def odds(self, inputs: Floats) -> Floats:
        """(contexts, actions + 1)"""
        return self.class_shares(inputs)[:, self.classes] * self.class_parts

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {f"logger.{name}": getattr(self, name) for name in self._fields[1:]}
        return arrays | self.network.to_arrays("logger")

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Logger":
        return cls(Network.from_arrays("logger", arrays), *(arrays[f"logger.{name}"] for name in cls._fields[1:]))
