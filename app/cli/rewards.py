"""The `reward` command."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.input_files import Batches, opened_rows
from app.cli.options import DEFAULT_POLICY, Policy, Url, connected
from app.cli.terminal import counted, say, show_table
from neuralcb.answers import RewardOutcome
from neuralcb.errors import Invalid
from neuralcb.options import split_names
from neuralcb.records.values import read_id, read_reward, read_text

_REFUSALS = {
    "conflict": "it already has another reward",
    "late": "its reward window has closed",
    "unknown": "no tracked decision has this id",
}
_SHOWN_REFUSALS = 20


def reward(
    event_id: Annotated[str | None, typer.Option(metavar="ID", help="A tracked decision.")] = None,
    value: Annotated[str | None, typer.Option("--reward", metavar="NUMBER", help="Its reward.")] = None,
    file: Annotated[Path | None, typer.Argument(help="Or a file with the columns event_id and reward.")] = None,
    cost: Annotated[str | None, typer.Option(help="Subtracted from the reward; for a file, the column.")] = None,
    outcomes: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N", help="Other results; for a file, their columns: a,b.")
    ] = None,
    policy: Policy = DEFAULT_POLICY,
    url: Url = None,
) -> None:
    """Report the rewards of tracked decisions. Repeating one is harmless.

    The exit code is 1 if a reward is late, has an unknown event id, or differs from an earlier one.
    """
    named = split_names(outcomes or ())
    with connected(url) as client:
        if file is None and event_id is not None and (value, cost) != (None, None):
            others = {name: number for name, _, number in (each.partition("=") for each in named)}
            if "" in others.values():
                raise Invalid("--outcomes takes a name and a number, such as spend=12.5.", code="bad_arguments")
            _show(client.reward_batch(policy, {event_id: _report(value, cost, others)}))
        elif file is not None and event_id is None and value is None:
            with opened_rows(
                file, list(dict.fromkeys(["event_id", "reward", *filter(None, [cost]), *named])), None
            ) as read:
                # A first pass checks every row, since a reward cannot be taken back.
                if not sum(map(len, _rewards(read(), cost, named))):
                    raise Invalid("The file holds no rewards.", code="bad_input_file")
                batches = _rewards(read(), cost, named)
                _show(outcome for some in batches for outcome in client.reward_batch(policy, some))
        else:
            raise Invalid(
                "Give either --event-id and --reward, or a file with the columns event_id and reward.",
                code="bad_arguments",
            )


def _report(reward: str | None, cost: str | None, outcomes: Mapping[str, str]) -> dict[str, Any]:
    """Raises ValueError with the cure."""
    amounts = {name: read_reward(text) for name, text in (("reward", reward), ("cost", cost)) if text is not None}
    others = {name: read_reward(text) for name, text in outcomes.items() if read_text(text) is not None}
    return amounts | ({"outcomes": others} if others else {})


def _rewards(batches: Batches, cost: str | None, outcomes: list[str]) -> Iterator[list[tuple[str, dict[str, Any]]]]:
    for rows in batches:
        rewards = []
        for row in rows:
            try:
                others = {name: row.kept[name] for name in outcomes}
                report = _report(row.kept["reward"], row.kept[cost] if cost else None, others)
                rewards.append((read_id(row.kept["event_id"]), report))
            except ValueError as error:
                raise Invalid(
                    f"Nothing was sent, because line {row.line} is bad: {error}.", code="bad_input_file", line=row.line
                ) from None
        yield rewards


def _show(outcomes: Iterable[RewardOutcome]) -> None:
    """Exits with 1 if a reward did not count."""
    counts: Counter[str] = Counter()
    refused: list[tuple[str, str, str | None]] = []
    for outcome in outcomes:
        counts[outcome.status] += 1
        if outcome.status not in ("accepted", "duplicate") and len(refused) < _SHOWN_REFUSALS:
            refused.append((outcome.event_id, outcome.status, _REFUSALS.get(outcome.status)))
    say(f"{counted(counts.total(), 'reward')}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}.")
    if refused:
        show_table(("event id", "status", "cause"), refused, aside=True)
        raise typer.Exit(1)
