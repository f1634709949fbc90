"""Decisions, verdicts and intervals on noisy campaigns, beside other tools: python -m benchmarks.noisy [WORD ...]

Words pick the campaigns whose effect, reward or logger they name. NeuraLCB is always fitted anew. The other tools'
figures are kept in the output folder; remove it to measure them again.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from benchmarks.campaigns import EFFECTS, KINDS, LOGGERS, REWARDS, Campaign, Floats, make_campaign
from benchmarks.comparison import OURS, Figures, fit_product, kept, markdown_table
from neuralcb import Model, ServiceError
from neuralcb.answers import Decision, Evaluation

if TYPE_CHECKING:
    from benchmarks.peers.uplift import UpliftPeers

METHODS = {
    OURS: "NeuraLCB",
    "causal_forest": "Causal forest",
    "doubly_robust_ridge": "Doubly robust ridge",
    "s_learner": "S-learner",
    "t_learner": "T-learner",
    "single_action": "Best single action",
}
# Each figure's description and format. A campaign that cannot give a figure does not count towards it.
CLAIMS = {
    "gain_found": ("A true gain is called `better`", ".0%"),
    "gain_invented": ("No true gain, yet called `better`", ".0%"),
    "gain_missing": ("The gain has no interval", ".0%"),
    "gain_held": ("The gain's interval holds the truth", ".0%"),
    "gain_width": ("Width of the gain's interval", ".3f"),
    "bound_held": ("The chosen action's true reward reaches `lower_bound`", ".0%"),
    "bound_width": ("`expected_reward` less `lower_bound`", ".3f"),
    "effect_held": ("An effect's interval holds the truth", ".0%"),
    "effect_width": ("Width of an effect's interval", ".3f"),
}
_LEAST_GAIN = 0.01  # in standard deviations of the reward; no log here could show a smaller one
_SHORT_LOG = 10_000


@dataclass(frozen=True)
class Result:
    groups: tuple[str, ...]  # the campaign's effect, reward, logger and length
    figures: dict[str, Figures]  # by method


def measure_product(campaign: Campaign, propensities: bool, **settings: Any) -> Figures:
    model = fit_product(campaign, propensities, **settings)
    decisions, effects = _decide_with_effects(model, campaign)
    chosen = campaign.columns(decision.action for decision in decisions)
    expected, lower = np.array([(each.expected_reward, each.lower_bound) for each in decisions], np.float64).T
    return {
        "regret": campaign.regret(chosen),
        "bound_held": float((campaign.test_means[np.arange(len(chosen)), chosen] >= lower).mean()),
        "bound_width": float((expected - lower).mean() / campaign.reward_deviation),
        **effects,
        **verdict_figures(campaign, chosen, model.evaluation),
    }


def _decide_with_effects(model: Model, campaign: Campaign) -> tuple[list[Decision], Figures]:
    try:
        decisions = model.decide_batch(campaign.test_contexts, top=len(campaign.actions), versus=campaign.actions[0])
    except ServiceError as error:
        if error.code != "no_effects":
            raise
        return model.decide_batch(campaign.test_contexts), {}
    ends = np.full((2, *campaign.test_means.shape), np.nan)
    for row, decision in enumerate(decisions):
        for ranked in decision.ranking or []:
            if ranked.effect:
                ends[:, row, campaign.actions.index(ranked.action)] = ranked.effect.low, ranked.effect.high
    return decisions, effect_figures(campaign, *ends)


def effect_figures(campaign: Campaign, low: Floats, high: Floats) -> Figures:
    """The ends are (test contexts, actions), against the first action, whose own column says nothing."""
    true = campaign.test_means - campaign.test_means[:, :1]
    return {
        "effect_held": float(((low <= true) & (true <= high))[:, 1:].mean()),
        "effect_width": float((high - low)[:, 1:].mean() / campaign.reward_deviation),
    }


def verdict_figures(campaign: Campaign, chosen: NDArray[np.intp], evaluation: Evaluation | None) -> Figures:
    """The truth is the gain of the model that is served, whichever models the evaluation judged."""
    true, is_better = campaign.gain(chosen), evaluation is not None and evaluation.verdict == "better"
    interval = evaluation.gain if evaluation else None
    figures = {"gain_missing": float(interval is None)}
    if true >= _LEAST_GAIN * campaign.reward_deviation:
        figures["gain_found"] = float(is_better)
    if true <= 0:
        figures["gain_invented"] = float(is_better)
    if interval:
        figures["gain_held"] = float(interval.low <= true <= interval.high)
        figures["gain_width"] = (interval.high - interval.low) / campaign.reward_deviation
    return figures


def _uplift_peers(campaign: Campaign) -> "UpliftPeers":
    from benchmarks.peers.uplift import UpliftPeers  # here, so that NeuraLCB runs without the other tools

    return UpliftPeers(campaign)


def _measure_peer(method: str, campaign: Campaign, peers: Callable[[], "UpliftPeers"]) -> Figures:
    if method != "causal_forest":
        return {"regret": campaign.regret(getattr(peers(), method)())}
    effects, low, high = peers().causal_forest()
    return {"regret": campaign.regret(effects.argmax(axis=1)), **effect_figures(campaign, low, high)}


def _measure(kind: tuple[str, str, str], seed: int, options: argparse.Namespace) -> Result:
    campaign = make_campaign(*kind, seed, records=options.records)
    name, peers, figures = "_".join([*kind, str(seed)]), cache(partial(_uplift_peers, campaign)), {}
    for method in options.methods:
        if method == OURS:
            settings = {"algorithm": options.algorithm, "beta": options.beta}
            figures[method] = measure_product(campaign, options.propensities, **settings)
        else:
            measure = partial(_measure_peer, method, campaign, peers)
            figures[method] = kept(options.out, f"{name}_{method}", campaign, measure)
    regrets = ", ".join(f"{method} {each['regret']:.3f}" for method, each in figures.items())
    print(f"{name}, {len(campaign.records):,} records, {len(campaign.actions)} actions: {regrets}", file=sys.stderr)
    return Result((*kind, "short" if len(campaign.records) < _SHORT_LOG else "long"), figures)


def report(results: Sequence[Result]) -> str:
    methods = list(results[0].figures)

    def known(method: str, figure: str, group: str = "all") -> list[float]:
        among = (result for result in results if group in ("all", *result.groups))
        return [value for result in among if not np.isnan(value := result.figures[method].get(figure, np.nan))]

    def mean(values: list[float], form: str) -> str:
        return format(np.mean(values), form) if values else "–"

    groups = {"all": "**All**"} | {effect: f"Effect: {effect}" for effect in EFFECTS}
    groups |= {reward: f"Reward: {reward}" for reward in REWARDS} | {name: f"Logger: {name}" for name in LOGGERS}
    groups |= {"short": f"Under {_SHORT_LOG:,} records", "long": f"{_SHORT_LOG:,} or more"}
    regrets = [
        [title, str(count), *(mean(known(method, "regret", group), ".3f") for method in methods)]
        for group, title in groups.items()
        if (count := len(known(methods[0], "regret", group)))
    ]
    tables = [markdown_table(["Mean regret", "Logs", *(METHODS[method] for method in methods)], regrets)]
    if bounded := [method for method in methods if known(method, "bound_held") or known(method, "effect_held")]:
        claims = [
            [title, str(count), *(mean(known(method, figure), form) for method in bounded)]
            for figure, (title, form) in CLAIMS.items()
            if (count := max(len(known(method, figure)) for method in bounded))
        ]
        tables.append(markdown_table(["Claim", "Logs", *(METHODS[method] for method in bounded)], claims))
    return "\n".join(tables)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", help=", ".join([*EFFECTS, *REWARDS, *LOGGERS]))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--records", type=int, help="for every log, in place of 3,000 to 30,000")
    parser.add_argument("--propensities", action="store_true", help="give NeuraLCB the logger's true propensities")
    parser.add_argument("--beta", type=float, help="for NeuraLCB")
    parser.add_argument("--algorithm", help="for NeuraLCB")
    parser.add_argument("--out", type=Path, default=Path("build/noisy"), help="for the other tools' figures")
    options = parser.parse_args(arguments)
    if not (kinds := [kind for kind in KINDS if set(options.words) <= set(kind)]):
        parser.error("the words may name one effect, one reward and one logger; --help lists them")
    with threadpool_limits(1):
        print(report([_measure(kind, seed, options) for seed in options.seeds for kind in kinds]))


if __name__ == "__main__":
    main()
