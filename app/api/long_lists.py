"""Refusing a JSON body with too long a list, before it is parsed.

A parser holds the interpreter's lock until it is done, and small items take some twenty times their size in memory.
"""

import re

import numpy as np

from neuralcb.validation import invalid_request

_SMALL_BYTES = 2**20  # parsed in no time, whatever they hold
_BLOCK_BYTES = 2**16
_KEY_AT_END = re.compile(rb'"(\w+)"\s*:\s*$')
_IS_MARK = bytes(byte in b'"[]{},' for byte in range(256))
_STEP = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def refuse_long_lists(body: bytes, most_items: int) -> None:
    """Counts the items of the body itself, and of each array or object that it holds directly."""
    if len(body) <= _SMALL_BYTES or (start := first_long_list(body, most_items)) is None:
        return
    key = _KEY_AT_END.search(body[max(start - 200, 0) : start])
    place = [key[1].decode()] if key else []
    raise invalid_request([{"type": "too_long", "loc": place, "ctx": {"max_length": most_items}}])


def first_long_list(body: bytes, most_items: int) -> int | None:
    """Where it opens. Reading stops there."""
    if b"\\" in body:  # blanked, so that every quote that is left begins or ends a string
        body = body.replace(b"\\\\", b"  ").replace(b'\\"', b"  ")
    depth, quotes = 0, 0
    unclosed = {1: (0, 0), 2: (0, 0)}  # by depth: where the latest list opened, and its commas so far
    for offset in range(0, len(body), _BLOCK_BYTES):
        block = body[offset : offset + _BLOCK_BYTES]
        places = np.flatnonzero(np.frombuffer(block.translate(_IS_MARK), np.bool_))
        marks = np.frombuffer(block, np.uint8)[places]
        is_quote = marks == ord('"')
        is_outside = ~(np.logical_xor.accumulate(is_quote) ^ bool(quotes % 2))
        places, marks = places[is_outside] + offset, marks[is_outside]
        steps = _STEP[marks]
        depths = depth + np.cumsum(steps)
        for level, (start, earlier_commas) in unclosed.items():
            is_level = depths == level
            starts = np.append(start, places[is_level & (steps > 0)])
            owners = np.searchsorted(starts[1:], places[is_level & (marks == ord(","))])
            commas = np.bincount(owners, minlength=len(starts))
            commas[0] += earlier_commas
            if commas.max() >= most_items:
                return int(starts[np.argmax(commas >= most_items)])
            unclosed[level] = int(starts[-1]), int(commas[-1])
        depth, quotes = depth + int(steps.sum()), quotes + int(is_quote.sum())
    return None
