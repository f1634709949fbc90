"""Which input column each number, category and flag gets. Columns are only ever added, at the end."""

from collections.abc import Mapping
from dataclasses import replace

from neuralcb.features.feature import Feature
from neuralcb.features.recognition import FEW_VALUES, MOST_WORDS, RECORDS_FOR_A_COLUMN, has_day_first, recognise
from neuralcb.features.scaling import scale_for
from neuralcb.features.summaries import FeatureSummary, ValueCounts
from neuralcb.features.values import as_category
from neuralcb.records.values import FeatureType, Value

MAX_WIDTH = 4_096
_SHARE_FOR_A_COLUMN = 1e-4  # of the records, for a value of a category that has many
_RESERVED_FOR_CATEGORIES = 256  # so that a long embedding cannot crowd them all out


class InputLayout:
    """Extends the features of an earlier encoder, if any, to everything in the summaries."""

    def __init__(self, earlier: list[Feature], width: int) -> None:
        self.features = {
            feature.name: replace(feature, scales=list(feature.scales), categories=dict(feature.categories))
            for feature in earlier
        }
        self.width = width

    def extend(
        self,
        summaries: Mapping[str, FeatureSummary],
        records: int,
        wanted: Mapping[str, FeatureType],
    ) -> None:
        for name, summary in summaries.items():
            if name not in self.features or not self.features[name].columns:
                reading, note = recognise(name, summary, wanted.get(name))
                self.features[name] = Feature(name, reading, note)
            if self.features[name].type == "date" and self.features[name].day_first is None:
                self.features[name].day_first = has_day_first(summary)
        used = [(self.features[name], summary) for name, summary in summaries.items()]
        used = [(feature, summary) for feature, summary in used if feature.type != "ignore"]
        # Where the width runs out, single numbers come before embeddings, and common features before scarce ones.
        used.sort(key=lambda pair: (pair[0].type == "embedding", -_present(*pair)))
        categorical = [(feature, summary) for feature, summary in used if feature.type in ("category", "tags")]
        limit = MAX_WIDTH - (_RESERVED_FOR_CATEGORIES if categorical else 0)
        for feature, summary in used:
            self._place_numbers(feature, summary, limit)
            feature.missing_share = 1 - _present(feature, summary) / records
            if feature.missing_share and feature.missing_column is None:
                feature.missing_column = self._new_column(limit)
        self._place_categories(categorical, records)
        for feature, summary in used:
            if feature.type == "text":
                self._place_words(feature, summary)
        for feature, _ in used:
            if not feature.columns and (not feature.scales or any(scale.gain for scale in feature.scales)):
                note = f"Ignored: other features fill all {MAX_WIDTH:,} inputs. Ignore some of them to make room."
                self.features[feature.name] = Feature(feature.name, "ignore", note)
            elif not feature.columns:
                feature.note = "It has the same value in every record, so it tells nothing yet."

    def _new_column(self, limit: int = MAX_WIDTH) -> int | None:
        if self.width >= limit:
            return None
        self.width += 1
        return self.width - 1

    def _place_numbers(self, feature: Feature, summary: FeatureSummary, limit: int) -> None:
        if feature.type in ("category", "tags", "text"):
            return
        by_type = {"embedding": summary.items, "date": [summary.days(feature.day_first)]}
        fresh = [scale_for(numbers) for numbers in by_type.get(feature.type, [summary.numbers])]
        feature.scales = feature.scales or fresh
        for place, (kept, scale) in enumerate(zip(feature.scales, fresh, strict=False)):
            if kept.column is not None:
                feature.scales[place] = kept._replace(low=scale.low, high=scale.high)
            else:
                feature.scales[place] = scale._replace(column=self._new_column(limit) if scale.gain else None)

    def _place_categories(self, categorical: list[tuple[Feature, FeatureSummary]], records: int) -> None:
        counted = [(feature, *_commonest(feature, summary)) for feature, summary in categorical]
        candidates = [
            (count, feature, value)
            for feature, counts, complete in counted
            for value, count in _worth_a_column(counts, complete, records)
            if value not in feature.categories
        ]
        candidates.sort(key=lambda candidate: -candidate[0])
        limit = MAX_WIDTH - min(len(counted), _RESERVED_FOR_CATEGORIES // 2)  # leaves room for each one's "other"
        for _, feature, value in candidates:
            if (column := self._new_column(limit)) is not None:
                feature.categories[value] = column
        for feature, counts, complete in counted:
            ranked = {value: feature.categories[value] for value in counts if value in feature.categories}
            feature.categories = ranked | feature.categories
            feature.rare = [value for value in counts if value not in feature.categories]
            feature.knows_every_value = complete
            if (feature.rare or not complete) and feature.other_column is None:
                feature.other_column = self._new_column()

    def _place_words(self, feature: Feature, summary: FeatureSummary) -> None:
        feature.knows_every_value = False
        for word, count in summary.words.counts.most_common():
            if count < RECORDS_FOR_A_COLUMN or len(feature.categories) >= MOST_WORDS:
                break
            tells_something = count < summary.tally["texts"]
            if tells_something and word not in feature.categories and (column := self._new_column()) is not None:
                feature.categories[word] = column


def _present(feature: Feature, summary: FeatureSummary) -> int:
    """How many records hold a value that this feature can read."""
    singles = summary.numbers.size + summary.tally["texts"]
    by_type = {"category": singles, "tags": singles + summary.tally["arrays"], "embedding": summary.tally["vectors"]}
    by_type |= {"text": singles, "date": summary.days(feature.day_first).size}
    return by_type.get(feature.type, summary.numbers.size)


def _commonest(feature: Feature, summary: FeatureSummary) -> tuple[dict[Value, int], bool]:
    """The count of each value, commonest first, and whether these are all the values."""
    values = summary.values
    if feature.type == "tags":  # a single value counts as one tag
        values = ValueCounts(summary.tags.counts + values.counts, summary.tags.complete and values.complete)
    are_booleans = 0 < summary.tally["booleans"] == summary.numbers.size
    counts: dict[Value, int] = {}
    for counted, count in values.counts.most_common():
        value = bool(counted) if are_booleans and counted in (0, 1) else as_category(counted)
        if value is not None:
            counts.setdefault(value, count)
    return counts, values.complete


def _worth_a_column(counts: dict[Value, int], complete: bool, records: int) -> list[tuple[Value, int]]:
    if complete and len(counts) <= FEW_VALUES:
        return list(counts.items())
    needed = max(RECORDS_FOR_A_COLUMN, _SHARE_FOR_A_COLUMN * records)
    return [(value, count) for value, count in counts.items() if count >= needed]
