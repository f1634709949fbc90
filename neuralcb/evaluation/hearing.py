"""What models that never saw some records would have chosen for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.propensity import Propensities
from neuralcb.evaluation.replay import Choices, Replay
from neuralcb.evaluation.single_action import pick_single_action
from neuralcb.evaluation.times import time_groupings
from neuralcb.evaluation.twins import Departure, compared_rows
from neuralcb.features.encoder import Encoded
from neuralcb.learners.scorer import Scorer
from neuralcb.policy.rules import Baseline, Rule
from neuralcb.records.log import Records


@dataclass(frozen=True)
class Panel:
    """Some records, and models that have seen neither them nor their units."""

    records: Records
    model: Scorer  # the model that is judged, or its twin
    logger_odds: Callable[[Encoded], NDArray[np.float32]]  # (contexts, the model's actions)
    rival: Scorer | None = None
    seen_by_rival: NDArray[np.bool_] | None = None  # on these records the two are not compared

    def take(self, rows: NDArray[np.intp]) -> "Panel":
        if len(rows) == len(self.records):
            return self
        seen = None if self.seen_by_rival is None else self.seen_by_rival[rows]
        return replace(self, records=self.records.take(rows), seen_by_rival=seen)


class Part(NamedTuple):
    """One panel's place in a hearing."""

    panel: Panel
    rows: NDArray[np.intp]
    encoded: Encoded


@dataclass(frozen=True)
class Hearing:
    """All panels' records, end to end, with one choice of each policy for each."""

    records: Records
    encoded: Encoded
    parts: list[Part]
    seasons: NDArray[np.float64]  # what each record's time adds to every expected reward
    baseline_action: Baseline
    served: Choices
    logged: Choices
    single: Choices  # each panel's pick of the best single action
    rival: Choices  # the served ones, where there is no rival
    # For each rule that was asked about: its action, or None, and the choice. The served one stands in for an action
    # that the model does not know, and for None.
    rules: list[tuple[NDArray[np.object_], Choices]]
    single_action: str | None  # the pick of the model itself; None if any panel has none
    propensities: Propensities | None  # None where all were logged
    departure: Departure

    @classmethod
    def of(
        cls,
        model: Scorer,
        panels: Sequence[Panel],
        others: Records,
        baseline_action: Baseline,
        rules: Sequence[Rule] = (),
    ) -> "Hearing":
        """`others` are a sample of the records that all the panels' models learned from, if there are such."""
        records = Records.joined([panel.records for panel in panels])
        encoded = model.encoder.encode(records.contexts, warn=False)
        ends = np.cumsum([len(panel.records) for panel in panels])
        places = np.split(np.arange(len(records)), ends[:-1])
        parts = [Part(panel, rows, encoded.take(rows)) for panel, rows in zip(panels, places, strict=True)]
        picks = [pick_single_action(panel.model, panel.records, own, others) for panel, _, own in parts]
        wanted = [rule.decide(records) for rule in rules]
        choices = [_choices(part, pick, baseline_action, wanted) for part, pick in zip(parts, picks, strict=True)]
        served, logged, single, rival, *ruled = map(Choices.joined, zip(*choices, strict=True))

        propensities = None
        if np.isnan(records.propensities).any():
            odds = np.vstack([panel.logger_odds(own) for panel, _, own in parts])
            propensities = Propensities(records, model.actions, odds)

        single_action, departure = picks[0], Departure()
        if panels[0].model is not model:
            single_action = None if None in picks else pick_single_action(model, records, encoded, others)
            departure = _beside_twins(model, records, encoded, served, baseline_action)
        seasons = _seasons(records, logged)
        return cls(
            records=records,
            encoded=encoded,
            parts=parts,
            seasons=seasons,
            baseline_action=baseline_action,
            served=served.raised_by(seasons),
            logged=logged.raised_by(seasons),
            single=single.raised_by(seasons),
            rival=rival.raised_by(seasons),
            rules=[(actions, each.raised_by(seasons)) for actions, each in zip(wanted, ruled, strict=True)],
            single_action=single_action,
            propensities=propensities,
            departure=departure,
        )


def _choices(
    part: Part, single_action: str | None, baseline_action: Baseline, wanted: list[NDArray[np.object_]]
) -> list[Choices]:
    panel, rows, encoded = part
    records, rivals = panel.records, []
    if panel.rival is not None:
        rival_encoded = panel.rival.encoder.encode(records.contexts, warn=False)
        rivals = Replay(panel.rival, records, baseline_action).run(rival_encoded)
    served, logged, single, *ruled = Replay(panel.model, records, baseline_action).run(
        encoded,
        np.array(records.actions, object),
        np.full(len(records), single_action, object),
        *(actions[rows] for actions in wanted),
    )
    rival = rivals[0] if rivals else served
    if panel.seen_by_rival is not None:
        rival = Choices.joined([rival, served]).take(np.arange(len(records)) + len(records) * panel.seen_by_rival)
    return [served, logged, single, rival, *ruled]


def _beside_twins(
    model: Scorer, records: Records, encoded: Encoded, twins: Choices, baseline_action: Baseline
) -> Departure:
    rows = compared_rows(len(records))
    own, theirs = Replay(model, records.take(rows), baseline_action).run(encoded.take(rows), twins.actions[rows])
    return Departure.of(own, theirs, records.counts[rows])


def _seasons(records: Records, logged: Choices) -> NDArray[np.float64]:
    """For each record, by how much the rewards at such times exceed what was expected, whatever the action."""
    seasons = np.zeros(len(records))
    for places in time_groupings(records, records.counts):
        shares = records.counts / np.bincount(places, records.counts)[places]
        seasons += np.bincount(places, shares * records.rewards - shares * (logged.expected + seasons))[places]
    return seasons
