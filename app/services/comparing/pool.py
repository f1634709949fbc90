"""Hands comparisons, and other questions about a log, to the process that works them out one after another."""

from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from app.services.children import Children, Result, database_in_child
from neuralcb import limits
from neuralcb.answers import Comparison
from neuralcb.errors import Busy, Unavailable
from neuralcb.evaluation.findings import Predictions, Serving
from neuralcb.policy.questions import CompareRequest


class ComparisonPool:
    def __init__(self, database_url: str, children: Children) -> None:
        self._database_url, self._children = database_url, children

    async def compare(self, policy: str, question: CompareRequest) -> Comparison:
        return await self._in_child(_compare, policy, question)

    async def serving(self, policy: str, version: int, *, judged: bool) -> Serving | None:
        """What the version serves under today's settings, and if `judged`, what that earns. None without a log."""
        return await self._in_child(_serving, policy, version, judged)

    async def predictions(self, policy: str) -> Predictions | None:
        return await self._in_child(_predictions, policy)

    async def _in_child(self, work: Callable[..., Result], *arguments: Any) -> Result:
        if self._children.under_way >= limits.WAITING_COMPARISONS:
            raise Busy(
                f"{self._children.under_way} comparisons are waiting already. Ask again in a moment.",
                code="too_many_comparisons",
                limit=limits.WAITING_COMPARISONS,
            )
        try:
            with self._children.place():
                return await self._children.run(work, self._database_url, *arguments)
        except BrokenProcessPool:
            message = "The process that made the comparison was killed, perhaps for want of memory. Ask again."
            raise Unavailable(message, code="comparison_killed") from None

    def close(self) -> None:
        self._children.stop()


def _compare(database_url: str, policy: str, question: CompareRequest) -> Comparison:
    from app.services.comparing.stored import compare_stored  # the estimators are loaded in the child alone

    return compare_stored(database_in_child(database_url), policy, question)


def _serving(database_url: str, policy: str, version: int, judged: bool) -> Serving | None:
    from app.services.comparing.in_service import serving_of

    return serving_of(database_in_child(database_url), policy, version, judged)


def _predictions(database_url: str, policy: str) -> Predictions | None:
    from app.services.comparing.in_service import predictions_of

    return predictions_of(database_in_child(database_url), policy)
