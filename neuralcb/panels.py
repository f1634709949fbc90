"""A model as the judge of the records that were held out of it. One without a logger of its own gets one here."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from neuralcb.evaluation.hearing import Panel
from neuralcb.features.encoder import Encoded
from neuralcb.learners.effects.scorer import EffectScorer
from neuralcb.learners.logger.fitting import LoggedChoices, fit_loggers
from neuralcb.learners.scorer import Scorer
from neuralcb.records.folds import in_folds
from neuralcb.records.log import Log, Records

_LOGGER_RECORDS = 20_000
_LOGGER_VALUES = 4_000_000  # records times inputs


def held_out_panel(model: Scorer, held_out: Records, training: Log, rival: Scorer | None, seed: int) -> Panel:
    odds = model.logger_odds if isinstance(model, EffectScorer) else learned_odds(model, training, seed)
    return Panel(held_out, model, odds, rival)


def learned_odds(model: Scorer, training: Log, seed: int) -> Callable[[Encoded], NDArray[np.float32]]:
    """For a model without a logger of its own, one is fitted as the default learner's is, if it is asked for."""

    def odds(encoded: Encoded) -> NDArray[np.float32]:
        places = {action: place for place, action in enumerate(model.actions)}
        examples, folds = in_folds(
            training.sample(min(_LOGGER_RECORDS, _LOGGER_VALUES // (model.encoder.width + 1)), seed)
        )
        inputs = model.encoder.encode(examples.contexts, warn=False).inputs
        choices = LoggedChoices(
            inputs, np.array([places[action] for action in examples.actions]), examples.counts, folds
        )
        shuffled = choices.take(np.random.default_rng(seed).permutation(len(folds)))
        logger = fit_loggers(shuffled, len(places), torch.Generator().manual_seed(seed % 2**63), lambda share: None)[0]
        return logger.odds(encoded.inputs)[:, :-1]

    return odds
