"""Updates, and logs that are larger than the sample that the networks train on."""

from dataclasses import replace

import numpy as np
import pytest

from neuralcb.learners.effects.checkpoint import Knowledge
from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.effects.sums import Sums
from neuralcb.learners.learner import OutdatedCheckpoint, Task
from neuralcb.learners.packing import pack, unpack
from neuralcb.records.log import MemoryLog, Records
from neuralcb.records.values import Offer

STREAMING = DefaultLearner(small_log_records=0)


def visits(count, seed, actions=("banner", "popup"), device=None):
    """The banner pays more on phones, the popup elsewhere. A quiz beats both for the young, and loses for the old."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(count):
        context = {"device": device or str(rng.choice(["phone", "desktop"])), "age": rng.uniform(20, 60)}
        action = str(rng.choice(actions))
        mean = (
            (44 - context["age"]) / 10 if action == "quiz" else (action == "banner") == (context["device"] == "phone")
        )
        rows.append((context, action, mean + rng.normal(0, 0.3)))
    return rows


def task(rows, **settings):
    records = Records.of(*zip(*rows, strict=True))
    return Task(MemoryLog(records, batch_size=500), dict.fromkeys(sorted(set(records.actions))), **settings)


def scores(model, device, age=40):
    return model.score(model.encoder.encode([{"device": device, "age": age}]))


def choice(model, device, age=40):
    return model.actions[scores(model, device, age).lower.argmax()]


FIRST = visits(2_400, seed=0)


@pytest.fixture(scope="module")
def fitted():
    return STREAMING.fit(task(FIRST))


def updated(fitted, *uploads):
    rows = FIRST
    for upload in uploads:
        fitted, rows = STREAMING.update(task(rows + upload), fitted.checkpoint, after=len(rows)), rows + upload
    return fitted


def kept_its_hidden_layers(before, after):
    first_layers = (result.model.estimator.body.reward.weights[0] for result in (before, after))
    return not after.refit and np.array_equal(*first_layers)


def counted_records(result):
    return Knowledge.from_bytes(result.checkpoint).sums[0].evidence.sum()


def test_each_record_counts_once_however_it_arrives(fitted):
    later = visits(600, seed=1)
    result = updated(fitted, later[:7], later[7:300], [], later[300:])
    streamed = Knowledge.from_bytes(result.checkpoint)
    (sums,) = streamed.sums
    at_once = Sums.empty(sums.basis, sums.candidates, 2, streamed.regression.other_columns)
    (backwards,) = streamed.reader.read_all([task(FIRST + later).log.records.take(np.arange(3_000)[::-1])])
    replace(streamed, sums=[at_once]).add(backwards, after_the_fit=False)
    assert (result.refit, counted_records(result)) == (False, 3_000)
    np.testing.assert_allclose(sums.grams, at_once.grams, atol=0.01)
    np.testing.assert_array_equal(sums.evidence, at_once.evidence)


def test_the_cuts_between_uploads_do_not_change_the_model(fitted):
    later = visits(600, seed=1)
    whole, cut = (updated(fitted, *uploads).model for uploads in ([later], [later[:7], later[7:300], later[300:]]))
    np.testing.assert_allclose(scores(cut, "phone").lower, scores(whole, "phone").lower, atol=1e-4)


def test_an_update_without_records_changes_nothing(fitted):
    before, after = scores(fitted.model, "phone"), scores(updated(fitted, []).model, "phone")
    np.testing.assert_array_equal(before.lower, after.lower)


def test_streamed_bounds_are_close_to_refitted_ones(fitted):
    uploads = [visits(500, seed) for seed in (1, 2, 3, 4)]
    streamed, refitted = updated(fitted, *uploads), STREAMING.fit(task(sum(uploads, FIRST)))
    assert kept_its_hidden_layers(fitted, streamed)

    def penalty(result):
        found = result.model.score(result.model.encoder.encode([context for context, _, _ in FIRST[:200]]))
        return (found.expected - found.lower).mean()

    assert penalty(streamed) == pytest.approx(penalty(refitted), rel=0.15)
    assert penalty(streamed) < 0.9 * penalty(fitted)


def test_an_update_reads_only_new_records(fitted):
    class OnlyNew(MemoryLog):
        def batches(self, after=0, shuffle_seed=None):
            assert after == len(FIRST)
            return super().batches(after, shuffle_seed)

    grown = task(FIRST + visits(50, seed=1))
    result = STREAMING.update(Task(OnlyNew(grown.log.records), grown.actions), fitted.checkpoint, len(FIRST))
    assert counted_records(result) == len(FIRST) + 50


def test_a_new_action_wins_where_it_is_better_and_the_rest_is_remembered(fitted):
    result = updated(fitted, visits(500, seed=1, actions=["quiz"]))
    assert kept_its_hidden_layers(fitted, result)
    assert [choice(result.model, "phone", age) for age in (24, 55)] == ["quiz", "banner"]
    assert choice(result.model, "desktop", 55) == "popup"
    assert scores(result.model, "phone", 24).supported.all()


def test_a_new_category_is_learned(fitted):
    tablets = [(context, action, 1.0 * (action == "banner")) for context, action, _ in visits(400, 1, device="tablet")]
    consoles = [(context, action, 1.0 * (action == "popup")) for context, action, _ in visits(400, 2, device="console")]
    result = updated(fitted, tablets, consoles)
    assert kept_its_hidden_layers(fitted, result)
    devices = ["tablet", "console", "phone", "desktop"]
    assert [choice(result.model, device) for device in devices] == ["banner", "popup", "banner", "popup"]


def test_a_new_category_supports_only_the_actions_taken_in_it(fitted):
    model = updated(fitted, visits(400, seed=1, actions=["popup"], device="tablet")).model
    assert dict(zip(model.actions, scores(model, "tablet").supported[0], strict=True)) == {"banner": 0, "popup": 1}


def test_rewards_of_another_size_cause_a_fit(fitted):
    jackpots = [(context, "lottery", 500.0) for context, _, _ in visits(200, seed=1)]
    result = updated(fitted, jackpots)
    assert result.refit
    assert scores(result.model, "phone").expected.max() == pytest.approx(500, rel=0.05)


def test_an_update_of_a_small_log_is_a_fit():
    rows = visits(300, seed=0)
    first = DefaultLearner().fit(task(rows[:280]))
    assert DefaultLearner().update(task(rows), first.checkpoint, 280).checkpoint == STREAMING.fit(task(rows)).checkpoint


def test_a_checkpoint_of_another_version_is_refused(fitted):
    description, arrays = unpack(fitted.checkpoint)
    for checkpoint in pack(description | {"version": "other"}, arrays), pack({}, {}), b"damaged":
        with pytest.raises(OutdatedCheckpoint):
            STREAMING.update(task(FIRST), checkpoint, len(FIRST))


def test_a_rare_segment_is_found_in_a_log_far_larger_than_the_sample():
    """A uniform sample would hold three of the kiosks, and the log's first records none."""
    kiosks = [(context, action, 2.0 * (action == "banner")) for context, action, _ in visits(60, 1, device="kiosk")]
    progress = []
    result = DefaultLearner(sample_records=1_000).fit(task(FIRST * 8 + kiosks, report_progress=progress.append))
    model = result.model
    assert [choice(model, device) for device in ("kiosk", "phone", "desktop")] == ["banner", "banner", "popup"]
    assert scores(model, "kiosk").expected[0] == pytest.approx([2, 0], abs=0.5)
    assert counted_records(result) == 8 * len(FIRST) + 60
    assert progress == sorted(progress)
    assert 0 <= progress[0] < 0.9 < progress[-1] <= 1


def test_the_first_reward_that_differs_is_not_taken_for_an_absurd_one():
    silence = [({}, action, 0.0) for action in ("banner", "popup")] * 200
    checkpoint = STREAMING.fit(task(silence)).checkpoint
    model = STREAMING.update(task([*silence, ({}, "popup", 1.0)]), checkpoint, len(silence)).model
    assert model.score(model.encoder.encode([{}])).expected[0] == pytest.approx([0, 1 / 201], abs=0.3 / 201)


def test_sales_count_in_full_whenever_they_arrive():
    rows = [({}, "letter", -0.1), ({}, "none", 0.0)] * 1_000
    history = [STREAMING.fit(task(rows))]
    for sales in (1, 2, 3):
        rows = [*rows, ({}, "letter", 99.9)]
        history.append(STREAMING.update(task(rows), history[-1].checkpoint, after=len(rows) - 1))
        model = history[-1].model
        expected = model.score(model.encoder.encode([{}])).expected[0]
        assert expected == pytest.approx([100 * sales / (1_000 + sales) - 0.1, 0], abs=0.04)  # one sale adds 0.1
    before, *after = (fitted.model.scale.spread for fitted in history)
    assert after == [after[0]] * 3  # only the first sale needed a fit
    assert after[0] > 10 * before


def test_more_records_of_a_rule_give_no_support_to_what_it_never_does():
    rng = np.random.default_rng(0)
    contexts = [
        {f"x{place}": value for place, value in enumerate(row)} for row in rng.uniform(-1, 1, (4_000, 6)).tolist()
    ]
    rows = [(context, "call" if context["x0"] + context["x1"] > 0 else "wait", rng.normal()) for context in contexts]
    fitted = STREAMING.fit(task(rows[:2_400]))
    for known in (2_400, 2_900, 3_400):
        fitted = STREAMING.update(task(rows[: known + 500]), fitted.checkpoint, after=known)
    never_called = [context for context in contexts if context["x0"] + context["x1"] < -0.4]
    supported = fitted.model.score(fitted.model.encoder.encode(never_called)).supported
    assert supported.mean(axis=0) == pytest.approx([0, 1], abs=0.02)


@pytest.mark.parametrize(
    ("first_day", "eligible", "needs_a_fit"), [(100, None, False), (-100, None, True), (100, [Offer("banner")], True)]
)
def test_older_history_and_new_restrictions_need_a_fit(first_day, eligible, needs_a_fit):
    rows = FIRST + visits(200, seed=1, actions=["banner"])
    days = np.append(np.linspace(0, 100, len(FIRST)), first_day + np.linspace(0, 10, 200))
    offers = [None] * len(FIRST) + [eligible] * 200
    records = Records.of(*zip(*rows, strict=True), eligible=offers, timestamps=days * 86_400)
    earlier, whole = (
        Task(MemoryLog(records.take(np.arange(count))), {"banner": None, "popup": None})
        for count in (len(FIRST), len(rows))
    )
    assert STREAMING.update(whole, STREAMING.fit(earlier).checkpoint, after=len(FIRST)).refit == needs_a_fit
