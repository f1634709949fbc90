"""Prometheus metrics. Counts add up over a service's processes; facts about policies come from the database."""

import collections
import contextlib
import functools
import os
from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from app.services.monitoring import PolicyHealth
from neuralcb.errors import Unavailable
from neuralcb.policy.decider import Answer

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120)


class Metrics:
    def __init__(self, read_health: Callable[[], list[PolicyHealth]]) -> None:
        self._registry = CollectorRegistry()
        self._registry.register(_PolicyFacts(read_health))
        # `neuralcb serve` sets this when it starts several processes, which then count in files that any can read.
        is_shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if is_shared:
            multiprocess.MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        registry = None if is_shared else self._registry
        requests = Histogram(
            "neuralcb_request_seconds",
            "Time to answer.",
            ["method", "route", "status"],
            buckets=_SECONDS,
            registry=registry,
        )
        decisions = Counter("neuralcb_decisions", "Decisions made.", ["policy", "reason"], registry=registry)
        unsupported = Counter(
            "neuralcb_unsupported_decisions", "Those without evidence.", ["policy"], registry=registry
        )
        warned = Counter("neuralcb_warned_decisions", "Those with warnings.", ["policy"], registry=registry)
        # Looking labels up costs more than counting.
        self._requests, self._decisions = functools.cache(requests.labels), functools.cache(decisions.labels)
        self._unsupported, self._warned = functools.cache(unsupported.labels), functools.cache(warned.labels)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).observe(seconds)

    def count_decisions(self, policy: str, answers: list[Answer]) -> None:
        for reason, count in collections.Counter([answer["reason"] for answer in answers]).items():
            self._decisions(policy, reason).inc(count)
        self._unsupported(policy).inc(sum([not answer["supported"] for answer in answers]))
        self._warned(policy).inc(sum([bool(answer["warnings"]) for answer in answers]))

    def render(self) -> bytes:
        return generate_latest(self._registry)


class _PolicyFacts(Collector):
    def __init__(self, read_health: Callable[[], list[PolicyHealth]]) -> None:
        self._read_health = read_health

    def collect(self) -> Iterator[Metric]:
        policies = None
        with contextlib.suppress(Unavailable):
            policies = self._read_health()
        yield GaugeMetricFamily("neuralcb_database_up", "Whether the database answers.", float(policies is not None))

        families: dict[str, GaugeMetricFamily | CounterMetricFamily] = {}
        for policy in policies or ():
            for name, meaning, value in _facts(policy):
                if value is not None:
                    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                    family = families.setdefault(name, kind(f"neuralcb_{name}", meaning, labels=["policy"]))
                    family.add_metric([policy.name], float(value))
        yield from families.values()


def _facts(policy: PolicyHealth) -> list[tuple[str, str, float | None]]:
    trial, gain = policy.trial, policy.trial.gain if policy.trial else None
    return [
        ("records", "Records in the log.", policy.records),
        ("training_lag_records", "Records not yet trained on.", policy.lag_records),
        ("training_lag_seconds", "How long a run has been due or running.", policy.lag_seconds),
        ("training_failed", "Whether the last run failed.", policy.has_failed),
        ("training_failures_total", "Runs that failed.", policy.failed_runs),
        ("model_damaged", "Whether the live model cannot be loaded.", policy.is_damaged),
        ("model_version", "The live version.", policy.live_version),
        ("model_age_seconds", "Time since the live model was trained.", policy.model_age_seconds),
        ("drift", "Whether the newest records contradict the older ones.", policy.has_drift),
        ("trial_gain", "The model's gain over the control group.", gain.estimate if gain else None),
        ("trial_gain_low", "The low end of its interval.", gain.low if gain else None),
        ("trial_gain_high", "The high end of its interval.", gain.high if gain else None),
        ("trial_losing", "Whether the model is shown to lose.", trial.verdict == "worse" if trial else None),
        (
            "trial_mismatched",
            "Whether the groups do not fit the share.",
            trial.verdict == "not_identifiable" if trial else None,
        ),
    ]
