"""What training would make of a file's features, without training."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from neuralcb.answers import FeatureReport
from neuralcb.features.statistics import FeatureStatistics
from neuralcb.records.context_columns import ContextColumns
from neuralcb.records.record_table import weights_of
from neuralcb.records.values import FeatureType


def preview_features(parts: Sequence[Path], feature_types: Mapping[str, FeatureType]) -> list[FeatureReport]:
    statistics = FeatureStatistics()
    for part in parts:
        records = pl.read_parquet(part)
        statistics.add(ContextColumns.from_table(records), weights_of(records).astype(float))
    return [FeatureReport(**feature) for feature in statistics.encoder(feature_types).describe()]
