"""`neuralcb explain`: who gets what under a model, and what its log hardly tried."""

from typing import Annotated

import typer

from app.cli.options import DEFAULT_POLICY, AsJson, Policy, Url, connected
from app.cli.reports import interval_text
from app.cli.terminal import heading, say, show_json, show_table
from neuralcb import Client
from neuralcb.answers import AsRule, Gap, Interval, ModelVersion
from neuralcb.errors import NotFound
from neuralcb.wording import describe_when, listed

_CLOSE_AGREEMENT = 0.8
_LACKING = (
    "This version has no {}. It is from an earlier release, or its warnings say why. `neuralcb train` makes a new one."
)


def explain(
    version: Annotated[int | None, typer.Argument(help="Left out, the live one, or else the latest.")] = None,
    policy: Policy = DEFAULT_POLICY,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show a model as a rule of a few lines, and the groups in which the log hardly tried an action."""
    with connected(url) as client:
        model = client.model(policy, _usual_version(client, policy) if version is None else version)
    if as_json:
        show_json(model.model_dump(mode="json", include={"version", "as_rule", "gaps"}))
    else:
        show_explanation(model)


def _usual_version(client: Client, policy: str) -> int:
    status = client.status(policy)
    if (version := status.live_version or status.latest_version) is None:
        cure = f"Upload a log, or wait for training: `neuralcb status -p {policy}` shows it."
        raise NotFound(f"{policy} has no model to explain yet. {cure}", code="unknown_version")
    return version


def show_explanation(model: ModelVersion) -> None:
    say(f"Who gets what under version {model.version} ({'live' if model.live else 'not live'})", "bold")
    if model.as_rule is None:
        say(_LACKING.format("rule"))
    else:
        show_rule(model.as_rule)
        _show_gains(model.as_rule.gain, model.evaluation.gain if model.evaluation else None)
    heading("What the log hardly tried")
    if model.gaps is None:
        say(_LACKING.format("list of gaps"))
    else:
        _show_gaps(model.gaps)


def show_rule(as_rule: AsRule) -> None:
    rows = [
        (number, describe_when(line.get("when") or {}) or ("anyone else" if number > 1 else "everyone"), line["action"])
        for number, line in enumerate(as_rule.rule, 1)
    ]
    show_table(("line", "who", "gets"), rows, numeric={"line"})
    if len(rows) > 1:
        say("The first line that holds, and whose action is eligible, decides.")
    say(f"The rule agrees with the model on {as_rule.agreement:.1%} of decisions.")
    if as_rule.agreement < _CLOSE_AGREEMENT:
        say("The model decides by more than these lines can say, so take them as a sketch.", "yellow")


def _show_gains(of_rule: Interval | None, of_model: Interval | None) -> None:
    if of_rule is None:
        say("The log cannot tell what the rule would gain.")
        return
    heading("Gain over the log, for each decision")
    show_table(("", "gain (95%)"), [("the rule", interval_text(of_rule)), ("the model", interval_text(of_model))])
    if of_model is None or of_model.low <= 0:
        say("The model is not shown to gain, so there is no share of its gain to state.")
    elif (kept := of_rule.estimate / of_model.estimate) >= 0.995:
        say("By these estimates, the rule keeps all of the model's gain.")
    else:
        say(f"By these estimates, the rule keeps {f'{kept:.0%}' if kept >= 0.005 else 'none'} of the model's gain.")


def _show_gaps(gaps: list[Gap]) -> None:
    if not gaps:
        say("No group was found in which the log hardly tried an eligible action.")
        return
    rows = [(describe_when(gap.when) or "everyone", f"{gap.share:.1%}", listed(gap.actions, "and")) for gap in gaps]
    show_table(("who", "share of the log", "hardly tried"), rows, numeric={"share of the log"})
    say("The log says little of what these actions would earn there. To find out, try them on some of that group.")
