"""How one feature becomes inputs. Models store these fields, so each keeps its name and meaning for ever."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from neuralcb.records.values import Value

Reading = Literal["number", "category", "boolean", "embedding", "tags", "date", "text", "ignore"]

CLIP = 5.0  # no input lies further from 0


class Scale(NamedTuple):
    """The input is (number − centre) × gain; with a `squash` above 0, it is squash × asinh of that."""

    column: int | None  # None for a number that never varied
    centre: float
    gain: float
    squash: float
    low: float  # the log's range
    high: float


@dataclass
class Feature:
    name: str
    type: Reading
    note: str
    scales: list[Scale] = field(default_factory=list)  # one for a number, one for each place in an embedding
    categories: dict[Value, int] = field(default_factory=dict)  # the column of each value or word, commonest first
    rare: list[Value] = field(default_factory=list)  # seen, but without a column of their own
    knows_every_value: bool = True
    other_column: int | None = None
    missing_column: int | None = None
    missing_share: float = 0.0
    day_first: bool | None = None  # how the log wrote local dates, if it did

    @property
    def columns(self) -> list[int]:
        scaled = (scale.column for scale in self.scales)
        places = [*scaled, *self.categories.values(), self.other_column, self.missing_column]
        return sorted(place for place in places if place is not None)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "scales": [list(scale) for scale in self.scales],
            "categories": [list(pair) for pair in self.categories.items()],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Feature":
        scales = [Scale(*scale) for scale in stored["scales"]]
        fields: dict[str, Any] = stored | {"scales": scales, "categories": dict(stored["categories"])}
        fields.pop("key", None)  # format 1 stored the name twice
        return cls(**fields)
