"""Simulated logs of the shapes that the speed benchmark needs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

OUTCOMES = ("action", "reward")


def campaign(records: int, seed: int = 0, postcodes: int = 0) -> pl.DataFrame:
    """A customer table of eight mixed columns, with three actions and a 0/1 reward."""
    draw = np.random.default_rng(seed)

    def pick(*values: str) -> pl.Series:
        return pl.Series(values).gather(draw.integers(len(values), size=records))

    table = pl.DataFrame(
        {
            "months_idle": draw.integers(1, 13, records),
            "spend": draw.lognormal(5, 1, records).round(2),
            "tier": pick("newcomer", "occasional", "regular", "frequent", "top customer"),
            "bought_tools": draw.integers(2, size=records),
            "bought_plants": draw.integers(2, size=records),
            "area": pick(*(f"area {number}" for number in range(postcodes)))
            if postcodes
            else pick("town", "suburb", "country"),
            "member": draw.integers(2, size=records),
            "channel": pick("phone", "web", "shop"),
            "action": pick("no letter", "tools letter", "plants letter"),
        }
    )
    fits = pl.when(action="tools letter").then("bought_tools").when(action="plants letter").then("bought_plants")
    chance = 0.12 + 0.08 * fits.otherwise(0.3) - 0.005 * pl.col("months_idle")
    return table.with_columns(reward=(pl.Series(draw.random(records)) < chance).cast(pl.Int8))


def numbers(records: int, features: int, actions: int, seed: int = 0) -> pl.DataFrame:
    """Numeric contexts, with a reward that curves along one direction for each action."""
    draw = np.random.default_rng(seed)
    contexts, taken = draw.normal(size=(records, features)).round(4), draw.integers(actions, size=records)
    along = (contexts * draw.normal(size=(actions, features))[taken]).sum(axis=1) / features**0.5
    return pl.DataFrame(contexts, [f"x{place}" for place in range(features)]).with_columns(
        action="a" + pl.Series(taken).cast(pl.String), reward=np.cos(along) + draw.normal(0, 0.1, records)
    )


def with_offers(records: int, actions: int, seed: int = 0) -> pl.DataFrame:
    """Each record lists every action, with a discount that changes from record to record."""
    draw = np.random.default_rng(seed)

    def offers() -> str:
        discounts = enumerate(draw.random(actions).round(4).tolist())
        return json.dumps([{"id": f"a{n}", "features": {"off": off, "kind": f"k{n % 7}"}} for n, off in discounts])

    return numbers(records, 1, actions, seed).with_columns(actions=pl.Series([offers() for _ in range(records)]))


def saved(table: pl.DataFrame, folder: Path, name: str) -> Path:
    table.write_csv(folder / f"{name}.csv")
    return folder / f"{name}.csv"


def features_of(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if name not in (*OUTCOMES, "actions")]


def contexts_of(table: pl.DataFrame, count: int = 1_000) -> list[dict[str, Any]]:
    """A load needs thousands, or it would time the scores that the service remembers."""
    return table.head(count).select(features_of(table)).to_dicts()
