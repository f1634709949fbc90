"""A model in a few lines: the rule, how often it agrees with the model, and what it would have gained."""

import json
import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from neuralcb.answers import AsRule, Interval
from neuralcb.errors import Invalid
from neuralcb.evaluation.behaviour import drawn_rows
from neuralcb.evaluation.boxes import Boxes
from neuralcb.evaluation.evaluator import MOST_UNSUPPORTED_SHARE
from neuralcb.evaluation.grid import Grid
from neuralcb.evaluation.hearing import Hearing
from neuralcb.evaluation.judge import Judgement, gain_of
from neuralcb.evaluation.replay import Choices, Replay
from neuralcb.evaluation.rule_search import MOST_LINES, RuleSearch
from neuralcb.features.encoder import Encoded, Encoder
from neuralcb.features.values import Numbers
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.rules import Baseline, Rule
from neuralcb.records.context_columns import Rows
from neuralcb.records.log import Records

_ROWS, _QUICK_ROWS, _LEAST_ROWS = 2_000, 800, 150  # that shape a rule; as many others measure its agreement
_SCORES_FOR_A_ROW = 50  # with more actions than this, fewer rows are used
# Losses, where 1 is what a blind choice among the model's favourite actions loses of the expected reward.
_DISAGREEING = 0.25  # so that the rule follows the model also where little is at stake
_UNSUPPORTED = 1.0
_UNDECIDED = 2.0
# An earlier rule is kept while its disagreement has grown by no more than this factor, plus this share of decisions.
_WORSE_BY_FACTOR, _WORSE_BY_SHARE = 1.15, 0.01


class KeptRule(BaseModel):
    """Spares a small update the search, which would cost a third as much as the update itself."""

    text: str  # JSON within a string, since a database's own JSON may reorder conditions or refuse a character
    disagreement: float  # with its model, when it was found

    @property
    def rule(self) -> Rule:
        return Rule.read(json.loads(self.text))


class _Contexts(NamedTuple):
    rows: Rows  # in the grid
    records: Records
    encoded: Encoded

    @classmethod
    def of(cls, grid: Grid, rows: Rows) -> "_Contexts":
        records = grid.records.take(rows)
        return cls(rows, records, grid.encoder.encode(records.contexts, warn=False))


class _Tried(NamedTuple):
    """A rule on some records, beside the model that it describes."""

    rule: Rule
    actions: NDArray[np.object_]
    disagreement: float
    kept: KeptRule


def as_rule(
    model: Scorer,
    grid: Grid,
    judgement: Judgement | None,
    earlier: Mapping[str, KeptRule],
    *,
    baseline_action: Baseline,
    seed: int,
    quick: bool,
) -> tuple[AsRule, dict[str, KeptRule]]:
    """The model as a rule, and what a later run may pass as `earlier` if it continues this model and its twins.

    A rule is shaped by contexts and by a model's scores, and never by rewards. The model may have learned from every
    reward, though, so the gain is that of stand-ins: the rules that the same search makes of the panels' models,
    each on its panel's records.
    """
    count = max(_LEAST_ROWS, int((_QUICK_ROWS if quick else _ROWS) * min(1, _SCORES_FOR_A_ROW / len(model.actions))))
    rows = drawn_rows(grid.records, 2 * count, np.random.default_rng(seed))
    cut = min(count, math.ceil(len(rows) * 2 / 3))
    shaping = cache(partial(_Contexts.of, grid, rows[:cut]))
    checking = _Contexts.of(grid, rows[min(cut, len(rows) - 1) :])  # a single record must do for both

    def search(scorer: Scorer) -> Rule:
        return _rule_of(scorer, grid, shaping(), baseline_action)

    replay = Replay(model, checking.records, baseline_action)
    served = replay.run(checking.encoded)[0].actions
    before = _if_valid(earlier.get("model"), model.encoder, {*model.actions, *served.tolist()})
    own = _kept_or_found(before, partial(search, model), checking.records, served, np.ones(len(served)))
    rules, gain = {"model": own}, None
    if judgement and judgement.hearing.parts[0].panel.model is not model:
        hearing, names = judgement.hearing, {id(twin): f"twin {fold}" for fold, twin in enumerate(model.twins)}
        stand_ins = []
        for panel, places, _ in hearing.parts:
            name, theirs = names[id(panel.model)], hearing.served.actions[places]
            find = partial(search, panel.model)
            rules[name] = _kept_or_found(earlier.get(name), find, panel.records, theirs, panel.records.counts)
            stand_ins.append(rules[name])
        gain = _gain_by_stand_ins(judgement, replay, checking, own, stand_ins)
    elif judgement:  # on held-out records, the rule stands for itself
        gain = gain_of(judgement, _choices(judgement.hearing, own.rule.decide(judgement.hearing.records)), 0)
    found = AsRule(rule=own.rule.to_json(), agreement=1 - own.disagreement, gain=gain)
    return found, {name: each.kept for name, each in rules.items()}


def _if_valid(kept: KeptRule | None, encoder: Encoder, actions: Collection[str]) -> KeptRule | None:
    """A feature may be read otherwise by now, or the baseline may be another."""
    try:
        if kept:
            kept.rule.check(encoder, actions)
    except Invalid:
        return None
    return kept


def _kept_or_found(
    kept: KeptRule | None, search: Callable[[], Rule], records: Records, served: NDArray[np.object_], counts: Numbers
) -> _Tried:
    rule = kept.rule if kept else search()
    actions = rule.decide(records)
    disagreement = float(np.average(actions != served, weights=counts))
    if kept and disagreement > _WORSE_BY_FACTOR * kept.disagreement + _WORSE_BY_SHARE:
        return _kept_or_found(None, search, records, served, counts)
    kept = kept or KeptRule(text=json.dumps(rule.to_json()), disagreement=disagreement)
    return _Tried(rule, actions, disagreement, kept)


def _rule_of(model: Scorer, grid: Grid, contexts: _Contexts, baseline_action: Baseline) -> Rule:
    [served] = Replay(model, contexts.records, baseline_action).run(contexts.encoded)
    actions = [action for action, _ in Counter(served.actions.tolist()).most_common(MOST_LINES)]
    wanted = np.array(actions, object)[:, None].repeat(len(contexts.rows), axis=1)
    _, *always = Replay(model, contexts.records, baseline_action, actions).run(contexts.encoded, *wanted)
    eligible = np.array([choices.actions for choices in always]) == wanted

    # To earn more than the served action, in the model's eyes, is to take a risk that the model declined.
    distances = np.abs([served.expected / 2 - choices.expected / 2 for choices in always]) * eligible
    distances /= distances.max() or 1
    distances /= distances[eligible].mean() or 1
    is_unsupported = ~np.array([choices.supported for choices in always])
    losses = ((wanted != served.actions) * (distances + _DISAGREEING + _UNSUPPORTED * is_unsupported)).astype("f")

    boxes = Boxes(grid.axes_for(contexts.encoded.inputs, (losses * eligible).T), contexts.rows)
    lines = RuleSearch(boxes, losses, eligible, (losses * eligible).max(axis=0) + _UNDECIDED).run()
    return Rule.read([{"when": boxes.when(line.box), "action": actions[line.action]} for line in lines])


def _gain_by_stand_ins(
    judgement: Judgement, replay: Replay, checking: _Contexts, own: _Tried, stand_ins: list[_Tried]
) -> Interval | None:
    """The model's view of its own rule and of theirs tells how far the gains may part."""
    wanted = [each.rule.decide(checking.records) for each in stand_ins]
    _, ours, *theirs = replay.run(checking.encoded, own.actions, *wanted)
    if (~ours.supported).mean() > MOST_UNSUPPORTED_SHARE:
        return None
    # Halved and divided before they are added, so that vast rewards do not overflow.
    lead = 2 * float(np.mean([((ours.expected / 2 - each.expected / 2) / len(own.actions)).sum() for each in theirs]))
    actions = np.concatenate([each.actions for each in stand_ins])
    return gain_of(judgement, _choices(judgement.hearing, actions), lead)


def _choices(hearing: Hearing, actions: NDArray[np.object_]) -> Choices:
    """What the panels say of these actions. Only what differs from the served choice is scored again."""
    choices = hearing.served.take(np.arange(len(actions)))
    is_decided = np.array([action is not None for action in actions.tolist()])
    differs = is_decided & (actions != choices.actions)
    for panel, rows, encoded in hearing.parts:
        if len(own := np.flatnonzero(differs[rows])):
            places = rows[own]
            replay = Replay(panel.model, panel.records.take(own), None, list(dict.fromkeys(actions[places])))
            found = replay.run(encoded.take(own), actions[places])[1].raised_by(hearing.seasons[places])
            choices.actions[places], choices.expected[places] = found.actions, found.expected
            choices.supported[places] = found.supported
    # Where the rule has no eligible action, the model's must not earn for it unnoticed.
    return replace(choices, supported=choices.supported & is_decided)
