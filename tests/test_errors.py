import ast
import pickle
import re
from pathlib import Path

import pytest

from app.store.versions import DamagedModel
from neuralcb.errors import Invalid

ROOT = Path(__file__).parents[1]


def raised_codes():
    """Every text that the source passes as `code=`."""
    files = (file for package in ("app", "neuralcb", "workers") for file in (ROOT / package).rglob("*.py"))
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text())))
    values = (node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "code")
    return {value.value for value in values if isinstance(value, ast.Constant)}


def documented_codes():
    errors = (ROOT / "docs/reference.md").read_text().partition("\n## Errors\n")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", errors.partition("\n### ")[2], re.MULTILINE)
    return set(re.findall(r"`(\w+)`", " ".join(first_cells)))


def test_the_reference_lists_exactly_the_codes_that_are_raised():
    assert len(raised_codes()) > 50
    assert raised_codes() == documented_codes()


@pytest.mark.parametrize("refusal", [Invalid("No.", code="bad_time", field="before"), DamagedModel(3)])
def test_a_refusal_crosses_whole_from_another_process(refusal):
    copy = pickle.loads(pickle.dumps(refusal))
    assert (type(copy), str(copy), vars(copy)) == (type(refusal), str(refusal), vars(refusal))
