"""From a trained policy to a plan, a send list and a report."""

import csv
import io
import random
import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from app.services import keys
from neuralcb import limits
from tests.records.reader import ndjson
from tests.support.processes import ok, refusal
from tests.support.records import members_by_day
from tests.support.waiting import eventually
from tests.web.browsing import MARKUP, button, link, sideways_overflow, use_key
from tests.web.reading import chart_data, number, open_tab, read_through, region, rows_of, tile

CUSTOMERS = limits.BATCH_ITEMS + 2_000


@pytest.fixture(scope="module")
def calls(server):
    """A call pays in the north and harms in the south, and brings complaints everywhere."""
    draw, lines = random.Random(0), ["region,age,offer,kept,complaints"]
    for _ in range(1_600):
        area, offer = draw.choice(["north", "south"]), draw.choice(["call", "none"])
        chance = 0.4 + (offer == "call") * (0.5 if area == "north" else -0.3)
        complaints = int(draw.random() < 0.05 + 0.4 * (offer == "call"))
        lines.append(f"{area},{draw.randint(20, 69)},{offer},{int(draw.random() < chance)},{complaints}")
    return server.policy().learn("\n".join(lines).encode(), action="offer", reward="kept", outcomes="complaints")


@pytest.fixture(scope="module")
def members(server):
    return server.policy().learn(members_by_day(), timestamp="day")


def ask(page, name):
    button(page, name).click()
    read_through(page)


def send_list(page, content, name="customers.csv"):
    page.get_by_label("List of customers").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
    ask(page, "Make the send list")


def downloaded(page):
    with page.expect_download() as download:
        link(page, "Download the send list").click()
    return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))


def test_a_rule_from_pickers_is_compared_by_group_and_by_outcome(server, calls, page):
    page.set_viewport_size({"width": 360, "height": 700})
    open_tab(page, server, calls, "/plan")
    page.get_by_label("Judge", exact=True).select_option(label="A rule of my own")
    builder = page.get_by_role("group", name="The rule to judge", exact=True)
    builder.get_by_label("Feature").select_option("region")
    builder.get_by_label("then give").select_option("call")
    builder.get_by_label("Everyone else gets").select_option("none")
    ask(page, "Compare")
    expect(page.get_by_role("alert")).to_have_text("Choose a value of “region”.")
    builder.get_by_label("north").check()
    button(builder, "Add a condition").click()
    builder.get_by_label("Feature").last.select_option("age")
    builder.get_by_label("at least").fill("40")
    builder.get_by_label("and below").fill("30")
    ask(page, "Compare")
    expect(page.get_by_role("alert")).to_contain_text("The range of “age” is empty")
    builder.get_by_label("and below").fill("")
    page.get_by_label("Against", exact=True).select_option(label="Always none")
    page.get_by_label("In groups by").select_option("region")
    ask(page, "Compare")

    rule = [{"when": {"region": "north", "age": {"from": 40}}, "action": "call"}, {"action": "none"}]
    expected = ok(calls.post("/compare", json={"rule": rule, "against": "none", "by": "region"}))
    answer = page.locator("#comparison-answer")
    expect(answer.locator(".lead")).to_have_text(expected["summary"])
    assert rows_of(answer.locator(".rule")) == [
        ["If region is north and age is at least 40", "call"],
        ["Everyone else", "none"],
    ]
    groups = {name: (number(gain), verdict) for name, _, gain, verdict in rows_of(answer.locator(".groups"))}
    assert groups == {"north": (pytest.approx(0.3, abs=0.06), "Better"), "south": (0, "No difference")}
    [[outcome, change, verdict]] = rows_of(answer.locator(".outcomes"))
    assert (outcome, number(change), verdict) == ("complaints", pytest.approx(0.12, abs=0.04), "Higher")
    assert sideways_overflow(page) == 0

    page.reload()
    expect(answer.locator(".lead")).to_have_text(expected["summary"])
    expect(builder.get_by_label("at least")).to_have_value("40")
    builder.get_by_label("Another value").fill("nort")
    expect(answer).to_have_class(re.compile("stale"))
    page.get_by_label("Measured by").select_option("complaints")
    ask(page, "Compare")
    expect(answer.locator(".lead")).to_contain_text("raises 'complaints'")
    expect(answer.locator(".notice").first).to_contain_text("Line 1 of the rule: In no record is 'region' 'nort'.")

    # The service knows the model's own rule again only if the pickers left it unchanged.
    button(page, "Start from the model's rule").click()
    ask(page, "Compare")
    expect(answer).to_contain_text("The rule was drawn from these very records")


def test_a_lists_times_and_dates_are_read_in_its_own_order(server, members):
    def answer_to(*rows):
        return server.http.post(f"/ui{members.path}/plan/send-list", content="\n".join(["Day;joined", *rows]))

    def sent(*rows):
        lines = answer_to(*rows).raise_for_status().text.partition("\n\ufeff")[2].splitlines()
        return [(row["Day"], row["joined"], row["action"]) for row in csv.DictReader(lines)]

    assert sent("25.01.2025;15.01.2025", "01.07.2025;16.01.2025") == [
        ("25.01.2025", "15.01.2025", "gift"),
        ("01.07.2025", "16.01.2025", "none"),
    ]
    assert sent("06/25/2025;01/06/2025", "06/25/2025;06/01/2025") == [
        ("06/25/2025", "01/06/2025", "none"),
        ("06/25/2025", "06/01/2025", "gift"),
    ]
    assert "Line 3" in refusal(answer_to("25.01.2025;15.01.2025", "soon;15.01.2025"), 422)
    assert "day or month" in refusal(answer_to("01.07.2025;05.01.2025"), 422)


def test_a_lists_contexts_may_hold_its_times_and_renamed_dates(server):
    policy = server.policy().learn(
        members_by_day().replace(b"joined", b"since"), timestamp="day", rename="since:joined"
    )
    rows = ({"context": {"day": "2025-07-01", "since": day}} for day in ("01/06/2025", "06/01/2025", "06/20/2025"))
    answer = server.http.post(f"/ui{policy.path}/plan/send-list", content=ndjson(*rows)).raise_for_status()
    sent = csv.DictReader(answer.text.partition("\n\ufeff")[2].splitlines())
    assert [(row["action"], row["warnings"]) for row in sent] == [("none", ""), ("gift", ""), ("gift", "")]


def test_a_rule_on_dates_is_compared_and_saved_as_the_baseline(server, members, page):
    open_tab(page, server, members, "/plan")
    page.get_by_label("Judge", exact=True).select_option(label="A rule of my own")
    builder = page.get_by_role("group", name="The rule to judge", exact=True)
    button(builder, "Save as the baseline").click()
    expect(page.get_by_role("alert")).to_have_text("Give the range of “joined” a start or an end.")
    builder.get_by_label("and below").fill("100")
    builder.get_by_label("then give").select_option("gift")
    button(builder, "Add a line").click()
    builder.get_by_label("Test").last.select_option(label="is in a period")
    builder.get_by_label("on or after").fill("2024-10-01")
    builder.get_by_label("then give").last.select_option("gift")
    builder.get_by_label("Everyone else gets").select_option("none")
    ask(page, "Compare")
    ranges = [{"below": "100 days"}, {"from": "2024-10-01"}]
    rule = [*({"when": {"joined": each}, "action": "gift"} for each in ranges), {"action": "none"}]
    page.reload()  # so that the pickers are filled from the rule
    expect(page.locator("#comparison-answer .lead")).to_have_text(
        ok(members.post("/compare", json={"rule": rule}))["summary"]
    )
    read_through(page)

    dialog = page.get_by_role("dialog")
    button(builder, "Save as the baseline").click()
    button(dialog, "Cancel").click()
    assert members.status()["settings"]["baseline_rule"] is None
    button(builder, "Save as the baseline").click()
    button(dialog, "Save as the baseline").click()
    expect(page.locator("#outcome")).to_have_text("The rule is now the baseline.")
    expect(page.locator("#baseline-rule li")).to_have_count(3)
    assert members.wait()["settings"]["baseline_rule"] == rule


def test_a_budget_gives_a_curve_a_send_list_and_a_report(server, calls, page):
    open_tab(page, server, calls, "/plan")
    page.get_by_label("Budget", exact=True).fill("6000")
    ask(page, "Show the gain")
    expect(page.get_by_role("alert")).to_contain_text("A budget needs costs.")
    page.get_by_label("Cost of call").fill("2")
    page.get_by_label("Customers on the list").fill(str(CUSTOMERS))
    ask(page, "Show the gain")
    question = {"costs": {"call": 2}, "budget": 6_000, "list_size": CUSTOMERS, "against": "none"}
    expected, answer = ok(calls.post("/compare", json=question)), page.locator("#budget-answer")
    assert tile(answer, "Gain for the whole list") == pytest.approx(expected["total_gain"]["estimate"], abs=0.5)
    assert tile(answer, "It would spend") == pytest.approx(6_000, rel=0.01)
    drawn = [(point["x"], point["y"]) for point in chart_data(answer, "curve")[1]]
    assert drawn == [(point["budget"], point["gain"]["estimate"] * CUSTOMERS) for point in expected["curve"]]

    # Longer than a batch, and only its second half is worth calling. It is written as a German spreadsheet would.
    rows = [f"=cmd{row};{'north' if row >= CUSTOMERS / 2 else 'south'};40,5;Zoë" for row in range(CUSTOMERS)]
    send_list(page, "\n".join(["Customer;Region;Age;Name", *rows]).encode())
    expect(page.locator("#list-answer")).to_contain_text("The list costs 6,000, of a budget of 6,000.")
    expect(page.locator("#list-answer .notice")).to_have_count(0)
    sent = downloaded(page)
    assert [row["Customer"] for row in sent] == [f"'=cmd{row}" for row in range(CUSTOMERS)]
    assert {(row["Age"], row["Name"]) for row in sent} == {("40,5", "Zoë")}
    counts = Counter((row["Region"], row["action"]) for row in sent)
    assert counts == {("south", "none"): 6_000, ("north", "none"): 3_000, ("north", "call"): 3_000}
    assert all(float(row["effect_low"]) > 0 for row in sent if row["action"] == "call")
    page.get_by_label("Budget", exact=True).fill("10")
    expect(link(page, "Download the send list")).to_have_count(0)

    link(page, "Report").click()
    expect(button(page, "Print, or save as PDF")).to_be_enabled()
    page.emulate_media(media="print")
    read_through(page)
    expect(region(page, "The plan")).to_contain_text("A list of 12,000, with a budget of 6,000, against always none")
    for name in ("Verdict", "Who gets what", "Gaps in the log", "How to read this"):
        expect(region(page, name)).to_be_visible()
    expect(page.locator("a:visible, button:visible, summary:visible")).to_have_count(0)
    expect(page.locator("canvas:visible")).to_have_count(3)


def test_a_list_that_does_not_fit_is_refused_or_doubted(server, calls, page, watcher):
    watcher.allow(422)
    open_tab(page, server, calls, "/plan")
    answer = page.locator("#list-answer")
    for content, words in [
        (b"colour,size\nred,1\n", "The file has none of the model's features"),
        (b"region,age\nnorth,30\nsouth,30,1,2\n", "line 3"),
        (b"region,age\n", "no row below it"),
    ]:
        send_list(page, content)
        expect(answer.get_by_role("alert")).to_contain_text(words, ignore_case=True)
    send_list(page, b'{"context": {"age": 30}, "id": 7}\n', "customers.ndjson")
    expect(answer).to_contain_text("The file lacks region, which the model uses.")
    assert [row["id"] for row in downloaded(page)] == ["7"]

    for action in ("call", "none"):
        page.get_by_label(f"Cost of {action}").fill("1")
    page.get_by_label("Budget", exact=True).fill("1")
    send_list(page, b"region,age\nnorth,30\nsouth,30\n")
    expect(answer.get_by_role("alert")).to_contain_text("budget")
    ask(page, "Show the gain")
    expect(page.locator("#budget-answer").get_by_role("alert")).to_contain_text("The limits cannot be met")


def test_a_send_list_follows_the_policys_units_eligible_actions_and_control_group(server, calls):
    settings = {"baseline_action": "none", "control_share": 0.3}
    columns = {"unit": "Customer", "actions": "allowed", "rename": {"area": "region"}}
    policy = server.policy(**settings).learn([{**record, "outcomes": None} for record in calls.export()[:600]])
    ok(policy.request("PATCH", json={"columns": columns}))
    policy.wait()
    allowed = ["call|none", "none"] * 50
    content = "\n".join(["customer,area,age,allowed", *(f"c{row},north,40,{own}" for row, own in enumerate(allowed))])
    answer = server.http.post(f"/ui{policy.path}/plan/send-list", content=content).raise_for_status()
    sent = csv.DictReader(answer.text.partition("\n\ufeff")[2].splitlines())
    context = {"region": "north", "age": 40}
    requests = [{"context": context, "unit": f"c{row}", "actions": own.split("|")} for row, own in enumerate(allowed)]
    decided = ok(policy.post("/decide/batch", json={"requests": requests}))["decisions"]
    assert [(row["action"], row["reason"]) for row in sent] == [(each["action"], each["reason"]) for each in decided]
    assert len({(each["action"], each["reason"]) for each in decided}) == 3


def test_a_read_key_may_plan_and_only_a_decide_key_gets_a_send_list(guarded, guarded_database, awkward, page):
    reader, decider = (keys.create(guarded_database, f"plans-{role}", [role], None) for role in ("read", "decide"))

    def post(route, key, content):
        return guarded.http.post(
            f"/ui{awkward.path}/plan/{route}", content=content, headers={"Authorization": f"Bearer {key}"}
        )

    customers = b"address.city\nOslo\n"
    eventually(lambda: post("send-list", decider, customers).is_success)
    refusal(post("send-list", reader, customers), 403)
    refusal(post("comparison", decider, b"{}"), 403)

    use_key(page, guarded, reader)
    open_tab(page, guarded, awkward, "/plan")
    expect(region(page, "Make the send list")).to_contain_text("Your key may not ask for decisions.")
    page.get_by_label("Judge", exact=True).select_option(label="A rule of my own")
    button(page, "Start from the model's rule").click()
    expect(button(page, "Save as the baseline")).to_have_count(0)
    page.get_by_label("Against", exact=True).select_option(label=f"Always {MARKUP}")
    page.get_by_label("In groups by").select_option(MARKUP)
    ask(page, "Compare")
    assert MARKUP in [name for name, *_ in rows_of(page.locator(".groups"))]
    assert page.locator(".injected").count() == 0
