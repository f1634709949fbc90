"""Deciding for a file of contexts, a batch at a time, from one model version."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from app.cli.failures import warn
from app.cli.input_files import Batches
from app.cli.terminal import counted, progress_bar, say, show_table
from app.services.lists.counts import DecisionCounts
from app.services.lists.decision_files import DecisionWriter
from app.services.lists.rows import RowRoles, at_line, no_contexts
from neuralcb import Client, ServiceError
from neuralcb.answers import Decision
from neuralcb.client.decisions import DecisionList
from neuralcb.errors import Invalid

if TYPE_CHECKING:
    from neuralcb.records.reading import ContextRow


class LoggedColumns(NamedTuple):
    """What the policy's log tells of a file's columns."""

    unit: str | None = None
    dates: Sequence[str] = ()

    @classmethod
    def of(cls, client: Client, policy: str, version: int | None) -> "LoggedColumns":
        try:
            status = client.status(policy)
            version = version or status.live_version
            features = client.model(policy, version).features if version else []
        except ServiceError:
            return cls()  # a key that only decides may not ask, and any other fault will show in the decisions
        return cls(status.settings.columns.get("unit"), [each.name for each in features if each.type == "date"])


class Part(NamedTuple):
    """Some rows of the file, without their contexts."""

    lines: list[int]
    kept: list[dict[str, str]]
    decisions: list[Decision]

    @classmethod
    def of(cls, rows: list["ContextRow"], decisions: list[Decision]) -> "Part":
        return cls([row.line for row in rows], [row.kept for row in rows], decisions)


class FileDecider:
    """`options` are those of `Client.decide_batch`. The columns of event ids and units are kept ones."""

    def __init__(
        self,
        client: Client,
        policy: str,
        options: dict[str, Any],
        id_column: str | None,
        unit_column: str | None,
    ) -> None:
        self._client, self._policy, self._options = client, policy, options
        self._roles = RowRoles(*(column and column.strip() for column in (id_column, unit_column)))
        self._counts = DecisionCounts()
        self._total: int | None = None  # of the rows, where they were counted first

    def run(self, read: Callable[[], Batches], writer: DecisionWriter) -> None:
        with progress_bar("Deciding") as update:
            for part in self._parts(read, update):
                writer.write(part.kept, part.decisions)
                self._counts.add(part.lines, part.decisions)
                update(done := self._counts.actions.total(), self._total, f"Decided {done:,}")
        if not self._counts.actions:
            raise no_contexts()

    def _parts(self, read: Callable[[], Batches], update: Callable[..., None]) -> Iterator[Part]:
        if self._options["track"]:  # they are stored, so a bad row must be found before the first is made
            self._total = sum(len(self._requests(rows)) for rows in read())
        return (Part.of(rows, self._decide(rows)) for rows in read())

    def _requests(self, rows: list["ContextRow"]) -> list[dict[str, Any]]:
        return [self._roles.request_for(row, bool(self._options.get("timestamp"))) for row in rows]

    def _decide(self, rows: list["ContextRow"]) -> DecisionList:
        try:
            decisions = self._client.decide_batch(self._policy, self._requests(rows), **self._options)
        except ServiceError as error:
            if (index := error.facts.get("index")) is None:
                raise
            raise at_line(error, index, rows[index].line) from None
        version = self._options["model_version"] if self._counts.actions else decisions[0].model_version
        if any(decision.model_version != version for decision in decisions):
            raise Invalid(
                "The decisions would come from more than one model version: the first model went live meanwhile, "
                "or some of the event ids were decided earlier. Run it again, with new ids if it is tracked.",
                code="mixed_versions",
            )
        self._options["model_version"] = version  # so that a model that goes live meanwhile changes nothing
        return decisions

    def summarise(self, output: Path | None) -> None:
        version, total = self._options["model_version"], self._counts.actions.total()
        source = f"version {version}" if version else "the baseline, as no model is live"
        say(f"{counted(total, 'decision')} from {source}" + (f", in {output}." if output else "."), aside=True)
        rows = [(action, count, f"{count / total:.1%}") for action, count in self._counts.actions.most_common(10)]
        show_table(("action", "decisions", "share"), rows, numeric={"decisions", "share"}, aside=True)
        if self._counts.unsupported and version:
            warn([f"The log has next to no evidence for {counted(self._counts.unsupported, 'decision')}."])
        if warned := self._counts.warned:
            warn([f"There are warnings on {counted(warned, 'row')}. The first is at {self._counts.first_warning}"])
