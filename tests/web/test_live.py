"""The page of a policy in service."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.processes import ok
from tests.support.records import PHONE, SHOP, two_places
from tests.support.waiting import eventually
from tests.web.browsing import sideways_overflow
from tests.web.reading import chart_data, number, open_tab, region, rows_of, tile


def test_it_follows_a_trial_and_shows_where_rewards_fall_short_of_predictions(server, page):
    """The model expects 1 of its choices. A gift then earns that, and a discount only every other time."""
    policy = server.policy("on-trial", baseline_action="gift", promotion="manual").learn(two_places())
    ok(policy.request("PUT", "/pin", json={"version": 1}))
    open_tab(page, server, policy, "/live")
    expect(region(page, "The trial")).to_contain_text("No trial is running")
    expect(region(page, "Predicted against")).to_contain_text("nothing to compare yet")
    expect(region(page, "Drift").locator(".badge")).to_have_text("None found")

    ok(policy.request("PATCH", json={"control_share": 0.5}))
    contexts = [SHOP, PHONE] * 200
    for day in range(3):
        # With the policy's name, a unit settles who is in the control group, so no run differs.
        requests = [{"context": context, "unit": f"{day}-{row}"} for row, context in enumerate(contexts)]
        body = {"requests": requests, "track": True}
        decisions = ok(policy.post("/decide/batch", json=body))["decisions"]
        rewards = [
            {"event_id": each["event_id"], "reward": context == SHOP or (each["action"] == "discount" and row % 4 == 1)}
            | {"outcomes": {"returns": int(each["action"] == "discount")}}
            for row, (context, each) in enumerate(zip(contexts, decisions, strict=True))
        ]
        ok(policy.post("/rewards", json=rewards))
    policy.decide(SHOP, track=True)  # its reward may still come, so it counts nowhere
    eventually(lambda: sum(policy.get("/trial")[group]["records"] for group in ("model", "control")) == 1_200)
    trial = policy.get("/trial")

    page.set_viewport_size({"width": 360, "height": 700})
    open_tab(page, server, policy, "/live")
    shown = region(page, "The trial")
    expect(shown.locator(".lead")).to_have_text(trial["summary"])
    assert tile(shown, "Control group's reward") == pytest.approx(trial["control"]["value"], abs=0.006)
    assert [row[3] for row in rows_of(page.locator("#course"))] == ["400", "800", "1,200"]
    assert chart_data(shown, "course")[1][-1]["y"] == pytest.approx(trial["gain"]["estimate"])
    assert [(row[0], row[-1]) for row in rows_of(shown.locator(".outcomes"))] == [("returns", "Higher")]

    predictions = region(page, "Predicted against")
    expect(predictions).to_contain_text("From the newest 1,200 tracked decisions")
    _, [action, _, predicted, realised, standing] = rows_of(predictions.locator("table").first)
    assert (action, standing) == ("discount", "Below")
    assert (number(predicted), number(realised)) == pytest.approx((1, 0.5), abs=0.15)
    assert sideways_overflow(page) == 0

    open_tab(page, server, policy, "/report")
    expect(region(page, "The trial").locator(".lead")).to_have_text(trial["summary"])
    expect(region(page, "Who gets what")).to_contain_text("are of the 200 records that this version knows")


def test_it_shows_drift_once_and_what_the_catalogue_offers(server, page):
    draw, start = random.Random(0), datetime(2025, 1, 1, tzinfo=UTC)
    log = []
    for hour in range(3_000):
        action, best = draw.choice(["gift", "discount"]), "gift" if hour < 2_400 else "discount"
        time = (start + timedelta(hours=hour)).isoformat()
        log.append({"context": SHOP, "action": action, "reward": draw.gauss(action == best, 0.3), "timestamp": time})
    catalogue = ["gift", {"id": "voucher", "features": {"pct": 5}, "cost": 3}]
    policy = server.policy(actions=catalogue).learn(log)
    gifts = sum(record["action"] == "gift" for record in log)
    open_tab(page, server, policy, "/live")
    expect(region(page, "Drift")).to_contain_text(policy.status()["drift"]["summary"])
    expect(page.get_by_text("the actions have not worked as they did before")).to_have_count(1)
    assert rows_of(page.locator("#offered")) == [["gift", "–", f"{gifts:,}"], ["voucher Never tried pct: 5", "3", "0"]]
    expect(region(page, "The catalogue")).to_contain_text("In the log, but not on offer: discount.")
