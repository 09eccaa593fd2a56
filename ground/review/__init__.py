"""Checking a SQL query against what is known of its tables, without running it."""
