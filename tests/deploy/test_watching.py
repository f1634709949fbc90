import json
import re

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.deployment import ROOT, output_of, table_in, tool
from tests.support.records import SHOP, two_places
from tests.support.waiting import eventually

ALERTS = ROOT / "deploy/prometheus/alerts.yaml"
RULES = {rule["alert"]: rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]}

DECIDE = 'route="/policies/{name}/decide"'
# Three hours of a healthy service with one replica and one policy, a sample a minute: "first+step x count".
HEALTHY = {
    'up{job="neuralcb"}': "1x180",
    'neuralcb_database_up{instance="a"}': "1x180",
    f'neuralcb_request_seconds_count{{{DECIDE},status="200"}}': "0+1000x180",
    f'neuralcb_request_seconds_count{{{DECIDE},status="503"}}': "0+1x180",
    f'neuralcb_request_seconds_bucket{{{DECIDE},le="0.05"}}': "0+1000x180",
    f'neuralcb_request_seconds_bucket{{{DECIDE},le="1.0"}}': "0+1001x180",
    f'neuralcb_request_seconds_bucket{{{DECIDE},le="+Inf"}}': "0+1001x180",
    'neuralcb_decisions_total{policy="p",reason="lower_bound"}': "0+1000x180",
    'neuralcb_unsupported_decisions_total{policy="p"}': "0+50x180",
    'neuralcb_warned_decisions_total{policy="p"}': "0+50x180",
    'neuralcb_records{policy="p"}': "5000+100x180",
    'neuralcb_training_lag_records{policy="p"}': "300x180",
    'neuralcb_training_lag_seconds{policy="p"}': "20x180",
    'neuralcb_training_failed{policy="p"}': "0x180",
    'neuralcb_model_damaged{policy="p"}': "0x180",
    'neuralcb_drift{policy="p"}': "0x180",
    'neuralcb_trial_losing{policy="p"}': "0x180",
    'neuralcb_trial_mismatched{policy="p"}': "0x180",
}
TROUBLES = {
    "NeuralcbDrift": {'neuralcb_drift{policy="p"}': "1x180"},
    "NeuralcbModelLosing": {'neuralcb_trial_losing{policy="p"}': "1x180"},
    "NeuralcbTrialMismatched": {'neuralcb_trial_mismatched{policy="p"}': "1x180"},
    "NeuralcbDown": {'up{job="neuralcb"}': "0x180"},
    "NeuralcbDatabaseAway": {'neuralcb_database_up{instance="a"}': "0x180"},
    "NeuralcbRequestsFail": {f'neuralcb_request_seconds_count{{{DECIDE},status="503"}}': "0+50x180"},
    "NeuralcbDecisionsSlow": {f'neuralcb_request_seconds_bucket{{{DECIDE},le="0.05"}}': "0+900x180"},
    "NeuralcbTrainingFailed": {'neuralcb_training_failed{policy="p"}': "1x180"},
    "NeuralcbTrainingLate": {'neuralcb_training_lag_seconds{policy="p"}': "0+60x180"},
    "NeuralcbTrainingNeverEnds": {'neuralcb_training_lag_records{policy="p"}': "300+100x180"},
    "NeuralcbModelDamaged": {'neuralcb_model_damaged{policy="p"}': "1x180"},
    "NeuralcbDecisionsUnsupported": {'neuralcb_unsupported_decisions_total{policy="p"}': "0+400x180"},
    "NeuralcbDecisionsWarned": {'neuralcb_warned_decisions_total{policy="p"}': "0+400x180"},
}


@pytest.fixture(scope="module")
def served(server):
    """The labels of each series that the service reports once it has trained, decided and run a trial."""
    server.policy().learn(two_places()).decide(SHOP)
    tried = server.policy(baseline_action="gift", control_share=0.5)
    requests = [{"context": SHOP, "event_id": number, "unit": number} for number in range(300)]
    tried.post("/decide/batch", json={"requests": requests, "track": True})
    tried.post("/rewards", json=[{"event_id": number, "reward": number % 2} for number in range(300)])
    eventually(lambda: tried.get("/trial")["gain"])
    families = text_string_to_metric_families(server.http.get("/metrics").raise_for_status().text)
    return {sample.name: set(sample.labels) for family in families for sample in family.samples}


@pytest.mark.parametrize("alert", RULES)
def test_an_alert_names_only_metrics_and_labels_that_are_served(served, alert):
    expression = RULES[alert]["expr"]
    labels = set(re.findall(r"(?:by \(|\{)(\w+)", expression))
    for metric in re.findall(r"neuralcb_\w+", expression):
        assert labels <= served[metric]


def test_the_manual_lists_every_metric_with_its_labels(served):
    metrics = {
        re.sub(r"_(bucket|count|sum)$", "", name): labels - {"le"}
        for name, labels in served.items()
        if not name.endswith("_created")  # the client library adds these by itself
    }
    assert {name: set(labels) for name, labels in table_in("Metrics").items()} == metrics


def test_prometheus_accepts_the_scrape_configuration():
    output_of(tool("promtool"), "check", "config", "--syntax-only", ALERTS.with_name("prometheus.yaml"))


def test_health_raises_no_alert_and_each_trouble_raises_its_own(tmp_path):
    assert TROUBLES.keys() == RULES.keys()
    cases = [_case({}, []), *(_case(changes, [alert]) for alert, changes in TROUBLES.items())]
    suite = {"rule_files": [str(ALERTS)], "evaluation_interval": "20m", "tests": cases}
    (tmp_path / "cases.json").write_text(json.dumps(suite))
    output_of(tool("promtool"), "test", "rules", tmp_path / "cases.json")


def _case(changes, alerts):
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "2h",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in alerts],
    }
    series = [{"series": name, "values": values} for name, values in (HEALTHY | changes).items()]
    return {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
