"""Recognise a file that was sent before, or an export that has grown since."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from app.store.rows import FingerprintRow
from neuralcb.errors import Conflict

FEWEST_RECORDS = 100  # below this, honest uploads are too often equal

_BLOCK_BYTES = 2**20


def fingerprint(body: Path) -> tuple[int, str]:
    """The size and hash of what a grown copy would begin with: all but a closing bracket and white space."""
    size = body.stat().st_size
    with body.open("rb") as file:
        file.seek(max(0, size - 1024))
        tail = file.read()
    size -= len(tail) - len(tail.rstrip(b"] \t\r\n,;"))
    return size, _hash_beginnings(body, [size])[size]


def refuse_repeat(body: Path, earlier: list[FingerprintRow]) -> None:
    """`earlier` are fingerprinted uploads, the shortest first."""
    hashes = _hash_beginnings(body, [upload.body_bytes for upload in earlier])
    for upload in reversed(earlier):
        if hashes[upload.body_bytes] == upload.body_hash:
            raise Conflict(
                f"This file begins with the whole of upload {upload.id}, so those records would count twice. "
                f"If it is a newer export of the same log, add replaces={upload.id}. "
                "If the records really happened again, add repeat=true.",
                code="repeated_upload",
                upload_id=str(upload.id),
                options={"replaces": str(upload.id), "repeat": True},
            )


def _hash_beginnings(body: Path, rising_sizes: Iterable[int]) -> dict[int, str]:
    running, hashes = hashlib.sha256(), {}
    with body.open("rb") as file:
        for size in rising_sizes:
            while block := file.read(min(_BLOCK_BYTES, size - file.tell())):
                running.update(block)
            hashes[size] = running.hexdigest()
    return hashes
