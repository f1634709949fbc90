"""Work on the next pieces of a log while the caller is busy with this one.

A piece is too small for Polars to share out among cores, but Polars and NumPy let other threads run meanwhile.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_AHEAD = 2


def map_ahead(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """Like `map`. Unlike an executor's, it holds only a few results at a time, so memory does not grow with the log."""
    threads, begun = ThreadPoolExecutor(_AHEAD), deque[Future[Result]]()
    try:
        for future in _begin(threads, work, pieces):
            begun.append(future)
            if len(begun) > _AHEAD:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        # No waiting: a caller that stopped early may be collected on any thread, the event loop's too.
        threads.shutdown(wait=False, cancel_futures=True)


def _begin(
    threads: ThreadPoolExecutor, work: Callable[[Piece], Result], pieces: Iterable[Piece]
) -> Iterator[Future[Result]]:
    try:
        for piece in pieces:
            yield threads.submit(work, piece)
    except Exception as error:
        # A piece that cannot be read waits its turn, or it would hide the faults of those before it.
        failed = Future[Result]()
        failed.set_exception(error)
        yield failed
