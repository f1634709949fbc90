"""Decisions and their rewards."""

import contextlib
import itertools
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any

import orjson

from neuralcb import limits
from neuralcb.answers import BadInput, Decision, RewardOutcome, Totals
from neuralcb.client.connection import given, policy_path
from neuralcb.client.errors import NeuraLCBError, ServiceError
from neuralcb.client.logs import Frame
from neuralcb.client.operation import Connected, Operation
from neuralcb.client.steps import Exchange, Plan, Work
from neuralcb.client.values import plain, rows_of, to_json
from neuralcb.errors import describe_fields

# Within the service's limits on one request, even with the most actions that a policy may have.
_PART_ITEMS = 1_000
_PART_BYTES = 3 * 2**20

Actions = Iterable[str | int | Mapping[str, Any]]
Amounts = Mapping[Any, float]  # by action
Reward = float | Mapping[str, Any]


class DecisionList(list[Decision]):
    """What `decide_batch` returns. It has `totals` if `costs` or `caps` were given."""

    totals: Totals | None = None


class DecisionOperations(Connected):
    @Operation
    def decide(
        self,
        policy: str,
        context: Any,
        *,
        actions: Actions | None = None,
        top: int | None = None,
        versus: str | int | None = None,
        track: bool = False,
        event_id: str | int | None = None,
        unit: str | int | None = None,
        baseline_action: str | int | None = None,
        model_version: int | None = None,
        timestamp: date | str | None = None,
    ) -> Plan[Decision]:
        """The eligible action with the highest lower bound. `context` is a dict, numbers, or a row of a frame.

        With `track` the decision is stored, so that `reward` can turn it into a record, which keeps the `unit`.
        Dates in the context count from `timestamp`, or else from now. With `versus`, the answer has the action's
        `effect` over that one.
        """
        options = decision_options(
            actions,
            top=top,
            versus=versus,
            track=track,
            baseline_action=baseline_action,
            model_version=model_version,
            timestamp=timestamp,
        )
        request = _with_event_id({"context": context, **options, **given(event_id=event_id, unit=unit)}, track)
        answer = yield from self._connection.ask(Exchange("POST", policy_path(policy, "decide"), body=to_json(request)))
        return Decision.model_validate(answer)

    @Operation
    def decide_batch(
        self,
        policy: str,
        contexts: Frame | Iterable[Any],
        *,
        actions: Actions | None = None,
        top: int | None = None,
        versus: str | int | None = None,
        track: bool = False,
        baseline_action: str | int | None = None,
        model_version: int | None = None,
        timestamp: date | str | None = None,
        costs: Amounts | None = None,
        budget: float | None = None,
        caps: Amounts | None = None,
    ) -> Plan[DecisionList]:
        """Many decisions, in order, from one model version.

        An item is a context, or a dict with `context` and options of its own, such as `actions`, `event_id` and `unit`.
        `timestamp` is a time, or the name of the column that has each row's.

        The list costs at most `budget`, and takes no action more often than its cap. It then goes in one request, so
        for one of over 10,000 items, `download` the model and ask that.
        """
        path, decisions = policy_path(policy, "decide", "batch"), DecisionList()
        options = plain(
            decision_options(
                actions,
                top=top,
                versus=versus,
                track=track,
                baseline_action=baseline_action,
                model_version=model_version,
            )
        )
        if within := limit_options(costs, budget, caps):
            body = yield Work(lambda: _whole_batch(contexts, track, timestamp, options | within))
            answer = yield from self._connection.ask(Exchange("POST", path, body=body))
            decisions += map(Decision.model_validate, answer["decisions"])
            decisions.totals = Totals.model_validate(answer["totals"])
            return decisions
        for part in (yield Work(lambda: _batch_parts(contexts, track, timestamp))):
            answer = yield from self._ask_part(path, {"requests": part, **options}, sent_before=len(decisions))
            decisions += map(Decision.model_validate, answer["decisions"])
            if version := decisions[0].model_version:
                options["model_version"] = version  # another may go live before the next part
            elif decisions[-1].model_version and not track:
                raise NeuraLCBError("The first model went live in the middle of the batch. Ask again.")
        return decisions

    @Operation
    def reward(
        self,
        policy: str,
        event_id: str | int,
        reward: float | None = None,
        *,
        cost: float | None = None,
        outcomes: Mapping[str, float] | None = None,
    ) -> Plan[RewardOutcome]:
        """Report the outcome of a tracked decision. `cost` is subtracted from it. Repeating it is harmless."""
        return (yield from self._report(policy, [(event_id, given(reward=reward, cost=cost, outcomes=outcomes))]))[0]

    @Operation
    def reward_batch(
        self, policy: str, rewards: Mapping[Any, Reward] | Iterable[tuple[Any, Reward]]
    ) -> Plan[list[RewardOutcome]]:
        """Report many outcomes, as a dict by event id or as pairs. The answers come in the same order.

        Each is a number, or a dict with `reward`, `cost` and `outcomes`.
        """
        return self._report(policy, rewards.items() if hasattr(rewards, "items") else rewards)

    def _report(self, policy: str, rewards: Iterable[tuple[Any, Reward]]) -> Plan[list[RewardOutcome]]:
        outcomes: list[RewardOutcome] = []
        for part in _parts(_reward_json(event_id, reward) for event_id, reward in rewards):
            answer = yield from self._ask_part(policy_path(policy, "rewards"), part, sent_before=len(outcomes))
            outcomes += map(RewardOutcome.model_validate, answer["items"])
        return outcomes

    def _ask_part(self, path: str, body: Any, sent_before: int) -> Plan[Any]:
        with counted_from(sent_before):
            return (yield from self._connection.ask(Exchange("POST", path, body=orjson.dumps(body))))


@contextlib.contextmanager
def counted_from(sent_before: int) -> Iterator[None]:
    """A refusal counts an item's place within the part, and the caller must hear its place in the whole."""
    try:
        yield
    except ServiceError as error:
        if "index" in error.facts:
            error.facts["index"] += sent_before
        if error.errors and sent_before:
            error.errors = [_moved(fault, sent_before) for fault in error.errors]
            error.message = describe_fields([(fault.field, fault.message) for fault in error.errors])
        raise


def _moved(fault: BadInput, by: int) -> BadInput:
    """The path of an item's field is `requests.7.top` for a decision, and `7.reward` for a reward."""
    steps = (fault.field or "").split(".")
    place = 1 if steps[0] == "requests" and len(steps) > 1 else 0
    if not steps[place].isdecimal():
        return fault
    steps[place] = str(int(steps[place]) + by)
    return fault.model_copy(update={"field": ".".join(steps)})


def decision_options(actions: Actions | None, **others: Any) -> dict[str, Any]:
    if isinstance(actions, str):
        raise TypeError(f"`actions` is a list, such as [{actions!r}].")
    return given(actions=None if actions is None else list(actions), **others)


def limit_options(costs: Amounts | None, budget: float | None, caps: Amounts | None) -> dict[str, Any]:
    options: dict[str, Any] = plain(given(costs=costs, budget=budget, caps=caps))
    if budget is not None and options.get("budget") is None:  # sent as null, NaN would mean no limit at all
        raise ValueError(f"`budget` is a number, not {budget!r}. Use None for no budget.")
    return options


def batch_items(contexts: Any, timestamp: date | str | None) -> Iterator[dict[str, Any]]:
    """Each row or item as a request. `timestamp` is a time, or the name of the column that has each row's."""
    shared_time = plain(timestamp)
    for item in map(plain, rows_of(contexts)):
        request = item if isinstance(item, dict) and "context" in item else {"context": item}
        holders = [each for each in (item, request["context"]) if isinstance(each, dict) and shared_time in each]
        time = holders[0].pop(shared_time) if holders else shared_time
        yield request if time is None or request.get("timestamp") is not None else request | {"timestamp": time}


def _reward_json(event_id: Any, reward: Reward) -> bytes:
    told = reward if isinstance(reward, Mapping) else {"reward": reward}
    report = plain({**told, "event_id": event_id})
    # NaN is sent as null, which would pass for an amount that was left out.
    if len(amounts := report.keys() & {"reward", "cost"}) > 1 and any(report[name] is None for name in amounts):
        raise ValueError(f"The reward or the cost of {event_id!r} is not a number. Leave out the one that is unknown.")
    return to_json(report)


def _with_event_id(request: dict[str, Any], track: bool) -> dict[str, Any]:
    """An id of our own lets a retry get the first answer, where one of the service's would store a second decision."""
    if track and request.get("event_id") is None:
        return request | {"event_id": str(uuid.uuid4())}
    return request


def _requests(contexts: Any, track: bool, timestamp: date | str | None) -> Iterator[tuple[bytes, bool]]:
    """Each as JSON, and whether it is tracked."""
    for request in batch_items(contexts, timestamp):
        track_this = track if request.get("track") is None else request["track"]
        yield orjson.dumps(_with_event_id(request, track_this)), track_this


def _whole_batch(contexts: Any, track: bool, timestamp: date | str | None, options: dict[str, Any]) -> bytes:
    """Limits that were met part by part would not be spent where they earn most."""
    requests = itertools.islice(_requests(contexts, track, timestamp), limits.BATCH_ITEMS + 1)
    items = [orjson.Fragment(request) for request, _ in requests]
    body = orjson.dumps({"requests": items, **options})
    if len(items) > limits.BATCH_ITEMS or len(body) > limits.BATCH_BYTES:
        raise ServiceError(
            f"A list with costs or caps goes in one request, which holds {limits.BATCH_ITEMS:,} items and "
            f"{limits.BATCH_BYTES // 2**20} MiB. `client.download(policy).decide_batch` takes a list of any length.",
            422,
            code="batch_too_large",
            facts={"limit": limits.BATCH_ITEMS if len(items) > limits.BATCH_ITEMS else limits.BATCH_BYTES},
        )
    return body


def _batch_parts(contexts: Any, track: bool, timestamp: date | str | None) -> list[list[orjson.Fragment]]:
    requests = list(_requests(contexts, track, timestamp))
    if any(is_tracked for _, is_tracked in requests):
        # Never split: if a later part failed, earlier decisions would be stored that the caller never saw.
        return [[orjson.Fragment(request) for request, _ in requests]]
    return list(_parts(request for request, _ in requests))


def _parts(items: Iterable[bytes]) -> Iterator[list[orjson.Fragment]]:
    part: list[orjson.Fragment] = []
    size = 0
    for item in items:
        if part and (len(part) == _PART_ITEMS or size + len(item) > _PART_BYTES):
            yield part
            part, size = [], 0
        part.append(orjson.Fragment(item))
        size += len(item)
    if part:
        yield part
