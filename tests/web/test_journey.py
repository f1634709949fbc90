import random

from playwright.sync_api import expect

from tests.web.browsing import button, choose_file, link, press, press_and_confirm, tab_to, tick


def campaign(seed):
    """`gift` pays in the shop and `discount` on the phone. `spend` is an outcome too."""
    draw, lines = random.Random(seed), ["place,offer,bought,spend"]
    for _ in range(1_500):
        place, offer = draw.choice(["shop", "phone"]), draw.choice(["gift", "discount"])
        bought = int(draw.random() < (0.9 if (place == "shop") == (offer == "gift") else 0.1))
        lines.append(f"{place},{offer},{bought},{25 * bought}")
    return "\n".join(lines).encode()


def test_an_analyst_uploads_reads_the_verdict_decides_and_rolls_back(server, page, watcher):
    policy = server.policy()
    watcher.allow(404)  # the page learns from it that the policy is new

    page.goto(f"{server.url}/ui/upload")  # the start page reloads whenever another test's training ends
    page.get_by_label("Policy", exact=True).fill(policy.name)
    page.keyboard.press("Tab")
    choose_file(page, campaign(seed=1))
    expect(page.locator("#first-rows th")).to_have_text(["place", "offer", "bought", "spend"])
    press(page, "Upload and train")
    expect(page.locator("#findings")).to_have_text("Choose the column that holds the action.")
    page.get_by_label("Action", exact=True).select_option("offer")
    page.get_by_label("Reward", exact=True).select_option("bought")
    expect(page.locator("#findings")).to_contain_text("'spend' looks like an outcome")
    tick(page, "Leave out spend")
    expect(page.locator("#findings")).to_be_empty()
    press(page, "Upload and train")
    expect(page.locator("#stage")).to_have_text("Training has finished")
    assert policy.status()["settings"]["columns"]["ignore"] == ["spend"]

    link(page, "Open the policy").click()
    evaluation = policy.get("/models/1")["evaluation"]
    assert evaluation["verdict"] == "better"
    expect(page.locator(".verdict")).to_have_text(evaluation["summary"])
    shown = [float(figure) for figure in page.locator(".estimate").all_inner_texts()]
    for figure, name in zip(shown, ("logged_value", "policy_value", "gain"), strict=True):
        assert abs(figure - evaluation[name]["estimate"]) <= 0.005
    expect(page.locator(".features tbody th")).to_have_text(["place"])

    link(page, "Try it").click()
    expect(page.locator("#choice")).not_to_be_empty()
    for place, best in [("shop", "gift"), ("phone", "discount")]:
        page.get_by_label("place").select_option(place)
        expect(page.locator("#choice")).to_have_text(best)
    assert page.evaluate("Chart.getChart(document.querySelector('canvas')).data.labels") == ["✓ discount", "gift"]

    link(page, "Upload records").click()
    choose_file(page, campaign(seed=2))
    expect(page.get_by_label("Leave out spend")).to_be_checked()
    press(page, "Upload and train")
    expect(page.locator("#stage")).to_have_text("Training has finished")
    link(page, "Open the policy").click()
    link(page, "Versions").click()
    assert policy.decide({"place": "shop"})["model_version"] == 2
    press_and_confirm(page, "Roll back to 1")
    expect(page.locator("#outcome")).to_have_text("Version 1 is live and pinned.")
    expect(page.get_by_text("Version 2 is held back")).to_be_visible()
    expect(button(page, "Promote 2")).to_be_visible()
    assert policy.decide({"place": "shop"})["model_version"] == 1

    press_and_confirm(page, "Unpin")
    expect(page.locator("#outcome")).to_have_text("No version is pinned now.")
    assert policy.decide({"place": "shop"})["model_version"] == 2


def test_the_keyboard_alone_changes_settings_and_deletes_a_policy(server, page, watcher):
    policy = server.policy(promotion="manual", baseline_action="none")
    watcher.allow(422)
    page.goto(f"{server.url}/ui/policies/{policy.name}")
    tab_to(page, link(page, "Settings"))
    with page.expect_navigation():
        page.keyboard.press("Enter")

    tab_to(page, page.get_by_label("Baseline action"))
    page.keyboard.press("Delete")
    page.keyboard.press("Shift+Tab")
    page.keyboard.type("7\n")
    expect(page.get_by_role("alert")).to_contain_text("Exploration: it must be below 1.")
    expect(page.get_by_label("Exploration")).to_have_attribute("aria-invalid", "true")
    policy.request("PATCH", json={"promotion": "proven"})  # somebody else's change, which must survive
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("0.05\n")
    expect(page.get_by_text("The settings were saved.")).to_be_focused()
    settings = policy.status()["settings"]
    assert (settings["exploration"], settings["baseline_action"], settings["promotion"]) == (0.05, None, "proven")

    tab_to(page, button(page, "Delete the policy"))
    page.keyboard.press("Enter")
    expect(button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(button(page, "Delete the policy")).to_be_focused()
    assert policy.request("GET").status_code == 200
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#outcome")).to_have_text(f"The policy {policy.name} was deleted.")
    assert policy.request("GET").status_code == 404


def test_only_its_own_control_changes_how_models_are_judged(server, page):
    policy = server.policy(holdout=0.3)

    def saved(change):
        page.goto(f"{server.url}/ui/policies/{policy.name}/settings")
        change()
        with page.expect_navigation():
            button(page, "Save settings").click()
        settings = policy.status()["settings"]
        return settings["judge_on"], settings["holdout"]

    share, judge_on = page.get_by_label("Held-out share"), page.get_by_label("Judge the model on")
    assert saved(lambda: share.fill("")) == ("holdout", 0.15)
    assert saved(lambda: (share.fill("0.2"), judge_on.select_option("all"))) == ("all", 0.15)
    assert saved(lambda: page.get_by_label("Seed").fill("3")) == ("all", 0.15)
    expect(share).to_be_disabled()
