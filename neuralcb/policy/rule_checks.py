"""Whether the names in a rule exist, and its conditions can mean anything for the features that they are on."""

from collections.abc import Collection

from neuralcb.errors import Invalid
from neuralcb.features.encoder import Encoder
from neuralcb.features.feature import Feature
from neuralcb.features.values import as_numbers, is_date
from neuralcb.policy.conditions import Among, Condition, Range
from neuralcb.wording import listed, quoted, suggestion


def find_feature(encoder: Encoder, name: str) -> Feature | None:
    return next((feature for feature in encoder.features if feature.name == name), None)


def no_such_feature(encoder: Encoder, name: str) -> str:
    """The end of a sentence such as "Line 2 names", and the cure."""
    parent = name.rpartition(".")[0]
    if parent in encoder.columns:  # {"tickets": {"above": 2}} reads as a nested name
        cure = f" For a range of {quoted(parent)}, write `from` and `below`."
    else:
        cure = _names_to_offer(name, encoder.columns)
    return f"{quoted(name)}, which is not a feature of the log.{cure}"


def check_action(action: str, actions: Collection[str], line: int) -> None:
    if action not in actions:
        cure = _names_to_offer(action, actions)
        raise _bad_line(line, f"names {quoted(action)}, which is not an action of the log.{cure}")


def check_condition(encoder: Encoder, name: str, condition: Condition, line: int) -> None:
    if (feature := find_feature(encoder, name)) is None:
        raise _bad_line(line, f"names {no_such_feature(encoder, name)}")
    fault = (
        _fault_of_range(feature, condition) if isinstance(condition, Range) else _fault_of_values(feature, condition)
    )
    if fault:
        raise _bad_line(line, f"cannot hold, because {quoted(name)} {fault}.")


def _bad_line(line: int, fault: str) -> Invalid:
    return Invalid(f"Line {line} of the rule {fault}", code="bad_rule", line=line)


def _names_to_offer(mistake: str, names: Collection[str]) -> str:
    return suggestion(mistake, names) or f" The log has {listed(list(map(quoted, names)), 'and') or 'none'}."


def _fault_of_values(feature: Feature, condition: Among) -> str | None:
    values = [value for value in condition.values if value is not None]
    if feature.type == "embedding" and values:
        return "is an embedding. Only null, for a missing one, can be asked of it"
    # Text such as "unknown" among numbers counts as missing, so a feature that is never missing has none.
    if feature.type in ("number", "boolean") and not feature.missing_share:
        holds = 'numbers. For a range, write {"from": 2, "below": 5}' if feature.type == "number" else "true or false"
        for value, number in zip(values, as_numbers(values), strict=True):
            if number != number:
                return f"is never {quoted(value)}: it holds {holds}"
    return None


def _fault_of_range(feature: Feature, condition: Range) -> str | None:
    is_in_numbers = condition.measure == "number"
    match feature.type:
        case "number" if not is_in_numbers:
            return "holds numbers, and the range is one of dates. Give its ends as numbers"
        case "date" if is_in_numbers:
            return 'holds dates. End the range at a date such as "2024-01-31", or at an age such as "30 days"'
        case "category":
            values = [*feature.categories, *feature.rare]
            fits = (not isinstance(value, str) if is_in_numbers else is_date(str(value)) for value in values)
            return None if any(fits) else "holds text, which has no ranges. List the values that you mean"
        case "boolean" | "tags" | "text" | "embedding":
            return f"is read as {feature.type}, which has no ranges"
    return None
