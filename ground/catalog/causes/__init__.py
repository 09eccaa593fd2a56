"""Causes: the stored list of incidents, and keeping it up to date."""
