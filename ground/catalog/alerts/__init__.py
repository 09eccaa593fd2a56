"""Alerts: from the change log to digests, and from those to people. No write waits for them."""
