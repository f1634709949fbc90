"""NeuraLCB as the paper's experiments run it, which is not Algorithm 1.

The network has two hidden layers with biases and layer norm, and Adam trains it. Each action has a diagonal Λ of its
own. S-mode takes one step on each new record, and B-mode takes many steps on batches from the log so far.

docs/results.md reports these two runs. Short B-mode takes 5 steps after each record, where the paper takes 100.

    LEARNERS="s-mode short-b-mode neural-linear kernel capped-kernel linear"
    python -m benchmarks.reproduce --out build/experiments-6000 --seeds 1 --learners $LEARNERS \\
        --sizes 6000 --problems quadratic/greedy
    python -m benchmarks.reproduce --out build/experiments-2000 --seeds 1 --learners $LEARNERS \\
        --sizes 2000 --problems quadratic2/greedy cosine/greedy
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

_WEIGHT_DECAY = 1e-4
_STARTING_LAMBDA = 0.1
_BATCH = 50
_GRADIENT_ENTRIES = 1_000_000  # held at once when scoring


@dataclass(frozen=True)
class ExperimentSettings:
    learning_rate: float
    batch_steps: int = 0  # after each record, in B-mode; 0 is S-mode


class Experiment:
    def __init__(self, settings: ExperimentSettings, inputs: int, actions: int, width: int, seed: int) -> None:
        self._settings, self._actions, self._width = settings, actions, width
        self._generator = torch.Generator().manual_seed(seed)
        self.network = nn.Sequential(
            *(self._linear(actions * inputs, width), nn.LayerNorm(width), nn.ReLU()),
            *(self._linear(width, width), nn.LayerNorm(width), nn.ReLU()),
            self._linear(width, 1),
        )
        self._weights = list(self.network.parameters())
        self.lambdas = torch.full((actions, sum(weight.numel() for weight in self._weights)), _STARTING_LAMBDA)

    def fit(self, contexts: Tensor, actions: Tensor, rewards: Tensor) -> None:
        """Take in the records one by one. `contexts` is (records, inputs)."""
        vectors = self.vectors(contexts, actions)
        optimiser = torch.optim.Adam(
            self._weights, self._settings.learning_rate, weight_decay=_WEIGHT_DECAY, fused=True
        )
        for record, action in enumerate(actions.tolist()):
            for rows in self._batches(record):
                optimiser.zero_grad()
                torch.autograd.backward(nn.functional.mse_loss(self.network(vectors[rows])[:, 0], rewards[rows]) / 2)
                optimiser.step()
            parts = torch.autograd.grad(self.network(vectors[record]), self._weights)
            gradient = torch.cat([part.flatten() for part in parts])
            self.lambdas[action].addcmul_(gradient, gradient, value=1 / self._width)

    def predict(self, contexts: Tensor) -> tuple[Tensor, Tensor]:
        """Means, and widths √(gᵀ Λ⁻¹ g / m), as (contexts, actions)."""
        weights = {name: weight.detach() for name, weight in self.network.named_parameters()}
        gradients = vmap(grad(lambda weights, vector: functional_call(self.network, weights, vector)[0]), (None, 0))
        sizes = [weight.numel() for weight in self._weights]
        means, variances = torch.zeros(2, len(contexts), self._actions)
        for action in range(self._actions):
            vectors = self.vectors(contexts, torch.full((len(contexts),), action))
            means[:, action] = self.network(vectors).detach()[:, 0]
            inverses = torch.split(self.lambdas[action].reciprocal(), sizes)
            for rows in torch.split(torch.arange(len(contexts)), math.ceil(_GRADIENT_ENTRIES / sum(sizes))):
                parts = zip(gradients(weights, vectors[rows]).values(), inverses, strict=True)
                variances[rows, action] = sum(part.flatten(1).square() @ inverse for part, inverse in parts)
        return means, (variances / self._width).sqrt()

    def vectors(self, contexts: Tensor, actions: Tensor) -> Tensor:
        """x_a: each context in its action's block, as (contexts, actions · inputs)."""
        return (nn.functional.one_hot(actions, self._actions)[:, :, None] * contexts[:, None, :]).flatten(1)

    def _batches(self, record: int) -> Tensor:
        """(steps, records in a step)."""
        if not self._settings.batch_steps:
            return torch.tensor([[record]])
        return torch.randint(record + 1, (self._settings.batch_steps, _BATCH), generator=self._generator)

    def _linear(self, inputs: int, outputs: int) -> nn.Linear:
        layer = nn.Linear(inputs, outputs)
        nn.init.kaiming_uniform_(layer.weight, nonlinearity="linear", generator=self._generator)
        nn.init.zeros_(layer.bias)
        return layer
