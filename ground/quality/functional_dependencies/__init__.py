"""Approximate functional dependencies: finding them, and the rows that break them."""
