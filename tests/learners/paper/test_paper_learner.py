import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from neuralcb.learners.learner import CannotLearn, OutdatedCheckpoint, Task
from neuralcb.learners.packing import pack, unpack
from neuralcb.learners.paper.algorithm import PaperSettings
from neuralcb.learners.paper.learner import PaperLearner
from neuralcb.learners.paper.scorer import PaperScorer
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Offer

CROSSED = [
    ({"device": "app"}, "push", 1),
    ({"device": "app"}, "mail", 0),
    ({"device": "web"}, "push", 0),
    ({"device": "web"}, "mail", 1),
]
BOTH_FORMS = pytest.mark.parametrize("limit", [2_048, 0], ids=["whole", "diagonal"])


def task_of(rows, described=None, **options):
    contexts, actions, rewards = zip(*rows, strict=True)
    latest = dict.fromkeys(sorted(set(actions))) | (described or {})
    return Task(MemoryLog(Records.of(contexts, actions, rewards), batch_size=97), latest, **options)


def scored(model, context, *offers):
    offers = [Offer(offer) if isinstance(offer, str) else offer for offer in offers]
    return model.score(model.encoder.encode([context]), offers or None)


def choice(model, context):
    return model.actions[scored(model, context).lower.argmax()]


@BOTH_FORMS
def test_the_context_changes_the_action(limit):
    model = PaperLearner(PaperSettings(whole_up_to_weights=limit)).fit(task_of(CROSSED * 100)).model
    assert (choice(model, {"device": "app"}), choice(model, {"device": "web"})) == ("push", "mail")
    np.testing.assert_allclose(scored(model, {"device": "app"}, "push", "mail").expected, [[1, 0]], atol=0.05)


@pytest.mark.parametrize("unit", [1e-6, 1_000, 1e300])
def test_figures_are_in_the_units_of_the_reward(unit):
    plain = PaperLearner().fit(task_of(CROSSED * 20)).model
    scaled = PaperLearner().fit(task_of([(c, a, (r - 3) * unit) for c, a, r in CROSSED * 20])).model
    np.testing.assert_allclose(
        scored(scaled, {"device": "app"}).lower / unit + 3, scored(plain, {"device": "app"}).lower
    )


def test_one_lucky_record_is_uncertain_and_unsupported():
    model = PaperLearner().fit(task_of([({}, "a", 0), ({}, "a", 1)] * 200 + [({}, "lucky", 1)])).model
    scores = scored(model, {}, "a", "lucky")
    usual, lucky = (scores.expected - scores.lower)[0]
    assert lucky > 1.5 * usual > 0
    assert scores.supported.tolist() == [[True, False]]


@BOTH_FORMS
def test_an_action_is_unsupported_where_a_rule_never_took_it(limit):
    gold, basic = {"tier": "gold"}, {"tier": "basic"}
    rows = [(gold, "voucher", 1), (basic, "none", 0), (gold, "voucher", 0), (basic, "none", 0.2)] * 100
    model = PaperLearner(PaperSettings(whole_up_to_weights=limit)).fit(task_of(rows)).model
    assert scored(model, basic, "none", "voucher").supported.tolist() == [[True, False]]
    assert choice(model, basic) == "none"


@pytest.mark.parametrize("beta", [0, 1])
def test_an_action_never_logged_loses_even_to_losses(beta):
    model = PaperLearner().fit(task_of([({}, "a", -9), ({}, "b", -1)] * 50, beta=beta)).model
    scores = scored(model, {}, "new", "a")
    assert scores.lower[0, 0] < scores.lower[0, 1]
    assert not scores.supported[0, 0]


def test_features_reach_an_action_never_logged():
    sizes = np.random.default_rng(0).integers(0, 6, 1_000) * 2
    described = {f"s{size}": {"size": size} for size in range(0, 11, 2)}
    model = PaperLearner().fit(task_of([({}, f"s{size}", size) for size in sizes], described)).model
    small, large = scored(model, {}, Offer("x", {"size": 1}), Offer("y", {"size": 9})).expected[0]
    assert large > small + 3


@BOTH_FORMS
def test_an_update_takes_each_new_record_once(limit):
    learner, rows = PaperLearner(PaperSettings(whole_up_to_weights=limit)), CROSSED * 60
    whole = learner.fit(task_of(rows))
    parts = learner.fit(task_of(rows[:100]))
    for after, until in ((100, 100), (100, 203), (203, 240)):
        parts = learner.update(task_of(rows[:until]), parts.checkpoint, after)
    expected = unpack(whole.checkpoint)[1]
    for name, array in unpack(parts.checkpoint)[1].items():
        np.testing.assert_allclose(array, expected[name], atol=1e-9)


def test_an_update_learns_new_actions_and_categories():
    first = PaperLearner().fit(task_of(CROSSED * 100))
    later = [({"device": "tv"}, "banner", 2), ({"device": "tv"}, "mail", 0), ({"device": "web"}, "banner", 0)]
    later = (later + CROSSED) * 100
    model = PaperLearner().update(task_of(CROSSED * 100 + later), first.checkpoint, after=400).model
    assert model.actions == ["mail", "push", "banner"]
    assert (choice(model, {"device": "tv"}), choice(model, {"device": "web"})) == ("banner", "mail")


def test_checkpoints_that_cannot_be_continued_ask_for_a_refit():
    task = task_of(CROSSED * 5)
    checkpoint = PaperLearner().fit(task).checkpoint
    for learner, later, content in [
        (PaperLearner(), task, b"damaged"),
        (PaperLearner(), task, pack({"format": 1}, {})),
        (PaperLearner(PaperSettings(width=8)), task, checkpoint),
        (PaperLearner(), task_of([*CROSSED * 5, ({}, "push", 1e3)]), checkpoint),
        (PaperLearner(), task_of(CROSSED * 6, {"push": {"cost": 1}, "mail": {"cost": 2}}), checkpoint),
    ]:
        with pytest.raises(OutdatedCheckpoint):
            learner.update(later, content, after=20)


@BOTH_FORMS
def test_a_stored_model_scores_exactly_as_before(limit):
    task = task_of(CROSSED * 10, {"push": {"cost": 1}, "mail": {"cost": 2}})
    model = PaperLearner(PaperSettings(whole_up_to_weights=limit)).fit(task).model
    restored = PaperScorer.from_parts(*unpack(pack(*model.to_parts())))
    before, after = (scored(each, {"device": "web"}, "mail", Offer("x", {"cost": 3})) for each in (model, restored))
    for field in ("expected", "lower", "supported"):
        np.testing.assert_array_equal(getattr(before, field), getattr(after, field))
    assert restored.effective_dimension == model.effective_dimension > 0


def test_the_seed_alone_decides_the_model():
    task = task_of(CROSSED * 5)
    assert PaperLearner().fit(task).checkpoint == PaperLearner().fit(task).checkpoint
    assert PaperLearner().fit(task).checkpoint != PaperLearner().fit(replace(task, seed=1)).checkpoint


def test_progress_rises_to_one():
    shares = []
    PaperLearner().fit(task_of(CROSSED * 100, report_progress=shares.append))
    assert len(shares) > 4
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)


def test_divergence_is_reported():
    with pytest.raises(CannotLearn, match="diverged") as raised:
        PaperLearner(PaperSettings(step=50)).fit(task_of(CROSSED * 50))
    assert raised.value.code == "diverged"


def test_a_network_too_large_to_store_is_refused():
    contexts = np.random.default_rng(0).normal(size=(5, 200)).tolist()
    with pytest.raises(CannotLearn, match="set `algorithm` to neuralcb"):
        PaperLearner().fit(task_of([(c, "a", 1) for c in contexts], dict.fromkeys(map(str, range(1_000)))))


def test_scoring_does_not_import_torch():
    code = "import sys, neuralcb.learners.paper.scorer; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
