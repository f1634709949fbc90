import pytest
import torch

from benchmarks.reproduce.experiments import Experiment, ExperimentSettings

ACTIONS, WIDTH = 3, 8


def log(records):
    """Action a pays the context's entry a."""
    generator = torch.Generator().manual_seed(0)
    contexts = torch.nn.functional.normalize(torch.randn(records, ACTIONS, generator=generator))
    actions = torch.randint(ACTIONS, (records,), generator=generator)
    return contexts, actions, contexts[range(records), actions]


def fitted(settings, records):
    experiment = Experiment(settings, ACTIONS, ACTIONS, WIDTH, seed=0)
    experiment.fit(*log(records))
    return experiment


def test_the_width_is_that_of_a_diagonal_lambda_for_each_action():
    experiment = fitted(ExperimentSettings(learning_rate=0), 20)  # the weights stay, and so do the gradients
    contexts, actions, _ = log(20)

    def gradient(context, action):
        output = experiment.network(torch.kron(torch.eye(ACTIONS)[action], context))
        return torch.cat([part.flatten() for part in torch.autograd.grad(output, experiment.network.parameters())])

    _, widths = experiment.predict(contexts[:4])
    for action in range(ACTIONS):
        diagonal = 0.1 + sum(gradient(context, action) ** 2 for context in contexts[actions == action]) / WIDTH
        expected = [(gradient(context, action) ** 2 / diagonal).sum().div(WIDTH).sqrt() for context in contexts[:4]]
        assert widths[:, action].tolist() == pytest.approx(torch.stack(expected).tolist(), rel=1e-4)


def test_b_mode_learns_more_from_a_short_log_than_s_mode():
    contexts = log(400)[0][200:]
    untrained, s_mode, b_mode = (
        (fitted(settings, 150).predict(contexts)[0] - contexts).square().mean()
        for settings in (ExperimentSettings(0), ExperimentSettings(0.01), ExperimentSettings(0.01, batch_steps=3))
    )
    assert untrained > 2 * s_mode > 4 * b_mode
