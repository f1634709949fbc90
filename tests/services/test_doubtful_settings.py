import pytest

from app.services.comparing.stored import compare_stored
from neuralcb.policy.questions import CompareRequest
from tests.support.seasons import as_csv, weeks

LOG = b"plan,orders,action,reward\nplus,1,none,0\nbasic,2,mail,1\nplus,3,mail,1\n"
pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def test_a_baseline_that_the_log_never_had_is_pointed_out(offers):
    assert offers.set(baseline_action="None").status().warnings == []
    offers.upload(LOG)
    [warning] = offers.status().warnings
    assert "'None'" in warning
    assert "Did you mean 'none'?" in warning
    assert "'sms' is not in the log" in offers.set(baseline_action="sms").status().warnings[0]
    assert offers.set(baseline_action="none").status().warnings == []


@pytest.mark.parametrize("columns", [{"action": "Paid", "reward": "paid"}, {"action": "reward"}])
def test_one_column_for_two_roles_is_pointed_out(offers, columns):
    assert "for action and reward" in offers.set(columns=columns).status().warnings[0]


def test_a_type_that_does_not_fit_its_feature_is_pointed_out(offers):
    offers.set(features={"Plan": "number", "order": "category", "orders": "number", "later": "number"})
    not_a_number, misspelt = offers.learn(LOG).warnings
    assert "'plan' a number" in not_a_number
    assert "Did you mean 'orders'?" in misspelt
    assert offers.set(features={"Plan": None, "order": None}).status().warnings == []


def test_a_gain_that_counts_on_a_withdrawn_action_is_pointed_out(offers):
    assert offers.set(actions=["a", "b", "new"]).learn(as_csv(weeks(0, 1))).warnings == []
    [warning] = offers.set(actions=["a", "new"]).status().warnings
    assert "not in the catalogue, such as 'b'" in warning
    assert warning in compare_stored(offers.database, offers.name, CompareRequest()).warnings
    assert warning not in compare_stored(offers.database, offers.name, CompareRequest(rule="a")).warnings
