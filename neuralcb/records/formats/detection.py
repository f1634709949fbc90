"""Tell a body's format from its first bytes, and hand it to that format's reader."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from neuralcb import limits
from neuralcb.errors import Invalid
from neuralcb.options import DecimalMark
from neuralcb.records.formats.csv_files import csv_tables
from neuralcb.records.formats.json_files import json_tables
from neuralcb.records.formats.parquet_files import parquet_tables
from neuralcb.records.formats.table import Findings, Table, refusal_at, unpacks_too_large
from neuralcb.records.formats.workbooks import workbook_tables

_AS_UTF8 = 'Save it as UTF-8 ("CSV UTF-8" in Excel), or convert it with iconv.'
_OTHER_FORMATS = {
    b"\x28\xb5\x2f\xfd": "The file is compressed with zstd. Send it plain or gzipped.",
    b"\xfd7zXZ": "The file is compressed with xz. Send it plain or gzipped.",
    b"\x1f\x8b": "The file is gzipped twice. Send it plain or gzipped once.",
    b"ARROW1": "The file is Arrow or Feather. Save it as Parquet.",
}
# A title above a table may begin with a bracket too, as in "[Export]".
_JSON_START = re.compile(r'\s*(\{\s*["}]|\{\s*\n|\{\'|\{\s*\w+\s*:|\[\s*[\[\]{"\n]|\[[-\d.,\s]+\]\s*$|[\[{]\s*$)')
_WRAPPED_JSON = re.compile(r'\s*(?:(?:```|//|#|/\*).*\n\s*+)++[\[{]\s*[{"]')


def unpacked_limit(packed_bytes: int) -> int:
    return min(limits.UPLOAD_BYTES, max(limits.SMALL_UNPACKED_BYTES, limits.INFLATION * packed_bytes))


def gunzipped(body: Path, folder: Path) -> Path:
    """The body itself, unless it is gzipped."""
    if not _first_bytes(body).startswith(b"\x1f\x8b"):
        return body
    limit, plain = unpacked_limit(body.stat().st_size), folder / "gunzipped"
    try:
        with gzip.open(body) as source, plain.open("wb") as target:
            while block := source.read(2**20):
                target.write(block)
                if target.tell() > limit:
                    raise unpacks_too_large(
                        limit, "a gzip file of its size", "Send it in several files, or without gzip."
                    )
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Invalid(
            "The gzip file is damaged or cut short. Compress it again and send the whole of it.",
            code="damaged_file",
            format="gzip",
        ) from error
    return plain


def comparable_file(plain: Path, folder: Path) -> Path:
    """A file that begins with the whole of an earlier one whenever the log does. `read_tables` completes it."""
    return folder / "rows.csv" if is_parquet(plain) or is_workbook(plain) else plain


def read_tables(
    plain: Path,
    folder: Path,
    header_names: Collection[str],
    findings: Findings,
    sheet: str | None = None,
    decimal: DecimalMark | None = None,
    only_beginning: bool = False,
) -> Iterator[list[Table]]:
    """The rows of a file, a stretch at a time. `header_names` help to find a table's header.

    A stretch is one table, except in JSON, where rows with and without a `context` get a table each.
    `only_beginning` spares decoding the whole of a Parquet file, for a caller that takes only the first stretch.
    """
    rows_as_text = comparable_file(plain, folder)
    if is_workbook(plain):
        yield from ([table] for table in workbook_tables(plain, rows_as_text, header_names, findings, sheet, decimal))
        return
    if sheet:
        findings.warn(f"sheet={sheet[:60]} had no effect, as the file is no workbook.")
    if is_parquet(plain):
        limit = unpacked_limit(plain.stat().st_size)
        yield from ([table] for table in parquet_tables(plain, rows_as_text, limit, findings, only_beginning))
        return
    start = _first_bytes(plain)
    for signature, message in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise Invalid(message, code="unsupported_format")
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise Invalid(f"The file is UTF-16 text. {_AS_UTF8}", code="not_utf8")
    if b"\0" in start[:8]:
        raise Invalid(
            f"The file is binary or UTF-16, not CSV, JSON, Parquet or a workbook. {_AS_UTF8}", code="not_utf8"
        )
    with plain.open(encoding="utf-8-sig") as file:
        try:
            text = file.read(4096)
            file.seek(0)
            if _WRAPPED_JSON.match(text):
                raise refusal_at(
                    1, None, "JSON has no comments or Markdown fences; delete such lines", code="invalid_json"
                )
            if _JSON_START.match(text):
                yield from json_tables(file, findings)
            else:
                yield from ([table] for table in csv_tables(file, header_names, findings))
        except UnicodeDecodeError as error:
            near = error.object[max(0, error.start - 20) : error.end + 20].decode(errors="replace")
            raise Invalid(
                f"The file is not UTF-8 text, near {near!r}. {_AS_UTF8}", code="not_utf8", near=near
            ) from error


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


def is_workbook(path: Path) -> bool:
    return _first_bytes(path).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))  # a zip archive, or the older .xls


def is_parquet(path: Path) -> bool:
    start = _first_bytes(path)
    return start.startswith(b"PAR1") and not start.decode("latin-1")[4:5].isprintable()  # a column may be called PAR1
