"""Temporary folders that do not pile up, with users' files in them, when processes are killed."""

import contextlib
import errno
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import anyio

from neuralcb.errors import Refusal, Unavailable

_PREFIX = "neuralcb-scratch-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FULL_BELOW_BYTES = 2**20


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder, locked for as long as its process lives."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name, _locked(Path(name)):
        yield Path(name)


@contextlib.asynccontextmanager
async def scratch_folder_in_thread() -> AsyncIterator[Path]:
    """For an event loop, where deleting large files would stall every decision. A full disk becomes a refusal."""
    stack = contextlib.ExitStack()
    try:
        # Inside the `try`, since deleting the files frees the disk.
        with refusing_when_full(Path(tempfile.gettempdir())):
            yield await anyio.to_thread.run_sync(stack.enter_context, scratch_folder())
    finally:
        # A limiter of its own, so that the tidying does not wait behind requests that are stuck on the database.
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(stack.close, limiter=anyio.CapacityLimiter(1))


@contextlib.contextmanager
def refusing_when_full(folder: Path) -> Iterator[None]:
    """Turns a failure to write in the folder into a refusal, if its disk is full."""
    try:
        yield
    except Refusal:
        raise
    except Exception as error:
        # Polars reports a failed write without its errno, so the disk itself is asked too.
        if getattr(error, "errno", None) in _NO_ROOM or shutil.disk_usage(folder).free < _FULL_BELOW_BYTES:
            raise Unavailable(
                "Nothing was stored: the service's temporary folder has no disk space left. Free some.",
                code="scratch_full",
            ) from error
        raise


def remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            # A folder is unlocked for an instant after it is made.
            if time.time() - folder.stat().st_mtime > 1:
                with _locked(folder):
                    shutil.rmtree(folder)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
