import os

import pytest
import typer.main

from app.cli.main import program
from app.runtime.config import Config
from tests.deploy.deployment import image_entrypoint, image_environment


@pytest.fixture
def container(monkeypatch):
    """Read a container's arguments and variables as the program would. Return its command's name and settings."""

    def read(arguments, variables):
        for name in [name for name in os.environ if name.startswith("NEURALCB_")]:
            monkeypatch.delenv(name)
        for name, value in (image_environment() | variables).items():
            if name.startswith("NEURALCB_"):
                # The program would pass over a misspelt variable in silence.
                assert name.removeprefix("NEURALCB_").lower() in Config.model_fields
                monkeypatch.setenv(name, value)
        assert image_entrypoint() == ["neuralcb"]
        name, *flags = arguments
        typer.main.get_command(program).commands[name].make_context(name, flags)
        return name, Config()

    return read
