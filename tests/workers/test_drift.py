"""A world that changes under a live model, as its status tells it."""

from datetime import timedelta

import polars as pl
import pytest

from app.services.comparing.stored import compare_stored
from app.services.monitoring import policy_health
from app.services.serving.live import LiveState
from app.store import leases, removal, versions
from neuralcb.policy.questions import CompareRequest
from neuralcb.policy.requests import BatchRequest
from tests.support.seasons import OLD, YOUNG, as_csv, start_of, weeks
from tests.workers.test_reward_windows import decisions_of, report
from workers.reward_windows import close_due_decisions

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def choices(policy):
    return policy.best_action(YOUNG) + policy.best_action(OLD)


def test_a_change_of_taste_is_dated_relearned_and_settled(offers):
    assert offers.learn(as_csv(weeks(0, 7))).drift is None
    status = offers.learn(as_csv(weeks(7, 8, flipped=True)))
    assert abs(status.drift.since - start_of(7)) < timedelta(days=1)
    assert status.drift.summary in status.warnings
    assert (choices(offers), status.live_version) == ("ba", 2)  # though the old model wins on the whole log
    assert policy_health(offers.database, LiveState(offers.database))[0].has_drift

    compared = compare_stored(offers.database, offers.name, CompareRequest(model_version=1))
    assert (compared.verdict, compared.records < 600) == ("worse", True)
    status = offers.learn(as_csv(weeks(8, 11, flipped=True)))
    assert (status.drift, status.verdict, choices(offers)) == (None, "better", "ba")
    assert "2026-02-2" in status.summary


@on_sqlite
def test_a_pinned_model_loses_its_verdict_with_the_world(offers):
    assert offers.learn(as_csv(weeks(0, 7))).verdict == "better"
    versions.pin(offers.database, offers.name, 1)
    for first, end in (7, 8), (8, 11):
        status = offers.learn(as_csv(weeks(first, end, flipped=True)))
        assert (status.live_version, status.verdict, status.drift is not None) == (1, "worse", True)


@on_sqlite
@pytest.mark.parametrize("season", [{}, {"level": 5}, {"factor": 0.4}], ids=str)
def test_a_season_is_no_change(offers, season):
    offers.learn(as_csv(weeks(0, 7)))
    for week in 7, 8:
        status = offers.learn(as_csv(weeks(week, week + 1, **season)))
        assert (status.drift, status.verdict, choices(offers)) == (None, "better", "ab")


@on_sqlite
def test_a_quiet_weekend_is_no_fall(offers):
    def with_weekends(log):
        return as_csv(log.with_columns(pl.col("reward") - 1.5 * (pl.col("timestamp").dt.weekday() > 5)))

    offers.learn(with_weekends(weeks(0, 20, size=200)))
    assert offers.learn(with_weekends(weeks(20, 21, exploration=0, size=1_000))).drift is None


@on_sqlite
def test_a_fall_without_exploration_is_reported_for_as_long_as_it_lasts(offers):
    offers.learn(as_csv(weeks(0, 7)))
    for first, end in (7, 8), (8, 16), (16, 17):
        status = offers.learn(as_csv(weeks(first, end, flipped=True, exploration=0)))
        assert ("exploration" in status.drift.summary, status.verdict != "better") == (True, True)
    assert offers.learn(as_csv(weeks(17, 19, exploration=0))).drift is None


@on_sqlite
def test_decisions_without_exploration_do_not_drown_the_verdict(offers):
    offers.learn(as_csv(weeks(0, 2)))
    one_action = weeks(2, 14, exploration=0).filter(action="a")
    status = offers.learn(as_csv(one_action, weeks(2, 14, exploration=1).filter(action="a")))
    assert status.verdict == "better"
    assert "propensity of 1" in status.summary


@on_sqlite
@pytest.mark.parametrize("algorithm", ["neuralcb", "neuralcb_paper"])
def test_a_half_life_forgets_by_hand(offers, algorithm):
    offers.set(half_life_days=4, algorithm=algorithm).learn(as_csv(weeks(0, 5), weeks(5, 7, flipped=True)))
    assert choices(offers) == "ba"


@on_sqlite
def test_drift_withholds_the_praise_of_a_trial_from_before_it(offers):
    offers.set(baseline_action="a", control_share=0.5).learn(as_csv(weeks(0, 6)))
    requests = [{"context": OLD, "timestamp": start_of(6).isoformat()}] * 300
    decisions = decisions_of(offers).decide_batch(offers.name, BatchRequest(requests=requests, track=True))["decisions"]
    report(offers, *((each["event_id"], 2.5 + n % 2 + (each["action"] == "b")) for n, each in enumerate(decisions)))
    close_due_decisions(offers.database)
    assert offers.learn(as_csv(weeks(6, 7))).trial.verdict == "better"
    for week in 7, 8:
        assert offers.learn(as_csv(weeks(week, week + 1, flipped=True))).trial.verdict == "unclear"


@on_sqlite
def test_a_new_region_with_tastes_of_its_own_contradicts_nothing(offers):
    offers.learn(as_csv(weeks(0, 7).with_columns(region=pl.lit("north"))))
    status = offers.learn(as_csv(weeks(7, 10, flipped=True).with_columns(region=pl.lit("south"))))
    assert (status.drift, offers.models()[2].judged_since) == (None, None)
    assert [offers.best_action(YOUNG | {"region": each}) for each in ("north", "south")] == ["a", "b"]


@on_sqlite
def test_a_change_of_taste_is_found_though_the_mix_of_customers_changes_too(offers):
    offers.learn(as_csv(weeks(0, 7)))
    status = offers.learn(as_csv(weeks(7, 9, flipped=True).filter(pl.col("age") > 35)))
    assert (abs(status.drift.since - start_of(7)) < timedelta(days=1), choices(offers)) == (True, "ba")


@on_sqlite
def test_a_change_is_remembered_until_an_upload_is_taken_back(offers):
    def erase(day):
        assert removal.erase(offers.database, offers.name, event_ids=[], before=start_of(day / 7))

    offers.learn(as_csv(weeks(0, 7)))
    flipped = [offers.upload(as_csv(weeks(7, 8, flipped=True)))]
    assert offers.train().drift
    erase(1)
    flipped.append(offers.upload(as_csv(weeks(8, 11, flipped=True))))
    assert offers.train().drift is None
    erase(2)
    leases.ask_for_refit(offers.database, offers.name)
    assert (offers.train().drift, choices(offers)) == (None, "ba")

    offers.upload(as_csv(weeks(11, 12)))
    for upload in flipped:
        removal.take_back(offers.database, offers.name, upload.upload_id)
    status = offers.train()
    assert (status.drift, offers.models()[status.live_version].judged_since, choices(offers)) == (None, None, "ab")


@on_sqlite
def test_a_feature_that_follows_the_calendar_does_not_explain_a_change_away(offers):
    campaign = pl.format("week {}", pl.col("timestamp").dt.week())
    offers.learn(as_csv(weeks(0, 7).with_columns(campaign=campaign)))
    assert offers.learn(as_csv(weeks(7, 8, flipped=True).with_columns(campaign=campaign))).drift
    assert offers.best_action(YOUNG | {"campaign": "next"}) == "b"
