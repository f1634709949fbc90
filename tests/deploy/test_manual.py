"""The tables of docs/operating.md against the code."""

import re

from app.runtime.config import Config
from app.services.roles import Role
from tests.deploy.deployment import ROOT, table_in


def test_it_lists_every_setting_with_its_default():
    documented = {name.removeprefix("NEURALCB_").lower(): default for name, default in table_in("Settings").items()}
    assert documented == {
        name: [] if field.default in (None, []) else [str(field.default).lower()]
        for name, field in Config.model_fields.items()
    }


def test_it_lists_every_role():
    assert set(table_in("Keys")) == set(Role)


def test_it_lists_every_log_event():
    source = "".join(
        path.read_text() for package in ("app", "neuralcb", "workers") for path in (ROOT / package).rglob("*.py")
    )
    assert set(table_in("Logs")) == set(re.findall(r'\slog\(\s*"(\w+)"', source))
