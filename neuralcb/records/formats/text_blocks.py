"""Read text in pieces of bounded size, however long its lines are."""

from collections.abc import Iterator
from typing import TextIO

from neuralcb import limits
from neuralcb.records.formats.table import TABLE_BYTES, record_too_large


def bounded_lines(file: TextIO, first_line: int) -> Iterator[str]:
    number = first_line
    while line := file.readline(limits.RECORD_BYTES + 1):
        if len(line) > limits.RECORD_BYTES:
            raise record_too_large(number, "put each record on a line of its own (`curl -d` drops line breaks)")
        yield line
        number += 1


def read_block(file: TextIO, first_line: int) -> str:
    """Whole lines, about a table's worth. Empty at the end of the file."""
    block = file.read(TABLE_BYTES)
    if len(block) < TABLE_BYTES or block.endswith("\n"):
        return block
    block += file.readline(limits.RECORD_BYTES + 1)
    if len(block) - block.rfind("\n", 0, -1) - 1 > limits.RECORD_BYTES:
        raise record_too_large(first_line + block.count("\n", 0, -1))
    return block
