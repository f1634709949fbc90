from dataclasses import replace

import numpy as np
import pytest

from benchmarks.baselines.learner import BaselineLearner
from benchmarks.baselines.linear import Linear
from benchmarks.problems import make_problem
from benchmarks.reproduce.command import main
from benchmarks.reproduce.methods import BETAS, EXPERIMENTS, LEARNERS, METHODS, Trial, suboptimality_by_beta
from benchmarks.reproduce.results import Result, Run, curves_of, load_results, slope


def test_rescoring_equals_refitting_for_each_beta():
    problem, learner = make_problem("cosine", "greedy", 40, test_contexts=50), BaselineLearner(Linear())
    assert len(problem.task().actions) < len(problem.actions)
    models = [learner.fit(problem.task(beta=beta)).model for beta in (0, *BETAS)]
    refitted = [problem.suboptimality(problem.scores(model).lower.argmax(axis=1)) for model in models]
    assert suboptimality_by_beta(problem, learner.fit(problem.task()).model) == pytest.approx(refitted)


def test_every_tuned_learner_has_a_grid_of_the_same_size():
    assert {len(grid) for name, grid in LEARNERS.items() if name != "default"} == {len(LEARNERS["paper"])}


def test_s_mode_learns_a_table_in_one_pass(tmp_path):
    rows = "".join(f"{number},{number > 0}\n" for number in np.random.default_rng(0).normal(size=200))
    (tmp_path / "statlog.csv").write_text(f"x,label\n{rows}")
    problem = make_problem("statlog", "uniform", 150, data=tmp_path)
    trial = EXPERIMENTS["s-mode"][-1](problem, 0)
    assert len(trial.suboptimalities) == 1 + len(BETAS)
    assert min(trial.suboptimalities) < 0.3 * problem.random_suboptimality


def test_one_setting_serves_all_seeds_and_greedy_means_no_penalty():
    by_seed = [[[0.1, 1, 4], [9, 3, 9]], [[0.3, 8, 4], [9, 3, 9]]]
    results = [
        Result(Run("cosine", "greedy", "paper", 100, seed), 100, 2.0, 1.0, [Trial(figures) for figures in trials])
        for seed, trials in enumerate(by_seed)
    ]
    curves = curves_of(results)["cosine", "greedy"]
    assert curves["Algorithm 1, last"][0].regret.tolist() == [1.5, 1.5]
    assert curves["NeuralGreedy"][0].suboptimality.tolist() == [0.1, 0.3]


def test_the_slope_is_the_exponent():
    assert slope([100, 400, 1_600], [4, 2, 1]) == pytest.approx(-0.5)
    assert slope([100, 400], [4, 0]) is None


def test_a_run_reports_every_method_and_resumes(tmp_path):
    rng = np.random.default_rng(0)
    rows = "".join(f"{number},{number > 0}\n" for number in rng.normal(size=400))
    (tmp_path / "statlog.csv").write_text(f"x,label\n{rows}")
    learners = [name for name in LEARNERS if name != "default"] + ["capped-kernel"]
    arguments = ["--data", str(tmp_path), "--out", str(tmp_path), "--problems", "statlog/uniform", "--seeds", "1"]
    main([*arguments, "--sizes", "30", "300", "--learners", *learners])

    curves = curves_of(load_results(tmp_path))["statlog", "uniform"]
    assert list(curves) == [method.name for method in METHODS if method.learner in learners]
    assert all(curve[-1].regret.mean() < 0.4 for curve in curves.values())
    assert f"{curves['KernLCB'][-1].regret.mean():.3f}" in (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert (tmp_path / "suboptimality-uniform.png").read_bytes().startswith(b"\x89PNG")

    marked = replace(load_results(tmp_path)[0], logger_suboptimality=123.0)
    marked.save(tmp_path)
    again = [*arguments, "--sizes", str(marked.run.size), "--learners", marked.run.learner]
    main(again)
    assert marked in load_results(tmp_path)
    main([*again, "--redo"])
    assert marked not in load_results(tmp_path)
