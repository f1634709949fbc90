"""Policies, their settings, their training and their model versions."""

import io
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from neuralcb.answers import ModelVersion, PolicyStatus, Trial
from neuralcb.client.connection import policy_path
from neuralcb.client.errors import NeuraLCBError, ServiceError, TrainingError
from neuralcb.client.operation import Connected, Operation
from neuralcb.client.steps import Exchange, Pause, Plan, Work
from neuralcb.client.values import to_json

if TYPE_CHECKING:
    from neuralcb.library.model import Model


class PolicyOperations(Connected):
    @Operation
    def policies(self) -> Plan[list[PolicyStatus]]:
        """Every policy that the key may see, by name."""
        return [PolicyStatus.model_validate(item) for item in (yield from self._connection.all_pages("/policies"))]

    @Operation
    def status(self, policy: str) -> Plan[PolicyStatus]:
        """The policy's settings, training state and verdict."""
        return self._status_after(Exchange("GET", policy_path(policy)))

    @Operation
    def trial(self, policy: str) -> Plan[Trial]:
        """The model against the control group. It may be read any number of times."""
        return Trial.model_validate((yield from self._connection.ask(Exchange("GET", policy_path(policy, "trial")))))

    @Operation
    def set_settings(self, /, policy: str, **settings: Any) -> Plan[PolicyStatus]:
        """Create the policy, or replace its settings: one that is left out returns to its default."""
        return self._status_after(Exchange("PUT", policy_path(policy), body=to_json(settings)))

    @Operation
    def update_settings(self, /, policy: str, **changes: Any) -> Plan[PolicyStatus]:
        """Change some settings. `columns` and `features` are merged key by key, and None restores a default."""
        return self._status_after(Exchange("PATCH", policy_path(policy), body=to_json(changes)))

    @Operation
    def delete_policy(self, policy: str) -> Plan[None]:
        """Remove the policy with its records, models and tracked decisions."""
        yield from self._connection.ask(Exchange("DELETE", policy_path(policy), is_slow=True), repeatable=False)

    @Operation
    def train(self, policy: str) -> Plan[PolicyStatus]:
        """Ask for a refit from scratch. Uploads and changes of settings start training by themselves."""
        return self._status_after(Exchange("POST", policy_path(policy, "train")), repeatable=False)

    @Operation
    def wait(
        self, policy: str, *, timeout: float | None = None, on_progress: Callable[[PolicyStatus], object] | None = None
    ) -> Plan[PolicyStatus]:
        """Return once training has taken in all the records and rewards so far. A run that is owed starts at once.

        Raises TrainingError, or TimeoutError after `timeout` seconds.
        """
        started = time.monotonic()
        try:
            yield from self._connection.ask(Exchange("POST", policy_path(policy, "catch-up")))
        except ServiceError as error:
            if error.status not in (403, 404):  # as an earlier release answers; the status tells of any other cause
                raise
        while True:
            status = yield from self._status_after(Exchange("GET", policy_path(policy)))
            if on_progress:
                on_progress(status)
            state, waited = status.training.state, time.monotonic() - started
            if state == "idle" or status.training.starts_in_seconds:  # that run is for rewards that came since
                return status
            if state == "failed":
                raise TrainingError(f"Training of {policy!r} failed: {status.training.error}")
            if timeout is not None and waited >= timeout:
                hint = " Check that a worker is running." if state == "queued" else ""
                raise TimeoutError(f"Training of {policy!r} is still {state} after {timeout:g} seconds.{hint}")
            yield Pause(min(1.0, 0.05 + waited / 20))  # a short run is noticed soon, and a long one is asked seldom

    @Operation
    def models(self, policy: str) -> Plan[list[ModelVersion]]:
        """The versions that are kept, newest first."""
        items = yield from self._connection.all_pages(policy_path(policy, "models"))
        return [ModelVersion.model_validate(item) for item in items]

    @Operation
    def model(self, policy: str, version: int) -> Plan[ModelVersion]:
        """One version, with its evaluation."""
        answer = yield from self._connection.ask(Exchange("GET", policy_path(policy, "models", version)))
        return ModelVersion.model_validate(answer)

    @Operation
    def download(self, policy: str, version: int | None = None) -> Plan["Model"]:
        """The live model, or this version, to decide with in your own process or to save."""
        if version is None:
            version = (yield from self._status_after(Exchange("GET", policy_path(policy)))).live_version
        if version is None:
            raise NeuraLCBError(f"No model is live for {policy!r}. `wait` for its training, or name a version.")
        file = io.BytesIO()
        yield from self._connection.ask(Exchange("GET", policy_path(policy, "models", version, "file"), sink=file))
        model: Model = yield Work(lambda: _as_model(file.getvalue()))
        return model

    @Operation
    def pin(self, policy: str, version: int) -> Plan[PolicyStatus]:
        """Make a version live and keep it so: promote, or roll back."""
        return self._status_after(Exchange("PUT", policy_path(policy, "pin"), body=to_json({"version": version})))

    @Operation
    def unpin(self, policy: str) -> Plan[PolicyStatus]:
        """Return to the `promotion` setting."""
        return self._status_after(Exchange("DELETE", policy_path(policy, "pin")))

    def _status_after(self, exchange: Exchange, *, repeatable: bool = True) -> Plan[PolicyStatus]:
        return PolicyStatus.model_validate((yield from self._connection.ask(exchange, repeatable=repeatable)))


def _as_model(file: bytes) -> "Model":
    from neuralcb.library.model import Model  # only now, since it loads numpy

    return Model(file)
