"""What the comparisons with other tools share: fitting the product, keeping the others' figures, and tables."""

import json
import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import neuralcb
from benchmarks.problems import Problem

OURS = "neuralcb"
Figures = dict[str, float]


def fit_product(problem: Problem, propensities: bool, **settings: Any) -> neuralcb.Model:
    """As a user would: the whole table, with nothing tuned."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return neuralcb.fit(problem.table(propensities), progress=False, **settings)


def kept(folder: Path, name: str, problem: Problem, measure: Callable[[], Figures]) -> Figures:
    """Measure once. The file is named after the problem's figures too, so another log is measured anew."""
    digest = zlib.crc32(problem.records.rewards.round(6).tobytes() + problem.test_means.round(6).tobytes())
    path = folder / f"{name}_{digest:08x}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(measure()))
        path.with_suffix(".part").replace(path)  # an interrupted run leaves no half-written result
    return dict(json.loads(path.read_text()))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column holds names, and the others figures."""
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
