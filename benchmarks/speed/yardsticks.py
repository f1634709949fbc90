"""What the service is timed against: doing nothing, a bare loop, and Vowpal Wabbit."""

import csv
import json
import os
import sqlite3
from pathlib import Path

import numpy as np
import polars as pl
from fastapi import FastAPI
from numpy.typing import NDArray
from pydantic import BaseModel

from benchmarks.speed.logs import OUTCOMES


class Question(BaseModel):
    context: dict[str, float | str | None]


def empty_route() -> FastAPI:
    app = FastAPI()

    @app.post("/decide")
    async def decide(question: Question) -> dict[str, str]:
        return {"action": "a0"}

    return app


def vowpal_route() -> FastAPI:
    """The same web server around the model in the file VOWPAL_MODEL. Takes numeric contexts."""
    import vowpalwabbit

    app, model = (
        FastAPI(),
        vowpalwabbit.Workspace(initial_regressor=os.environ["VOWPAL_MODEL"], testonly=True, quiet=True),
    )

    @app.post("/decide")
    async def decide(question: Question) -> dict[str, str]:
        features = " ".join(f"{name}:{value}" for name, value in question.context.items())
        return {"action": str(model.predict(f"| {features}"))}

    return app


def store_with_a_bare_loop(file: Path) -> None:
    """One row a record, with nothing checked."""
    with file.open(newline="") as text, sqlite3.connect(file.with_suffix(".sqlite")) as database:
        database.execute("CREATE TABLE log (action TEXT, reward REAL, context TEXT)")
        rows = ((row.pop("action"), float(row.pop("reward")), json.dumps(row)) for row in csv.DictReader(text))
        database.executemany("INSERT INTO log VALUES (?, ?, ?)", rows)


def in_vowpal_format(table: pl.DataFrame, file: Path, propensities: NDArray[np.float64] | None = None) -> Path:
    """A log, or contexts alone. Without propensities, the actions were taken evenly."""
    features = [
        f"{name}=" + pl.col(name).str.replace_all(" ", "_")
        if kind == pl.String
        else f"{name}:" + pl.col(name).cast(pl.String)
        for name, kind in table.drop(OUTCOMES, strict=False).schema.items()
    ]
    odds = 1 / pl.col("action").n_unique() if propensities is None else pl.lit(pl.Series(propensities))
    label = pl.format("{}:{}:{} |", pl.col("action").rank("dense"), -pl.col("reward"), odds)
    label = label if "action" in table.columns else pl.lit("|")
    table.select(pl.concat_str(label, *features, separator=" ")).write_csv(
        file, include_header=False, quote_style="never"
    )
    return file


def train_vowpal(file: Path, actions: int, **settings: float) -> Path:
    """One pass, reading the file by itself. Return the model's file."""
    import vowpalwabbit

    model = file.with_suffix(".model")
    vowpalwabbit.Workspace(cb=actions, data=str(file), final_regressor=str(model), quiet=True, **settings).finish()
    return model


def ask_vowpal(model: Path, file: Path) -> NDArray[np.intp]:
    """For each context of the file, its choice's place among the sorted actions."""
    import vowpalwabbit

    chosen = file.with_suffix(".chosen")
    options = {"initial_regressor": str(model), "data": str(file), "predictions": str(chosen)}
    vowpalwabbit.Workspace(**options, testonly=True, quiet=True).finish()
    return np.loadtxt(chosen, np.intp)  # it writes them from 0, though labels count from 1
