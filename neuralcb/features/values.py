"""Values as the features need them: as categories, numbers, tags, words, or days before a decision."""

import math
import re
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuralcb.records.dates import looks_like_date, read_date
from neuralcb.records.values import Value, plain_number, read_value

ReadValue = Callable[[object], Value | None]
Numbers = NDArray[np.float64]

LARGEST_NUMBER = 1e100  # numbers are cut off here, so that their squares stay finite
EPOCH_SECONDS = (9e8, 2.2e9)  # the Unix times that are taken for such: from 1998 to 2039
TICKS_PER_SECOND = (1, 1e3, 1e6, 1e9)
SPREADSHEET_DAYS = (10_000, 73_050)  # from 1927 to 2099
YEAR_MONTH_DAY = (19_000_101, 20_991_231)

_CATEGORY_CHARACTERS = 200  # categories that agree this far are one, which bounds a model's size
_TEXT_CHARACTERS = 10_000  # words further on are not read
_LONG_NUMBER = re.compile(r"-?[1-9][0-9]{15,300}")
_IDEOGRAPH = r"[\u3040-\u30ff\u3400-\u9fff]"  # Chinese and Japanese have no spaces, so each of these is a word
_LETTER = rf"(?!{_IDEOGRAPH})[^\W\d_]|[\u0300-\u036f\u0900-\u0dff]"  # with accents and Indic vowel signs
_WORD = re.compile(rf"{_IDEOGRAPH}|(?:{_LETTER}){{2,30}}")  # without digits, which are mostly references
_DAY = 86_400
_SPREADSHEET_DAY_OF_1970 = 25_569


def as_category(raw: object, read: ReadValue = read_value) -> Value | None:
    value = read(raw)
    if isinstance(value, str):
        return value[:_CATEGORY_CHARACTERS].rstrip()
    return plain_number(max(-LARGEST_NUMBER, min(value, LARGEST_NUMBER))) if isinstance(value, float) else value


def as_numbers(values: list[Any], read: ReadValue = read_value) -> Numbers:
    """NaN wherever a value is not a number."""
    numbers = np.empty(len(values))
    try:  # unlike numpy, `struct` refuses text, which has rules of its own
        struct.pack_into(f"{len(values)}d", numbers.data, 0, *values)
    except struct.error:
        numbers[:] = [raw if type(raw) is float else _as_number(raw, read) for raw in values]
    return numbers


def _as_number(raw: object, read: ReadValue) -> float:
    if type(raw) is int:
        return max(-LARGEST_NUMBER, min(raw, LARGEST_NUMBER))
    value = None if raw is None else read(raw)
    if isinstance(value, str):
        # A log keeps a long whole number as text, and a request need not.
        return float(value) if read is read_value and _LONG_NUMBER.fullmatch(value) else math.nan
    return math.nan if value is None else value


def as_tags(raw: object, read: ReadValue = read_value) -> list[Value]:
    """The distinct values of an array, in order. A single value is one tag."""
    values = (as_category(item, read) for item in (raw if isinstance(raw, list) else [raw]))
    return [value for value in dict.fromkeys(values) if value is not None]


def as_words(text: str) -> list[str]:
    """The distinct words of a text, in order and in lower case."""
    return list(dict.fromkeys(_WORD.findall(text[:_TEXT_CHARACTERS].casefold())))


def days_before(values: list[Any], times: Numbers, day_first: bool | None) -> Numbers:
    """How long before each time each date lies. NaN where either is missing."""
    return days_between(as_dates(values, day_first), times)


def as_dates(values: list[Any], day_first: bool | None) -> Numbers:
    """In seconds since 1970. NaN wherever a value is no date."""
    moments = [_moment(raw, day_first) if isinstance(raw, str) and len(raw) < 60 else math.nan for raw in values]
    numbers = [raw if type(raw) in (int, float) else math.nan for raw in values]
    return np.fmax(moments, as_moments(as_numbers(numbers)))


def is_date(text: str) -> bool:
    """Under either order of day and month."""
    return looks_like_date(text) and not (math.isnan(_moment(text, True)) and math.isnan(_moment(text, False)))


def days_between(moments: Numbers, times: Numbers) -> Numbers:
    # A date without a time counts whole days, or the hour of the decision would show in it.
    days = (times - moments) / _DAY
    return np.where(moments % _DAY == 0, np.floor(days), days)


def as_moments(numbers: Numbers) -> Numbers:
    """Numbers that stand for dates, in seconds since 1970. Their size tells how they count."""
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    sizes = np.abs(numbers)
    is_in_ms = (sizes >= 4e9) | (numbers % (1000 * _DAY) == 0)  # as pandas writes a date, also one near 1970
    seconds = numbers / np.select([sizes >= 4e15, sizes >= 4e12, is_in_ms], [1e9, 1e6, 1e3], 1)
    is_serial = (numbers >= SPREADSHEET_DAYS[0]) & (numbers <= SPREADSHEET_DAYS[1])
    seconds[is_serial] = (numbers[is_serial] - _SPREADSHEET_DAY_OF_1970) * _DAY
    is_digits = (numbers >= YEAR_MONTH_DAY[0]) & (numbers <= YEAR_MONTH_DAY[1])
    digits = numbers[is_digits].astype(np.int64)
    months = ((digits // 10_000 - 1970) * 12 + digits // 100 % 100 - 1).astype("datetime64[M]")
    seconds[is_digits] = (months.astype("datetime64[D]").astype(np.int64) + digits % 100 - 1) * _DAY
    # Such as 0 for "never".
    return np.where((sizes >= SPREADSHEET_DAYS[0]) & (np.abs(seconds) < 8e9), seconds, np.nan)


@lru_cache(maxsize=16_384)
def _moment(text: str, day_first: bool | None) -> float:
    text = text.strip()
    try:
        if looks_like_date(text):
            return read_date(text, day_first).timestamp()
        return float(as_moments(np.array([float(text)]))[0])
    except ValueError:
        return math.nan
