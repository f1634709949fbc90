"""Models and logs small enough to work out by hand."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from neuralcb.evaluation.judge import judge
from neuralcb.features.encoder import Encoder
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.learners.scorer import Scores
from neuralcb.panels import held_out_panel
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Offer


@dataclass
class RuleModel:
    """`rule(inputs, offer)` is both the expected reward and the lower bound."""

    encoder: Encoder
    actions: list[str]
    rule: Callable
    supports: Callable = lambda inputs, offer: True
    call_sizes: list[int] = field(default_factory=list)
    reward_range: tuple | None = None

    def score(self, encoded, offers=None):
        offers = offers or [Offer(action) for action in self.actions]
        count = len(encoded.inputs)
        self.call_sizes.append(count * len(offers))
        expected, supported = np.empty((count, len(offers))), np.empty((count, len(offers)), bool)
        for column, offer in enumerate(offers):
            expected[:, column] = self.rule(encoded.inputs, offer)
            supported[:, column] = self.supports(encoded.inputs, offer)
        return Scores(expected, expected, supported)


def encoder_for(contexts):
    survey = FeatureStatistics()
    survey.add(contexts)
    return survey.encoder({})


def fixed_model(**expected):
    """It expects the same of an action in every context."""
    return RuleModel(encoder_for([{}]), list(expected), lambda inputs, offer: expected.get(offer.id, -9))


def sign_model(records, positive, negative, *others):
    """It takes one action where the first input is above 0, and another below."""
    signs = {positive: 1, negative: -1}
    return RuleModel(
        encoder_for(records.contexts),
        [positive, negative, *others],
        lambda inputs, offer: 0.5 + 0.1 * signs.get(offer.id, 0) * np.sign(inputs[:, 0]),
    )


def repeated(*groups):
    """Records without a context, from (count, action, reward) and perhaps a propensity and eligible actions."""
    rows = [(*group[1:], np.nan, None)[:3] + (group[4:] or (None,)) for group in groups for _ in range(group[0])]
    actions, rewards, propensities, lists = zip(*rows, strict=True)
    eligible = [ids and [Offer(action) for action in ids] for ids in lists]
    return Records.of([{}] * len(rows), actions, rewards, propensities, eligible=eligible)


def crossed(count, seed, *, follows_rule=0.0, logs_propensities=True):
    """`right` pays where x > 0 and `left` elsewhere, with chance 0.7 against 0.3. The logger's rule is the reverse."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, count)
    chance_of_right = np.where(x < 0, 0.5 + follows_rule / 2, 0.5 - follows_rule / 2)
    right = random.random(count) < chance_of_right
    rewards = random.random(count) < np.where(right == (x > 0), 0.7, 0.3)
    propensities = np.where(right, chance_of_right, 1 - chance_of_right) if logs_propensities else None
    return Records.of(
        [{"x": value} for value in x.tolist()], np.where(right, "right", "left").tolist(), rewards, propensities
    )


def judged(model, held_out, training=None, *, baseline_action=None, rival=None):
    """Without `training` records, the logger is taken to have liked all actions alike."""
    panel = held_out_panel(model, held_out, MemoryLog(training), rival, seed=0)
    if training is None:
        panel = replace(panel, logger_odds=lambda encoded: np.ones((len(encoded.inputs), len(model.actions)), "f"))
    return judge(model, [panel], training or Records.joined([]), baseline_action=baseline_action, seed=0)
