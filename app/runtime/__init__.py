"""Configuration, processes, logging and start-up."""
