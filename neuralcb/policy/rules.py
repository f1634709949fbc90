"""A way of deciding that people can write and read: the first line that holds, and whose action is eligible."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from neuralcb import limits
from neuralcb.features.column_values import ColumnValues, Mask
from neuralcb.features.encoder import Encoder
from neuralcb.policy.conditions import Among, Condition, read_conditions
from neuralcb.policy.rule_checks import check_action, check_condition
from neuralcb.records.context_columns import ContextColumns
from neuralcb.records.eligibility import Eligibility
from neuralcb.records.log import Records
from neuralcb.records.values import Offer, read_id
from neuralcb.wording import quoted, suggestion

Columns = Callable[[str], ColumnValues]

_MOST_WARNINGS = 10
_RECORDS_TO_SUGGEST = 10  # a rarer value may be somebody's id, which a warning must not give away
_LINE = '{"when": {"plan": "plus"}, "action": "call"}'


@dataclass(frozen=True)
class Line:
    when: dict[str, Condition]
    action: str

    def to_json(self) -> dict[str, Any]:
        when = {name: condition.to_json() for name, condition in self.when.items()}
        return ({"when": when} if when else {}) | {"action": self.action}


@dataclass(frozen=True)
class Rule:
    """As the type of a pydantic field, it is read from its JSON and written as that."""

    lines: tuple[Line, ...]

    @classmethod
    def read(cls, raw: object) -> "Rule":
        """From a list of lines, or from a bare action id. Raises ValueError with the line and the cure."""
        if isinstance(raw, Rule):
            return raw
        if isinstance(raw, str | int | float):
            return cls((Line({}, read_id(raw)),))
        if not isinstance(raw, list | tuple) or not raw:
            raise ValueError(f'a rule is an action id, or a list of lines such as [{_LINE}, {{"action": "none"}}]')
        if len(raw) > limits.RULE_LINES:
            raise ValueError(f"a rule may have at most {limits.RULE_LINES} lines; join lines by listing their values")
        if _is_too_large(raw):
            raise ValueError(f"a rule may have at most {limits.RULE_VALUES:,} conditions and listed values in all")
        lines = []
        for number, line in enumerate(raw, 1):
            try:
                lines.append(_read_line(line))
            except ValueError as error:
                raise ValueError(f"line {number}: {error}") from None
        if lines[-1].when:
            raise ValueError(f'line {len(lines)} is the last but has a `when`; add one such as {{"action": "none"}}')
        return cls(tuple(lines))

    def to_json(self) -> list[dict[str, Any]]:
        return [line.to_json() for line in self.lines]

    def check(self, encoder: Encoder, actions: Collection[str]) -> None:
        """Raises Invalid for an unknown feature or action, and for a condition that does not fit its feature."""
        for number, line in enumerate(self.lines, 1):
            for name, condition in line.when.items():
                check_condition(encoder, name, condition, number)
            check_action(line.action, actions, number)

    def decide(self, records: Records) -> NDArray[np.object_]:
        """An action for each record, or None where no line that holds has an eligible one."""
        return self.decide_among(records.contexts, records.eligible)

    def decide_among(self, contexts: ContextColumns, eligible: Sequence[list[Offer] | None]) -> NDArray[np.object_]:
        """The same, for contexts that are not records yet."""
        actions = np.full(len(contexts), None, object)
        for line, (_, decides) in zip(self.lines, self._reach(eligible, _columns_of(contexts)), strict=True):
            actions[decides] = line.action
        return actions

    def unmatched(self, records: Records) -> list[str]:
        """Warnings for the values that no record holds, and for the lines with conditions that decide for none."""
        columns = _columns_of(records.contexts)
        warnings: list[str] = []
        for number, (line, (holds, decides)) in enumerate(
            zip(self.lines, self._reach(records.eligible, columns), strict=True), 1
        ):
            faults = list(_absent_values(line, columns))
            if line.when and not decides.any() and not faults:
                why = "an earlier line comes first, or its action is not eligible"
                faults = [f"Wherever it holds, {why}." if holds.any() else "No record meets all its conditions."]
            warnings += [f"Line {number} of the rule: {fault}" for fault in faults]
            if len(warnings) >= _MOST_WARNINGS:
                break
        return warnings[:_MOST_WARNINGS]

    def _reach(self, eligible: Sequence[list[Offer] | None], columns: Columns) -> Iterator[tuple[Mask, Mask]]:
        """For each line, the records for which it holds, and those for which it decides."""
        eligibility, is_open = Eligibility(eligible), np.ones(len(eligible), np.bool_)
        for line in self.lines:
            holds = np.ones(len(eligible), np.bool_)
            for name, condition in line.when.items():
                holds &= condition.holds(columns(name))
            decides = holds & is_open & eligibility.of(line.action)
            is_open &= ~decides
            yield holds, decides

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        written = core_schema.plain_serializer_function_ser_schema(cls.to_json)
        return core_schema.no_info_plain_validator_function(cls.read, serialization=written)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return _json_schema()


Baseline = Rule | str | None  # one action for all, or a rule that gives each context its own


def named_actions(baseline: Baseline) -> list[str]:
    if isinstance(baseline, Rule):
        return list(dict.fromkeys(line.action for line in baseline.lines))
    return [] if baseline is None else [baseline]


def _columns_of(contexts: ContextColumns) -> Columns:
    return cache(partial(ColumnValues, contexts))


def _is_too_large(lines: Collection[Any]) -> bool:
    """Before anything is read, so that a huge rule costs little."""
    waiting, count = [line.get("when") for line in lines if isinstance(line, dict) and line.get("when")], 0
    while waiting and count <= limits.RULE_VALUES:
        item = waiting.pop()
        if isinstance(item, dict) and item and item.keys().isdisjoint(("from", "below")):
            waiting += item.values()
        else:
            count += len(item) if isinstance(item, list | tuple) else 1
    return count > limits.RULE_VALUES


def _read_line(raw: object) -> Line:
    if not isinstance(raw, dict):
        raise ValueError(f"expected an object such as {_LINE}")
    if unknown := [str(key) for key in raw if key not in ("when", "action")]:
        raise ValueError(f"{quoted(unknown[0])} is unknown: a line has an `action`, and its conditions go under `when`")
    if raw.get("action") is None:
        raise ValueError("it needs an `action`")
    if not isinstance(when := raw.get("when"), dict | None):
        raise ValueError('`when` is an object of conditions, such as {"plan": "plus", "orders": {"from": 2}}')
    return Line(read_conditions(when or {}), read_id(raw["action"]))


def _absent_values(line: Line, columns: Columns) -> Iterator[str]:
    """One sentence for each condition, however many of its values are absent."""
    for name, condition in line.when.items():
        column = columns(name)
        absent = [value for value in condition.values if not column.has(value)] if isinstance(condition, Among) else []
        if absent:
            first, (known, _, codes) = absent[0], column.coded
            common = np.flatnonzero(np.bincount(codes) >= _RECORDS_TO_SUGGEST).tolist()
            texts = [value for code in common if isinstance(value := known[code], str)]
            more = f", nor {len(absent) - 1:,} more of the values listed" if len(absent) > 1 else ""
            cure = suggestion(first, texts) if isinstance(first, str) else ""
            yield f"In no record is {quoted(name)} {quoted(first)}{more}.{cure}"


def _json_schema() -> dict[str, Any]:
    def of_types(*types: str) -> list[dict[str, Any]]:
        return [{"type": name} for name in types]

    action, values = of_types("string", "number"), of_types("string", "number", "boolean", "null")
    ends = {end: {"anyOf": of_types("number", "string")} for end in ("from", "below")}
    conditions = [
        *values,
        {"type": "array", "items": {"anyOf": values}, "minItems": 1},
        {"type": "object", "properties": ends, "minProperties": 1, "description": "A range, or nested features."},
    ]
    line = {
        "type": "object",
        "properties": {
            "when": {"type": "object", "additionalProperties": {"anyOf": conditions}},
            "action": {"anyOf": action},
        },
        "required": ["action"],
        "additionalProperties": False,
    }
    return {
        "anyOf": [{"type": "array", "items": line, "minItems": 1, "maxItems": limits.RULE_LINES}, *action],
        "description": "An action id, or lines. The first line that holds, and whose action is eligible, decides. "
        "The last line has no `when`.",
        "examples": [[{"when": {"plan": "plus", "orders": {"from": 2}}, "action": "off10"}, {"action": "none"}]],
    }
