"""Stopping a fault before it spreads: `check`, drafted contracts, and `preview`."""
