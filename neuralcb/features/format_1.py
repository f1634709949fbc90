"""How models of format 1 read a value. They must score alike for ever, which `tests/formats/` checks.

To them money and percentages are text, and a long whole number is a float.
"""

from functools import lru_cache

from neuralcb.records.values import Value, plain_number, read_plain_text

_remembered_text = lru_cache(maxsize=16_384)(read_plain_text)


def read_value(raw: object) -> Value | None:
    if isinstance(raw, str):
        return _remembered_text(raw) if len(raw) <= 200 else read_plain_text(raw)
    if isinstance(raw, bool):
        return raw
    if isinstance(raw, int | float) and raw == raw:
        return plain_number(float(max(-1e100, min(raw, 1e100))))
    return None
