"""Lines for an operator's log. They never hold a context, a reward or a key."""

import logging
from typing import Any

LOGGER = logging.getLogger("neuralcb")


def log(event: str, level: int = logging.INFO, error: BaseException | None = None, **fields: Any) -> None:
    """`event` is a stable name that operators can search and alert on."""
    LOGGER.log(level, event, exc_info=error, extra={"fields": fields})
