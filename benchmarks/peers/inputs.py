"""Contexts as the matrix that other tools need."""

import numpy as np
import polars as pl
import polars.selectors as selectors
from numpy.typing import NDArray

from benchmarks.problems import Problem

Floats = NDArray[np.float64]


def input_matrices(problem: Problem) -> tuple[Floats, Floats]:
    """For the log and for the test contexts. Text is one-hot, and a missing number is the median and a flag."""
    logged = len(problem.contexts)
    table = pl.concat([problem.contexts, pl.DataFrame(problem.test_contexts, schema=problem.contexts.schema)])
    numbers, words = table.select(selectors.numeric()), table.select(~selectors.numeric())
    parts = [numbers.select(pl.all().fill_null(pl.all().head(logged).median())), numbers.select(pl.all().is_null())]
    parts += [words.to_dummies()] if words.width else []
    inputs = np.hstack([part.to_numpy().astype(np.float64) for part in parts if part.width])
    inputs = inputs[:, np.ptp(inputs[:logged], axis=0) > 0]
    return inputs[:logged], inputs[logged:]
