"""These run on the service without a worker, since they are about storing and not about training."""

import gzip
import json
import random

import polars as pl
import pytest
from playwright.sync_api import expect

from tests.support.workbooks import workbook
from tests.web.browsing import (
    MARKUP,
    OPERATOR_KEY,
    button,
    choose_file,
    link,
    press,
    press_and_confirm,
    sideways_overflow,
    tick,
    use_key,
)

ROWS = b"x,action,reward\n" + b"".join(b"%d,a,1\n" % number for number in range(120))
LARGE = [{"context": {"note": 'a "}], \\' + "z" * 4000}, "action": "a", "reward": 1}] * 400


@pytest.fixture
def policy(guarded, page, watcher):
    """A new policy, whose upload page is open."""
    watcher.allow(404, 409, 422)
    fresh = guarded.policy()
    use_key(page, guarded, OPERATOR_KEY)
    page.goto(f"{guarded.url}/ui/upload?policy={fresh.name}")
    return fresh


def test_bad_rows_show_with_line_and_cause_and_can_be_skipped(policy, page):
    page.set_viewport_size({"width": 360, "height": 700})
    choose_file(page, f"x\t{MARKUP}\taction\treward\n1\t{MARKUP}\ta\t1\n2\t3\tb\t<img class=injected>\n".encode())
    press(page, "Upload and train")
    expect(button(page, "Skip the bad rows")).to_be_visible()
    expect(page.locator(".errors td")).to_contain_text(["3", "reward", "<img class=injected>"])
    expect(page.locator("#first-rows th").nth(1)).to_have_text(MARKUP)
    expect(page.locator("#findings")).to_contain_text("Mend the file, or skip the bad rows")
    assert page.locator(".injected").count() == 0
    assert sideways_overflow(page) == 0
    assert policy.request("GET").status_code == 404

    press(page, "Skip the bad rows")
    expect(page.locator("#receipt")).to_contain_text("stored 1 record.")
    expect(page.locator("#stage")).to_have_text("Waiting to train")


def test_the_preview_says_what_training_would_do(policy, page):
    rows = b"".join(b"C%d,$%d.50,a,1\n" % (row, row % 30) for row in range(90))
    choose_file(page, b"Customer,fee,action,reward\n" + rows)
    expect(page.locator("#columns")).to_contain_text("Ignored: its values hardly repeat")
    expect(page.locator("#columns")).to_contain_text("Feature: number")


def test_a_unit_and_a_weight_are_chosen_and_never_guessed(policy, page):
    choose_file(page, b"weight,shop,n,action,reward\n70,007,30,a,1\n")
    page.locator("details:has([data-role=unit]) > summary").click()
    expect(page.locator("[data-role=weight]")).to_have_value("")
    page.locator("[data-role=unit]").select_option("shop")
    page.locator("[data-role=weight]").select_option("n")
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 1 record.")
    [record] = policy.export()
    assert (record["context"], record["unit"], record["weight"]) == ({"weight": 70}, "007", 30)


def test_a_grown_export_replaces_the_earlier_upload_which_can_be_taken_back(policy, guarded, page):
    earlier = policy.upload(ROWS)["upload_id"]
    choose_file(page, ROWS + b"7,b,0\n")
    press(page, "Upload and train")
    press(page, f"Replace upload {earlier}")
    expect(page.locator("#receipt")).to_contain_text("stored 121 records")
    assert policy.status()["records"] == 121

    page.goto(f"{guarded.url}/ui/policies/{policy.name}/uploads")
    press_and_confirm(page, "Take back")
    expect(page.get_by_text("There are no uploads here.")).to_be_visible()
    assert policy.status()["records"] == 0


def test_a_dropped_file_gets_its_decimal_mark_and_its_new_column_accepted(policy, page):
    policy.upload(ROWS)
    transfer = page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'log.csv')); return data }",
        "x;y;action;reward\n1;2;a;1,234\n3;4;b;2\n",
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})
    press(page, "Use a decimal comma")
    press(page, "Upload and train")
    press(page, "Accept the new columns")
    expect(page.locator("#receipt")).to_contain_text("stored 2 records")
    assert [record["reward"] for record in policy.export()[-2:]] == [1.234, 2]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(json.dumps(LARGE, indent=1).encode(), id="JSON array"),
        pytest.param(gzip.compress("\n".join(map(json.dumps, LARGE)).encode()), id="gzipped NDJSON"),
        pytest.param(b"note,action,reward\n" + (b'"' + b"line\n" * 800 + b'",a,1\n') * 400, id="CSV with line breaks"),
    ],
)
def test_a_large_file_is_checked_by_whole_records_from_its_beginning(policy, page, content):
    with page.expect_response(lambda response: "dry_run" in response.url and response.ok) as preview:
        choose_file(page, content)
    assert 0 < preview.value.json()["accepted"] < 200
    assert preview.value.json()["rejected"] == 0
    expect(page.locator("#column-rows")).to_contain_text("The reward")
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 400 records")


def test_sending_again_after_a_lost_answer_stores_the_file_once(policy, page, watcher):
    def lose_the_answer(route):
        policy.send(few_rows, headers={"Idempotency-Key": route.request.headers["idempotency-key"]})
        route.fulfill(status=502, body="Bad gateway")

    few_rows = b"x,action,reward\n1,a,1\n2,b,0\n"  # too few to be recognised as a repeat
    watcher.allow(502)
    choose_file(page, few_rows)
    page.route(lambda url: url.endswith("/logs?on_doubt=fail"), lose_the_answer, times=1)
    press(page, "Upload and train")
    expect(page.locator("#findings")).to_contain_text("status 502")
    assert policy.status()["records"] == 2
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 2 records")
    assert policy.status()["records"] == 2


def test_a_column_with_commas_in_its_name_is_left_out(policy, page):
    choose_file(page, b"Basket (EUR, net);x;y;action;reward\n1;2;3;a;1\n")
    tick(page, "Leave out Basket (EUR, net)")
    tick(page, "Leave out x")
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 1 record")
    assert policy.export()[0]["context"] == {"y": 3}


def test_a_workbook_is_previewed_whole_and_its_sheet_is_chosen(policy, page):
    noise = random.Random(0)
    rows = [[noise.randbytes(2000).hex(), "a", 1] for _ in range(400)]
    choose_file(page, workbook([["Read me"]], Log=[["note", "offer", "reward"], *rows]), "log.xlsx")
    expect(page.locator("#findings")).to_contain_text("also data in 'Log'")
    page.get_by_label("Sheet").select_option("Log")
    page.locator("#role-action").select_option("offer")
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 400 records")


def test_rows_that_were_uploaded_before_are_asked_about_and_the_list_tells_the_files_apart(policy, guarded, page):
    earlier = policy.upload(ROWS)["upload_id"]
    name = "Zoë's <img class=injected>.csv"
    choose_file(page, ROWS.replace(b"reward\n", b"reward\n500,b,much\n501,b,0\n"), name)
    press(page, "Upload and train")
    press(page, "Skip the bad rows")
    expect(page.locator("#findings h2")).to_have_text("Were these rows uploaded before?")
    expect(button(page, "Store it as well")).to_be_visible()
    assert policy.status()["records"] == 120
    press(page, f"Replace upload {earlier}")
    expect(page.locator("#receipt")).to_contain_text("stored 121 records")

    page.goto(f"{guarded.url}/ui/policies/{policy.name}/uploads")
    expect(page.locator("tbody th")).to_contain_text([name])
    page.get_by_text("Skipped lines: 2").click()
    expect(page.locator("tbody li")).to_contain_text("Line 2, reward:")
    assert (policy.status()["records"], page.locator(".injected").count()) == (121, 0)


def test_renamed_columns_are_read_under_their_old_names_until_the_settings_forget_that(policy, guarded, page):
    policy.upload(b"basket,region,action,reward\n1,north,a,1\n")
    choose_file(page, b"Area,Cart,action,reward\nsouth,2,b,0\n")
    press(page, "Upload and train")
    page.get_by_label("Was area renamed from").select_option("region")
    press(page, "Read area under its old name")
    expect(button(page, "Read area under its old name")).to_be_hidden()
    press(page, "Read cart under its old name")
    expect(page.locator("#receipt")).to_contain_text("stored 1 record.")
    assert policy.export()[-1]["context"] == {"basket": 2, "region": "south"}

    page.goto(f"{guarded.url}/ui/policies/{policy.name}/settings")
    page.get_by_text("What files call their columns").click()
    page.get_by_label("area is read as").fill("")
    press(page, "Save settings")
    expect(page.get_by_text("The settings were saved.")).to_be_visible()
    assert policy.status()["settings"]["columns"]["rename"] == {"cart": "basket"}


def test_another_reward_column_is_asked_about(policy, guarded, page):
    def choose_spend():
        page.locator("#role-reward").select_option("spend")
        tick(page, "Leave out visit")
        press(page, "Upload and train")
        expect(page.locator("#findings h2")).to_have_text("Is this the same reward as before?")

    policy.upload(b"action,visit,spend\na,1,20\n", reward="visit", ignore="spend")
    choose_file(page, b"action,visit,spend\nb,1,35\n")
    choose_spend()
    press(page, "Go back to the remembered columns")
    expect(page.locator("#role-reward")).to_have_value("visit")
    choose_spend()
    assert policy.status()["records"] == 1
    press(page, "It is the same measure: store it")
    expect(page.locator("#receipt")).to_contain_text("stored 1 record.")
    page.goto(f"{guarded.url}/ui/policies/{policy.name}/uploads")
    expect(page.locator("tbody th")).to_contain_text(
        ["Reward: visit. Left out: spend.", "Reward: spend. Left out: visit."]
    )


def test_a_title_of_several_cells_is_not_taken_for_the_header(policy, page):
    rows = "Kunde;Ort;Alter;Angebot;Umsatz\n1;Nord;30;a;1,5\n2;Süd;41;b;0\n"
    choose_file(page, f"Export;Stand: 25.12.2026;Filiale 3;;\n{rows}".encode())
    expect(page.locator("#first-rows th")).to_have_text(["Kunde", "Ort", "Alter", "Angebot", "Umsatz"])

    choose_file(page, f"Export;Stand;Filiale 3;Seite 1;Intern\n{rows}".encode())  # nothing tells this from a header
    expect(page.locator("#first-rows th").first).to_have_text("Export")
    page.get_by_label("Header row").select_option(label="Kunde · Ort · Alter · Angebot · Umsatz")
    page.locator("#role-action").select_option("Angebot")
    page.locator("#role-reward").select_option("Umsatz")
    expect(page.locator("#findings")).to_contain_text("The header is at line 2.")
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 2 records")
    assert [(record["action"], record["reward"]) for record in policy.export()] == [("a", 1.5), ("b", 0)]


def test_a_parquet_file_over_8_mib_is_previewed_and_checked(policy, page, tmp_path):
    noise = random.Random(0)
    frame = pl.DataFrame({"note": [noise.randbytes(5_000).hex() for _ in range(900)], "offer": "a", "won": "1"})
    frame[2, "won"] = "much"
    frame.write_parquet(file := tmp_path / "log.parquet", compression="uncompressed")
    assert file.stat().st_size > 8 * 2**20
    page.locator("#file").set_input_files(file)
    page.locator("#role-action").select_option("offer")
    page.locator("#role-reward").select_option("won")
    expect(page.locator("#findings")).to_contain_text("The beginning of the file has 1 bad row.")
    expect(page.locator(".errors td")).to_contain_text(["3", "won"])
    expect(page.locator("#column-rows")).to_contain_text("The reward")


def test_nested_records_with_their_own_names_get_pickers(policy, page):
    record = {"context": {"plan": "plus", "refunded": True}, "offer": "a", "revenue": 3, "spend": 9}
    choose_file(page, (json.dumps(record) + "\n").encode() * 2, "log.ndjson")
    expect(page.locator("#role-action option")).to_have_text(["Choose a column", "offer", "revenue", "spend"])
    page.locator("#role-action").select_option("offer")
    page.locator("#role-reward").select_option("revenue")
    tick(page, "Leave out refunded")
    tick(page, "Keep spend as an outcome")
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 2 records")
    stored = policy.export()[0]
    assert [stored[name] for name in ("context", "action", "reward")] == [{"plan": "plus"}, "a", 3]
    assert stored["outcomes"] == {"spend": 9}


def test_time_set_to_none_leaves_out_a_column_called_timestamp(policy, page):
    choose_file(page, b"x,timestamp,action,reward\n1,2001-02-03,a,1\n")
    page.locator("details:has([data-role=timestamp]) > summary").click()
    time, box = page.get_by_label("Time", exact=True), page.get_by_label("Leave out timestamp")
    time.select_option(label="None")
    expect(box).to_be_checked()
    tick(page, "Leave out timestamp", False)
    expect(time).to_have_value("timestamp")
    time.select_option(label="None")
    press(page, "Upload and train")
    expect(page.locator("#receipt")).to_contain_text("stored 1 record.")
    assert "2001-02-03" not in json.dumps(policy.export())


def test_an_upload_that_stores_nothing_says_so_and_the_next_file_goes_to_the_same_policy(policy, guarded, page):
    policy.upload(rows := b"event_id,action,reward\ne1,a,1\n")
    page.goto(f"{guarded.url}/ui/upload")
    choose_file(page, rows, f"{policy.name}.csv")
    press(page, "Upload and train")
    expect(page.locator("#stage")).to_have_text("No record was stored")
    expect(page.locator("#receipt")).to_contain_text("It left out 1 duplicate.")
    link(page, "Upload another file").click()
    expect(page.get_by_label("Policy", exact=True)).to_be_visible()
    expect(page.get_by_label("Policy", exact=True)).to_have_value(policy.name)


def test_replacing_an_upload_is_announced_and_asked_about(policy, page):
    earlier = policy.upload(ROWS)["upload_id"]
    choose_file(page, b"x,action,reward\n1,b,0\n")
    expect(page.locator("#policy-note")).to_contain_text("This file adds to them.")
    page.locator("#options > summary").click()
    page.get_by_label("This file replaces").select_option(earlier)
    expect(page.locator("#policy-note")).to_contain_text(f"replaces upload {earlier} (120 records), whose records are")
    press(page, "Upload and train")
    press(page, "Cancel")
    assert policy.status()["records"] == 120
    press(page, "Upload and train")
    press(page, "Replace it")
    expect(page.locator("#receipt")).to_contain_text(f"It took the place of upload {earlier}.")
    assert policy.status()["records"] == 1
