"""`neuralcb compare`: one way of deciding against another, as sentences and tables."""

from typing import Annotated

import typer

from app.cli.failures import warn
from app.cli.input_files import json_or_text
from app.cli.limit_flags import Budget, Caps, Costs, read_limits
from app.cli.options import DEFAULT_POLICY, AsJson, Policy, Url, connected
from app.cli.reports import interval_text, verdict_style
from app.cli.terminal import heading, say, show_json, show_table
from neuralcb.answers import Comparison, Interval
from neuralcb.errors import Invalid
from neuralcb.wording import describe_condition

_A_RULE = "An action, a rule as JSON, or a .json file that holds one."


def compare(
    rule: Annotated[
        str | None, typer.Option("--rule", metavar="RULE", help=f"The candidate. {_A_RULE}", show_default="the model")
    ] = None,
    against: Annotated[
        str | None, typer.Option("--against", metavar="RULE", help=_A_RULE, show_default="the log")
    ] = None,
    by: Annotated[str | None, typer.Option("--by", metavar="FEATURE", help="Show the gain in each group.")] = None,
    outcome: Annotated[str | None, typer.Option("--outcome", metavar="NAME", help="In place of the reward.")] = None,
    cost: Costs = None,
    budget: Budget = None,
    cap: Caps = None,
    list_size: Annotated[
        int | None,
        typer.Option("--list-size", metavar="N", min=1, help="The decisions that limits and totals are for."),
    ] = None,
    model_version: Annotated[
        int | None, typer.Option("--model-version", metavar="N", help="Ask this version.", show_default="the live one")
    ] = None,
    policy: Policy = DEFAULT_POLICY,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Judge the model, a rule or one action against the log or a rule."""
    limits = read_limits(cost, budget, cap)
    if list_size is None and (budget is not None or cap):
        raise Invalid(
            "--budget and --cap need --list-size, the number of decisions they are for.", code="bad_arguments"
        )
    with connected(url) as client:
        answer = client.compare(
            policy,
            rule=json_or_text("--rule", rule),
            against=json_or_text("--against", against),
            by=by,
            outcome=outcome,
            list_size=list_size,
            model_version=model_version,
            **limits,
        )
    if as_json:
        show_json(answer)
    else:
        _show(answer, by, list_size)


def _show(answer: Comparison, by: str | None, list_size: int | None) -> None:
    say(f"Verdict: {answer.verdict}, on {answer.records:,} records", verdict_style(answer.verdict))
    say(answer.summary)
    if answer.total_gain:
        say(f"Over {list_size:,} decisions, the gain is {interval_text(answer.total_gain)}.")
    if answer.shares:
        heading("The candidate's decisions")
        show_table(
            ("action", "share"), [(name, f"{share:.1%}") for name, share in answer.shares.items()], numeric={"share"}
        )
    if answer.groups:
        heading("Gain in each group, for each decision")
        rows = [(describe_condition(g.value), g.records, g.verdict, interval_text(g.gain)) for g in answer.groups]
        show_table((by or "", "records", "verdict", "gain (95%)"), rows, numeric={"records"})
    if answer.curve:
        heading("What each budget buys, " + (f"over {list_size:,} decisions" if list_size else "for each decision"))
        points = [(point.budget, _total_text(point.gain, list_size or 1)) for point in answer.curve]
        show_table(("budget", "gain (95%)"), points, numeric={"budget"})
    warn(answer.warnings)


def _total_text(gain: Interval | None, decisions: int) -> str:
    return interval_text(gain and gain.times(decisions))
