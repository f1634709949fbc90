"""The tutorial's story in one go: from a log to a plan, a control group and a proven gain."""

import json
import time
from statistics import fmean
from typing import Any

from app.cli import reports
from app.cli.demo import campaign
from app.cli.demo.campaign import Customer
from app.cli.explaining import show_rule
from app.cli.terminal import heading, paragraph, progress_bar, say, show_table
from neuralcb import Client
from neuralcb.answers import Interval, Trial

POLICY = "shop"

_CONTROL_SHARE = 0.2
_WEEKS = 4


def tell_story(client: Client, url: str, seed: int) -> None:
    log = campaign.past_log(seed)
    client.upload(POLICY, log, action="offer", reward="spend", unit="customer_id", outcomes=["ordered"])
    _describe_log(log, seed)
    _learn(client)
    _plan(client)
    _prove(client, seed)

    heading("Try it")
    say(f"Dashboard: {url}/")
    say(f"The shop's policy: {url}/ui/policies/{POLICY}")
    context = _context(campaign.customer("c0", seed))
    say(f"curl {url}/policies/{POLICY}/decide -d '{json.dumps({'context': context, 'top': 4})}'")
    say("docs/tutorial.md takes these steps one command at a time.")


def _describe_log(log: list[dict[str, Any]], seed: int) -> None:
    say("1. A simulated shop's log", "bold")
    paragraph(
        f"The shop's old rule sends a coupon to customers whose usual basket is ${campaign.LARGE_BASKET} or more, and "
        f"it has also tested offers at random. Of the {len(log):,} customers in its log, "
        f"{fmean(not record['ordered'] for record in log):.0%} bought nothing."
    )
    everyone = [campaign.customer(record["customer_id"], seed) for record in log]
    headers = ("offer", "cost", "records", "mean spend in the log", "true mean if sent to all")
    rows = []
    for offer, cost in campaign.COSTS.items():
        spends = [record["spend"] for record in log if record["offer"] == offer]
        true = fmean(campaign.true_spend(who, offer) for who in everyone)
        rows.append((offer, _money(cost), len(spends), _money(fmean(spends)) if spends else None, _money(true)))
    show_table(headers, rows, numeric=headers[1:])
    paragraph("Plain averages mislead: coupons went to the big spenders, and the gift was hardly tried.")


def _learn(client: Client) -> None:
    heading("2. NeuraLCB learns who should get what")
    status = reports.follow_training(client, POLICY)
    if status.live_version and (as_rule := client.model(POLICY, status.live_version).as_rule):
        show_rule(as_rule)
    paragraph(status.summary or "")


def _plan(client: Client) -> None:
    heading(f"3. A plan for {campaign.LIST_SIZE:,} customers a week, on the old rule's budget of ${campaign.BUDGET:,}")
    plan = client.compare(
        POLICY, against=campaign.OLD_RULE, costs=campaign.COSTS, budget=campaign.BUDGET, list_size=campaign.LIST_SIZE
    )
    show_table(("offer", "share"), [(offer, f"{share:.0%}") for offer, share in plan.shares.items()], numeric={"share"})
    paragraph(plan.summary)


def _prove(client: Client, seed: int) -> None:
    heading(f"4. The plan goes live, and a control group of {_CONTROL_SHARE:.0%} stays on the old rule")
    catalogue = [{"id": offer, "cost": cost} for offer, cost in campaign.COSTS.items()]
    client.update_settings(POLICY, baseline_rule=campaign.OLD_RULE, control_share=_CONTROL_SHARE, actions=catalogue)
    rows, true_gains = [], []
    with progress_bar("Sending offers") as update:
        for week in range(1, _WEEKS + 1):
            true_gains += _run_week(client, week, seed)
            trial = _counted_trial(client, week * campaign.LIST_SIZE)
            rows.append((week, week * campaign.LIST_SIZE, _money_range(trial.gain), trial.verdict))
            update(week, _WEEKS)
    show_table(("week", "customers", "gain for each (95% interval)", "verdict"), rows, numeric={"week", "customers"})
    paragraph(conclusion(trial.verdict, trial.gain, fmean(true_gains)))


def _run_week(client: Client, week: int, seed: int) -> list[float]:
    """Send the offers and report the sales. Return the true gain for each customer outside the control group."""
    customers = campaign.customers_of(week, seed)
    requests = [{"context": _context(who), "unit": who.customer_id} for who in customers]
    sent = list(zip(customers, client.decide_batch(POLICY, requests, track=True, budget=campaign.BUDGET), strict=True))
    client.reward_batch(POLICY, {offer.event_id: campaign.spend(who, offer.action, seed) for who, offer in sent})
    return [
        campaign.true_spend(who, offer.action) - campaign.true_spend(who, campaign.old_offer(who))
        for who, offer in sent
        if offer.reason != "control"
    ]


def _counted_trial(client: Client, decisions: int) -> Trial:
    """The worker adds rewards to the trial a moment after they are reported."""
    while (trial := client.trial(POLICY)).model.records + trial.control.records < decisions:
        time.sleep(0.1)
    return trial


def conclusion(verdict: str, gain: Interval | None, true_gain: float) -> str:
    """The figures choose the words, since another seed may end otherwise."""
    outcome = {"better": "The gain is proven", "worse": "The plan is shown to lose"}.get(verdict, "Nothing is proven")
    truth = f"The simulation knows that the true gain is {_money(true_gain)} a customer"
    if gain is None:
        return f"{outcome}. {truth}."
    return f"{outcome}. {truth}, which the interval {'holds' if gain.low <= true_gain <= gain.high else 'misses'}."


def _context(who: Customer) -> dict[str, Any]:
    return {name: value for name, value in who._asdict().items() if name != "customer_id"}


def _money_range(gain: Interval | None) -> str | None:
    return None if gain is None else f"{_money(gain.estimate)} ({_money(gain.low)} to {_money(gain.high)})"


def _money(dollars: float) -> str:
    return f"{'-' if round(dollars, 2) < 0 else ''}${abs(dollars):,.2f}"
