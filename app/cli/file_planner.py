"""Deciding for a file of contexts under a budget or caps, which hold for the whole file."""

import contextlib
import itertools
import os
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.cli.file_decider import FileDecider, Part
from app.cli.input_files import Batches
from app.cli.terminal import counted, say
from app.services.lists.rows import at_line
from neuralcb import Client, ServiceError, limits
from neuralcb.errors import Invalid

if TYPE_CHECKING:
    from neuralcb.records.reading import ContextRow


def obvious_versus(client: Client, policy: str, options: dict[str, Any]) -> str | None:
    """The one logged action that is free and uncapped, which is what a row gets if nothing is spent on it."""
    costs, caps, version = options["costs"] or {}, options["caps"] or {}, options["model_version"]
    try:
        logged = client.decide(policy, {}, top=limits.ACTIONS, model_version=version).ranking or []
        free = [each.action for each in logged if not costs.get(each.action) and each.action not in caps]
        if len(free) == 1 and client.decide(policy, {}, versus=free[0], model_version=version).effect:
            return free[0]
    except ServiceError:
        pass  # the model gives no effects, or the file's own request is about to be refused as well
    return None


@contextlib.contextmanager
def _printing_aside() -> Iterator[None]:
    """scipy's integer solver now and then prints a line from C++, which would stand above the CSV's header."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


class FilePlanner(FileDecider):
    """A file that fits into one batch goes to the service. A longer one is decided here, with the downloaded model."""

    _cost: float | None = None  # as the service tells it
    _catalogue_costs: Mapping[str, float] = {}

    def _parts(self, read: Callable[[], Batches], update: Callable[..., None]) -> Iterator[Part]:
        batches, first = read(), list["ContextRow"]()
        while len(first) <= limits.BATCH_ITEMS and (rows := next(batches, None)):
            first += rows
        if not first:
            return iter([])
        try:
            decisions = self._decide(first)
            self._cost = decisions.totals.cost if decisions.totals else 0
            return iter([Part.of(first, decisions)])
        except ServiceError as error:
            if error.code != "batch_too_large":
                raise
        if self._options["track"]:
            raise Invalid(
                f"Tracked decisions under limits are made in one batch, which holds {limits.BATCH_ITEMS:,} rows and "
                f"{limits.BATCH_BYTES // 2**20} MiB, and this file is larger. Leave out --track, and upload the "
                "results later with `probability` as their propensity; or split the file and its limits.",
                code="batch_too_large",
            )
        return self._decided_here(itertools.chain([first], batches), update)

    def summarise(self, output: Path | None) -> None:
        super().summarise(output)
        costs, budget = {**self._catalogue_costs, **(self._options["costs"] or {})}, self._options["budget"]
        actions = self._counts.actions
        cost = self._cost or sum(Decimal(str(costs.get(action, 0))) * count for action, count in actions.items())
        if cost or costs or budget is not None:
            of_budget = "" if budget is None else f", of a budget of {budget:,.15g}"
            say(f"They cost {float(cost):,.15g}{of_budget}.", aside=True)
        if budget is not None or self._options["caps"]:
            say(f"The limits changed {counted(self._counts.reasons['budget'], 'decision')}.", aside=True)
        if versus := self._options["versus"]:
            say(f"Each row's effect is over {versus!r}.", aside=True)
        else:
            say("Add --versus ACTION for each row's effect over that action.", aside=True)

    def _decided_here(self, batches: Iterable[list["ContextRow"]], update: Callable[..., None]) -> Iterator[Part]:
        # The engine is slow to load, and most commands do without it.
        from neuralcb.library.lists import decide_list
        from neuralcb.library.model import as_served

        status = self._client.status(self._policy)
        if not (version := self._options["model_version"] or status.live_version):
            raise Invalid(
                f"A file too long for one batch needs a model to share out its limits, and none is live for "
                f"{self._policy!r}. `neuralcb status --policy {self._policy}` tells why.",
                code="batch_too_large",
            )
        self._options["model_version"] = version
        policy = as_served(self._client.download(self._policy, version), status)
        self._catalogue_costs = policy.settings.costs
        options = {name: value for name, value in self._options.items() if value is not None}
        waiting: list[Part] = []

        def items() -> Iterator[dict[str, Any]]:
            count = 0
            for rows in batches:
                waiting.append(Part.of(rows, []))
                yield from self._requests(rows)
                update(0, None, f"Scored {(count := count + len(rows)):,}")

        timestamp = options.pop("timestamp", None)
        try:
            with _printing_aside():
                decisions = decide_list(policy, items(), timestamp, options, random.Random())
        except ServiceError as error:
            if (index := error.facts.get("index")) is None:
                raise
            raise at_line(error, index, [line for part in waiting for line in part.lines][index]) from None
        self._total = sum(len(part.lines) for part in waiting)
        return (part._replace(decisions=list(itertools.islice(decisions, len(part.lines)))) for part in waiting)
