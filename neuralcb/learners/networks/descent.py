"""Gradient descent for an ensemble whose members each leave out one fold of the examples.

Every example is thus learned from, and every example has a prediction from a member that never saw it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.optim.adamw import adamw

from neuralcb.learners.learner import Diverged
from neuralcb.learners.networks.network import Network
from neuralcb.records.folds import FOLDS

Report = Callable[[float], None]  # is told the share of the work that is done

MEMBERS = FOLDS
# The members of the model that is served, and then those of each fold's twin.
TEAMS = (list(range(MEMBERS)), *([fold] for fold in range(MEMBERS)))
_CHECKED_EXAMPLES = 3_000  # of each fold: enough to tell when to stop
_LEAST_PROGRESS = 1e-3  # of the loss, from one check to the next


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    batch_size: int = 256
    weight_decay: float = 0.1
    patience: int = 3  # checks without progress before training stops

    @classmethod
    def suiting(cls, records: float, inputs: int) -> "Schedule":
        # Adam moves every weight alike, so a unit with many inputs needs smaller steps.
        return cls(int(np.clip(records // 4, 200, 1_500)), 0.015 * min(1.0, 100 / max(inputs, 1)) ** 0.5)


class Ensemble(nn.Module):
    """The torch twin of `Network`. Its outputs start at 0, which is what stays if there is nothing to learn."""

    def __init__(self, inputs: int, units: tuple[int, ...], outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator
        # Very many inputs (pixels, embeddings) repeat each other. Hiding some makes the network use them all.
        self.input_dropout = float(np.clip((inputs - 150) / 2_000, 0, 0.25))
        shapes = list(zip((inputs, *units), units, strict=False))
        self.weights = nn.ParameterList(
            torch.randn(MEMBERS, fan_in, fan_out, generator=generator) / (2 * max(fan_in, 1)) ** 0.5
            for fan_in, fan_out in shapes
        )
        self.biases = nn.ParameterList(0.4 * torch.randn(MEMBERS, 1, width, generator=generator) for width in units)
        self.heads = nn.Parameter(torch.zeros(MEMBERS, outputs, units[-1]))
        self.head_biases = nn.Parameter(torch.zeros(MEMBERS, outputs))

    def hidden(self, inputs: Tensor) -> Tensor:
        """(members, examples, inputs) to (members, examples, units)"""
        if self.training and self.input_dropout:
            kept = torch.rand(inputs.shape[1:], generator=self.generator) >= self.input_dropout
            inputs = inputs * (kept / (1 - self.input_dropout))
        for weights, biases in zip(self.weights, self.biases, strict=True):
            inputs = torch.baddbmm(biases, inputs, weights).relu_()
        return inputs

    def forward(self, inputs: Tensor) -> Tensor:
        """(members, examples, outputs)"""
        return torch.baddbmm(self.head_biases[:, None], self.hidden(inputs), self.heads.mT)

    def averaged(self, members: Sequence[int]) -> Network:
        """The mean of these members' outputs."""
        return Network(
            tuple(weights[members].detach().numpy() for weights in self.weights),
            tuple(biases[members].detach().numpy() for biases in self.biases),
            self.heads[members].detach().transpose(0, 1).flatten(1).numpy() / np.float32(len(members)),
            self.head_biases[members].detach().mean(0).numpy(),
        )


class Objective(nn.Module):
    """Networks with the examples that they learn from. Each parameter, and `rows`, has a first axis of members."""

    def losses(self, rows: Tensor) -> Tensor:
        raise NotImplementedError


def pick(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, by a faster route."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, table.shape[1])


class _AdamW:
    """Torch's AdamW in its functional form. The class imports torch's compiler, which takes seconds."""

    def __init__(self, parameters: list[nn.Parameter], schedule: Schedule) -> None:
        self._parameters: list[Tensor] = list(parameters)
        self._schedule = schedule
        self._means, self._squares = ([torch.zeros_like(weights) for weights in parameters] for _ in range(2))
        self._steps = [torch.zeros(()) for _ in parameters]

    def descend(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        with torch.no_grad():
            adamw(
                self._parameters,
                [gradient.contiguous() for gradient in gradients],  # the fused kernel reads memory as it lies
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.99,
                lr=self._schedule.learning_rate,
                weight_decay=self._schedule.weight_decay,
                eps=1e-8,
                maximize=False,
            )


def train(
    objective: Objective,
    folds: NDArray[np.intp],
    weights: NDArray[np.float64],
    schedule: Schedule,
    generator: torch.Generator,
    report: Report,
) -> None:
    """Leave each member at its best weights. The examples must be in random order.

    A member's best step is the one at which the *other* members did best on their folds. So its own fold has no say
    in it, and can judge it later.
    """
    objective.eval()
    sizes = np.bincount(folds, minlength=MEMBERS)
    if sizes.min() < 2 or not schedule.steps:
        return
    shares = torch.from_numpy(weights / weights.mean()).float()
    checked = min(int(sizes.max()), _CHECKED_EXAMPLES)
    held_out = torch.tensor(np.array([np.resize(np.flatnonzero(folds == fold), checked) for fold in range(MEMBERS)]))
    batch_size = min(schedule.batch_size, len(folds) - int(sizes.max()))
    steps_per_check = int(np.clip((len(folds) - sizes.max()) // batch_size, 10, 100))

    parameters = list(objective.parameters())
    optimiser = _AdamW(parameters, schedule)
    # A running average of the weights is what gets checked and kept: it is free of the noise of single steps.
    average, best = ([parameter.detach().clone() for parameter in parameters] for _ in range(2))

    def swap_with(others: list[Tensor]) -> None:
        for place, parameter in enumerate(parameters):
            parameter.data, others[place] = others[place], parameter.data

    def losses_of_the_others() -> Tensor:
        objective.eval()
        with torch.no_grad():
            losses = (objective.losses(held_out) * shares[held_out]).mean(1)
        if not losses.isfinite().all():
            raise Diverged
        return losses.sum() - losses

    first_losses = best_losses = losses_of_the_others()
    idle_checks = 0
    for step, rows in zip(range(1, schedule.steps + 1), _batches(folds, batch_size, generator), strict=False):
        objective.train()
        optimiser.descend((objective.losses(rows) * shares[rows]).mean())
        if step % 5 == 0:
            for averaged, parameter in zip(average, parameters, strict=True):
                averaged.lerp_(parameter.detach(), min(1.0, max(25 / step, 0.03)))
            report(step / schedule.steps)
        if step % steps_per_check == 0:
            swap_with(average)
            losses = losses_of_the_others()
            swap_with(average)
            for kept, averaged in zip(best, average, strict=True):
                kept[losses < best_losses] = averaged[losses < best_losses]
            worthwhile = (_LEAST_PROGRESS * (best_losses + 0.1 * first_losses)).sum()
            idle_checks = 0 if (best_losses - losses).sum() > worthwhile else idle_checks + 1
            best_losses = losses.minimum(best_losses)
            if idle_checks == schedule.patience:
                break
    swap_with(best)
    objective.eval()


def _batches(folds: NDArray[np.intp], size: int, generator: torch.Generator) -> Iterator[Tensor]:
    """(members, size), without end: for each member, rows of the other folds."""
    own_rows = [torch.from_numpy(np.flatnonzero(folds != member)) for member in range(MEMBERS)]
    count = min(map(len, own_rows)) // size * size
    while True:
        shuffled = [rows[torch.randperm(len(rows), generator=generator)[:count]] for rows in own_rows]
        yield from torch.split(torch.stack(shuffled), size, dim=1)
