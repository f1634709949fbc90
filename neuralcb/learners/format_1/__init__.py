"""The default model of format 1. Nothing trains it any more, but stored ones must score alike for ever."""
