"""`Model.compare`, apart from the model because it loads the readers and the estimators."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neuralcb.answers import Comparison
from neuralcb.evaluation.comparison import Grounds, compare
from neuralcb.evaluation.scope import Judged
from neuralcb.evaluation.unseen import unseen_records
from neuralcb.features.column_values import ColumnValues
from neuralcb.learners.scorer import Scorer
from neuralcb.library.logs import fingerprint, opened
from neuralcb.options import UploadOptions
from neuralcb.policy.model_file import About
from neuralcb.policy.questions import CompareRequest
from neuralcb.records.log import Records
from neuralcb.wording import listed, moment_in_words, quoted

_MAY_HAVE_SEEN = (
    "This is not known to be the very log that the model learned from. New records are fine, and so are the old ones "
    "in their old order. If old ones have moved, the model is judged on records that it saw, and its gain may be "
    "overstated."
)


def compare_on_own_log(
    model: Scorer, about: About, unseen: Judged, lost: Mapping[str, int], question: CompareRequest
) -> Comparison:
    return compare(Grounds(model, about.report, about.settings().baseline, unseen, lost), question)


def compare_on_log(
    model: Scorer, about: About, log: Any, options: UploadOptions, question: CompareRequest
) -> Comparison:
    with opened(log, options, about.columns) as read:
        unseen = unseen_records(model, about.report, read.chunks)
    doubt = None if fingerprint(unseen.records) == about.fingerprint else _MAY_HAVE_SEEN
    answer = compare(Grounds(model, about.report, about.settings().baseline, unseen, read.skipped, doubt), question)
    warnings = read.warnings + _lacking_features(model, unseen.records) + answer.warnings
    if (since := about.report.judged_since) and len(unseen.records) and np.isnan(unseen.records.timestamps).all():
        warnings.append(
            f"The model's own log changed at {moment_in_words(since.timestamp())}, and this one has no timestamps. "
            "If it has records from before then, leave them out."
        )
    return answer.model_copy(update={"warnings": warnings, "model_version": about.version})


def _lacking_features(model: Scorer, records: Records) -> list[str]:
    used = (name for name, columns in model.encoder.columns.items() if columns)
    lacking = [quoted(name) for name in used if ColumnValues(records.contexts, name).is_missing.all()]
    return [f"The model uses {listed(lacking, 'and')}, which this log lacks."] if lacking and len(records) else []
