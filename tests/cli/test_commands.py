import io
import json
import re
import sys
from pathlib import Path

import pytest
import typer

from app.cli.main import program
from tests.support.records import SHOP, repeated, two_places, with_ids

COLUMNS = ("--action", "offer", "--reward", "paid")


def write_log(count=200, name="log.csv"):
    rows = (f"{r['context']['place']},{r['action']},{r['reward']},9\n" for r in two_places(count))
    Path(name).write_text("place,offer,paid,spend\n" + "".join(rows))
    return name


def has_row(text, *cells):
    return any(re.split(r"\s{2,}", line.strip())[: len(cells)] == list(cells) for line in text.splitlines())


def test_a_reward_left_out_as_an_error_is_shown_even_without_a_verdict(command, policy):
    with Path(write_log(90)).open("a") as log:
        log.write("shop,gift,999999999,9\n")
    ran = command("upload", "log.csv", "--policy", policy.name, *COLUMNS, "--ignore", "spend", "--wait")
    assert "No verdict on version 1" in ran.out
    assert "Warning: Training left out 1 record whose reward, 999999999," in ran.out


def test_upload_train_read_the_verdict_and_roll_back(command, policy):
    named = ("--policy", policy.name)
    ran = command("upload", write_log(1000), *named, *COLUMNS, "--ignore", "spend", "--wait")
    evaluation = policy.get("/models/1")["evaluation"]
    assert ran.code == 0
    assert "stored 1,000 records" in ran.out
    assert "Verdict on version 1 (live): better" in ran.out
    assert has_row(ran.out, "gain", *(f"{evaluation['gain'][part]:.4g}" for part in ("estimate", "low", "high")))
    listed = command("status").out
    assert has_row(listed, policy.name, "1,000", "idle", "1", "1", "better")
    assert f"{policy.name}: {evaluation['summary']}" in listed
    assert json.loads(command("status", *named, "--json").out) == policy.status()
    assert has_row(command("models", 1, *named).out, "place", "category")

    assert command("pin", 1, *named).code == 0
    assert "Version 2 is held back: version 1 is pinned" in command("train", *named, "--wait").out
    assert has_row(command("models", *named).out, "1", "pinned")
    assert "Version 2 is live" in command("unpin", *named).out


def test_a_dry_run_shows_the_columns_and_stores_nothing(command, policy):
    ran = command("upload", write_log(), "-p", policy.name, *COLUMNS, "--ignore", "spend", "--dry-run", "--wait")
    assert ran.code == 0
    assert has_row(ran.out, "offer", "action")
    assert has_row(ran.out, "spend", "ignored")
    assert policy.request("GET").status_code == 404


def test_a_dry_run_says_what_training_would_ignore(command, policy):
    rows = "".join(f"C{row},2024-01-{row % 28 + 1:02},${row},a,1\n" for row in range(50))
    Path("log.csv").write_text("Customer,joined,fee,action,reward\n" + rows)
    out = command("upload", "log.csv", "-p", policy.name, "--dry-run").out
    assert has_row(out, "Customer", "context", "ignore")
    assert re.search("joined.*timestamp=COLUMN", out)


def test_a_setting_can_ignore_a_name_with_a_comma(command, policy):
    command("settings", "-p", policy.name, "--create", 'columns.ignore=a, "Basket (EUR, net)"')
    assert policy.status()["settings"]["columns"]["ignore"] == ["a", "Basket (EUR, net)"]


def test_each_cure_is_a_flag_that_works(command, policy):
    upload = ("upload", write_log(), "-p", policy.name)
    assert "--action COLUMN" in command(*upload).err
    command(*upload, *COLUMNS)
    [first] = json.loads(command("uploads", "-p", policy.name, "--json").out)
    assert re.search(f"--replaces {first['upload_id']}.*--repeat", command(*upload).err)
    assert command(*upload, "--replaces", first["upload_id"]).code == 0
    assert command(*upload, "--repeat").code == 0

    Path("log.csv").write_text("place,offer,paid,spend,age\nshop,gift,1,1,1\nshop,gift,much,1,1\nshop,,1,1,1\n")
    assert "add --new-columns" in command(*upload).err
    ran = command(*upload, "--new-columns")
    assert (ran.code, "add --on-error skip" in ran.err) == (1, True)
    assert has_row(ran.err, "3", "paid")
    assert has_row(ran.err, "4", "offer")
    assert "stored 1 record, and skipped 2" in command(*upload, "--new-columns", "--on-error", "skip").out
    assert policy.status()["records"] == 401


def test_users_text_is_not_taken_for_a_cure(command, policy):
    Path("log.csv").write_text("place,action,reward\nshop,gift,repeat=true\n")
    told = command("upload", "log.csv", "-p", policy.name).err
    assert "'repeat=true'" in told
    assert told.splitlines()[-1] == "On the command line, add --on-error skip."


def test_a_cure_names_a_command_and_not_a_route(command, server, policy):
    assert "`neuralcb status` lists" in command("models", "-p", policy.name).err
    server.policy(policy.name, seed=1)
    assert "no model version 7. `neuralcb models` lists" in command("pin", 7, "-p", policy.name).err
    assert "no upload '7'. `neuralcb uploads` lists" in command("take-back", 7, "-p", policy.name, "--yes").err


def test_users_text_is_shown_and_not_obeyed(command, policy):
    Path("log.csv").write_text("[/bold]:smile:,a\x1b[2Jb,action,reward\n[red]x,y\u202ez,a,1\n", "utf-8")
    out = command("upload", "log.csv", "-p", policy.name, "--dry-run").out
    assert has_row(out, "[/bold]:smile:", "context", "category", '"[red]x"')
    assert not {"\x1b", "\u202e"} & set(out)
    assert r"y\u202ez" in out


def test_settings_are_shown_changed_and_restored(command, policy):
    settings = ("settings", "-p", policy.name)
    assert "--create" in command(*settings, "beta=2").err
    command(*settings, "--create", "beta=2", "baseline_action=007", "default_reward=0", "columns.ignore=a,b")
    ran = command(*settings, "beta=", "features.address.zip=category", "reward-window-seconds=60")
    stored = policy.status()["settings"]
    assert (stored["beta"], stored["baseline_action"], stored["default_reward"]) == (1, "007", 0)
    assert (stored["features"], stored["reward_window_seconds"]) == ({"address.zip": "category"}, 60)
    assert has_row(ran.out, "columns.ignore", "a,b")
    assert "beat: this field is unknown" in command(*settings, "beat=2").err
    assert "NAME=VALUE" in command(*settings, "beta").err


def test_records_are_exported_erased_and_taken_back(command, policy):
    named = ("-p", policy.name)
    policy.upload([*with_ids(repeated(4, "a", 1)), *repeated(1, "old", 1, timestamp="2020-01-01")])
    mistake = policy.upload(repeated(5, "mistake", 1))["upload_id"]
    Path("ids.txt").write_text("\ufeffe1\r\n\r\ne2\r\n", "utf-8")
    assert "Erased 3 records" in command("erase", *named, "--event-id", "e0", "--ids-from", "ids.txt", "--yes").out
    assert "Erased 1 record " in command("erase", *named, "--before", "2021-01-01", "--yes").out
    assert has_row(command("uploads", *named).out, mistake)
    assert command("take-back", mistake, *named, "--yes").code == 0
    command("export", "left.ndjson", *named)
    assert json.loads(Path("left.ndjson").read_text())["event_id"] == "e3"
    assert command("delete", *named, "--yes").code == 0
    assert policy.request("GET").status_code == 404


@pytest.mark.parametrize("name", ["delete", "erase", "take-back"])
def test_destructive_commands_ask_first(command, policy, monkeypatch, name):
    upload_id = policy.upload(with_ids(repeated(1, "a", 1)))["upload_id"]
    arguments = (name, "-p", policy.name, *{"erase": ["--event-id", "e0"], "take-back": [upload_id]}.get(name, []))
    assert "Add --yes" in command(*arguments).err
    monkeypatch.setattr(sys, "stdin", terminal := Typed("n\ny\n"))
    assert (command(*arguments).code, policy.status()["records"]) == (1, 1)
    assert (command(*arguments).code, terminal.read()) == (0, "")
    assert policy.request("GET").json().get("records", 0) == 0


class Typed(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_is_asked_before_a_doubtful_upload_and_a_script_is_warned(command, policy, monkeypatch):
    def upload(*flags, typed=None):
        with monkeypatch.context() as patch:
            if typed is not None:
                patch.setattr(sys, "stdin", Typed(typed))
                patch.setattr(sys.stderr, "isatty", lambda: True)
            return command("upload", name, "-p", policy.name, *flags), policy.status()["records"]

    name = "Zoë's \x1b[2J log.csv"
    Path(name).write_text("x,action,visit,spend\n" + "".join(f"{x},a,1,5\n" for x in range(20)) + "3,a,much,5\n")
    assert upload("--reward", "visit", "--ignore", "spend", "--on-error", "skip", typed="")[1] == 20
    ran, records = upload("--on-error", "skip", typed="n\nn\n")
    assert (ran.code, records, "holds 100% of this file's rows" in ran.err) == (1, 20, True)
    assert upload("--on-error", "skip", typed="y\n")[1] == 20
    listed = command("uploads", "-p", policy.name).out.splitlines()[-1]
    assert re.split(r"\s{2,}", listed.strip())[-3:] == ["Zoë's [2J log.csv", "reward=visit; ignore=spend", "22"]
    assert upload("--on-error", "skip", typed="n\ny\n")[1] == 40
    ran, records = upload("--reward", "spend", "--ignore", "visit", typed="n\n")
    assert (ran.code, records, "same measure?" in ran.err) == (1, 40, True)
    assert upload("--reward", "spend", "--ignore", "visit", typed="y\n")[1] == 61
    ran, records = upload()
    assert (records, "Warning: Upload" in ran.err) == (82, True)
    assert "--replaces" in upload("--on-doubt", "fail")[0].err


@pytest.mark.parametrize(
    ("sent", "name"),
    [
        ({"files": {"file": ("C:\\logs\\día 1.csv", b"action,reward\na,1\n")}}, "día 1.csv"),
        ({"headers": {"Content-Disposition": 'attachment; filename="../día;1.csv"'.encode()}}, "día;1.csv"),
        ({"headers": {"Content-Disposition": "attachment; filename*=UTF-8''a%00%0A%E2%80%AE.csv"}}, "a.csv"),
        ({"headers": {"Content-Disposition": "attachment; filename*=nonsense''" + "x" * 999}}, "x" * 256),
        ({"headers": {"Content-Disposition": "attachment; filename*=a; filename*0=b"}}, None),
    ],
)
def test_a_file_name_is_kept_as_plain_text(policy, sent, name):
    policy.post("/logs", **({} if "files" in sent else {"content": b"action,reward\na,1\n"}), **sent)
    assert policy.get("/uploads")["items"][0]["file_name"] == name


def test_rewards_are_reported_alone_or_from_a_file(command, server, policy):
    server.policy(policy.name, baseline_action="none")
    for event_id in ("007", "b"):
        policy.decide(SHOP, track=True, event_id=event_id)
    reward = ("reward", "-p", policy.name)
    assert command(*reward, "--event-id", "007", "--reward", "-2.5")[:2] == (0, "1 reward: 1 accepted.\n")
    Path("rewards.csv").write_text("event_id,reward\nb,1\n007,much\n")
    assert "line 3 is bad" in command(*reward, "rewards.csv").err
    Path("rewards.csv").write_text("Event_ID;Reward\nb;1\n007;-2.5\nc;0\n")
    ran = command(*reward, "rewards.csv")
    assert ran[:2] == (1, "3 rewards: 1 accepted, 1 duplicate, 1 unknown.\n")
    assert has_row(ran.err, "c", "unknown")


def test_the_manual_names_every_command_and_help_explains_every_flag():
    manual = (Path(__file__).parents[2] / "docs/reference.md").read_text().partition("\n## Commands\n")[2]
    commands = dict(typer.main.get_command(program).commands)
    commands |= {f"keys {name}": each for name, each in commands.pop("keys").commands.items()}
    for name, each in commands.items():
        assert f"`{name}`" in manual.partition("\n## ")[0], name
        assert each.help, name
        for parameter in each.params:
            assert parameter.help or parameter.opts == ["--help"], f"{name} {parameter.name}"
