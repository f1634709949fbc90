import csv
import io
import json
from pathlib import Path

import pytest

from app.services.lists.decision_files import as_spreadsheet_text
from tests.client.flaky_proxy import FlakyProxy, refuse, relay, rewrite
from tests.support.records import members_by_day, two_places
from tests.support.workbooks import workbook


def write_contexts(count, last_line=""):
    rows = (f"{place:05},{('shop', 'phone')[place % 2]}\n" for place in range(count))
    Path("contexts.csv").write_text("id,place\n" + "".join(rows) + last_line)
    return "contexts.csv"


def rows_in(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_one_decision(command, places):
    decide = ("decide", "-p", places.name)
    assert command(*decide, '{"place": "shop"}', "--top", 2).out.splitlines()[0] == "gift"
    only = json.loads(command(*decide, '{"place": "shop"}', "--actions", "discount", "--json").out)
    assert only == places.decide({"place": "shop"}, actions=["discount"])
    ran = command(*decide, "{place: shop}")
    assert (ran.code, "not JSON" in ran.err) == (1, True)


def test_a_file_is_decided_in_order_by_one_version(command, server, policy):
    policy.learn(two_places()).post("/train")
    policy.wait()
    with FlakyProxy(server.url) as proxy:
        proxy.faults = [relay, relay, rewrite(lambda _: policy.request("PUT", "/pin", json={"version": 1}))]
        arguments = ("-p", policy.name, "--keep", "id", "-o", "out.csv", "--url", proxy.url)
        ran = command("decide", write_contexts(2500), *arguments)
    assert (ran.code, ran.out, policy.status()["live_version"]) == (0, "", 1)
    assert "2,500 decisions from version 2" in ran.err
    assert [
        (r["id"], r["action"], r["model_version"], r["warnings"]) for r in rows_in(Path("out.csv").read_text())
    ] == [(f"{place:05}", ("gift", "discount")[place % 2], "2", "") for place in range(2500)]


@pytest.mark.parametrize("output", [("-o", "out.csv"), ()], ids=["file", "stdout"])
def test_a_failure_midway_writes_nothing(command, server, places, output):
    Path("out.csv").write_text("yesterday")
    with FlakyProxy(server.url) as proxy:
        proxy.faults = [relay, relay, relay, refuse(500)]
        ran = command("decide", write_contexts(1500), "-p", places.name, "--url", proxy.url, *output)
    assert (ran.code, ran.out, len(proxy.requests)) == (1, "", 4)
    assert Path("out.csv").read_text() == "yesterday"
    assert sorted(path.name for path in Path().iterdir()) == ["contexts.csv", "out.csv"]


def test_the_logs_column_of_units_is_the_files_too(command, server, policy):
    rows = (
        f"c{row},{each['context']['place']},{each['action']},{each['reward']}" for row, each in enumerate(two_places())
    )
    server.policy(policy.name, baseline_action="gift", control_share=0.5)
    policy.learn("\n".join(["Customer,place,action,reward", *rows]).encode(), unit="Customer")
    Path("list.csv").write_text("customer,place\n" + "".join(f"c{row},phone\n" for row in range(60)))
    decide = ("decide", "list.csv", "-p", policy.name)
    named, unasked = command(*decide, "--unit", "customer"), command(*decide)
    assert (unasked.out, "warnings" in unasked.err) == (named.out, False)
    assert [row["reason"] for row in rows_in(command(*decide, "--keep", "CUSTOMER").out)] == [
        row["reason"] for row in rows_in(named.out)
    ]
    with FlakyProxy(server.url) as proxy:
        proxy.faults = [refuse(403)]
        assert len(rows_in(command(*decide, "--url", proxy.url).out)) == 60
    Path("list.csv").write_text("place\nphone\n")
    assert len(rows_in(command(*decide).out)) == 1


def test_a_named_column_of_times_may_be_written_as_in_a_log(command, server, policy):
    server.policy(
        policy.name, baseline_rule=[{"when": {"joined": {"below": "30 days"}}, "action": "new"}, {"action": "old"}]
    )
    Path("list.csv").write_text("day,joined\n25.01.2025,2025-01-01\n01.07.2025,2025-01-01\n")
    ran = command("decide", "list.csv", "-p", policy.name, "--timestamp", "day")
    assert [row["action"] for row in rows_in(ran.out)] == ["new", "old"]
    Path("list.ndjson").write_text('{"context": {"day": "25.01.2025", "joined": "2025-01-01"}}\n')
    ran = command("decide", "list.ndjson", "-p", policy.name, "--timestamp", "day")
    assert [row["action"] for row in rows_in(ran.out)] == ["new"]
    Path("list.csv").write_text("joined\n2025-01-01\n")
    ran = command("decide", "list.csv", "-p", policy.name, "--timestamp", "January 25, 2025")
    assert [row["action"] for row in rows_in(ran.out)] == ["new"]


def test_a_files_dates_are_read_in_its_own_order(command, policy):
    policy.learn(members_by_day(), timestamp="day")
    Path("list.csv").write_text("joined\n01/06/2025\n06/01/2025\n06/20/2025\n")
    ran = command("decide", "list.csv", "-p", policy.name, "--timestamp", "2025-07-01")
    assert [(row["action"], row["warnings"]) for row in rows_in(ran.out)] == [("none", ""), ("gift", ""), ("gift", "")]


def test_times_that_leave_day_and_month_in_doubt_are_never_passed_over(command, places):
    Path("list.csv").write_text("timestamp,place\n01.02.2025,shop\n03.04.2025,shop\n")
    named = command("decide", "list.csv", "-p", places.name, "--timestamp", "timestamp")
    assert not named.out
    assert "Line 2" in named.err
    assert "day or month" in " ".join(named.err.split())
    found = command("decide", "list.csv", "-p", places.name)
    assert len(rows_in(found.out)) == 2
    assert " ".join(found.err.split()).count("day or month") == 1


def test_the_contexts_are_not_overwritten(command, places):
    assert "overwrite" in command("decide", write_contexts(2), "-p", places.name, "-o", "./contexts.csv").err


def test_rows_have_their_own_actions_and_a_kept_name_does_not_clash(command, places):
    Path("old.csv").write_text("place,actions,action\nshop,discount,=1+1\nshop,,gift\n")
    command("decide", "old.csv", "-p", places.name, "--keep", "action", "--top", 1, "-o", "out.jsonl")
    first, second = map(json.loads, Path("out.jsonl").read_text().splitlines())
    assert (first["input_action"], first["action"], second["ranking"][0]["action"]) == ("=1+1", "discount", "gift")


def test_no_cell_of_a_csv_is_a_formula(command, server, policy):
    server.policy(policy.name, baseline_action="@SUM(A1)")
    Path("in.csv").write_text("=id,place\n=1+1,shop\n-5,shop\n")
    rows = rows_in(command("decide", "in.csv", "-p", policy.name, "--keep", "=id").out)
    assert [(row["'=id"], row["action"]) for row in rows] == [("'=1+1", "'@SUM(A1)"), ("-5", "'@SUM(A1)")]


@pytest.mark.parametrize(
    ("text", "safe"),
    [("-1+2", "'-1+2"), (" =A1", "' =A1"), ("\t+A1", "\t'+A1"), ("a;=A1", "a;'=A1"), ("a-b=c", "a-b=c")],
)
def test_formulas_are_disarmed_wherever_a_cell_may_begin(text, safe):
    assert as_spreadsheet_text(text) == safe


def test_a_tracked_file_is_checked_whole_before_any_decision_is_stored(command, server, policy):
    server.policy(policy.name, baseline_action="none")
    tracked = ("-p", policy.name, "--track", "--event-id", "id")

    def status_of_a_reward():
        return policy.post("/rewards", json={"event_id": "00001", "reward": 1}).json()["items"][0]["status"]

    assert "Line 1202 has no event id" in command("decide", write_contexts(1200, ",shop\n"), *tracked).err
    assert status_of_a_reward() == "unknown"
    rows = rows_in(command("decide", write_contexts(2), *tracked).out)
    assert ([row["event_id"] for row in rows], status_of_a_reward()) == (["00000", "00001"], "accepted")


def test_names_with_commas_are_ignored_and_kept(command, policy, places):
    Path("log.csv").write_text('"Name (last, first)",a,b,place,action,reward\nDoe,1,2,shop,gift,1\n')
    command("upload", "log.csv", "-p", policy.name, "--ignore", "Name (last, first)", "--ignore", "a,b")
    assert policy.status()["settings"]["columns"]["ignore"] == ["Name (last, first)", "a", "b"]
    [row] = rows_in(
        command("decide", "log.csv", "-p", places.name, "--keep", "Name (last, first)", "--keep", "a,b").out
    )
    assert list(row.items())[:4] == [("Name (last, first)", "Doe"), ("a", "1"), ("b", "2"), ("action", "gift")]


def test_a_named_sheet_is_uploaded_and_decided(command, policy, places):
    Path("log.xlsx").write_bytes(workbook([["Read me"]], Log=[["place", "action", "reward"], ["phone", "gift", 1]]))
    assert "also data in 'Log'" in command("upload", "log.xlsx", "-p", policy.name).err
    assert "--sheet NAME" in command("upload", "log.xlsx", "-p", policy.name, "--sheet", "Lgo").err
    assert "stored 1 record" in command("upload", "log.xlsx", "-p", policy.name, "--sheet", "Log").out
    [row] = rows_in(command("decide", "log.xlsx", "-p", places.name, "--sheet", "Log").out)
    assert row["action"] == "discount"


def test_a_row_that_the_service_refuses_is_named_by_its_line(command, server, policy):
    server.policy(policy.name, baseline_action="none")
    tracked = ("-p", policy.name, "--track", "--event-id", "id")
    assert "Line 4, event_id: " in command("decide", write_contexts(2, "x" * 300 + ",shop\n"), *tracked).err
    policy.upload([{"context": {"place": "shop"}, "action": "none", "reward": 1, "event_id": "00001"}])
    assert "Line 3: The log already has" in command("decide", write_contexts(2), *tracked).err


def test_effects_are_shown_and_written(command, server, places):
    def give_effects(answer):
        for decision in answer.get("decisions", [answer]):
            decision["effect"] = {"estimate": 0.5, "low": -0.25, "high": 1.25}

    def unasked(handler):
        body = json.loads(handler.body())
        assert body.pop("versus") == "discount"
        give_effects(answer := handler.server.upstream.post(handler.path, json=body).json())
        handler.answer(200, json.dumps(answer).encode())

    with FlakyProxy(server.url) as proxy:
        proxy.faults = [unasked, *[relay, relay, unasked] * 2]  # a file's run first asks for settings and model
        decide = ("decide", "-p", places.name, "--url", proxy.url, "--versus", "discount")
        assert "0.5 (-0.25 to 1.25)" in command(*decide, '{"place": "shop"}').out
        (row,) = rows_in(command(*decide, write_contexts(1)).out)
        command(*decide, "contexts.csv", "-o", "out.jsonl")
    assert (row["effect"], row["effect_low"], row["effect_high"]) == ("0.5", "-0.25", "1.25")
    assert json.loads(Path("out.jsonl").read_text())["effect"] == {"estimate": 0.5, "low": -0.25, "high": 1.25}
    assert "never had" in command("decide", "-p", places.name, "contexts.csv", "--versus", "visit").err
