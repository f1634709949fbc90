"""Answering requests: finding the model, scoring many at once, and storing those that are tracked."""

import asyncio
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from anyio import to_thread

from app.services.serving import tracked_size
from app.services.serving.limited import decide_within, totals_of
from app.services.serving.live import LiveState, ServedPolicy
from app.services.serving.shared_commits import SharedCommits
from app.services.serving.tracked import Tracker
from app.store import tracking
from app.store.database import Database
from neuralcb import limits
from neuralcb.errors import Conflict, Invalid, Refusal
from neuralcb.policy import decider
from neuralcb.policy.allocation import Limits
from neuralcb.policy.baselines import apply_settings
from neuralcb.policy.decider import Answer
from neuralcb.policy.requests import BatchRequest, DecideRequest
from neuralcb.policy.rewards import RewardReport
from neuralcb.records.contexts import to_json

_COMMITTING_THREADS = 8  # within a process's connections. SQLite has one writer, for which others would only sleep.

_Waiting = list[tuple[DecideRequest, "asyncio.Future[Answer]"]]


class DecisionService:
    def __init__(self, database: Database, live: LiveState, count: Callable[[str, list[Answer]], None]) -> None:
        self._database, self._live, self._count = database, live, count
        self._draw = random.Random()
        self._waiting: dict[ServedPolicy, _Waiting] = {}
        threads = ThreadPoolExecutor(1 if database.engine.name == "sqlite" else _COMMITTING_THREADS)
        self._tracked = SharedCommits(self._track_and_count, threads)
        self._rewards = SharedCommits(partial(tracking.report_rewards, database), threads)

    async def decide(self, name: str, request: DecideRequest) -> Answer:
        served = self._live.policies.get(name)
        # The model may refuse a `versus`, which must not fail the requests that would be scored with it.
        if served is None or request.versus or request.model_version not in (None, served.version):
            return await to_thread.run_sync(self._decide_alone, name, request)
        # numpy's cost is mostly per call, so the requests that came in one turn of the loop share their calls.
        # A lone request waits for nothing: its turn ends at once.
        _check(served, [request])
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        answer: asyncio.Future[Answer] = loop.create_future()
        self._waiting.setdefault(served, []).append((request, answer))
        return await answer

    def decide_batch(self, name: str, batch: BatchRequest) -> dict[str, Any]:
        """A `Decisions`, as a plain dict. May block."""
        served = self._served(name)
        if not batch.wants_totals:
            return {"decisions": self._decide_all(served, batch.spelled_out())}
        answers = self._decide_all(served, batch.spelled_out(), batch)
        return {"decisions": answers, "totals": totals_of(served, answers, batch).model_dump()}

    async def report_rewards(self, name: str, reports: Sequence[RewardReport]) -> list[tracking.RewardStatus]:
        rewards = [
            tracking.Reward(each.event_id, each.net, to_json(each.outcomes) if each.outcomes else None)
            for each in reports
        ]
        if len(rewards) != 1:
            return await to_thread.run_sync(tracking.report_rewards, self._database, name, rewards)
        status: asyncio.Future[tracking.RewardStatus] = asyncio.get_running_loop().create_future()
        self._rewards.add(name, rewards[0], status)
        return [await status]

    def _answer_waiting(self) -> None:
        turn, self._waiting = self._waiting, {}
        for served, waiting in turn.items():
            waiting = [(request, future) for request, future in waiting if not future.cancelled()]
            try:
                answers = decider.decide(served, [request for request, _ in waiting], self._draw)
            except Exception as error:
                for _, future in waiting:
                    future.set_exception(error)
            else:
                self._hand_out(served, waiting, answers)

    def _hand_out(self, served: ServedPolicy, waiting: _Waiting, answers: list[Answer]) -> None:
        """At once, or for a tracked decision when it is stored."""
        tracker, untracked = None, []
        for (request, future), answer in zip(waiting, answers, strict=True):
            if not request.track:
                future.set_result(answer)
                untracked.append(answer)
                continue
            try:
                tracker = tracker or Tracker(served)
                self._tracked.add(served.name, tracker.of(request, answer), future)
            except Exception as error:
                future.set_exception(error)
        if untracked:
            self._count(served.name, untracked)

    def _track_and_count(self, name: str, tracked: Sequence[tracking.Tracked]) -> list[Answer]:
        answers = tracking.track(self._database, name, tracked)
        self._count(name, answers)
        return answers

    def _decide_alone(self, name: str, request: DecideRequest) -> Answer:
        try:
            return self._decide_all(self._served(name), [request])[0]
        except Refusal as refusal:
            refusal.members.pop("index", None)  # the caller sent no batch
            raise

    def _served(self, name: str) -> ServedPolicy:
        return self._live.policies.get(name) or self._live.fresh(name)  # another replica may just have created it

    def _decide_all(
        self, served: ServedPolicy, requests: Sequence[DecideRequest], within: Limits | None = None
    ) -> list[Answer]:
        asked = {request.model_version for request in requests}
        if len(asked) > 1:
            raise Invalid(
                "A batch is answered by one model version. Give model_version once, beside `requests`.",
                code="mixed_versions",
            )
        if (version := next(iter(asked), None)) and version != served.version:
            served = self._live.at_version(served, version)
        _check(served, requests)
        if within is None:
            answers = decider.decide(served, requests, self._draw)
        else:
            answers = decide_within(self._database, served, requests, within, self._draw)
        if tracked := Tracker(served).of_batch(requests, answers):
            for index, first_answer in zip(tracked, self._track(served.name, tracked), strict=True):
                answers[index] = first_answer
        self._count(served.name, answers)
        return answers

    def _track(self, name: str, tracked: dict[int, tracking.Tracked]) -> list[Answer]:
        try:
            return tracking.track(self._database, name, list(tracked.values()))
        except tracking.EventIdTaken as refusal:
            taken = refusal.members["event_id"]
            refusal.members["index"] = next(
                index for index, each in tracked.items() if each.answer["event_id"] == taken
            )
            raise


def _check(served: ServedPolicy, requests: Sequence[DecideRequest]) -> None:
    """Refuse what cannot be answered, so that requests scored together cannot fail one another."""
    if served.scorer is None and not _have_baselines(served, requests):
        raise Conflict(
            f"No model is live for {served.name!r}. GET /policies/{served.name} tells whether one is being "
            "trained, was held back or is damaged. To get an answer meanwhile, set an eligible baseline_action.",
            code="no_live_model",
            policy=served.name,
        )
    if len(requests) == 1:
        return
    usual = len(served.settings.catalogue or (served.scorer.actions if served.scorer else [None]))
    eligible = [len(request.actions) if request.actions else usual for request in requests]
    if sum(eligible) > limits.BATCH_SCORES:
        message = f"A batch may have {limits.BATCH_SCORES:,} eligible actions in all. Split it."
        raise Invalid(message, code="batch_too_large", limit=limits.BATCH_SCORES)
    ranked = sum(min(count, request.top) for count, request in zip(eligible, requests, strict=True) if request.top)
    if ranked > limits.BATCH_RANKS:
        message = f"A batch may rank {limits.BATCH_RANKS:,} actions in all. Split it, or lower `top`."
        raise Invalid(message, code="batch_too_large", limit=limits.BATCH_RANKS)
    tracked_size.refuse_early(served, requests)


def _have_baselines(served: ServedPolicy, requests: Sequence[DecideRequest]) -> bool:
    apply_settings(served.settings, requests)
    return all(request.baseline_action for request in requests)
