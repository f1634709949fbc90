"""The networks of a model, in numpy. They are learned by a fit, and stay fixed while later records stream in."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.learners.logger.model import Logger
from neuralcb.learners.networks.network import Floats, Network, form_values, sigmoid
from neuralcb.learners.scorer import Arrays

_PLAIN_ARRAYS = ("link", "forms", "class_heads")


class View(NamedTuple):
    """What the networks make of some contexts."""

    hidden: Floats  # (contexts, hidden units + 1), with a constant last
    products: Floats  # (contexts, actions + 1): the product units' part of each reward. Without any, one column of 0.
    odds: Floats  # (contexts, classes): the logger's
    level: Floats  # (contexts,): the mean reward under the logger


@dataclass(frozen=True)
class Body:
    """Arrays with an entry for each action have one more at the end, for actions that the fit never saw."""

    reward: Network
    describer: Network | None  # from an action's features to what they add to its head, with the bias last
    link: Floats  # (3,): an output z of `reward` predicts link[0] + link[1] * z + link[2] * sigmoid(z)
    forms: Floats  # (actions + 1, size, size): product units, added to that prediction. Without any, size is 0.
    logger: Logger
    class_heads: Floats  # (hidden units + 1, classes): the mean head of each of the logger's classes

    def places(self, actions: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.minimum(actions, len(self.forms) - 1)

    def heads(self, actions: NDArray[np.intp], action_inputs: Floats) -> Floats:
        """(actions, hidden units + 1): what turns a view's `hidden` into outputs."""
        places = self.places(actions)
        heads = np.column_stack([self.reward.heads[places], self.reward.head_biases[places]])
        return heads if self.describer is None else heads + self.describer.outputs(action_inputs)

    def view(self, inputs: Floats) -> View:
        hidden = np.ones((len(inputs), len(self.class_heads)), np.float32)
        hidden[:, :-1] = self.reward.hidden(inputs)
        odds, rewards = self.logger.class_shares(inputs), self._linked(hidden @ self.class_heads)
        products = np.zeros((len(inputs), 1), np.float32)
        if self.forms.size:  # then actions are few, and each is a class
            products = form_values(inputs, self.forms)
            rewards[:, self.logger.classes[:-1]] += products[:, :-1]
        return View(hidden, products, odds, np.vecdot(odds, rewards))

    def rewards(self, view: View, actions: NDArray[np.intp], heads: Floats) -> Floats:
        """(contexts, actions): the networks' own guess."""
        products = view.products[:, self.places(actions)] if self.forms.size else view.products
        return self._linked(view.hidden @ heads.T) + products

    def logged_rewards(self, view: View, actions: NDArray[np.intp], action_inputs: Floats) -> Floats:
        """(contexts,): the same for one action in each context."""
        products = view.products[np.arange(len(actions)), self.places(actions) if self.forms.size else 0]
        rewards: Floats = self._linked(np.vecdot(view.hidden, self.heads(actions, action_inputs))) + products
        return rewards

    def _linked(self, outputs: Floats) -> Floats:
        constant, linear, logistic = self.link.tolist()
        rewards: Floats = constant + (logistic * sigmoid(outputs) if logistic else linear * outputs)
        return rewards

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
