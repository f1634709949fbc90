"""Hands lists of customers to the process that decides for them, one after another."""

import contextlib
from collections.abc import Awaitable, Callable
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from app.services.children import Children, database_in_child
from app.services.lists.counts import DecisionCounts
from app.services.scratch import scratch_folder_in_thread
from neuralcb import limits
from neuralcb.errors import Busy, Unavailable
from neuralcb.options import DecimalMark
from neuralcb.policy.allocation import Limits
from neuralcb.settings import Id


class ListOptions(Limits):
    versus: Id | None = None  # the action that each row's effect is over, if the model can tell it
    decimal: DecimalMark | None = None
    sheet: str | None = None


@dataclass
class ListSummary(DecisionCounts):
    version: int
    versus: str | None = None
    cost: float = 0.0
    lacking: list[str] = field(default_factory=list)  # the model's features that no row has
    copied: list[str] = field(default_factory=list)  # the columns that played no part in deciding
    has_units: bool = False
    time_column: str | None = None
    warnings: list[str] = field(default_factory=list)  # of the file as a whole


class ListPool:
    """Its process is not that of comparisons, which pages wait for."""

    def __init__(self, database_url: str, children: Children) -> None:
        self._database_url, self._children = database_url, children

    async def decide(
        self, policy: str, receive: Callable[[Path], Awaitable[object]], options: ListOptions
    ) -> tuple[ListSummary, BinaryIO]:
        """`receive` writes the list to a path. The send list is an open CSV file, which is gone once it is closed."""
        if self._children.under_way >= limits.WAITING_LISTS:
            raise Busy(
                f"{self._children.under_way} lists are waiting already. Send this one again in a moment.",
                code="too_many_uploads",
                limit=limits.WAITING_LISTS,
            )
        with self._children.place(), contextlib.suppress(BrokenProcessPool):
            async with scratch_folder_in_thread() as folder:
                source, target = folder / "body", folder / "send-list"
                await receive(source)
                summary = await self._children.run(_decide, self._database_url, policy, source, target, options)
                return summary, target.open("rb")
        message = "The process that read the list was killed, perhaps for want of memory. Send a shorter one."
        raise Unavailable(message, code="upload_killed")

    def close(self) -> None:
        self._children.stop()


def _decide(database_url: str, policy: str, source: Path, target: Path, options: ListOptions) -> ListSummary:
    from app.services.lists.send_list import write_send_list  # the readers are loaded in the child alone

    return write_send_list(database_in_child(database_url), policy, source, target, options)
