"""The network that learns the reward of each action, in torch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from neuralcb.learners.effects.examples import Examples
from neuralcb.learners.networks.descent import MEMBERS, Ensemble, Objective, pick
from neuralcb.learners.networks.network import Network

_UNITS = (96, 48)
_ACTION_UNITS = 32


class RewardObjective(Objective):
    """An action's head is the sum of a shared part, its own part, and a part computed from its features."""

    def __init__(self, examples: Examples, action_count: int, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator
        self.inputs, self.actions, self.action_inputs, self.rewards = map(torch.from_numpy, examples[:4])
        # Rewards with two values are a probability in disguise, which a logistic output learns from fewer records.
        values = np.unique(examples.rewards)
        self.two_values = (float(values[0]), float(values[1])) if len(values) == 2 else None
        self.start = 0.0
        if self.two_values:
            self.rewards = (self.rewards == values[1]).float()
            self.start = float(np.log(np.average(self.rewards, weights=examples.weights)))
            self.start -= float(np.log(np.average(1 - self.rewards, weights=examples.weights)))
        self.ensemble = Ensemble(examples.inputs.shape[1], _UNITS, action_count, generator)
        self.shared_head = nn.Parameter(torch.zeros(MEMBERS, 1, _UNITS[-1] + 1))  # the last entry is a bias
        self.describer = None
        if columns := examples.action_inputs.shape[1]:
            self.describer = Ensemble(columns, (_ACTION_UNITS,), _UNITS[-1] + 1, generator)

    def losses(self, rows: Tensor) -> Tensor:
        hidden = self.ensemble.hidden(pick(self.inputs, rows))
        heads = self.shared_head + self._action_heads(rows)  # (members, examples, units + 1)
        outputs = (hidden * heads[:, :, :-1]).sum(2) + heads[:, :, -1] + self.start
        if self.two_values:
            return functional.binary_cross_entropy_with_logits(outputs, self.rewards[rows], reduction="none")
        return (outputs - self.rewards[rows]).square()

    def _action_heads(self, rows: Tensor) -> Tensor:
        own_heads = torch.cat([self.ensemble.heads, self.ensemble.head_biases[:, :, None]], dim=2)
        heads = own_heads.gather(1, self.actions[rows][:, :, None].expand(-1, -1, own_heads.shape[2]))
        if self.describer is None:
            return heads
        if self.training:  # hiding the id half of the time teaches the features to stand in for a new action
            heads = heads * (torch.rand(*rows.shape, 1, generator=self.generator) < 0.5)
        return heads + self.describer.forward(pick(self.action_inputs, rows))

    def network(self, members: Sequence[int]) -> Network:
        """One head for each action, then one for any other."""
        network = self.ensemble.averaged(members)
        shared = self.shared_head.detach()[members, 0].numpy() / np.float32(len(members))
        return network._replace(
            heads=np.pad(network.heads, ((0, 1), (0, 0))) + shared[:, :-1].ravel(),
            head_biases=np.pad(network.head_biases, (0, 1)) + shared[:, -1].sum() + np.float32(self.start),
        )

    def action_network(self, members: Sequence[int]) -> Network | None:
        """From an action's features to what they add to its head, with the bias last."""
        if not self.describer:
            return None
        heads = self.describer.heads.detach()[members] / len(members)  # (members, units + 1, action units)
        biases = self.describer.head_biases.detach()[members] / len(members)
        return self.describer.averaged(
            members
        )._replace(
            heads=torch.cat([torch.block_diag(*heads[:, :-1]), heads[:, -1].reshape(1, -1)]).numpy(),  # type: ignore[no-untyped-call]
            head_biases=torch.cat([biases[:, :-1].flatten(), biases[:, -1].sum()[None]]).numpy(),
        )
