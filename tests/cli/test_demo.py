import contextlib
import re
import shlex
import signal
import socket
from pathlib import Path
from statistics import fmean

import httpx
import pytest

from app.cli.demo import campaign
from app.cli.demo.story import conclusion
from neuralcb.answers import Interval
from tests.support.processes import Process, run
from tests.support.waiting import eventually, free_port


def is_gone(group):
    """Orphans that have ended may wait for ever to be collected in a container, so they do not count."""
    for file in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, its_group, *_ = file.read_text().rpartition(")")[2].split()
            if int(its_group) == group and state != "Z":
                return False
    return True


def assert_stopped_cleanly(demo):
    assert demo.process.wait(60) == 0
    eventually(lambda: is_gone(demo.process.pid))
    assert list(demo.folder.iterdir()) == [demo.log_file]
    assert "Traceback" not in demo.log_file.read_text()


def test_the_demo_tells_its_story_serves_and_leaves_nothing(tmp_path):
    port = free_port()
    own_settings = {"database_url": f"sqlite:///{tmp_path}/own.db", "api_key": "own"}
    with Process(tmp_path, "demo", "--port", str(port), **own_settings) as demo:
        eventually(lambda: "Ctrl-C" in demo.log_file.read_text() or demo.process.poll() is not None, seconds=300)
        story = demo.log_file.read_text()
        prose = " ".join(story.split())
        assert "The model is better than the logged decisions" in prose
        assert "the model within the limits raises the reward" in prose
        assert re.search(r"The gain is proven.*which the interval holds", prose)
        assert f"Dashboard: http://127.0.0.1:{port}/\n" in story
        _, url, _, body = shlex.split(re.search("^curl .*", story, re.MULTILINE)[0])
        assert httpx.post(url, content=body, trust_env=False).json()["action"] in {"none", "shipping", "coupon"}

        demo.process.terminate()  # the demo alone, which must stop the rest
        assert_stopped_cleanly(demo)


def test_ctrl_c_at_the_start_leaves_nothing(tmp_path):
    with Process(tmp_path, "demo", "--port", str(free_port())) as demo:
        eventually(lambda: list(tmp_path.glob("*/*.db")))
        demo.send_signal(signal.SIGINT)
        assert_stopped_cleanly(demo)


def test_a_port_in_use_is_left_alone():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = run("demo", "--port", taken.getsockname()[1])
    assert (ran.returncode, "Try another --port" in ran.stderr) == (1, True)


def test_the_true_values_are_those_of_the_simulated_log():
    log = campaign.past_log()
    for offer in ("none", "shipping", "coupon"):
        records = [record for record in log if record["offer"] == offer]
        true = fmean(campaign.true_spend(campaign.customer(record["customer_id"]), offer) for record in records)
        assert fmean(record["spend"] for record in records) == pytest.approx(true, rel=0.08)


def test_the_budget_is_what_the_old_rule_spends():
    spent = sum(campaign.COSTS[campaign.old_offer(who)] for who in campaign.customers_of(week=1))
    assert spent == pytest.approx(campaign.BUDGET, rel=0.05)


@pytest.mark.parametrize(
    ("verdict", "gain", "words"),
    [
        ("better", Interval(estimate=2, low=1, high=3), "gain is proven.* holds"),
        ("unclear", Interval(estimate=0, low=-1, high=1), "Nothing is proven.* misses"),
        ("worse", Interval(estimate=-2, low=-3, high=-1), "shown to lose.* misses"),
        ("not_identifiable", None, r"Nothing is proven.* \$2.50 a customer.$"),
    ],
)
def test_the_words_follow_the_figures(verdict, gain, words):
    assert re.search(words, conclusion(verdict, gain, true_gain=2.5))
