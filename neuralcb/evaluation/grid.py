"""Logged contexts in bins with round edges and common values, from which readable groups are put together."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb.evaluation.edges import even_edges, round_edge, written_range
from neuralcb.features.column_values import ColumnValues, Mask, Measure
from neuralcb.features.encoder import Encoder
from neuralcb.features.feature import Feature
from neuralcb.features.values import Numbers
from neuralcb.records.context_columns import Rows
from neuralcb.records.log import Records
from neuralcb.records.values import Value

BINS = 32  # of ranges or values
MISSING, OTHER = BINS, BINS + 1  # no condition can name the second
SLOTS = BINS + 2
MOST_AXES = 16

_EDGE_ROWS = 4_000
# A report is kept for ever and shown to read keys, so it quotes only values that many people share.
_FEWEST_PEOPLE = 5
_LEAST_SHARE = 0.005
_FEW_KINDS = 10  # a column called `customer` with no more values than this holds kinds of customer
_PERSON = "user|usr|customer|cust|client|person|member|patient|student|employee|visitor|subscriber|buyer|player|contact"
_SURELY_PERSONAL = re.compile(
    rf"({_PERSON}|account|acct|household|device|phone|card)[\W_]?(id|key|no|num|number)$|({_PERSON})[\W_]?name$"
    r"|(^|[\W_])(u?uid|ssn|iban|(first|last|full|sur|nick)[\W_]?name|(e-?mail|ip)[\W_]?address)$|^id$"
)
_PERHAPS_PERSONAL = re.compile(rf"({_PERSON}|e-?mail|phone|^account|^login|^name|^ip)s?$")
_EMAIL_ADDRESS = re.compile(r"[^@\s]@[\w-]+\.\w")

Key = tuple[str, Value | None]  # a feature, and of tags, one tag


@dataclass(frozen=True)
class Axis:
    """One feature's bins: ranges between `edges` if it has a `measure`, and else `values`."""

    name: str
    codes: NDArray[np.uint8]  # each record's slot
    values: tuple[Value, ...] = ()
    edges: tuple[float, ...] = ()  # the first lies at or below every record
    measure: Measure | None = None
    missing: tuple[Value | None, ...] = (None,)  # among numbers, text such as "unknown" is missing too

    @property
    def listable(self) -> Mask:
        """The slots that a list of values can name."""
        return np.isin(np.arange(SLOTS), [*range(len(self.values)), MISSING])

    def condition(self, slots: Mask) -> Any:
        """As a rule has it, for a run of ranges or for some listable slots."""
        places = np.flatnonzero(slots).tolist()
        if self.measure is None or places == [MISSING]:
            named = sorted((self.values[place] for place in places if place != MISSING), key=_in_order)
            values = [*named, *(self.missing if MISSING in places else ())]
            return values[0] if len(values) == 1 else values
        high = self.edges[places[-1] + 1] if places[-1] + 1 < len(self.edges) else np.inf
        # A range needs one end, even where it only says that there is a number.
        return written_range(self.edges[places[0]] if places[0] or high == np.inf else -np.inf, high, self.measure)


class Grid:
    """Features are binned when they are first asked for, since a wide log needs few of them."""

    def __init__(self, encoder: Encoder, records: Records) -> None:
        self.encoder, self.records = encoder, records
        self._features = {feature.name: feature for feature in encoder.features}
        self._inputs = {key: columns for feature in encoder.features for key, columns in _inputs_of(feature).items()}
        self._columns: dict[str, ColumnValues] = {}
        self._axes: dict[Key, Axis] = {}

    @property
    def is_wide(self) -> bool:
        return len(self._inputs) > MOST_AXES

    def all_axes(self) -> list[Axis]:
        return list(map(self._axis, self._inputs))

    def axes_for(self, inputs: NDArray[np.float32], targets: NDArray[np.float32]) -> list[Axis]:
        """Those whose encoded `inputs` (rows, width) go most with any of the `targets` (rows, targets)."""
        if not self.is_wide:
            return self.all_axes()
        centred = targets - targets.mean(axis=0)
        # The size of an input tells of a band in the middle, which the input itself does not.
        links = np.maximum(
            *(((x.T @ centred) ** 2).sum(axis=1) / (x.var(axis=0) + 1e-6) for x in (inputs, abs(inputs)))
        )
        ranked = sorted(self._inputs, key=lambda key: -links[self._inputs[key]].max())
        return list(map(self._axis, ranked[:MOST_AXES]))

    def people(self, rows: Rows) -> float:
        """Records without a unit are each taken for somebody else."""
        units = self.records.units[rows]
        return len(np.unique(units[units != 0])) + float(self.records.counts[rows] @ (units == 0))

    def _axis(self, key: Key) -> Axis:
        if key not in self._axes:
            name, tag = key
            column = self._columns.setdefault(name, ColumnValues(self.records.contexts, name))
            self._axes[key] = self._tag_axis(name, column, tag) if tag is not None else self._single_axis(name, column)
        return self._axes[key]

    def _tag_axis(self, name: str, column: ColumnValues, tag: Value) -> Axis:
        codes = _unnamed(column)
        if not self._may_quote(tag, holders := np.flatnonzero(column.is_among((tag,)))):
            return Axis(name, codes)
        codes[holders] = 0
        return Axis(name, codes, (tag,))

    def _single_axis(self, name: str, column: ColumnValues) -> Axis:
        reading = self._features[name].type
        if reading in ("number", "date"):
            measure: Measure = "days" if reading == "date" else "number"
            numbers = column.measured(measure)
            known = np.flatnonzero(np.isfinite(numbers))
            some = known[np.linspace(0, len(known) - 1, min(len(known), _EDGE_ROWS)).astype(np.intp)]
            # A flag of 0 and 1 reads better as a value.
            if len(np.unique(numbers[some])) > (1 if reading == "date" else 2):
                edges = even_edges(numbers[some], self.records.counts[some], BINS, measure, slack=0.5)[: BINS - 1]
                return self._ranged_axis(name, column, measure, edges)
        codes, common = _unnamed(column), self._common_values(column, ~column.is_missing)
        for place, holders in enumerate(common.values()):
            codes[holders] = place
        return Axis(name, codes, tuple(common))

    def _ranged_axis(self, name: str, column: ColumnValues, measure: Measure, edges: list[float]) -> Axis:
        codes, numbers = _unnamed(column), column.measured(measure)
        is_known = np.isfinite(numbers)
        known = np.flatnonzero(is_known)
        edges = self._wide_enough(edges, known, numbers[known])
        codes[known] = np.searchsorted(edges, numbers[known], side="right")
        words = self._common_values(column, ~is_known & ~column.is_missing)
        for holders in words.values():
            codes[holders] = MISSING
        missing = (*sorted(words, key=_in_order), *[None] * bool(column.is_missing.any() or not words))
        lowest = numbers[known].min()
        floor = round_edge(lowest - max(abs(lowest), 1), lowest)
        return Axis(name, codes, edges=(floor, *edges), measure=measure, missing=missing)

    def _wide_enough(self, edges: list[float], rows: Rows, numbers: Numbers) -> list[float]:
        """A range around one person's salary would quote it, so ranges are joined until several people lie in each."""
        kept, low = [], -np.inf
        for edge in [*edges, np.inf]:
            if self._are_many(rows[(numbers >= low) & (numbers < edge)]):
                kept.append(low := edge)
        return kept[:-1]

    def _common_values(self, column: ColumnValues, among: Mask) -> dict[Value, Rows]:
        """Of those records, the commonest values that may be quoted, and who holds each."""
        if not among.any():
            return {}
        distinct, rows, places = column.coded
        sizes = np.bincount(places, (self.records.counts * among)[rows])
        commonest = [place for place in np.argsort(-sizes, kind="stable")[:BINS].tolist() if sizes[place]]
        holders = {distinct[place]: rows[places == place] for place in commonest}
        return {value: own for value, own in holders.items() if among[own].all() and self._may_quote(value, own)}

    def _may_quote(self, value: Value, holders: Rows) -> bool:
        counts = self.records.counts
        is_common = counts[holders].sum() >= _LEAST_SHARE * counts.sum() and self._are_many(holders)
        return is_common and not (isinstance(value, str) and _EMAIL_ADDRESS.search(value))

    def _are_many(self, rows: Rows) -> bool:
        return any(self.people(some) >= _FEWEST_PEOPLE for some in (rows[:100], rows))  # the first few mostly do


def _unnamed(column: ColumnValues) -> NDArray[np.uint8]:
    return np.where(column.is_missing, MISSING, OTHER).astype(np.uint8)


def _in_order(value: Value) -> tuple[bool, Value]:
    return isinstance(value, str), value


def _inputs_of(feature: Feature) -> dict[Key, list[int]]:
    """Nothing for what a condition cannot ask about, such as an embedding, or must not, such as a customer's id."""
    if _is_personal(feature):
        return {}
    if feature.type == "tags":
        return {(feature.name, tag): [column] for tag, column in feature.categories.items()}
    is_usable = feature.type in ("number", "date", "boolean", "category") and feature.columns
    return {(feature.name, None): feature.columns} if is_usable else {}


def _is_personal(feature: Feature) -> bool:
    """By its name, since without units nothing else tells one customer's many records from many customers."""
    if feature.type == "boolean" or feature.name.startswith(("has_", "is_")):
        return False
    if _SURELY_PERSONAL.search(feature.name):
        return True
    if feature.type == "number":  # `phone` may be a person's, and `minutes_on_phone` is not
        return bool(_PERHAPS_PERSONAL.fullmatch(feature.name)) and feature.scales[0].high > _FEW_KINDS
    return bool(_PERHAPS_PERSONAL.search(feature.name)) and len(feature.categories) > _FEW_KINDS
