"""Regret on the paper's tasks, beside other tools: python -m benchmarks.clean [--data FOLDER]

NeuraLCB is always fitted anew. The other tools' figures are kept in the output folder; remove it to measure them
again. Without --data only the synthetic tasks run.
"""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.comparison import OURS, Figures, fit_product, kept, markdown_table
from benchmarks.problems import LOGGERS, SYNTHETIC_TASKS, TASKS, Problem, make_problem

METHODS = (OURS, "copy_logger", "boosted_trees", "vowpal_wabbit")
_BEST_PEER = "best_peer"
_TITLES = {
    OURS: "**NeuraLCB**, untuned",
    "vowpal_wabbit_default": "Vowpal Wabbit, untuned",
    "vowpal_wabbit": "Vowpal Wabbit, tuned",
    "boosted_trees": "LightGBM, tuned",
    "copy_logger": "Copying the logger",
    _BEST_PEER: "The best other tool for each problem",
}
_LEVEL = 0.02  # a regret within this of the best other tool's counts as level with it

Results = dict[tuple[str, str], Figures]  # regrets by (task, logger), then by method


def _measure_peer(method: str, problem: Problem) -> Figures:
    """The test contexts pick its setting."""
    from benchmarks.peers import clean  # here, so that NeuraLCB runs without the other tools

    regrets = [problem.regret(chosen) for chosen in getattr(clean, method)(problem)]
    return {method: min(regrets)} | ({f"{method}_default": regrets[0]} if method == "vowpal_wabbit" else {})


def _measure(task: str, logger: str, options: argparse.Namespace) -> Figures:
    problem = make_problem(task, logger, options.records, options.seed, options.data)
    regrets: Figures = {}
    for method in options.methods:
        if method != OURS:
            regrets |= kept(options.out, f"{task}_{logger}_{method}", problem, partial(_measure_peer, method, problem))
    if regrets:
        regrets[_BEST_PEER] = min(regrets.values())
    if OURS in options.methods:
        decisions = fit_product(problem, propensities=False).decide_batch(problem.test_contexts)
        regrets[OURS] = problem.regret(problem.columns(decision.action for decision in decisions))
    print(f"{task}/{logger}:", *(f"{method} {regret:.3f}" for method, regret in regrets.items()), file=sys.stderr)
    return regrets


def report(results: Results) -> str:
    tasks, loggers = (list(dict.fromkeys(names)) for names in zip(*results, strict=True))
    methods = [method for method in _TITLES if method in results[tasks[0], loggers[0]]]
    rows = []
    for method in methods:
        means = np.array([[results[task, logger][method] for logger in loggers] for task in tasks]).mean(axis=0)
        rows.append([_TITLES[method], *(f"{mean:.3f}" for mean in [*means, means.mean()])])
    cells = [[task, *(_cell(results[task, logger]) for logger in loggers)] for task in tasks]
    parts = [markdown_table(["Mean regret", *loggers, "All"], rows), markdown_table(["Task", *loggers], cells)]
    if {OURS, _BEST_PEER} <= set(methods):
        level = sum(not _is_behind(regrets) for regrets in results.values())
        parts.append(f"NeuraLCB is ahead of the best other tool, or within {_LEVEL}, on {level} of {len(results)}.\n")
    return "\n".join(parts)


def _is_behind(regrets: Figures) -> bool:
    return regrets.get(OURS, -np.inf) > regrets.get(_BEST_PEER, np.inf) + _LEVEL


def _cell(regrets: Figures) -> str:
    text = " / ".join(f"{regrets[method]:.3f}" for method in (OURS, _BEST_PEER) if method in regrets)
    return f"**{text}**" if _is_behind(regrets) else text


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with mushroom, statlog, adult and mnist as CSV files")
    parser.add_argument("--tasks", nargs="+", choices=TASKS)
    parser.add_argument("--loggers", nargs="+", choices=LOGGERS, default=list(LOGGERS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--records", type=int, default=6_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("build/clean"), help="for the other tools' figures")
    options = parser.parse_args(arguments)
    tasks = options.tasks or (TASKS if options.data else SYNTHETIC_TASKS)
    for task in set(tasks) - set(SYNTHETIC_TASKS):
        if not options.data or not any(options.data.glob(f"{task}.csv*")):
            parser.error(f"--data must name a folder with {task}.csv or {task}.csv.gz; add it, or choose --tasks")
    with threadpool_limits(1):
        results = {(task, logger): _measure(task, logger, options) for task, logger in product(tasks, options.loggers)}
    print(report(results))


if __name__ == "__main__":
    main()
