"""Comparisons on a policy's log."""
