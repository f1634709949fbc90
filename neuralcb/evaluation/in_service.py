"""A model as it is served: among the catalogue's actions, with today's baseline, exploration and control group.

A model's report knows none of these but the baseline of its day, so they are replayed on the log when asked for.
"""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.answers import AsRule, Evaluation
from neuralcb.evaluation.as_rule import KeptRule, as_rule
from neuralcb.evaluation.evaluator import Evaluator
from neuralcb.evaluation.findings import Serving, Share
from neuralcb.evaluation.grid import Grid
from neuralcb.evaluation.hearing import Hearing
from neuralcb.evaluation.judge import AMPLE_POWER, Judgement, evaluate, hidden_causes
from neuralcb.evaluation.rationing import as_lists
from neuralcb.evaluation.replay import Choices, Replay, Table, numbered
from neuralcb.evaluation.scope import FEWEST_TO_JUDGE, Judged
from neuralcb.evaluation.unseen import panels_for
from neuralcb.features.encoder import Encoded
from neuralcb.learners.reward_tails import RewardTails
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.exploration import chance_of
from neuralcb.policy.rules import Rule, named_actions
from neuralcb.records.log import Records
from neuralcb.records.offer_lists import NO_FEATURES, OfferList, packed
from neuralcb.settings import PolicySettings


class _Chances(NamedTuple):
    table: Table
    usual: NDArray[np.intp]  # for each record, the column that it gets if chance does not decide
    of_actions: NDArray[np.float64]  # (records, the table's actions)
    of_control: NDArray[np.float64]  # for each record, as is the next
    of_exploring: NDArray[np.float64]


def describe_serving(model: Scorer, sample: Records, settings: PolicySettings, trained: AsRule | None) -> Serving:
    """Rewards play no part, so the model may have learned from the `sample`."""
    records = _as_offered(sample, model, settings)
    chances = _chances(model, records, model.encoder.encode(records.contexts, warn=False), settings)
    table, weights = chances.table, records.counts / records.counts.sum()
    served = dict(zip(table.actions, (weights @ chances.of_actions).tolist(), strict=True))
    logged: Counter[str] = Counter()
    for action, count in zip(records.actions, records.counts.astype(np.int64).tolist(), strict=True):
        logged[action] += count
    total = logged.total()
    is_other = np.array(records.actions, object)[:, None] != np.array(table.actions, object)
    is_open = np.isfinite(table.values)
    has_no_choice = ((table.supported & is_open).sum(axis=1) <= 1) & (is_open.sum(axis=1) > 1)

    rule = _rule_for(model, records, settings, trained)
    decided = [_is_decided(Rule(rule.lines[:end]), records) for end in range(1, len(rule.lines) + 1)]
    return Serving(
        contexts=total,
        shares={action: Share(logged[action] / total, _share(served.get(action, 0))) for action in [*logged, *served]},
        changed=_share(weights @ (chances.of_actions * is_other).sum(axis=1)),
        control=_share(weights @ chances.of_control),
        exploring=_share(weights @ chances.of_exploring),
        without_choice=_share(weights @ has_no_choice),
        rule=rule.to_json(),
        line_shares=[_share(share) for share in np.diff([0, *(weights @ rows for rows in decided)])],
        agreement=_share(weights @ (rule.decide(records) == table.take(chances.usual).actions)),
    )


def judge_serving(
    model: Scorer, unseen: Judged, history: Callable[[], Judged], settings: PolicySettings, most: int
) -> Evaluation | None:
    """None for too few records. `history` gives those of `unseen` that the service did not decide.

    As in training, these stand in where they tell more: against its own decisions a policy gains next to nothing.
    """
    whole = _judgement(model, unseen, settings, most)
    if whole is None or whole.evaluation.verdict == "worse" or whole.power >= AMPLE_POWER:
        return whole.evaluation if whole else None
    older = history()
    is_another_log = not np.array_equal(older.records.sequence, unseen.records.sequence)
    found = _judgement(model, older, settings, most) if is_another_log else None
    return found.evaluation if found and found.power > whole.power else whole.evaluation


def _judgement(model: Scorer, unseen: Judged, settings: PolicySettings, most: int) -> Judgement | None:
    """Each record gets one action, drawn with the chances that it would have in service."""
    accepted = np.array(model.reward_range or [], np.float64)
    if unseen.records.counts.sum() < FEWEST_TO_JUDGE:
        return None
    records = RewardTails.of(unseen.records.rewards, accepted, unseen.records.counts).without_errors(unseen.records)
    # The hearing keeps the actions that the records really had, which their propensities are among.
    hearing = Hearing.of(model, as_lists(panels_for(model, records), most), Records.joined([]), settings.baseline)
    random, drawn = np.random.default_rng(0), []
    for panel, _, encoded in hearing.parts:
        chances = _chances(panel.model, _as_offered(panel.records, model, settings), encoded, settings)
        reached = chances.of_actions.cumsum(axis=1)
        drawn.append(chances.table.take((reached > random.random((len(reached), 1)) * reached[:, -1:]).argmax(axis=1)))
    hearing = replace(hearing, served=Choices.joined(drawn).raised_by(hearing.seasons))
    evaluator = Evaluator(hearing.records, hearing.logged.expected, Records.joined([]), accepted, hearing.propensities)
    found, p_value = evaluate(hearing, evaluator, None, subject="the policy")
    warnings = hidden_causes(model, hearing, seed=0) + found.warnings
    found = found.model_copy(update={"summary": " ".join([found.summary, *unseen.notes]), "warnings": warnings})
    return Judgement(found, p_value, False, hearing, evaluator)


def _as_offered(records: Records, model: Scorer, settings: PolicySettings) -> Records:
    """A record that lists its actions loses those that the catalogue lacks, and gains those that are new in it."""
    if not settings.catalogue:
        return records
    [listed] = filter(None, packed([settings.catalogue]))
    known, catalogue = set(model.actions), dict(listed.described())

    @cache  # records share equal lists
    def offered(own: OfferList | None) -> OfferList:
        had = dict(own.described()) if own else {}
        kept = {
            offer: had.get(offer, NO_FEATURES) if features == NO_FEATURES else features
            for offer, features in catalogue.items()
            if offer in had or offer.id not in known
        }
        kept = kept if had and kept else catalogue
        return OfferList(list(kept), b"\n".join(kept.values()))

    return replace(records, offers=list(map(offered, records.offers)))


def _chances(model: Scorer, records: Records, encoded: Encoded, settings: PolicySettings) -> _Chances:
    """As `decide` draws, for all records at once."""
    replay, rows = Replay(model, records, settings.baseline), np.arange(len(records))
    table = replay.table(encoded)
    columns = {action: column for column, action in enumerate(table.actions)}
    usual = numbered(replay.run(encoded)[0].actions.tolist(), columns, -1)
    is_open = np.isfinite(table.values)
    counts = is_open.sum(axis=1).tolist()
    stays, strays = (
        np.array([chance_of(is_usual, n, settings.exploration) for n in counts]) for is_usual in (True, False)
    )
    chances = is_open * strays[:, None]
    chances[rows, usual] = stays

    baselines = np.full(len(records), -1)
    if settings.baseline is not None:
        baselines = numbered(Rule.read(settings.baseline).decide(records).tolist(), columns, -1)
    control = np.where(baselines >= 0, settings.control_share, 0.0)
    chances *= 1 - control[:, None]
    chances[rows, baselines] += control
    return _Chances(table, usual, chances, control, (1 - control) * (1 - stays))


def _rule_for(model: Scorer, records: Records, settings: PolicySettings, trained: AsRule | None) -> Rule:
    """The one from training, unless it no longer describes the choices."""
    offered = {offer.id for offer in settings.catalogue or ()} or {*model.actions, *named_actions(settings.baseline)}
    earlier = {}
    if trained and all(line["action"] in offered for line in trained.rule):
        earlier["model"] = KeptRule(text=json.dumps(trained.rule), disagreement=1 - trained.agreement)
    grid = Grid(model.encoder, records)
    found, _ = as_rule(model, grid, None, earlier, baseline_action=settings.baseline, seed=settings.seed, quick=False)
    return Rule.read(found.rule)


def _is_decided(rule: Rule, records: Records) -> NDArray[np.bool_]:
    return np.array([action is not None for action in rule.decide(records).tolist()])


def _share(total: float | NDArray[np.float64]) -> float:
    """A sum of fractions that should be 1 is then not a hair short of it."""
    return round(float(total), 9)
