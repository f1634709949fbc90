"""Work in processes of its own, where it cannot hold up decisions or exhaust the API's memory."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from app.store.database import Database

Result = TypeVar("Result")

database_in_child = functools.cache(Database)


class Children:
    """For one event loop."""

    def __init__(self, new_executor: Callable[[], Executor]) -> None:
        self._new_executor = new_executor
        self._executor = new_executor()
        self.under_way = 0

    @contextlib.contextmanager
    def place(self) -> Iterator[None]:
        self.under_way += 1
        try:
            yield
        finally:
            self.under_way -= 1

    async def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Raises BrokenProcessPool if a child dies meanwhile."""
        try:
            job = self._executor.submit(work, *arguments)
        except BrokenProcessPool:  # a child died earlier
            self._executor = self._new_executor()
            job = self._executor.submit(work, *arguments)
        return await asyncio.wrap_future(job)

    def stop(self) -> None:
        self._executor.shutdown(cancel_futures=True)
