import threading

import numpy as np
import pytest
import sqlalchemy as sa

from app.store import chunks, leases, removal, tables, versions
from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.effects.scorer import EffectScorer
from neuralcb.learners.learner import CannotLearn
from neuralcb.learners.scorer import Scores
from neuralcb.records.chunked_log import is_held_out, split
from neuralcb.training import LEARNERS, train
from tests.support.direct import DirectPolicy, count_rows, execute
from tests.support.records import PHONE, SHOP, repeated, two_places, with_ids
from tests.support.waiting import eventually
from workers import training
from workers.main import train_next


@pytest.fixture
def lessons(monkeypatch):
    """Each call of the real learner: whether it started afresh, and the sequence numbers that were new to it."""
    calls = []

    class Watched(DefaultLearner):
        def fit(self, task):
            calls.append(("fit", sequences(task.log)))
            return DefaultLearner().fit(task)

        def update(self, task, checkpoint, after):
            calls.append(("update", sequences(task.log, after)))
            return DefaultLearner().update(task, checkpoint, after)

    monkeypatch.setitem(LEARNERS, "neuralcb", Watched)
    return calls


def sequences(log, after=0):
    return [number for batch in log.batches(after) for number in batch.sequence.tolist()]


def during_training(monkeypatch, step):
    """Run `step` once, after the next run has learned and before it publishes."""
    publish = training._publish

    def late(*arguments):
        monkeypatch.setattr(training, "_publish", publish)
        step()
        return publish(*arguments)

    monkeypatch.setattr(training, "_publish", late)


def test_the_held_out_split_never_changes():
    assert np.flatnonzero(is_held_out(np.arange(60), 0.15)).tolist() == [0, 3, 5, 33, 34, 42, 43, 44, 50, 53, 54]


@pytest.mark.parametrize("holdout", [None, 0.15])
def test_each_record_is_learned_once_and_held_out_ones_never(offers, lessons, holdout):
    if holdout:
        offers.set(holdout=holdout)
    for count in (1000, 200, 100):
        status = offers.learn(two_places(count, seed=count))
    every = np.arange(1, 1301)
    assert [kind for kind, _ in lessons] == ["fit", "update", "update"]
    assert [number for _, new in lessons for number in new] == every[~is_held_out(every, holdout or 0)].tolist()
    assert (status.trained_records, status.live_version, status.training.state) == (1300, 3, "idle")
    model = offers.models()[3]
    assert model.evaluation.records == (is_held_out(every, holdout).sum() if holdout else 1300)
    assert sorted((action.action, action.records) for action in model.actions) == [("discount", 650), ("gift", 650)]
    assert [action.mean_reward for action in model.actions] == pytest.approx([0.5, 0.5])


def test_a_log_too_small_to_judge_is_fitted_whole_until_it_grows(offers, lessons):
    offers.set(holdout=0.15)
    offers.learn(two_places(500))
    offers.learn(two_places(400, seed=2))
    assert [(kind, len(new) == count) for (kind, new), count in zip(lessons, (500, 900), strict=True)] == [
        ("fit", True),
        ("fit", False),
    ]
    assert [model.evaluation is None for model in offers.models().values()] == [False, True]


def test_a_refit_within_an_update_is_reported_as_a_refit(offers, lessons):
    offers.learn(two_places(5000))
    offers.learn(two_places(100, seed=2))
    offers.learn(two_places(3000, seed=3))  # too much to stream in
    offers.learn(two_places(2000, seed=4))  # twice the first log, but not twice that of the last refit
    assert [kind for kind, _ in lessons] == ["fit", "update", "update", "update"]
    assert [offers.models()[version].refit for version in (1, 2, 3)] == [True, False, True]


def test_what_starts_a_refit(offers, database):
    offers.set(algorithm="neuralcb_paper")  # whose updates never refit, however small the log
    offers.learn(two_places(80))
    offers.learn(two_places(40))
    offers.learn(two_places(40, seed=2))  # the log has doubled
    offers.set(beta=2).train()
    offers.set(columns={"ignore": ["place"]}).train()
    offers.set(baseline_action="gift").train()  # judged again, but not fitted again
    offers.set(exploration=0.1).train()  # no run at all
    leases.ask_for_refit(database, offers.name)
    offers.train()
    models = dict(sorted(offers.models().items()))
    assert [model.refit for model in models.values()] == [True, False, True, True, True, False, True]
    assert [models[version].features[0].type for version in (4, 5)] == ["category", "ignore"]


@pytest.mark.parametrize("algorithm", ["neuralcb", "neuralcb_paper"])
def test_the_same_uploads_and_seed_give_the_same_model(database, algorithm):
    figures = []
    for name in "ab":
        policy = DirectPolicy(database, name).set(seed=4, algorithm=algorithm)
        policy.learn([record | {"reward": place % 7} for place, record in enumerate(two_places(200))])
        policy.learn(two_places(40))
        model = policy.served().scorer
        figures.append(model.score(model.encoder.encode([SHOP, PHONE])).lower.tolist())
    assert figures[0] == figures[1]


def test_records_that_arrive_during_a_run_get_the_next_one(offers, lessons, monkeypatch):
    during_training(monkeypatch, lambda: offers.upload(two_places(20)))
    assert offers.learn(two_places(100)).trained_records == 120
    assert lessons == [("fit", list(range(1, 101))), ("update", list(range(101, 121)))]


def test_a_run_that_died_is_done_again_from_the_same_place(offers, database, lessons, monkeypatch):
    offers.learn(two_places(100))
    offers.upload(two_places(20))
    during_training(monkeypatch, lambda: (_ for _ in ()).throw(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        offers.train()
    assert offers.train().training.state == "running"  # nobody takes over while the lease lasts
    offers.change(lease_until=1)
    assert offers.status().training.state == "queued"
    status = offers.train()
    assert (status.live_version, status.trained_records, status.training.error) == (2, 120, None)
    assert lessons[1] == lessons[2] == ("update", list(range(101, 121)))


def test_a_run_that_keeps_killing_its_worker_is_reported(offers, database):
    offers.upload(two_places())
    for _ in range(4):
        leases.claim(database, 30)
        offers.change(lease_until=offers.row().now - 1)
    assert "3 workers in a row" in offers.status().warnings[0]
    assert offers.train().warnings == []


def test_a_worker_that_lost_its_lease_cannot_publish(offers, database, monkeypatch):
    def take_over():
        offers.change(lease_until=1)
        return leases.claim(database, 30)  # fails if the run's heartbeat has renewed the lease in between

    during_training(monkeypatch, lambda: eventually(take_over))
    status = offers.learn(two_places())
    assert (status.latest_version, status.training.state) == (None, "running")


def test_a_run_cannot_publish_what_it_learned_from_removed_records(offers, database, monkeypatch):
    offers.upload(two_places())
    mistake = offers.upload(repeated(150, "typo", 50, SHOP))
    during_training(monkeypatch, lambda: removal.take_back(database, offers.name, mistake.upload_id))
    assert offers.train().latest_version == 1
    assert sorted(offers.served().scorer.actions) == ["discount", "gift"]


def test_erasures_that_come_faster_than_a_refit_do_not_keep_a_model_from_going_live(offers, database, monkeypatch):
    monkeypatch.setattr(chunks, "_SMALL_RECORDS", 0)
    log = with_ids(two_places(60))
    for records in (log[:56], log[56:58], log[58:]):
        offers.upload(records)

    def run_and_erase(*event_ids):
        def erasing_first(*arguments, **options):
            removal.erase(database, offers.name, event_ids=event_ids, before=None)
            return train(*arguments, **options)

        monkeypatch.setattr(training, "train", erasing_first)
        train_next(database, 30, threading.Event())
        monkeypatch.setattr(training, "train", train)
        return offers.status()

    assert run_and_erase("e0", "e56").latest_version is run_and_erase("e1").latest_version is None
    status = run_and_erase("e2", "e58", "e59")
    assert (status.live_version, status.training.state) == (1, "queued")
    assert "since been removed" in status.warnings[0]
    assert count_rows(database, tables.checkpoints) == 0
    run_and_erase("e3")
    assert {version: model.records for version, model in offers.models().items()} == {2: 54}

    during_training(monkeypatch, lambda: offers.set(beta=2))  # any other change still starts the run again
    assert (offers.train().warnings, list(offers.models()), offers.models()[3].records) == ([], [3], 53)
    offers.upload(with_ids(two_places(4), "later"))
    assert run_and_erase("e4").latest_version == 3


def test_a_policy_deleted_while_it_trains_stays_deleted(offers, database, monkeypatch):
    def delete_and_reuse_the_name():
        removal.delete_policy(database, offers.name)
        offers.set()

    during_training(monkeypatch, delete_and_reuse_the_name)
    assert offers.learn(two_places()).latest_version is None
    assert count_rows(database, tables.models) == 0


def test_a_stopping_worker_hands_its_run_back(offers, database):
    offers.upload(two_places())
    stopping = threading.Event()
    stopping.set()
    train_next(database, 30, stopping)
    assert (offers.status().training.state, offers.row().lease_until) == ("queued", None)


def test_a_busy_policy_starves_no_other(offers, database):
    quiet = DirectPolicy(database, "quiet")
    offers.learn(two_places(40))
    quiet.learn(two_places(40))
    offers.learn(two_places(4))
    offers.upload(two_places(4))
    quiet.upload(two_places(4))
    assert [leases.claim(database, 30).name for _ in range(2)] == ["quiet", "offers"]


@pytest.mark.parametrize(
    ("error", "shown"), [(CannotLearn("Too odd."), "Too odd."), (KeyError("a secret"), "stopped with KeyError")]
)
def test_a_failed_run_shows_why_and_blocks_nothing(offers, database, monkeypatch, error, shown):
    offers.learn(two_places())
    other = DirectPolicy(database, "other")
    offers.upload(two_places(20))
    other.upload(two_places(20))
    with monkeypatch.context() as patch:
        patch.setattr(DefaultLearner, "update", lambda *_: (_ for _ in ()).throw(error))
        fit = DefaultLearner.fit
        patch.setattr(
            DefaultLearner, "fit", lambda self, task: fit(self, task) if len(task.log) == 20 else self.update()
        )
        status = offers.train()
    assert (status.training.state, status.live_version, other.status().live_version) == ("failed", 1, 1)
    assert shown in status.training.error
    assert "secret" not in status.training.error
    leases.ask_for_refit(database, offers.name)
    assert offers.train().training.model_dump(exclude_none=True) == {"state": "idle"}


def test_a_model_that_diverged_is_never_published(offers, monkeypatch):
    offers.learn(two_places())
    offers.upload(two_places(20))
    monkeypatch.setattr(EffectScorer, "score", lambda *_: Scores(*[np.full((1, 2), np.nan)] * 3))
    status = offers.train()
    assert (status.training.state, status.latest_version) == ("failed", 1)
    assert "diverged" in status.training.error


@pytest.mark.parametrize("damage", [{"content": b"rubbish"}, {"cursor": {"from": "another version"}}])
def test_a_bad_checkpoint_only_costs_a_refit(offers, database, damage):
    offers.learn(two_places())
    execute(database, tables.checkpoints.update().values(damage))
    assert offers.learn(two_places(20)).trained_records == 220
    assert offers.models()[2].refit


def test_a_damaged_model_leaves_the_last_good_one_serving(offers, database):
    offers.learn(two_places())
    offers.learn(two_places(20))
    newest = sa.select(sa.func.max(tables.models.c.id)).scalar_subquery()
    execute(database, tables.model_files.update().where(tables.model_files.c.model_id == newest).values(content=b"x"))
    assert (offers.served().version, offers.served().damaged_version) == (1, 2)
    with pytest.raises(versions.DamagedModel):
        versions.pin(database, offers.name, 2)
    offers.learn(two_places(20))
    assert (offers.served().version, offers.served().damaged_version) == (3, None)


def test_a_bare_action_has_its_latest_features(offers, database):
    listed = [{"id": "gift", "features": {"price": 7}}, "none"]
    offers.learn(repeated(5, "gift", 1, action_features={"price": 5}))
    offers.learn(repeated(1, "gift", 1, actions=listed) + repeated(1, "gift", 1))
    with database.read() as connection:
        assert versions.read_checkpoint(connection, offers.row().id).cursor["tally"]["actions"]["gift"]["features"] == {
            "price": 7
        }


def test_a_sample_is_spread_over_its_side_of_a_log_with_gaps(offers, database):
    for part in range(3):
        offers.upload(with_ids(two_places(400), prefix=f"{part}-"))
    removal.erase(database, offers.name, event_ids=[f"1-{place}" for place in range(0, 400, 2)], before=None)
    with database.read() as connection:
        sides = split(chunks.as_log(database, chunks.in_log(connection, offers.row().id)), 0.3)
    assert sorted(sequences(sides[0]) + sequences(sides[1])) == [*range(1, 401), *range(402, 801, 2), *range(801, 1201)]
    for side in sides:
        sample = side.sample(200, seed=0).sequence.tolist()
        assert len(side) == len(sequences(side))
        assert len(set(sample) & set(sequences(side))) == 200
        assert np.bincount((np.array(sample) - 1) // 400) == pytest.approx([80, 40, 80], abs=20)


def fails(*_, **__):
    raise KeyError("a fault of ours")


def test_a_model_that_cannot_be_described_is_kept(offers, monkeypatch):
    monkeypatch.setattr("neuralcb.describing.describe_choices", fails)
    monkeypatch.setattr("neuralcb.features.encoder.Encoder.describe", fails)
    assert offers.learn(two_places()).live_version == 1
    assert offers.best_action(SHOP) == "gift"
    assert [("could not be" in warning) for warning in offers.models()[1].warnings] == [True, True]


def test_a_model_that_cannot_be_judged_is_kept_but_replaces_no_other(offers, monkeypatch):
    monkeypatch.setattr("neuralcb.judging.judge", fails)
    assert offers.learn(two_places(800)).live_version == 1
    status = offers.learn(two_places(40))
    assert (status.live_version, status.latest_version) == (1, 2)
    assert "could not be judged" in status.held_back


def test_a_feature_that_a_later_upload_makes_unreadable_is_pointed_out(offers):
    def log(form, count):
        dates = (form.format(day=row % 28 + 1, month=row % 12 + 1) for row in range(count))
        return [{"joined": day, "timestamp": "2025-01-01", "action": "a", "reward": 1} for day in dates]

    offers.learn(log("{day}/{month}/2024", 800))
    offers.learn(log("{month}/{day}/2024", 900))
    [warning] = offers.models()[2].warnings
    assert "uses 'joined', and this one does not" in warning
