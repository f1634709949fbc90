"""The names of the columns that are not context."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, field_validator

from neuralcb import limits
from neuralcb.options import COLUMN_LISTS, ColumnRoles
from neuralcb.records.values import feature_name


class Columns(ColumnRoles):
    """What a log calls its columns. One that is not named here has its standard name. Case does not matter."""

    ignore: list[str] = Field(
        default=[], description="Columns to leave out, such as those that were not known at the time of the decision."
    )
    outcomes: list[str] = Field(default=[], description="Columns of other results, which are stored but no features.")
    rename: dict[str, str] = Field(default={}, description="The old name that each renamed column is read under.")

    @field_validator("rename")
    @classmethod
    def _to_oldest_names(cls, rename: dict[str, str]) -> dict[str, str]:
        return oldest_names(rename)

    def overlaid(self, named: Mapping[str, Any]) -> "Columns":
        """With an upload's names in the place of these. A column that it names in one list leaves the other."""
        moved = {feature_name(name) for option in COLUMN_LISTS for name in named.get(option, ())}
        kept = {
            option: [name for name in getattr(self, option) if feature_name(name) not in moved]
            for option in COLUMN_LISTS
        }
        return Columns.model_validate({**self.model_dump(), **kept, **named})

    def never_features(self) -> set[str]:
        names = (*self.ignore, *self.outcomes, self.unit, self.weight)
        return {feature_name(name) for name in names if name is not None}


def oldest_names(renames: Mapping[str, str]) -> dict[str, str]:
    """A column that was renamed twice is read under its first name. Raises ValueError with the cure."""
    steps = {feature_name(new): feature_name(old) for new, old in renames.items()}
    steps = {new: old for new, old in steps.items() if new and old and new != old}
    if len(steps) > limits.FEATURES or any(len(name) > limits.ID_CHARACTERS for pair in steps.items() for name in pair):
        raise ValueError(f"rename at most {limits.FEATURES:,} columns, of up to {limits.ID_CHARACTERS} characters")
    for new in steps:
        chain = {new}
        while (old := steps[new]) in steps:
            if old in chain:
                raise ValueError(f"{new[:60]!r} would be renamed in a circle; write each pair as new:old")
            chain.add(old)
            steps[new] = steps[old]
        steps |= dict.fromkeys(chain, old)
    return steps
