"""The flags that give a list its costs, budget and caps."""

import math
from typing import Annotated, Any

import typer

from neuralcb.errors import Invalid

_PANEL = "Limits on the whole list"

Costs = Annotated[
    list[str] | None,
    typer.Option(
        "--cost", metavar="ACTION=N", help="What an action costs, if not as in the catalogue.", rich_help_panel=_PANEL
    ),
]
Budget = Annotated[
    float | None, typer.Option("--budget", metavar="N", help="The most that the list may cost.", rich_help_panel=_PANEL)
]
Caps = Annotated[
    list[str] | None,
    typer.Option("--cap", metavar="ACTION=N", help="The most decisions for an action.", rich_help_panel=_PANEL),
]


def read_limits(costs: list[str] | None, budget: float | None, caps: list[str] | None) -> dict[str, Any]:
    """As the client's `costs`, `budget` and `caps`."""
    if budget is not None and not 0 <= budget < math.inf:
        raise Invalid(f"--budget is a number that is not negative, and not {budget:g}.", code="bad_arguments")
    return {"costs": _amounts("--cost", costs), "budget": budget, "caps": _amounts("--cap", caps)}


def _amounts(flag: str, given: list[str] | None) -> dict[str, float] | None:
    amounts: dict[str, float] = {}
    for value in given or ():
        # `a=1,b=2` is two, while an action's own name may hold a comma or an equals sign.
        pairs = [_pair(part) for part in value.split(",")]
        for pair in pairs if all(pairs) else [_pair(value)]:
            if pair is None or not 0 <= pair[1] < math.inf:
                raise Invalid(
                    f"{flag} takes an action and a number that is not negative, such as call=5, and not {value!r}.",
                    code="bad_arguments",
                )
            if amounts.setdefault(*pair) != pair[1]:
                raise Invalid(f"{flag} has two numbers for {pair[0]!r}.", code="bad_arguments")
    return amounts or None


def _pair(text: str) -> tuple[str, float] | None:
    action, _, number = text.rpartition("=")
    try:
        return (action.strip(), float(number)) if action.strip() else None
    except ValueError:
        return None
