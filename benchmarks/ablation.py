"""What each term of the default learner's penalty contributes: python -m benchmarks.ablation [--data FOLDER]

Each problem is fitted once, and scored with terms switched off. The figures are mean regret, where 0 is the best
policy and 1 chooses at random. Without --data, the clean tasks are only the synthetic ones.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.campaigns import KINDS, make_campaign
from benchmarks.comparison import markdown_table
from benchmarks.problems import LOGGERS, SYNTHETIC_TASKS, TASKS, Problem, make_problem
from neuralcb.learners.effects.learner import DefaultLearner
from neuralcb.learners.effects.scorer import EffectScorer

# Each variant, with the terms that it switches off. Novelty is the same for every action that a log holds, so it
# moves the bounds and no choice among those.
VARIANTS = {
    "Both terms": (),
    "Without the Λ width": ("width",),
    "Without overlap": ("overlap",),
    "Neither (greedy)": ("width", "overlap"),
}
_MANY_ACTIONS = 20


def regrets(problem: Problem, seed: int) -> list[float]:
    """One for each of `VARIANTS`."""
    model = DefaultLearner().fit(problem.task(seed)).model
    assert isinstance(model, EffectScorer)
    penalties = (model.estimator.penalty._replace(**dict.fromkeys(off, 0.0)) for off in VARIANTS.values())
    variants = (replace(model, estimator=replace(model.estimator, penalty=penalty)) for penalty in penalties)
    return [problem.regret(problem.scores(variant).lower.argmax(axis=1)) for variant in variants]


def _problems(seed: int, data: Path | None) -> Iterator[tuple[str, Problem]]:
    """Each with the name of its family."""
    for task, logger in product(TASKS if data else SYNTHETIC_TASKS, LOGGERS):
        yield f"Clean tasks, {logger} logger", make_problem(task, logger, 6_000, seed, data, test_contexts=1_000)
    for kind in KINDS:
        if kind[0] != "none":
            yield "Campaigns", make_campaign(*kind, seed)
        if kind[0] != "none" and kind[2] == "targeted":
            yield f"Targeted campaigns of {_MANY_ACTIONS} actions", make_campaign(*kind, seed, actions=_MANY_ACTIONS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder with mushroom, statlog, adult and mnist as CSV files")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()

    results = defaultdict(list)
    for seed in arguments.seeds:
        for family, problem in _problems(seed, arguments.data):
            with threadpool_limits(1):
                found = regrets(problem, seed)
            results[family].append(found)
            print(f"{family}, {problem.name}, seed {seed}:", *(f"{regret:.3f}" for regret in found), file=sys.stderr)
    results["**All**"] = [found for family in results.values() for found in family]

    rows = []
    for family, listed in results.items():
        table = np.array(listed)
        changes = table[:, 1:] - table[:, :1]
        errors = changes.std(axis=0, ddof=1) / np.sqrt(len(table))
        cells = [f"{change:+.3f} ± {error:.3f}" for change, error in zip(changes.mean(axis=0), errors, strict=True)]
        rows.append([family, str(len(table)), f"{table[:, 0].mean():.3f}", *cells])
    print(markdown_table(["Mean regret", "Logs", *VARIANTS], rows))


if __name__ == "__main__":
    main()
