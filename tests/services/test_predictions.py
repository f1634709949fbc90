"""Which tracked decisions are set against their predictions."""

from app.services.comparing.in_service import predictions_of
from app.store import tables
from tests.support.direct import execute
from tests.support.records import two_places
from tests.workers.test_reward_windows import close_windows, report, track
from workers.reward_windows import close_due_decisions


def test_a_quick_reward_waits_for_earlier_decisions_and_silence_is_counted_apart(offers, database):
    offers.learn(two_places())
    track(offers, "slow")
    execute(database, tables.decisions.update().values(decided_at=tables.decisions.c.decided_at - 1))
    track(offers, "quick")
    report(offers, ("quick", 3))
    close_due_decisions(database)
    assert predictions_of(database, offers.name) is None

    close_windows(database)
    close_due_decisions(database)
    found = predictions_of(database, offers.name)
    assert (found.overall.decisions, found.overall.realised, found.overall.interval) == (1, 3, None)
    assert (found.unanswered, list(found.by_action)) == (1, ["gift"])
