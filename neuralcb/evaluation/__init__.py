"""Off-policy evaluation: what a model would have earned, judged on records that it never saw."""
