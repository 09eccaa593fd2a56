"""Infer each column's structure: the pattern that describes its values in the fewest bits."""
