"""From a user's file to checked records."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from neuralcb import limits
from neuralcb.errors import Invalid, RecordError, bad_records
from neuralcb.options import DecimalMark, UploadOptions, split_names
from neuralcb.records.checks.date_orders import DateOrders
from neuralcb.records.checks.header import HeaderCheck, names_in
from neuralcb.records.checks.layout import find_layout, named_columns
from neuralcb.records.checks.leaks import leak_warnings
from neuralcb.records.checks.renaming import Renamer, possible_new_names
from neuralcb.records.checks.rows import FileStyle, RowReader
from neuralcb.records.columns import Columns
from neuralcb.records.decision_rows import ContextRow, context_rows
from neuralcb.records.formats.detection import comparable_file, gunzipped, is_parquet, read_tables
from neuralcb.records.formats.table import Findings, Table, listed, quoted, refusal_at
from neuralcb.records.parts import PartWriter
from neuralcb.records.record_table import PART_BYTES, STANDARD_COLUMNS, concat
from neuralcb.records.sample import Sample
from neuralcb.records.values import feature_name

__all__ = ["ContextRow", "ReadLog", "ReadOptions", "read_contexts", "read_log"]

_CONTEXTS_IN_BATCH = 1_000


@dataclass(frozen=True)
class ReadOptions:
    columns: Columns  # the policy's remembered names, overlaid with this upload's
    named_now: frozenset[str]  # the fields of `columns` that this very request gave, which a flat file must hold
    known_columns: frozenset[str] | None  # the `flat_columns` of earlier files; None for the first
    allow_new_columns: bool
    skip_bad: bool
    decimal: DecimalMark | None = None
    sheet: str | None = None
    listed_before: Sequence[str] = ()  # the policy's `ignore` and `outcomes`, which stay whole if this file lacks them
    rename: Sequence[str] | None = None  # this request's pairs, as they were written

    @classmethod
    def of(
        cls, options: UploadOptions, remembered: Columns | None = None, known_columns: frozenset[str] | None = None
    ) -> "ReadOptions":
        """`remembered` and `known_columns` are a policy's, from its earlier files."""
        remembered, named = remembered or Columns(), options.named_columns()
        return cls(
            columns=Columns.model_validate(remembered.model_dump() | named),
            named_now=frozenset(role for role, name in named.items() if name),
            known_columns=known_columns,
            allow_new_columns=options.new_columns,
            skip_bad=options.on_error == "skip",
            decimal=options.decimal,
            sheet=options.sheet,
            listed_before=[*remembered.ignore, *remembered.outcomes],
            rename=options.rename,
        )

    def expected_names(self) -> set[str]:
        """They tell a header from the titles above it."""
        names = {*STANDARD_COLUMNS, *named_columns(self.columns).values(), *(self.known_columns or ())}
        names.update(map(feature_name, [*self.columns.outcomes, *split_names(self.columns.outcomes)]))
        return names.union(self.columns.rename, possible_new_names(self.rename))


@dataclass(frozen=True)
class ReadLog:
    parts: list[Path]  # Parquet files, in order: tables of records with `line`, and `digest` where there is an event id
    records: int
    rejected: int
    errors: list[RecordError]  # the first ones
    skipped: dict[str, int]  # the bad records by action, where that was readable, with weights counted
    warnings: list[str]
    with_event_ids: int  # how many records have one
    is_parquet: bool
    columns: Columns  # those of the options, with each list split into the names that it stands for in this file
    used_columns: Columns  # the same, but each role has the column that filled it, if any did
    flat_columns: list[str] | None  # the names of the context and `action.*` columns; None if no row was flat
    comparable: Path  # begins with an earlier upload's `comparable` if this file repeats or continues that one
    preview: list[dict[str, Any]]  # name, role, type and examples of each column

    @property
    def has_event_ids(self) -> bool:
        return self.with_event_ids > 0


def read_log(body: Path, folder: Path, options: ReadOptions) -> ReadLog:
    """Check a body in any supported format, and write its records to `folder`. Raises Invalid or TooLarge."""
    plain = gunzipped(body, folder)
    with PartWriter(folder) as parts:
        return _read_log(plain, folder, options, parts)


def _read_log(plain: Path, folder: Path, options: ReadOptions, parts: PartWriter) -> ReadLog:
    findings, sample, with_event_ids = Findings(), Sample(), 0
    stretches = read_tables(plain, folder, options.expected_names(), findings, options.sheet, options.decimal)
    first = next(stretches, [])
    renamer = Renamer(options.columns, options.rename, first)
    read_again = partial(_read_again, plain, folder, options.expected_names(), options.sheet, options.decimal)
    style = FileStyle(options.decimal, DateOrders(lambda: map(renamer.renamed, read_again())), findings)
    columns = renamer.columns(options.named_now)
    header = HeaderCheck(
        columns, options.named_now, options.known_columns, options.allow_new_columns, options.listed_before
    )
    for stretch in chain([first], stretches):
        tables, checked = list(map(renamer.renamed, stretch)), []
        header.find_listed(tables, findings)
        for table in filter(len, tables):
            layout = find_layout(table, header.columns, options.named_now, findings)
            header.check(table, layout)
            for piece in _pieces(table):
                records = RowReader(piece, layout, style, findings).records(header.ignored)
                sample.add(piece, layout, records)
                with_event_ids += records["event_id"].count()
                if len(tables) > 1:
                    checked.append(records)  # flat and nested rows, which must get back into the file's order
                elif options.skip_bad or not findings.rejected:
                    parts.add(records)
        if findings.rejected >= limits.REPORTED_ERRORS and not options.skip_bad:
            raise bad_records(findings.rejected, findings.errors, at_least=True)
        if checked:
            parts.add(concat(checked).sort("line"))
    renamer.check_found(findings)
    header.finish(findings)
    if findings.rejected and not options.skip_bad:
        raise bad_records(findings.rejected, findings.errors)
    if not parts.records and not findings.rejected:
        raise Invalid(
            " ".join(["The file holds no records. Send at least one.", *findings.warnings]), code="no_records"
        )
    parts.finish()
    for warning in leak_warnings(sample):
        findings.warn(warning)
    style.features.warn_of_odd_columns()
    if -1 in style.cost_signs and 1 not in style.cost_signs:
        findings.warn(
            "No cost is above 0, so subtracting them raises the rewards. If they are expenses, drop the sign."
        )
    sample.warn_of_dirty_keys(findings)
    return ReadLog(
        parts=parts.paths,
        records=parts.records,
        rejected=findings.rejected,
        errors=findings.errors,
        skipped=dict(findings.skipped),
        warnings=findings.warnings,
        with_event_ids=with_event_ids,
        is_parquet=is_parquet(plain),
        columns=header.columns,
        used_columns=header.used_columns(),
        flat_columns=header.flat_columns,
        comparable=comparable_file(plain, folder),
        preview=sample.preview(),
    )


def read_contexts(
    body: Path,
    folder: Path,
    keep: Sequence[str] = (),
    decimal: DecimalMark | None = None,
    on_warning: Callable[[str], object] | None = None,
    sheet: str | None = None,
    time: str | None = None,
    dates: Collection[str] = (),
) -> Iterator[list[ContextRow]]:
    """The contexts of a file, in order and in batches. Raises Invalid or TooLarge on reaching a bad row.

    After the last batch, `on_warning` hears of each thing that was doubtful or left out.
    `time` is the column of the rows' times, if that is not `timestamp`.
    `dates` are the features that the model reads as dates. In any other, 20-11-24 may be a code.
    """
    plain, findings = gunzipped(body, folder), Findings()
    expected_names = {"context", "actions", *map(feature_name, [*keep, *split_names(keep)])}
    read_again = partial(_read_again, plain, folder, expected_names, sheet, decimal)
    style = FileStyle(decimal, DateOrders(read_again, {feature_name(time or "timestamp"), *dates}), findings)
    stretches = read_tables(plain, folder, expected_names, findings, sheet, decimal)
    yield from _context_batches(stretches, keep, style, findings, time, dates)
    style.features.warn_of_odd_columns()
    if on_warning:
        for warning in findings.warnings:
            on_warning(warning)


def _context_batches(
    stretches: Iterator[list[Table]],
    keep: Sequence[str],
    style: FileStyle,
    findings: Findings,
    time: str | None,
    dates: Collection[str],
) -> Iterator[list[ContextRow]]:
    seen: dict[str, None] = {}
    for tables in stretches:
        rows: list[ContextRow] = []
        keep = keep if seen or not any(map(len, tables)) else names_in(tables, keep)
        for table in filter(len, tables):
            for piece in _pieces(table):
                rows += context_rows(piece, keep, style, findings, time, dates)
            seen |= dict.fromkeys(table.names)
        if findings.errors:
            raise refusal_at(
                findings.errors[0].line, findings.errors[0].field, findings.errors[0].message, code="bad_records"
            )
        for name in keep if rows else ():
            if feature_name(name) not in seen and not any(row.kept[name] for row in rows):
                message = f"There is no column {quoted(name)} to keep. The columns are {listed(list(seen))}."
                raise Invalid(message, code="unknown_column", column=name, columns=list(seen))
            seen[feature_name(name)] = None
        rows.sort(key=lambda row: row.line)
        for start in range(0, len(rows), _CONTEXTS_IN_BATCH):
            yield rows[start : start + _CONTEXTS_IN_BATCH]


def _read_again(
    plain: Path, folder: Path, expected_names: Collection[str], sheet: str | None, decimal: DecimalMark | None
) -> Iterator[Table]:
    with TemporaryDirectory(dir=folder) as own_folder:  # since some readers write files
        for tables in read_tables(plain, Path(own_folder), expected_names, Findings(), sheet, decimal):
            yield from tables


def _pieces(table: Table) -> Iterator[Table]:
    """Every record repeats the column names, so long names can make a small table huge."""
    rows = max(1, PART_BYTES // max(1, sum(map(len, table.header))))
    for start in range(0, len(table), rows):
        yield table if rows >= len(table) else table.slice(start, rows)
