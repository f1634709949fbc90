"""What a value means, wherever it comes from: a file, a JSON record or a request for a decision."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from neuralcb import limits
from neuralcb.records.amounts import read_amount

Value = str | int | float | bool
Features = dict[str, Any]
Context = Features | list[float]
FeatureType = Literal["number", "category", "ignore"]

# A leading zero (02134) or more digits than a float holds marks a code, which must stay text.
NUMBER_PATTERN = r"[+-]?(?:0|[1-9][0-9]{0,14}|(?:0|[1-9][0-9]*)?\.[0-9]+|(?:0|[1-9][0-9]*)\.)(?:[eE][+-]?[0-9]+)?"
MISSING_WORDS = frozenset({"", "n/a", "#n/a", "nan", "null"})  # not "NA" or "None": real categories have those names
SPREADSHEET_ERRORS = frozenset(
    {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
)  # missing, as in a workbook

_NUMBER = re.compile(NUMBER_PATTERN)
_WHOLE_DECIMAL = re.compile(r"^(-?(?:0|[1-9][0-9]*))\.0+$")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BOOLEANS = {"true": True, "false": False}
_ANSWERS = {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0}
_PADDED_NUMBER = re.compile(r"[+-]?[0-9]{1,300}(\.[0-9]+)?")
_SHORTEST_CODE = 10**15  # a whole number this long is text, as it is by NUMBER_PATTERN


class Offer(NamedTuple):
    """An eligible action. Without features it has its latest logged ones."""

    id: str
    features: Features | None = None


def clean_text(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def feature_name(key: str) -> str:
    """The name that a model knows a column or key by: `Spend ` and `spend` are one feature."""
    return clean_text(key.lower())  # in this order, since lowering can leave accents that compose


def plain_number(number: float) -> int | float:
    """4.0 and 4 are one value, and are written alike."""
    return int(number) if abs(number) < 1e15 and number == int(number) else number


def read_value(raw: object) -> Value | None:
    """The single value that a piece of JSON stands for. None for a missing one, an array or an object."""
    if isinstance(raw, str):
        return _remembered_text(raw) if len(raw) < 100 else read_text(raw)
    if isinstance(raw, float):
        return plain_number(raw) if raw == raw else None
    if isinstance(raw, int):
        return raw if -_SHORTEST_CODE < raw < _SHORTEST_CODE else str(raw)
    return None


def read_text(text: str) -> Value | None:
    """The value that a piece of text stands for: "4" is 4, "12%" is 0.12, "TRUE" is true, and "02134" is text."""
    value = read_plain_text(text)
    if not isinstance(value, str):
        return value
    if value in SPREADSHEET_ERRORS:
        return None
    amount = read_amount(value)
    return value if amount is None or amount.number is None else plain_number(amount.number)


_remembered_text = lru_cache(maxsize=20_000)(read_text)


def read_plain_text(text: str) -> Value | None:
    """As `read_text`, but money, percentages and a spreadsheet's errors stay text."""
    text = clean_text(text)
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text)):
        return plain_number(number)
    word = text.lower()
    return None if word in MISSING_WORDS else _BOOLEANS.get(word, text)


def as_quantity(value: Value | None) -> float | None:
    """The number that a value is where nothing but a number can stand, so that 05 is 5 and yes is 1."""
    if isinstance(value, str):
        return float(value) if _PADDED_NUMBER.fullmatch(value) else _ANSWERS.get(value.lower())
    return None if value is None else float(value)


def read_id(value: object) -> str:
    """An action id or event id as text. Raises ValueError with the cure."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        value = str(plain_number(value))
    if not isinstance(value, str) or not (text := clean_text(value)):
        raise ValueError("an id must be text or a number, and not empty")
    if len(text) > limits.ID_CHARACTERS:
        raise ValueError(f"an id may have at most {limits.ID_CHARACTERS} characters")
    if _CONTROL.search(text):
        raise ValueError("an id may not hold control characters such as line breaks; remove them")
    return text


def read_unit(value: object) -> str | None:
    """Whom a record is about, as an id. None for a missing one, or all such records would be one customer's."""
    if isinstance(value, str) and (value.strip().lower() in MISSING_WORDS or value.strip() in SPREADSHEET_ERRORS):
        return None
    return _WHOLE_DECIMAL.sub(r"\1", read_id(value))


def read_reward(value: object) -> float:
    """A reward as a finite number. Raises ValueError with the cure."""
    reward = as_quantity(read_value(value))
    if reward is None or not math.isfinite(reward):
        raise ValueError("a reward must be a finite number, true or false, or yes or no")
    return reward
