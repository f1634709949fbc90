"""The algorithms, one in each folder. Fitting needs torch, and scoring needs numpy alone."""
