"""One context, as an object or an array: its limits, and its one spelling, whatever file or request it came from."""

import gc
from collections import Counter
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import orjson

from neuralcb import limits
from neuralcb.records.values import Context, Features, feature_name, read_text, read_unit, read_value

TOO_DEEP = f"objects are nested more than {limits.NESTING} deep; flatten them"

_SCALARS = frozenset({str, int, float, bool, type(None)})
_PLACES = [str(place) for place in range(limits.FEATURES)]
_remembered_name = lru_cache(maxsize=16_384)(feature_name)


def to_json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()


def check_context(context: object) -> Context:
    """Return parsed JSON unchanged if it is a context within the limits. Raises ValueError with the cure."""
    if isinstance(context, list):
        if len(context) > limits.FEATURES or any(isinstance(item, list | dict) for item in context):
            raise ValueError(f"a context that is an array must hold at most {limits.FEATURES:,} numbers")
        if any(isinstance(item, str) and isinstance(read_text(item), str) for item in context):
            raise ValueError('a context that is an array holds numbers alone; name text, as in {"plan": "plus"}')
        return context
    return check_features(context)


def check_features(features: object) -> Features:
    if not isinstance(features, dict):
        raise ValueError('expected an object of named values, such as {"plan": "plus", "orders": 4}')
    if _count_features(features, depth=1) > limits.FEATURES:
        raise ValueError(f"there are more than {limits.FEATURES:,} features; send fewer, or group numbers in an array")
    return features


def _count_features(features: Features, depth: int) -> int:
    if depth > limits.NESTING:
        raise ValueError(TOO_DEEP)
    count = len(features)
    if len("".join(features)) > limits.ID_CHARACTERS and max(map(len, features)) > limits.ID_CHARACTERS:
        _checked_names(tuple(features))
    # The usual case, kept out of a Python loop. A dict that the garbage collector ignores holds no list or dict.
    if not gc.is_tracked(features) or _SCALARS.issuperset(map(type, features.values())):
        return count
    for name, value in features.items():
        if isinstance(value, dict):
            count += _count_features(value, depth + 1) - 1
        elif isinstance(value, list):
            if len(value) > limits.ARRAY_ITEMS:
                raise ValueError(f"{name[:60]!r} has more than {limits.ARRAY_ITEMS:,} items; shorten it")
            if not _SCALARS.issuperset(map(type, value)):
                raise ValueError(f"{name[:60]!r} must be an array of numbers or of text, not of arrays or objects")
    return count


def read_context(context: object, ignored: Collection[str] = ()) -> Context:
    """The context as it is stored: with clean names, each value read, and no nulls. Raises ValueError with the cure."""
    if isinstance(context, list):
        # It holds numbers alone, so a long one is not kept as a code.
        return [item if type(item) is int else read_value(item) for item in check_context(context)]  # type: ignore[misc]
    if ignored and isinstance(context, dict):
        context = {key: value for key, value in context.items() if feature_name(key) not in ignored}
    return read_features(context)


def unit_in(context: Context, column: str | None) -> str | None:
    """The unit, where a context has it under the name of the log's column. Raises ValueError with the cure."""
    if column and isinstance(context, dict):
        for key, value in context.items():
            if value is not None and name_of(key) == name_of(column):
                return read_unit(value)
    return None


def read_features(features: object) -> Features:
    """Raises ValueError with the cure."""
    return _read_object(check_features(features))


def checked_name(key: str) -> str:
    if len(name := feature_name(key)) > limits.ID_CHARACTERS:
        raise ValueError(f"the name {name[:57] + '...'!r} has more than {limits.ID_CHARACTERS} characters; shorten it")
    return name


@lru_cache(maxsize=32)  # most contexts of a log have the same keys
def _checked_names(keys: tuple[str, ...]) -> list[str]:
    names = list(map(checked_name, keys))
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise ValueError(f"two keys are both read as {twice[:60]!r}, since case does not count; rename one")
    return names


def _read_object(features: Features) -> Features:
    read = {}
    for name, raw in zip(_checked_names(tuple(features)), features.values(), strict=True):
        kind = type(raw)
        value = (_read_object(raw) or None) if kind is dict else _read_array(raw) if kind is list else read_value(raw)
        if value is not None:
            read[name] = value
    return read


def _read_array(items: list[Any]) -> list[Any]:
    values = list(map(read_value, items))
    is_tags = str in set(map(type, values))
    return [tag for tag in values if tag is not None] if is_tags else values  # a null keeps its place in an embedding


def name_of(key: str) -> str:
    return _remembered_name(key[: limits.ID_CHARACTERS])


def as_object(context: Context) -> Features:
    """An array's items are features named by their place: "0", "1" and so on."""
    return context if isinstance(context, dict) else dict(zip(_PLACES, context, strict=False))


def flatten(features: Features, prefix: str = "") -> Features:
    """Values by their dotted feature names, without the nulls."""
    flat: Features = {}
    for key, value in features.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{name_of(key)}.")
        elif value is not None:
            flat[prefix + name_of(key)] = value
    return flat


def named_members(owner: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each key at any depth, with its dotted name and the object that has it."""
    for key, value in owner.items():
        yield (name := prefix + feature_name(key)), owner, key
        if isinstance(value, dict) and name.count(".") <= limits.NESTING:
            yield from named_members(value, name + ".")
