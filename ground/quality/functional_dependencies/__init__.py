"""Approximate functional dependencies: finding them, and counting their votes."""
