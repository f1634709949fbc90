"""A trained model in the caller's own process."""

import dataclasses
import os
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuralcb.answers import Comparison, Decision, PolicyStatus
from neuralcb.client.comparisons import RuleLike
from neuralcb.client.connection import given
from neuralcb.client.decisions import Actions, Amounts, DecisionList, decision_options, limit_options
from neuralcb.client.files import written_whole
from neuralcb.client.logs import Frame
from neuralcb.client.values import plain
from neuralcb.library.failures import as_client_errors
from neuralcb.library.lists import decide_list
from neuralcb.options import UploadOptions, options_among
from neuralcb.policy import decider
from neuralcb.policy.allocation import Limits
from neuralcb.policy.model_file import load_with_report
from neuralcb.policy.questions import CompareRequest
from neuralcb.policy.requests import DecideRequest
from neuralcb.settings import PolicySettings

if TYPE_CHECKING:
    from neuralcb.evaluation.scope import Judged


class Model:
    """Comes from `neuralcb.fit`, `Client.download` or `Model.load`. It never changes, so any thread may use it.

    Its attributes are those of a model version in the service.
    """

    def __init__(self, file: bytes) -> None:
        with as_client_errors():
            scorer, about = load_with_report(file)
        self._file, self._scorer, self._about = file, scorer, about
        self._own_log: tuple[Judged, Mapping[str, int]] | None = None  # what `fit` keeps for `compare`
        self._policy = decider.Policy(about.settings(), about.version, scorer)
        self.version = about.version  # None unless it was downloaded
        self.algorithm, self.records = about.report.algorithm, about.report.records
        self.evaluation, self.warnings = about.report.evaluation, about.report.warnings
        self.actions, self.features = about.report.actions, about.report.features
        self.importances = about.report.importances
        self.as_rule, self.gaps = about.report.as_rule, about.report.gaps

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        """Read a file that `save` wrote, in this release or an earlier one. It needs no torch, and runs no code."""
        return cls(Path(path).read_bytes())

    def save(self, path: str | os.PathLike[str]) -> None:
        """The file appears only when whole."""
        with written_whole(Path(path)) as file:
            file.write(self._file)

    def decide(
        self,
        context: Any,
        *,
        actions: Actions | None = None,
        top: int | None = None,
        versus: str | int | None = None,
        baseline_action: str | int | None = None,
        timestamp: date | str | None = None,
    ) -> Decision:
        """The eligible action with the highest lower bound. `context` is a dict, numbers, or a row of a frame."""
        options = decision_options(
            actions, top=top, versus=versus, baseline_action=baseline_action, timestamp=timestamp
        )
        with as_client_errors():
            request = DecideRequest.model_validate(plain({"context": context, **options}))
            return Decision.model_validate(decider.decide(self._policy, [request], random.Random(0))[0])

    def decide_batch(
        self,
        contexts: Frame | Iterable[Any],
        *,
        actions: Actions | None = None,
        top: int | None = None,
        versus: str | int | None = None,
        baseline_action: str | int | None = None,
        timestamp: date | str | None = None,
        costs: Amounts | None = None,
        budget: float | None = None,
        caps: Amounts | None = None,
    ) -> DecisionList:
        """Many decisions, in order. An item is a context, or a dict with `context` and options of its own.

        `timestamp` is a time, or the name of the column that has each row's. The whole list, however long, costs at
        most `budget`, and takes no action more often than its cap.
        """
        options = decision_options(actions, top=top, versus=versus, baseline_action=baseline_action)
        within = limit_options(costs, budget, caps)
        decisions = DecisionList(decide_list(self._policy, contexts, timestamp, options | within, random.Random(0)))
        if within:
            limits = Limits.model_validate(within).priced(self._policy.settings.costs)
            decisions.totals = limits.totals(Counter(each.action for each in decisions))
        return decisions

    def compare(
        self,
        log: str | os.PathLike[str] | bytes | Frame | Iterable[Any] | None = None,
        *,
        rule: RuleLike | None = None,
        against: RuleLike | None = None,
        by: str | None = None,
        outcome: str | None = None,
        costs: Amounts | None = None,
        budget: float | None = None,
        caps: Amounts | None = None,
        list_size: int | None = None,
        **reading: Any,
    ) -> Comparison:
        """As `Client.compare`. A model from `fit` has its log, and any other is given one.

        The model remembers its log's columns. `reading` takes the options of an upload, where a `log` differs.
        """
        from neuralcb.library import comparing  # only now, since it loads scipy

        if unknown := reading.keys() - (() if log is None else UploadOptions.model_fields):
            raise TypeError(f"compare() got an unexpected keyword argument {min(unknown)!r}")
        asked = given(rule=rule, against=against, by=by, outcome=outcome, list_size=list_size)
        with as_client_errors():
            question = CompareRequest.model_validate(plain(asked) | limit_options(costs, budget, caps))
            question = question.priced_for(self._scorer.actions, self._policy.settings.costs)
            if log is not None:
                options = UploadOptions(**options_among(reading))
                return comparing.compare_on_log(self._scorer, self._about, log, options, question)
            if self._own_log is None:
                raise ValueError("A model file holds no records. Pass the log, as in model.compare(log, against=...).")
            return comparing.compare_on_own_log(self._scorer, self._about, *self._own_log, question)

    def __repr__(self) -> str:
        used = sum(feature.type != "ignore" for feature in self.features)
        counts = {"action": len(self.actions), "feature": used, "record": self.records}
        facts = [f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items()]
        version = f" version {self.version}" if self.version else ""
        verdict = self.evaluation.summary if self.evaluation else "It has not been judged."
        return f"<neuralcb.Model{version}: {', '.join(facts)}. {verdict}>"

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        return Model, (self._file,)


def as_served(model: Model, status: PolicyStatus) -> decider.Policy:
    """Decides as the service does with its settings, which may have changed since the model was trained."""
    settings = PolicySettings.model_validate(status.settings.model_dump(include=set(PolicySettings.model_fields)))
    return dataclasses.replace(model._policy, settings=settings, name=status.name)
