"""Judging one way of deciding against another, on a policy's log."""

from collections.abc import Mapping, Sequence
from typing import Any

from neuralcb.answers import Comparison
from neuralcb.client.connection import given, policy_path
from neuralcb.client.decisions import Amounts, limit_options
from neuralcb.client.operation import Connected, Operation
from neuralcb.client.steps import Exchange, Plan
from neuralcb.client.values import plain, to_json

RuleLike = str | int | Sequence[Mapping[str, Any]]  # an action, or lines


class ComparisonOperations(Connected):
    @Operation
    def compare(
        self,
        policy: str,
        *,
        rule: RuleLike | None = None,
        against: RuleLike | None = None,
        by: str | None = None,
        outcome: str | None = None,
        costs: Amounts | None = None,
        budget: float | None = None,
        caps: Amounts | None = None,
        list_size: int | None = None,
        model_version: int | None = None,
    ) -> Plan[Comparison]:
        """Judge the model, or a `rule`, against the logged decisions or the rule `against`.

        `by` names a feature, for the gain in each of its groups. `outcome` stands in for the reward. The model keeps
        to `budget` and `caps` as it would for a list of `list_size`, and `costs` bring the curve of what budgets buy.
        """
        question = given(rule=rule, against=against, by=by, outcome=outcome, list_size=list_size)
        body = plain(question | given(model_version=model_version)) | limit_options(costs, budget, caps)
        exchange = Exchange("POST", policy_path(policy, "compare"), body=to_json(body), is_slow=True)
        return Comparison.model_validate((yield from self._connection.ask(exchange)))
