import numpy as np
import pytest

from neuralcb.evaluation.in_service import describe_serving
from neuralcb.records.log import Records
from neuralcb.records.values import Offer
from neuralcb.settings import PolicySettings
from tests.evaluation.handmade import RuleModel, encoder_for


@pytest.mark.parametrize(
    ("catalogue", "served"),
    [(["a", "b"], "b"), (["b", "a"], "b"), (["c", "a"], "a"), ([{"id": "c", "features": {"pct": 50}}, "b"], "c")],
)
def test_under_a_catalogue_each_action_keeps_its_own_features(catalogue, served):
    model = RuleModel(encoder_for([{}]), ["a", "b", "c"], lambda inputs, offer: (offer.features or {"pct": 0})["pct"])
    offers = [Offer("a", {"pct": 10}), Offer("b", {"pct": 30}), Offer("c", {"pct": 5})]
    records = Records.of([{}] * 50, ["a"] * 50, np.zeros(50), eligible=[offers] * 50)
    settings = PolicySettings.model_validate({"actions": catalogue})
    assert describe_serving(model, records, settings, None).shares[served].served == pytest.approx(1)
