"""Loading libraries quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_good() -> Iterator[None]:
    """For imports and whatever else lasts as long as the process.

    The garbage collector would walk it all again and again: for a quarter of the start, and in each full collection
    after that, which stalls the decisions behind it.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
