"""A policy's state and a model's evaluation, for people."""

from app.cli.failures import warn
from app.cli.terminal import cell_text, counted, heading, progress_bar, say, show_table
from neuralcb import Client, ServiceError
from neuralcb.answers import Evaluation, Interval, ModelVersion, PolicyStatus, Training, Trial
from neuralcb.wording import describe_gap

_VERDICT_STYLES = {"better": "bold green", "worse": "bold red"}
_SHOWN_ROWS = 20


def follow_training(client: Client, policy: str) -> PolicyStatus:
    with progress_bar("Training") as update:

        def show(status: PolicyStatus) -> None:
            if status.training.state == "queued":
                update(label="Waiting for a worker")
            else:
                update(status.training.progress or 0, 1)

        try:
            return client.wait(policy, on_progress=show)
        except KeyboardInterrupt:
            say("Stopped waiting. Training goes on in the service.", aside=True)
            raise


def show_status(client: Client, status: PolicyStatus) -> None:
    say(f"Policy {status.name}", "bold")
    facts = [
        ("records", f"{status.records:,} ({status.trained_records:,} taken in by training)"),
        ("training", training_text(status.training)),
        ("live version", live_text(status)),
        ("latest version", status.latest_version),
    ]
    show_table(("", ""), facts)
    if status.training.error:
        say(f"The last training run failed: {status.training.error}", "red")
    if status.held_back:
        say(status.held_back, "yellow")
    # A model that was held back has the verdict that its owner is waiting for.
    for version in dict.fromkeys((status.live_version, status.latest_version if status.held_back else None)):
        if version is not None:
            _show_today(client.model(status.name, version), status)
    if status.trial:
        show_trial(status.trial)
    for warning in status.warnings:
        if warning != status.held_back:
            say(f"Warning: {warning}", "yellow")


def _show_today(model: ModelVersion, status: PolicyStatus) -> None:
    """After a change in the world, the status has a newer verdict on the live version than its own report."""
    own = model.evaluation.summary if model.evaluation else None
    if model.version == status.live_version and status.verdict and status.summary != own:
        say()
        say(f"Verdict on version {model.version} (live), today: {status.verdict}", verdict_style(status.verdict))
        say(status.summary or "")
    else:
        show_verdict(model)


def show_trial(trial: Trial) -> None:
    say()
    say(f"Trial since {trial.since:%Y-%m-%d %H:%M} UTC: {trial.verdict}", verdict_style(trial.verdict))
    say(trial.summary)
    groups = {"model": trial.model, "control": trial.control}
    rows = [(name, group.records, group.units, group.value) for name, group in groups.items()]
    show_table(("group", "decisions", "units", "mean reward"), rows, numeric={"decisions", "units", "mean reward"})
    if trial.outcomes:
        say()
        outcomes = [(o.name, o.model, o.control, interval_text(o.gain), o.verdict) for o in trial.outcomes]
        show_table(("outcome", "model", "control", "gain (95%)", "verdict"), outcomes, numeric={"model", "control"})


def show_training_result(client: Client, status: PolicyStatus) -> None:
    """A key that may only upload can read the status, but not the models."""
    say()
    try:
        show_status(client, status)
    except ServiceError as error:
        if error.status != 403:
            raise
        if status.verdict:
            say(f"Verdict: {status.verdict}. {status.summary}")
        warn(warning for warning in status.warnings if warning != status.held_back)


def training_text(training: Training) -> str:
    return training.state + ("" if training.progress is None else f" ({training.progress:.0%})")


def live_text(status: PolicyStatus) -> str:
    return cell_text(status.live_version) + (" (pinned)" if status.pinned else "")


def verdict_style(verdict: str) -> str:
    return _VERDICT_STYLES.get(verdict, "bold yellow")


def interval_text(interval: Interval | None) -> str:
    if interval is None:
        return "-"
    return f"{cell_text(interval.estimate)} ({cell_text(interval.low)} to {cell_text(interval.high)})"


def show_verdict(model: ModelVersion) -> None:
    name = f"version {model.version}" + (" (live)" if model.live else "")
    say()
    for warning in model.warnings:
        say(f"Warning: {warning}", "yellow")
    if model.evaluation is None:
        say(f"No verdict on {name}: its {counted(model.records, 'record')} left too few to judge it on.")
        return
    verdict = model.evaluation.verdict
    say(f"Verdict on {name}: {verdict}", verdict_style(verdict))
    say(model.evaluation.summary)
    _show_figures(model.evaluation)
    if model.gaps:
        more = f" `neuralcb explain` lists all {len(model.gaps)} such groups." * (len(model.gaps) > 1)
        say(describe_gap(model.gaps[0].when, model.gaps[0].actions, model.gaps[0].share) + more, "yellow")


def _show_figures(evaluation: Evaluation) -> None:
    intervals = {"the log": evaluation.logged_value, "the model": evaluation.policy_value, "gain": evaluation.gain}
    if single := evaluation.best_single_action:
        intervals[f"gain over always {single.action}"] = single.gain
    rows = [(name, each.estimate, each.low, each.high) for name, each in intervals.items() if each]
    headers = ("reward per decision", "estimate", "95% low", "95% high")
    show_table(headers, rows, numeric=headers[1:])
    say(
        f"From {counted(evaluation.records, 'record')} with {evaluation.propensities} propensities. "
        f"Effective sample size: {evaluation.effective_sample_size:,}. "
        f"Unsupported choices: {evaluation.unsupported_share:.1%}."
    )
    for warning in evaluation.warnings:
        say(f"Warning: {warning}", "yellow")


def show_model(model: ModelVersion) -> None:
    say(f"Version {model.version}", "bold")
    say(
        f"{model.algorithm}, trained on {counted(model.records, 'record')} in {model.training_seconds:.1f} s "
        f"at {model.created_at:%F %T %Z}."
    )
    if model.held_back:
        say(f"It was held back: {model.held_back}.", "yellow")
    if model.learned_from_removed_records:
        say("It learned from records that have since been removed.", "yellow")
    show_verdict(model)

    heading(_first_of("Actions", len(model.actions)))
    actions = sorted(model.actions, key=lambda each: (-each.model_share, -each.records))[:_SHOWN_ROWS]
    headers = ("action", "records", "mean reward", "share in the log", "share under the model")
    rows = [(a.action, a.records, a.mean_reward, f"{a.logged_share:.1%}", f"{a.model_share:.1%}") for a in actions]
    show_table(headers, rows, numeric=headers[1:])

    heading(_first_of("Features", len(model.features)))
    importance = {each.name: each.importance for each in model.importances}
    features = sorted(model.features, key=lambda each: -importance.get(each.name, -1))[:_SHOWN_ROWS]
    show_table(
        ("feature", "type", "importance", "how it was read"),
        [(f.name, f.type, f"{importance[f.name]:.1%}" if f.name in importance else None, f.note) for f in features],
        numeric={"importance"},
    )


def _first_of(title: str, count: int) -> str:
    return title if count <= _SHOWN_ROWS else f"{title}: the first {_SHOWN_ROWS} of {count:,} (--json has all)"
