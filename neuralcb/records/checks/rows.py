"""Check a table's rows, and make records of the good ones."""

from collections.abc import Callable, Collection
from functools import cache, partial

import orjson
import polars as pl

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.options import DecimalMark
from neuralcb.records.checks import cells
from neuralcb.records.checks.date_orders import DateOrders
from neuralcb.records.checks.distinct import CELL, QUICK_NUMBER, Distinct, Reader, RowErrors
from neuralcb.records.checks.features import FeatureReader
from neuralcb.records.checks.layout import Layout
from neuralcb.records.checks.local_numbers import NumberStyle
from neuralcb.records.checks.outcomes import OutcomeReader
from neuralcb.records.checks.timestamps import read_times
from neuralcb.records.checks.units import Units
from neuralcb.records.checks.whole_contexts import read_whole_contexts, with_plain_amounts
from neuralcb.records.formats.table import TOTAL_LABEL, Findings, Table, quoted
from neuralcb.records.record_table import FIELDS, RECORD_FIELDS, context_json, nulls, set_arrivals_apart
from neuralcb.records.values import MISSING_WORDS

QUICK_ID = pl.when(CELL.str.contains(r"^[!-*,-~]+$") & (CELL.str.len_bytes() <= limits.ID_CHARACTERS)).then(CELL)
_MISSING = rf"(?i)^\s*(?:{'|'.join(sorted(MISSING_WORDS - {''}))})\s*$"
_ODD_ACTION = rf"{_MISSING}|(?:^| ){TOTAL_LABEL}$"
_AMOUNTS = ("reward", "cost", "propensity", "weight")
_QUICK_UNIT = pl.when(~CELL.str.contains(rf"{_MISSING}|^#|\.0+$")).then(QUICK_ID)


class FileStyle:
    """What the rows of one file have shown so far about the way it is written."""

    def __init__(self, decimal: DecimalMark | None, date_orders: DateOrders, findings: Findings) -> None:
        self.numbers = NumberStyle(decimal, findings)
        self.date_orders = date_orders
        self.features = FeatureReader(self.numbers, findings)
        self.outcomes = OutcomeReader(self.numbers)
        self.reward_units = Units()
        self.cost_signs: set[float] = set()


class RowReader:
    """Reads the fields of one table, and collects its errors."""

    def __init__(self, table: Table, layout: Layout, style: FileStyle, findings: Findings) -> None:
        self._table, self._layout, self._style, self._findings = table, layout, style, findings
        self.errors = RowErrors(table.lines)

    def records(self, ignored: Collection[str]) -> pl.DataFrame:
        """The good rows as a table of records, with `line`."""
        contexts, action_features = self.contexts(ignored)
        action = self._action()
        records = pl.DataFrame(
            {
                "action": action,
                "reward": self._reward(),
                "propensity": self._propensity(),
                "event_id": self._read("event_id", cells.id_text, quick=QUICK_ID),
                "timestamp": self._timestamps(),
                "action_features": action_features,
                "actions": (eligible := self.eligible()),
                "unit": self._read("unit", cells.unit, quick=_QUICK_UNIT),
                "weight": self._weight(),
                "reason": self._read("reason", cells.id_text, quick=QUICK_ID),
                "model_version": self._read("model_version", cells.version, pl.Int64()),
                "line": self._table.lines,
            }
        )
        self._check_eligible(action, eligible)
        records = records.hstack(self._style.outcomes.read(self._table, self._layout, self.errors))
        if not self._layout.is_flat:  # it may be an export
            records = set_arrivals_apart(records)
        self._findings.count_skipped(_weight_by_action(self.errors.bad_rows(records)))
        return self.errors.good_rows(records.hstack(contexts), self._findings)

    def contexts(self, ignored: Collection[str]) -> tuple[pl.DataFrame, pl.Series]:
        """The columns of the rows' contexts, and the JSON of their action features."""
        table, layout = self._table, self._layout
        for place in layout.unknown:
            self.errors.add_where(
                table.header[place],
                table.columns[place].fill_null("") != "",
                f"a record with a context has no field {quoted(table.header[place])}; move it into the context, "
                f"leave it out with ignore, or correct it to one of {', '.join(RECORD_FIELDS[1:])}",
            )
        # Many columns are read as one, since a call for each would cost a wide table more than its cells do.
        own, of_action = self._end_to_end(layout.features), self._end_to_end(layout.action_features)
        amounts = [layout.fields[role] for role in _AMOUNTS if role in layout.fields] + [*layout.outcomes.values()]
        places = [*layout.features.values(), *layout.action_features.values(), *amounts]
        evidence = pl.concat([own.cells, of_action.cells, *(table.columns[place].unique() for place in amounts)])
        self._style.numbers.settle(evidence, table.separator, partial(_locate, table, places))
        read = partial(self._style.features.read, table, errors=self.errors)
        contexts = read(layout.features, own) if layout.is_flat else self._whole_contexts(ignored)
        if layout.action_features:
            return contexts, context_json(read(layout.action_features, of_action)).replace("{}", None)
        return contexts, self._read("action_features", cells.action_features)

    def _end_to_end(self, features: dict[str, int]) -> Distinct:
        columns = [self._table.columns[place] for place in features.values()]
        return Distinct.of(pl.concat([pl.Series(dtype=pl.String), *columns]))

    def _whole_contexts(self, ignored: Collection[str]) -> pl.DataFrame:
        distinct = Distinct.of(self._table.columns[self._layout.fields["context"]])
        plain = with_plain_amounts(distinct.cells, ignored, self._style.numbers, self._style.features.units)
        contexts, messages = read_whole_contexts(plain, ignored)
        self.errors.add(self._name("context"), messages.gather(distinct.places))
        return contexts[distinct.places]

    def eligible(self) -> pl.Series:
        return self._read("actions", partial(cells.offers, typed=not self._table.separator))

    def _name(self, role: str) -> str:
        return self._table.header[self._layout.fields[role]].strip() if role in self._layout.fields else role

    def _read(
        self, role: str, read: Reader, dtype: pl.DataType | None = None, quick: pl.Expr | None = None
    ) -> pl.Series:
        dtype = dtype or pl.String()
        if role not in self._layout.fields:
            return nulls(len(self._table), dtype)
        column = self._table.columns[self._layout.fields[role]]
        respell: Callable[[pl.Series], pl.Series] | None = None
        if role in _AMOUNTS:
            respell = partial(self._style.numbers.plain, separator=self._table.separator)
        elif self._table.separator and role in ("action", "event_id"):
            respell = self._csv_actions if role == "action" else _csv_event_ids
        return self.errors.read(self._name(role), column, read, dtype, quick, respell)

    def _csv_actions(self, ids: pl.Series) -> pl.Series:
        """CSV has no types, and 7.0 there is the 7 of a program that held the ids as floats."""
        for cell in ids.filter(ids.str.contains(_ODD_ACTION)).sort().head(3).str.strip_chars():
            self._findings.warn(f"{quoted(cell)} was read as an action. If it is none, delete its rows.")
        floats = ids.filter(ids.str.contains(cells.WHOLE_FLOAT))
        if floats.is_empty():
            return ids
        example = floats.sort()[0].strip()
        self._findings.warn(f"Action ids such as {example} were read as {example[:-2]}.", subject="whole ids")
        return ids.str.replace(cells.WHOLE_FLOAT, "$1")

    def _action(self) -> pl.Series:
        action = self._read("action", cells.id_text, quick=QUICK_ID)
        self.errors.add_where(
            self._name("action"),
            action.is_null(),
            'the action is missing; give doing nothing a name such as "none", and delete rows of units or totals',
        )
        return action

    def _amount(self, role: str) -> pl.Series:
        return self._read(role, cells.number, pl.Float64(), QUICK_NUMBER)

    def _reward(self) -> pl.Series:
        reward = pl.zeros(len(self._table), eager=True)
        for role, sign in (("reward", 1), ("cost", -1)):
            if role in self._layout.fields or role in self._layout.absent:
                amount = self._amount(role)
                message = f"the {role} is missing; write 0 if there was none, or leave the row out until it is known"
                self.errors.add_where(self._name(role), amount.is_null(), message)
                reward += sign * amount
                self._check_unit(role)
                if role == "cost":
                    self._style.cost_signs.update(amount.drop_nulls().sign().unique())
        self.errors.add_where(self._name("reward"), reward.is_infinite(), "the reward is too large; scale it down")
        return reward

    def _check_unit(self, role: str) -> None:
        """The cost is subtracted from the reward, so the two share one unit."""
        if role in self._layout.fields:
            self._style.reward_units.note("reward", self._table.columns[self._layout.fields[role]])
        if mixture := self._style.reward_units.mixtures().get("reward"):
            raise Invalid(
                f"The reward {mixture} (column {quoted(self._name(role))}). Write all rewards and costs in one unit.",
                code="mixed_units",
                column=self._name(role),
            )

    def _propensity(self) -> pl.Series:
        propensity = self._amount("propensity")
        self.errors.add_where(
            self._name("propensity"),
            (propensity <= 0) | (propensity > 1),
            "a propensity is a probability above 0 and at most 1; write 0.25 or 25%, or leave it empty if unknown",
        )
        return propensity

    def _weight(self) -> pl.Series:
        weight, name = self._read("weight", cells.weight, pl.Float64(), QUICK_NUMBER), self._name("weight")
        if self._layout.needs_weight:
            self.errors.add_where(name, weight.is_null(), "the weight is missing; write 1 for a single record")
        for is_bad, message in (
            (weight < 0, "the weight is negative; write how many records the row stands for, or 0 for none"),
            (weight != weight.floor(), "the weight is a fraction; write the whole number of records that it counts"),
            (weight > limits.WEIGHT, f"the weight is over the limit of {limits.WEIGHT:,}; split the row"),
        ):
            self.errors.add_where(name, is_bad, message)
        if (is_zero := weight == 0).any():
            self.errors.leave_out(is_zero)
            line = self._table.lines.filter(is_zero)[0]
            self._findings.warn(f"Rows of weight 0 were left out, the first at line {line}.", subject="weight 0")
        return weight.cast(FIELDS["weight"], strict=False)

    def _timestamps(self) -> pl.Series:
        if (place := self._layout.fields.get("timestamp")) is None:
            return nulls(len(self._table), FIELDS["timestamp"])
        return read_times(self._name("timestamp"), self._table.columns[place], self._style.date_orders, self.errors)

    def _check_eligible(self, action: pl.Series, eligible: pl.Series) -> None:
        if eligible.null_count() == len(eligible):
            return
        ids = cache(lambda offers: frozenset(cells.offer_ids(orjson.loads(offers))))
        pairs = zip(action.to_list(), eligible.to_list(), strict=True)
        self.errors.add_where(
            self._name("actions"),
            pl.Series([offers is not None and logged not in ids(offers) for logged, offers in pairs]),
            "the logged action is not among the eligible ones; list all that were eligible, as a|b",
        )


def _csv_event_ids(column: pl.Series) -> pl.Series:
    """NULL is no id, or all such rows would be one event."""
    ids = pl.when(~CELL.str.contains(_MISSING)).then(CELL.str.replace(cells.WHOLE_FLOAT, "$1"))
    return column.to_frame("cell").select(ids).to_series()


def _weight_by_action(rows: pl.DataFrame) -> dict[str, int]:
    """Of bad rows, whose action or weight may be the very thing that is unreadable."""
    weight = pl.when(pl.col("weight").is_between(1, limits.WEIGHT)).then("weight").otherwise(1)
    return dict(rows.drop_nulls("action").group_by("action").agg(weight.sum()).rows()) if len(rows) else {}


def _locate(table: Table, places: list[int], cell: str) -> tuple[int, str]:
    found = ((table.lines.filter(table.columns[place] == cell), table.header[place]) for place in places)
    return min((lines[0], column) for lines, column in found if len(lines))
