"""The commands on model versions: train, models, pin and unpin."""

from typing import Annotated

import typer

from app.cli import reports
from app.cli.failures import warn
from app.cli.options import DEFAULT_POLICY, AsJson, Policy, Url, Wait, connected
from app.cli.terminal import say, show_json, show_table
from neuralcb.answers import ModelVersion


def train(policy: Policy = DEFAULT_POLICY, wait: Wait = False, url: Url = None) -> None:
    """Refit from scratch. Uploads and changes of settings start training by themselves."""
    with connected(url) as client:
        client.train(policy)
        say(f"A refit of {policy} is queued.")
        if wait:
            reports.show_training_result(client, reports.follow_training(client, policy))


def models(
    version: Annotated[int | None, typer.Argument(help="Show this one's evaluation, actions and features.")] = None,
    policy: Policy = DEFAULT_POLICY,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """List a policy's model versions, or show one in detail."""
    with connected(url) as client:
        if version is None:
            (show_json if as_json else _show_all)(client.models(policy))
        else:
            (show_json if as_json else reports.show_model)(client.model(policy, version))


def _show_all(versions: list[ModelVersion]) -> None:
    if not versions:
        say("No model has been trained yet.")
        return
    rows = [
        (
            str(model.version),
            "pinned" if model.pinned else "live" if model.live else "held back" if model.held_back else "",
            f"{model.created_at:%F %R}",
            model.records,
            model.evaluation and model.evaluation.verdict,
            reports.interval_text(model.evaluation.gain if model.evaluation else None),
        )
        for model in versions
    ]
    headers = ("version", "state", "trained (UTC)", "records", "verdict", "gain (95%)")
    show_table(headers, rows, numeric={"version", "records"})


def pin(
    version: Annotated[int, typer.Argument(help="As `neuralcb models` lists it.")],
    policy: Policy = DEFAULT_POLICY,
    url: Url = None,
) -> None:
    """Make a version live and keep it so: promote, or roll back."""
    with connected(url) as client:
        status = client.pin(policy, version)
    say(f"Version {status.live_version} of {policy} is live, and stays so until `neuralcb unpin`.")
    warn(warning for warning in status.warnings if warning != status.held_back)


def unpin(policy: Policy = DEFAULT_POLICY, url: Url = None) -> None:
    """Let the `promotion` setting choose the live version again."""
    with connected(url) as client:
        status = client.unpin(policy)
    live = f"Version {status.live_version}" if status.live_version else "No version"
    say(f"{policy} follows promotion={status.settings.promotion}. {live} is live.")
    warn(status.warnings)
