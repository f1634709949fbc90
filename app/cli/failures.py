"""Errors and warnings, worded for someone at a command line."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

from app.cli.terminal import say, show_table
from neuralcb import NeuraLCBError, ServiceError
from neuralcb.answers import BadInput
from neuralcb.errors import Refusal
from neuralcb.options import ColumnRoles, DecimalMark

EXPECTED = (Refusal, NeuraLCBError, OSError)

_SHOWN_ROWS = 20

# These refusals name a route or a header as their cure, so the command line words them anew from their facts.
_MESSAGES = {
    "missing_key": "This service needs a key. Set NEURALCB_API_KEY.",
    "unknown_key": "The key in NEURALCB_API_KEY is unknown or revoked. "
    "An operator can make one with `neuralcb keys create`.",
    "unknown_policy": "There is no policy {policy!r}. Upload a log to create it; "
    "`neuralcb status` lists those that exist.",
    "unknown_upload": "The policy has no upload {upload_id!r}. `neuralcb uploads` lists them.",
    "unknown_version": "The policy has no model version {version}. `neuralcb models` lists those that are kept.",
    "damaged_model": "Model version {version} is damaged, or was written by a newer NeuraLCB. "
    "Pin another version, or train a new one with `neuralcb train`.",
    "no_live_model": "No model is live for {policy!r}. `neuralcb status --policy {policy}` tells whether one is being "
    "trained, was held back or is damaged. To get an answer meanwhile, add --baseline-action, or set "
    "baseline_action with `neuralcb settings`.",
    "repeated_upload": "This file begins with the whole of upload {upload_id}, so those records would count twice. "
    "If it is a newer export of the same log, add --replaces {upload_id}. "
    "If the records really happened again, add --repeat.",
}


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}", "yellow", aside=True)


def show_bad_rows(errors: Sequence[BadInput]) -> None:
    rows = [(str(error.line), error.field, error.message) for error in errors[:_SHOWN_ROWS]]
    show_table(("line", "field", "cause"), rows, numeric={"line"}, aside=True)
    if len(errors) > _SHOWN_ROWS:
        say(f"  These are the first {_SHOWN_ROWS}.", aside=True)


def explain(error: Exception) -> None:
    code, facts = _code_and_facts(error)
    if message := _own_message(code, facts):
        say(f"Error: {message}", "red", aside=True)
        return
    if isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    say(f"Error: {message or error}", "red", aside=True)
    # The message itself tells of the first bad row.
    if isinstance(error, ServiceError) and len(bad_rows := [each for each in error.errors if each.line]) > 1:
        show_bad_rows(bad_rows)
    if flags := _curing_flags(code, facts):
        say(f"On the command line, add {' or '.join(flags)}.", aside=True)


def _code_and_facts(error: Exception) -> tuple[str | None, Mapping[str, Any]]:
    if isinstance(error, ServiceError):
        return error.code, error.facts
    return (error.code, error.members) if isinstance(error, Refusal) else (None, {})


def _own_message(code: str | None, facts: Mapping[str, Any]) -> str | None:
    try:
        return _MESSAGES[code or ""].format_map(facts)
    except KeyError:  # another code, or a service of another version that leaves a fact out
        return None


def _curing_flags(code: str | None, facts: Mapping[str, Any]) -> list[str]:
    options = facts.get("options", {})
    if "decimal" in options:  # only the user knows which mark the file means
        return [f"--decimal {mark}" for mark in get_args(DecimalMark)]
    flags = [
        _flag(name) if value is True else f"{_flag(name)} {shlex.quote(str(value))}" for name, value in options.items()
    ]
    if code == "unknown_column" and facts.get("role") in ColumnRoles.model_fields:
        flags.append(f"{_flag(facts['role'])} COLUMN")
    if facts.get("sheets"):
        flags.append("--sheet NAME")
    return flags


def _flag(option: str) -> str:
    return "--" + option.replace("_", "-")
