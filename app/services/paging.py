"""A long list, a page at a time."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass as `cursor` for the next page. Null on the last.")

    @classmethod
    def of(cls, items: Sequence[Item], cursors: Sequence[object], limit: int) -> "Page[Item]":
        """`items` holds one more than `limit` if there is a next page."""
        return cls(items=list(items[:limit]), next=str(cursors[limit - 1]) if len(items) > limit else None)
