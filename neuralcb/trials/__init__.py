"""The model against a control group in service: running sums by unit, and what they show."""
