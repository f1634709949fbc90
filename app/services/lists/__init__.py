"""Deciding for a file of contexts, which the command line and the dashboard both do."""
