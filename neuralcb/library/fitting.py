"""`neuralcb.fit`: what an upload and a worker do together, in one call."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import threadpoolctl
import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from neuralcb.client.comparisons import RuleLike
from neuralcb.client.logs import Frame
from neuralcb.client.values import plain
from neuralcb.evaluation.unseen import unseen_records
from neuralcb.library.failures import as_client_errors
from neuralcb.library.logs import fingerprint, opened
from neuralcb.library.model import Model
from neuralcb.options import DecimalMark, OnError, Renames, UploadOptions, options_among
from neuralcb.policy.baselines import check_baseline_rule
from neuralcb.policy.model_file import About, load_model, with_report
from neuralcb.records.columns import Columns
from neuralcb.settings import PolicySettings
from neuralcb.training import train


def fit(
    log: str | os.PathLike[str] | bytes | Frame | Iterable[Any],
    *,
    action: str | None = None,
    reward: str | None = None,
    cost: str | None = None,
    propensity: str | None = None,
    event_id: str | None = None,
    timestamp: str | None = None,
    actions: str | None = None,
    unit: str | None = None,
    weight: str | None = None,
    ignore: str | Iterable[str] | None = None,
    outcomes: str | Iterable[str] | None = None,
    rename: Renames | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    on_error: OnError | None = None,
    algorithm: str | None = None,
    beta: float | None = None,
    seed: int | None = None,
    holdout: float | None = None,
    judge_on: str | None = None,
    features: Mapping[str, str] | None = None,
    half_life_days: float | None = None,
    baseline_action: str | int | None = None,
    baseline_rule: RuleLike | None = None,
    progress: bool = True,
) -> Model:
    """Learn from a file, its bytes, records or a pandas or Polars frame, and judge the model.

    `action` to `on_error` are the options of an upload, and `algorithm` to `baseline_rule` a policy's settings.
    What is doubtful in the log is raised as a warning, and kept in the model's `warnings`.
    """
    given = locals().copy()
    names = PolicySettings.model_fields.keys() - UploadOptions.model_fields.keys()  # here `actions` is a column
    learning = {name: given[name] for name in names if given.get(name) is not None}
    with as_client_errors(), _progress_bar(progress) as on_progress:
        options, settings = UploadOptions(**options_among(given)), PolicySettings.model_validate(plain(learning))
        with opened(log, options, Columns()) as read, _one_thread():
            settings = settings.model_copy(update={"columns": read.columns})
            trained = train(read.chunks, settings, on_progress=on_progress, lost=read.skipped)
            scorer = load_model(trained.file)
            check_baseline_rule(settings, scorer)
            unseen = unseen_records(scorer, trained.report, read.chunks)
    report = trained.report.model_copy(update={"warnings": read.warnings + trained.report.warnings})
    for warning in report.warnings:
        warnings.warn(warning, stacklevel=2)
    about = About(
        report=report,
        baseline_action=settings.baseline_action,
        baseline_rule=settings.baseline_rule,
        columns=read.columns,
        fingerprint=fingerprint(unseen.records),
    )
    model = Model(with_report(trained.file, about))
    model._own_log = unseen, read.skipped
    return model


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """As in a worker, so that a seed gives the same model here and there."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpoolctl.threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(threads)


@contextlib.contextmanager
def _progress_bar(is_wanted: bool) -> Iterator[Callable[[float], None]]:
    """In a terminal or a notebook, and nowhere else."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    is_shown = is_wanted and (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not is_shown) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda share: bar.update(task, description="Training", total=1, completed=share)
