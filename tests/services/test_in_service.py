"""Which records the verdict on what is served rests on."""

import pytest

from app.services.comparing.in_service import serving_of
from tests.support.records import PHONE, SHOP, mixed, repeated

HISTORY = "This rests on the records that the service did not decide."


def decisions(count, share_of_best, **fields):
    """The best action of a place earns 1 on average and the other 0, under noise that cancels out."""
    records = []
    for context, best, other in [(SHOP, "gift", "discount"), (PHONE, "discount", "gift")]:
        for action, mean, share in [(best, 1, share_of_best), (other, 0, 1 - share_of_best)]:
            for noise in (-1.5, 1.5):
                records += repeated(round(count * share / 4), action, mean + noise, context, propensity=share, **fields)
    return mixed(records)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_policy_that_mostly_wrote_its_own_log_is_judged_against_the_older_records(offers):
    """The old logger earned 0.5, and the policy earns 0.95. Over the whole log it would gain only 0.04."""
    offers.learn(decisions(400, 0.5) + decisions(4_000, 0.95, reason="lower_bound"))
    offers.set(exploration=0.05)
    judged = serving_of(offers.database, offers.name, 1, judged=True).evaluation
    assert (judged.verdict, judged.records, HISTORY in judged.summary) == ("better", 400, True)
    assert judged.gain.low < 0.45 < judged.gain.high

    offers.set(exploration=0.4)  # still better than the old logger, which must not hide the loss
    judged = serving_of(offers.database, offers.name, 1, judged=True).evaluation
    assert (judged.verdict, judged.records, HISTORY in judged.summary) == ("worse", 4_400, False)
