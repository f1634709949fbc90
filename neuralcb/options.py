"""The options of an upload. The route, the client and the command line take their names and descriptions from here.

The client imports this module, so it needs nothing heavier than pydantic.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

DecimalMark = Literal["point", "comma"]
OnError = Literal["fail", "skip"]
OnDoubt = Literal["warn", "fail"]
Renames = str | Iterable[str] | Mapping[str, str]  # "new:old" pairs, or old names by new ones
COLUMN_LISTS = ("ignore", "outcomes")  # the options that each name several columns


class ColumnRoles(BaseModel):
    """The options that each name one column."""

    model_config = ConfigDict(extra="forbid")

    action: str | None = Field(default=None, description="The column of the action that was taken.")
    reward: str | None = Field(default=None, description="The column of the outcome. Higher is better.")
    cost: str | None = Field(
        default=None, description="A column to subtract from the reward. Alone, it is an outcome where lower is better."
    )
    propensity: str | None = Field(default=None, description="The column of the probability that the action had.")
    event_id: str | None = Field(default=None, description="A column of unique ids, by which repeats are dropped.")
    timestamp: str | None = Field(default=None, description="The column of the time of the decision.")
    actions: str | None = Field(default=None, description="The column of the eligible actions, written as `a|b`.")
    unit: str | None = Field(default=None, description="The column of whom a record is about, such as a customer id.")
    weight: str | None = Field(default=None, description="The column of how many equal records a row stands for.")


class UploadOptions(ColumnRoles):
    """The policy remembers the roles, `ignore`, `outcomes` and `rename`, and an empty value makes it forget one."""

    # A retry is recognised by a hash of these fields as JSON, so their order and their defaults must stay.
    ignore: list[str] | None = Field(
        default=None,
        description="Columns to leave out, such as those that were not known at the time: `a,b`. May be repeated. "
        "A value that is exactly a column's name is not split.",
    )
    outcomes: list[str] | None = Field(
        default=None,
        description="Columns of other results, such as `spend,unsubscribed`, listed as for `ignore`. "
        "They are stored and never features, and a comparison can judge by them.",
    )
    decimal: DecimalMark | None = Field(default=None, description="The file's decimal mark, where it is ambiguous.")
    new_columns: bool = Field(default=False, description="Accept context columns that earlier files did not have.")
    on_error: OnError = Field(default="fail", description="`skip` stores the good records of a bad file.")
    dry_run: bool = Field(default=False, description="Store nothing, and show how each column is read.")
    replaces: str | None = Field(default=None, description="The id of an upload that this one takes the place of.")
    repeat: bool = Field(default=False, description="Store a file that begins with the whole of an earlier one.")
    sheet: str | None = Field(default=None, description="The sheet of a workbook to read, if it is not the first.")
    rename: list[str] | None = Field(
        default=None,
        description="Reads a renamed column under its old name: `new:old`. May be repeated, and adds to those that "
        "are remembered.",
    )
    on_doubt: OnDoubt = Field(
        default="warn",
        description="`fail` refuses a file that holds the rows of an earlier upload, or has another reward column.",
    )

    def named_columns(self) -> dict[str, Any]:
        """The fields of `Columns` that these options set. The lists are not yet split, since that takes the file."""
        given = self.model_dump(include=set(ColumnRoles.model_fields), exclude_none=True)
        named: dict[str, Any] = {role: name.strip() or None for role, name in given.items()}
        for option, values in self.model_dump(include=set(COLUMN_LISTS), exclude_none=True).items():
            named[option] = [value.strip() for value in values if value.strip()]
        return named


def description(option: str) -> str:
    return UploadOptions.model_fields[option].description or ""


def options_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The upload options among a function's `locals()`, shaped for `UploadOptions`, without those left as None."""
    options = {name: arguments[name] for name in UploadOptions.model_fields if arguments.get(name) is not None}
    options |= {role: str(options[role]) for role in ColumnRoles.model_fields if isinstance(options.get(role), int)}
    if isinstance(options.get("rename"), Mapping):
        options["rename"] = [f"{new}:{old or ''}" for new, old in options["rename"].items()]
    for option in options.keys() & {*COLUMN_LISTS, "rename"}:
        # An empty list would vanish from a URL, and the policy would not be told to forget.
        names = options[option]
        options[option] = [names] if isinstance(names, str) else [*map(str, names)] or [""]
    return options


def split_names(values: Iterable[str], is_name: Callable[[str], bool] = lambda _: False) -> list[str]:
    """`a,b` and `c` give a, b and c. A value that `is_name` accepts stays whole, commas and all."""
    parts = (part for value in values for part in ([value] if "," in value and is_name(value) else value.split(",")))
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))
