"""NDJSON as programs export a table: every line has the same keys in the same order, and single values.

Polars reads that several times faster than Python. It is more lenient and spells some numbers otherwise, so it only
gets lines that a pattern has found sound and plain.
"""

import orjson
import polars as pl

from neuralcb.records.formats.table import Table
from neuralcb.records.values import feature_name

_MOST_KEYS = 100  # which keeps the pattern small
_TEXT = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-cefA-CEF][0-9a-fA-F]{3})*"'  # without surrogates
_NUMBER = r"0(?:\.0+)?|-?[1-9][0-9]{0,13}(?:\.[0-9]+)?|-?0\.0{0,3}[1-9][0-9]*"
_VALUE = f"(?:{_TEXT}|{_NUMBER}|true|false|null)"


def regular_table(block: str, first_line: int) -> Table | None:
    """None for any other block of lines."""
    try:
        first = orjson.loads(block[: block.find("\n")])
    except orjson.JSONDecodeError:
        return None
    keys = list(first) if isinstance(first, dict) else []
    if not 0 < len(keys) == len(set(map(feature_name, keys))) <= _MOST_KEYS:
        return None
    members = [f"{pl.escape_regex(orjson.dumps(key).decode())}: ?{_VALUE}" for key in keys]
    lines = pl.Series([block.removesuffix("\n")]).str.split("\n").explode()
    pattern = r"^\{" + ", ?".join(members) + r"\}$"
    if not (lines.head(1).str.contains(pattern).all() and lines.str.contains(pattern).all()):
        return None
    cells = pl.read_ndjson(block.encode(), schema=dict.fromkeys(keys, pl.String))
    return Table(keys, cells.get_columns(), pl.int_range(first_line, first_line + len(lines), eager=True))
