"""Read one cell. Each function raises ValueError with the cure."""

import ast
import re
import warnings
from collections.abc import Collection
from typing import Any

import orjson

from neuralcb import limits
from neuralcb.records.amounts import read_amount
from neuralcb.records.contexts import checked_name, read_context, read_features, to_json
from neuralcb.records.formats.table import JSON_MARK, as_cell, quoted
from neuralcb.records.values import Context, as_quantity, read_id, read_text, read_unit

WHOLE_FLOAT = r"^\s*(-?(?:0|[1-9][0-9]*))\.0\s*$"  # how pandas writes whole numbers in a column with a gap

_WHOLE_FLOAT = re.compile(WHOLE_FLOAT)
_ROUNDED_ID = re.compile(r"[1-9](\.[0-9]+)?[eE]\+[1-9][0-9]")


def parse_cell(cell: str) -> Any:
    """The array or object that a cell holds, as JSON or as pandas prints a list of text. None if it holds neither."""
    text = cell.strip()
    if not text.startswith(("[", "{")):
        return None
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        if not text.startswith(("['", '["', "{'")) or len(text) > 100_000:
            return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return orjson.loads(orjson.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def object_in(cell: str) -> dict[str, Any]:
    """Empty if the cell holds anything else."""
    return parsed if isinstance(parsed := parse_cell(cell), dict) else {}


def cell_value(cell: str) -> Any:
    """A feature's value. Raises ValueError with the cure."""
    parsed = parse_cell(cell)
    if parsed is None:
        return read_text(cell.removeprefix(JSON_MARK))
    return read_features({"the value": parsed}).get("the value")


def id_text(cell: str) -> str | None:
    if cell.startswith(JSON_MARK):
        raise ValueError("an id must be text or a number, not an array or object")
    if _ROUNDED_ID.fullmatch(cell):
        raise ValueError(f"{quoted(cell)} is a long id that lost digits as a number; export the ids as text")
    return read_id(cell) if cell.strip() else None


def unit(cell: str) -> str | None:
    return read_unit(id_text(cell) or "")


def weight(cell: str) -> float | None:
    """Only an empty cell is none: NaN is a count that went wrong, and `no` is no count."""
    if not cell.strip():
        return None
    value = read_text(cell)
    if isinstance(value, bool) or (count := as_quantity(value)) is None:
        raise ValueError(f"{quoted(cell)} is not a finite number; write how many records the row stands for")
    return count


def version(cell: str) -> int | None:
    value = read_text(cell)
    if value is not None and (type(value) is not int or value < 1):
        raise ValueError(f"{quoted(cell)} is not the number of a model version; leave the field out with ignore")
    return value


def number(cell: str) -> float | None:
    value = read_text(cell)
    quantity = as_quantity(value)
    if quantity is None and isinstance(value, str):
        if read_amount(value):
            raise ValueError(f"the mark in {quoted(cell)} may group thousands; add decimal=point or decimal=comma")
        raise ValueError(f"{quoted(cell)} is not a finite number; write one such as -12.5, $12.50 or 12%, or yes or no")
    return quantity


def context(cell: str, ignored: Collection[str]) -> Context:
    parsed = parse_cell(cell)
    if parsed is None and read_text(cell) is not None:
        raise ValueError(
            f'a context must be an object such as {{"plan": "plus"}} or an array of numbers, not {quoted(cell)}; '
            "if this is one feature among others, give it another name"
        )
    return read_context(parsed or {}, ignored)


def action_features(cell: str) -> str | None:
    if read_text(cell) is None:
        return None
    features = read_features(parse_cell(cell))
    return to_json(features) if features else None


def outcomes(cell: str) -> dict[str, str]:
    """The members of an object as cells, by name."""
    parsed = parse_cell(cell)
    if not isinstance(parsed, dict):
        if parsed == [] or read_text(cell) is None:
            return {}
        raise ValueError(f'outcomes must be an object such as {{"spend": 12.5}}, not {quoted(cell)}')
    members = {checked_name(key): as_cell(value) for key, value in parsed.items()}
    if len(members) < len(parsed) or "" in members:
        raise ValueError("each outcome needs a name of its own, and case does not count; rename one")
    return {name: text for name, text in members.items() if text is not None}


def offers(cell: str, typed: bool) -> str | None:
    """Eligible actions, from `a|b` or from an array as in a request for a decision."""
    parsed = parse_cell(cell)
    if parsed is None:
        if read_text(cell) is None:
            return None
        parsed = [part if typed else _WHOLE_FLOAT.sub(r"\1", part) for part in cell.split("|")]
    return to_json(read_offers(parsed))


def read_offers(items: object) -> list[Any]:
    if not isinstance(items, list) or not 0 < len(items) <= limits.ACTIONS:
        raise ValueError(f'list from 1 to {limits.ACTIONS:,} eligible actions, as a|b or as ["a", "b"]')
    offers = [_offer(item) for item in items]
    if len(set(offer_ids(offers))) < len(offers):
        raise ValueError("an eligible action is listed twice; list each once")
    return offers


def offer_ids(offers: list[Any]) -> list[str]:
    return [offer if isinstance(offer, str) else offer["id"] for offer in offers]


def _offer(item: object) -> str | dict[str, Any]:
    if not isinstance(item, dict):
        return read_id(item)
    if not item.keys() <= {"id", "features"}:
        raise ValueError('an eligible action must be an id, or an object with "id" and "features" alone')
    action = read_id(item.get("id"))
    features = read_features(item["features"]) if item.get("features") is not None else None
    return {"id": action, "features": features} if features else action
