"""The commands on a policy's log: upload, uploads, take-back, export and erase."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli import reports
from app.cli.failures import show_bad_rows, warn
from app.cli.options import DEFAULT_POLICY, AsJson, DecimalMark, Policy, Sheet, Url, Wait, Yes, connected, upload_option
from app.cli.terminal import confirm, counted, progress_bar, say, show_json, show_table, visible
from neuralcb import ServiceError
from neuralcb.answers import Upload, UploadResult
from neuralcb.errors import Invalid
from neuralcb.options import OnDoubt, OnError, options_among
from neuralcb.records.values import feature_name
from neuralcb.wording import describe_columns, describe_lines

_EXAMPLE_CHARACTERS = 30


def _column(option: str, metavar: str = "COL") -> Any:
    return upload_option(option, metavar=metavar, rich_help_panel="Columns (the policy remembers them)")


def upload(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, JSON, NDJSON, Parquet or an Excel workbook, gzipped or not.")],
    policy: Policy = DEFAULT_POLICY,
    action: Annotated[str | None, _column("action")] = None,
    reward: Annotated[str | None, _column("reward")] = None,
    cost: Annotated[str | None, _column("cost")] = None,
    propensity: Annotated[str | None, _column("propensity")] = None,
    event_id: Annotated[str | None, _column("event_id")] = None,
    timestamp: Annotated[str | None, _column("timestamp")] = None,
    actions: Annotated[str | None, _column("actions")] = None,
    unit: Annotated[str | None, _column("unit")] = None,
    weight: Annotated[str | None, _column("weight")] = None,
    ignore: Annotated[list[str] | None, _column("ignore")] = None,
    outcomes: Annotated[list[str] | None, _column("outcomes")] = None,
    rename: Annotated[list[str] | None, _column("rename", "NEW:OLD")] = None,
    wait: Wait = False,
    dry_run: Annotated[bool, upload_option("dry_run")] = False,
    on_error: Annotated[OnError, upload_option("on_error")] = "fail",
    on_doubt: Annotated[OnDoubt | None, upload_option("on_doubt", show_default="ask on a terminal, else warn")] = None,
    decimal: DecimalMark = None,
    sheet: Sheet = None,
    new_columns: Annotated[bool, upload_option("new_columns")] = False,
    replaces: Annotated[str | None, upload_option("replaces", metavar="ID")] = None,
    repeat: Annotated[bool, upload_option("repeat")] = False,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="A second run with the same key and file stores nothing more.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Upload a log of past decisions. A first upload creates the policy, and training starts by itself."""
    options = options_among(locals())
    with connected(url) as client:

        def send(answers: dict[str, Any]) -> UploadResult:
            with progress_bar("Uploading") as update:
                return client.upload(
                    policy,
                    file,
                    **(options | answers),
                    idempotency_key=idempotency_key,
                    on_progress=lambda sent, size: update(sent, size) if sent < size else update(label="Checking"),
                )

        # After a question the file is sent again, which a pipe does not allow.
        can_ask = sys.stdin.isatty() and sys.stderr.isatty() and file.is_file()
        result = _asking_first(send) if can_ask and not (yes or dry_run or on_doubt) else send({})
        if as_json:
            show_json(result)
        else:
            _show_upload(result, policy)
        if wait and not dry_run:
            status = reports.follow_training(client, policy)
            if not as_json:
                reports.show_training_result(client, status)
        elif result.accepted and not (dry_run or as_json):
            say(f"Training starts by itself. Follow it with `neuralcb status --policy {policy}`.")


def _asking_first(send: Callable[[dict[str, Any]], UploadResult]) -> UploadResult:
    answers: dict[str, Any] = {"on_doubt": "fail"}
    while True:
        try:
            return send(answers)
        except ServiceError as error:
            if error.code == "overlapping_upload":
                answers |= _ask_about_overlap(error.facts)
            elif error.code == "reward_changed":
                now, earlier = error.facts["reward"], error.facts["earlier_reward"]
                question = (
                    f"This file's reward is {now}, and that of earlier uploads was {earlier}. Is that the same measure?"
                )
                typer.confirm(visible(question), abort=True, err=True)
                answers["on_doubt"] = "warn"
            else:
                raise


def _ask_about_overlap(facts: dict[str, Any]) -> dict[str, Any]:
    for overlap in facts["overlaps"]:
        say(
            f"Upload {overlap['upload_id']} already holds {100 * overlap['share']:.3g}% of this file's rows.",
            aside=True,
        )
    if lacking := facts["lacking_records"]:
        say(f"This file lacks about {counted(lacking, 'record')} of upload {facts['upload_id']}.", aside=True)
    replaced = facts["options"].get("replaces")
    if replaced and typer.confirm(
        f"Store this file in the place of upload {replaced}, whose records then go?", err=True
    ):
        return {"replaces": replaced}
    typer.confirm("Store it as well, so that those rows count twice?", abort=True, err=True)
    return {"repeat": True}


def _show_upload(result: UploadResult, policy: str) -> None:
    counts = counted(result.accepted, "record")
    counts += f", and dropped {counted(result.duplicates, 'duplicate')}" if result.duplicates else ""
    counts += f", and skipped {counted(result.rejected, 'bad record')}" if result.rejected else ""
    if result.upload_id is None:
        _show_preview(result)
        say(f"Dry run: nothing was stored. A real upload would have stored {counts}.")
    else:
        say(f"Upload {result.upload_id} to {policy} stored {counts}.")
    if result.errors:
        show_bad_rows(result.errors)
    warn(result.warnings)


def _show_preview(result: UploadResult) -> None:
    features = {feature.name: feature for feature in result.features or ()}
    rows = []
    for column in result.columns or ():
        feature = features.get(feature_name(column.name)) if column.role == "context" else None
        rows.append((column.name, column.role, (feature or column).type, _examples(column.examples)))
    show_table(("column", "role", "type", "examples"), rows)
    # The plain types need no reason.
    if notes := [(each.name, each.note) for each in features.values() if each.type in ("ignore", "date", "text")]:
        say()
        show_table(("feature", "what training would do"), notes)


def _examples(values: list[Any]) -> str:
    texts = (json.dumps(value, ensure_ascii=False) for value in values)
    return ", ".join(text if len(text) <= _EXAMPLE_CHARACTERS else text[:_EXAMPLE_CHARACTERS] + "..." for text in texts)


def uploads(policy: Policy = DEFAULT_POLICY, as_json: AsJson = False, url: Url = None) -> None:
    """List a policy's uploads, oldest first."""
    with connected(url) as client:
        found = client.uploads(policy)
    if as_json:
        show_json(found)
    elif found:
        counts = ("accepted", "duplicates", "rejected", "warnings")
        headers = ("upload", "stored (UTC)", *counts, "file", "columns", "skipped lines")
        show_table(headers, map(_upload_row, found), numeric=counts)
    else:
        say(f"{policy} has no uploads.")


def _upload_row(upload: Upload) -> tuple[object, ...]:
    counts = upload.accepted, upload.duplicates, upload.rejected, len(upload.warnings)
    columns, lines = describe_columns(upload.columns), describe_lines(upload.skipped_lines, upload.rejected)
    return upload.upload_id, f"{upload.created_at:%F %R}", *counts, upload.file_name, columns or None, lines or None


def take_back(
    upload_id: Annotated[str, typer.Argument(help="As `neuralcb uploads` lists it.")],
    policy: Policy = DEFAULT_POLICY,
    yes: Yes = False,
    url: Url = None,
) -> None:
    """Remove an upload's records, undo its column choices, and refit."""
    with connected(url) as client:
        confirm(f"Remove the records of upload {upload_id} from {policy}?", yes)
        client.take_back(policy, upload_id)
        say(f"Took back upload {upload_id}. {policy} now has {counted(client.status(policy).records, 'record')}.")


def export(
    file: Annotated[Path, typer.Argument(help="Where to write. It appears only when it is whole.")],
    policy: Policy = DEFAULT_POLICY,
    limit: Annotated[int | None, typer.Option(min=1, help="Only this many records, from the start.")] = None,
    url: Url = None,
) -> None:
    """Write a policy's records as NDJSON that uploads again."""
    with connected(url) as client, progress_bar("Exporting"):
        client.export(policy, file, limit=limit)
    say(f"Wrote the log of {policy} to {file}.", aside=True)


def erase(
    event_id: Annotated[list[str] | None, typer.Option(metavar="ID", help="May be given several times.")] = None,
    ids_from: Annotated[Path | None, typer.Option(metavar="FILE", help="A text file with one event id a line.")] = None,
    before: Annotated[str | None, typer.Option(metavar="TIME", help="ISO 8601; UTC if it has no zone.")] = None,
    policy: Policy = DEFAULT_POLICY,
    yes: Yes = False,
    url: Url = None,
) -> None:
    """Delete records and tracked decisions by event id or by age, and refit without them."""
    if bool(event_id or ids_from) == bool(before):
        raise Invalid(
            "Say which records to erase: either by --event-id or --ids-from, or by --before.", code="bad_arguments"
        )
    ids = None if before else [*(event_id or ()), *(_lines(ids_from) if ids_from else ())]
    which = f"from before {before}" if ids is None else f"under {counted(len(ids), 'event id')}"
    with connected(url) as client:
        confirm(f"Erase the records of {policy} {which}?", yes)
        erased = client.erase(policy, event_ids=ids, before=before or None)
    say(f"Erased {counted(erased, 'record')} from {policy}.")


def _lines(file: Path) -> list[str]:
    try:
        return [line.strip() for line in file.read_text("utf-8-sig").split("\n") if line.strip()]
    except UnicodeDecodeError:
        raise Invalid(f"{file} is not UTF-8 text. Save it as UTF-8.", code="not_utf8") from None
