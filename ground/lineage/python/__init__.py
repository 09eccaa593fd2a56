"""Lineage of Python, by abstract interpretation of its syntax tree. The code is never run."""
