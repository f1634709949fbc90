"""From tracked decisions to a trial's answer, a step at a time."""

from datetime import UTC, datetime, timedelta

import pytest

from app.store import leases, removal, tables, trials
from app.store.database import now
from neuralcb.policy.requests import BatchRequest
from tests.support.direct import count_rows, execute
from tests.support.records import SHOP
from tests.workers.test_reward_windows import close_windows, decisions_of, report, track
from workers import reward_windows
from workers.reward_windows import close_due_decisions, forget_old_decisions


@pytest.fixture
def offers(offers):
    return offers.set(baseline_action="gift", control_share=0.5)


def serve(policy, name, count, service=None):
    """One decision for each of the same units, after all that were made before."""
    execute(policy.database, tables.decisions.update().values(decided_at=tables.decisions.c.decided_at - 0.002))
    execute(policy.database, tables.trials.update().values(since=tables.trials.c.since - 0.002))
    requests = [{"context": SHOP, "event_id": f"{name}{unit}", "unit": unit} for unit in range(count)]
    batch = BatchRequest(requests=requests, track=True)
    return (service or decisions_of(policy)).decide_batch(policy.name, batch)["decisions"]


def reward(policy, decisions):
    """The model's group gets 2 more, and twice the spend."""
    rewards = []
    for place, each in enumerate(decisions):
        is_model = each["reason"] != "control"
        rewards.append((each["event_id"], place % 2 + 2.0 * is_model, f'{{"spend":{1.0 + is_model}}}'))
    report(policy, *rewards)


def trial_of(policy):
    while close_due_decisions(policy.database):
        pass
    return policy.status().trial


def counted(policy):
    trial = trial_of(policy)
    return trial.model.records + trial.control.records


def test_a_trial_compares_units_on_rewards_and_outcomes(offers, monkeypatch):
    monkeypatch.setattr(trials, "_STEP", 70)
    for day in "ab":
        reward(offers, serve(offers, day, 120))
    trial = trial_of(offers)
    assert (trial.verdict, trial.warnings, trial.model.units + trial.control.units) == ("better", [], 120)
    assert (trial.model.records, trial.control.records) == (2 * trial.model.units, 2 * trial.control.units)
    assert trial.gain.low < 2 < trial.gain.high
    assert [(each.name, each.verdict, each.model, each.control) for each in trial.outcomes] == [
        ("spend", "better", 2, 1)
    ]
    exported = offers.export()
    assert {(each["reason"], each["outcomes"]["spend"]) for each in exported} == {("baseline", 2), ("control", 1)}


def test_quick_rewards_wait_for_every_earlier_decision(offers, database):
    first, second = serve(offers, "a", 10), serve(offers, "b", 10)
    reward(offers, first[1:] + second)
    assert (counted(offers), offers.status().records) == (0, 19)
    reward(offers, first[:1])
    reward(offers, serve(offers, "c", 10)[1:])
    assert counted(offers) == 20
    close_windows(database)
    assert counted(offers) == 29
    assert "got no reward in time" in offers.status().trial.warnings[0]


def test_a_decision_stays_in_the_trial_whose_settings_made_it(offers, database):
    replica = decisions_of(offers)
    old = serve(offers, "a", 10, replica)
    began = trial_of(offers.set(exploration=0.1, actions=["gift", "call"])).since
    assert offers.set(control_share=0.6).status().trial.since > began
    stale, new = serve(offers, "b", 10, replica), serve(offers, "c", 7)
    reward(offers, old + stale[1:] + new)
    assert (counted(offers), offers.status().records) == (7, 26)
    assert counted(offers.set(baseline_rule="call")) == 0
    assert trial_of(offers.set(control_share=0)) is None
    removal.sweep(database)
    assert [count_rows(database, table) for table in (tables.trials, tables.trial_decisions)] == [0, 0]


def test_a_request_without_an_eligible_baseline_is_left_out_and_holds_nothing_up(offers):
    offers.learn([{"context": SHOP, "action": "call", "reward": 1}])
    track(offers, "answered", "silent", actions=["call"])
    report(offers, ("answered", 1))
    reward(offers, serve(offers, "a", 10))
    assert counted(offers) == 10
    assert "2 of the last 12 tracked decisions had no eligible baseline" in " ".join(offers.status().warnings)
    assert offers.export()[-1]["model_version"] == 1


def test_erased_decisions_leave_the_trial(offers, database):
    reward(offers, serve(offers, "a", 100))
    before = trial_of(offers)
    serve(offers, "whale", 2)
    track(offers, "no unit", timestamp="2020-01-01")
    report(offers, ("whale0", 1e300), ("whale1", 1), ("no unit", 5))
    assert counted(offers) == 103
    execute(database, tables.decisions.update().values(due_at=now() - 1))
    forget_old_decisions(database)
    removal.erase(database, offers.name, event_ids=["whale0", "whale1"], before=None)
    removal.erase(database, offers.name, event_ids=[], before=datetime(2021, 1, 1, tzinfo=UTC))
    assert trial_of(offers).model_dump(exclude={"since", "until"}) == before.model_dump(exclude={"since", "until"})
    removal.erase(database, offers.name, event_ids=[], before=datetime.now(UTC) + timedelta(1))
    assert counted(offers) == count_rows(database, tables.trial_units) == 0
    removal.delete_policy(database, offers.name)
    assert count_rows(database, tables.trials) == 0


def test_catching_up_trains_on_acknowledged_rewards_without_a_refit(offers, database):
    offers.learn([{"context": SHOP, "action": "gift", "reward": number % 2} for number in range(40)])
    leases.catch_up(database, offers.name)
    assert offers.status().training.state == "idle"
    for day, are_records in (("a", False), ("b", True)):
        reward(offers, serve(offers, day, 3))
        if are_records:
            close_due_decisions(database)
            assert offers.status().training.starts_in_seconds > 200
        leases.catch_up(database, offers.name)
        assert offers.status().training.starts_in_seconds == 0
        status = offers.train()
    assert (status.training.state, status.trained_records, status.latest_version) == ("idle", 46, 3)
    assert offers.row().refits_asked == offers.row().generation == 0


def test_a_run_takes_in_every_reward_though_another_thread_closes_some(offers, database, monkeypatch):
    reward(offers, serve(offers, "a", 30))
    as_records = reward_windows._as_records

    def overtaken(due):
        monkeypatch.setattr(reward_windows, "_as_records", as_records)
        close_due_decisions(database)
        return as_records(due)

    monkeypatch.setattr(reward_windows, "_STEP", 10)
    monkeypatch.setattr(reward_windows, "_as_records", overtaken)
    leases.catch_up(database, offers.name)
    assert offers.train().trained_records == 30
