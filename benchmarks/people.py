"""Made-up customers, and random functions of them from which a simulation builds its truth."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit

Floats = NDArray[np.float64]

_SKEWED = ("tenure_days", "income", "visits", "past_spend", "days_idle")
_NUMBERS = ("age", "open_rate", "satisfaction", *_SKEWED)
_CATEGORIES = ("plan", "region", "channel", "has_app")


def draw_people(count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Wealth, keenness and age tie the columns together. No truth depends on the last three."""
    wealth, keenness, years = rng.normal(size=(3, count))

    def near(centre: Floats, spread: float = 0.7) -> Floats:
        return rng.normal(centre, spread)

    def among(values: list[str], chances: Floats) -> pl.Series:
        return pl.Series(rng.choice(values, count, p=chances / chances.sum()))

    def missing(values: pl.Series, chance: Floats | float) -> pl.Series:
        return values.scatter(np.flatnonzero(rng.random(count) < chance), None)

    income = pl.Series((40_000 * np.exp(0.6 * near(wealth + 0.3 * years, 0.5))).round(-2))
    satisfaction = pl.Series(near(3.5 + 0.6 * keenness, 1).round().clip(1, 5))
    return pl.DataFrame(
        {
            "age": (44 + 13 * years).clip(18, 90).round(),
            "tenure_days": (400 * np.exp(near(0.5 * years))).round(),
            "income": missing(income, expit(0.5 * wealth - 2)),
            "visits": rng.poisson(np.exp(near(1.2 + 0.7 * keenness, 0.3))),
            "past_spend": ((near(keenness) > -0.6) * np.exp(near(4.5 + 0.6 * wealth + 0.4 * keenness))).round(2),
            "days_idle": rng.exponential(20 * np.exp(-0.7 * keenness)).round(),
            "open_rate": expit(near(0.8 * keenness - 0.2 * years - 0.7)).round(3),
            "satisfaction": missing(satisfaction, expit(-1 - 0.6 * keenness)),
            "plan": np.array(["free", "basic", "plus", "premium"])[np.digitize(near(wealth), [-0.4, 0.6, 1.5])],
            "region": among([f"region_{letter}" for letter in "abcdefghijkl"], 1 / np.arange(1.0, 13)),
            "channel": missing(among(["search", "social", "referral", "store"], np.array([4.0, 3, 2, 1])), 0.1),
            "has_app": near(0.6 * keenness - 0.6 * years) > 0,
            "credit_score": near(680 + 40 * wealth, 40).round(),
            "distance_km": rng.lognormal(2, 1, count).round(1),
            "browser": among(["chrome", "safari", "firefox", "edge", "other"], np.array([10.0, 5, 2, 2, 1])),
        }
    )


class People:
    """The first `reference` rows set every scale, so a function stays the same whatever rows follow them."""

    def __init__(self, table: pl.DataFrame, reference: int) -> None:
        self.table, self._reference = table, reference

    def standardised(self, values: Floats) -> Floats:
        known = values[: self._reference]
        return np.asarray((values - np.nanmean(known)) / (np.nanstd(known) or 1))

    def number(self, rng: np.random.Generator) -> Floats:
        """One of the numbers, standardised, and in logarithms if it is skewed. Being missing has a value of its own."""
        name = str(rng.choice(_NUMBERS))
        values = self.table[name].cast(pl.Float64).to_numpy()
        values = self.standardised(np.log1p(values) if name in _SKEWED else values)
        return np.nan_to_num(values, nan=rng.normal(0, 0.7)).clip(-3, 3)

    def category(self, rng: np.random.Generator) -> Floats:
        """A random figure for each value of one of the categories, standardised."""
        column = self.table[str(rng.choice(_CATEGORIES))].cast(pl.String).fill_null("")
        places = column.rank("dense").to_numpy() - 1
        return self.standardised(rng.normal(size=column.n_unique())[places])
