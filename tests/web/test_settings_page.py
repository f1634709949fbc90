"""Settings, and what the Versions page says of them."""

import pytest
from playwright.sync_api import expect

from tests.support.processes import ok
from tests.support.waiting import eventually
from tests.web.browsing import MARKUP, OPERATOR_KEY, button, use_key


@pytest.fixture
def open_page(guarded, page, watcher):
    watcher.allow(422)
    use_key(page, guarded, OPERATOR_KEY)
    return lambda policy, tab="settings": page.goto(f"{guarded.url}/ui{policy.path}/{tab}")


def save(page):
    with page.expect_navigation():
        button(page, "Save settings").click()
    expect(page.locator("#outcome")).to_have_text("The settings were saved.")


def test_after_enter_an_error_is_in_view_and_in_plain_words(guarded, open_page, page):
    page.set_viewport_size({"width": 360, "height": 600})
    open_page(policy := guarded.policy(seed=1))
    page.get_by_label("Reward window").fill("400")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Nothing was saved. Reward window: it must be at most 366 days.")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(page.locator(".fault")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Reward window")).to_be_focused()

    page.get_by_label("Unit of the window").select_option(label="minutes")
    save(page)
    assert policy.status()["settings"]["reward_window_seconds"] == 400 * 60
    expect(page.get_by_label("Reward window")).to_have_value("400")


def test_a_trial_is_begun_and_the_baseline_rule_is_read_and_removed(places, open_page, page):
    open_page(places)
    page.get_by_label("Control group", exact=True).fill("0.1")
    expect(page.locator("#no-baseline")).to_be_visible()
    page.get_by_label("Baseline action").fill("gift")
    expect(page.locator("#no-baseline")).to_be_hidden()
    page.get_by_label("Half-life").fill("30")
    save(page)
    status = places.status()
    assert status["trial"]["since"]
    assert (status["settings"]["control_share"], status["settings"]["half_life_days"]) == (0.1, 30)

    rule = [{"when": {"place": "shop"}, "action": "gift"}, {"action": "discount"}]
    ok(places.request("PATCH", json={"baseline_rule": rule}))
    open_page(places)
    expect(page.locator("#baseline-rule li")).to_have_text(["if place is shop: gift", "otherwise: discount"])
    page.get_by_label("Remove this rule").check()
    save(page)
    assert places.status()["settings"]["baseline_rule"] is None


def test_what_is_typed_before_the_script_has_come_is_saved(guarded, page):
    policy = guarded.policy(seed=1)
    use_key(page, guarded, OPERATOR_KEY)
    held = []
    page.route("**/settings/main.js", lambda route: held.append(route), times=1)
    page.goto(f"{guarded.url}/ui{policy.path}/settings", wait_until="commit")
    page.get_by_label("Exploration").fill("0.2")
    page.get_by_label("Unit of the window").select_option(label="minutes")
    eventually(lambda: page.title() and held)  # Playwright hears of a request only while it is being called
    held[0].continue_()
    page.wait_for_load_state()
    minutes = int(page.get_by_label("Reward window").input_value())
    save(page)
    settings = policy.status()["settings"]
    assert (settings["exploration"], settings["reward_window_seconds"]) == (0.2, 60 * minutes)


def test_the_catalogue_is_edited_and_keeps_its_actions_features(places, open_page, page):
    new = {"id": MARKUP, "features": {"size": 3}}
    ok(places.request("PATCH", json={"actions": [new, "gift"]}))
    open_page(places)
    button(page, "Add those of the log").click()
    expect(page.locator(".offer")).to_have_count(3)
    page.get_by_label("Its cost").last.fill("-2")
    button(page, "Save settings").click()
    expect(page.locator(".offer").last.locator(".fault")).to_have_text("It must be at least 0.")
    page.get_by_label("Its cost").last.fill("2.5")
    button(page, "Remove").nth(1).click()
    save(page)
    assert places.status()["settings"]["actions"] == [new, {"id": "discount", "cost": 2.5}]

    for _ in range(2):
        button(page, "Remove").first.click()
    save(page)
    assert places.status()["settings"]["actions"] is None


def test_under_manual_promotion_unpin_promises_no_newer_model(places, open_page, page):
    ok(places.request("PATCH", json={"promotion": "manual"}))
    ok(places.request("PUT", "/pin", json={"version": 1}))
    open_page(places, "versions")
    button(page, "Unpin").click()
    expect(page.locator("#consequence")).to_have_text("Version 1 stays live all the same, until you promote another.")
    button(page.get_by_role("dialog"), "Unpin").click()
    expect(page.locator("#outcome")).to_have_text("No version is pinned now.")
    assert places.status()["live_version"] == 1


def test_a_question_that_follows_a_dismissed_one_at_once_gets_its_own_answer(guarded, open_page, page, watcher):
    open_page(policy := guarded.policy(seed=1))
    button(page, "Delete the policy").click()
    # In one task, so that the second question is open when the browser tells of the first one's end.
    button(page, "Train again").evaluate(
        """(second) => new Promise((resolve) => {
          const dialog = document.querySelector("dialog");
          dialog.addEventListener("close", () => resolve());
          dialog.close();
          second.click();
        })"""
    )
    watcher.allow(409)
    with page.expect_request(f"**{policy.path}/train"):
        button(page.get_by_role("dialog"), "Train again").click()
    assert [request.method for request in watcher.requests if request.method == "DELETE"] == []
