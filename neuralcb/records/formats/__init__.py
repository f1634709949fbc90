"""Each kind of file to a table of cells."""
