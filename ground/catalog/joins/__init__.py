"""Searches for related tables, checked on the data where it can be read, and paths of joins."""
