from datetime import UTC, datetime

import polars as pl
import pytest

from neuralcb.records.contexts import flatten
from tests.records.reader import contexts, ndjson, read, refusal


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


@pytest.mark.parametrize("as_parquet", [False, True])
def test_a_sorted_file_may_show_the_order_of_day_and_month_far_down(as_parquet):
    days = ["01/02/2024"] * 3_000 + ["13/02/2024"]
    table = pl.DataFrame({"day": days}).with_columns(action=pl.lit("a"), reward=1, note=pl.lit("n" * 1_500))
    body = table if as_parquet else table.write_csv()
    assert {time.month for time in read(body, timestamp="day")["timestamp"]} == {2}
    assert {time.month for time in read(body, remembered={"timestamp": "at"}, rename=["day:at"])["timestamp"]} == {2}
    assert {row.timestamp.month for row in contexts(body, time="day")} == {2}
    assert {row.context["day"][:7] for row in contexts(body, dates=["day"])} == {"2024-02"}


@pytest.mark.parametrize(
    ("rows", "joined", "is_warned"),
    [
        ("01/02/2024,\n01/13/2024,", "2024-01-02", False),
        ("01/02/2024,13/01/2024", "2024-02-01", False),
        ("01/02/2024,13/01/2024\n01/13/2024,", "2024-01-02", False),
        ("01/02/2024 09:30,\n99/99/9999,\n13/01/2024,", "2024-02-01T09:30:00+00:00", False),
        ("01/02/2024,01/03/2024", "01/02/2024", True),
        ("01.02.2024,01/13/2024", "01.02.2024", True),
        ("01/02/2024,\n13/01/2024,\n01/13/2024,", "01/02/2024", True),
    ],
)
def test_a_lists_dates_are_rewritten_only_where_it_shows_their_order(rows, joined, is_warned):
    warnings = []
    first, *_ = contexts(f"joined,left\n{rows}\n", dates=["joined", "left"], on_warning=warnings.append)
    assert (first.context["joined"], any("'joined'" in each for each in warnings)) == (joined, is_warned)


def test_a_date_inside_an_object_is_read_in_the_lists_order():
    rows = [{"Customer": {"Joined": day}, "note": "n" * 1_500} for day in ["01/06/2025"] * 3_000 + ["06/20/2025"]]
    for body in (ndjson(*rows), ndjson(*({"context": row} for row in rows))):
        assert flatten(contexts(body, dates=["customer.joined"])[0].context)["customer.joined"] == "2025-01-06"


def test_a_stray_date_is_a_bad_row_and_two_orders_leave_doubt():
    def log(*days):
        return "action,reward,note,timestamp\n" + "".join(f"a,1,{'n' * 1_500},{day}\n" for day in days)

    day_first, month_first = ["13/01/2025", "02/01/2025"] * 1_000, ["01/13/2025", "01/02/2025"] * 1_000
    assert read(log("01/13/2025", *day_first), skip=True).errors == [(2, "timestamp")]
    assert read(log(*day_first, *month_first), skip=True).log.rejected == 4_000


@pytest.mark.parametrize("place", [0, 2_000, 3_200])
def test_a_stray_date_sets_the_order_of_no_part_of_a_sorted_file(place):
    days = ["01/02/2025"] * 3_000 + ["01/20/2025"] * 200
    days.insert(place, "13/01/2025")
    body = "action,reward,note,timestamp\n" + "".join(f"a,1,{'n' * 1_500},{day}\n" for day in days)
    log = read(body, skip=True)
    assert (log.errors, {time.month for time in log["timestamp"]}) == ([(place + 2, "timestamp")], {1})
    joined = {row.context["joined"] for row in contexts(body.replace("timestamp", "joined"), dates=["joined"])}
    assert joined == {"2025-01-02", "2025-01-20", "13/01/2025"}


def test_a_feature_with_the_timestamps_name_has_no_say_in_their_order():
    record = {"context": {"timestamp": "01/20/2025"}, "action": "a", "reward": 1}
    log = read(ndjson(*(record | {"timestamp": day} for day in ["13/01/2025", "02/01/2025", *[None] * 200])))
    assert [(time.month, time.day) for time in log["timestamp"][:2]] == [(1, 13), (1, 2)]


def test_a_code_that_looks_like_a_date_stays_as_it_is():
    (row,) = contexts(ndjson({"context": {"sort_code": "20-11-24", "joined": "20-11-24"}}), dates=["joined"])
    assert row.context == {"sort_code": "20-11-24", "joined": "2024-11-20"}


@pytest.mark.parametrize("gap", ["", "N/A"])
def test_a_gap_in_a_named_column_of_times_is_pointed_out(gap):
    warnings = []
    rows = contexts(f"day,place\n2024-01-31,shop\n{gap},shop\n", time="day", on_warning=warnings.append)
    assert [row.timestamp for row in rows] == [datetime(2024, 1, 31, tzinfo=UTC), None]
    assert warnings == ["Rows with no time in 'day' are decided as of now, the first at line 3."]


def test_day_and_month_are_never_guessed():
    body = "action,reward,timestamp\na,1,01/02/2024\n"
    assert "day or month" in refusal(body).detail
    assert read(body + "a,1,13/02/2024\n")["timestamp"][0].month == 2
    assert read(body + "a,1,02/13/2024\n")["timestamp"][0].month == 1
    assert read(body, ignore=["timestamp"])["timestamp"] == [None]
