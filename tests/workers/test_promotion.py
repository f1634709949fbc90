import random
from dataclasses import replace

import pytest

from app.store import leases, versions
from neuralcb.errors import NotFound
from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.records.log import MemoryLog
from neuralcb.training import LEARNERS
from tests.support.records import PHONE, SHOP, repeated, two_places


class Backwards(DefaultLearner):
    """Learns the opposite of the log, as a run that went badly wrong might."""

    def fit(self, task):
        log = task.log.sample(len(task.log), seed=0)
        opposite = MemoryLog(replace(log, rewards=1 - log.rewards))
        return super().fit(replace(task, log=opposite))


def test_auto_holds_back_a_model_that_is_shown_to_be_worse(offers, database, monkeypatch):
    assert offers.learn(two_places(1000)).verdict == "better"
    monkeypatch.setitem(LEARNERS, "neuralcb", Backwards)
    leases.ask_for_refit(database, offers.name)
    status = offers.train()
    assert (status.live_version, status.latest_version) == (1, 2)
    assert "worse than version 1" in status.held_back

    # After a change of settings the old model is no yardstick: it may have seen a leak.
    status = offers.set(seed=5).train()
    assert (status.live_version, status.verdict, status.held_back) == (3, "worse", None)
    assert "judged worse" in status.warnings[0]


def test_proven_waits_for_a_gain(offers):
    draw = random.Random(3)
    offers.set(promotion="proven")
    noise = [record | {"reward": draw.random()} for record in two_places(1100)]
    assert "too few records" in offers.learn(noise[:90]).held_back
    status = offers.learn(noise[90:])
    assert (status.live_version, offers.row().proof_looks) == (None, 1)
    offers.change(proof_looks=10**12)  # which a new round forgets
    assert offers.learn(two_places(3000, seed=2)).live_version == 3
    assert (offers.row().proof_rounds, offers.row().proof_looks) == (0, 0)


def test_proven_counts_runs_on_nearly_the_same_records_as_one_round(offers):
    draw = random.Random(3)
    offers.set(promotion="proven")
    counted = []
    for count in (1000, 20, 600):
        offers.learn([record | {"reward": draw.random()} for record in two_places(count)])
        counted.append((offers.row().proof_rounds, offers.row().proof_looks))
    assert counted == [(1, 1), (1, 2), (2, 1)]


def test_manual_promotes_nothing_until_it_is_changed(offers, database):
    offers.set(promotion="manual")
    assert "manual" in offers.learn(two_places()).held_back
    assert offers.status().live_version is None
    versions.pin(database, offers.name, 1)
    versions.unpin(database, offers.name)
    assert offers.learn(two_places(20)).live_version == 1
    assert offers.set(promotion="auto").train().live_version == 3


def test_a_pin_survives_training_until_it_is_lifted(offers, database):
    offers.learn(two_places())
    offers.learn(repeated(100, "call", 4, PHONE))
    versions.pin(database, offers.name, 1)
    status = offers.learn(repeated(10, "call", 4, PHONE))
    assert (status.live_version, status.pinned, offers.best_action(PHONE)) == (1, True, "discount")
    assert status.held_back == "Version 3 is held back: version 1 is pinned."
    versions.unpin(database, offers.name)
    assert (offers.status().live_version, offers.best_action(PHONE)) == (3, "call")
    with pytest.raises(NotFound):
        versions.pin(database, offers.name, 4)


def test_pruning_spares_the_pinned_and_the_last_that_were_live(offers, database, monkeypatch):
    monkeypatch.setattr(versions, "KEPT_NEWEST", 2)
    monkeypatch.setattr(versions, "KEPT_ONCE_LIVE", 3)
    for _ in range(4):
        offers.learn(repeated(1, "gift", 1, SHOP))
    assert set(offers.models()) == {2, 3, 4}
    versions.pin(database, offers.name, 2)
    for _ in range(3):
        offers.learn(repeated(1, "gift", 1, SHOP))
    assert set(offers.models()) == {2, 3, 4, 6, 7}
