"""From a table of cells to records: which column is what, and whether each value can be used."""
