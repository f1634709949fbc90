"""Records in groups by one feature, each named by the condition that a rule would pick it out with."""

from itertools import pairwise
from typing import Any

import numpy as np

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.evaluation.edges import even_edges, written_range
from neuralcb.features.column_values import ColumnValues, Mask, Measure
from neuralcb.features.encoder import Encoder
from neuralcb.features.feature import Feature
from neuralcb.features.values import Numbers, is_date
from neuralcb.policy.rule_checks import find_feature, no_such_feature
from neuralcb.records.context_columns import Rows
from neuralcb.records.contexts import name_of
from neuralcb.records.log import Records
from neuralcb.wording import quoted

Group = tuple[Any, Rows]

_RANGES = 5
_FEW_NUMBERS = 12  # up to here each is a group, as months or a count of tickets should be
_CURE = "Name a category, a number or a date."


def groups_by(encoder: Encoder, records: Records, name: str) -> list[Group]:
    """Every record is in one group, and no group is empty. Raises Invalid.

    Ranges and numbers come in order, other values commonest first, and missing ones after those.
    """
    if (feature := find_feature(encoder, name_of(name))) is None:
        raise _ungroupable(no_such_feature(encoder, name_of(name)))
    column = ColumnValues(records.contexts, feature.name)
    if feature.type in ("tags", "embedding", "text") or column.has_arrays:
        raise _ungroupable(f"{quoted(name)}, which holds arrays or free text. {_CURE}")
    ranges: list[Group] = []
    is_left = ~column.is_missing
    if measure := _measure_for(feature, column):
        ranges = _ranges(column.measured(measure), records.counts, measure)
    for _, rows in ranges:
        is_left[rows] = False
    values = _values(column, is_left, records.counts)
    if not ranges and len(values) > max(limits.GROUPS, records.counts[is_left].sum() / 2):
        raise _ungroupable(f"{quoted(name)}, whose values hardly repeat, like ids. {_CURE}")
    missing: list[Group] = [(None, np.flatnonzero(column.is_missing))] if column.is_missing.any() else []
    room = limits.GROUPS - len(ranges) - len(missing)
    if len(values) <= room:
        is_ordered = not any(isinstance(value, str) for value, _ in values)
        return ranges + (sorted(values, key=lambda group: group[0]) if is_ordered else values) + missing
    rarest, their_rows = zip(*values[room - 1 :], strict=True)
    return [*ranges, *values[: room - 1], *missing, (list(rarest), np.sort(np.concatenate(their_rows)))]


def _ungroupable(fault: str) -> Invalid:
    return Invalid(f"Records cannot be grouped by {fault}", code="bad_group")


def _measure_for(feature: Feature, column: ColumnValues) -> Measure | None:
    if feature.type == "date":
        return "days"
    if feature.type != "ignore":
        return "number" if feature.type == "number" else None
    # The model did not read it, so its values must tell what it is.
    some = column.coded[0][:100]
    if 2 * sum(isinstance(value, str) and is_date(value) for value in some) > len(some):
        return "date"
    return "number" if 2 * sum(not isinstance(value, str) for value in some) > len(some) else None


def _ranges(numbers: Numbers, counts: Numbers, measure: Measure) -> list[Group]:
    """None for a few numbers."""
    is_known = np.isfinite(numbers)
    if len(np.unique(numbers[is_known])) <= (_FEW_NUMBERS if measure == "number" else 1):
        return []
    edges = even_edges(numbers[is_known], counts[is_known], _RANGES, measure, slack=0.3)
    return [
        (written_range(low, high, measure), np.flatnonzero((numbers >= low) & (numbers < high)))
        for low, high in (pairwise([-np.inf, *edges, np.inf]) if edges else ())
    ]


def _values(column: ColumnValues, is_wanted: Mask, counts: Numbers) -> list[Group]:
    """Commonest first."""
    if not is_wanted.any():
        return []
    distinct, rows, codes = column.coded
    rows, codes = rows[is_wanted[rows]], codes[is_wanted[rows]]
    rows_of = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    sizes = np.bincount(codes, counts[rows])
    return [(distinct[code], rows_of[code]) for code in np.argsort(-sizes, kind="stable").tolist() if sizes[code]]
