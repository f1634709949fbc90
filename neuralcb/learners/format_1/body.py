"""The part of a model that is learned by a fit and stays fixed while later records stream in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.logger.model import Logger
from neuralcb.learners.networks.network import Floats, Network, sigmoid
from neuralcb.learners.scorer import Arrays

_PLAIN_ARRAYS = ("link", "forms", "from_inputs", "from_hidden", "feature_offsets")


@dataclass(frozen=True)
class Body:
    """Arrays with an entry for each action have one more at the end, for actions that the fit never saw."""

    reward: Network
    describer: Network | None  # from an action's features to what they add to its head, with the bias last
    link: Floats  # (2,): an output z of `reward` predicts link[0] * z + link[1] * sigmoid(z)
    forms: Floats  # (actions + 1, size, size): product units, added to that prediction. Without any, size is 0.

    logger: Logger

    # The last layer reads these features. The first is the constant 1.
    from_inputs: Floats  # (input columns, features)
    from_hidden: Floats  # (hidden units of `reward`, features)
    feature_offsets: Floats  # (features,)

    def places(self, actions: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.minimum(actions, len(self.forms) - 1)

    def heads(self, actions: NDArray[np.intp], action_inputs: Floats) -> tuple[Floats, Floats]:
        """The weights (actions, hidden units) and biases (actions,) that turn `reward.hidden` into outputs."""
        places = self.places(actions)
        weights, biases = self.reward.heads[places], self.reward.head_biases[places]
        if self.describer is None:
            return weights, biases
        described = self.describer.outputs(action_inputs)
        return weights + described[:, :-1], biases + described[:, -1]

    def linked(self, outputs: Floats) -> Floats:
        linear, logistic = self.link.tolist()
        predictions: Floats = linear * outputs + logistic * sigmoid(outputs) if logistic else linear * outputs
        return predictions

    def features(self, inputs: Floats, hidden: Floats) -> Floats:
        """(contexts, features): the gradient of an action's expected reward with respect to its last layer."""
        return inputs @ self.from_inputs + hidden @ self.from_hidden + self.feature_offsets

    def to_arrays(self) -> Arrays:
        arrays = self.reward.to_arrays("reward") | self.logger.to_arrays()
        arrays |= self.describer.to_arrays("describer") if self.describer else {}
        return arrays | {name: getattr(self, name) for name in _PLAIN_ARRAYS}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Body":
        return cls(
            reward=Network.from_arrays("reward", arrays),
            describer=Network.from_arrays("describer", arrays) if "describer.heads" in arrays else None,
            logger=Logger.from_arrays(arrays),
            **{name: arrays[name] for name in _PLAIN_ARRAYS},
        )
