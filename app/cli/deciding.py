"""The `decide` command."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import orjson
import typer

from app.cli.failures import warn
from app.cli.file_decider import FileDecider, LoggedColumns
from app.cli.file_planner import FilePlanner, obvious_versus
from app.cli.input_files import opened_rows
from app.cli.limit_flags import Budget, Caps, Costs, read_limits
from app.cli.options import DEFAULT_POLICY, DecimalMark, Policy, Sheet, Url, connected
from app.cli.terminal import say, show_json, show_table, visible
from app.services.lists.decision_files import DECISION_FIELDS, DecisionWriter
from neuralcb.answers import Decision, Interval
from neuralcb.client.files import copied_whole, written_whole
from neuralcb.errors import Invalid
from neuralcb.options import split_names
from neuralcb.records.dates import looks_like_date

_FOR_FILES = "For a file"


def decide(
    source: Annotated[
        str,
        typer.Argument(
            metavar="CONTEXT_OR_FILE", help="""One context, such as '{"plan": "plus"}', or a file with one a row."""
        ),
    ],
    policy: Policy = DEFAULT_POLICY,
    actions: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The eligible actions, or a JSON array.", show_default="all")
    ] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Also rank this many actions.")] = None,
    versus: Annotated[str | None, typer.Option(help="Also give the effect over this action.")] = None,
    baseline_action: Annotated[str | None, typer.Option(help="Served where the log has no evidence.")] = None,
    model_version: Annotated[int | None, typer.Option(help="Ask this version.", show_default="the live one")] = None,
    timestamp: Annotated[
        str | None,
        typer.Option(help="Dates count from this time; for a file, it may be the column of times.", show_default="now"),
    ] = None,
    track: Annotated[bool, typer.Option("--track", help="Store decisions, so that rewards make records.")] = False,
    event_id: Annotated[str | None, typer.Option(help="The decision's id; for a file, the column of ids.")] = None,
    unit: Annotated[str | None, typer.Option(help="Whom the decision is about; for a file, their column.")] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="CSV, or NDJSON if it ends in .ndjson or .jsonl.", rich_help_panel=_FOR_FILES
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Copy this column, and do not decide on it.", rich_help_panel=_FOR_FILES),
    ] = None,
    cost: Costs = None,
    budget: Budget = None,
    cap: Caps = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON; for a file, NDJSON.")] = False,
    url: Url = None,
) -> None:
    """Decide for one context, or for a file of contexts, all from one model version.

    In a file, a column called `actions` gives a row its own eligible actions, and one called `timestamp` its time.
    If the key may read the policy, the log's column of units is the file's too, and dates are read in the file's order.
    With --event-id, a tracked run is safe to repeat. A kept column whose name the output already has is `input_NAME`.
    """
    options: dict[str, Any] = {
        "actions": _eligible(actions),
        "top": top,
        "versus": versus,
        "track": track,
        "baseline_action": baseline_action,
        "model_version": model_version,
        "timestamp": timestamp,
    }
    within = read_limits(cost, budget, cap)
    is_planned = any(value is not None for value in within.values())
    with connected(url) as client:
        if source.lstrip().startswith(("{", "[")) and not os.path.exists(source):
            if output or keep:
                raise Invalid("--output and --keep are for a file of contexts.", code="bad_arguments")
            if is_planned:
                raise Invalid("--cost, --budget and --cap are for a file of contexts.", code="bad_arguments")
            decision = client.decide(policy, _parsed(source, "The context"), event_id=event_id, unit=unit, **options)
            (show_json if as_json else _show_decision)(decision)
            return
        if output and output.is_file() and output.samefile(source):
            raise Invalid(
                "The output would overwrite the file of contexts. Give --output another name.", code="bad_arguments"
            )
        kept = keep or []
        if is_planned and versus is None:
            options["versus"] = obvious_versus(client, policy, options | within)
        asked = {"effect": options["versus"], "event_id": track or event_id, "ranking": top}
        fields = [*DECISION_FIELDS, *(name for name, is_asked in asked.items() if is_asked), "warnings"]
        time_column = options.pop("timestamp") if timestamp and not _is_time(timestamp) else None
        apart = [*dict.fromkeys([*kept, *filter(None, [event_id, time_column, unit])])]
        logged = LoggedColumns.of(client, policy, model_version)
        unit = unit or logged.unit
        with (
            opened_rows(
                Path(source), apart, decimal, sheet, time=time_column, dates=logged.dates, optional=unit
            ) as read,
            written_whole(output) if output else copied_whole(sys.stdout.buffer) as file,
        ):
            as_json = as_json or (output is not None and output.suffix.lower() in (".ndjson", ".jsonl"))
            shown = visible if not output and sys.stdout.isatty() else str
            writer = DecisionWriter(file, kept, fields, as_json=as_json, shown=shown)
            decider = (FilePlanner if is_planned else FileDecider)(client, policy, options | within, event_id, unit)
            decider.run(read, writer)
        sys.stdout.flush()
        decider.summarise(output)


def _is_time(text: str) -> bool:
    return text[0].isdigit() or looks_like_date(text)


def _eligible(actions: list[str] | None) -> Any:
    if actions and len(actions) == 1 and actions[0].startswith("["):
        return _parsed(actions[0], "--actions")
    return None if actions is None else split_names(actions)


def _parsed(text: str, what: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Invalid(
            f"{what} is not JSON: {error.msg} at column {error.colno}. "
            """Put it in single quotes, and names and text in double ones: '{"plan": "plus"}'.""",
            code="bad_arguments",
        ) from None


def _show_decision(decision: Decision) -> None:
    say(decision.action, "bold")
    facts = decision.model_dump(include={*DECISION_FIELDS[1:], "event_id"}, exclude_none=True)
    facts |= {"effect": _effect(decision.effect)} if decision.effect else {}
    show_table(("", ""), [(name.replace("_", " "), value) for name, value in facts.items()])
    if decision.ranking:
        say()
        headers = ("action", "expected reward", "lower bound", "supported", *["effect"] * bool(decision.effect))
        rows = [
            (each.action, each.expected_reward, each.lower_bound, each.supported, _effect(each.effect))[: len(headers)]
            for each in decision.ranking
        ]
        show_table(headers, rows, numeric=headers[1:3])
    warn(decision.warnings)


def _effect(effect: Interval | None) -> str | None:
    return None if effect is None else f"{effect.estimate:.4g} ({effect.low:.4g} to {effect.high:.4g})"
