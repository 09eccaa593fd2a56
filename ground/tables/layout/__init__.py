"""Finding the table among rows of text, whether they come from a delimited file or a sheet."""
