import numpy as np
import pytest

from benchmarks.clean import main, report
from benchmarks.peers.inputs import input_matrices
from benchmarks.problems import make_problem


@pytest.fixture
def data(tmp_path):
    numbers = np.random.default_rng(0).normal(size=1_200).round(3)
    rows = [f"{x},{'ab'[row % 2]},{row % 7 or ''},1,{x > 0}\n" for row, x in enumerate(numbers)]
    (tmp_path / "statlog.csv").write_text("x,word,gappy,constant,label\n" + "".join(rows))
    return tmp_path


def regrets(printed):
    rows = [line.strip("| ").split(" | ") for line in printed.split("\n\n")[0].splitlines()[2:]]
    return {row[0]: float(row[-1]) for row in rows}


def test_other_tools_get_flags_for_words_and_gaps_and_no_constant(data):
    logged, tested = input_matrices(make_problem("statlog", "uniform", 900, data=data))
    assert (logged.shape, tested.shape) == ((900, 5), (300, 5))
    assert np.isfinite(logged).all()


def test_the_report_marks_where_another_tool_is_ahead():
    printed = report(
        {
            ("cosine", "weak"): {"neuralcb": 0.11, "best_peer": 0.1},
            ("adult", "weak"): {"neuralcb": 0.71, "best_peer": 0.6},
        }
    )
    assert list(regrets(printed).values()) == [0.41, 0.35]
    assert "| cosine | 0.110 / 0.100 |\n| adult | **0.710 / 0.600** |" in printed
    assert "on 1 of 2" in printed


@pytest.mark.parametrize("method", ["neuralcb", "copy_logger", "boosted_trees", "vowpal_wabbit"])
def test_each_method_learns_an_easy_table(method, data, capsys):
    for module in ("lightgbm", "sklearn", "vowpalwabbit") if method != "neuralcb" else ():
        pytest.importorskip(module)
    main(["--data", str(data), "--out", str(data), "--tasks", "statlog", "--loggers", "greedy", "--methods", method])
    assert min(regrets(capsys.readouterr().out).values()) < 0.3


def test_a_missing_table_is_named(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--data", str(tmp_path), "--tasks", "mnist"])
    assert "mnist.csv" in capsys.readouterr().err
