"""A pass over a log's contexts, from which an encoder is made."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb import limits
from neuralcb.features.encoder import Encoder
from neuralcb.features.layout import InputLayout
from neuralcb.features.recognition import RECORDS_FOR_A_COLUMN
from neuralcb.features.summaries import FeatureSummary
from neuralcb.records.context_columns import ContextColumns
from neuralcb.records.values import Context, FeatureType, feature_name

_COUNTED_VALUES = 4_096  # for one feature
_COUNTED_VALUES_IN_ALL = 65_536
_FEWEST_COUNTED_VALUES = 32


class FeatureStatistics:
    """A summary of each feature in a stream of contexts, in bounded memory. The same calls give the same encoder."""

    def __init__(self) -> None:
        self._records = 0
        self._summaries: dict[str, FeatureSummary] = {}

    def add(self, contexts: ContextColumns | Sequence[Context], counts: NDArray[np.float64] | None = None) -> None:
        """Take in some contexts, each standing for `counts` equal ones.

        Row numbers are only recognised in runs of neighbours, in the log's order.
        """
        contexts = contexts if isinstance(contexts, ContextColumns) else ContextColumns.of(contexts)
        if counts is not None and (counts > 1).any():
            # Often enough that the values of such a row get their columns, and do not pass for ids.
            contexts = contexts.take(np.arange(len(counts)).repeat(counts.clip(max=RECORDS_FOR_A_COLUMN).astype(int)))
        self._records += len(contexts)
        for name in contexts.columns:
            if name not in self._summaries and len(self._summaries) < limits.FEATURES:
                self._summaries[name] = FeatureSummary()
        # Text needs its values counted; numbers only in case the user calls them a category, so they give way.
        with_text = sum(1 for summary in self._summaries.values() if summary.tally["texts"] or summary.tags.counts)
        for name, (rows, values) in contexts.columns.items():
            if summary := self._summaries.get(name):
                has_text = summary.tally["texts"] or summary.tags.counts or isinstance(values[0], str)
                share = _COUNTED_VALUES_IN_ALL // (max(1, with_text) if has_text else 2 * len(self._summaries))
                summary.add(values, contexts.times[rows], max(_FEWEST_COUNTED_VALUES, min(share, _COUNTED_VALUES)))

    def encoder(self, feature_types: Mapping[str, FeatureType], previous: Encoder | None = None) -> Encoder:
        """An encoder for all that was added. The columns of `previous` keep their places and their scaling."""
        layout = InputLayout(previous.features, previous.width) if previous else InputLayout([], 0)
        wanted = {feature_name(name): reading for name, reading in feature_types.items()}
        layout.extend(self._summaries, self._records, wanted)
        return Encoder(list(layout.features.values()), layout.width)

    def to_json(self) -> dict[str, Any]:
        summaries = {name: summary.to_json() for name, summary in self._summaries.items()}
        return {"records": self._records, "summaries": summaries}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FeatureStatistics":
        statistics = cls()
        statistics._records = stored["records"]
        statistics._summaries = {name: FeatureSummary.from_json(each) for name, each in stored["summaries"].items()}
        return statistics
