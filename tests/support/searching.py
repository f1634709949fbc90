"""Settings for property-based tests that are seeded and quick."""

import os

from hypothesis import HealthCheck, Phase, settings


def examples(count, shrink=True):
    """FUZZ=20 makes a longer search. Shrinking is left out where each example takes seconds."""
    return settings(
        max_examples=count * int(os.environ.get("FUZZ", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.explicit, Phase.generate, *[Phase.shrink] * shrink],
    )
