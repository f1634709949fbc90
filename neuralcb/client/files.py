"""Logs on their way out, and files that are written whole or not at all."""

import contextlib
import io
import os
import shutil
import stat
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from neuralcb.client.errors import NeuraLCBError
from neuralcb.client.values import rows_of, to_json

_BLOCK_BYTES = 2**20


class LogBody:
    """A log as bytes that can be sent more than once, without being held in memory."""

    def __init__(self, log: Any, on_progress: Callable[[int, int], object] | None) -> None:
        self._file, self._on_progress = _as_file(log), on_progress
        # Measured once, so that a retry sends the same bytes even if the file has grown meanwhile.
        self.size = self._file.seek(0, os.SEEK_END)
        self.rewind()

    def rewind(self) -> None:
        self._file.seek(0)

    def read_block(self) -> bytes:
        """Empty at the end."""
        wanted = min(_BLOCK_BYTES, self.size - self._file.tell())
        block = self._file.read(wanted)
        if len(block) < wanted:
            raise NeuraLCBError("The file shrank while it was being sent. Send it again once it is complete.")
        return block

    def report_progress(self) -> None:
        if self._on_progress:
            self._on_progress(self._file.tell(), self.size)

    def close(self) -> None:
        self._file.close()


def _as_file(log: Any) -> IO[bytes]:
    if isinstance(log, bytes):
        return io.BytesIO(log)
    is_path = isinstance(log, str | os.PathLike)
    if is_path and stat.S_ISREG(os.stat(log).st_mode):
        return open(log, "rb")
    with contextlib.ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.TemporaryFile())
        if is_path:  # a pipe, which can be read only once
            with open(log, "rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        elif isinstance(log, io.BufferedIOBase):
            shutil.copyfileobj(log, copy)
        else:
            _write_records(log, copy)
        on_failure.pop_all()
    return copy


def _write_records(records: Any, file: IO[bytes]) -> None:
    """As NDJSON, so that the line in a message of the service is the record's place."""
    for place, record in enumerate(rows_of(records), 1):
        try:
            line = to_json(record)
            if not line.startswith(b"{"):
                raise TypeError(f"A record must be a dict, not {type(record).__name__}.")
        except (TypeError, ValueError) as error:
            raise type(error)(f"Record {place:,}: {error}") from None
        file.write(line + b"\n")


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only if the block ends without an error."""
    # A pipe or a device must be written to and not replaced, also where /dev/stdout leads to a file.
    if str(path.parent) in ("/dev", "/dev/fd") or (path.exists() and not path.is_file()):
        with path.open("ab") as stream, copied_whole(stream) as file:
            yield file
        return
    target = path.resolve()
    partial = target.with_name(f".neuralcb-{uuid.uuid4().hex}.partial")
    try:
        file = partial.open("xb")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def copied_whole(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A file that is copied to `stream` only if the block ends without an error."""
    with tempfile.TemporaryFile() as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, stream)
