"""The `neuralcb` program. It loads the service only in the commands that run it, so that the others start quickly."""

import io
import sys

import typer

from app.cli import comparing, deciding, explaining, failures, logs, models, operating, policies, rewards
from app.cli.demo.command import demo

program = typer.Typer(
    help="Learn from a log of past decisions, and decide without gambling.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, commands in {
    "Start here": (demo, operating.serve, logs.upload, policies.status, deciding.decide),
    "Planning": (comparing.compare, explaining.explain, policies.trial),
    "Policies and models": (policies.settings, models.train, models.models, models.pin, models.unpin, policies.delete),
    "The log": (rewards.reward, logs.uploads, logs.take_back, logs.export, logs.erase),
    "Operating": (operating.worker, operating.migrate),
}.items():
    for command in commands:
        program.command(rich_help_panel=panel)(command)
program.add_typer(operating.keys_app, name="keys", rich_help_panel="Operating")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # users' text may not fit the locale
    try:
        program()
    except failures.EXPECTED as error:
        failures.explain(error)
        sys.exit(1)
