import subprocess
import sys

from neuralcb.answers import Evaluation


def test_answers_import_nothing_heavy():
    code = "import sys, neuralcb.answers; sys.exit(bool({'numpy', 'polars', 'scipy', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_an_evaluation_from_a_newer_service_is_kept_whole():
    newer = {
        "records": 500,
        "propensities": "declared",
        "verdict": "promising",
        "summary": "It may be better.",
        "logged_value": {"estimate": 1.0, "low": 0.5, "high": 1.5, "level": 0.9},
        "policy_value": None,
        "gain": None,
        "best_single_action": None,
        "effective_sample_size": 80,
        "unsupported_share": 0.0,
        "estimators": {"ips": None, "switch": 1.25},
        "warnings": [],
        "folds": 5,
    }
    assert Evaluation.model_validate(newer).model_dump() == newer


def test_the_schema_lists_todays_verdicts():
    verdict = Evaluation.model_json_schema()["properties"]["verdict"]
    assert verdict["enum"] == ["better", "worse", "unclear", "not_identifiable"]
