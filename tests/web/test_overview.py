"""The overview describes what is served, in figures that do not mislead."""

import random
from collections import Counter

import pytest
from playwright.sync_api import expect

from tests.support.processes import ok
from tests.support.records import PHONE, SHOP, mixed, repeated, two_places
from tests.web.reading import chart_data, number, open_tab, region, rows_of, tile


def shares_shown(page):
    return {action: number(served) for action, _, served, *_ in rows_of(page.locator("#shares"))}


def shares_served(policy, contexts):
    answers = ok(policy.post("/decide/batch", json={"requests": [{"context": each} for each in contexts]}))["decisions"]
    return {action: count / len(answers) for action, count in Counter(each["action"] for each in answers).items()}


def test_it_says_who_gets_what_under_exploration_a_control_group_and_a_catalogue(server, page):
    """The best action of a place earns 1, `letter` 0.4 in both, and the other 0."""
    letters = repeated(200, "letter", 0.4, SHOP) + repeated(200, "letter", 0.4, PHONE)
    policy = server.policy(baseline_action="letter").learn(mixed(two_places(800) + letters))
    open_tab(page, server, policy)
    who = region(page, "Who gets what")
    assert rows_of(who.locator(".rule")) in (
        [["If place is shop", "gift", "50.0%"], ["Everyone else", "discount", "50.0%"]],
        [["If place is phone", "discount", "50.0%"], ["Everyone else", "gift", "50.0%"]],
    )
    expect(who).to_contain_text("66.7% of decisions change")
    expect(region(page, "Gaps")).to_contain_text("It can miss a small group")

    for settings, words, worth, shares in [
        ({"exploration": 0.5}, "50.0% of decisions explore", 0.6, (0.375, 0.375, 0.25)),
        ({"control_share": 0.2}, "20.0% of decisions are in the control group", 0.56, (0.3, 0.3, 0.4)),
        (
            {"exploration": 0, "control_share": 0, "actions": ["discount", {"id": "letter", "features": {"pages": 2}}]},
            "Nobody gets gift",
            0.7,
            (0, 0.5, 0.5),
        ),
    ]:
        ok(policy.request("PATCH", json=settings))
        policy.wait()
        open_tab(page, server, policy)
        expect(who).to_contain_text(words)
        assert tile(region(page, "Verdict on what is served"), "Expected with") == pytest.approx(worth, abs=0.06)
        expected = dict(zip(("gift", "discount", "letter"), shares, strict=True))
        assert shares_shown(page) == expected
        assert {"gift": 0} | shares_served(policy, [SHOP, PHONE] * 1_500) == pytest.approx(expected, abs=0.06)
    assert {action for _, action, _ in rows_of(who.locator(".rule"))} == {"discount", "letter"}


def test_a_pinned_model_is_judged_again_when_its_baseline_is_cleared(server, page):
    """On the phone the model's best action is one that the log never tried there, so the baseline stands in."""
    log = repeated(300, "gift", 1, SHOP) + repeated(300, "none", 0.9, SHOP)
    log += [each | {"actions": ["gift", "none", "new"]} for each in repeated(600, "none", -1, PHONE)]
    policy = server.policy(baseline_action="none", beta=0).learn(mixed(log))
    ok(policy.request("PUT", "/pin", json={"version": 1}))
    open_tab(page, server, policy)
    assert shares_shown(page)["none"] == 0.5
    expect(region(page, "Verdict").locator(".badge")).to_have_text("Better than the log")

    ok(policy.request("PATCH", json={"baseline_action": None}))
    assert policy.wait()["live_version"] == 1
    assert policy.decide(PHONE, actions=["gift", "none", "new"])["action"] != "none"
    open_tab(page, server, policy)
    assert shares_shown(page)["none"] == 0
    verdict = region(page, "Verdict on what is served")
    expect(verdict).to_contain_text("no baseline")
    expect(verdict.locator(".badge")).to_have_text("The log cannot tell")
    expect(page.get_by_text("The model is better")).to_be_hidden()


def test_a_log_that_gave_each_plan_one_offer_shows_its_gaps_and_no_change(server, page):
    draw, offers = random.Random(0), {"basic": "call", "plus": "mail", "pro": "gift"}
    plans = draw.choices(list(offers), k=6_000)  # more than a report's shares are measured on
    policy = server.policy().learn([{"plan": plan, "action": offers[plan], "reward": draw.random()} for plan in plans])
    open_tab(page, server, policy)
    expect(region(page, "Verdict").locator(".badge")).to_have_text("Same as the log")
    who = region(page, "Who gets what")
    expect(who).to_contain_text("No decision changes.")
    expect(who).to_contain_text("In 100% of contexts the log has evidence for one action at most")
    shares = rows_of(page.locator("#shares"))
    assert [logged for _, logged, *_ in shares] == [served for _, _, served, *_ in shares]
    gaps = rows_of(page.locator("#gaps"))
    untried = {
        (plan, offer) for group, named, _ in gaps for plan in offers if plan in group for offer in named.split(" and ")
    }
    assert untried == {(plan, offer) for plan, own in offers.items() for offer in offers.values() if offer != own}


def test_rare_clicks_among_many_actions_get_a_range_and_not_a_figure(server, page):
    draw = random.Random(1)
    log = [{"action": f"item{draw.randrange(34)}", "reward": int(draw.random() < 0.005)} for _ in range(2_000)]
    policy = server.policy().learn([record | {"context": {}, "propensity": 1 / 34} for record in log])
    judged = policy.get("/models/1")["evaluation"]
    open_tab(page, server, policy)
    expect(page.locator(".verdict")).to_contain_text("it could earn anything from")
    expect(page.locator(".verdict")).to_contain_text(f"against the log's {judged['logged_value']['estimate']:.4f}")
    expect(page.get_by_text(f"about {judged['effective_sample_size']} of the 2,000")).to_be_visible()
    expect(page.get_by_text("Too uncertain for one figure")).to_have_count(2)


def test_the_chart_has_the_models_choices_however_rare(server, page):
    """Fourteen actions are commoner in the log than the model's second and third choices are under the model."""
    log = [each for action in range(14) for each in repeated(100, f"a{action}", int(not action), SHOP)]
    for place, best in [("phone", "second"), ("web", "third")]:
        log += repeated(30, best, 1, {"place": place}) + repeated(30, "a0", 0, {"place": place})
    policy = server.policy().learn(mixed(log))
    open_tab(page, server, policy)
    labels, _ = chart_data(page, "shares")
    assert (len(labels), set(labels[:3])) == (12, {"a0", "second", "third"})


def test_a_policy_with_only_a_cost_speaks_of_costs_and_savings(server, page):
    rows = [f"{place},{crew},{5 + (place[0] != crew[0])}" for place in ("shop", "phone") for crew in ("sue", "pat")]
    policy = server.policy().learn("\n".join(["place,action,minutes", *rows * 100]).encode(), cost="minutes")
    open_tab(page, server, policy)
    verdict = region(page, "Verdict")
    expect(verdict.locator(".verdict")).to_contain_text("it would cost about 5.0")
    shown = [tile(verdict, label) for label in ("Logged cost", "Expected with the model", "Saving")]
    assert shown == pytest.approx([5.5, 5, 0.5], abs=0.02)
    assert [number(row[-1]) for row in rows_of(page.locator("#shares"))] == [5.5, 5.5]
    assert " earn" not in verdict.inner_text()
