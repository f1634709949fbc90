"""Contexts to a network's inputs. Training and serving share this one implementation."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb.features import format_1
from neuralcb.features.batches import Batch, ColumnBatch, RowBatch, RowMaker
from neuralcb.features.blocks import CategoryBlock, NumberBlock, TagBlock, WordBlock
from neuralcb.features.feature import Feature
from neuralcb.features.surprises import Surprises
from neuralcb.records.context_columns import ContextColumns
from neuralcb.records.values import Context, read_value

_DESCRIBED_CATEGORIES = 50


@dataclass(frozen=True)
class Encoded:
    inputs: NDArray[np.float32]  # (contexts, width): standardised numbers within ±5, one-hots and missing flags
    novelty: NDArray[np.float32]  # (contexts,): how many features hold something that the log never did
    is_foreign: NDArray[np.bool_]  # (contexts,): whether decisions depend on one of those features
    warnings: list[list[str]]  # for each context

    def take(self, rows: NDArray[np.intp]) -> "Encoded":
        warnings = [self.warnings[row] for row in rows.tolist()]
        return Encoded(self.inputs[rows], self.novelty[rows], self.is_foreign[rows], warnings)


class Encoder:
    """Made by `FeatureStatistics`. It never changes, so any thread may use it."""

    def __init__(
        self, features: list[Feature], width: int, reads_amounts: bool = True, decisive: Iterable[str] = ()
    ) -> None:
        self._decisive = frozenset(decisive)
        self.features, self.width, self._reads_amounts = features, width, reads_amounts
        self.columns = {feature.name: feature.columns for feature in features}
        read = read_value if reads_amounts else format_1.read_value

        def of_type(*types: str) -> list[Feature]:
            return [feature for feature in features if feature.type in types]

        singles, embeddings = of_type("number", "boolean") + of_type("date"), of_type("embedding")
        categories, lists = of_type("category"), of_type("tags", "text")
        self._names = [feature.name for feature in singles + embeddings + categories + lists]  # the order of a batch
        self._blocks: list[NumberBlock | CategoryBlock | TagBlock | WordBlock] = []
        if singles or embeddings:
            self._blocks.append(NumberBlock(singles, embeddings, read))
        if categories:
            self._blocks.append(CategoryBlock(categories, len(singles) + len(embeddings), read))
        for place, feature in enumerate(lists, len(self._names) - len(lists)):
            self._blocks.append((TagBlock if feature.type == "tags" else WordBlock)(feature, place, read))
        self._row_maker = RowMaker(self._names, [feature.name for feature in of_type("ignore")])
        self.has_dates = bool(of_type("date"))

    def encode(
        self,
        contexts: ContextColumns | Sequence[Context],
        warn: bool = True,
        times: Sequence[float | None] | None = None,
    ) -> Encoded:
        """A context is encoded the same way alone and in any batch, from a log and from a request.

        Dates count from `times`, in seconds since 1970, or else from now. A log's columns have their own times.
        """
        surprises = Surprises(len(contexts), warn, self._decisive)
        inputs = np.zeros((len(contexts), self.width + 1), np.float32)
        batch: Batch
        if isinstance(contexts, ContextColumns):
            batch = ColumnBatch(contexts, self._names)
        else:
            batch = RowBatch(self._row_maker.rows(contexts, surprises), times)
        for block in self._blocks if len(contexts) else ():
            block.write(batch, inputs, surprises)
        return Encoded(
            np.ascontiguousarray(inputs[:, :-1]), surprises.novelty, surprises.is_foreign, surprises.warnings
        )

    def with_decisive(self, names: Iterable[str]) -> "Encoder":
        """The same, knowing the features that decisions depend on."""
        return Encoder(self.features, self.width, self._reads_amounts, names)

    def describe(self) -> list[dict[str, Any]]:
        """How each feature is read, for people."""
        return [
            {
                "name": feature.name,
                "type": feature.type,
                "note": feature.note + (" Its rare values share one input." * (feature.other_column is not None)),
                "categories": [_as_text(value) for value in islice(feature.categories, _DESCRIBED_CATEGORIES)] or None,
            }
            for feature in self.features
        ]

    def to_json(self) -> dict[str, Any]:
        features = [feature.to_json() for feature in self.features]
        return {
            "width": self.width,
            "features": features,
            "reads_amounts": self._reads_amounts,
            "decisive": sorted(self._decisive),
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Encoder":
        features = [Feature.from_json(feature) for feature in stored["features"]]
        return cls(features, stored["width"], stored.get("reads_amounts", False), stored.get("decisive", ()))


def _as_text(category: object) -> str:
    return category if isinstance(category, str) else json.dumps(category)
