"""Helping to write SQL: the context for a question, and the review of a query."""
