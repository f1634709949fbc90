"""Weeks of a log in which `a` pays for the young and `b` for the old, until something changes."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

START = datetime(2026, 1, 5, tzinfo=UTC)
YOUNG, OLD = {"age": 30}, {"age": 70}


def start_of(week):
    return START + timedelta(weeks=week)


def weeks(first, end, flipped=False, level=0.0, factor=1.0, exploration=0.5, size=500):
    """The logger takes the action that was best at first, but for a share of `exploration`."""
    random, count = np.random.default_rng([first, end]), size * (end - first)
    age, explores = random.integers(20, 80, count), random.random(count) < exploration
    is_a = (age < 50) != explores
    paid = (is_a == ((age < 50) != flipped)) + 3 + random.normal(0, 0.5, count)
    return pl.DataFrame(
        {
            "age": age,
            "action": np.where(is_a, "a", "b"),
            "reward": factor * paid + level,
            "propensity": np.where(explores, exploration, 1.0 - exploration),
            "timestamp": [start_of(first + each / size) for each in range(count)],
        }
    )


def as_csv(*logs):
    return pl.concat(logs).write_csv().encode()
