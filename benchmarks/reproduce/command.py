"""Run whatever is not yet in the output folder, then write the tables and plots for all that is there."""

import argparse
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.problems import LOGGERS, SYNTHETIC_TASKS, TASKS, make_problem
from benchmarks.reproduce.methods import EXPERIMENTS, LEARNERS
from benchmarks.reproduce.plots import save_plots
from benchmarks.reproduce.results import Result, Run, curves_of, load_results
from benchmarks.reproduce.tables import markdown

PROBLEMS = [f"{task}/greedy" for task in TASKS] + ["quadratic/changing", "mushroom/changing", "adult/changing"]
_TEST_CONTEXTS = 500


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(arguments)
    with threadpool_limits(1):  # idle threads spin, which would count as CPU time
        for seed, problem, size in product(range(options.seeds), options.problems, options.sizes):
            task, logger = problem.split("/")
            runs = [Run(task, logger, learner, size, seed) for learner in options.learners]
            for run in runs:
                if options.redo or not run.path(options.out).exists():
                    _measure(run, options.data).save(options.out)
    curves = curves_of(load_results(options.out))
    save_plots(curves, options.plots or options.out)
    (options.out / "tables.md").write_text(markdown(curves), encoding="utf-8")
    print(f"The tables are in {options.out / 'tables.md'}, and the plots in {options.plots or options.out}.")


def _measure(run: Run, data: Path | None) -> Result:
    started = time.process_time()
    problem = make_problem(run.task, run.logger, run.size, run.seed, data, _TEST_CONTEXTS)
    trials = [trial(problem, run.seed) for trial in (LEARNERS | EXPERIMENTS)[run.learner]]
    seconds = time.process_time() - started
    print(f"{run.task}/{run.logger} {run.learner} n={run.size} seed={run.seed}: {seconds:.1f} s", flush=True)
    return Result(run, len(problem.records), problem.random_suboptimality, problem.logger_suboptimality, trials)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reproduce", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder of TASK.csv[.gz]; without it, only synthetic tasks run")
    parser.add_argument("--out", type=Path, default=Path("build/reproduction"), help="for results and tables")
    parser.add_argument("--plots", type=Path, help="for the plots, if not the output folder")
    parser.add_argument("--problems", nargs="+", metavar="TASK/LOGGER", help=f"loggers: {', '.join(LOGGERS)}")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS | EXPERIMENTS, default=list(LEARNERS))
    parser.add_argument("--sizes", nargs="+", type=_positive, default=[200, 600, 2_000, 6_000], help="of the logs")
    parser.add_argument("--seeds", type=_positive, default=3, help="how many")
    parser.add_argument("--redo", action="store_true", help="run again what is asked for, even if it has a result")
    options = parser.parse_args(arguments)
    available = TASKS if options.data else SYNTHETIC_TASKS
    options.problems = options.problems or [problem for problem in PROBLEMS if problem.split("/")[0] in available]
    for problem in options.problems:
        task, _, logger = problem.partition("/")
        if task not in available or logger not in LOGGERS:
            parser.error(f"{problem!r} needs one of the tasks {', '.join(available)}, a slash, and a logger")
        if task not in SYNTHETIC_TASKS and not any(options.data.glob(f"{task}.csv*")):
            parser.error(f"{options.data} holds no {task}.csv or {task}.csv.gz; add it, or choose --problems")
    return options


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)
