import os
from collections import Counter
from pathlib import Path

import pytest

from app.cli.limit_flags import read_limits
from neuralcb.policy import knapsack
from tests.cli.test_decide import rows_in, write_contexts


@pytest.mark.parametrize("count", [2400, 12_000], ids=["by the service", "here"])
def test_limits_hold_for_the_whole_file(command, places, count):
    limits = ("--cost", "gift=2", "--budget", 2200)
    ran = command("decide", write_contexts(count), "-p", places.name, "--keep", "id", *limits)
    rows = rows_in(ran.out)
    assert [row["id"] for row in rows] == [f"{place:05}" for place in range(count)]
    assert Counter(row["action"] for row in rows[::2]) == {"gift": 1100, "discount": count // 2 - 1100}
    assert all((float(row["effect"]) > 0) == (row["action"] == "gift") for row in rows)
    assert all(float(row["lower_bound"]) < float(row["expected_reward"]) for row in rows)
    given, refused = float(rows[0]["expected_reward"]), float(rows[-2]["expected_reward"])  # both are in the shop
    assert float(rows[0]["effect"]) == pytest.approx(given - refused, abs=1e-4)
    assert {row["model_version"] for row in rows} == {"1"}
    for words in ("cost 2,200, of a budget of 2,200", f"changed {count // 2 - 1100:,} decisions", "over 'discount'"):
        assert words in ran.err


def test_a_long_file_keeps_to_each_row_s_own_actions(command, places):
    lines = ["shop,discount"] * 6000 + ["shop,"] * 6000 + ["phone,gift"] * 10
    Path("long.csv").write_text("\n".join(["place,actions", *lines]))
    ran = command("decide", "long.csv", "-p", places.name, "--cost", "gift=0.1", "--budget", 1.3)
    actions = [row["action"] for row in rows_in(ran.out)]
    assert actions == ["discount"] * 6000 + ["gift"] * 3 + ["discount"] * 5997 + ["gift"] * 10


def test_what_a_solver_prints_stays_out_of_the_output(command, places, monkeypatch):
    solve = knapsack.solve
    monkeypatch.setattr(knapsack, "solve", lambda *given: os.write(1, b"stray\n") and solve(*given))
    kept = os.dup(1)
    try:
        with open("printed", "wb") as printed:
            os.dup2(printed.fileno(), 1)
        ran = command("decide", write_contexts(10_001), "-p", places.name, "--cap", "gift=2")
        os.write(1, b"restored")
    finally:
        os.dup2(kept, 1)
        os.close(kept)
    assert (ran.code, Path("printed").read_text()) == (0, "restored")


def test_a_tracked_file_must_fit_one_batch(command, places):
    asked = ("-p", places.name, "--cap", "gift=2", "--track", "--event-id", "id")
    first, again = (command("decide", write_contexts(10), *asked) for _ in range(2))
    assert (first.code, first.out.count("gift"), first.out) == (0, 2, again.out)
    ran = command("decide", write_contexts(10_001), *asked)
    assert (ran.code, ran.out, "--track" in ran.err) == (1, "", True)


def test_a_bad_row_of_a_long_file_is_named_by_its_line(command, places):
    Path("long.csv").write_text("place,day\n" + "shop,2024-01-01\n" * 12_000 + "shop,soon\n")
    ran = command("decide", "long.csv", "-p", places.name, "--cap", "gift=2", "--timestamp", "day")
    assert (ran.code, ran.out, "Line 12002" in ran.err) == (1, "", True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--budget", 5), "needs `costs`"),
        (("--cost", "gift"), "call=5"),
        (("--cost", "gift=-1"), "not negative"),
        (("--cap", "gift=-1"), "not negative"),
        (("--cost", "gift=1", "--budget", "nan"), "not negative"),
        (("--cap", "gifts=1"), "Did you mean 'gift'?"),
        (("--cap", "gift=1,discount=1"), "cannot be met"),
    ],
)
def test_mistaken_limits_are_refused(command, places, flags, words):
    ran = command("decide", write_contexts(4), "-p", places.name, *flags)
    assert (ran.code, ran.out, words in ran.err) == (1, "", True)


def test_an_action_s_name_may_hold_commas_and_equals_signs():
    costs = read_limits(["a=1, b c=2.5", "big, red=3", "x=y=4"], None, None)["costs"]
    assert costs == {"a": 1, "b c": 2.5, "big, red": 3, "x=y": 4}
