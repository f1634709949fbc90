from datetime import UTC, datetime

import pytest

from tests.records.reader import ndjson, read, refusal


def test_ids_keep_their_text():
    result = read("action,reward,event_id\n7,1,1.0\n007,1,01\nNone,1,NULL\n7.0,1,\n7.50,1, x \n")
    assert result["action"] == ["7", "007", "None", "7", "7.50"]
    assert result["event_id"] == ["1", "01", None, None, "x"]
    assert "7.0 were read as 7" in result.warnings
    actions = (7, "7", 7.0, "7.0", True, "[1]")
    assert read(ndjson(*({"action": action, "reward": 1} for action in actions)))["action"] == [
        *("7", "7", "7", "7.0", "true", "[1]")
    ]


def test_an_id_that_a_spreadsheet_rounded_is_refused():
    assert "lost digits" in refusal("action,reward,event_id\na,1,1.23457E+18\n").detail


def test_rewards_are_numbers_or_booleans():
    result = read("action,reward\na,TRUE\na,false\na,-1e3\na,05\na,inf\na,NaN\na,5 kg\na,1e999\n", skip=True)
    assert (result["reward"], result.errors) == ([1, 0, -1000, 5], [(line, "reward") for line in (6, 7, 8, 9)])


def test_cells_may_hold_arrays_and_objects():
    result = read('x,action,reward\n"[1.0, 2]",a,1\n"[\'a\', \'b\']",a,1\n"{""A"": ""4""}",a,1\n[none],a,1\n')
    assert [context["x"] for context in result.contexts] == [[1, 2], ["a", "b"], {"a": 4}, "[none]"]
    assert read('context,action,reward\n"{""a"": 1}",a,1\n').contexts == [{"a": 1}]
    assert read("x,action,reward\n[[1]],a,1\n", skip=True).errors == [(2, "x")]


def test_the_logged_action_must_be_eligible():
    result = read("action,reward,actions\n7,1,7.0|8\n7,1,8|9\n7,1,\n7,1,7||8\n", skip=True)
    assert (result["actions"], result.errors) == (['["7","8"]', None], [(3, "actions"), (5, "actions")])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31T09:30:00Z",
        "2024-01-31 09:30:00",
        "2024-01-31T10:30:00.000+01:00",
        "2024-01-31 09:30:00 UTC",
        "2024/1/31 9:30",
        "20240131T093000",
        "31.01.2024 09:30",
        "1/31/2024 9:30",
        "1/31/2024 9:30 AM",
        "31 Jan 2024 09:30",
        "January 31, 2024 09:30",
        "1706693400",
        "1706693400000",
    ],
)
def test_timestamps_are_read_in_utc(cell):
    assert read(f'action,reward,timestamp\na,1,"{cell}"\n')["timestamp"] == [datetime(2024, 1, 31, 9, 30, tzinfo=UTC)]


@pytest.mark.parametrize(
    "cell", ["2024-02-30 00:00:00", "45306.39", "20240131093", "1/31/2024 9:30 XM", "0001-01-01T00:00+05:00"]
)
def test_other_timestamps_are_refused(cell):
    assert "ISO 8601" in refusal(f"action,reward,timestamp\na,1,{cell}\n").detail


def test_day_and_month_are_never_guessed():
    body = "action,reward,timestamp\na,1,01/02/2024\n"
    assert "day or month" in refusal(body).detail
    assert read(body + "a,1,13/02/2024\n")["timestamp"][0].month == 2
    assert read(body + "a,1,02/13/2024\n")["timestamp"][0].month == 1
    assert read(body, ignore=["timestamp"])["timestamp"] == [None]
