"""A trained model: its decisions and its file."""
