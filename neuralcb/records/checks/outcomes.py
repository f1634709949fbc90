"""A record's other results, from columns of their own or from the object `outcomes` beside a context."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

import polars as pl

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.records.checks import cells
from neuralcb.records.checks.distinct import QUICK_NUMBER, Distinct, RowErrors
from neuralcb.records.checks.layout import Layout
from neuralcb.records.checks.local_numbers import NumberStyle
from neuralcb.records.checks.units import Units
from neuralcb.records.formats.table import Table, quoted
from neuralcb.records.record_table import OUTCOME_PREFIX

_Source = tuple[str, str, pl.Series, str | None]  # the name, the field as errors call it, the cells, their separator


class OutcomeReader:
    """Reads the outcomes of one file as rewards are read, except that they may be missing."""

    def __init__(self, numbers: NumberStyle) -> None:
        self._numbers, self._units = numbers, Units()
        self._names: set[str] = set()

    def read(self, table: Table, layout: Layout, errors: RowErrors) -> list[pl.Series]:
        """Columns for a table of records. A named column goes before the object's member of that name."""
        columns: dict[str, pl.Series] = {}
        for name, field, texts, separator in chain(self._members(table, layout, errors), _columns(table, layout)):
            self._count(name)
            self._check_unit(name, field, texts)
            respell = partial(self._numbers.plain, separator=separator)
            values = errors.read(field, texts, cells.number, pl.Float64(), QUICK_NUMBER, respell)
            columns[name] = values.fill_null(columns[name]) if name in columns else values
        return [values.alias(OUTCOME_PREFIX + name) for name, values in columns.items()]

    def _members(self, table: Table, layout: Layout, errors: RowErrors) -> Iterator[_Source]:
        if "outcomes" not in layout.fields:
            return
        place = layout.fields["outcomes"]
        field, distinct = table.header[place].strip(), Distinct.of(table.columns[place])
        objects: list[dict[str, str]] = []
        messages: list[str | None] = [None] * len(distinct.cells)
        for number, cell in enumerate(distinct.cells.to_list()):
            try:
                objects.append(cells.outcomes(cell or ""))
            except ValueError as error:
                objects.append({})
                messages[number] = str(error)
        errors.add(field, pl.Series(messages, dtype=pl.String).gather(distinct.places))
        for name in sorted({name for members in objects for name in members}):
            texts = pl.Series([members.get(name) for members in objects], dtype=pl.String)
            self._numbers.amounts.settle(texts)
            # Numbers within JSON have a point, whatever file holds it.
            yield name, f"{field}.{name}", texts.gather(distinct.places), None

    def _count(self, name: str) -> None:
        self._names.add(name)
        if len(self._names) > limits.OUTCOMES:
            raise Invalid(
                f"The file has more than {limits.OUTCOMES} outcomes. Keep those that you will judge by.",
                code="too_many_columns",
                limit=limits.OUTCOMES,
            )

    def _check_unit(self, name: str, field: str, texts: pl.Series) -> None:
        self._units.note(name, texts)
        if mixture := self._units.mixtures().get(name):
            raise Invalid(
                f"The outcome {quoted(field)} {mixture}. Write all its values in one unit.",
                code="mixed_units",
                column=field,
            )


def _columns(table: Table, layout: Layout) -> Iterator[_Source]:
    for name, place in layout.outcomes.items():
        yield name, table.header[place].strip(), table.columns[place], table.separator
