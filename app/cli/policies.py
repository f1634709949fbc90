"""The commands on policies: status, trial, settings and delete."""

import csv
import json
from typing import Annotated, Any

import typer

from app.cli import reports
from app.cli.failures import warn
from app.cli.input_files import json_or_text
from app.cli.options import DEFAULT_POLICY, AsJson, Policy, Url, Wait, Yes, connected
from app.cli.terminal import confirm, counted, say, show_json, show_table
from neuralcb import Client, ServiceError
from neuralcb.answers import PolicyStatus, Settings
from neuralcb.errors import Invalid
from neuralcb.options import COLUMN_LISTS


def status(
    policy: Annotated[
        str | None, typer.Option("--policy", "-p", metavar="NAME", help="Show this one in detail.", show_default="all")
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show every policy's state and verdict, or one policy in detail."""
    with connected(url) as client:
        if policy is None:
            (show_json if as_json else _show_all)(client.policies())
        elif as_json:
            show_json(client.status(policy))
        else:
            reports.show_status(client, client.status(policy))


def trial(policy: Policy = DEFAULT_POLICY, as_json: AsJson = False, url: Url = None) -> None:
    """Show how the model does against the control group."""
    with connected(url) as client:
        answer = client.trial(policy)
    if as_json:
        show_json(answer)
    elif answer.since is None:
        say(answer.summary)
    else:
        reports.show_trial(answer)
        warn(answer.warnings)


def _show_all(policies: list[PolicyStatus]) -> None:
    if not policies:
        say("There is no policy yet. Make one with `neuralcb upload FILE --policy NAME`.")
        return
    rows = [
        (p.name, p.records, reports.training_text(p.training), reports.live_text(p), p.latest_version, p.verdict)
        for p in policies
    ]
    show_table(("policy", "records", "training", "live", "latest", "verdict"), rows, numeric={"records"})
    say()
    for policy in policies:
        if policy.summary:
            say(f"{policy.name}: {policy.summary}")
        if policy.trial:
            say(f"{policy.name}: {policy.trial.summary}")
        if policy.training.error:
            say(f"{policy.name}: The last training run failed: {policy.training.error}", "red")
        for warning in policy.warnings:
            say(f"{policy.name}: {warning}", "yellow")


def settings(
    changes: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME=VALUE]...",
            help="Such as promotion=proven, actions=a,b or features.zip=category. NAME= restores a default.",
        ),
    ] = None,
    policy: Policy = DEFAULT_POLICY,
    create: Annotated[bool, typer.Option("--create", help="Create the policy if it does not exist.")] = False,
    wait: Wait = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show a policy's settings, or change some. A change that affects learning starts a refit."""
    patch = _patch(changes or [])
    with connected(url) as client:
        result = _apply(client, policy, patch, create)
        if wait:
            result = reports.follow_training(client, policy)
        if as_json:
            show_json(result.settings)
            return
        show_table(("setting", "value"), _flattened(result.settings))
        if wait:
            reports.show_status(client, result)


def _apply(client: Client, policy: str, patch: dict[str, Any], create: bool) -> PolicyStatus:
    try:
        return client.update_settings(policy, **patch) if patch else client.status(policy)
    except ServiceError as error:
        if error.status != 404:
            raise
    if not create:
        raise Invalid(
            f"There is no policy {policy!r}. Add --create to make it; `neuralcb status` lists the others.",
            code="bad_arguments",
        )
    return client.set_settings(policy, **{name: value for name, value in patch.items() if value is not None})


def _patch(changes: list[str]) -> dict[str, Any]:
    """Values stay text: the service knows each setting's type, so that the action `007` is not made a number."""
    patch: dict[str, Any] = {}
    for change in changes:
        name, equals, text = change.partition("=")
        group, dot, key = name.strip().partition(".")
        group = group.replace("-", "_")
        if not equals or group in ("", "policy"):
            raise Invalid(
                f"{change!r} is not a setting. Write NAME=VALUE, such as promotion=proven.", code="bad_arguments"
            )
        value: Any = None if text in ("", "null") else text
        if group in ("actions", "baseline_rule"):
            value = json_or_text(group, value)
        if isinstance(value, str) and (group == "actions" or (group == "columns" and key in COLUMN_LISTS)):
            # Quotes keep a comma within a name, as in CSV.
            value = list(filter(None, map(str.strip, next(csv.reader([value], skipinitialspace=True)))))
        patch[group] = {**(patch[group] if isinstance(patch.get(group), dict) else {}), key: value} if dot else value
    return patch


def _flattened(settings: Settings) -> list[tuple[str, str | None]]:
    """Spelled as `neuralcb settings` takes them."""
    flat: dict[str, Any] = {}
    for name, value in settings.model_dump().items():
        flat |= {f"{name}.{key}": v for key, v in value.items() if v} if isinstance(value, dict) else {name: value}
    return [(name, _value_text(value)) for name, value in flat.items()]


def _value_text(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ",".join(map(str, value))
    return value if value is None or isinstance(value, str) else json.dumps(value)


def delete(policy: Policy, yes: Yes = False, url: Url = None) -> None:
    """Delete a policy with its records, models and tracked decisions."""
    with connected(url) as client:
        records = counted(client.status(policy).records, "record")
        confirm(f"Delete the policy {policy}, with its {records} and all its models?", yes)
        client.delete_policy(policy)
    say(f"Deleted the policy {policy} and its {records}.")
