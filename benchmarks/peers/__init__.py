"""Other tools, which need the `benchmarks` extra. Each returns its choices for a problem's test contexts."""
