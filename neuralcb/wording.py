"""Rules and uploads in words, from their JSON. It imports nothing heavy, so that any front may use it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Any

_QUOTED_CHARACTERS = 60
_LISTED = 6  # the rest of a list are counted


def quoted(value: object) -> str:
    """A user's name or value within a message."""
    return repr(value[:_QUOTED_CHARACTERS]) if isinstance(value, str) else _value(value)


def suggestion(mistake: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, with a space before it. Empty if none is near."""
    by_lower_case = {name[:_QUOTED_CHARACTERS].lower(): name for name in known}
    nearest = get_close_matches(mistake[:_QUOTED_CHARACTERS].lower(), by_lower_case, n=1)
    return f" Did you mean {quoted(by_lower_case[nearest[0]])}?" if nearest else ""


def listed(items: Sequence[str], joint: str = "or") -> str:
    """As in "a, b or c"."""
    if len(items) > _LISTED + 1:
        items = [*items[:_LISTED], f"{len(items) - _LISTED:,} others"]
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else "".join(items)


def describe_columns(columns: Mapping[str, Any] | None) -> str:
    """An upload's choices as its parameters, without the columns that have their standard names."""
    choices = []
    for option, names in (columns or {}).items():
        if isinstance(names, Mapping):
            choices.append(f"{option}={','.join(map(':'.join, names.items()))}")
        elif isinstance(names, list):
            choices.append(f"{option}={','.join(names)}")
        elif names != option or option in ("cost", "unit", "weight"):
            choices.append(f"{option}={names}")
    return "; ".join(choices)


def describe_lines(first: Sequence[int], count: int) -> str:
    """As in "3, 17 and 240 more"."""
    shown = first[:_LISTED]
    return ", ".join(map(str, shown)) + (f" and {count - len(shown):,} more" if count > len(shown) > 0 else "")


def as_moment(seconds_since_1970: float) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds_since_1970)


def moment_in_words(seconds_since_1970: float) -> str:
    return f"{as_moment(seconds_since_1970):%Y-%m-%d %H:%M} UTC"


def describe_condition(condition: Any) -> str:
    """What follows "tickets is", and the name of a group: "north or east", "missing", "at least 2"."""
    if not isinstance(condition, Mapping):
        return listed([_value(value) for value in (condition if isinstance(condition, list) else [condition])])
    low, high = condition.get("from"), condition.get("below")
    is_in_days = any(str(end).endswith(("day", "days")) for end in (low, high))
    is_in_dates = not is_in_days and any(isinstance(end, str) for end in (low, high))
    at_least, below = ("on or after", "before") if is_in_dates else ("at least", "below")
    ends = [f"{words} {_value(end)}" for words, end in ((at_least, low), (below, high)) if end is not None]
    return " but ".join(ends) + " ago" * is_in_days


def describe_when(when: Mapping[str, Any]) -> str:
    """As in "region is north or east, and tickets is at least 2"."""
    return ", and ".join(f"{name} is {describe_condition(condition)}" for name, condition in when.items())


def describe_line(line: Mapping[str, Any]) -> str:
    """As in "if tickets is at least 2: call"."""
    return f"if {describe_when(line['when'])}: {line['action']}" if line.get("when") else f"otherwise: {line['action']}"


def describe_gap(when: Mapping[str, Any], actions: Sequence[str], share: float) -> str:
    where = f"where {describe_when(when)} ({share:.0%} of its records)" if when else "at all"
    return f"The log hardly tried {listed(actions)} {where}."


def _value(value: object) -> str:
    if value is None:
        return "missing"
    return str(value).lower() if isinstance(value, bool) else str(value)
