"""A list of customers, as it was sent, with the live model's decision beside each. Nothing is stored or tracked."""

import codecs
import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from app.services.lists.decision_files import DECISION_FIELDS, DecisionWriter
from app.services.lists.pool import ListOptions, ListSummary
from app.services.lists.rows import RowRoles, at_line, no_contexts
from app.services.serving.live import LiveState
from app.store.database import Database
from neuralcb import limits
from neuralcb.answers import Decision
from neuralcb.client.errors import ServiceError
from neuralcb.errors import Conflict, Invalid
from neuralcb.learners.scorer import Scorer
from neuralcb.library.lists import decide_list
from neuralcb.policy.allocation import Limits
from neuralcb.policy.decider import Policy
from neuralcb.records.checks import cells
from neuralcb.records.checks.layout import cells_named
from neuralcb.records.contexts import as_object, flatten
from neuralcb.records.formats.detection import gunzipped, read_tables
from neuralcb.records.formats.table import Findings, refusal_at
from neuralcb.records.reading import ContextRow, read_contexts
from neuralcb.records.record_table import STANDARD_COLUMNS
from neuralcb.records.values import feature_name
from neuralcb.settings import PolicySettings
from neuralcb.wording import listed, quoted


def write_send_list(database: Database, name: str, source: Path, target: Path, options: ListOptions) -> ListSummary:
    """The file is read once to decide and once to be copied, so that only the scores wait in memory."""
    policy = LiveState(database).fresh(name)
    if policy.scorer is None or policy.version is None:
        raise Conflict("A send list needs a live model, and there is none.", code="no_live_model", policy=name)
    versus = options.versus if _gives_effects(policy.scorer, options.versus) else None
    summary = ListSummary(policy.version, versus)
    customers = _CustomerList(source, options, policy.scorer, policy.settings, summary)
    decisions = _decided(policy, customers, options.model_dump(include=set(Limits.model_fields)) | {"versus": versus})

    with target.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # without which Excel reads another encoding
        fields = [*DECISION_FIELDS, *["effect"] * bool(versus), "warnings"]
        writer = DecisionWriter(file, customers.columns, fields, as_json=False)
        for rows in customers.read(keep=customers.columns):
            some = list(itertools.islice(decisions, len(rows)))
            writer.write([row.kept for row in rows], some)
            summary.add([row.line for row in rows], some)
    summary.cost = Limits(costs=policy.settings.costs | (options.costs or {})).totals(summary.actions).cost
    return summary


class _CustomerList:
    """Its columns have the roles that they have in the policy's log. What is found out goes into the summary."""

    def __init__(
        self, source: Path, options: ListOptions, model: Scorer, settings: PolicySettings, summary: ListSummary
    ) -> None:
        self._source, self._options, self._summary = source, options, summary
        self._rename, self.lines = settings.columns.rename, list[int]()
        self._used = [feature.name for feature in model.encoder.features if feature.type != "ignore"]
        self._most_rows = min(limits.LIST_ROWS, limits.BATCH_SCORES // len(settings.actions or model.actions))
        roles = (settings.columns.unit, settings.columns.timestamp, settings.columns.actions)
        role_names = [feature_name(name or "") for name in roles]
        by_name, nested = self._header({name for name in role_names if name})
        self.columns = list(by_name.values())
        unit, time, self._eligible = (
            None if name in STANDARD_COLUMNS else (nested | by_name).get(name) for name in role_names
        )
        self._roles, summary.has_units = RowRoles(unit=unit), unit is not None
        summary.time_column = time
        dates = {feature.name for feature in model.encoder.features if feature.type == "date"}
        self._dates = [name for name in (*self._rename, *dates) if self._rename.get(name, name) in dates]
        needed = _columns_to_decide_on(self._used, settings)
        self._apart = [column for name, column in by_name.items() if self._rename.get(name, name) not in needed]
        self._apart += [column for column in (unit, time, self._eligible) if column and column not in self._apart]
        summary.copied = [column for column in self._apart if column not in (unit, time, self._eligible)]

    def _header(self, sought: set[str]) -> tuple[dict[str, str], dict[str, str]]:
        """The columns by their names, and those of `sought` that the first rows hold, if only inside their contexts."""
        folder, expected = self._source.parent, {"context", "actions", *self._used}
        stretches = read_tables(
            gunzipped(self._source, folder), folder, expected, Findings(), self._options.sheet, self._options.decimal
        )
        first = next(stretches, [])
        held = {name: name for name in sought if any(cells_named(table, name).count() for table in first)}
        tables = itertools.chain(first, itertools.chain.from_iterable(stretches))
        named = (column.strip() for table in tables for column in table.header)
        return {feature_name(column): column for column in named if feature_name(column)}, held

    def read(self, keep: list[str], warnings: list[str] | None = None) -> Iterator[list[ContextRow]]:
        on_warning = None if warnings is None else warnings.append
        decimal, sheet, time = self._options.decimal, self._options.sheet, self._summary.time_column
        return read_contexts(self._source, self._source.parent, keep, decimal, on_warning, sheet, time, self._dates)

    def requests(self) -> Iterator[dict[str, Any]]:
        """Refuses a file that is empty, too long, or about something else."""
        lacking = set(self._used)
        for row in itertools.chain.from_iterable(self.read(self._apart, self._summary.warnings)):
            self.lines.append(row.line)
            if len(self.lines) > self._most_rows:
                raise Invalid(
                    f"A list may have {self._most_rows:,} rows here. The command `neuralcb decide` takes longer ones.",
                    code="batch_too_large",
                    limit=self._most_rows,
                )
            request = self._roles.request_for(self._as_logged(row))
            if lacking:
                lacking -= flatten(as_object(request["context"])).keys()
            yield request
        if not self.lines:
            raise no_contexts()
        self._summary.lacking = [name for name in self._used if name in lacking]
        if self._used and len(lacking) == len(self._used):
            raise Invalid(
                f"The file has none of the model's features, which are {listed(list(map(quoted, self._used)), 'and')}. "
                f"Its columns are {listed(list(map(quoted, self.columns)), 'and')}.",
                code="bad_input_file",
            )

    def _as_logged(self, row: ContextRow) -> ContextRow:
        if self._rename and isinstance(row.context, dict):
            row = row._replace(context={self._rename.get(name, name): value for name, value in row.context.items()})
        if self._eligible and (cell := row.kept[self._eligible].strip()):
            try:
                row = row._replace(actions=orjson.loads(cells.offers(cell, typed=False) or "null"))
            except ValueError as error:
                raise refusal_at(row.line, self._eligible, str(error), code="bad_records") from None
        return row


def _columns_to_decide_on(features: list[str], settings: PolicySettings) -> set[str]:
    """Any other column is only copied, or the model would warn of it in every row."""
    ruled = [name for line in (settings.baseline_rule.lines if settings.baseline_rule else ()) for name in line.when]
    # A column may hold an object or an array, whose members are then the features.
    columns = {name[:end] for name in [*features, *ruled] for end, mark in enumerate(f"{name}.") if mark in ".["}
    return columns | {"context", "actions", "timestamp"}


def _gives_effects(model: Scorer, versus: str | None) -> bool:
    if versus not in model.actions:
        return False
    return model.effect_errors(model.encoder.encode([{}], warn=False), None, 0) is not None


def _decided(policy: Policy, customers: _CustomerList, options: dict[str, Any]) -> Iterator[Decision]:
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return decide_list(policy, customers.requests(), None, given, random.Random())
    except ServiceError as error:
        if (index := error.facts.get("index")) is not None:
            raise at_line(error, index, customers.lines[index]) from None
        raise Invalid(error.message, error.code or "", **error.facts) from None
