import json
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.processes import ok
from tests.web.browsing import MARKUP, OPERATOR_KEY, button, use_key


def open_try_it(page, guarded, policy, place="shop"):
    use_key(page, guarded, OPERATOR_KEY)
    page.goto(f"{guarded.url}/ui{policy.path}/try")
    expect(page.locator("#choice")).not_to_be_empty()
    page.get_by_label("place").select_option(place)
    expect(page.locator("#curl")).to_contain_text(f'"place":"{place}"')


def request_of_curl(page):
    return json.loads(page.locator("#curl").text_content().partition("-d '")[2].removesuffix("'"))


def numbers_in(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text.replace("−", "-"))]


def test_effects_stand_with_their_intervals_and_the_version_is_named(guarded, places, page):
    places.request("PATCH", json={"baseline_action": "discount"})
    open_try_it(page, guarded, places)
    expect(page.locator("#answered-by")).to_have_text("Version 1 answered.")
    expect(page.locator("#effect")).to_contain_text("Its effect over “discount” is +")
    effect = ok(places.post("/decide", json=request_of_curl(page)))["effect"]
    expected = pytest.approx([effect["estimate"], effect["low"], effect["high"]], abs=0.0051)
    assert numbers_in(page.locator("#effect").inner_text()) == expected
    assert numbers_in(page.locator("#ranking td").first.inner_text()) == expected

    page.get_by_label("Compare with").select_option("gift")
    expect(page.locator("#effect")).to_be_hidden()
    expect(page.locator("#ranking tr").last.locator("td").first).to_contain_text("−")


def test_under_exploration_and_a_control_group_the_page_has_the_chances_of_its_curl_line(guarded, places, page):
    places.request("PATCH", json={"exploration": 0.5, "control_share": 0.2, "baseline_action": "discount"})
    open_try_it(page, guarded, places)
    expect(page.locator("#chance")).to_contain_text("40% of such requests get “gift”")
    expect(page.locator("#curl-chance")).to_contain_text("Each call draws its action")
    expect(page.locator("#ranking td:nth-child(2)")).to_have_text(["40%", "60%"])
    request = request_of_curl(page)
    served = ok(places.post("/decide/batch", json={"requests": [request] * 200}))["decisions"]
    assert {each["action"]: each["probability"] for each in served} == pytest.approx({"gift": 0.4, "discount": 0.6})
    tried = (ok(guarded.http.post(f"/ui{places.path}/try", json=request)) for _ in range(20))
    assert {each["action"] for each in tried} == {"gift"}


def test_a_value_that_the_log_never_had_can_be_sent(guarded, places, page):
    open_try_it(page, guarded, places)
    page.get_by_label("place").select_option(label="Another value…")
    expect(page.get_by_label("place")).to_be_focused()
    page.keyboard.type("market\n")
    expect(page.locator("#decision-warnings")).to_contain_text("market")
    assert request_of_curl(page)["context"] == {"place": "market"}


def test_trying_stores_nothing_even_if_it_is_asked_to(guarded, places):
    ok(guarded.http.post(f"/ui{places.path}/try", json={"context": {}, "track": True, "event_id": "tried"}))
    assert ok(places.post("/rewards", json={"event_id": "tried", "reward": 1}))["items"][0]["status"] == "unknown"


def test_the_curl_line_reaches_curl_unchanged_and_without_the_key(guarded, awkward, page):
    use_key(page, guarded, OPERATOR_KEY)
    page.goto(f"{guarded.url}/ui{awkward.path}/try")
    expect(page.locator("#choice")).to_have_text(MARKUP)
    line = page.locator("#curl").text_content()
    assert OPERATOR_KEY not in line
    assert line.replace("\n", "").isprintable()

    script = 'curl() { printf "%s\\0" "$@"; }\n' + line
    printed = subprocess.run(["/bin/sh", "-c", script], env={"NEURALCB_API_KEY": "k"}, capture_output=True, text=True)
    *arguments, body, _ = printed.stdout.split("\0")
    assert arguments == [f"{guarded.url}{awkward.path}/decide", "-H", "Authorization: Bearer k", "-d"]
    assert json.loads(body) == {"context": awkward.export()[0]["context"], "top": 3, "versus": MARKUP}


def test_edited_fields_keep_their_types_and_their_nesting(guarded, awkward, page):
    use_key(page, guarded, OPERATOR_KEY)
    page.goto(f"{guarded.url}/ui{awkward.path}/try")
    expect(page.locator("#ranking tr").last).to_contain_text("rare Barely tried")
    page.get_by_label("address.city").select_option("w" * 150)
    page.get_by_label(MARKUP).first.select_option("")
    page.get_by_label("__proto__").fill("2")
    page.get_by_label("tags").fill("c, d")
    page.get_by_label("Eligible actions").fill("rare | new")
    page.get_by_label("vector").fill("2, x")
    button(page, "Decide").click()
    expect(page.get_by_role("alert")).to_have_text("vector takes numbers, separated by commas.")
    with page.expect_request("**/try") as sent:
        page.get_by_label("vector").fill("2, 0")
        button(page, "Decide").click()
    context = {"address": {"city": "w" * 150}, "__proto__": 2, "tags": ["c", "d"], "vector": [2, 0]}
    assert sent.value.post_data_json == {"context": context, "actions": ["rare", "new"], "top": 2, "versus": MARKUP}
    expect(page.locator("#choice")).to_have_text("rare")
    expect(page.locator("#decision-warnings")).to_contain_text("is missing")
