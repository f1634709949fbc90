"""Dates and times as people write them: ISO 8601, Unix time, and local dates."""

import re
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_UNIX_TIME = re.compile(r"([0-9]{9,10}(?:\.[0-9]+)?)|([0-9]{12,13})")  # seconds, or milliseconds
_YEAR_FIRST = re.compile(r"([0-9]{4})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})日?(.*)")
YEAR_LAST = re.compile(r"^\s*([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})\b(.*)")
_DAY_THEN_NAME = re.compile(
    r"(?:[A-Z][a-z]{2}, )?(?P<day>[0-9]{1,2})[ -]?(?P<month>[A-Za-z]{3,9})[ -]?(?P<year>[0-9]{4}|[0-9]{2})(?P<time>.*)"
)
_NAME_THEN_DAY = re.compile(r"(?P<month>[A-Za-z]{3,9}) (?P<day>[0-9]{1,2}),? (?P<year>[0-9]{4})(?P<time>.*)")
_LAST_SHORT_YEAR = 44  # 01/31/45 is in 1945
_ISO = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9:.+-]+Z?)?")
_ZONE_NAME = re.compile(r" ?(UTC|GMT|z)$")
_GAP_BEFORE_OFFSET = re.compile(r" (?=[+-][0-9:]{2,5}$)")
_HALF_DAY = re.compile(r"T(0[1-9]|1[0-2])(:[0-9:.]+) ?([AaPp])[Mm]$")
_DATE_LIKE = re.compile(
    r"(?:[0-9]{4}[-/.年][0-9]{1,2}[-/.月][0-9]{1,2}日?"
    r"|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}"
    r"|[0-9]{1,2}/[0-9]{1,2}/[0-9]{2}|[0-9]{2}[-.][0-9]{2}[-.][0-9]{2}"  # but 2.1.10 is a version
    r"|(?:[A-Z][a-z]{2}, )?[0-9]{1,2}[ -]?[A-Za-z]{3,9}[ -]?(?:[0-9]{2}){1,2}"
    r"|[A-Za-z]{3,9} [0-9]{1,2},? [0-9]{4})"
    r"(?:[Tt, ]+[0-9]{1,2}:.{2,30}|[Tt][0-9]{2}.{0,20})?"
)


def looks_like_date(text: str) -> bool:
    """Whether it has the shape of one, as even 0000-00-00 has."""
    return _DATE_LIKE.fullmatch(text) is not None


def read_timestamp(text: str, day_first: bool | None = None) -> int:
    """Microseconds since 1970, from a date or from Unix time. Raises ValueError."""
    if unix := _UNIX_TIME.fullmatch(text):
        return round(float(text) * 1e6) if unix[1] else int(text) * 1000
    return (read_date(text, day_first) - _EPOCH) // timedelta(microseconds=1)


def read_date(text: str, day_first: bool | None) -> datetime:
    """In UTC, which a time without a zone is taken to be in. Raises ValueError."""
    if not _ISO.fullmatch(text):
        text = _ZONE_NAME.sub("Z", _HALF_DAY.sub(_in_24_hours, _as_iso(_GAP_BEFORE_OFFSET.sub("", text), day_first)))
    moment = datetime.fromisoformat(text)
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError(text) from None


def _in_24_hours(time: re.Match[str]) -> str:
    hour, rest, half = time.groups()
    return f"T{int(hour) % 12 + 12 * (half in 'Pp'):02}{rest}"


def _as_iso(text: str, day_first: bool | None) -> str:
    if date := _YEAR_FIRST.fullmatch(text):
        year, month, day, time = date.groups()
    elif day_first is not None and (date := YEAR_LAST.fullmatch(text)):
        day, month, year, time = date.groups() if day_first else date.group(2, 1, 3, 4)
    elif date := _DAY_THEN_NAME.fullmatch(text) or _NAME_THEN_DAY.fullmatch(text):
        year, name, day, time = date.group("year", "month", "day", "time")
        month = next((str(n) for n, full in enumerate(_MONTHS, 1) if full.startswith(name.lower())), "")
    elif re.match(r"[0-9]{8}(?:T|$)|[0-9]{4}-?W", text):
        return text
    else:
        raise ValueError(text)  # `fromisoformat` would find a date in most long numbers
    if len(year) == 2:
        year = ("20" if int(year) <= _LAST_SHORT_YEAR else "19") + year
    time = time.removeprefix(",")
    if time and time[0] not in " Tt":
        raise ValueError(text)
    return f"{year}-{month:0>2}-{day:0>2}" + re.sub(r"^T([0-9]):", r"T0\1:", time and "T" + time[1:])
