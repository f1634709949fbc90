"""Requests that arrive together share one transaction, whose cost is then paid once."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Generic, TypeVar

from neuralcb.errors import Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_ITEMS = 256


class SharedCommits(Generic[Item, Result]):
    """Each policy has one commit under way at a time, and what comes meanwhile waits for its next.

    `commit` stores all of a policy's items or none, and runs in one of `threads`. The rest runs on the event loop.
    """

    def __init__(self, commit: Callable[[str, Sequence[Item]], Sequence[Result]], threads: Executor) -> None:
        self._commit, self._threads = commit, threads
        self._waiting: dict[str, list[tuple[Item, asyncio.Future[Result]]]] = {}  # for each policy that is busy

    def add(self, policy: str, item: Item, result: asyncio.Future[Result]) -> None:
        """`result` is set once the item is durable."""
        if policy not in self._waiting:
            self._waiting[policy] = []
            result.get_loop().call_soon(self._start, policy)
        self._waiting[policy].append((item, result))

    def _start(self, policy: str) -> None:
        waiting = self._waiting[policy]
        if not waiting:
            del self._waiting[policy]
            return
        group, waiting[:] = waiting[:_MOST_ITEMS], waiting[_MOST_ITEMS:]
        loop, futures = asyncio.get_running_loop(), [future for _, future in group]

        def commit() -> None:
            loop.call_soon_threadsafe(self._finish, policy, futures, self._results(policy, [item for item, _ in group]))

        self._threads.submit(commit)

    def _results(self, policy: str, items: Sequence[Item]) -> Sequence[Result | Exception]:
        """A group that fails is halved, until the item at fault fails alone."""
        try:
            return self._commit(policy, items)
        except Exception as error:
            if len(items) == 1 or isinstance(error, Unavailable):
                return [error] * len(items)
        half = len(items) // 2
        return [*self._results(policy, items[:half]), *self._results(policy, items[half:])]

    def _finish(
        self, policy: str, futures: list[asyncio.Future[Result]], results: Sequence[Result | Exception]
    ) -> None:
        for future, result in zip(futures, results, strict=True):
            if future.cancelled():
                continue
            if isinstance(result, Exception):
                future.set_exception(result)
            else:
                future.set_result(result)
        self._start(policy)
