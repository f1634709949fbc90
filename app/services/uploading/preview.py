"""A first look at a file, before anyone has said what its columns are. It uses the reader that uploads use."""

import contextlib
import gzip
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from app.services.uploading import excerpts, title_lines
from app.services.uploading.request import FileColumn, FilePreview, PreviewRequest
from app.store import policies, vocabulary
from app.store.database import Database
from neuralcb.options import UploadOptions
from neuralcb.records.checks.cells import object_in
from neuralcb.records.checks.layout import ROLES, find_layout
from neuralcb.records.columns import Columns
from neuralcb.records.formats.detection import gunzipped, is_parquet, is_workbook, read_tables
from neuralcb.records.formats.table import Findings, Table, as_cell
from neuralcb.records.reading import ReadOptions
from neuralcb.records.record_table import STANDARD_COLUMNS
from neuralcb.records.values import feature_name

_SHOWN_ROWS = 5
_SEARCHED_CONTEXTS = 200
_LARGEST_CHECKED_WHOLE_BYTES = 2**20
_UNPACKED_BYTES = 8 * 2**20  # of a file that was cut; well more than the reader's first stretch of rows


def preview_file(database: Database, request: PreviewRequest) -> FilePreview:
    """Raises Invalid or TooLarge for a file that an upload could not read either."""
    asked, folder = request.options, request.body.parent
    plain = _readable_beginning(request.body) if asked.is_cut else gunzipped(request.body, folder)
    is_binary = is_parquet(plain) or is_workbook(plain)
    if asked.is_cut and is_binary:
        return FilePreview(needs_whole_file=True)  # these formats end in their index

    def first_stretch(names: Collection[str]) -> tuple[list[Table], list[str]]:
        findings, expected = Findings(), set(map(feature_name, names))
        stretches = read_tables(plain, folder, expected, findings, asked.sheet, asked.decimal, only_beginning=True)
        return next(stretches, []), findings.warnings

    options = _options_of_policy(database, request.policy)
    tables, warnings = first_stretch(asked.header or options.expected_names())
    top_rows = title_lines.top_rows(tables[0], None if is_binary else plain) if tables else []
    if top_rows and not asked.header and (names := title_lines.header_below(tables[0].header, top_rows)):
        tables, warnings = first_stretch(names)
    if not tables:
        return FilePreview()  # it has no readable record, and a dry run tells why

    columns = {feature_name(each.name): each for table in tables for each in _columns_of(table, options.columns)}
    is_large = asked.is_cut or plain.stat().st_size > _LARGEST_CHECKED_WHOLE_BYTES
    is_csv = bool(tables[0].separator) and not is_binary
    return FilePreview(
        header=tables[0].header,
        rows=tables[0].first_rows(_SHOWN_ROWS),
        top_rows=top_rows,
        columns=list(columns.values()),
        other_sheets=tables[0].other_sheets,
        excerpt=None if not is_large else excerpts.of_csv(plain, tables[0]) if is_csv else excerpts.of_cells(tables),
        warnings=warnings if is_large and not is_csv else [],
    )


def _options_of_policy(database: Database, name: str) -> ReadOptions:
    with database.read() as connection:
        if (policy := policies.find(connection, name)) is None:
            return ReadOptions.of(UploadOptions())
        known = vocabulary.read(connection, policy.id).flat_columns
    return ReadOptions.of(UploadOptions(), policies.settings_of(policy).columns, known)


def _readable_beginning(body: Path) -> Path:
    """Unpacked, and without the part of a character in which it may end."""
    with body.open("rb") as file:
        content = bytearray(file.read(_UNPACKED_BYTES))
    if content.startswith(b"\x1f\x8b"):
        content.clear()
        try:
            with gzip.open(body) as packed, contextlib.suppress(EOFError):
                while len(content) < _UNPACKED_BYTES and (block := packed.read1(2**16)):
                    content += block
        except (gzip.BadGzipFile, zlib.error):
            return gunzipped(body, body.parent)  # which says what is wrong
    beginning = body.with_name("beginning")
    beginning.write_bytes(content.rstrip(bytes(range(128, 256))))
    return beginning


def _columns_of(table: Table, remembered: Columns) -> Iterator[FileColumn]:
    """As an upload without parameters would take them."""
    old_names = [remembered.rename.get(name, name) for name in table.names]
    # A repeated or unreadable column refuses an upload. It is listed all the same, so that it can be left out.
    places = {name: place for place, name in reversed(list(enumerate(old_names))) if name}
    places = dict(sorted(places.items(), key=lambda item: item[1]))
    distinct = replace(
        table, header=list(places), columns=[table.columns[place] for place in places.values()], unusable={}
    )
    layout = find_layout(distinct, remembered, frozenset(), Findings())
    roles = {place: role for role, place in layout.fields.items() if role in ROLES}
    ignored, rows = set(map(feature_name, remembered.ignore)), distinct.first_rows(_SHOWN_ROWS)
    for place, (name, place_in_file) in enumerate(places.items()):
        if place == layout.fields.get("context") and (keys := _context_keys(distinct, place)):
            for key, examples in keys.items():
                if feature_name(key) not in places:
                    is_left_out = feature_name(key) in ignored
                    yield FileColumn(name=key, examples=examples, is_in_context=True, is_left_out=is_left_out)
            continue
        yield FileColumn(
            name=table.header[place_in_file].strip(),
            examples=list(dict.fromkeys(row[place] for row in rows)),
            role=roles.get(place),
            standard_role=name if name in ROLES and (name in STANDARD_COLUMNS or not layout.is_flat) else None,
            is_left_out=name in ignored and place not in layout.roles(),
            is_outcome=name != "outcomes" and place in layout.outcomes.values(),
        )


def _context_keys(table: Table, place: int) -> dict[str, list[str]]:
    """Each with its first value."""
    keys: dict[str, list[str]] = {}
    for cell in table.columns[place].head(_SEARCHED_CONTEXTS).drop_nulls():
        with contextlib.suppress(ValueError):  # a bad record, which a dry run reports
            for key, value in object_in(cell).items():
                keys.setdefault(key.strip(), [(as_cell(value) or "").strip()[:200]])
    return keys
