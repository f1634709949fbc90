"""Decode a binary file to text cells, in a process of its own.

A few damaged or crafted bytes can ask a decoder for any amount of memory, and Polars and fastexcel abort the process
when they get none. Out here that costs one upload, not the service.
"""

import contextlib
import errno
import importlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from neuralcb import limits
from neuralcb.errors import Invalid, Refusal, TooLarge
from neuralcb.records.formats.table import TABLE_BYTES, Findings, Table, record_too_large

Decode = Callable[..., Iterator[Table]]  # takes the file, Findings, and keywords that JSON can hold

_REFUSED = 3  # the decoder's exit status when it has printed a refusal
_DISK_FULL = 4
_ENVIRONMENT = {
    "POLARS_MAX_THREADS": "2",
    "OPENBLAS_NUM_THREADS": "1",
    # Without these two, one column with a zone such as +05:30, or with SQL's INTERVAL, spoils a whole Parquet file.
    "POLARS_IGNORE_TIMEZONE_PARSE_ERROR": "1",
    "POLARS_IMPORT_INTERVAL_AS_STRUCT": "1",
}


def decoded_tables(
    decode: Decode,
    file: Path,
    rows_as_text: Path,
    findings: Findings,
    *,
    failure: Refusal,
    cpu_seconds: int | None = None,
    **arguments: Any,
) -> Iterator[Table]:
    """What `decode` yields, in pieces of bounded size. The rows are also written to `rows_as_text`.

    `failure` is raised if the decoder dies.
    """
    job = orjson.dumps([decode.__module__, decode.__name__, cpu_seconds, arguments])
    command = [sys.executable, "-P", "-m", __name__, str(file), str(rows_as_text)]
    # The decoder must import this very package, whatever the working directory holds.
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]))
    environment = os.environ | _ENVIRONMENT | {"PYTHONPATH": path}
    decoder = subprocess.run(command, input=job, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    if decoder.returncode == _REFUSED:
        status, detail, code, members = orjson.loads(decoder.stdout)
        raise (TooLarge if status == TooLarge.status else Invalid)(detail, code, **members)
    if decoder.returncode == _DISK_FULL:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if decoder.returncode:
        raise failure
    count, facts, warnings = orjson.loads(decoder.stdout)
    for warning in warnings:
        findings.warn(warning)
    for number in range(count):
        piece = _piece(rows_as_text, number)
        *columns, lines = pl.read_ipc(piece.read_bytes()).get_columns()
        piece.unlink()
        yield Table(columns=columns, lines=lines, **facts)


def _piece(rows_as_text: Path, number: int) -> Path:
    return rows_as_text.with_name(f"cells-{number}.arrow")


def _write_pieces(tables: Iterator[Table], rows_as_text: Path) -> tuple[int, dict[str, Any]]:
    """Returns the number of pieces, and what the last table holds beside its rows."""
    count, facts = 0, dict[str, Any]()
    with rows_as_text.open("wb") as text:
        for table in tables:
            if not facts:
                text.write(orjson.dumps(table.header) + b"\n")
            facts = {name: value for name, value in vars(table).items() if name not in ("columns", "lines")}
            cells, sizes = table.frame(), table.row_bytes()
            if (oversized := table.lines.filter(sizes > limits.RECORD_BYTES)).len():
                raise record_too_large(oversized[0], "leave out its long values")
            start = 0
            for length in (sizes.cum_sum() // TABLE_BYTES).rle().struct.field("len"):
                piece = cells.slice(start, length)
                text.write(piece.write_csv(include_header=False).encode())
                piece = piece.with_columns(lines=table.lines.slice(start, length))
                _piece(rows_as_text, count).write_bytes(piece.write_ipc(None, compression="lz4").getvalue())
                start, count = start + length, count + 1
    return count, facts


def _main(file: str, rows_as_text: str) -> None:
    module, function, cpu_seconds, arguments = orjson.loads(sys.stdin.buffer.read())
    with contextlib.suppress(ImportError, ValueError):  # not every system has these limits
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (limits.DECODER_MEMORY_BYTES, limits.DECODER_MEMORY_BYTES))
        if cpu_seconds:
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    decode, findings = getattr(importlib.import_module(module), function), Findings()
    try:
        count, facts = _write_pieces(decode(Path(file), findings, **arguments), Path(rows_as_text))
        sys.stdout.buffer.write(orjson.dumps([count, facts, findings.warnings]))
    except Refusal as refusal:
        sys.stdout.buffer.write(orjson.dumps([refusal.status, refusal.detail, refusal.code, refusal.members]))
        sys.exit(_REFUSED)
    except OSError as error:
        sys.exit(_DISK_FULL if error.errno == errno.ENOSPC else 1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
