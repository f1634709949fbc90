"""From a received body to records in a log."""
