"""What a line of a rule asks of one feature: to be one of some values, or to lie in a range."""

import math
import re
from dataclasses import dataclass
from typing import Any

from neuralcb import limits
from neuralcb.features.column_values import ColumnValues, Mask, Measure
from neuralcb.features.values import as_numbers
from neuralcb.records.contexts import TOO_DEEP, checked_name
from neuralcb.records.dates import looks_like_date, read_date
from neuralcb.records.values import Value, read_value
from neuralcb.wording import quoted

_ENDS = ("from", "below")
_DAYS = re.compile(r"(-?[0-9]{1,9}(?:\.[0-9]+)?) ?days?", re.IGNORECASE)


@dataclass(frozen=True)
class Among:
    """Holds for any of its values. None stands for a missing one, and tags need only include one."""

    values: tuple[Value | None, ...]

    def holds(self, column: ColumnValues) -> Mask:
        return column.is_among(self.values)

    def to_json(self) -> Any:
        return self.values[0] if len(self.values) == 1 else list(self.values)


@dataclass(frozen=True)
class Range:
    """Holds from `low` up to but not at `high`, and never for a value that is missing or lacks the measure."""

    measure: Measure
    low: float
    high: float
    written: tuple[tuple[str, Value], ...]

    def holds(self, column: ColumnValues) -> Mask:
        numbers = column.measured(self.measure)
        return (numbers >= self.low) & (numbers < self.high)

    def to_json(self) -> Any:
        return dict(self.written)


Condition = Among | Range


def read_conditions(when: dict[Any, Any], prefix: str = "", depth: int = 1) -> dict[str, Condition]:
    """By the dotted names that the log gives features. Raises ValueError with the cure."""
    if depth > limits.NESTING:
        raise ValueError(TOO_DEEP)
    conditions: dict[str, Condition] = {}
    for key, raw in when.items():
        name = prefix + checked_name(str(key))
        if isinstance(raw, dict) and raw and raw.keys().isdisjoint(_ENDS):
            found = read_conditions(raw, f"{name}.", depth + 1)
        else:
            try:
                found = {name: read_condition(raw)}
            except ValueError as error:
                raise ValueError(f"in the condition on {quoted(name)}, {error}") from None
        if twice := found.keys() & conditions.keys():
            raise ValueError(f"two conditions are on {quoted(min(twice))}, since case does not count; join them")
        conditions |= found
    return conditions


def read_condition(raw: object) -> Condition:
    """Raises ValueError with the cure."""
    if isinstance(raw, dict):
        return _read_range(raw)
    items = raw if isinstance(raw, list | tuple) else [raw]
    if not items:
        raise ValueError("the list is empty, so it can never hold; name a value, or null for a missing one")
    return Among(tuple(dict.fromkeys(map(_read_single, items))))


def _read_single(raw: object) -> Value | None:
    if not isinstance(raw, str | int | float | None):
        raise ValueError("a value must be text, a number, true, false or null; give each range a line of its own")
    if isinstance(raw, float) and math.isinf(raw):
        raise ValueError("a number must be finite; for an open range, leave that end out")
    return read_value(raw)


def _read_range(raw: dict[Any, Any]) -> Range:
    if unknown := [str(key) for key in raw if key not in _ENDS]:
        raise ValueError(f"{quoted(unknown[0])} is unknown: a range has `from`, which is included, and `below`")
    written = {end: value for end in _ENDS if (value := _read_single(raw.get(end))) is not None}
    if not written:
        raise ValueError('a range needs `from` or `below`, as in {"from": 2, "below": 5}')
    ends = {end: _read_end(value) for end, value in written.items()}
    measure, *others = {measure for measure, _ in ends.values()}
    if others:
        raise ValueError("both ends of a range must be numbers, or both dates, or both days")
    low, high = ends.get("from", (measure, -math.inf))[1], ends.get("below", (measure, math.inf))[1]
    if low >= high:
        raise ValueError("the range is empty; make `from` less than `below`, which is not included")
    return Range(measure, low, high, tuple(written.items()))


def _read_end(value: Value) -> tuple[Measure, float]:
    if isinstance(value, str) and (days := _DAYS.fullmatch(value)):
        return "days", float(days[1])
    if isinstance(value, str) and looks_like_date(value):
        try:
            return "date", read_date(value, day_first=None).timestamp()
        except ValueError:
            raise ValueError(f"{quoted(value)} is not a clear date; write it as 2024-01-31") from None
    if isinstance(value, bool) or math.isnan(number := as_numbers([value])[0]):
        raise ValueError(
            f'a range cannot end at {quoted(value)}; give a number, a date such as 2024-01-31, or "30 days"'
        )
    return "number", float(number)
